//! Connections to the server, and the thread that keeps this process's leases alive.

use super::address::Address;
use super::backlog::Backlog;
use super::journal::Writer;
use super::leases::Leases;
use crate::store::fork::{self, ProcessBound};
use crate::{Result, lock};
use redis::{Client, Connection, ErrorKind, InfoDict, RedisError, RedisResult};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

const FORMAT: &str = "1";
const IDLE_CONNECTIONS: usize = 64;
const RETRY_PAUSE: Duration = Duration::from_millis(50);
const BEATS_PER_LEASE: u32 = 10;

/// One server, as this process sees it. Nothing connects until it is used.
pub struct Server {
    pub(super) address: Address,
    pub(super) leases: Leases,
    pub(super) backlog: Backlog,
    pub(super) writers: Mutex<Vec<Writer>>,
    idle: Mutex<Vec<Connection>>,
    outage: Mutex<Option<Outage>>,
    is_beating: Mutex<bool>,
}

struct Outage {
    since: Instant,
    next_try: Instant,
    cause: String,
}

impl Server {
    /// Checks the URL.
    pub fn new(url: &str) -> Result<Arc<Self>> {
        Ok(fork::register(Self {
            address: Address::parse(url)?,
            leases: Leases::default(),
            backlog: Backlog::default(),
            writers: Mutex::default(),
            idle: Mutex::default(),
            outage: Mutex::default(),
            is_beating: Mutex::default(),
        }))
    }

    /// A short name for the server's address, fit for a file's name.
    pub fn id(&self) -> String {
        format!("{:016x}", xxhash_rust::xxh3::xxh3_64(self.address.place.as_bytes()))
    }

    /// Sends a request until it is answered. An outage is waited out for one timeout, which covers
    /// a restart. After that, requests fail at once, but for one now and then that tests the server.
    pub(super) fn ask<T>(&self, mut request: impl FnMut(&mut Connection) -> RedisResult<T>) -> Result<T> {
        let timeout = self.address.timeout;
        if let Some(outage) = lock(&self.outage).as_mut().filter(|outage| outage.since.elapsed() >= timeout) {
            if Instant::now() < outage.next_try {
                return Err(self.address.error(&outage.cause));
            }
            outage.next_try = Instant::now() + timeout;
        }
        let mut idle = lock(&self.idle).pop();
        loop {
            let started = Instant::now();
            let is_reused = idle.is_some();
            let error = match self.ask_once(idle.take(), &mut request) {
                Err(error) if error.is_io_error() || error.code() == Some("LOADING") => error,
                answer => {
                    *lock(&self.outage) = None;
                    return answer.map_err(|error| self.address.error(error));
                }
            };
            lock(&self.idle).clear();
            // A firewall may have dropped an idle connection, which says nothing of the server.
            if is_reused {
                continue;
            }
            let cause = if error.is_timeout() { "it does not answer".into() } else { error.to_string() };
            // A test that hangs is dear, so it is made less often than one that is refused.
            let next_try = Instant::now() + (started.elapsed() * 2).max(RETRY_PAUSE);
            let mut outage = lock(&self.outage);
            let since = outage.as_ref().map_or(started, |outage| outage.since);
            let cause = &outage.insert(Outage { since, next_try, cause }).cause;
            if since.elapsed() >= timeout {
                return Err(self.address.error(cause));
            }
            drop(outage);
            thread::sleep(RETRY_PAUSE);
        }
    }

    /// A connection that met any error is closed, so that a late reply cannot answer another request.
    fn ask_once<T>(
        &self,
        idle: Option<Connection>,
        request: impl FnOnce(&mut Connection) -> RedisResult<T>,
    ) -> RedisResult<T> {
        let mut connection = idle.map_or_else(|| self.connect(), Ok)?;
        let answer = request(&mut connection)?;
        let mut idle = lock(&self.idle);
        if idle.len() < IDLE_CONNECTIONS {
            idle.push(connection);
        }
        Ok(answer)
    }

    fn connect(&self) -> RedisResult<Connection> {
        let Address { info, timeout, .. } = &self.address;
        // Naming the library costs a reply, and each reply that is awaited can take a whole timeout.
        let info = info.clone().set_redis_settings(info.redis_settings().clone().set_skip_set_lib_name());
        let mut connection = Client::open(info)?.get_connection_with_timeout(*timeout)?;
        connection.set_read_timeout(Some(*timeout))?;
        connection.set_write_timeout(Some(*timeout))?;
        check_fitness(&mut connection)?;
        Ok(connection)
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
                        server.work_off_backlog(pause);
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
        self.backlog.forget();
        lock(&self.writers).clear();
        *lock(&self.is_beating) = false;
    }
}

fn check_fitness(connection: &mut Connection) -> RedisResult<()> {
    let unfit = |cause: String| Err(RedisError::from((ErrorKind::Client, "unfit as a store", cause)));
    let info: InfoDict = redis::cmd("INFO").query(connection)?;
    let field = |name| info.get::<String>(name).unwrap_or_default();
    let version = field("redis_version");
    if version.split('.').next().and_then(|major| major.parse::<u32>().ok()) < Some(7) {
        return unfit(format!("its version is {version}, and 7 or newer is needed"));
    }
    if field("cluster_enabled") == "1" {
        return unfit("it is in cluster mode".into());
    }
    if field("maxmemory") != "0" && field("maxmemory_policy") != "noeviction" {
        return unfit("it may evict budgets, so set its maxmemory-policy to noeviction".into());
    }
    // A full server refuses any SET, and must still be readable.
    let format = match redis::cmd("GET").arg("messor:format").query::<Option<String>>(connection)? {
        None => redis::cmd("SET").arg(&["messor:format", FORMAT, "NX", "GET"]).query(connection)?,
        format => format,
    };
    match format {
        Some(other) if other != FORMAT => {
            unfit(format!("it holds format {other:?}, and this Messor uses format {FORMAT}"))
        }
        _ => Ok(()),
    }
}
