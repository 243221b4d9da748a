//! Measures how firmly a query points at the file that was ranked first.

use serde::Serialize;

use super::clues::Clues;
use super::evidence::Evidence;
use super::graph::{FileId, Graph};
use crate::text::Term;

/// A name with more definitions than this does not single out a file.
const MAX_NAMESAKES: usize = 3;

/// Ranking is relative, so some file comes first for any query. These tell whether that means much.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Support {
    /// The query holds the file's path, one of its frames, or a name that it defines, written as code.
    pub is_named: bool,
    /// Its score minus the next file's.
    pub lead: f32,
    /// How many terms the query's prose has.
    pub terms: usize,
    /// How many of those are in the file.
    pub shared_terms: usize,
}

impl Support {
    /// For an answer that was looked up and not ranked.
    pub(super) fn named(is_named: bool) -> Self {
        Self { is_named, ..Self::default() }
    }

    pub(super) fn of<'a>(
        graph: &Graph,
        ranked: &[FileId],
        evidence: &Evidence,
        clues: &Clues,
        terms: impl ExactSizeIterator<Item = &'a Term>,
    ) -> Self {
        let Some(&first) = ranked.first() else { return Self::default() };
        let is_in_first = |id| graph.definition(id).file == first;
        let defines =
            |name| graph.named(name).nth(MAX_NAMESAKES).is_none() && graph.named(name).any(is_in_first);
        Self {
            is_named: clues.paths.iter().any(|(file, _)| *file == first)
                || clues.frames.iter().any(|(id, _)| is_in_first(*id))
                || clues.mentions.iter().any(|mention| mention.is_surely_code && defines(mention.name)),
            lead: evidence.score(first) - ranked.get(1).map_or(0.0, |next| evidence.score(*next)),
            terms: terms.len(),
            shared_terms: terms
                .filter(|term| graph.file_text.documents_with(**term).any(|file| file == first))
                .count(),
        }
    }
}
