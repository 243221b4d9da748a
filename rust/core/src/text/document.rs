//! A document on its way into the index.

use rustc_hash::FxHashMap;

use super::{Term, TermKind};

/// Frequencies are whole fortieths of a mention, so that totals do not depend on the order of changes.
pub(super) const UNITS_PER_MENTION: f32 = 40.0;

/// The terms of one document, with their weighted frequencies.
#[derive(Clone, Debug, Default)]
pub struct Document {
    pub(super) frequencies: FxHashMap<Term, u16>,
    pub(super) length: u32,
}

impl Document {
    /// Adds one field. Each term counts as `weight` mentions, to the nearest 0.025.
    pub fn add(&mut self, terms: &[Term], weight: f32) {
        let units = ((weight * UNITS_PER_MENTION).round() as u16).max(1);
        for &term in terms {
            let frequency = self.frequencies.entry(term).or_default();
            *frequency = frequency.saturating_add(units);
            if term.kind() == TermKind::Stem {
                self.length = self.length.saturating_add(units.into());
            }
        }
    }
}
