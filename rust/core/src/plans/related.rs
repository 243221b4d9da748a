//! Finds the plan that several tasks like this one have all had. It can be wrong, so it is opt-in.
//!
//! Each distinct plan is a document of the text index, and each task that it was put for is a lesson.

use super::Stored;
use crate::Result;
use crate::phrasing;
use crate::store::{Journal, Transaction, encode};
use crate::text::{
    Analyzer, Document, DocumentId, Index, Particles, Query, Scoring, Term, TermKind, TermOptions,
};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// A fresh process folds at most about this many events, however many plans there are.
const KEPT_EVENTS: u64 = 1 << 14;
const TRIM_EVERY: u64 = 1 << 10;
/// How many different tasks must have had a plan.
const SUPPORT: usize = 3;
// These three were chosen on the train split of bfcl-live, as the most hits at 97% precision.
const IDF_POWER: f32 = 2.0;
/// The most that the second plan may score, as a share of the first.
const RIVAL_SHARE: f32 = 0.65;
/// The least share of a task's words that the plan's tasks must have had.
const KNOWN_SHARE: f32 = 0.5;

#[derive(Serialize, Deserialize)]
struct Event {
    /// A digest of the version and the context.
    setting: String,
    /// A digest of the plan.
    plan: String,
    /// The name of the task's record, or `None` when the plan was retired and loses its support.
    task: Option<String>,
}

/// Notes that a plan was put for its task, or that it was withdrawn.
pub(super) fn note(
    transaction: &mut dyn Transaction,
    stream: &str,
    plan: &Stored,
    is_put: bool,
) -> Result<()> {
    let event = Event {
        setting: super::digest(&[&plan.version, &plan.context]),
        plan: super::digest(&[&plan.plan]),
        task: is_put.then(|| super::digest(&[&plan.task])),
    };
    transaction.append(stream, &encode(&event))
}

/// Drops the oldest events. A change appends several, so the start of a period is a range.
pub(super) fn trim(journal: &dyn Journal, stream: &str) -> Result<()> {
    match journal.position(stream)?.checked_sub(KEPT_EVENTS) {
        Some(outdated) if outdated % TRIM_EVERY < 4 => journal.trim(stream, outdated),
        _ => Ok(()),
    }
}

/// The fold of one version's and context's events.
pub(super) struct Related {
    pub setting: String,
    analyzer: Analyzer,
    index: Index,
    documents: FxHashMap<String, DocumentId>,
    /// For each document, the names of its tasks, oldest first.
    tasks: Vec<Vec<String>>,
    position: u64,
    events: u64,
}

impl Related {
    pub fn new(setting: String) -> Self {
        Self {
            setting,
            analyzer: Analyzer::new(TermOptions::default()),
            index: Index::default(),
            documents: FxHashMap::default(),
            tasks: Vec::new(),
            position: 0,
            events: 0,
        }
    }

    /// Folds in what any process has put or withdrawn. `read` gives a task's plan by its record's name.
    pub fn catch_up(
        &mut self,
        journal: &dyn Journal,
        stream: &str,
        read: impl Fn(&str) -> Result<Option<Stored>>,
    ) -> Result<()> {
        if self.events > 2 * KEPT_EVENTS {
            *self = Self::new(std::mem::take(&mut self.setting));
        }
        let mut events: Vec<Event> = Vec::new();
        let position = journal.read(stream, self.position, &mut |event| {
            events.push(rmp_serde::from_slice(event)?);
            Ok(())
        })?;
        events.retain(|event| event.setting == self.setting);
        for Event { plan, task, .. } in events {
            self.events += 1;
            match task {
                Some(name) => {
                    if let Some(stored) = read(&name)?.filter(|stored| super::digest(&[&stored.plan]) == plan)
                    {
                        self.learn(plan, name, &stored);
                    }
                }
                None => drop(self.documents.remove(&plan).map(|document| self.index.remove(document))),
            }
        }
        self.position = position;
        Ok(())
    }

    /// The name of the latest task that had the plan which clearly fits best.
    pub fn find(&mut self, task: &str) -> Option<&str> {
        let (terms, actions) = self.terms(task)?;
        let scoring = Scoring { idf_power: IDF_POWER, ..Scoring::default() };
        let hits = self.index.top(&Query::new(&terms, |_| 1.0), &scoring, 2);
        let (best, second) = (hits.first()?, hits.get(1).map_or(0.0, |hit| hit.score));
        let tasks = &self.tasks[best.document as usize];
        let is_known =
            |term: &&Term| self.index.documents_with(**term).any(|document| document == best.document);
        let known = terms.iter().filter(is_known).count() as f32 / terms.len() as f32;
        let fits = tasks.len() >= SUPPORT
            && second <= RIVAL_SHARE * best.score
            && known >= KNOWN_SHARE
            && actions.iter().all(|action| is_known(&action));
        fits.then(|| tasks[tasks.len() - 1].as_str())
    }

    fn learn(&mut self, plan: String, name: String, stored: &Stored) {
        let Some((terms, actions)) = self.terms(&stored.task) else { return };
        let document = *self.documents.entry(plan).or_insert_with(|| {
            self.tasks.push(Vec::new());
            self.index.add(&Document::default())
        });
        let tasks = &mut self.tasks[document as usize];
        if !tasks.contains(&name) {
            tasks.push(name);
            self.index.learn(document, &[terms, actions].concat());
        }
    }

    fn terms(&mut self, task: &str) -> Option<(Vec<Term>, Vec<Term>)> {
        let gist = phrasing::Gist::of(task)?;
        let mut terms = self.analyzer.terms(&gist.words, Particles::Drop).to_vec();
        terms.sort_unstable();
        terms.dedup();
        Some((terms, gist.actions.iter().map(|action| Term::new(TermKind::Exact, action)).collect()))
    }
}
