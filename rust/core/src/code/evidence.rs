//! The signals that a file is the one a query is about, and what each is worth.

use super::graph::FileId;

/// One kind of evidence, from 0 to about 1. Text signals are shares of the best file's score.
#[derive(Clone, Copy)]
pub enum Signal {
    Text,
    TitleText,
    BestDefinition,
    BestDefinitionForSentences,
    PathWords,
    NameWords,
    /// The query holds the file's name as a word.
    Module,
    /// The query names something that the file defines.
    Names,
    Path,
    Frame,
    /// The best definitions use something in the file.
    Used,
    Size,
    Auxiliary,
    NotCode,
}

/// In the order of [`Signal`]. Fitted by softmax regression to bug reports with known fixes.
///
/// Those fixes are never in tests or docs, and rarely in a definition that the report names. The
/// two penalties are therefore capped, and `Names` has a floor, for the sake of other queries.
const WEIGHTS: [f32; 14] = [0.6, 2.7, 2.5, 3.5, 1.2, 0.3, 2.0, 0.5, 2.3, 3.1, 1.8, 1.5, -2.5, -1.5];

/// Every signal for every file.
pub struct Evidence(Vec<[f32; WEIGHTS.len()]>);

impl Evidence {
    pub fn new(files: usize) -> Self {
        Self(vec![[0.0; WEIGHTS.len()]; files])
    }

    /// Keeps the stronger of the old value and this one.
    pub fn raise(&mut self, file: FileId, signal: Signal, value: f32) {
        let slot = &mut self.0[file as usize][signal as usize];
        *slot = slot.max(value);
    }

    /// Adds independent evidence, which approaches 1.
    pub fn add(&mut self, file: FileId, signal: Signal, value: f32) {
        let slot = &mut self.0[file as usize][signal as usize];
        *slot += (1.0 - *slot) * value;
    }

    pub fn has_any(&self, file: FileId) -> bool {
        self.0[file as usize].iter().any(|value| *value > 0.0)
    }

    pub fn score(&self, file: FileId) -> f32 {
        self.0[file as usize].iter().zip(WEIGHTS).map(|(value, weight)| value * weight).sum()
    }
}
