//! The store that several machines share, on a Valkey or Redis server.
//!
//! A [`Server`] owns the connections, and sends a request again if its reply is lost, so every
//! request here is safe to repeat.

mod address;
mod breaker;
mod connection;
mod entries;
mod journal;
mod leases;
mod server;

pub use entries::ValkeyEntries;
pub use journal::ValkeyJournal;
pub use server::Server;
