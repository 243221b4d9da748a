//! Choosing a model, or a ladder of them, for one prompt.

use super::ladder::{Ladders, checked_ladder};
use super::predictor::Forecast;
use super::router::{Fit, Router};
use super::{Features, best_of};
use serde::Serialize;

/// After this many outcomes with no choice between them, the next choice uses them all.
const BATCH: usize = 64;
/// Long shots start after this many prompts, and take one prompt in so many.
const LONG_SHOTS_FROM: u64 = 30;
const LONG_SHOT_EVERY: u64 = 10;
/// A model gets them until it has this many outcomes for each e-fold of the prompts seen.
const LONG_SHOT_TRIES: f32 = 4.0;
/// How many standard deviations of doubt count in a long shot's favour.
const LONG_SHOT_DOUBTS: f32 = 2.5;

/// What a request needs and where its conversation stands.
#[derive(Default)]
pub struct Situation<'a> {
    /// The task type, or nothing.
    pub task: &'a str,
    /// The time, in seconds since the epoch.
    pub now: f64,
    /// The tokens of the prompt and the answer together.
    pub tokens: u32,
    /// Models that must not be chosen.
    pub excluded: &'a [usize],
    /// The model that the conversation is on, and the share of its input cost that its cache saves.
    pub current: Option<(usize, f32)>,
}

/// Why a model was chosen.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// It has the best expected score net of its cost.
    Value,
    /// Too little is known of it, and it may have.
    Explore,
    /// It is passed over, and due another try.
    Probe,
    /// The conversation is on it, and moving would not pay.
    Stay,
    /// It is as good as the conversation's model, and cheaper even with a cold cache.
    Move,
    /// It stands in for the model of first choice.
    Promote,
}

/// A chosen model, with the grounds.
#[derive(Serialize)]
pub struct Choice {
    /// The model's index in the pool.
    pub model: usize,
    /// Why.
    pub cause: Cause,
    /// For a promotion, the model of first choice and what is wrong with it.
    pub instead_of: Option<(usize, &'static str)>,
    /// The model that does best on its own, over all prompts.
    pub best: usize,
    /// What is expected of each model.
    pub forecasts: Vec<Forecast>,
}

impl Router {
    /// None if no model can take the request.
    pub fn choose(&mut self, features: &Features, situation: &Situation) -> Option<Choice> {
        let forecasts = self.forecast(features, situation.task);
        let (able, sound) = self.candidates(features, situation);
        let Fit { dial, .. } = self.fit.as_ref()?;
        let first = dial.pick(&forecasts, 0..self.pool.len(), dial.price)?;
        let mut choice =
            Choice { model: first, cause: Cause::Value, instead_of: None, best: dial.best, forecasts };
        let forecasts = &choice.forecasts;
        if let Some((current, discount)) = situation.current.filter(|(current, _)| sound.contains(current)) {
            let staying = forecasts[current].cost - discount * forecasts[current].input_cost;
            let as_good = |&model: &usize| {
                forecasts[model].chance - forecasts[model].doubt >= self.quality * forecasts[current].chance
            };
            let cheapest = best_of(sound.iter().copied().filter(as_good), |model| -forecasts[model].cost);
            let moved = cheapest.filter(|&model| forecasts[model].cost < staying);
            (choice.model, choice.cause) = moved.map_or((current, Cause::Stay), |model| (model, Cause::Move));
        } else if sound.contains(&first) {
            let net = |model: usize| {
                forecasts[model].chance - dial.price * dial.cost_scale(forecasts) * forecasts[model].cost
            };
            choice.cause = if best_of(sound.iter().copied(), net) == Some(first) {
                Cause::Value
            } else {
                Cause::Explore
            };
            if let Some(model) = self.long_shot(features, forecasts, first, &sound, dial.blind) {
                (choice.model, choice.cause) = (model, Cause::Explore);
            }
        } else {
            let configured =
                std::iter::successors(self.pool[first].promote_to, |&model| self.pool[model].promote_to);
            let configured = configured.take(self.pool.len()).find(|model| sound.contains(model));
            let no_worse = sound
                .iter()
                .copied()
                .filter(|&model| forecasts[model].chance >= self.quality * forecasts[first].chance);
            let next = dial
                .pick(forecasts, no_worse, dial.price)
                .or_else(|| best_of(sound.iter().copied(), |model| forecasts[model].chance));
            (choice.model, choice.cause) = (configured.or(next)?, Cause::Promote);
            choice.instead_of = self
                .lack(first, features, situation)
                .or_else(|| self.fault(first, features, situation))
                .map(|why| (first, why));
        }
        if situation.current.is_none()
            && situation.excluded.is_empty()
            && let Some(model) = self.probe(&able, first, features, situation)
        {
            (choice.model, choice.cause, choice.instead_of) = (model, Cause::Probe, None);
        }
        Some(choice)
    }

    /// The models to try in order: until one's answer passes a check, or else until two agree.
    pub fn ladder(
        &mut self,
        features: &Features,
        situation: &Situation,
        checked: bool,
        last: Option<usize>,
    ) -> Vec<usize> {
        let forecasts = self.forecast(features, situation.task);
        let (able, mut sound) = self.candidates(features, situation);
        let Some(strongest) = best_of(sound.iter().copied(), |model| forecasts[model].chance) else {
            return Vec::new();
        };
        let probed = self.probe(&able, usize::MAX, features, situation);
        if checked {
            sound.extend(probed);
            return checked_ladder(
                &forecasts,
                sound,
                last.filter(|last| able.contains(last)).unwrap_or(strongest),
            );
        }
        // The samples name rows by position, so ladders are planned on a fit of the history as it is.
        self.fit.take_if(|fit| fit.ladders.is_none() && fit.rows != self.history.total);
        self.fitted();
        let Some(Fit { ladders, samples, usable, dial, .. }) = &mut self.fit else { return Vec::new() };
        let ladders =
            ladders.get_or_insert_with(|| Ladders::plan(self.quality, samples, &self.history, usable, dial));
        ladders.choose(&forecasts, dial, |model| sound.contains(&model)).unwrap_or_else(|| vec![strongest])
    }

    fn forecast(&mut self, features: &Features, task: &str) -> Vec<Forecast> {
        if std::mem::take(&mut self.scored_since_choice) > BATCH.max(self.pool.len()) {
            self.fit = None;
        }
        let task = self.history.task(task);
        self.fitted().predictor.forecast(features, task)
    }

    /// Now and then, a far cheaper model that has not yet been shown to be worse than `first`.
    /// Its price alone gives it a poor prior, which only its own outcomes can correct.
    fn long_shot(
        &self,
        features: &Features,
        forecasts: &[Forecast],
        first: usize,
        sound: &[usize],
        blind: f32,
    ) -> Option<usize> {
        let seen = self.history.total as u64;
        if seen < LONG_SHOTS_FROM || !features.key.wrapping_add(seen).is_multiple_of(LONG_SHOT_EVERY) {
            return None;
        }
        let hope = |model: usize| forecasts[model].chance + LONG_SHOT_DOUBTS * blind * forecasts[model].doubt;
        let may_pay = |&model: &usize| {
            (self.health[model].overall.samples as f32) < LONG_SHOT_TRIES * (seen as f32).ln()
                && forecasts[model].cost < forecasts[first].cost / 2.0
                && hope(model) > forecasts[first].chance
        };
        best_of(sound.iter().copied().filter(may_pay), |model| forecasts[model].doubt)
    }

    /// The models that can take the request, and those of them that are in good health, if any is.
    fn candidates(&self, features: &Features, situation: &Situation) -> (Vec<usize>, Vec<usize>) {
        let able: Vec<usize> =
            (0..self.pool.len()).filter(|&model| self.lack(model, features, situation).is_none()).collect();
        let sound: Vec<usize> =
            able.iter().copied().filter(|&model| self.fault(model, features, situation).is_none()).collect();
        if sound.is_empty() { (able.clone(), able) } else { (able, sound) }
    }

    fn lack(&self, model: usize, features: &Features, situation: &Situation) -> Option<&'static str> {
        let profile = &self.pool[model];
        let lacks = |kind: &str| features.kind_names().any(|needed| needed == kind);
        let lacks = [
            (situation.excluded.contains(&model), "failed on this request"),
            (
                profile.context_tokens.is_some_and(|context| context < situation.tokens),
                "has too small a context",
            ),
            (!profile.tools && lacks("tools"), "cannot call tools"),
            (!profile.images && lacks("images"), "cannot see images"),
        ];
        lacks.into_iter().find(|(holds, _)| *holds).map(|(_, why)| why)
    }

    fn fault(&self, model: usize, features: &Features, situation: &Situation) -> Option<&'static str> {
        let health = &self.health[model];
        let faults = [
            (health.availability.rests(situation.now), "is not answering"),
            (
                features.kind_names().any(|kind| health.kinds.get(kind).is_some_and(|kind| kind.passed_over)),
                "does badly on this kind of context",
            ),
            (
                health.tasks.get(situation.task).is_some_and(|task| task.passed_over),
                "has been failing on this task type",
            ),
            (health.overall.passed_over, "has been failing"),
        ];
        faults.into_iter().find(|(holds, _)| *holds).map(|(_, why)| why)
    }

    /// A model that is passed over and due a try. Prompts that it would have had count four times.
    fn probe(
        &mut self,
        able: &[usize],
        first: usize,
        features: &Features,
        situation: &Situation,
    ) -> Option<usize> {
        able.iter().copied().find(|&model| {
            let health = &mut self.health[model];
            let kinds = health
                .kinds
                .iter_mut()
                .filter(|(kind, _)| features.kind_names().any(|own| own == **kind))
                .map(|(_, kind)| kind);
            let mut standings =
                kinds.chain(health.tasks.get_mut(situation.task)).chain([&mut health.overall]);
            let counts = model == first || features.key.is_multiple_of(4);
            counts
                && !health.availability.rests(situation.now)
                && standings
                    .find(|standing| standing.passed_over)
                    .is_some_and(|standing| standing.is_due_a_probe())
        })
    }
}
