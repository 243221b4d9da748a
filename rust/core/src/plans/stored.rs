//! One stored plan, and what it is tied to.

use crate::text::identifiers;
use crate::{Error, Result};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use std::io::Read;
use xxhash_rust::xxh3::Xxh3;

/// A plan as it was put.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stored {
    /// Tells it from a later plan for the same task.
    pub id: u64,
    /// The task that it was made for.
    pub task: String,
    /// The plan, as JSON.
    pub plan: String,
    /// When it was put, in seconds since the epoch.
    pub at: f64,
    /// The version that it belongs to.
    pub version: String,
    /// A digest of whatever else its planner was given.
    pub context: String,
    /// The files that it is tied to, each with a hash of its content.
    pub files: Vec<(String, u64)>,
}

impl Stored {
    /// Whether every file that it is tied to is as it was.
    pub fn is_current(&self) -> bool {
        self.files.iter().all(|(path, hash)| content_hash(path).is_ok_and(|now| now == *hash))
    }

    /// Whether the plan repeats a word or number of its own task that `other` lacks.
    pub(super) fn rests_on_more_than(&self, other: &str) -> bool {
        let words = |text: &str| identifiers(text).map(str::to_lowercase).collect::<FxHashSet<_>>();
        !(&words(&self.plan) & &words(&self.task)).is_subset(&words(other))
    }

    /// The plan without these values, for comparing it with the plans of other tasks.
    pub(super) fn without(&self, values: &[String]) -> String {
        let mut slots: Vec<_> = values.iter().enumerate().collect();
        slots.sort_by_key(|(_, value)| usize::MAX - value.len());
        let blank = |slot: usize| "\0".repeat(slot + 1) + "\u{1}";
        slots.into_iter().fold(self.plan.clone(), |plan, (slot, value)| plan.replace(value, &blank(slot)))
    }
}

pub(super) fn content_hash(path: &str) -> Result<u64> {
    let hash = || {
        // Opening a pipe would block.
        if !std::fs::metadata(path)?.is_file() {
            return Err(std::io::Error::other("it is not a regular file"));
        }
        let (mut file, mut hasher, mut buffer) = (std::fs::File::open(path)?, Xxh3::new(), [0; 1 << 14]);
        loop {
            match file.read(&mut buffer)? {
                0 => return Ok(hasher.digest()),
                length => hasher.update(&buffer[..length]),
            }
        }
    };
    hash().map_err(|error| Error::Input(format!("a plan cannot be tied to {path:?}: {error}")))
}
