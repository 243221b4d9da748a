//! Learns the cheapest model that is good enough for a prompt.
//!
//! A [`Router`] is a fold over a stream of events, so processes that share a store learn together.
//! From the latest outcomes it fits a predictor of each model's success and cost, and then finds
//! the price of quality at which its choices keep the share of quality that the user asked for,
//! judging each past prompt by a forecast that was made without it.
//! Health reacts within a few calls, where the predictor takes hundreds.

mod choice;
mod dial;
mod events;
mod features;
mod fit;
mod health;
mod history;
mod ladder;
mod predictor;
mod ridge;
mod router;
mod setting;
mod slots;
mod table;

pub use choice::{Cause, Choice, Ladder, Situation};
pub use events::{Called, Event, Scored};
pub use features::Features;
pub use router::Router;

/// A model of the pool.
#[derive(Clone, serde::Deserialize)]
pub struct Profile {
    /// Its name, under which its outcomes are stored.
    pub name: String,
    /// Dollars per million input tokens.
    pub input_usd: f32,
    /// Dollars per million output tokens.
    pub output_usd: f32,
    /// The index of its tier.
    pub tier: usize,
    /// The most tokens that it takes, if known.
    pub context_tokens: Option<u32>,
    /// Whether it can call tools.
    pub tools: bool,
    /// Whether it can see images.
    pub images: bool,
    /// The model that stands in when it is passed over.
    pub promote_to: Option<usize>,
}

fn logit(chance: f32) -> f32 {
    (chance / (1.0 - chance)).ln()
}

fn logistic(value: f32) -> f32 {
    1.0 / (1.0 + (-value).exp())
}

fn mean(values: impl Iterator<Item = f32>) -> f32 {
    let (sum, count) = values.fold((0.0, 0), |(sum, count), value| (sum + f64::from(value), count + 1));
    (sum / f64::from(count.max(1))) as f32
}

fn best_of(candidates: impl Iterator<Item = usize>, value: impl Fn(usize) -> f32) -> Option<usize> {
    candidates
        .map(|index| (value(index), index))
        .reduce(|best, next| if next.0 > best.0 { next } else { best })
        .map(|best| best.1)
}

/// Stands for an answer in the stored events. It is never 0, which means that there is none.
pub fn answer_hash(answer: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(answer) | 1
}
