//! Chooses cache markers for one request, and learns from the call afterwards.
//!
//! Up to three places are marked: a prefix that other conversations share, the point where this
//! conversation is already warm, and its end. Nothing is marked on hope: the first request of its
//! kind goes unmarked, so traffic that never repeats pays no premium.

mod boundaries;
mod learn;
mod markers;
mod odds;

use super::hints::{Hint, Hints};
use super::{Rules, Style};
use crate::request::{Lifetime, Request, Section};
use boundaries::{boundaries, is_boundary, opening};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// OpenAI advises about this many requests a minute for each cache key.
const REQUESTS_PER_KEY: f32 = 15.0;
/// Tallies are kept for first turns, second turns and all later ones, and then for these two.
const TURN_TALLIES: u16 = 3;
const SECOND_SIGHTINGS: u16 = 4;
const REQUEST_RATE: u16 = 5;

#[derive(Clone, Copy)]
struct Sighting {
    block: usize,
    hint: Hint,
}

/// What to mark in one request, and what is known of its prefix.
#[derive(Default)]
pub struct Plan {
    /// The blocks to mark, in order.
    pub markers: Vec<(usize, Lifetime)>,
    /// Whether enough requests like it were seen to be sure that caching its end is a waste.
    pub end_is_wasted: bool,
    /// A value for OpenAI's `prompt_cache_key`, the same on every turn of a conversation.
    pub routing_key: u64,
    /// How much of the prompt is in the provider's cache.
    pub warm_bytes: usize,
    /// How much of it the caller's own markers cover.
    pub callers_bytes: usize,
    /// Whether the warm part is warm only because of Messor.
    pub rescued: bool,
    /// How much of it was sent before.
    pub known_bytes: usize,
    /// The provider's count for that part, or 0.
    pub known_tokens: u32,
    lane: u64,
    family: u64,
    end: usize,
    turn: u16,
    shard: u16,
    is_novel: bool,
    known: Option<Sighting>,
    warm: Option<Sighting>,
    shared: Option<Sighting>,
}

impl Plan {
    /// Plans a request in a `lane`, which stands for one caller and model. None if it is too short.
    pub fn new(
        hints: &Hints,
        request: &Request,
        rules: &Rules,
        lane: u64,
        now: u32,
        may_mark: bool,
    ) -> Option<Self> {
        let blocks = &request.blocks;
        let end = blocks.iter().rposition(|block| is_boundary(block, rules))?;
        let sight =
            |block: usize| hints.get(key(lane, blocks[block].prefix)).map(|hint| Sighting { block, hint });
        let mut sightings = boundaries(blocks, end, rules).into_iter().filter_map(sight);
        let known = sightings.next();
        let warm = known.into_iter().chain(sightings).find(|seen| seen.hint.warm_until > now);
        let previous = known.map(|seen| seen.hint).filter(|hint| hint.turn > 0);
        let shared = if previous.is_none() {
            known
        } else {
            let is_shared = |seen: &Sighting| {
                seen.hint.turn == 0
                    && (seen.hint.chances > 0.0 || blocks[seen.block].section != Section::Messages)
            };
            opening(blocks, end, rules).into_iter().rev().filter_map(sight).find(is_shared)
        };
        let head = request.head().unwrap_or(&blocks[0]);
        let family = key(lane, head.prefix);
        let bytes_through = |seen: Option<Sighting>| seen.map_or(0, |seen| blocks[seen.block].prefix_bytes);
        let mut plan = Self {
            warm_bytes: bytes_through(warm),
            callers_bytes: blocks
                .iter()
                .rfind(|block| block.marker.is_some())
                .map_or(0, |block| block.prefix_bytes),
            rescued: warm.is_some_and(|seen| seen.hint.callers_own == 0),
            known_bytes: bytes_through(known),
            known_tokens: previous.map_or(0, |hint| hint.tokens),
            turn: previous.map_or(1, |hint| hint.turn.saturating_add(1)),
            shard: previous
                .map_or_else(|| choose_shard(hints, family, blocks[end].prefix), |hint| hint.shard),
            is_novel: hints.get(tally_key(family, REQUEST_RATE)).is_none(),
            lane,
            family,
            end,
            known,
            warm,
            shared,
            ..Self::default()
        };
        plan.routing_key = xxh3_64_with_seed(&plan.shard.to_le_bytes(), family);
        if may_mark && rules.style != Style::Automatic {
            plan.choose_markers(hints, request, rules, now);
        }
        Some(plan)
    }

    /// Says what was marked, and why.
    pub fn reasons(&self) -> Vec<String> {
        let marks = self.markers.iter().map(|&(block, lifetime)| {
            let what = match self.shared {
                Some(shared) if shared.block == block => "a prefix that other calls share",
                _ if block == self.end => "the prompt's end, as calls like it go on",
                _ => "the part that is already cached",
            };
            format!(
                "marked {what}{}",
                if lifetime == Lifetime::Long { " (for 1 h, given the gaps seen)" } else { "" }
            )
        });
        marks
            .chain(
                self.end_is_wasted
                    .then(|| "left the prompt's end uncached, as calls like it do not go on".into()),
            )
            .collect()
    }

    /// Requests with a new system prompt are tallied together, as they have no history of their own.
    fn turn_tally(&self, turn: u16, is_novel: bool) -> u64 {
        tally_key(if is_novel { self.lane } else { self.family }, turn.min(TURN_TALLIES))
    }
}

fn choose_shard(hints: &Hints, family: u64, conversation: u64) -> u16 {
    let per_minute = hints.get(tally_key(family, REQUEST_RATE)).map_or(0.0, |rate| rate.chances);
    (conversation % u64::from((per_minute / REQUESTS_PER_KEY) as u16).saturating_add(1)) as u16
}

fn key(lane: u64, prefix: u64) -> u64 {
    xxh3_64_with_seed(&prefix.to_le_bytes(), lane)
}

fn tally_key(owner: u64, tally: u16) -> u64 {
    xxh3_64_with_seed(&tally.to_le_bytes(), !owner)
}
