//! The text index and the order of activity, folded from the stream of changes.

use crate::Result;
use crate::errors::Signature;
use crate::store::{Journal, Transaction, encode};
use crate::text::{Document, DocumentId, Index, Query, Scoring, Term, TermKind};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use uuid::Uuid;

const STREAM: &str = "trail changes";

/// The terms are hashes, so nothing of a withdrawn trail stays behind here.
#[derive(Serialize, Deserialize)]
enum Change {
    Added(u128, Vec<u64>),
    Confirmed(u128),
    Removed(u128),
}

#[derive(Default)]
pub(super) struct Catalogue {
    position: u64,
    changes: u64,
    index: Index,
    ids: Vec<u128>,
    sketches: Vec<u128>,
    /// Each trail's document, and the number of its latest change.
    places: FxHashMap<u128, (DocumentId, u64)>,
    activity: BTreeMap<u64, u128>,
}

pub(super) fn note_added(transaction: &mut dyn Transaction, id: &str, signature: &Signature) -> Result<()> {
    let terms =
        if signature.is_specific() { bytemuck::cast_slice(&terms(signature)).to_vec() } else { Vec::new() };
    transaction.append(STREAM, &encode(&Change::Added(number(id), terms)))
}

pub(super) fn note_confirmed(transaction: &mut dyn Transaction, id: &str) -> Result<()> {
    transaction.append(STREAM, &encode(&Change::Confirmed(number(id))))
}

pub(super) fn note_removed(transaction: &mut dyn Transaction, id: &str) -> Result<()> {
    transaction.append(STREAM, &encode(&Change::Removed(number(id))))
}

impl Catalogue {
    pub fn catch_up(&mut self, journal: &dyn Journal) -> Result<()> {
        let mut changes = Vec::new();
        self.position = journal.read(STREAM, self.position, &mut |change| {
            changes.push(rmp_serde::from_slice(change)?);
            Ok(())
        })?;
        changes.into_iter().for_each(|change| self.fold(change));
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.places.len()
    }

    /// The best hits, less those that cannot have the same cause, since reading a trail is slow.
    pub fn nearest(&self, signature: &Signature, count: usize) -> Vec<String> {
        let terms = terms(signature);
        let hits = self.index.top(&Query::new(&terms, |_| 1.0), &Scoring::default(), count);
        let own = sketch(bytemuck::cast_slice(&terms));
        let is_nested =
            |&document: &usize| [own, self.sketches[document]].contains(&(own & self.sketches[document]));
        let documents = hits.iter().map(|hit| hit.document as usize).filter(is_nested);
        documents.map(|document| name(self.ids[document])).collect()
    }

    /// Trails with the numbers of their latest changes, latest first, from before change `before`.
    pub fn latest(&self, before: u64) -> impl Iterator<Item = (u64, String)> {
        self.activity.range(..before).rev().map(|(&change, &id)| (change, name(id)))
    }

    fn fold(&mut self, change: Change) {
        self.changes += 1;
        let (Change::Added(id, _) | Change::Confirmed(id) | Change::Removed(id)) = change;
        let earlier = self.places.remove(&id).inspect(|(_, change)| _ = self.activity.remove(change));
        let document = match (change, earlier) {
            (Change::Confirmed(_) | Change::Added(..), Some((document, _))) => document,
            (Change::Added(_, terms), None) => {
                let mut document = Document::default();
                document.add(bytemuck::cast_slice(&terms), 1.0);
                self.ids.push(id);
                self.sketches.push(sketch(&terms));
                self.index.add(&document)
            }
            (Change::Removed(_), Some((document, _))) => {
                self.index.remove(document);
                return;
            }
            (_, None) => return,
        };
        self.places.insert(id, (document, self.changes));
        self.activity.insert(self.changes, id);
    }
}

fn terms(signature: &Signature) -> Vec<Term> {
    signature.terms().map(|term| Term::new(TermKind::Stem, term)).collect()
}

/// A bit for each term. If one error has all the terms of another, it has all its bits too.
fn sketch(terms: &[u64]) -> u128 {
    terms.iter().fold(0, |bits, term| bits | 1 << (term.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 57))
}

fn number(id: &str) -> u128 {
    Uuid::try_parse(id).unwrap_or_default().as_u128()
}

fn name(id: u128) -> String {
    Uuid::from_u128(id).to_string()
}
