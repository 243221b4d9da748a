//! How likely a prefix is to recur, and which lifetime is then the cheapest.

use crate::prompt_cache::Rules;
use crate::prompt_cache::hints::Hint;
use crate::request::Lifetime;

/// Tallies fade by this much with each chance, so they follow about the last 30.
const FADE: f32 = 0.97;

/// The chances that a prefix recurs within the short lifetime, and within the long one only.
#[derive(Clone, Copy)]
pub struct Odds {
    pub soon: f32,
    pub later: f32,
}

/// The cheapest way to carry `own` bytes to the next turn, when `fresh` of them are new and `cold`
/// were sent before but are not cached. The cold ones are written once for all the turns to come.
pub fn cheapest(odds: Odds, rules: &Rules, own: usize, fresh: usize, cold: usize) -> Option<Lifetime> {
    let (own, recurs) = (own as f32, odds.soon + odds.later);
    let written = fresh as f32 + cold as f32 * (1.0 - recurs);
    let short = (rules.write - 1.0) * written + own * (odds.soon * rules.read + odds.later * rules.write);
    least(
        own * recurs,
        short,
        rules.long_write.map(|write| (write - 1.0) * written + own * recurs * rules.read),
    )
}

pub fn least(unmarked: f32, short: f32, long: Option<f32>) -> Option<Lifetime> {
    match long {
        Some(long) if long < short.min(unmarked) => Some(Lifetime::Long),
        _ => (short < unmarked).then_some(Lifetime::Short),
    }
}

/// `doubt` is a number of imagined chances that came to nothing.
pub fn odds(tally: Hint, doubt: f32) -> Odds {
    let chances = tally.chances.max(tally.soon + tally.later - doubt / 2.0) + doubt;
    Odds { soon: tally.soon / chances, later: tally.later / chances }
}

pub fn add_chance(tally: &mut Hint) {
    (tally.soon, tally.later, tally.chances) =
        (tally.soon * FADE, tally.later * FADE, tally.chances * FADE + 1.0);
}

pub fn count_gap(tally: &mut Hint, gap: u32, rules: &Rules) {
    if gap < rules.short_seconds {
        tally.soon += 1.0;
    } else if gap < rules.long_seconds {
        tally.later += 1.0;
    }
}

pub fn with_recurrence(mut hint: Hint, rules: &Rules, now: u32) -> Hint {
    let gap = now.saturating_sub(hint.seen_at);
    add_chance(&mut hint);
    count_gap(&mut hint, gap, rules);
    hint
}
