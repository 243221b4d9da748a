//! Notices within a few calls that a model has turned bad, or cannot be reached.
//!
//! The moving average alone is under 0.6 for up to half of the time on a model that is right seven
//! times in ten. So a model is passed over only when its failures are also far more than was
//! forecast, by a sequential test, and it comes back by the same test.

use super::history::MAX_TASKS;
use super::{Features, Scored};
use rustc_hash::FxHashMap;
use serde::Serialize;

const ALPHA: f32 = 0.3;
const LOW: f32 = 0.6;
/// A bad model is taken to succeed this share as often as was forecast.
const BAD_SHARE: f32 = 0.15;
/// The log odds that it takes to pass a model over, and to take it back.
const TRIP: f32 = 8.0;
const CLEAR: f32 = 4.0;
/// A forecast is trusted to judge a model after this many of its outcomes on the task type.
const FOUNDED_AFTER: u32 = 20;
const FIRST_PROBE_AFTER: u32 = 8;
const LAST_PROBE_AFTER: u32 = 40;
const FIRST_REST_SECONDS: f64 = 2.0;
const LONGEST_REST_SECONDS: f64 = 120.0;

/// All that is known of one model's health.
#[derive(Clone, Default, Serialize)]
pub struct Health {
    /// Over all prompts.
    pub overall: Standing,
    /// By task type.
    pub tasks: FxHashMap<String, Standing>,
    /// By kind of context.
    pub kinds: FxHashMap<&'static str, Standing>,
    /// Whether it answers.
    pub availability: Availability,
}

/// What an outcome showed of a model.
#[derive(Default)]
pub(super) struct Verdict {
    /// Whether it has just been passed over, or taken back.
    pub is_new: bool,
    /// The rows that say nothing of its usual quality.
    pub unusual_rows: Vec<usize>,
}

impl Health {
    pub(super) fn update(&mut self, scored: &Scored, expected: f32, row: usize) -> Verdict {
        let Self { overall, tasks, kinds, .. } = self;
        if tasks.len() < MAX_TASKS && !tasks.contains_key(&scored.task) {
            tasks.insert(scored.task.clone(), Standing::default());
        }
        let task = tasks.get_mut(&scored.task);
        let is_founded = task.as_ref().is_some_and(|task| task.samples >= FOUNDED_AFTER);
        let mut verdict = Verdict::default();
        let mut update = |standing: &mut Standing, counts: bool| {
            verdict.unusual_rows.extend(standing.passed_over.then_some(row));
            if let Some(spell) = standing.update(scored.score, counts.then_some(expected), row) {
                verdict.is_new = true;
                verdict.unusual_rows.extend(spell);
            }
        };
        task.into_iter().chain([overall]).for_each(|standing| update(standing, is_founded));
        scored.features.kind_names().for_each(|kind| update(kinds.entry(kind).or_default(), true));
        verdict
    }

    /// Its moving average on a task type, if it had this row or the one before.
    pub(super) fn recent_average(&self, task: &str, row: usize) -> Option<f32> {
        self.tasks.get(task).filter(|standing| standing.last_row + 1 >= row).map(|standing| standing.average)
    }

    /// Why it is passed over for this prompt, if it is.
    pub(super) fn fault(&self, features: &Features, task: &str, now: f64) -> Option<&'static str> {
        let is_bad = |standing: Option<&Standing>| standing.is_some_and(|standing| standing.passed_over);
        let faults = [
            (self.availability.rests(now), "is not answering"),
            (
                features.kind_names().any(|kind| is_bad(self.kinds.get(kind))),
                "does badly on this kind of context",
            ),
            (is_bad(self.tasks.get(task)), "has been failing on this task type"),
            (self.overall.passed_over, "has been failing"),
        ];
        faults.into_iter().find(|(holds, _)| *holds).map(|(_, why)| why)
    }

    /// Counts a prompt that it is passed over for. True when it is time to try it again.
    pub(super) fn is_due_a_probe(&mut self, features: &Features, task: &str, now: f64) -> bool {
        let kinds =
            self.kinds.iter_mut().filter(|(kind, _)| features.has(kind)).map(|(_, standing)| standing);
        let mut standings = kinds.chain(self.tasks.get_mut(task)).chain([&mut self.overall]);
        !self.availability.rests(now)
            && standings.find(|standing| standing.passed_over).is_some_and(Standing::is_due_a_probe)
    }
}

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
    last_row: usize,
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
    fn update(&mut self, score: f32, expected: Option<f32>, row: usize) -> Option<Vec<usize>> {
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

    fn is_due_a_probe(&mut self) -> bool {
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
    fn rests(&self, now: f64) -> bool {
        (0.0..=LONGEST_REST_SECONDS).contains(&(self.rests_until - now))
    }
}
