//! Messor's hot paths, with no Python in them.
//!
//! A [`request::Request`] is scanned once and feeds the response cache's key and the
//! [`prompt_cache`] planner. Everything that outlives a process goes through the two traits of
//! [`store`], and [`budget`] and [`ledger`] are written above those.
#![deny(missing_docs)]

pub mod audit;
pub mod budget;
pub mod code;
mod columns;
mod error;
pub mod errors;
pub mod events;
pub mod json;
pub mod ledger;
mod parallel;
pub mod phrasing;
pub mod plans;
mod platform;
pub mod prompt_cache;
pub mod request;
pub mod routing;
pub mod safety;
pub mod settings;
mod stamp;
pub mod store;
pub mod text;
pub mod tokens;
pub mod tools;
pub mod trails;

pub use error::{Error, Result};

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex. A panic elsewhere has already been reported, so it must not stop later calls.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
