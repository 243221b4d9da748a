//! A journal in a SQLite file.

use super::database::{Database, Format};
use super::postponed::Postponed;
use super::presence::Presence;
use super::{Change, Journal, Transaction, Visit};
use crate::Result;
use rusqlite::{Connection, OptionalExtension};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use xxhash_rust::xxh3::xxh3_64;

/// An event's id is its stream's number and then its position, so a stream is one range of the
/// table and an append touches one page, with no index.
const SCHEMA: &str = "
    CREATE TABLE records(kind TEXT, name TEXT, value BLOB NOT NULL, PRIMARY KEY(kind, name)) WITHOUT ROWID;
    CREATE TABLE events(id INTEGER PRIMARY KEY, event BLOB NOT NULL)";
/// Without row ids, a search reads the whole of each long record that it passes on its way.
const SCHEMA_FOR_LONG_RECORDS: &str = "
    CREATE TABLE records(kind TEXT, name TEXT, value BLOB NOT NULL, PRIMARY KEY(kind, name));
    CREATE TABLE events(id INTEGER PRIMARY KEY, event BLOB NOT NULL)";
const POSITION_BITS: u32 = 36;
/// A long read lets go of the connection after this many events, so that writers are not held up.
const EVENTS_PER_READ: i64 = 4096;

/// A [`Journal`] on this machine.
pub struct LocalJournal {
    database: Arc<Database>,
    presence: Arc<Presence>,
    /// They are tried again before the next write or report.
    postponed: Arc<Postponed<Self>>,
}

impl LocalJournal {
    /// Names the file `<name>.db` in `home`. Nothing is opened until it is used.
    pub fn new(home: &Path, name: &str, precious: bool) -> Self {
        let schema = if name == "trails" { SCHEMA_FOR_LONG_RECORDS } else { SCHEMA };
        let format = Format { version: 1, schema, precious };
        Self {
            database: Database::new(home.join(format!("{name}.db")), format),
            presence: Presence::new(home.join("processes")),
            postponed: Postponed::new(),
        }
    }

    fn write(&self, change: &mut dyn FnMut(&mut dyn Transaction) -> Result<()>) -> Result<()> {
        self.database.write(|mut connection| change(&mut connection))
    }
}

impl Journal for LocalJournal {
    fn transact(&self, change: &mut dyn FnMut(&mut dyn Transaction) -> Result<()>) -> Result<()> {
        self.retry_postponed();
        self.write(change)
    }

    fn insist(&self, mut change: Change) -> Result<()> {
        self.transact(&mut change)
            .inspect_err(|_| self.postponed.keep(move |journal| journal.write(&mut change)))
    }

    fn retry_postponed(&self) {
        self.postponed.retry(self, Duration::MAX);
    }

    fn get(&self, table: &str, name: &str) -> Result<Option<Vec<u8>>> {
        self.database.read(|mut connection| Transaction::get(&mut connection, table, name))
    }

    fn list(&self, table: &str) -> Result<Vec<(String, Vec<u8>)>> {
        self.database.read(|connection| {
            let mut query = connection.prepare_cached("SELECT name, value FROM records WHERE kind = ?")?;
            let records = query.query_map([table], |row| Ok((row.get(0)?, row.get(1)?)))?;
            Ok(records.collect::<rusqlite::Result<_>>()?)
        })
    }

    fn read_span(&self, stream: &str, after: u64, through: u64, visit: Visit) -> Result<u64> {
        let (first, last) = id_range(stream);
        let (mut reached, last) = (first + after as i64, last.min(first.saturating_add_unsigned(through)));
        let mut read_some = |connection: &Connection| {
            let mut query = connection
                .prepare_cached("SELECT id, event FROM events WHERE id > ? AND id <= ? ORDER BY id")?;
            let mut rows = query.query([reached, last])?;
            for _ in 0..EVENTS_PER_READ {
                let Some(row) = rows.next()? else { return Ok(false) };
                visit(row.get_ref(1)?.as_blob().map_err(rusqlite::Error::from)?)?;
                reached = row.get(0)?;
            }
            Ok(true)
        };
        while self.database.read(&mut read_some)? {}
        Ok((reached - first) as u64)
    }

    fn position(&self, stream: &str) -> Result<u64> {
        const POSITION: &str = "SELECT coalesce(max(id) - ?1, 0) FROM events WHERE id > ?1 AND id <= ?2";
        self.database.read(|connection| {
            Ok(connection.prepare_cached(POSITION)?.query_row(id_range(stream), |row| row.get::<_, i64>(0))?
                as u64)
        })
    }

    fn trim(&self, stream: &str, through: u64) -> Result<()> {
        let first = id_range(stream).0;
        let delete = "DELETE FROM events WHERE id > ? AND id <= ?";
        self.database
            .write(|connection| Ok(connection.execute(delete, [first, first + through as i64]).map(drop)?))
    }

    fn presence(&self) -> Result<u64> {
        self.presence.id()
    }

    fn is_present(&self, id: u64) -> Result<bool> {
        self.presence.is_present(id)
    }
}

impl Transaction for &Connection {
    fn get(&mut self, table: &str, name: &str) -> Result<Option<Vec<u8>>> {
        let mut query = self.prepare_cached("SELECT value FROM records WHERE kind = ? AND name = ?")?;
        Ok(query.query_row([table, name], |row| row.get(0)).optional()?)
    }

    fn set(&mut self, table: &str, name: &str, value: Option<&[u8]>) -> Result<()> {
        match value {
            // Unlike `OR REPLACE`, this leaves the index and the pages that did not change alone.
            Some(value) => self
                .prepare_cached(
                    "INSERT INTO records VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET value = excluded.value",
                )?
                .execute((table, name, value))?,
            None => self
                .prepare_cached("DELETE FROM records WHERE kind = ? AND name = ?")?
                .execute([table, name])?,
        };
        Ok(())
    }

    fn append(&mut self, stream: &str, event: &[u8]) -> Result<()> {
        const APPEND: &str = "INSERT INTO events
            VALUES (coalesce((SELECT max(id) FROM events WHERE id > ?1 AND id <= ?2), ?1) + 1, ?3)";
        let (first, last) = id_range(stream);
        self.prepare_cached(APPEND)?.execute((first, last, event))?;
        Ok(())
    }
}

fn id_range(stream: &str) -> (i64, i64) {
    let first = (xxh3_64(stream.as_bytes()) >> (POSITION_BITS + 1) << POSITION_BITS) as i64;
    (first, first + ((1 << POSITION_BITS) - 1))
}
