//! Connections to the server, and the thread that keeps this process's leases alive.

use super::address::Address;
use super::breaker::Breaker;
use super::connection::{self, is_outage};
use super::journal::Writer;
use super::leases::Leases;
use crate::store::fork::{self, ProcessBound};
use crate::store::postponed::Postponed;
use crate::{Result, lock};
use redis::{Connection, RedisResult};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

const IDLE_CONNECTIONS: usize = 64;
const RETRY_PAUSE: Duration = Duration::from_millis(50);
/// The last try before giving up gets at least this part of a timeout.
const LAST_TRY_DIVISOR: u32 = 5;
const BEATS_PER_LEASE: u32 = 10;

/// One server, as this process sees it. Nothing connects until it is used.
pub struct Server {
    pub(super) address: Arc<Address>,
    pub(super) leases: Leases,
    pub(super) postponed: Arc<Postponed<Self>>,
    pub(super) writers: Mutex<Vec<Writer>>,
    idle: Mutex<Vec<Connection>>,
    breaker: Arc<Breaker>,
    is_beating: Mutex<bool>,
}

impl Server {
    /// Checks the URL.
    pub fn new(url: &str) -> Result<Arc<Self>> {
        let address = Arc::new(Address::parse(url)?);
        Ok(fork::register(Self {
            breaker: Breaker::new(address.clone()),
            address,
            leases: Leases::default(),
            postponed: Postponed::new(),
            writers: Mutex::default(),
            idle: Mutex::default(),
            is_beating: Mutex::default(),
        }))
    }

    /// A short name for the server's address, fit for a file's name.
    pub fn id(&self) -> String {
        format!("{:016x}", xxhash_rust::xxh3::xxh3_64(self.address.place.as_bytes()))
    }

    /// Lets the next request through, whether or not the server has been seen to be back.
    pub fn try_again(&self) {
        self.breaker.reset();
    }

    /// Sends a request until it is answered. An outage is waited out for one timeout, which covers
    /// a restart. After that, requests fail at once until the server is back.
    pub(super) fn ask<T>(&self, mut request: impl FnMut(&mut Connection) -> RedisResult<T>) -> Result<T> {
        let (started, timeout) = (Instant::now(), self.address.timeout);
        let mut idle = lock(&self.idle).pop();
        loop {
            self.breaker.check()?;
            let is_reused = idle.is_some();
            let patience = timeout.saturating_sub(started.elapsed()).max(timeout / LAST_TRY_DIVISOR);
            let error = match self.ask_once(idle.take(), patience, &mut request) {
                Err(error) if is_outage(&error) => error,
                answer => return answer.map_err(|error| self.address.error(error)),
            };
            lock(&self.idle).clear();
            // A firewall may have dropped an idle connection, which says nothing of the server.
            if is_reused {
                continue;
            }
            if started.elapsed() + RETRY_PAUSE >= timeout {
                let cause = if error.is_timeout() { "it does not answer".into() } else { error.to_string() };
                self.breaker.trip(&cause);
                return Err(self.address.error(cause));
            }
            thread::sleep(RETRY_PAUSE);
        }
    }

    /// A connection that met any error is closed, so that a late reply cannot answer another request.
    fn ask_once<T>(
        &self,
        idle: Option<Connection>,
        patience: Duration,
        request: impl FnOnce(&mut Connection) -> RedisResult<T>,
    ) -> RedisResult<T> {
        let is_new = idle.is_none();
        let mut connection = idle.map_or_else(|| connection::open(&self.address, patience), Ok)?;
        let answer = request(&mut connection)?;
        if is_new {
            connection::set_timeout(&connection, self.address.timeout)?;
        }
        let mut idle = lock(&self.idle);
        if idle.len() < IDLE_CONNECTIONS {
            idle.push(connection);
        }
        Ok(answer)
    }

    /// Starts the heartbeat, unless it runs. It ends when the server is dropped.
    pub(super) fn keep_beating(self: &Arc<Self>) -> Result<()> {
        let mut is_beating = lock(&self.is_beating);
        if !*is_beating {
            let (server, pause) = (Arc::downgrade(self), self.address.lease / BEATS_PER_LEASE);
            thread::Builder::new().name("messor-heartbeat".into()).spawn(move || {
                loop {
                    thread::sleep(pause);
                    let _gate = fork::gate();
                    let Some(server) = server.upgrade() else { return };
                    // What fails now is tried again at the next beat.
                    if server.renew_leases().is_ok() {
                        server.postponed.retry(&server, pause);
                    }
                }
            })?;
            *is_beating = true;
        }
        Ok(())
    }
}

impl ProcessBound for Server {
    fn close(&self) {
        lock(&self.idle).clear();
    }

    fn disown(&self) {
        self.leases.forget();
        self.breaker.reset();
        lock(&self.writers).clear();
        *lock(&self.is_beating) = false;
    }
}
