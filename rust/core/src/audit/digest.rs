//! What is kept of a log: counts, hashes and the names to group by, but nothing that was said.

use serde::{Deserialize, Serialize};
use std::ops::{AddAssign, Sub};

/// No vocabulary is published for most of these models, so sizes are judged by length.
pub const BYTES_PER_TOKEN: usize = 4;

#[derive(Default, Serialize, Deserialize)]
pub struct Digest {
    pub threads: Vec<Thread>,
    pub torn_lines: usize,
    pub unknown_lines: usize,
    /// Why the file could not be read to its end.
    pub fault: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
    Traces,
}

/// The calls that share a context: those of a conversation's main agent, or of one subagent.
#[derive(Serialize, Deserialize)]
pub struct Thread {
    pub agent: Agent,
    pub conversation: String,
    /// The conversation whose history this one may open with.
    pub parent: Option<String>,
    pub project: String,
    pub models: Vec<Model>,
    pub calls: Vec<Call>,
    pub steps: Vec<Step>,
}

#[derive(Serialize, Deserialize)]
pub struct Model {
    pub name: String,
    pub tier: String,
}

/// One response of a model.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Call {
    /// Equal for all copies of it.
    pub key: u64,
    /// The hash of its request's id, or 0.
    pub request: u64,
    pub at: Option<i64>,
    /// An index into its thread's models.
    pub model: usize,
    pub usage: Usage,
    /// Whether it stands where other threads' calls get replayed.
    pub may_be_replay: bool,
    pub follows_compaction: bool,
    /// Whether the log gave no usage, so that it was judged from the text.
    pub is_estimated: bool,
    /// Whether it is counted somewhere else.
    #[serde(skip)]
    pub is_copy: bool,
}

/// A tool call and its result.
#[derive(Serialize, Deserialize)]
pub struct Step {
    /// The index of the call that asked for it.
    pub call: usize,
    /// The offsets of the records that hold the tool call and the result.
    pub offsets: [u64; 2],
    /// The hash of the tool's name and arguments.
    pub action: u64,
    pub result: u64,
    pub tokens: i64,
    pub reads_file: bool,
    pub failed: bool,
    /// The hash of its error's fingerprint, if that is specific enough to look up.
    pub error: Option<u64>,
}

impl Step {
    /// Equal for steps that did the same and got the same.
    pub fn hash(&self) -> u64 {
        self.action ^ self.result
    }
}

/// Tokens in classes that do not overlap: input, cache reads, writes, one-hour writes and output. Then searches.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage(pub [i64; 6]);

impl Usage {
    pub const INPUT: usize = 0;
    pub const CACHE_READ: usize = 1;
    pub const CACHE_WRITE: usize = 2;
    pub const CACHE_WRITE_LONG: usize = 3;
    pub const OUTPUT: usize = 4;

    /// From counts whose `prompt` includes the tokens read from the cache and written to it.
    pub fn within(prompt: i64, read: i64, written: i64, output: i64) -> Self {
        let read = read.min(prompt);
        let written = written.min(prompt - read);
        Self([prompt - read - written, read, written, 0, output, 0])
    }

    pub fn prompt(&self) -> i64 {
        self.0[..Self::OUTPUT].iter().sum()
    }

    pub fn total(&self) -> i64 {
        self.prompt() + self.0[Self::OUTPUT]
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.0 = std::array::from_fn(|class| self.0[class].saturating_add(other.0[class]));
    }
}

impl Sub for Usage {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(std::array::from_fn(|class| self.0[class] - other.0[class]))
    }
}
