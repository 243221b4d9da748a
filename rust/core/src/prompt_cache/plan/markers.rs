//! Chooses the markers that are worth their write premium, within the provider's limits.

use super::odds::{Odds, cheapest, count_gap, least, odds, with_recurrence};
use super::{Plan, SECOND_SIGHTINGS, Sighting, tally_key};
use crate::prompt_cache::hints::{Hint, Hints};
use crate::prompt_cache::{Rules, Style};
use crate::request::{Block, Kind, Lifetime, Request, Section};

const MAX_MARKERS: usize = 4;
/// A marker finds an entry this many blocks back, itself included.
const LOOK_BACK_BLOCKS: usize = 20;
/// After this many requests of a kind, it is clear whether they go on.
const CHANCES_TO_BE_SURE: f32 = 5.0;

impl Plan {
    pub(super) fn choose_markers(&mut self, hints: &Hints, request: &Request, rules: &Rules, now: u32) {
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
            && tally.chances >= CHANCES_TO_BE_SURE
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

/// OpenAI refuses a breakpoint on anything but input content.
fn takes_marker(block: &Block, rules: &Rules) -> bool {
    let is_input_text = block.kind == Kind::Text && !block.from_model && block.section != Section::Tools;
    block.markable && block.marker.is_none() && (is_input_text || rules.style == Style::Markers)
}
