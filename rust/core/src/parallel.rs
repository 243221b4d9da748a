//! Parallel work on threads that end with the call, so that the process may fork afterwards.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;

const MAX_THREADS: usize = 8;

/// Runs `work` on every item, and hands each result to `collect` on this thread, in any order.
///
/// This thread works too, so a single item starts no other. Each thread has one `state`.
pub fn for_each<T: Sync, S, R: Send>(
    items: &[T],
    state: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, &T) -> R + Sync,
    mut collect: impl FnMut(&T, R),
) {
    if items.is_empty() {
        return;
    }
    // Asking for the number of cores reads several files.
    let cores = if items.len() == 1 { 1 } else { thread::available_parallelism().map_or(1, usize::from) };
    let threads = cores.min(MAX_THREADS).min(items.len());
    let next = AtomicUsize::new(0);
    let take = || items.get(next.fetch_add(1, Ordering::Relaxed));
    let (sender, receiver) = mpsc::channel();
    thread::scope(|scope| {
        for _ in 1..threads {
            let (sender, state, work) = (sender.clone(), &state, &work);
            // If the system refuses a thread, the others take its share.
            let _ = thread::Builder::new().spawn_scoped(scope, move || {
                let mut state = state();
                std::iter::from_fn(take).all(|item| sender.send((item, work(&mut state, item))).is_ok())
            });
        }
        drop(sender);
        let mut state = state();
        while let Some(item) = take() {
            collect(item, work(&mut state, item));
            receiver.try_iter().for_each(|(item, result)| collect(item, result));
        }
        receiver.into_iter().for_each(|(item, result)| collect(item, result));
    });
}
