//! Where state outlives a process.
//!
//! A [`Journal`] holds small records that change atomically, and streams of events that only grow.
//! [`Entries`] holds cached values that may vanish at any time.

mod database;
pub mod fork;
mod local_entries;
mod local_journal;
mod postponed;
mod presence;
mod queue;
mod valkey;

pub use local_entries::LocalEntries;
pub use local_journal::LocalJournal;
pub use valkey::{Server, ValkeyEntries, ValkeyJournal};

use crate::Result;
use crate::request::Key;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Reads and writes that take effect together or not at all.
pub trait Transaction {
    /// A record's value.
    fn get(&mut self, table: &str, name: &str) -> Result<Option<Vec<u8>>>;
    /// Sets a record, or deletes it.
    fn set(&mut self, table: &str, name: &str, value: Option<&[u8]>) -> Result<()>;
    /// Adds an event to a stream.
    fn append(&mut self, stream: &str, event: &[u8]) -> Result<()>;
}

/// A change that can outlive its caller.
pub type Change = Box<dyn FnMut(&mut dyn Transaction) -> Result<()> + Send>;

/// Is given each event that is read.
pub type Visit<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

/// Records and event streams, shared by all who open the same store.
pub trait Journal: Send + Sync {
    /// Runs `change` atomically. It may be run again if another writer came first.
    fn transact(&self, change: &mut dyn FnMut(&mut dyn Transaction) -> Result<()>) -> Result<()>;
    /// Like [`Journal::transact`]. If it fails, `change` is kept in memory and applied once the store is back.
    fn insist(&self, change: Change) -> Result<()>;
    /// Tries again what [`Journal::insist`] has kept.
    fn retry_postponed(&self);
    /// A record's value.
    fn get(&self, table: &str, name: &str) -> Result<Option<Vec<u8>>>;
    /// The values of several records of one table.
    fn get_each(&self, table: &str, names: &[String]) -> Result<Vec<Option<Vec<u8>>>> {
        names.iter().map(|name| self.get(table, name)).collect()
    }
    /// Every record of a table.
    fn list(&self, table: &str) -> Result<Vec<(String, Vec<u8>)>>;
    /// Visits a stream's events past a position, and returns the position reached.
    fn read(&self, stream: &str, after: u64, visit: Visit) -> Result<u64> {
        self.read_span(stream, after, u64::MAX, visit)
    }
    /// Like [`Journal::read`], up to a position.
    fn read_span(&self, stream: &str, after: u64, through: u64, visit: Visit) -> Result<u64>;
    /// The position of a stream's last event.
    fn position(&self, stream: &str) -> Result<u64>;
    /// Drops a stream's events up to a position, which must lie before its last event.
    fn trim(&self, stream: &str, through: u64) -> Result<()>;
    /// An id for this process, which others can test with [`Journal::is_present`].
    fn presence(&self) -> Result<u64>;
    /// Whether the process with this id still runs. Across machines, one that is silent for long counts as gone.
    fn is_present(&self, id: u64) -> Result<bool>;
}

impl dyn Journal + '_ {
    /// Like [`Journal::transact`], for a change that has a result.
    pub fn update<T>(&self, mut change: impl FnMut(&mut dyn Transaction) -> Result<T>) -> Result<T> {
        let mut result = None;
        self.transact(&mut |transaction| change(transaction).map(|value| result = Some(value)))?;
        Ok(result.expect("a transaction that succeeded has run"))
    }
}

/// How large the cache may grow.
#[derive(Clone, Copy)]
pub struct Capacity {
    /// The most bytes of values.
    pub bytes: i64,
    /// The most entries.
    pub entries: i64,
}

/// What the cache holds.
#[derive(Default, Serialize)]
pub struct Contents {
    /// How many entries there are, the expired ones included.
    pub entries: i64,
    /// How many have expired.
    pub expired: i64,
    /// The size of their values.
    pub bytes: i64,
}

/// Cached values. Times are seconds since the epoch.
pub trait Entries: Send + Sync {
    /// A value that has not expired.
    fn get(&self, key: &Key, now: f64) -> Result<Option<Vec<u8>>>;
    /// Stores a value, and drops the oldest ones past the capacity.
    fn put(&self, key: &Key, value: &[u8], now: f64, ttl: f64) -> Result<()>;
    /// Drops a value.
    fn remove(&self, key: &Key) -> Result<()>;
    /// Drops what has expired by `now` or is past the capacity, and returns how many went.
    fn prune(&self, now: f64) -> Result<i64>;
    /// Counts what is stored.
    fn contents(&self, now: f64) -> Result<Contents>;
    /// Claims the job of making a value. False while someone else has the claim.
    fn claim(&self, key: &Key) -> Result<bool>;
    /// Gives a claim back.
    fn release(&self, key: &Key) -> Result<()>;
}

/// Encodes a record or an event.
pub fn encode(value: &impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec(value).expect("plain data always encodes")
}

/// Decodes a record, or gives the default if there is none.
pub fn decode_or_default<T: DeserializeOwned + Default>(record: Option<Vec<u8>>) -> Result<T> {
    Ok(record.map(|bytes| rmp_serde::from_slice(&bytes)).transpose()?.unwrap_or_default())
}
