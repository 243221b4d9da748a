//! Notices within a few calls that a model has turned bad, or cannot be reached.
//!
//! The moving average alone is under 0.6 for up to half of the time on a model that is right seven
//! times in ten. So a model is passed over only when its failures are also far more than was
//! forecast, by a sequential test, and it comes back by the same test.

use serde::Serialize;

const ALPHA: f32 = 0.3;
const LOW: f32 = 0.6;
/// A bad model is taken to succeed this share as often as was forecast.
const BAD_SHARE: f32 = 0.15;
/// The log odds that it takes to pass a model over, and to take it back.
const TRIP: f32 = 8.0;
const CLEAR: f32 = 4.0;
const FIRST_PROBE_AFTER: u32 = 8;
const LAST_PROBE_AFTER: u32 = 40;
const FIRST_REST_SECONDS: f64 = 2.0;
const LONGEST_REST_SECONDS: f64 = 120.0;

/// One model's record on one task type, on one kind of context, or overall.
#[derive(Clone, Serialize)]
pub struct Standing {
    /// The moving average of its scores.
    pub average: f32,
    /// How many there were.
    pub samples: u32,
    /// Whether it is passed over.
    pub passed_over: bool,
    #[serde(skip)]
    pub(super) last_row: usize,
    #[serde(skip)]
    evidence: f32,
    /// The rows of the failures that are building up.
    #[serde(skip)]
    spell: Vec<usize>,
    #[serde(skip)]
    probe_after: u32,
    #[serde(skip)]
    skipped: u32,
}

impl Default for Standing {
    fn default() -> Self {
        Self {
            average: 0.5,
            samples: 0,
            passed_over: false,
            last_row: 0,
            evidence: 0.0,
            spell: Vec::new(),
            probe_after: FIRST_PROBE_AFTER,
            skipped: 0,
        }
    }
}

impl Standing {
    /// Takes a score, and the chance that was forecast if that was well founded. When the model is
    /// passed over or taken back, returns the rows that say nothing of its usual quality.
    pub(super) fn update(&mut self, score: f32, expected: Option<f32>, row: usize) -> Option<Vec<usize>> {
        (self.average, self.samples, self.last_row) =
            (self.average + ALPHA * (score - self.average), self.samples + 1, row);
        // A model that is passed over is judged against the record that it should return to.
        let expected =
            if self.passed_over { expected.unwrap_or(0.0).max(LOW) } else { expected? }.clamp(0.02, 0.95);
        let badness =
            score * BAD_SHARE.ln() + (1.0 - score) * ((1.0 - BAD_SHARE * expected) / (1.0 - expected)).ln();
        self.evidence =
            (self.evidence + if self.passed_over { -badness } else { badness }).clamp(0.0, 2.0 * TRIP);
        if self.passed_over {
            self.probe_after = if self.evidence > 0.0 {
                2
            } else {
                (self.probe_after * 2).clamp(FIRST_PROBE_AFTER, LAST_PROBE_AFTER)
            };
        } else if self.evidence > 0.0 {
            self.spell.push(row);
        } else {
            self.spell.clear();
        }
        let flips = if self.passed_over {
            self.evidence > CLEAR && self.average >= LOW
        } else {
            self.evidence > TRIP && self.average < LOW
        };
        flips.then(|| {
            (self.passed_over, self.evidence, self.probe_after) = (!self.passed_over, 0.0, FIRST_PROBE_AFTER);
            std::mem::take(&mut self.spell)
        })
    }

    /// Counts a prompt that went elsewhere. True when it is time to try the model again.
    pub(super) fn is_due_a_probe(&mut self) -> bool {
        self.skipped = (self.skipped + 1) % self.probe_after.max(self.skipped + 1);
        self.skipped == 0
    }
}

/// Whether a model answers at all, and how fast. An outage says nothing of its quality.
#[derive(Clone, Default, Serialize)]
pub struct Availability {
    /// The moving average of its calls that got no answer.
    pub failure_rate: f32,
    /// The moving average of its latency, in seconds.
    pub latency: Option<f32>,
    /// How many calls it has had.
    pub calls: u32,
    /// Until when it is left alone.
    pub rests_until: f64,
    #[serde(skip)]
    failures_in_a_row: i32,
}

impl Availability {
    pub(super) fn update(&mut self, at: f64, latency: Option<f32>) {
        self.calls += 1;
        self.failure_rate += ALPHA * (f32::from(u8::from(latency.is_none())) - self.failure_rate);
        self.failures_in_a_row = if latency.is_some() { 0 } else { self.failures_in_a_row + 1 };
        self.latency = latency
            .map(|seconds| self.latency.map_or(seconds, |usual| usual + ALPHA * (seconds - usual)))
            .or(self.latency);
        let rest = (FIRST_REST_SECONDS * 2f64.powi(self.failures_in_a_row - 2)).min(LONGEST_REST_SECONDS);
        self.rests_until = if self.failures_in_a_row < 2 { 0.0 } else { at + rest };
    }

    /// A clock that jumps back does not lengthen the rest.
    pub(super) fn rests(&self, now: f64) -> bool {
        (0.0..=LONGEST_REST_SECONDS).contains(&(self.rests_until - now))
    }
}
