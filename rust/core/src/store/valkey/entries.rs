//! Cached values on the server. Messor bounds them itself: the server must not evict, as it also holds budgets.

use super::Server;
use crate::Result;
use crate::request::Key;
use crate::store::{Capacity, Contents, Entries};
use redis::{FromRedisValue, Script, ToRedisArgs};
use std::sync::{Arc, LazyLock};

static ENTRIES: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("entries.lua")));

/// [`Entries`] that several machines share.
pub struct ValkeyEntries {
    server: Arc<Server>,
    prefix: String,
    capacity: Capacity,
}

impl ValkeyEntries {
    /// The entries of this name.
    pub fn new(server: Arc<Server>, name: &str, capacity: Capacity) -> Self {
        Self { server, prefix: format!("messor:{name}"), capacity }
    }

    fn run<T: FromRedisValue>(&self, action: &str, arguments: impl ToRedisArgs) -> Result<T> {
        let mut script = ENTRIES.arg(action);
        script.arg(self.capacity.bytes).arg(self.capacity.entries).arg(arguments);
        for part in ["values", "expiry", "order", "totals"] {
            script.key(format!("{}:{part}", self.prefix));
        }
        self.server.ask(|connection| script.invoke(connection))
    }

    fn claim_key(&self, key: &Key) -> String {
        format!("{}:claim:{:032x}", self.prefix, u128::from_le_bytes(*key))
    }
}

impl Entries for ValkeyEntries {
    fn get(&self, key: &Key, now: f64) -> Result<Option<Vec<u8>>> {
        self.run("get", (&key[..], now))
    }

    fn put(&self, key: &Key, value: &[u8], now: f64, ttl: f64) -> Result<()> {
        if value.len() as i64 > self.capacity.bytes {
            return Ok(());
        }
        self.run("put", (&key[..], value, now + ttl))
    }

    fn remove(&self, key: &Key) -> Result<()> {
        self.run("remove", &key[..])
    }

    fn prune(&self, now: f64) -> Result<i64> {
        let mut dropped = 0;
        while let more @ 1.. = self.run::<i64>("prune", now)? {
            dropped += more;
        }
        Ok(dropped)
    }

    fn contents(&self, now: f64) -> Result<Contents> {
        self.run("contents", now).map(|(entries, expired, bytes)| Contents { entries, expired, bytes })
    }

    fn claim(&self, key: &Key) -> Result<bool> {
        self.server.claim(self.claim_key(key))
    }

    fn release(&self, key: &Key) -> Result<()> {
        self.server.release(&self.claim_key(key))
    }
}
