//! Chooses cache markers for one request, and learns from the call afterwards.
//!
//! Up to three places are marked: a prefix that other conversations share, the point where this
//! conversation is already warm, and its end. Nothing is marked on hope: the first request of its
//! kind goes unmarked, so traffic that never repeats pays no premium.

use super::hints::{Hint, Hints};
use super::{Rules, Style};
use crate::request::{Block, Kind, Lifetime, Request, Section};
use xxhash_rust::xxh3::xxh3_64_with_seed;

const MAX_MARKERS: usize = 4;
/// A marker finds an entry this many blocks back, itself included.
const LOOK_BACK_BLOCKS: usize = 20;
const RECENT_BOUNDARIES: usize = 24;
const OPENING_BOUNDARIES: usize = 6;
/// Tallies fade by this much with each chance, so they follow about the last 30.
const FADE: f32 = 0.97;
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

/// The chances that a prefix recurs within the short lifetime, and within the long one only.
#[derive(Clone, Copy)]
struct Odds {
    soon: f32,
    later: f32,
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
            opening(blocks, end, rules).rev().filter_map(sight).find(is_shared)
        };
        let head = blocks.iter().rfind(|block| block.section != Section::Messages).unwrap_or(&blocks[0]);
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

    /// Records a call that the provider answered. `cached` says whether it read or wrote its cache.
    pub fn learn(
        &self,
        hints: &Hints,
        request: &Request,
        rules: &Rules,
        now: u32,
        tokens: u32,
        cached: bool,
    ) {
        self.learn_odds(hints, rules, now);
        let blocks = &request.blocks;
        let note = |block: usize| {
            hints.update(key(self.lane, blocks[block].prefix), now, |hint| {
                let implicit = rules.style == Style::Automatic
                    || (rules.style == Style::Breakpoints && block == self.end);
                let added =
                    self.markers.iter().find(|(marked, _)| *marked == block).map(|(_, lifetime)| *lifetime);
                let lifetime = blocks[block]
                    .marker
                    .or(added)
                    .or((implicit && !self.end_is_wasted).then_some(Lifetime::Short));
                if self.shared.is_some_and(|seen| seen.block == block) {
                    *hint = with_recurrence(*hint, rules, now);
                }
                if let Some(lifetime) = lifetime.filter(|_| cached || rules.style == Style::Automatic) {
                    let seconds =
                        if lifetime == Lifetime::Long { rules.long_seconds } else { rules.short_seconds };
                    hint.warm_until = now.saturating_add(seconds);
                    hint.callers_own = (implicit || blocks[block].marker.is_some()).into();
                }
                if block == self.end {
                    (hint.turn, hint.tokens, hint.shard, hint.was_novel) =
                        (self.turn, tokens, self.shard, self.is_novel.into());
                }
            });
        };
        let mut noted = vec![self.end];
        noted.extend(self.shared.map(|seen| seen.block));
        noted.extend(self.markers.iter().map(|(block, _)| block));
        if self.turn == 1 {
            noted.extend(opening(blocks, self.end, rules).chain(before_end(blocks, self.end, rules)));
        }
        noted.sort_unstable();
        noted.dedup();
        noted.into_iter().for_each(note);
    }

    fn learn_odds(&self, hints: &Hints, rules: &Rules, now: u32) {
        let credit = |tally: u64, seen: &Hint| {
            hints.update(tally, now, |tally| count_gap(tally, now.saturating_sub(seen.seen_at), rules))
        };
        if let Some(Sighting { hint, .. }) = self.known.filter(|seen| seen.hint.turn > 0) {
            credit(self.turn_tally(hint.turn, hint.was_novel != 0), &hint);
        }
        hints.update(self.turn_tally(self.turn, self.is_novel), now, add_chance);
        let second_sightings = tally_key(self.lane, SECOND_SIGHTINGS);
        if let Some(seen) =
            [self.shared, self.warm].into_iter().flatten().find(|seen| seen.hint.chances == 1.0)
        {
            credit(second_sightings, &seen.hint);
        }
        if self.shared.is_some_and(|seen| seen.hint.chances == 0.0) {
            hints.update(second_sightings, now, add_chance);
        }
        hints.update(tally_key(self.family, REQUEST_RATE), now, |rate| {
            rate.chances = rate.chances * (-(now.saturating_sub(rate.seen_at) as f32) / 60.0).exp() + 1.0;
        });
    }

    /// Requests with a new system prompt are tallied together, as they have no history of their own.
    fn turn_tally(&self, turn: u16, is_novel: bool) -> u64 {
        tally_key(if is_novel { self.lane } else { self.family }, turn.min(TURN_TALLIES))
    }

    fn choose_markers(&mut self, hints: &Hints, request: &Request, rules: &Rules, now: u32) {
        let blocks = &request.blocks;
        // The provider refuses a long marker behind a short one, so only the short is weighed there.
        let first_short = blocks.iter().position(|block| block.marker == Some(Lifetime::Short));
        let rules_at = |block: usize| Rules {
            long_write: rules.long_write.filter(|_| first_short.is_none_or(|short| block < short)),
            ..rules.clone()
        };
        let shared = self.shared.and_then(|seen| {
            Some((seen.block, self.shared_lifetime(hints, seen.hint, &rules_at(seen.block), now)?))
        });
        let shared_bytes = shared.map_or(0, |(block, _)| blocks[block].prefix_bytes);
        let tally = hints.get(self.turn_tally(self.turn, self.is_novel)).unwrap_or_default();
        // A conversation that has come back once is expected to come back after a like gap.
        let mut expected = tally;
        if let Some(previous) = self.known.filter(|seen| seen.hint.turn > 0) {
            count_gap(&mut expected, now.saturating_sub(previous.hint.seen_at), rules);
        }
        let total = blocks[self.end].prefix_bytes;
        let cold = self.known_bytes.saturating_sub(self.warm_bytes.max(shared_bytes));
        let end = cheapest(
            odds(expected, 2.0),
            &rules_at(self.end),
            total - shared_bytes,
            total - self.known_bytes,
            cold,
        );
        self.end_is_wasted = rules.style == Style::Breakpoints
            && end.is_none()
            && tally.chances >= 5.0
            && request.traits.markers == 0
            && request.field("prompt_cache_options").is_none();

        let implicit_end = rules.style == Style::Breakpoints;
        let end_is_marked = end.is_some() || blocks[self.end].marker.is_some();
        let out_of_reach = |seen: &Sighting| !end_is_marked || self.end - seen.block >= LOOK_BACK_BLOCKS;
        let warm = self
            .warm
            .filter(|seen| !implicit_end && out_of_reach(seen))
            .map(|seen| (seen.block, Lifetime::Short));
        let wanted = [end.filter(|_| !implicit_end).map(|lifetime| (self.end, lifetime)), shared, warm];
        let room = MAX_MARKERS.saturating_sub(request.traits.markers + usize::from(implicit_end));
        for (block, lifetime) in wanted.into_iter().flatten() {
            if self.markers.len() < room
                && takes_marker(&blocks[block], rules)
                && self.markers.iter().all(|(other, _)| *other != block)
            {
                self.markers.push((block, lifetime));
            }
        }
        self.markers.sort_unstable();
        self.order_lifetimes(blocks);
    }

    fn shared_lifetime(&self, hints: &Hints, hint: Hint, rules: &Rules, now: u32) -> Option<Lifetime> {
        let mut odds = odds(with_recurrence(hint, rules, now), 0.5);
        if hint.chances == 0.0 {
            let tally = hints.get(tally_key(self.lane, SECOND_SIGHTINGS)).unwrap_or_default();
            let came_again = ((tally.soon + tally.later + 1.0) / (tally.chances + 1.0)).min(1.0);
            odds = Odds { soon: odds.soon * came_again, later: odds.later * came_again };
        }
        let cost = |hit: f32, write: f32| hit * rules.read + (1.0 - hit) * write;
        least(
            1.0,
            cost(odds.soon, rules.write),
            rules.long_write.map(|write| cost(odds.soon + odds.later, write)),
        )
    }

    /// The provider refuses a short marker in front of a long one.
    fn order_lifetimes(&mut self, blocks: &[Block]) {
        let first_short = blocks.iter().position(|block| block.marker == Some(Lifetime::Short));
        let mut last_long = blocks.iter().rposition(|block| block.marker == Some(Lifetime::Long));
        for (block, lifetime) in self.markers.iter_mut().rev() {
            if first_short.is_some_and(|short| short < *block) {
                *lifetime = Lifetime::Short;
            } else if *lifetime == Lifetime::Long || last_long.is_some_and(|long| long > *block) {
                (*lifetime, last_long) = (Lifetime::Long, last_long.max(Some(*block)));
            }
        }
    }
}

/// The cheapest way to carry `own` bytes to the next turn, when `fresh` of them are new and `cold`
/// were sent before but are not cached. The cold ones are written once for all the turns to come.
fn cheapest(odds: Odds, rules: &Rules, own: usize, fresh: usize, cold: usize) -> Option<Lifetime> {
    let (own, recurs) = (own as f32, odds.soon + odds.later);
    let written = fresh as f32 + cold as f32 * (1.0 - recurs);
    let short = (rules.write - 1.0) * written + own * (odds.soon * rules.read + odds.later * rules.write);
    least(
        own * recurs,
        short,
        rules.long_write.map(|write| (write - 1.0) * written + own * recurs * rules.read),
    )
}

fn least(unmarked: f32, short: f32, long: Option<f32>) -> Option<Lifetime> {
    match long {
        Some(long) if long < short.min(unmarked) => Some(Lifetime::Long),
        _ => (short < unmarked).then_some(Lifetime::Short),
    }
}

/// `doubt` is a number of imagined chances that came to nothing.
fn odds(tally: Hint, doubt: f32) -> Odds {
    let chances = tally.chances.max(tally.soon + tally.later - doubt / 2.0) + doubt;
    Odds { soon: tally.soon / chances, later: tally.later / chances }
}

fn add_chance(tally: &mut Hint) {
    (tally.soon, tally.later, tally.chances) =
        (tally.soon * FADE, tally.later * FADE, tally.chances * FADE + 1.0);
}

fn count_gap(tally: &mut Hint, gap: u32, rules: &Rules) {
    if gap < rules.short_seconds {
        tally.soon += 1.0;
    } else if gap < rules.long_seconds {
        tally.later += 1.0;
    }
}

fn with_recurrence(mut hint: Hint, rules: &Rules, now: u32) -> Hint {
    let gap = now.saturating_sub(hint.seen_at);
    add_chance(&mut hint);
    count_gap(&mut hint, gap, rules);
    hint
}

fn choose_shard(hints: &Hints, family: u64, conversation: u64) -> u16 {
    let per_minute = hints.get(tally_key(family, REQUEST_RATE)).map_or(0.0, |rate| rate.chances);
    (conversation % u64::from((per_minute / REQUESTS_PER_KEY) as u16).saturating_add(1)) as u16
}

fn is_boundary(block: &Block, rules: &Rules) -> bool {
    (block.markable || rules.style != Style::Markers) && block.prefix_bytes >= rules.minimum_bytes()
}

/// OpenAI refuses a breakpoint on anything but input content.
fn takes_marker(block: &Block, rules: &Rules) -> bool {
    let is_input_text = block.kind == Kind::Text && !block.from_model && block.section != Section::Tools;
    block.markable && block.marker.is_none() && (is_input_text || rules.style == Style::Markers)
}

/// Where an earlier request may have ended or parted from this one, the longest prefix first.
fn boundaries(blocks: &[Block], end: usize, rules: &Rules) -> Vec<usize> {
    let mut message = None;
    let ends_message = |&block: &usize| message.replace(blocks[block].item) != Some(blocks[block].item);
    let in_messages = (0..=end).rev().take_while(|&block| blocks[block].section == Section::Messages);
    let recent = in_messages
        .filter(|&block| is_boundary(&blocks[block], rules))
        .filter(ends_message)
        .filter(|&block| block == end || !is_amid_parallel_calls(&blocks[block], &blocks[block + 1]))
        .take(RECENT_BOUNDARIES);
    let mut all: Vec<usize> =
        recent.chain(before_end(blocks, end, rules)).chain(opening(blocks, end, rules)).collect();
    all.sort_unstable_by(|a, b| b.cmp(a));
    all.dedup();
    all
}

/// No request ends there, and one turn may have more such messages than are looked at.
fn is_amid_parallel_calls(block: &Block, next: &Block) -> bool {
    block.kind == next.kind && matches!(block.kind, Kind::ToolCall | Kind::ToolResult)
}

/// The ends of the tools and of the system prompt's blocks, and the first blocks of the messages.
fn opening(blocks: &[Block], end: usize, rules: &Rules) -> impl DoubleEndedIterator<Item = usize> {
    let last_tool =
        blocks.iter().rposition(|block| block.section == Section::Tools && is_boundary(block, rules));
    let of = |section| {
        (0..end).filter(move |&block| blocks[block].section == section && is_boundary(&blocks[block], rules))
    };
    let system: Vec<usize> = of(Section::System).collect();
    let last_of_system = &system[system.len().saturating_sub(OPENING_BOUNDARIES)..];
    let all: Vec<usize> = last_tool
        .into_iter()
        .chain(last_of_system.iter().copied())
        .chain(of(Section::Messages).take(2))
        .collect();
    all.into_iter()
}

/// Examples or a document often come right before the one block that varies.
fn before_end(blocks: &[Block], end: usize, rules: &Rules) -> Option<usize> {
    blocks[..end].iter().rposition(|block| is_boundary(block, rules))
}

fn key(lane: u64, prefix: u64) -> u64 {
    xxh3_64_with_seed(&prefix.to_le_bytes(), lane)
}

fn tally_key(owner: u64, tally: u16) -> u64 {
    xxh3_64_with_seed(&tally.to_le_bytes(), !owner)
}
