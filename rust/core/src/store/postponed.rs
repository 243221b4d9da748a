//! Changes that must not be lost to a full disk or an outage, kept in memory until the store takes them.

use super::fork::{self, ProcessBound};
use crate::{Result, lock};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// The most changes that a process keeps for a store that has failed.
const MOST: usize = 100_000;

type Retry<Store> = Box<dyn FnMut(&Store) -> Result<()> + Send>;

pub(super) struct Postponed<Store>(Mutex<VecDeque<Retry<Store>>>);

impl<Store: 'static> Postponed<Store> {
    pub fn new() -> Arc<Self> {
        fork::register(Self(Mutex::default()))
    }

    pub fn keep(&self, retry: impl FnMut(&Store) -> Result<()> + Send + 'static) {
        let mut waiting = lock(&self.0);
        if waiting.len() < MOST {
            waiting.push_back(Box::new(retry));
        }
    }

    /// Works for about `time` at most. One that fails again goes last, and so blocks no other.
    pub fn retry(&self, store: &Store, time: Duration) {
        let next = || lock(&self.0).pop_front();
        let mut started = None;
        while let Some(mut retry) = next() {
            if retry(store).is_err() {
                return lock(&self.0).push_back(retry);
            }
            if started.get_or_insert_with(Instant::now).elapsed() >= time {
                return;
            }
        }
    }
}

impl<Store> ProcessBound for Postponed<Store> {
    fn disown(&self) {
        lock(&self.0).clear();
    }
}
