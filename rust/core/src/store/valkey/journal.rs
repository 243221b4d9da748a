//! A journal on the server. A table is a hash, and a stream's event at position `n` has the id `0-n`.

use super::Server;
use crate::store::{Change, Journal, Transaction, Visit};
use crate::{Result, lock};
use redis::Script;
use rustc_hash::FxHashMap;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

static COMMIT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("commit.lua")));
const PAGE: usize = 1024;
const IDLE_WRITERS: usize = 64;

type Records = FxHashMap<(String, String), Option<Vec<u8>>>;
type Events = Vec<(String, (String, Vec<u8>))>;

/// A [`Journal`] that several machines share.
pub struct ValkeyJournal {
    server: Arc<Server>,
    space: Arc<Space>,
}

/// One journal's keys.
struct Space {
    prefix: String,
    /// Threads that lost a race line up here, so that a process sends one contender at a time.
    turn: Mutex<()>,
}

/// Numbers its commits. The server keeps the last number, and so knows a commit that is sent again.
pub(super) struct Writer {
    key: String,
    next: u64,
}

/// What a transaction has read, and what it means to write.
struct Draft<'a> {
    server: &'a Server,
    space: &'a Space,
    read: Records,
    written: Records,
    appended: Vec<(String, Vec<u8>)>,
}

impl ValkeyJournal {
    /// The journal of this name.
    pub fn new(server: Arc<Server>, name: &str) -> Self {
        Self { server, space: Arc::new(Space { prefix: format!("messor:{name}"), turn: Mutex::default() }) }
    }

    fn writer(&self) -> Writer {
        let idle = lock(&self.server.writers).pop();
        idle.unwrap_or_else(|| Writer { key: format!("messor:writer:{:032x}", fastrand::u128(..)), next: 1 })
    }

    /// Only after a success: a commit that failed may have used its number.
    fn reuse(&self, writer: Writer) {
        let mut idle = lock(&self.server.writers);
        if idle.len() < IDLE_WRITERS {
            idle.push(Writer { next: writer.next + 1, ..writer });
        }
    }

    fn events(&self, command: &str, stream: &str, range: [&str; 2], count: usize) -> Result<Events> {
        let key = self.space.stream(stream);
        self.server.ask(|connection| {
            redis::cmd(command).arg(&key).arg(&range).arg("COUNT").arg(count).query(connection)
        })
    }

    fn position_of(&self, id: &str) -> Result<u64> {
        let position = id.strip_prefix("0-").and_then(|position| position.parse().ok());
        position.ok_or_else(|| self.server.address.error(format!("the event {id:?} is not Messor's")))
    }
}

impl Space {
    fn table(&self, table: &str) -> String {
        format!("{}:table:{table}", self.prefix)
    }

    fn stream(&self, stream: &str) -> String {
        format!("{}:stream:{stream}", self.prefix)
    }

    fn get(&self, server: &Server, table: &str, name: &str) -> Result<Option<Vec<u8>>> {
        server.ask(|connection| redis::cmd("HGET").arg(self.table(table)).arg(name).query(connection))
    }

    fn transact(
        &self,
        server: &Server,
        writer: &Writer,
        change: &mut dyn FnMut(&mut dyn Transaction) -> Result<()>,
    ) -> Result<()> {
        let mut attempt = || {
            let (read, written, appended) = Default::default();
            let mut draft = Draft { server, space: self, read, written, appended };
            change(&mut draft)?;
            draft.commit(writer)
        };
        if attempt()? {
            return Ok(());
        }
        let _turn = lock(&self.turn);
        let started = Instant::now();
        while !attempt()? {
            if started.elapsed() > server.address.timeout {
                return Err(server.address.error("other writers kept changing the same records"));
            }
            std::thread::sleep(Duration::from_micros(fastrand::u64(..1000)));
        }
        Ok(())
    }
}

impl Journal for ValkeyJournal {
    fn transact(&self, change: &mut dyn FnMut(&mut dyn Transaction) -> Result<()>) -> Result<()> {
        let writer = self.writer();
        self.space.transact(&self.server, &writer, change).map(|()| self.reuse(writer))
    }

    fn insist(&self, mut change: Change) -> Result<()> {
        let writer = self.writer();
        let Err(error) = self.space.transact(&self.server, &writer, &mut change) else {
            self.reuse(writer);
            return Ok(());
        };
        let space = self.space.clone();
        self.server.postponed.keep(move |server| space.transact(server, &writer, &mut change));
        self.server.keep_beating()?;
        Err(error)
    }

    fn retry_postponed(&self) {
        self.server.postponed.retry(&self.server, self.server.address.timeout);
    }

    fn get(&self, table: &str, name: &str) -> Result<Option<Vec<u8>>> {
        self.space.get(&self.server, table, name)
    }

    fn get_each(&self, table: &str, names: &[String]) -> Result<Vec<Option<Vec<u8>>>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let key = self.space.table(table);
        self.server.ask(|connection| redis::cmd("HMGET").arg(&key).arg(names).query(connection))
    }

    /// In pages, since one large reply would stall the server for everyone.
    fn list(&self, table: &str) -> Result<Vec<(String, Vec<u8>)>> {
        let key = self.space.table(table);
        let records = self.server.ask(|connection| {
            let (mut records, mut cursor) = (std::collections::BTreeMap::new(), 0);
            loop {
                let (next, page): (u64, Vec<(String, Vec<u8>)>) =
                    redis::cmd("HSCAN").arg(&key).arg(cursor).arg("COUNT").arg(PAGE).query(connection)?;
                records.extend(page);
                if next == 0 {
                    return Ok(records);
                }
                cursor = next;
            }
        })?;
        Ok(records.into_iter().collect())
    }

    fn read_span(&self, stream: &str, after: u64, through: u64, visit: Visit) -> Result<u64> {
        let mut reached = after;
        loop {
            let events =
                self.events("XRANGE", stream, [&format!("(0-{reached}"), &format!("0-{through}")], PAGE)?;
            for (id, (_, event)) in &events {
                visit(event)?;
                reached = self.position_of(id)?;
            }
            if events.len() < PAGE || reached == through {
                return Ok(reached);
            }
        }
    }

    fn position(&self, stream: &str) -> Result<u64> {
        self.events("XREVRANGE", stream, ["+", "-"], 1)?.first().map_or(Ok(0), |(id, _)| self.position_of(id))
    }

    fn trim(&self, stream: &str, through: u64) -> Result<()> {
        let (key, first_kept) = (self.space.stream(stream), format!("0-{}", through + 1));
        self.server
            .ask(|connection| redis::cmd("XTRIM").arg(&key).arg("MINID").arg(&first_kept).exec(connection))
    }

    fn presence(&self) -> Result<u64> {
        self.server.presence()
    }

    fn is_present(&self, id: u64) -> Result<bool> {
        self.server.is_present(id)
    }
}

impl Draft<'_> {
    /// False if a record that was read has changed since.
    fn commit(&self, writer: &Writer) -> Result<bool> {
        if self.read.len() <= 1 && self.written.is_empty() && self.appended.is_empty() {
            return Ok(true);
        }
        let mut commit = COMMIT.key(&writer.key);
        commit.arg(writer.next);
        for (records, some, none) in [(&self.read, "is", "absent"), (&self.written, "set", "delete")] {
            for ((table, name), value) in records {
                let (step, value) = value.as_deref().map_or((none, &[][..]), |value| (some, value));
                commit.key(self.space.table(table)).arg(step).arg(name).arg(value);
            }
        }
        for (stream, event) in &self.appended {
            commit.key(stream).arg("append").arg("").arg(event);
        }
        self.server.ask(|connection| commit.invoke(connection))
    }
}

impl Transaction for Draft<'_> {
    fn get(&mut self, table: &str, name: &str) -> Result<Option<Vec<u8>>> {
        let record = (table.to_owned(), name.to_owned());
        if let Some(known) = self.written.get(&record).or_else(|| self.read.get(&record)) {
            return Ok(known.clone());
        }
        let value = self.space.get(self.server, table, name)?;
        self.read.insert(record, value.clone());
        Ok(value)
    }

    fn set(&mut self, table: &str, name: &str, value: Option<&[u8]>) -> Result<()> {
        self.written.insert((table.to_owned(), name.to_owned()), value.map(<[u8]>::to_vec));
        Ok(())
    }

    fn append(&mut self, stream: &str, event: &[u8]) -> Result<()> {
        self.appended.push((self.space.stream(stream), event.to_vec()));
        Ok(())
    }
}
