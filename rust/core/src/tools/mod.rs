//! Ranks tools for a query, and learns from the ones that were called.

use crate::Result;
use crate::store::{Journal, encode};
use crate::text::{
    Analyzer, Document, DocumentId, Hit, Index, Particles, Query, Scoring, Term, TermKind, TermOptions,
};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

const TERMS: TermOptions =
    TermOptions { prefix_letters: Some(4), synonyms: include_str!("synonyms.txt"), whole_identifiers: false };
const SCORING: Scoring =
    Scoring { saturation: 1.5, length_penalty: 0.6, idf_power: 1.5, lesson_damping: 0.3 };
const STREAM: &str = "tool lessons";
const KEPT_LESSONS: u64 = 1 << 15;
const TRIM_EVERY: u64 = 1 << 10;
const MOST_TERMS_IN_A_LESSON: usize = 192;

/// What a tool says of itself.
pub struct ToolText {
    /// Its name.
    pub name: String,
    /// Its description.
    pub description: String,
    /// The names of its parameters, at any depth.
    pub parameters: String,
    /// Their descriptions.
    pub parameter_descriptions: String,
    /// The values of their enums.
    pub values: String,
}

impl ToolText {
    /// Two projects may each have a `search`, so the description is part of a tool's identity.
    fn key(&self) -> u64 {
        xxh3_64_with_seed(self.description.as_bytes(), xxh3_64(self.name.as_bytes()))
    }

    fn document(&self, analyzer: &mut Analyzer) -> Document {
        let mut document = Document::default();
        document.add(analyzer.terms(&self.name, Particles::Keep), 3.0);
        for (text, weight) in [
            (&self.description, 1.0),
            (&self.parameters, 0.5),
            (&self.parameter_descriptions, 0.4),
            (&self.values, 1.0),
        ] {
            document.add(analyzer.terms(text, Particles::Drop), weight);
        }
        document
    }
}

/// A tool was called for a query with these terms. The order of fields is the stored format.
#[derive(Serialize, Deserialize)]
struct Lesson {
    tool: u64,
    /// Sorted, so that the order of the words is not kept.
    terms: Vec<u64>,
}

/// A registry of tools, numbered from 0 in the order given.
pub struct Tools {
    analyzer: Analyzer,
    index: Index,
    documents: Vec<Document>,
    keys: Vec<u64>,
    numbers: FxHashMap<u64, DocumentId>,
    journal: Arc<dyn Journal>,
    position: u64,
    lessons: u64,
}

impl Tools {
    /// Indexes the tools. Nothing is read from the journal until [`Self::catch_up`].
    pub fn new(journal: Arc<dyn Journal>, texts: &[ToolText]) -> Self {
        let mut analyzer = Analyzer::new(TERMS);
        let documents: Vec<_> = texts.iter().map(|text| text.document(&mut analyzer)).collect();
        let keys: Vec<_> = texts.iter().map(ToolText::key).collect();
        let numbers = keys.iter().copied().zip(0..).collect();
        Self {
            analyzer,
            index: untaught(&documents),
            documents,
            keys,
            numbers,
            journal,
            position: 0,
            lessons: 0,
        }
    }

    /// The `count` best tools, best first.
    pub fn top(&mut self, query: &str, count: usize) -> Vec<Hit> {
        let query = self.query(query);
        self.index.top(&query, &SCORING, count)
    }

    /// Every tool's score.
    pub fn scores(&mut self, query: &str) -> Vec<f32> {
        let query = self.query(query);
        self.index.scores(&query, &SCORING)
    }

    /// Folds in what any process has observed since the last call.
    pub fn catch_up(&mut self) -> Result<()> {
        // The index cannot unlearn, so a long-lived one starts again from what the store has kept.
        if self.lessons > 2 * KEPT_LESSONS {
            (self.index, self.position, self.lessons) = (untaught(&self.documents), 0, 0);
        }
        let mut lessons = Vec::new();
        self.position = self.journal.read(STREAM, self.position, &mut |event| {
            lessons.push(rmp_serde::from_slice(event)?);
            Ok(())
        })?;
        lessons.iter().for_each(|lesson| self.fold(lesson));
        Ok(())
    }

    /// Learns that `tool` was called for `query`. If the store fails, this process still learns.
    pub fn observe(&mut self, query: &str, tool: DocumentId) -> Result<()> {
        let terms = self.analyzer.terms(query, Particles::Drop);
        let mut terms = bytemuck::cast_slice(&terms[..terms.len().min(MOST_TERMS_IN_A_LESSON)]).to_vec();
        if terms.is_empty() {
            return Ok(());
        }
        terms.sort_unstable();
        terms.dedup();
        let lesson = Lesson { tool: self.keys[tool as usize], terms };
        let encoded = encode(&lesson);
        self.journal
            .transact(&mut |transaction| transaction.append(STREAM, &encoded))
            .inspect_err(|_| self.fold(&lesson))?;
        match self.journal.position(STREAM)?.checked_sub(KEPT_LESSONS) {
            Some(outdated) if outdated % TRIM_EVERY == 0 => self.journal.trim(STREAM, outdated),
            _ => Ok(()),
        }
    }

    fn fold(&mut self, lesson: &Lesson) {
        if let Some(&tool) = self.numbers.get(&lesson.tool) {
            self.index.learn(tool, bytemuck::cast_slice::<u64, Term>(&lesson.terms));
            self.lessons += 1;
        }
    }

    fn query(&mut self, text: &str) -> Query {
        let weight = |kind| if kind == TermKind::Prefix { 0.5 } else { 1.0 };
        Query::new(self.analyzer.terms(text, Particles::Keep), weight)
    }
}

fn untaught(documents: &[Document]) -> Index {
    let mut index = Index::default();
    for document in documents {
        index.add(document);
    }
    index
}
