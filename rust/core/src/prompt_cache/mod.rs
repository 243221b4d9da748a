//! Plans the use of a provider's prompt cache.
//!
//! [`Hints`] remembers which prefixes were seen and when, as hashes. [`Plan`] turns that into the
//! markers that are worth their write premium. [`Breaks`] names what keeps a prefix from recurring.

mod breaks;
mod hints;
mod plan;

pub use breaks::{Break, Breaks};
pub use hints::Hints;
pub use plan::Plan;

/// How a provider is told what to cache.
#[derive(Clone, Copy, PartialEq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Style {
    /// Nothing is cached unless it is marked.
    Markers,
    /// The end of the prompt is marked unless that is switched off, and more marks may be added.
    Breakpoints,
    /// The longest known prefix is read, and there is nothing to mark.
    Automatic,
}

/// A model's cache rules. Prices are multiples of its input price.
#[derive(Clone, serde::Deserialize)]
#[allow(missing_docs)]
pub struct Rules {
    pub style: Style,
    pub minimum_tokens: usize,
    pub read: f32,
    pub write: f32,
    /// The price of the long lifetime, if there is one.
    pub long_write: Option<f32>,
    pub short_seconds: u32,
    pub long_seconds: u32,
}

impl Rules {
    /// The fewest bytes that may reach the minimum. Marking too little is free, so this errs low.
    pub fn minimum_bytes(&self) -> usize {
        self.minimum_tokens * 5 / 2
    }
}

/// Providers keep one cache for each account and model. This number stands for such a pair.
pub fn lane(scope: &crate::request::Key, model: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(model.as_bytes(), u128::from_le_bytes(*scope) as u64)
}
