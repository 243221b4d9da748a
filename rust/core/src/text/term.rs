//! Terms: what the index knows of a word.

use bytemuck::{Pod, Zeroable};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// How a term was derived from the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TermKind {
    /// A word's stem. Only stems count towards a document's length.
    Stem,
    /// The first letters of a stem.
    Prefix,
    /// A class of words with one meaning.
    Synonym,
    /// Text taken as it is: a compound identifier, or a key that the caller made.
    Exact,
}

/// A hash of a piece of text, with its [`TermKind`] in the two lowest bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct Term(u64);

const KIND_BITS: u64 = 0b11;

impl Term {
    /// The term of this kind for `text`, which is not normalised.
    pub fn new(kind: TermKind, text: &str) -> Self {
        Self::hashed(kind, text.as_bytes(), 0)
    }

    /// An exact term that matches only this term in the same `field`.
    pub fn in_field(self, field: u8) -> Self {
        Self::hashed(TermKind::Exact, &self.0.to_le_bytes(), u64::from(field) + 1)
    }

    /// How the term was derived.
    pub fn kind(self) -> TermKind {
        [TermKind::Stem, TermKind::Prefix, TermKind::Synonym, TermKind::Exact][(self.0 & KIND_BITS) as usize]
    }

    fn hashed(kind: TermKind, bytes: &[u8], seed: u64) -> Self {
        Self(xxh3_64_with_seed(bytes, seed) & !KIND_BITS | kind as u64)
    }
}
