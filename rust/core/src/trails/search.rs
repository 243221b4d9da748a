//! Finding trails. Nothing is better than a trail for another cause.

use super::catalogue::{STREAM, labels};
use super::record::{Match, Record, Status, rounded, to_json};
use super::shelves::{BY_CAUSE, BY_FINGERPRINT, BY_FP2, rewordings};
use super::store::{TRAILS, Trails};
use super::{Environment, find_error};
use crate::errors::{Signature, same_cause};
use crate::store::decode_or_default;
use crate::{Result, lock};
use serde::Deserialize;

const REWORDED_SCORE: f64 = 0.9;
const RESULTS_BY_KEY: usize = 5;

/// How to search.
#[derive(Deserialize)]
#[serde(default)]
pub struct Question {
    /// Where the error happened.
    pub environment: Option<Environment>,
    /// The most results.
    pub limit: usize,
    /// The lowest strength.
    pub min_strength: f64,
    /// Whether the text is known to be an error. If not, it must show one.
    pub is_error: bool,
}

impl Default for Question {
    fn default() -> Self {
        Self { environment: None, limit: 3, min_strength: 0.0, is_error: true }
    }
}

impl Trails {
    /// The trails for the error in a log, best first, as a JSON array.
    pub fn search(&self, log: &str, question: &Question, now: f64) -> Result<Vec<u8>> {
        let found = find_error(log, question.is_error).filter(|found| found.signature.is_specific());
        let matches = found.map(|found| self.matches(&found.signature)).transpose()?;
        Ok(ranked(matches.unwrap_or_default(), question, now))
    }

    /// The trails under a protocol key. The asker's message is unknown, so a key that stands for
    /// more than one cause gives none.
    pub fn by_fp2(&self, key: &str, now: f64) -> Result<Vec<u8>> {
        let mut records = self.filed_under(BY_FP2, &[key.into()])?;
        let signatures = || records.iter().filter_map(|record| record.signature.as_ref());
        if signatures().zip(signatures().skip(1)).any(|(one, next)| !same_cause(one, next)) {
            records.clear();
        }
        let matches = records.into_iter().map(|record| (record, "fingerprint", 1.0)).collect();
        Ok(ranked(matches, &Question { limit: RESULTS_BY_KEY, ..Question::default() }, now))
    }

    /// A trail's status, as JSON.
    pub fn get(&self, id: &str, now: f64) -> Result<Option<Vec<u8>>> {
        Ok(self.records(&[id.into()])?.first().map(|record| to_json(&record.view(None, now))))
    }

    /// How many trails are indexed.
    pub fn count(&self) -> Result<usize> {
        let mut catalogue = lock(&self.catalogue);
        catalogue.catch_up(&*self.journal)?;
        Ok(catalogue.len())
    }

    /// A page of trails as a JSON array, latest activity first, and the cursor of the next page.
    pub fn feed(
        &self,
        cursor: Option<u64>,
        limit: usize,
        (category, runtime): (Option<&str>, Option<&str>),
        now: f64,
    ) -> Result<(Vec<u8>, Option<u64>)> {
        let mut catalogue = lock(&self.catalogue);
        catalogue.catch_up(&*self.journal)?;
        let wanted = labels(category, runtime);
        let mut latest = catalogue.latest(cursor.unwrap_or(u64::MAX), &wanted);
        let (changes, ids): (Vec<u64>, Vec<String>) = latest.by_ref().take(limit).unzip();
        let records = self.records(&ids)?;
        let views: Vec<_> = records.iter().map(|record| record.view(None, now)).collect();
        Ok((to_json(&views), latest.next().and(changes.last().copied())))
    }

    /// A number that grows with every change to what a search could give.
    pub fn revision(&self) -> Result<u64> {
        self.journal.position(STREAM)
    }

    fn matches(&self, signature: &Signature) -> Result<Vec<(Record, &'static str, f64)>> {
        let mut exact = self.with_signature(signature)?;
        if exact.is_empty()
            && let Some(general) = signature.for_any_subject()
        {
            exact = self.with_signature(&general)?;
        }
        if !exact.is_empty() {
            return Ok(exact.into_iter().map(|record| (record, "fingerprint", 1.0)).collect());
        }
        let mut reworded = self.filed_under(BY_CAUSE, &rewordings(signature))?;
        reworded.retain(|record| record.signature.as_ref().is_some_and(|own| same_cause(signature, own)));
        Ok(reworded.into_iter().map(|record| (record, "semantic", REWORDED_SCORE)).collect())
    }

    fn with_signature(&self, signature: &Signature) -> Result<Vec<Record>> {
        let mut records = self.filed_under(BY_FINGERPRINT, &[signature.fingerprint()])?;
        records.retain(|record| {
            record.signature.as_ref().is_some_and(|own| own.normalized == signature.normalized)
        });
        Ok(records)
    }

    /// The trails under any of these keys that may be offered, each once.
    fn filed_under(&self, table: &str, keys: &[String]) -> Result<Vec<Record>> {
        let mut ids = Vec::new();
        for list in self.journal.get_each(table, keys)? {
            for id in decode_or_default::<Vec<String>>(list)? {
                if !ids.contains(&id) {
                    ids.push(id);
                }
            }
        }
        let mut records = self.records(&ids)?;
        records.retain(|record| record.status == Status::Indexed && !record.is_discredited());
        Ok(records)
    }

    fn records(&self, ids: &[String]) -> Result<Vec<Record>> {
        let stored = self.journal.get_each(TRAILS, ids)?;
        stored.iter().flatten().map(|record| Ok(rmp_serde::from_slice(record)?)).collect()
    }
}

/// Orders by match, strength and environment. In a tie the newer comes first, so an amendment leads.
fn ranked(matches: Vec<(Record, &'static str, f64)>, question: &Question, now: f64) -> Vec<u8> {
    let strong_enough =
        matches.iter().rev().filter(|(record, ..)| record.strength(now) >= question.min_strength);
    let mut ranked: Vec<(f64, &Record, Match)> = strong_enough
        .map(|(record, via, score)| {
            let overlap = question
                .environment
                .as_ref()
                .and_then(|environment| environment.overlap(&record.environment));
            let rank = score * (0.4 + 0.6 * record.strength(now)) * (0.75 + 0.25 * overlap.unwrap_or(0.5));
            (rank, record, Match { via, score: *score, environment_overlap: overlap.map(rounded) })
        })
        .collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    to_json(
        &ranked
            .iter()
            .take(question.limit)
            .map(|(_, record, matched)| record.view(Some(*matched), now))
            .collect::<Vec<_>>(),
    )
}
