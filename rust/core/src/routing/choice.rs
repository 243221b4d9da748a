//! Choosing a model, or a ladder of them, for one prompt.

use super::dial::Dial;
use super::ladder::checked_ladder;
use super::predictor::Forecast;
use super::{Features, Router, best_of};
use serde::Serialize;

/// Long shots start after this many prompts, and take one prompt in so many.
const LONG_SHOTS_FROM: u64 = 30;
const LONG_SHOT_EVERY: u64 = 10;
/// A model gets them until it has this many outcomes times the square root of the prompts seen.
const LONG_SHOT_TRIES: f32 = 3.0;
/// How many standard deviations of doubt count in a long shot's favour.
const LONG_SHOT_DOUBTS: f32 = 1.5;

/// What a request needs and where its conversation stands.
#[derive(Default)]
pub struct Situation<'a> {
    /// The task type, or nothing.
    pub task: &'a str,
    /// The time, in seconds since the epoch.
    pub now: f64,
    /// The most tokens that the answer may have, if the request says.
    pub output_tokens: u32,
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
    /// It is the best model, which gets a share of prompts because cheaper choices alone may fall short.
    Reserve,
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

/// The models of a cascade.
#[derive(Serialize)]
pub struct Ladder {
    /// The planned rungs and then, unless they are among them, the last resorts.
    pub rungs: Vec<usize>,
    /// How many of them are planned.
    pub planned: usize,
    /// The model that does best on its own, over all prompts.
    pub best: usize,
    /// Each model's expected score.
    pub chances: Vec<f32>,
}

impl Router {
    /// None if no model can take the request.
    pub fn choose(&mut self, features: &Features, situation: &Situation) -> Option<Choice> {
        let fit = self.fitter.for_choice(&self.history);
        let (dial, forecasts) =
            (&fit.dial, fit.predictor.forecast(features, self.history.task(situation.task)));
        let (able, sound) = self.candidates(features, situation);
        let best_value = dial.pick(&forecasts, 0..self.pool.len())?;
        let first = if dial.setting.reserves(features) && sound.contains(&dial.best) {
            dial.best
        } else {
            best_value
        };
        let is_fresh = situation.current.is_none() && situation.excluded.is_empty();
        let (model, cause) =
            if is_fresh && let Some(model) = self.probe(&able, Some(first), features, situation) {
                (model, Cause::Probe)
            } else if let Some(current) = situation.current.filter(|(current, _)| sound.contains(current)) {
                self.stay_or_move(current, &forecasts, &sound)
            } else if !sound.contains(&first) {
                (self.stand_in(first, dial, &forecasts, &sound)?, Cause::Promote)
            } else if first != best_value {
                (first, Cause::Reserve)
            } else if let Some(model) = self.long_shot(features, &forecasts, first, &sound, dial.blind) {
                (model, Cause::Explore)
            } else if dial.pick_soberly(&forecasts, sound.iter().copied()) == Some(first) {
                (first, Cause::Value)
            } else {
                (first, Cause::Explore)
            };
        let instead_of = (cause == Cause::Promote)
            .then(|| self.lack(first, features, situation).or_else(|| self.fault(first, features, situation)))
            .and_then(|why| Some((first, why?)));
        Some(Choice { model, cause, instead_of, best: dial.best, forecasts })
    }

    /// The models to try in order: until one's answer passes a check, or else until two agree.
    /// None if no model can take the request.
    pub fn ladder(
        &mut self,
        features: &Features,
        situation: &Situation,
        checked: bool,
        fallback: Option<usize>,
    ) -> Option<Ladder> {
        if !checked {
            self.fitter.plan_ladders();
        }
        let fit = self.fitter.for_choice(&self.history);
        let forecasts = fit.predictor.forecast(features, self.history.task(situation.task));
        let (able, mut sound) = self.candidates(features, situation);
        let strongest = best_of(sound.iter().copied(), |model| forecasts[model].chance)?;
        let last = fallback.filter(|fallback| able.contains(fallback)).unwrap_or(strongest);
        // A forecast can be wrong, and a check that says so needs somewhere to go.
        let dearest = best_of(sound.iter().copied(), |model| forecasts[model].cost)
            .filter(|_| checked && fallback.is_none());
        let probed = self.probe(&able, None, features, situation);
        let mut rungs = if checked {
            sound.extend(probed.filter(|probed| !sound.contains(probed)));
            checked_ladder(&forecasts, sound, last)
        } else if let Some(probed) = probed {
            // Only the answer that is kept gets an outcome, so a probe stands alone.
            vec![probed]
        } else {
            let planned = fit.ladders.as_ref()?.choose(features, &forecasts, &fit.dial, &sound);
            planned.unwrap_or_else(|| vec![strongest])
        };
        let planned = rungs.len();
        for resort in [last].into_iter().chain(dearest) {
            rungs.extend((!rungs.contains(&resort)).then_some(resort));
        }
        let chances = forecasts.iter().map(|forecast| forecast.chance).collect();
        Some(Ladder { rungs, planned, best: fit.dial.best, chances })
    }

    fn stay_or_move(
        &self,
        (current, discount): (usize, f32),
        forecasts: &[Forecast],
        sound: &[usize],
    ) -> (usize, Cause) {
        let staying = forecasts[current].cost - discount * forecasts[current].input_cost;
        let enough = self.fitter.quality() * forecasts[current].chance;
        let as_good =
            sound.iter().copied().filter(|&model| forecasts[model].chance - forecasts[model].doubt >= enough);
        let cheapest = best_of(as_good, |model| -forecasts[model].cost);
        let moved = cheapest.filter(|&model| forecasts[model].cost < staying);
        moved.map_or((current, Cause::Stay), |model| (model, Cause::Move))
    }

    /// The model that was configured to take over from `first`, or else the best value that is no worse.
    fn stand_in(&self, first: usize, dial: &Dial, forecasts: &[Forecast], sound: &[usize]) -> Option<usize> {
        let configured =
            std::iter::successors(self.pool[first].promote_to, |&model| self.pool[model].promote_to);
        let enough = self.fitter.quality() * forecasts[first].chance;
        let no_worse = sound.iter().copied().filter(|&model| forecasts[model].chance >= enough);
        (configured.take(self.pool.len()).find(|model| sound.contains(model)))
            .or_else(|| dial.pick(forecasts, no_worse))
            .or_else(|| best_of(sound.iter().copied(), |model| forecasts[model].chance))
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
            (self.health[model].overall.samples as f32) < LONG_SHOT_TRIES * (seen as f32).sqrt()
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
        let (profile, tokens) =
            (&self.pool[model], features.tokens().saturating_add(situation.output_tokens));
        let lacks = [
            (situation.excluded.contains(&model), "failed on this request"),
            (profile.context_tokens.is_some_and(|context| context < tokens), "has too small a context"),
            (!profile.tools && features.has("tools"), "cannot call tools"),
            (!profile.images && features.has("images"), "cannot see images"),
        ];
        lacks.into_iter().find(|(holds, _)| *holds).map(|(_, why)| why)
    }

    fn fault(&self, model: usize, features: &Features, situation: &Situation) -> Option<&'static str> {
        self.health[model].fault(features, situation.task, situation.now)
    }

    /// A model that is passed over and due a try. Prompts that it would have had count four times.
    fn probe(
        &mut self,
        able: &[usize],
        first: Option<usize>,
        features: &Features,
        situation: &Situation,
    ) -> Option<usize> {
        let mut counted =
            able.iter().copied().filter(|&model| Some(model) == first || features.key.is_multiple_of(4));
        counted.find(|&model| self.health[model].is_due_a_probe(features, situation.task, situation.now))
    }
}
