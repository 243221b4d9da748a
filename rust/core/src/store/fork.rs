//! Keeps connections and locks from crossing `fork()`.
//!
//! Work that runs beside the forking thread passes a gate. [`before`] shuts the gate and closes
//! every connection, and each side of the fork reopens its own when it next needs one.

use crate::lock;
use std::cell::RefCell;
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard, Weak};

/// Something that holds a resource of this process.
pub(crate) trait ProcessBound: Send + Sync {
    /// Closes what can be reopened at any time.
    fn close(&self) {}
    /// Drops, in a child, what still belongs to the parent.
    fn disown(&self) {}
}

static GATE: RwLock<()> = RwLock::new(());
static BOUND: Mutex<Vec<Weak<dyn ProcessBound>>> = Mutex::new(Vec::new());
thread_local!(static SHUT: RefCell<Option<RwLockWriteGuard<'static, ()>>> = const { RefCell::new(None) });

pub(crate) fn register<T: ProcessBound + 'static>(resource: T) -> Arc<T> {
    let resource = Arc::new(resource);
    let mut bound = lock(&BOUND);
    bound.retain(|other| other.strong_count() > 0);
    bound.push(Arc::<T>::downgrade(&resource));
    resource
}

/// Holds any fork off for as long as the guard lives.
pub fn gate() -> RwLockReadGuard<'static, ()> {
    GATE.read().unwrap_or_else(PoisonError::into_inner)
}

/// Waits for work in progress and closes every connection. [`after`] must follow on this thread.
pub fn before() {
    SHUT.set(Some(GATE.write().unwrap_or_else(PoisonError::into_inner)));
    lock(&BOUND).iter().filter_map(Weak::upgrade).for_each(|resource| resource.close());
}

/// Lets work go on.
pub fn after(in_child: bool) {
    if in_child {
        fastrand::seed(fastrand::u64(..) ^ u64::from(std::process::id()));
        lock(&BOUND).iter().filter_map(Weak::upgrade).for_each(|resource| resource.disown());
    }
    SHUT.set(None);
}
