//! Finds the tokens that a thread need not have paid for. No token is blamed twice.

use super::digest::{Call, Step, Thread, Usage};
use crate::request::Repeats;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

const CACHE_SECONDS: i64 = 300;
const LONG_CACHE_SECONDS: i64 = 3600;
const MIN_CACHED_TOKENS: i64 = 1024;
/// Only the part of a result beyond this is blamed.
const LARGE_RESULT_TOKENS: i64 = 4000;
const MIN_REREAD_TOKENS: i64 = 100;
/// Even with the fix at hand, one call applies it and one checks it.
const CALLS_TO_FIX: usize = 2;
/// Beyond this, the steps between a failure and its passing were likely about other things.
const MAX_STEPS_TO_FIX: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    CacheRewrite,
    Reread,
    LargeResult,
    Loop,
    SolvedAgain,
}

/// One occurrence of waste.
pub struct Case<'a> {
    pub call: usize,
    pub step: Option<&'a Step>,
    /// Seconds idle for a rewrite, tokens for a result, and calls for a loop or an error.
    pub size: i64,
}

/// A thread's waste.
#[derive(Default)]
pub struct Waste<'a> {
    pub cases: Vec<(Kind, Case<'a>)>,
    /// Each with the index of the call that paid. A negative count is what would have been paid instead.
    pub charges: Vec<(Kind, usize, Usage)>,
    /// The calls that are blamed as a whole.
    needless: FxHashSet<usize>,
}

impl<'a> Waste<'a> {
    /// `solved` holds the errors that earlier threads solved, and gets this one's.
    pub fn of(thread: &'a Thread, solved: &mut FxHashSet<u64>) -> Self {
        let mut waste = Self::default();
        // The last steps of a log that is still being written may have no call yet.
        let steps: Vec<&Step> = thread.steps.iter().filter(|step| step.call < thread.calls.len()).collect();
        waste.loops(thread, &steps);
        waste.errors(thread, &steps, solved);
        waste.context(thread, &steps);
        waste
    }

    fn blame_call(&mut self, kind: Kind, thread: &Thread, call: usize) {
        if self.needless.insert(call) {
            self.charges.push((kind, call, thread.calls[call].usage));
        }
    }

    fn loops(&mut self, thread: &Thread, steps: &[&'a Step]) {
        let turns: Vec<&[&Step]> = steps.chunk_by(|a, b| a.call == b.call).collect();
        let hash = |turn: &&[&Step]| turn.iter().fold(0u64, |sum, step| sum.wrapping_add(step.hash()));
        let hashes: Vec<u64> = turns.iter().map(hash).collect();
        let (mut seen, mut streak) = (FxHashSet::default(), 0);
        for (index, turn) in turns.iter().enumerate() {
            let is_old = !seen.insert(hashes[index]);
            if !is_old || !Repeats::of(index + 1, |a, b| hashes[a] == hashes[b]).is_loop {
                streak = 0;
                continue;
            }
            streak += 1;
            self.blame_call(Kind::Loop, thread, turn[0].call);
            if streak > 1 {
                self.cases.pop();
            }
            self.cases.push((Kind::Loop, Case { call: turn[0].call, step: Some(turn[0]), size: streak }));
        }
    }

    /// An error is solved when the command that showed it passes.
    fn errors(&mut self, thread: &Thread, steps: &[&'a Step], solved: &mut FxHashSet<u64>) {
        let mut failing: FxHashMap<u64, usize> = FxHashMap::default();
        for (index, step) in steps.iter().enumerate() {
            if step.error.is_some() {
                let first = failing.entry(step.action).or_insert(index);
                if steps[*first].error != step.error {
                    *first = index;
                }
            } else if !step.failed
                && let Some(first) = failing.remove(&step.action)
                && (2..=MAX_STEPS_TO_FIX).contains(&(index - first))
                && !thread.calls[step.call].is_copy
                && steps[first].error.is_some_and(|error| !solved.insert(error))
            {
                let failure = steps[first];
                let search = failure.call + 1..(step.call + 1).saturating_sub(CALLS_TO_FIX);
                if !search.is_empty() {
                    let size = (search.len() + CALLS_TO_FIX) as i64;
                    self.cases.push((Kind::SolvedAgain, Case { call: step.call, step: Some(failure), size }));
                    search.for_each(|call| self.blame_call(Kind::SolvedAgain, thread, call));
                }
            }
        }
    }

    /// Follows needless tokens through every later prompt, until the context is compacted.
    fn context(&mut self, thread: &Thread, steps: &[&'a Step]) {
        let mut steps = steps.iter().peekable();
        let mut read = FxHashSet::default();
        // For each kind, the tokens that the last prompt held and those added since.
        let empty = [(Kind::Reread, 0, 0), (Kind::LargeResult, 0, 0)];
        let mut carried = empty;
        for (index, pair) in thread.calls.windows(2).enumerate() {
            let (before, call) = (&pair[0], &pair[1]);
            // Not every log marks a compaction, but the prompt shrinks.
            let is_compacted = call.follows_compaction || call.usage.prompt() * 4 < before.usage.prompt() * 3;
            while let Some(&step) = steps.next_if(|step| step.call <= index) {
                let is_reread =
                    step.reads_file && step.tokens >= MIN_REREAD_TOKENS && !read.insert(step.result);
                let (slot, tokens) =
                    if is_reread { (0, step.tokens) } else { (1, step.tokens - LARGE_RESULT_TOKENS) };
                if tokens > 0 && !is_compacted {
                    carried[slot].2 += tokens;
                    self.cases
                        .push((carried[slot].0, Case { call: index, step: Some(step), size: step.tokens }));
                }
            }
            if is_compacted {
                carried = empty;
                read.clear();
                continue;
            }
            let mut unblamed =
                if self.needless.contains(&(index + 1)) { Usage::default() } else { call.usage };
            if let Some((idle, lost)) = expired(before, call).filter(|_| unblamed.total() > 0) {
                let mut extra = take_uncached(&mut unblamed, lost);
                extra.0[Usage::CACHE_READ] = -lost;
                unblamed.0[Usage::CACHE_READ] += lost;
                self.charges.push((Kind::CacheRewrite, index + 1, extra));
                self.cases.push((Kind::CacheRewrite, Case { call: index + 1, step: None, size: idle }));
            }
            for (kind, old, new) in carried.iter_mut().filter(|(_, old, new)| old + new > 0) {
                let cached = unblamed.0[Usage::CACHE_READ].min(*old);
                let mut share = take_uncached(&mut unblamed, *old - cached + *new);
                share.0[Usage::CACHE_READ] = cached;
                unblamed.0[Usage::CACHE_READ] -= cached;
                self.charges.push((*kind, index + 1, share));
                *old += std::mem::take(new);
            }
        }
    }
}

/// The seconds idle and the tokens lost, if most of a cached prompt had expired by the next call.
fn expired(before: &Call, call: &Call) -> Option<(i64, i64)> {
    let (idle, prompt) = (call.at? - before.at?, before.usage.prompt());
    let lifetime =
        if before.usage.0[Usage::CACHE_WRITE_LONG] > 0 { LONG_CACHE_SECONDS } else { CACHE_SECONDS };
    let was_cached = prompt > before.usage.0[Usage::INPUT] && before.model == call.model;
    let lost = prompt.min(call.usage.prompt()) - call.usage.0[Usage::CACHE_READ];
    (was_cached && idle > lifetime && lost >= MIN_CACHED_TOKENS.max(prompt / 2)).then_some((idle, lost))
}

/// Takes up to `tokens` out of the part of a prompt that the cache did not serve.
fn take_uncached(usage: &mut Usage, mut tokens: i64) -> Usage {
    let mut taken = Usage::default();
    for class in [Usage::CACHE_WRITE_LONG, Usage::CACHE_WRITE, Usage::INPUT] {
        taken.0[class] = usage.0[class].min(tokens);
        tokens -= taken.0[class];
    }
    *usage = *usage - taken;
    taken
}
