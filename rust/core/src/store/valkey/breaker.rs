//! Fails requests at once while the server is away. Only a thread of its own waits for the server then.

use super::address::Address;
use super::connection::{self, is_outage};
use crate::store::fork;
use crate::{Result, lock};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::Duration;

const PROBE_PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Breaker {
    address: Arc<Address>,
    /// Why the server counts as away. A probe runs for as long as there is a cause.
    cause: Mutex<Option<String>>,
}

impl Breaker {
    pub fn new(address: Arc<Address>) -> Arc<Self> {
        Arc::new(Self { address, cause: Mutex::default() })
    }

    pub fn check(&self) -> Result<()> {
        lock(&self.cause).as_ref().map_or(Ok(()), |cause| Err(self.address.error(cause)))
    }

    pub fn trip(self: &Arc<Self>, cause: &str) {
        let mut known = lock(&self.cause);
        if known.is_none() {
            let (breaker, address) = (Arc::downgrade(self), self.address.clone());
            let probe = thread::Builder::new().name("messor-probe".into());
            // With no probe, nothing would ever reset it.
            *known = probe.spawn(move || await_return(&breaker, &address)).is_ok().then(|| cause.into());
        }
    }

    pub fn reset(&self) {
        *lock(&self.cause) = None;
    }
}

/// It waits outside the fork gate: a fork that waited for it would hold up every other request.
fn await_return(breaker: &Weak<Breaker>, address: &Address) {
    while breaker.strong_count() > 0 && connection::probe(address).is_err_and(|error| is_outage(&error)) {
        thread::sleep(PROBE_PAUSE);
    }
    let _gate = fork::gate();
    if let Some(breaker) = breaker.upgrade() {
        breaker.reset();
    }
}
