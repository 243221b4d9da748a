//! Changes that must not be lost to an outage, kept in memory until the server takes them.

use super::Server;
use crate::store::MOST_POSTPONED;
use crate::{Result, lock};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

type Retry = Box<dyn FnMut(&Server) -> Result<()> + Send>;

#[derive(Default)]
pub(super) struct Backlog(Mutex<VecDeque<Retry>>);

impl Backlog {
    pub fn forget(&self) {
        lock(&self.0).clear();
    }
}

impl Server {
    pub(super) fn postpone(self: &Arc<Self>, retry: Retry) -> Result<()> {
        let mut backlog = lock(&self.backlog.0);
        if backlog.len() < MOST_POSTPONED {
            backlog.push_back(retry);
        }
        self.keep_beating()
    }

    /// Works for at most `time`, since leases wait for it. One that fails goes last, and so blocks no other.
    pub(super) fn work_off_backlog(&self, time: Duration) {
        let started = Instant::now();
        while started.elapsed() < time {
            let Some(mut retry) = lock(&self.backlog.0).pop_front() else { return };
            if retry(self).is_err() {
                return lock(&self.backlog.0).push_back(retry);
            }
        }
    }
}
