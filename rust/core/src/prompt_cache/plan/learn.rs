//! What a call that was answered teaches about its prefixes.

use super::boundaries::{before_end, opening};
use super::odds::{add_chance, count_gap, with_recurrence};
use super::{Plan, REQUEST_RATE, SECOND_SIGHTINGS, Sighting, key, tally_key};
use crate::prompt_cache::hints::{Hint, Hints};
use crate::prompt_cache::{Rules, Style};
use crate::request::{Lifetime, Request};

impl Plan {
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
            noted.extend(opening(blocks, self.end, rules));
            noted.extend(before_end(blocks, self.end, rules));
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
}
