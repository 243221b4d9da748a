//! Finds the calls that several threads tell of, and leaves each to one of them.

use super::digest::{Agent, Call, Thread};
use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// It also ends a lineage that runs in a circle.
const MAX_ANCESTORS: usize = 64;

/// Marks all copies but one. An original beats a replay, then more tokens win, then the earlier thread.
pub fn mark(threads: &mut [(usize, Thread)]) {
    scope_running_totals(threads);
    let mut owners: FxHashMap<u64, (usize, usize)> = FxHashMap::default();
    owners.reserve(threads.iter().map(|(_, thread)| thread.calls.len()).sum());
    let rank = |call: &Call| (!call.may_be_replay, call.usage.total());
    for thread in 0..threads.len() {
        for index in 0..threads[thread].1.calls.len() {
            let (call, here) = (threads[thread].1.calls[index], (thread, index));
            let at = |(thread, index): (usize, usize)| &threads[thread].1.calls[index];
            let mut owner = owners.entry(call.key).or_insert(here);
            if are_other_requests(at(*owner), &call) {
                owner = owners.entry(call.key ^ call.request).or_insert(here);
            }
            if *owner != here {
                let loser =
                    if rank(&call) > rank(at(*owner)) { std::mem::replace(owner, here) } else { here };
                threads[loser.0].1.calls[loser.1].is_copy = true;
            }
        }
    }
}

/// Some proxies give many responses one id. A replay, though, has a new request id and is no new call.
fn are_other_requests(a: &Call, b: &Call) -> bool {
    a.request != b.request && [a, b].iter().all(|call| call.request != 0 && !call.may_be_replay)
}

/// Codex's calls are known by their running totals, which mean the same call only within a lineage.
fn scope_running_totals(threads: &mut [(usize, Thread)]) {
    let mut known: FxHashMap<String, (Option<String>, FxHashSet<u64>)> = FxHashMap::default();
    for (_, thread) in threads.iter().filter(|(_, thread)| thread.agent == Agent::Codex) {
        let (_, keys) =
            known.entry(thread.conversation.clone()).or_insert((thread.parent.clone(), FxHashSet::default()));
        keys.extend(thread.calls.iter().map(|call| call.key));
    }
    for (_, thread) in threads.iter_mut().filter(|(_, thread)| thread.agent == Agent::Codex) {
        let lineage = std::iter::successors(Some(&thread.conversation), |id| known.get(*id)?.0.as_ref());
        let lineage: Vec<_> = lineage.take(MAX_ANCESTORS).map(|id| (id, known.get(id))).collect();
        for call in &mut thread.calls {
            let oldest = lineage
                .iter()
                .rposition(|(_, log)| log.is_some_and(|log| log.1.contains(&call.key)))
                .unwrap_or(0);
            // Forks of a conversation whose log is gone share what they copied from it.
            let (scope, _) =
                lineage.get(oldest + 1).filter(|(_, log)| log.is_none()).unwrap_or(&lineage[oldest]);
            (call.key, call.may_be_replay) = (xxh3_64_with_seed(scope.as_bytes(), call.key), oldest > 0);
        }
    }
}
