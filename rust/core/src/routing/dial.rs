//! Turns the user's `quality` into a price: how much expected score a dollar is worth.

use super::history::History;
use super::predictor::{Forecast, Sample};
use super::{best_of, mean};

/// Choices are fitted to the very prompts that judge them, so the aim is this much higher.
pub(super) const MARGIN: f32 = 0.005;
/// While it is unsure, the router spends at most this share of a dear model's cost, at quality 0.98.
const EXPLORING_SPEND: f32 = 0.62;
/// How many standard deviations of doubt count in a model's favour. A whole one bought less quality for the money.
const OPTIMISM: f32 = 0.5;
/// A difference in mean score that is not worth paying for.
const AS_GOOD: f32 = 0.003;
/// The range of prices searched, in score for one dear call.
const HIGHEST_PRICE: f32 = 8.0;
const LOWEST_PRICE: f32 = 0.002;

pub(super) struct Dial {
    /// Score given up for each unit of `scaled_cost`.
    pub price: f32,
    /// The share of past prompts on which only one model's outcome is known.
    pub blind: f32,
    /// The model that does best on its own.
    pub best: usize,
    /// What a dear model's call usually costs.
    unit: f32,
    dearest: (usize, f32),
    widest_ratio: f32,
}

impl Dial {
    pub fn set(quality: f32, samples: &[Sample], history: &History, usable: &[usize], novelty: f32) -> Self {
        let average = |model: usize, of: fn(&Forecast) -> f32| {
            mean(samples.iter().map(|sample| of(&sample.forecasts[model])))
        };
        let mut costs: Vec<f32> =
            usable.iter().map(|&model| average(model, |forecast| forecast.cost)).collect();
        costs.sort_by(f32::total_cmp);
        let quartile = 0.75 * (costs.len() - 1) as f32;
        let (below, above) = (costs[quartile.floor() as usize], costs[quartile.ceil() as usize]);
        let dearest =
            best_of(usable.iter().copied(), |model| average(model, |forecast| forecast.cost)).unwrap_or(0);
        // Where every model's outcome is known there is nothing to explore.
        let blind = if history.rows.is_empty() {
            1.0
        } else {
            mean(history.rows.iter().map(|row| f32::from(u8::from(row.known().count() < 2))))
        };
        let values: Vec<Vec<f32>> = samples.iter().map(|sample| judged(sample, history, usable)).collect();
        let worth = |model: usize| mean(values.iter().map(|values| values[model]));
        let mut dial = Self {
            price: 0.0,
            blind,
            best: best_of(usable.iter().copied(), worth).unwrap_or(0),
            unit: below + (above - below) * quartile.fract() + 1e-6,
            dearest: (dearest, costs[costs.len() - 1] + 1e-6),
            widest_ratio: 1.0 + 7.0 * (1.0 - novelty),
        };
        let picks = |price: f32| {
            samples.iter().map(move |sample| (sample, price)).map(|(sample, price)| {
                dial.pick(&sample.forecasts, usable.iter().copied(), price).unwrap_or(0)
            })
        };
        let keeps = |target: f32| {
            price_that_keeps(target, |price| {
                mean(picks(price).zip(&values).map(|(model, values)| values[model]))
            })
        };
        let doubt = |model: usize| blind * average(model, |forecast| forecast.doubt);
        let hoped = usable.iter().map(|&model| worth(model) + doubt(model)).fold(0.0, f32::max);
        let cap = dial.unit * (EXPLORING_SPEND * 0.03 / (1.01 - quality)).min(1.0);
        let thrifty = highest_price(|price| {
            mean(picks(price).zip(samples).map(|(model, sample)| sample.forecasts[model].cost)) >= cap
        });
        // The cap limits what is spent on hope. It gives way as soon as the cheap models are known to fall short.
        let price = keeps((quality + MARGIN) * hoped).max(
            (thrifty * blind).min(keeps((quality + MARGIN) * (worth(dial.best) - doubt(dial.best).min(0.1)))),
        );
        dial.price = price;
        dial
    }

    /// The candidate with the best expected score net of its cost.
    pub fn pick(
        &self,
        forecasts: &[Forecast],
        candidates: impl Iterator<Item = usize>,
        price: f32,
    ) -> Option<usize> {
        let price = price * self.cost_scale(forecasts);
        best_of(candidates, |model| {
            forecasts[model].chance + OPTIMISM * self.blind * forecasts[model].doubt
                - price * forecasts[model].cost
        })
    }

    /// Turns this prompt's costs into dear calls. A prompt far larger or smaller than the usual ones
    /// is scaled towards them, or its size alone would pick its model.
    pub fn cost_scale(&self, forecasts: &[Forecast]) -> f32 {
        let ratio = (forecasts[self.dearest.0].cost + 1e-6) / self.dearest.1;
        ratio.clamp(self.widest_ratio.recip(), self.widest_ratio) / ratio / self.unit
    }
}

/// The highest price at which `kept` meets the target or, if none does, comes as near as any.
pub(super) fn price_that_keeps(target: f32, kept: impl Fn(f32) -> f32) -> f32 {
    let target = target.min(kept(LOWEST_PRICE) - AS_GOOD);
    let edge = highest_price(|price| kept(price) >= target);
    // At the edge, a prompt that differs a little from the past ones tips over. So where prompts are
    // much alike and stepping back changes no choice, it steps back.
    let inside = (edge / 1.5).max(LOWEST_PRICE);
    if kept(inside) == kept(edge) { inside } else { edge }
}

/// The highest price at which `is_enough` holds, or the lowest price if it never does.
fn highest_price(is_enough: impl Fn(f32) -> bool) -> f32 {
    let (mut low, mut high) = (LOWEST_PRICE, HIGHEST_PRICE);
    for _ in 0..9 {
        let middle = (low * high).sqrt();
        if is_enough(middle) { low = middle } else { high = middle }
    }
    low
}

/// What each model is worth on a past prompt. Its real score is unbiased but noisy, and its forecast
/// is steady but may be miscalibrated, so where all scores are known the two count equally.
fn judged(sample: &Sample, history: &History, usable: &[usize]) -> Vec<f32> {
    let full = sample
        .row
        .map(|row| &history.rows[row].outcomes)
        .filter(|outcomes| usable.iter().all(|&model| outcomes[model].is_some()));
    let score = |model: usize| full.and_then(|outcomes| outcomes[model]).map(|outcome| outcome.score);
    sample
        .forecasts
        .iter()
        .enumerate()
        .map(|(model, forecast)| (forecast.chance + score(model).unwrap_or(forecast.chance)) / 2.0)
        .collect()
}
