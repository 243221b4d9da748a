//! What a router learns from, and the stored streams that carry it between processes.

use super::Features;
use crate::Result;
use crate::store::{Journal, encode};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// One append in this many drops the oldest events. It goes by chance, as most processes are short-lived.
const TRIM_EVERY: u32 = 1 << 12;

/// Something that happened to a model. The order of fields is the stored format.
#[derive(Clone, Serialize, Deserialize)]
pub enum Event {
    /// How a model did on a prompt.
    Scored(Scored),
    /// How long a model took to answer, or that it did not.
    Called(Called),
}

/// An outcome.
#[derive(Clone, Serialize, Deserialize)]
pub struct Scored {
    /// When, in seconds since the epoch.
    pub at: f64,
    /// The model's name.
    pub model: String,
    /// The task type, or nothing.
    pub task: String,
    /// From 0 to 1.
    pub score: f32,
    /// The prompt's tokens, if known.
    pub input_tokens: Option<u32>,
    /// The answer's tokens, if known.
    pub output_tokens: Option<u32>,
    /// The answer's [`answer_hash`](super::answer_hash), or 0.
    pub answer: u64,
    /// The score to judge it against. The router that stores it fills this in, so that every process judges alike.
    pub expected: f32,
    /// The prompt.
    pub features: Features,
}

/// A request that was sent.
#[derive(Clone, Serialize, Deserialize)]
pub struct Called {
    /// When, in seconds since the epoch.
    pub at: f64,
    /// The model's name.
    pub model: String,
    /// In seconds. None if there was no answer.
    pub latency: Option<f32>,
}

impl Event {
    pub(super) fn at(&self) -> f64 {
        match self {
            Self::Scored(Scored { at, .. }) | Self::Called(Called { at, .. }) => *at,
        }
    }
}

/// The latest events of one kind, and how far this process has read them.
pub(super) struct Stream {
    journal: Arc<dyn Journal>,
    name: String,
    kept: u64,
    position: u64,
}

impl Stream {
    pub fn new(journal: Arc<dyn Journal>, name: String, kept: u64) -> Self {
        Self { journal, name, kept, position: 0 }
    }

    pub fn append(&self, event: &Event) -> Result<()> {
        if fastrand::u32(..TRIM_EVERY) == 0
            && let Some(outdated) = self.journal.position(&self.name)?.checked_sub(self.kept)
        {
            self.journal.trim(&self.name, outdated)?;
        }
        let encoded = encode(event);
        self.journal.transact(&mut |transaction| transaction.append(&self.name, &encoded))
    }

    /// What any process has appended since the last call.
    pub fn unread(&mut self) -> Result<Vec<Event>> {
        let events;
        (events, self.position) = self.after(self.position)?;
        Ok(events)
    }

    pub fn latest(&self, count: u64) -> Result<Vec<Event>> {
        Ok(self.after(self.journal.position(&self.name)?.saturating_sub(count))?.0)
    }

    fn after(&self, position: u64) -> Result<(Vec<Event>, u64)> {
        let mut events = Vec::new();
        let reached = self.journal.read(&self.name, position, &mut |event| {
            events.push(rmp_serde::from_slice(event)?);
            Ok(())
        })?;
        Ok((events, reached))
    }
}
