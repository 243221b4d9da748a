//! How cheaply a share of the best model's quality can be kept, judged on past prompts.

use super::{Features, mean};

/// The range of prices searched, in score for one dear call.
const HIGHEST_PRICE: f32 = 8.0;
const LOWEST_PRICE: f32 = 0.002;
const PRICES: usize = 96;
/// A difference in mean score that is not worth paying for.
const AS_GOOD: f32 = 0.003;
/// Past prompts are a sample, so the loss on them counts this many standard errors higher: a 90% bound.
const STANDARD_ERRORS: f32 = 1.28;
/// Forecasts flatter the choices that they led to, so the aim is this much higher where only they can judge.
const FORECAST_MARGIN: f32 = 0.005;

/// Where the dial stands.
#[derive(Clone, Copy, Default)]
pub(super) struct Setting {
    /// Score given up for the cost of one dear call.
    pub price: f32,
    /// The share of prompts that go to the best model, whatever is forecast.
    reserved: f32,
}

/// A past prompt's score and cost under one way of serving it.
#[derive(Clone, Copy)]
pub(super) struct Served {
    pub score: f32,
    pub cost: f32,
}

impl Setting {
    /// The cheapest setting that keeps `quality` with confidence, from how prompts were served by the
    /// best model and would have been at each price.
    ///
    /// A lower price buys little once the forecasts cannot tell the good models apart. Reserving a
    /// share always closes the gap, and in cross-validation did so for less than favouring the best model.
    pub fn measured(quality: f32, best: &[Served], served_at: impl Fn(f32) -> Vec<Served>) -> Self {
        let best_score = mean(best.iter().map(|best| best.score));
        let best_cost = mean(best.iter().map(|best| best.cost));
        let allowed = (1.0 - quality).max(AS_GOOD) * best_score + f32::EPSILON;
        let with_cost = |price: f32| {
            let served = served_at(price);
            let losses = || best.iter().zip(&served).map(|(best, own)| best.score - own.score);
            let loss = mean(losses());
            let error = (mean(losses().map(|one| (one - loss).powi(2))) / best.len() as f32).sqrt();
            // Doubt alone never asks for more than the best model's own quality.
            let feared = loss + (STANDARD_ERRORS * error).min(allowed);
            let reserved = 1.0 - allowed / feared.max(allowed);
            let cost = reserved * best_cost + (1.0 - reserved) * mean(served.iter().map(|own| own.cost));
            (Self { price, reserved }, cost)
        };
        let price = |step| LOWEST_PRICE * (HIGHEST_PRICE / LOWEST_PRICE).powf(step as f32 / PRICES as f32);
        let mut settings: Vec<(Self, f32)> = (0..=PRICES).map(price).map(with_cost).collect();
        let least = settings.iter().map(|(_, cost)| *cost).fold(f32::INFINITY, f32::min);
        settings.retain(|(_, cost)| *cost <= least);
        // At either end of a range of prices that choose alike, a slightly different prompt would tip over.
        settings.get(settings.len() / 2).map_or_else(Self::default, |(setting, _)| *setting)
    }

    /// For when only forecasts can judge: the highest price at which `kept` reaches `quality` of `best`
    /// or, if none does, comes as near as any.
    pub fn forecast(quality: f32, best: f32, kept: impl Fn(f32) -> f32) -> Self {
        let target = ((quality + FORECAST_MARGIN) * best).min(kept(LOWEST_PRICE) - AS_GOOD);
        let edge = highest_price(|price| kept(price) >= target);
        // Where prompts are much alike and stepping back from the edge changes no choice, it steps back.
        let inside = (edge / 1.5).max(LOWEST_PRICE);
        Self::at(if kept(inside) == kept(edge) { inside } else { edge })
    }

    pub fn at(price: f32) -> Self {
        Self { price, reserved: 0.0 }
    }

    /// Whether this prompt is one of the reserved share. The same prompt always gets the same answer.
    pub fn reserves(&self, features: &Features) -> bool {
        ((features.key >> 48) as f32) < self.reserved * 65536.0
    }
}

/// The highest price at which `is_enough` holds, or the lowest price if it never does.
pub(super) fn highest_price(is_enough: impl Fn(f32) -> bool) -> f32 {
    let (mut low, mut high) = (LOWEST_PRICE, HIGHEST_PRICE);
    for _ in 0..9 {
        let middle = (low * high).sqrt();
        if is_enough(middle) { low = middle } else { high = middle }
    }
    low
}
