//! The inverted index: adding, removing, learning and saving.

use std::io::{Read, Write};

use bytemuck::{Pod, Zeroable};

use super::postings::{Posting, Postings};
use super::{Document, Term};
use crate::{Error, Result, columns};

const FORMAT_VERSION: u32 = 1;

/// Documents are numbered from 0 as they are added. A number is never reused, and survives saving.
pub type DocumentId = u32;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Entry {
    pub length: u32,
    pub lessons: u16,
    pub removed: u16,
}

/// An inverted index. Scores depend on the documents it holds, not on what came and went before.
#[derive(Default)]
pub struct Index {
    pub(super) postings: Postings,
    pub(super) entries: Vec<Entry>,
    pub(super) total_length: u64,
    live: usize,
    /// Removed documents whose postings are still in the lists.
    unswept: Vec<DocumentId>,
}

impl Index {
    /// How many documents there are, not counting removed ones.
    pub fn len(&self) -> usize {
        self.live
    }

    /// Whether there is no document.
    pub fn is_empty(&self) -> bool {
        self.live == 0
    }

    /// Adds a document, which can be found at once.
    pub fn add(&mut self, document: &Document) -> DocumentId {
        let id = self.entries.len() as DocumentId;
        for (&term, &frequency) in &document.frequencies {
            self.postings.get_mut(term).push(Posting { document: id, frequency, lessons: 0 });
        }
        self.entries.push(Entry { length: document.length, lessons: 0, removed: 0 });
        self.total_length += u64::from(document.length);
        self.live += 1;
        id
    }

    /// Removes a document. False means that there was none with this number.
    pub fn remove(&mut self, document: DocumentId) -> bool {
        if !self.contains(document) {
            return false;
        }
        let entry = &mut self.entries[document as usize];
        entry.removed = 1;
        self.total_length -= u64::from(entry.length);
        self.live -= 1;
        self.unswept.push(document);
        if self.unswept.len() > self.live.max(1024) {
            self.compact();
        }
        true
    }

    /// Records that a query with these terms was answered by `document`: one lesson.
    ///
    /// A term's frequency grows by the lessons that held it over the square root of all the
    /// document's lessons. Learning stops at 65,535 of them. False means that nothing was learned.
    pub fn learn(&mut self, document: DocumentId, terms: &[Term]) -> bool {
        if !self.contains(document) || self.entries[document as usize].lessons == u16::MAX {
            return false;
        }
        self.entries[document as usize].lessons += 1;
        let mut terms = terms.to_vec();
        terms.sort_unstable();
        terms.dedup();
        for term in terms {
            let list = self.postings.get_mut(term);
            match list.binary_search_by_key(&document, |posting| posting.document) {
                Ok(at) => list[at].lessons += 1,
                Err(at) => list.insert(at, Posting { document, frequency: 0, lessons: 1 }),
            }
        }
        true
    }

    /// Whether this document was added and not removed.
    pub fn contains(&self, document: DocumentId) -> bool {
        self.entries.get(document as usize).is_some_and(|entry| entry.removed == 0)
    }

    /// The documents that hold `term`, oldest first.
    pub fn documents_with(&self, term: Term) -> impl Iterator<Item = DocumentId> {
        self.postings.get(term).iter().map(|posting| posting.document).filter(|id| self.contains(*id))
    }

    /// Frees what removed documents held. Until then, each of them slows a query a little.
    pub fn compact(&mut self) {
        self.postings = self.postings.pack(|document| self.contains(document));
        self.unswept.clear();
    }

    /// Compacts the index and writes it, in this machine's byte order.
    pub fn save(&mut self, output: &mut impl Write) -> Result<()> {
        self.compact();
        columns::write(output, &[FORMAT_VERSION])?;
        columns::write(output, &self.entries)?;
        self.postings.save(output)
    }

    /// Reads what [`Self::save`] wrote, and no further. Damage or another version is [`Error::Corrupt`].
    pub fn load(input: &mut impl Read) -> Result<Self> {
        if columns::read::<u32>(input)? != [FORMAT_VERSION] {
            return Err(Error::Corrupt("the text index has another format version".into()));
        }
        let entries: Vec<Entry> = columns::read(input)?;
        let live = || entries.iter().filter(|entry| entry.removed == 0);
        let (live, total_length) = (live().count(), live().map(|entry| u64::from(entry.length)).sum());
        Ok(Self { postings: Postings::load(input)?, entries, total_length, live, unswept: Vec::new() })
    }

    pub(super) fn count_live(&self, list: &[Posting]) -> usize {
        const POSTINGS_PER_SEARCH: usize = 32;
        if self.unswept.len() * POSTINGS_PER_SEARCH > list.len() {
            return list.iter().filter(|posting| self.contains(posting.document)).count();
        }
        let is_listed = |id: &&DocumentId| list.binary_search_by_key(*id, |posting| posting.document).is_ok();
        list.len() - self.unswept.iter().filter(is_listed).count()
    }
}
