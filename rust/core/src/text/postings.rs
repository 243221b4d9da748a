//! For each term, the documents that hold it.

use std::io::{Read, Write};

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;

use super::{DocumentId, Term};
use crate::{Error, Result, columns};

/// One term in one document. Every list of these is sorted by document.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Posting {
    pub document: DocumentId,
    pub frequency: u16,
    /// How many of the document's lessons held the term.
    pub lessons: u16,
}

/// Flat arrays, which load in one copy. A list that changes moves to a map, which hides the old one.
#[derive(Default)]
pub struct Postings {
    terms: Vec<Term>,
    ends: Vec<u32>,
    packed: Vec<Posting>,
    changed: FxHashMap<Term, Vec<Posting>>,
}

impl Postings {
    pub fn get(&self, term: Term) -> &[Posting] {
        self.changed.get(&term).map_or_else(|| self.packed_list(term), Vec::as_slice)
    }

    pub fn get_mut(&mut self, term: Term) -> &mut Vec<Posting> {
        let Self { terms, ends, packed, changed } = self;
        changed.entry(term).or_insert_with(|| {
            terms.binary_search(&term).map_or(Vec::new(), |slot| list_at(slot, ends, packed).to_vec())
        })
    }

    /// The same lists in flat arrays alone, with only the documents to keep.
    pub fn pack(&self, keep: impl Fn(DocumentId) -> bool) -> Self {
        let mut lists: Vec<(Term, &[Posting])> =
            self.changed.iter().map(|(term, list)| (*term, list.as_slice())).collect();
        let unchanged = self.terms.iter().enumerate().filter(|(_, term)| !self.changed.contains_key(term));
        lists.extend(unchanged.map(|(slot, term)| (*term, list_at(slot, &self.ends, &self.packed))));
        lists.sort_by_key(|(term, _)| *term);

        let mut result = Self::default();
        result.packed.reserve(lists.iter().map(|(_, list)| list.len()).sum());
        for (term, list) in lists {
            let start = result.packed.len();
            result.packed.extend(list.iter().filter(|posting| keep(posting.document)));
            if result.packed.len() > start {
                result.terms.push(term);
                result.ends.push(result.packed.len() as u32);
            }
        }
        result
    }

    /// Writes the flat arrays, so [`Self::pack`] comes first.
    pub fn save(&self, output: &mut impl Write) -> Result<()> {
        debug_assert!(self.changed.is_empty());
        columns::write(output, &self.terms)?;
        columns::write(output, &self.ends)?;
        columns::write(output, &self.packed)
    }

    pub fn load(input: &mut impl Read) -> Result<Self> {
        let (terms, ends, packed) = (columns::read(input)?, columns::read(input)?, columns::read(input)?);
        if terms.len() != ends.len() || ends.last().map_or(0, |end| *end as usize) != packed.len() {
            return Err(Error::Corrupt("the text index's arrays disagree".into()));
        }
        Ok(Self { terms, ends, packed, changed: FxHashMap::default() })
    }

    fn packed_list(&self, term: Term) -> &[Posting] {
        self.terms.binary_search(&term).map_or(&[], |slot| list_at(slot, &self.ends, &self.packed))
    }
}

fn list_at<'a>(slot: usize, ends: &[u32], packed: &'a [Posting]) -> &'a [Posting] {
    let start = slot.checked_sub(1).map_or(0, |previous| ends[previous]);
    &packed[start as usize..ends[slot] as usize]
}
