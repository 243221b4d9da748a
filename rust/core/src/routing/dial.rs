//! Turns the user's `quality` into a price: how much expected score a dollar is worth.

use super::fit::Terms;
use super::predictor::{Forecast, Sample};
use super::setting::{Served, Setting, highest_price};
use super::{best_of, mean};

/// While it is unsure, the router spends at most this share of a dear model's cost, at quality 0.98.
const EXPLORING_SPEND: f32 = 0.62;
/// How many standard deviations of doubt count in a model's favour. A whole one bought less quality for the money.
const OPTIMISM: f32 = 0.4;
/// At first the cap may cost as much quality as is in doubt, and half of that after this many prompts.
const LEEWAY_HALVES_AFTER: f32 = 500.0;

pub(super) struct Dial {
    pub setting: Setting,
    /// The share of past prompts on which only one model's outcome is known.
    pub blind: f32,
    /// Whether enough prompts have every model's outcome for those to judge the choices.
    pub is_measured: bool,
    /// The model that does best on its own.
    pub best: usize,
    /// What a dear model's call usually costs.
    unit: f32,
    dearest: (usize, f32),
    widest_ratio: f32,
}

impl Dial {
    pub fn set(terms: &Terms, samples: &[Sample], novelty: f32) -> Self {
        let usable = || terms.usable.iter().copied();
        let cost = |model: usize| mean(samples.iter().map(|sample| sample.forecasts[model].cost));
        let mut costs: Vec<f32> = usable().map(cost).collect();
        costs.sort_by(f32::total_cmp);
        let quartile = 0.75 * (costs.len() - 1) as f32;
        let (below, above) = (costs[quartile.floor() as usize], costs[quartile.ceil() as usize]);
        let rows = || samples.iter().filter_map(|sample| sample.row);
        let scores: Vec<Vec<f32>> = samples.iter().map(|sample| sample.scores(&terms.usable)).collect();
        let worth = |model: usize| mean(scores.iter().map(|scores| scores[model]));
        let full = samples.iter().filter(|sample| sample.outcomes(&terms.usable).is_some()).count();
        let mut dial = Self {
            setting: Setting::default(),
            // Where every model's outcome is known there is nothing to explore.
            blind: 1.0 - mean(rows().map(|row| f32::from(row.known().count() > 1))),
            is_measured: 2 * full > samples.len(),
            best: best_of(usable(), worth).unwrap_or(0),
            unit: below + (above - below) * quartile.fract() + 1e-6,
            dearest: (best_of(usable(), cost).unwrap_or(0), costs[costs.len() - 1] + 1e-6),
            widest_ratio: 1.0 + 7.0 * (1.0 - novelty),
        };
        let served = |model_for: &dyn Fn(&Sample) -> usize| -> Vec<Served> {
            let serve = |(sample, scores): (&Sample, &Vec<f32>)| {
                let model = model_for(sample);
                Served { score: scores[model], cost: sample.forecasts[model].cost }
            };
            samples.iter().zip(&scores).map(serve).collect()
        };
        let served_at =
            |price| served(&|sample| dial.pick_at(price, &sample.forecasts, usable()).unwrap_or(0));
        dial.setting = if dial.is_measured {
            Setting::measured(terms.quality, &served(&|_| dial.best), served_at)
        } else {
            dial.exploring(terms, samples, worth, served_at)
        };
        dial
    }

    /// Aims at what the best model may turn out to be worth, within a cap on what is spent on that hope.
    /// The cap gives way as soon as the cheap models are known to fall short.
    fn exploring(
        &self,
        terms: &Terms,
        samples: &[Sample],
        worth: impl Fn(usize) -> f32,
        served_at: impl Fn(f32) -> Vec<Served>,
    ) -> Setting {
        let kept = |price: f32| mean(served_at(price).iter().map(|served| served.score));
        let keeps = |best: f32| Setting::forecast(terms.quality, best, kept).price;
        let doubt =
            |model: usize| self.blind * mean(samples.iter().map(|sample| sample.forecasts[model].doubt));
        let hoped = terms.usable.iter().map(|&model| worth(model) + doubt(model)).fold(0.0, f32::max);
        let leeway = doubt(self.best).min(0.1) / (1.0 + samples.len() as f32 / LEEWAY_HALVES_AFTER);
        let cap = self.unit * (EXPLORING_SPEND * 0.03 / (1.01 - terms.quality)).min(1.0);
        let thrifty = highest_price(|price| mean(served_at(price).iter().map(|served| served.cost)) >= cap);
        Setting::at(keeps(hoped).max((thrifty * self.blind).min(keeps(worth(self.best) - leeway))))
    }

    /// The candidate with the best score to be hoped for, net of its cost.
    pub fn pick(&self, forecasts: &[Forecast], candidates: impl Iterator<Item = usize>) -> Option<usize> {
        self.pick_at(self.setting.price, forecasts, candidates)
    }

    /// Like [`Dial::pick`], with no credit for doubt.
    pub fn pick_soberly(
        &self,
        forecasts: &[Forecast],
        candidates: impl Iterator<Item = usize>,
    ) -> Option<usize> {
        let price = self.setting.price * self.cost_scale(forecasts);
        best_of(candidates, |model| forecasts[model].chance - price * forecasts[model].cost)
    }

    fn pick_at(
        &self,
        price: f32,
        forecasts: &[Forecast],
        candidates: impl Iterator<Item = usize>,
    ) -> Option<usize> {
        let (price, optimism) = (price * self.cost_scale(forecasts), OPTIMISM * self.blind);
        best_of(candidates, |model| {
            forecasts[model].chance + optimism * forecasts[model].doubt - price * forecasts[model].cost
        })
    }

    /// Turns this prompt's costs into dear calls. A prompt far larger or smaller than the usual ones
    /// is scaled towards them, or its size alone would pick its model.
    pub fn cost_scale(&self, forecasts: &[Forecast]) -> f32 {
        let ratio = (forecasts[self.dearest.0].cost + 1e-6) / self.dearest.1;
        ratio.clamp(self.widest_ratio.recip(), self.widest_ratio) / ratio / self.unit
    }
}
