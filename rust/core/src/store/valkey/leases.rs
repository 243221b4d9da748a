//! Keys that expire soon after their process stops renewing them: its presence, and its claims.

use super::Server;
use crate::{Result, lock};
use redis::{InfoDict, Script};
use rustc_hash::FxHashMap;
use std::sync::{Arc, LazyLock, Mutex};

static TAKE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "local owner = redis.call('SET', KEYS[1], ARGV[1], 'NX', 'GET', 'PX', ARGV[2]) return not owner or owner == ARGV[1]",
    )
});
static GIVE_BACK: LazyLock<Script> = LazyLock::new(|| {
    Script::new("if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end")
});
static RENEW: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "for i, key in ipairs(KEYS) do
            if redis.call('GET', key) == ARGV[i + 1] then redis.call('PEXPIRE', key, ARGV[1]) end
        end",
    )
});

#[derive(Default)]
pub(super) struct Leases {
    process: Mutex<Option<u64>>,
    /// Each claim's key, with the token that shows it to be ours.
    claims: Mutex<FxHashMap<String, u64>>,
}

impl Leases {
    pub fn forget(&self) {
        *lock(&self.process) = None;
        lock(&self.claims).clear();
    }
}

impl Server {
    pub(super) fn presence(self: &Arc<Self>) -> Result<u64> {
        if let Some(id) = *lock(&self.leases.process) {
            return Ok(id);
        }
        let id = fastrand::u64(..);
        self.announce(id)?;
        self.keep_beating()?;
        Ok(*lock(&self.leases.process).get_or_insert(id))
    }

    /// Leases run out while the server is down, so after a restart everyone gets one lease to return.
    pub(super) fn is_present(&self, id: u64) -> Result<bool> {
        if *lock(&self.leases.process) == Some(id) {
            return Ok(true);
        }
        self.ask(|connection| {
            Ok(redis::cmd("EXISTS").arg(presence_key(id)).query(connection)? || {
                let info: InfoDict = redis::cmd("INFO").arg("server").query(connection)?;
                info.get("uptime_in_seconds")
                    .is_some_and(|up: f64| up <= self.address.lease.as_secs_f64().ceil())
            })
        })
    }

    pub(super) fn claim(self: &Arc<Self>, key: String) -> Result<bool> {
        self.keep_beating()?;
        let token = fastrand::u64(..);
        let taken =
            self.ask(|connection| TAKE.key(&key).arg(token).arg(self.lease_ms()).invoke(connection))?;
        if taken {
            lock(&self.leases.claims).insert(key, token);
        }
        Ok(taken)
    }

    pub(super) fn release(&self, key: &str) -> Result<()> {
        let Some(token) = lock(&self.leases.claims).remove(key) else { return Ok(()) };
        self.ask(|connection| GIVE_BACK.key(key).arg(token).invoke(connection))
    }

    /// A presence that ran out comes back. A claim that ran out is someone else's to take.
    pub(super) fn renew_leases(&self) -> Result<()> {
        let process = *lock(&self.leases.process);
        process.map_or(Ok(()), |id| self.announce(id))?;
        let (keys, tokens): (Vec<String>, Vec<u64>) = lock(&self.leases.claims).clone().into_iter().unzip();
        if keys.is_empty() {
            return Ok(());
        }
        self.ask(|connection| RENEW.key(&keys).arg(self.lease_ms()).arg(&tokens).invoke(connection))
    }

    fn announce(&self, id: u64) -> Result<()> {
        self.ask(|connection| {
            redis::cmd("PSETEX").arg(presence_key(id)).arg(self.lease_ms()).arg(1).exec(connection)
        })
    }

    fn lease_ms(&self) -> u64 {
        self.address.lease.as_millis() as u64
    }
}

fn presence_key(id: u64) -> String {
    format!("messor:process:{id:016x}")
}
