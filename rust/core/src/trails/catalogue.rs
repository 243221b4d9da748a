//! The order of activity, folded from the stream of changes.

use crate::Result;
use crate::store::{Journal, Transaction, encode};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use uuid::Uuid;
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub(super) const STREAM: &str = "trail changes";

/// Every change to what a search could give is one of these. Labels are hashes, so nothing of a
/// withdrawn trail stays behind here.
#[derive(Serialize, Deserialize)]
pub(super) enum Change {
    Added(u128, Vec<u64>),
    Confirmed(u128),
    Removed(u128),
    /// Any other change, which does not move a trail up the feed.
    Touched(u128),
}

impl Change {
    pub fn note(&self, transaction: &mut dyn Transaction) -> Result<()> {
        transaction.append(STREAM, &encode(self))
    }
}

#[derive(Default)]
pub(super) struct Catalogue {
    position: u64,
    changes: u64,
    /// The number of each trail's latest change.
    latest: FxHashMap<u128, u64>,
    /// Trails with their labels, by that number.
    activity: BTreeMap<u64, (u128, Vec<u64>)>,
}

/// What the feed can be filtered by.
pub(super) fn labels(category: Option<&str>, runtime: Option<&str>) -> Vec<u64> {
    let hash = |(seed, name): (u64, Option<&str>)| Some(xxh3_64_with_seed(name?.as_bytes(), seed));
    (0..).zip([category, runtime]).filter_map(hash).collect()
}

/// A trail's id as changes hold it.
pub(super) fn number(id: &str) -> u128 {
    Uuid::try_parse(id).unwrap_or_default().as_u128()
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
        self.latest.len()
    }

    /// Trails that have all of these labels, with the numbers of their changes, latest first.
    pub fn latest(&self, before: u64, wanted: &[u64]) -> impl Iterator<Item = (u64, String)> {
        let earlier = self.activity.range(..before).rev();
        earlier
            .filter(|(_, (_, labels))| wanted.iter().all(|label| labels.contains(label)))
            .map(|(&change, &(id, _))| (change, Uuid::from_u128(id).to_string()))
    }

    fn fold(&mut self, change: Change) {
        self.changes += 1;
        let mut take = |id| self.activity.remove(&self.latest.remove(&id)?);
        let moved_up = match change {
            Change::Added(id, labels) => take(id).or(Some((id, labels))),
            Change::Confirmed(id) => take(id),
            Change::Removed(id) => take(id).and(None),
            Change::Touched(_) => None,
        };
        if let Some((id, labels)) = moved_up {
            self.latest.insert(id, self.changes);
            self.activity.insert(self.changes, (id, labels));
        }
    }
}
