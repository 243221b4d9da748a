//! Plans cascades: which models to try, in which order.

use super::dial::Dial;
use super::fit::Terms;
use super::history::Outcome;
use super::predictor::{Forecast, Sample};
use super::setting::{Served, Setting};
use super::{Features, best_of, logistic, logit, mean};

const CONFIDENT: f32 = 0.7;
/// Models tend to fail on the same prompts. Their shared difficulty is integrated out at five points.
const DIFFICULTY_SPREAD: f32 = 2.5;
const DIFFICULTIES: [(f32, f32); 5] =
    [(-2.857, 0.0113), (-1.356, 0.2221), (0.0, 0.5332), (1.356, 0.2221), (2.857, 0.0113)];
/// The chance that two wrong answers are the same.
const WRONG_ALIKE: f32 = 0.3;
const MAX_RUNGS: usize = 4;
const MAX_CANDIDATES: usize = 7;
const MAX_SAMPLES: usize = 4096;
/// A checked rung with less chance than this is not worth its delay, even if it is free.
const HOPELESS: f32 = 0.1;

type ByDifficulty = [f32; DIFFICULTIES.len()];

/// Ladders that end when two answers agree, and the price of quality among them.
pub(super) struct Ladders {
    all: Vec<Vec<usize>>,
    setting: Setting,
}

impl Ladders {
    pub fn plan(terms: &Terms, samples: &[Sample], dial: &Dial) -> Self {
        let samples: Vec<&Sample> = samples.iter().step_by(samples.len().div_ceil(MAX_SAMPLES)).collect();
        let all = enumerate(&samples, &terms.usable);
        let prospects: Vec<_> =
            samples.iter().map(|sample| prospects(&all, &sample.forecasts, dial)).collect();
        let replays: Vec<_> = samples.iter().map(|sample| replay(&all, sample, &terms.usable)).collect();
        let served_at = |price: f32| -> Vec<Served> {
            let picks = prospects.iter().map(|prospects| pick(prospects, 0..all.len(), price).unwrap_or(0));
            picks.zip(&replays).map(|(ladder, replays)| replays[ladder]).collect()
        };
        let alone = all.iter().position(|ladder| *ladder == [dial.best]).unwrap_or(0);
        let best: Vec<Served> = replays.iter().map(|replays| replays[alone]).collect();
        let score = |served: &[Served]| mean(served.iter().map(|served| served.score));
        let setting = if dial.is_measured {
            Setting::measured(terms.quality, &best, served_at)
        } else {
            Setting::forecast(terms.quality, score(&best), |price| score(&served_at(price)))
        };
        Self { all, setting }
    }

    pub fn choose(
        &self,
        features: &Features,
        forecasts: &[Forecast],
        dial: &Dial,
        sound: &[usize],
    ) -> Option<Vec<usize>> {
        if self.setting.reserves(features) && sound.contains(&dial.best) {
            return Some(vec![dial.best]);
        }
        let candidates =
            (0..self.all.len()).filter(|&ladder| self.all[ladder].iter().all(|model| sound.contains(model)));
        pick(&prospects(&self.all, forecasts, dial), candidates, self.setting.price)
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

fn pick(prospects: &[Served], candidates: impl Iterator<Item = usize>, price: f32) -> Option<usize> {
    best_of(candidates, |ladder| prospects[ladder].score - price * prospects[ladder].cost)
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
fn prospects(ladders: &[Vec<usize>], forecasts: &[Forecast], dial: &Dial) -> Vec<Served> {
    let (chances, scale) = (by_difficulty(forecasts), dial.cost_scale(forecasts));
    let prospect = |ladder: &Vec<usize>| {
        let (Served { score, cost }, is_confident) = climb(ladder, &chances, forecasts);
        Served { score: score - f32::from(!is_confident), cost: cost * scale }
    };
    ladders.iter().map(prospect).collect()
}

fn by_difficulty(forecasts: &[Forecast]) -> Vec<ByDifficulty> {
    // This widening keeps the average over difficulties at the forecast.
    let widening = (1.0 + 0.37 * DIFFICULTY_SPREAD.powi(2)).sqrt();
    let spread = |odds: f32| DIFFICULTIES.map(|(ease, _)| logistic(odds + DIFFICULTY_SPREAD * ease));
    forecasts.iter().map(|forecast| spread(logit(forecast.chance) * widening)).collect()
}

/// What a ladder is expected to give, and whether its agreements can be trusted.
fn climb(ladder: &[usize], chances: &[ByDifficulty], forecasts: &[Forecast]) -> (Served, bool) {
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
    (Served { score, cost }, is_confident)
}

/// How each ladder does on a past prompt: by the answers if they are known, else by the scores, else as forecast.
fn replay(ladders: &[Vec<usize>], sample: &Sample, usable: &[usize]) -> Vec<Served> {
    let chances = match sample.outcomes(usable) {
        Some(outcomes) if outcomes.iter().flatten().any(|outcome| outcome.answer != 0) => {
            return ladders.iter().map(|ladder| by_answers(ladder, outcomes, &sample.forecasts)).collect();
        }
        Some(_) => sample.scores(usable).into_iter().map(|score| [score; DIFFICULTIES.len()]).collect(),
        None => by_difficulty(&sample.forecasts),
    };
    ladders.iter().map(|ladder| climb(ladder, &chances, &sample.forecasts).0).collect()
}

fn by_answers(ladder: &[usize], outcomes: &[Option<Outcome>], forecasts: &[Forecast]) -> Served {
    let answer = |rung: usize| outcomes[ladder[rung]].map_or(0, |outcome| outcome.answer);
    let agrees =
        |&rung: &usize| answer(rung) != 0 && (0..rung).any(|earlier| answer(earlier) == answer(rung));
    let last = (0..ladder.len()).find(agrees).unwrap_or(ladder.len() - 1);
    Served {
        score: outcomes[ladder[last]].map_or(0.0, |outcome| outcome.score),
        cost: ladder[..=last].iter().map(|&model| forecasts[model].cost).sum(),
    }
}
