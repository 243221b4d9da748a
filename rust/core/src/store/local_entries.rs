//! Cached values in a SQLite file.

use super::database::{Database, Format};
use super::fork::{self, ProcessBound};
use super::{Capacity, Contents, Entries};
use crate::request::Key;
use crate::{Error, Result, lock, platform};
use rusqlite::{Connection, OptionalExtension};
use rustc_hash::FxHashSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

/// Entries leave in the order they came, so a hit writes nothing. `bytes_before` is a running
/// total, which gives the size of any stretch of entries without a counter to keep.
///
/// `blocks` tallies each block of ids when the next begins. A tally holds for every block but the
/// oldest and the newest, so that neither adding nor evicting an entry writes to it.
const SCHEMA: &str = "CREATE TABLE entries(
    id INTEGER PRIMARY KEY, key BLOB NOT NULL UNIQUE, expires REAL NOT NULL, bytes_before INTEGER NOT NULL, value BLOB NOT NULL);
    CREATE TABLE blocks(
    id INTEGER PRIMARY KEY, entries INTEGER NOT NULL, bytes INTEGER NOT NULL, soonest REAL NOT NULL, latest REAL NOT NULL)";
const BLOCK_IDS: i64 = 256;

/// [`Entries`] on this machine.
pub struct LocalEntries {
    database: Arc<Database>,
    claims: Arc<Claims>,
    capacity: Capacity,
}

/// A claim is a lock on one byte of a file, so it ends with its process.
struct Claims {
    path: PathBuf,
    held: Mutex<(Option<File>, FxHashSet<Key>)>,
}

impl LocalEntries {
    /// Names the file `<name>.db` in `home`. Nothing is opened until it is used.
    pub fn new(home: &Path, name: &str, capacity: Capacity) -> Self {
        Self {
            database: Database::new(
                home.join(format!("{name}.db")),
                Format { version: 1, schema: SCHEMA, precious: false },
            ),
            claims: fork::register(Claims {
                path: home.join(format!("{name}.db-claims")),
                held: Mutex::default(),
            }),
            capacity,
        }
    }

    /// Drops the oldest entries while they have expired or `(last_id, end)` is too far ahead.
    fn evict(&self, connection: &Connection, (last_id, end): (i64, i64), now: f64) -> Result<usize> {
        let mut oldest =
            connection.prepare_cached("SELECT id, expires, bytes_before FROM entries ORDER BY id")?;
        let mut rows = oldest.query([])?;
        let mut through = None;
        while let Some(row) = rows.next()? {
            let (id, expires, bytes_before): (i64, f64, i64) = row.try_into()?;
            if expires > now
                && last_id - id < self.capacity.entries
                && end - bytes_before <= self.capacity.bytes
            {
                break;
            }
            through = Some(id);
        }
        drop(rows);
        through.map_or(Ok(0), |id| {
            Ok(connection.prepare_cached("DELETE FROM entries WHERE id <= ?")?.execute([id])?)
        })
    }
}

impl Entries for LocalEntries {
    fn get(&self, key: &Key, now: f64) -> Result<Option<Vec<u8>>> {
        self.database.read(|connection| {
            let mut query =
                connection.prepare_cached("SELECT value FROM entries WHERE key = ? AND expires > ?")?;
            Ok(query.query_row((key, now), |row| row.get(0)).optional()?)
        })
    }

    fn put(&self, key: &Key, value: &[u8], now: f64, ttl: f64) -> Result<()> {
        if value.len() as i64 > self.capacity.bytes {
            return Ok(());
        }
        self.database.write(|connection| {
            let (last_id, end) = newest(connection)?;
            let id = last_id + 1;
            let mut insert =
                connection.prepare_cached("INSERT OR IGNORE INTO entries VALUES (?, ?, ?, ?, ?)")?;
            if insert.execute((id, key, now + ttl, end, value))? == 0 {
                delete(connection, key)?;
                insert.execute((id, key, now + ttl, end, value))?;
            }
            if id % BLOCK_IDS == 0 {
                tally(connection, id / BLOCK_IDS - 1)?;
            }
            // Expiry is left to `prune`, so that no single call pays for a day's worth of it.
            self.evict(connection, (id, end + value.len() as i64), f64::MIN).map(drop)
        })
    }

    fn remove(&self, key: &Key) -> Result<()> {
        self.database.write(|connection| delete(connection, key))
    }

    fn prune(&self, now: f64) -> Result<i64> {
        let dropped = self.database.write(|connection| {
            let expired = connection.execute("DELETE FROM entries WHERE expires <= ?", [now])?;
            let mut thinned = connection.prepare("SELECT id FROM blocks WHERE soonest <= ?")?;
            for block in thinned.query_map([now], |row| row.get(0))?.collect::<Vec<_>>() {
                tally(connection, block?)?;
            }
            Ok(expired + self.evict(connection, newest(connection)?, now)?)
        })?;
        // Users prune to get disk space back, or to be rid of the text of old answers.
        let is_blocked = self.database.in_turn(|connection| {
            connection.execute_batch("VACUUM")?;
            Ok(connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?)
        })?;
        if is_blocked {
            let cause =
                "the entries are dropped, but their text is still on disk: another process is reading them";
            return Err(Error::Store(cause.into()));
        }
        Ok(dropped as i64)
    }

    fn contents(&self, now: f64) -> Result<Contents> {
        // Entries are read only in the blocks at either end, and in those that have partly expired.
        const QUERY: &str = "
            WITH ends(id) AS (SELECT min(id) / ?2 FROM entries UNION SELECT max(id) / ?2 FROM entries),
            middle AS (
                SELECT *, soonest <= ?1 AND latest > ?1 AS is_mixed FROM blocks
                WHERE id > (SELECT min(id) FROM ends) AND id < (SELECT max(id) FROM ends)),
            unknown(id) AS (SELECT id FROM ends UNION ALL SELECT id FROM middle WHERE is_mixed),
            parts(entries, expired, bytes) AS (
                SELECT entries, entries * (latest <= ?1), bytes FROM middle WHERE NOT is_mixed
                UNION ALL
                SELECT 1, expires <= ?1, length(value) FROM unknown CROSS JOIN entries
                ON entries.id BETWEEN unknown.id * ?2 AND unknown.id * ?2 + ?2 - 1)
            SELECT coalesce(sum(entries), 0), coalesce(sum(expired), 0), coalesce(sum(bytes), 0) FROM parts";
        let (entries, expired, bytes) = self
            .database
            .read(|connection| Ok(connection.query_row(QUERY, (now, BLOCK_IDS), |row| row.try_into())?))?;
        Ok(Contents { entries, expired, bytes })
    }

    fn claim(&self, key: &Key) -> Result<bool> {
        let (file, keys) = &mut *lock(&self.claims.held);
        let file = match file {
            Some(file) => file,
            None => file.insert(platform::open_private(&self.claims.path)?),
        };
        Ok(!keys.contains(key) && platform::set_byte_lock(file, claim_byte(key), true) && keys.insert(*key))
    }

    fn release(&self, key: &Key) -> Result<()> {
        if let (Some(file), keys) = &mut *lock(&self.claims.held)
            && keys.remove(key)
        {
            platform::set_byte_lock(file, claim_byte(key), false);
        }
        Ok(())
    }
}

impl ProcessBound for Claims {
    fn disown(&self) {
        *lock(&self.held) = Default::default();
    }
}

fn newest(connection: &Connection) -> Result<(i64, i64)> {
    let mut query = connection
        .prepare_cached("SELECT id, bytes_before + length(value) FROM entries ORDER BY id DESC LIMIT 1")?;
    Ok(query.query_row([], |row| row.try_into()).optional()?.unwrap_or_default())
}

fn delete(connection: &Connection, key: &Key) -> Result<()> {
    let mut delete =
        connection.prepare_cached("DELETE FROM entries WHERE key = ? RETURNING id, length(value)")?;
    let deleted: Option<(i64, i64)> = delete.query_row([key], |row| row.try_into()).optional()?;
    if let Some((id, bytes)) = deleted {
        connection
            .prepare_cached("UPDATE blocks SET entries = entries - 1, bytes = bytes - ? WHERE id = ?")?
            .execute([bytes, id / BLOCK_IDS])?;
    }
    Ok(())
}

/// Tallies a block afresh, and drops the tallies of those that have been evicted.
fn tally(connection: &Connection, block: i64) -> Result<()> {
    const FORGET: &str = "DELETE FROM blocks WHERE id = ?1 OR id < (SELECT min(id) / ?2 FROM entries)";
    const TALLY: &str = "INSERT INTO blocks
        SELECT ?1, count(*), sum(length(value)), min(expires), max(expires) FROM entries
        WHERE id BETWEEN ?1 * ?2 AND ?1 * ?2 + ?2 - 1 HAVING count(*)";
    for statement in [FORGET, TALLY] {
        connection.prepare_cached(statement)?.execute([block, BLOCK_IDS])?;
    }
    Ok(())
}

fn claim_byte(key: &Key) -> u64 {
    u128::from_le_bytes(*key) as u64
}
