//! Plans cascades: which models to try, in which order.

use super::dial::{Dial, MARGIN, price_that_keeps};
use super::history::{History, Outcome};
use super::predictor::{Forecast, Sample};
use super::{best_of, logistic, logit, mean};

const CONFIDENT: f32 = 0.7;
/// Models tend to fail on the same prompts. Their shared difficulty is integrated out at five points.
const DIFFICULTY_SPREAD: f32 = 2.5;
const DIFFICULTIES: [(f32, f32); 5] =
    [(-2.857, 0.0113), (-1.356, 0.2221), (0.0, 0.5332), (1.356, 0.2221), (2.857, 0.0113)];
/// The chance that two wrong answers are the same.
const WRONG_ALIKE: f32 = 0.3;
const MAX_RUNGS: usize = 4;
const MAX_CANDIDATES: usize = 7;
const MAX_SAMPLES: usize = 1024;
/// A checked rung with less chance than this is not worth its delay, even if it is free.
const HOPELESS: f32 = 0.1;

type ByDifficulty = [f32; DIFFICULTIES.len()];

/// Ladders that end when two answers agree, and the price of quality among them.
pub(super) struct Ladders {
    all: Vec<Vec<usize>>,
    price: f32,
}

impl Ladders {
    pub fn plan(quality: f32, samples: &[Sample], history: &History, usable: &[usize], dial: &Dial) -> Self {
        let samples: Vec<&Sample> = samples.iter().step_by(samples.len().div_ceil(MAX_SAMPLES)).collect();
        let all = enumerate(&samples, usable);
        let options: Vec<Vec<(f32, f32)>> =
            samples.iter().map(|sample| options(&all, &sample.forecasts, dial)).collect();
        let replays: Vec<Vec<f32>> =
            samples.iter().map(|sample| replay(&all, sample, history, usable)).collect();
        let singles = (0..all.len()).filter(|&ladder| all[ladder].len() == 1);
        let best =
            singles.map(|ladder| mean(replays.iter().map(|scores| scores[ladder]))).fold(0.0, f32::max);
        let kept = |price: f32| {
            mean(
                options
                    .iter()
                    .zip(&replays)
                    .map(|(options, scores)| scores[pick(options, 0..all.len(), price).unwrap_or(0)]),
            )
        };
        let price = price_that_keeps((quality + MARGIN) * best, kept);
        Self { all, price }
    }

    pub fn choose(
        &self,
        forecasts: &[Forecast],
        dial: &Dial,
        allowed: impl Fn(usize) -> bool,
    ) -> Option<Vec<usize>> {
        let candidates =
            (0..self.all.len()).filter(|&ladder| self.all[ladder].iter().all(|&model| allowed(model)));
        pick(&options(&self.all, forecasts, dial), candidates, self.price)
            .map(|ladder| self.all[ladder].clone())
    }
}

/// The ladder for answers that can be checked: each cheaper model that is expected to pay for itself.
pub(super) fn checked_ladder(forecasts: &[Forecast], mut candidates: Vec<usize>, last: usize) -> Vec<usize> {
    candidates.retain(|&model| forecasts[model].cost < forecasts[last].cost);
    candidates.sort_by(|&a, &b| forecasts[b].cost.total_cmp(&forecasts[a].cost));
    let (mut ladder, mut cost_above) = (vec![last], forecasts[last].cost);
    for model in candidates {
        let Forecast { chance, doubt, cost, .. } = forecasts[model];
        if chance + doubt > HOPELESS && (chance + doubt) * cost_above > cost {
            cost_above = cost + (1.0 - chance) * cost_above;
            ladder.insert(0, model);
        }
    }
    ladder
}

fn pick(options: &[(f32, f32)], candidates: impl Iterator<Item = usize>, price: f32) -> Option<usize> {
    best_of(candidates, |ladder| options[ladder].0 - price * options[ladder].1)
}

/// Every model alone, and every rising ladder of the models that fewest others beat at a lower cost.
/// Two rungs would be pointless: the second answer stands whether or not they agree.
fn enumerate(samples: &[&Sample], usable: &[usize]) -> Vec<Vec<usize>> {
    let average = |model: usize| {
        (
            mean(samples.iter().map(|sample| sample.forecasts[model].cost)),
            mean(samples.iter().map(|sample| sample.forecasts[model].chance)),
        )
    };
    let averages: Vec<(usize, (f32, f32))> = usable.iter().map(|&model| (model, average(model))).collect();
    let mut candidates = averages.clone();
    candidates.sort_by_key(|(_, own)| {
        averages.iter().filter(|(_, other)| other.0 < own.0 && other.1 > own.1).count()
    });
    candidates.truncate(MAX_CANDIDATES);
    candidates.sort_by(|a, b| a.1.0.total_cmp(&b.1.0));
    let subsets = (0u32..1 << candidates.len())
        .filter(|subset| (3..=MAX_RUNGS).contains(&(subset.count_ones() as usize)));
    let rungs = |subset: u32| {
        (0..candidates.len()).filter(|bit| subset >> bit & 1 == 1).map(|bit| candidates[bit].0).collect()
    };
    usable.iter().map(|&model| vec![model]).chain(subsets.map(rungs)).collect()
}

/// Each ladder's expected score and scaled cost. One whose agreements would be doubtful scores low.
fn options(ladders: &[Vec<usize>], forecasts: &[Forecast], dial: &Dial) -> Vec<(f32, f32)> {
    let (chances, scale) = (by_difficulty(forecasts), dial.cost_scale(forecasts));
    let option = |ladder: &Vec<usize>| {
        let (score, cost, is_confident) = climb(ladder, &chances, forecasts);
        (score - f32::from(u8::from(!is_confident)), cost * scale)
    };
    ladders.iter().map(option).collect()
}

fn by_difficulty(forecasts: &[Forecast]) -> Vec<ByDifficulty> {
    // This widening keeps the average over difficulties at the forecast.
    let widening = (1.0 + 0.37 * DIFFICULTY_SPREAD.powi(2)).sqrt();
    let spread = |odds: f32| DIFFICULTIES.map(|(ease, _)| logistic(odds + DIFFICULTY_SPREAD * ease));
    forecasts.iter().map(|forecast| spread(logit(forecast.chance) * widening)).collect()
}

fn climb(ladder: &[usize], chances: &[ByDifficulty], forecasts: &[Forecast]) -> (f32, f32, bool) {
    let expect = |value: &dyn Fn(usize) -> f32| {
        DIFFICULTIES.iter().enumerate().map(|(level, (_, weight))| weight * value(level)).sum::<f32>()
    };
    // The chances of still climbing, with no right answer so far and with one.
    let (mut none, mut one): (ByDifficulty, ByDifficulty) = ([1.0; 5], [0.0; 5]);
    let (mut score, mut cost, mut is_confident) = (0.0, 0.0, true);
    for (rung, &model) in ladder.iter().enumerate() {
        let (right, climbing) = (&chances[model], expect(&|level| none[level] + one[level]));
        cost += climbing * forecasts[model].cost;
        if rung + 1 == ladder.len() {
            score += expect(&|level| (none[level] + one[level]) * right[level]);
            break;
        }
        let won = expect(&|level| one[level] * right[level]);
        let differs = |wrong_before: usize| (1.0 - WRONG_ALIKE).powi(wrong_before as i32);
        one = std::array::from_fn(|level| {
            none[level] * right[level] + one[level] * (1.0 - right[level]) * differs(rung.saturating_sub(1))
        });
        none = std::array::from_fn(|level| none[level] * (1.0 - right[level]) * differs(rung));
        is_confident &= won >= CONFIDENT * (climbing - expect(&|level| none[level] + one[level])) - 1e-5;
        score += won;
    }
    (score, cost, is_confident)
}

/// Each ladder's score on a past prompt: from the answers if they are known, else from the scores,
/// else as forecast.
fn replay(ladders: &[Vec<usize>], sample: &Sample, history: &History, usable: &[usize]) -> Vec<f32> {
    let full = sample
        .row
        .map(|row| &history.rows[row].outcomes)
        .filter(|outcomes| usable.iter().all(|&model| outcomes[model].is_some()));
    let chances = match full {
        Some(outcomes) if outcomes.iter().flatten().any(|outcome| outcome.answer != 0) => {
            return ladders
                .iter()
                .map(|ladder| {
                    by_answers(&ladder.iter().filter_map(|&model| outcomes[model]).collect::<Vec<_>>())
                })
                .collect();
        }
        Some(outcomes) => {
            outcomes.iter().map(|outcome| [outcome.map_or(0.0, |outcome| outcome.score); 5]).collect()
        }
        None => by_difficulty(&sample.forecasts),
    };
    ladders.iter().map(|ladder| climb(ladder, &chances, &sample.forecasts).0).collect()
}

fn by_answers(rungs: &[Outcome]) -> f32 {
    let agrees = |&rung: &usize| {
        rungs[rung].answer != 0 && rungs[..rung].iter().any(|earlier| earlier.answer == rungs[rung].answer)
    };
    rungs[(0..rungs.len()).find(agrees).unwrap_or(rungs.len() - 1)].score
}
