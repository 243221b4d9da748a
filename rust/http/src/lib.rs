//! The service's two ends: a [`Server`] that gives each [`Exchange`] to a handler, and a [`Client`] for providers.
//!
//! Both run on the thread that runs the handlers. A server that has its sockets on one thread and
//! Python on another spends more on waking the two than a small request takes.
#![deny(missing_docs)]

mod client;
mod exchange;
mod kept;
mod responder;
mod response_body;
mod server;

pub use bytes::Bytes;
pub use client::{Client, Reply};
pub use exchange::Exchange;
pub use hyper::header::{HeaderMap, HeaderName, HeaderValue};
pub use kept::KeptResponses;
pub use responder::Handler;
pub use server::Server;

/// Why bytes did not get through. No message holds a URL, since one may hold a key.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request cannot have reached the other side.
    #[error("{0}")]
    NotSent(String),
    /// The other side was silent for too long.
    #[error("timed out")]
    TimedOut,
    /// The connection ended, or did not speak HTTP.
    #[error("{0}")]
    Broken(String),
}

/// The result of moving bytes.
pub type Result<T> = std::result::Result<T, Error>;

fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
