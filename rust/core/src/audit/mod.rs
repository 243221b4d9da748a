//! Reads coding agents' logs, and finds what was spent and what was wasted, in tokens.
//!
//! `source` splits a file into records, and a `reader` for the formats `claude`, `codex`, `gemini` and
//! `traces` reduces them to a `digest` of counts and hashes, which `cache` keeps. `copies` finds the
//! calls that several files tell of. [`Logs::summary`] then adds up the rest, with their `waste`.
//! Prices are the caller's business: every amount is tokens under a [`Tariff`].

mod cache;
mod claude;
mod codex;
mod copies;
mod digest;
mod gemini;
mod reader;
mod source;
mod summary;
mod tape;
mod traces;
mod waste;

pub use reader::ToolUse;
pub use summary::{Summary, Tariff};

use crate::{Error, Result, parallel};
use cache::Cache;
use digest::Thread;
use reader::Reader;
use serde::Serialize;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// How the reading went.
#[derive(Default, Serialize)]
pub struct Reading {
    files: usize,
    cached_files: usize,
    torn_lines: usize,
    unknown_lines: usize,
    /// The files that could not be read to their end, by index, each with the cause.
    unreadable: Vec<(usize, String)>,
}

/// The conversations of some log files, with each call counted once.
pub struct Logs {
    /// With the index of their file, the oldest first.
    threads: Vec<(usize, Thread)>,
    /// How the reading went.
    pub reading: Reading,
}

impl Logs {
    /// Reads `paths`, or their digests in the state folder `home` where they have not changed.
    pub fn read(paths: &[PathBuf], home: &Path) -> Self {
        let (cache, files) = (Cache::new(home), paths.iter().enumerate().collect::<Vec<_>>());
        let mut threads = Vec::new();
        let mut reading = Reading { files: paths.len(), ..Reading::default() };
        parallel::for_each(
            &files,
            || (),
            |(), (_, path)| cache.digest(path),
            |&(file, _), (digest, was_cached)| {
                reading.cached_files += usize::from(was_cached);
                reading.torn_lines += digest.torn_lines;
                reading.unknown_lines += digest.unknown_lines;
                reading.unreadable.extend(digest.fault.map(|cause| (file, cause)));
                threads.extend(digest.threads.into_iter().map(|thread| (file, thread)));
            },
        );
        cache.evict_old();
        reading.unreadable.sort();
        threads.retain(|(_, thread)| !thread.calls.is_empty());
        threads.sort_by_key(|(file, thread)| {
            (thread.calls[0].at, thread.calls.last().map(|call| call.at), *file)
        });
        copies::mark(&mut threads);
        Self { threads, reading }
    }

    /// The name of every model that was called.
    pub fn models(&self) -> BTreeSet<&str> {
        self.threads.iter().flat_map(|(_, thread)| &thread.models).map(|model| model.name.as_str()).collect()
    }
}

/// The tool calls of a log with their text, a list for each agent in it.
///
/// With `offsets`, only the records that start at those bytes are read.
pub fn tool_uses(path: &Path, offsets: Option<&[u64]>) -> Result<Vec<Vec<ToolUse>>> {
    let mut reader = Reader::quoting(path);
    let read = |offset, record: &[u8]| reader.record(offset, record);
    match offsets {
        Some(offsets) => source::records_at(path, offsets, read),
        None => source::records(path, read),
    }
    .map_err(|error| Error::Input(format!("{}: {error}", path.display())))?;
    Ok(reader.into_tool_uses())
}
