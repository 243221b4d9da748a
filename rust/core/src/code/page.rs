//! An answer as it is written, which cannot outgrow its budget.

use std::borrow::Cow;
use std::path::Path;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

use super::graph::{DefinitionId, FileId, Graph};
use super::rank::MAX_FILES;
use super::{Support, disk};
use crate::safety::redact_keys;
use crate::tokens::estimate;

const MAX_SIGNATURE_BYTES: usize = 160;

/// The code for a query. Token figures come from [`estimate`], so they err high.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Answer {
    /// What to show the model.
    pub text: String,
    /// Up to 20 paths relative to the root, best first, whatever the budget.
    pub files: Vec<String>,
    /// The files that `text` quotes, in order of appearance.
    pub quoted_files: Vec<String>,
    /// The tokens in `text`, at most the budget.
    pub tokens: usize,
    /// The tokens in `quoted_files`, read whole.
    pub whole_file_tokens: usize,
    /// How far the first of `files` can be trusted.
    pub support: Support,
}

/// Text under construction.
pub struct Page<'a> {
    pub graph: &'a Graph,
    root: &'a Path,
    sources: FxHashMap<FileId, Option<Rc<str>>>,
    text: String,
    quoted: Vec<FileId>,
    remaining: usize,
}

impl<'a> Page<'a> {
    pub fn new(root: &'a Path, graph: &'a Graph, budget: usize) -> Self {
        Self {
            graph,
            root,
            sources: FxHashMap::default(),
            text: String::new(),
            quoted: Vec::new(),
            remaining: budget,
        }
    }

    pub fn remaining(&self) -> usize {
        self.remaining
    }

    /// Appends whole lines if they fit and leave `reserve` tokens. Keys are taken out of them.
    pub fn write(&mut self, lines: &str, quoting: Option<FileId>, reserve: usize) -> bool {
        let lines = redact_keys(lines);
        let lines = &printable(&lines);
        let tokens = estimate(lines);
        if tokens + reserve > self.remaining {
            return false;
        }
        self.remaining -= tokens;
        self.text.push_str(lines);
        self.quoted.extend(quoting);
        true
    }

    /// A file's text, unless it has changed since the freshness check and no longer fits the offsets.
    pub fn source(&mut self, file: FileId) -> Option<Rc<str>> {
        let read = || {
            let bytes = disk::read(&self.root.join(self.graph.path(file))).ok()?;
            (xxh3_64(&bytes) == self.graph.file(file).content_hash).then(|| disk::text(&bytes).into())
        };
        self.sources.entry(file).or_insert_with(read).clone()
    }

    /// The line that a definition's signature starts on, and that signature as one line.
    pub fn signature(&mut self, id: DefinitionId) -> Option<(usize, String)> {
        let definition = self.graph.definition(id);
        let source = self.source(definition.file)?;
        let lead =
            source.get(definition.bytes.0 as usize..definition.signature.0 as usize).unwrap_or_default();
        let lines = source[definition.signature.range()].lines().map(str::trim).enumerate();
        let code = lines.filter(|(at, line)| *at == 0 || !line.starts_with('#') && !line.starts_with("//"));
        // A key that is cut short can no longer be recognised.
        let mut signature =
            redact_keys(Vec::from_iter(code.map(|(_, line)| line)).join(" ").trim_end()).into_owned();
        if signature.len() > MAX_SIGNATURE_BYTES {
            signature.truncate(signature.floor_char_boundary(MAX_SIGNATURE_BYTES));
            signature.push_str("...");
        }
        Some((definition.first_line as usize + lead.matches('\n').count(), signature))
    }

    pub fn finish(self, ranked: impl IntoIterator<Item = FileId>, support: Support) -> Answer {
        let paths = |files: &[FileId]| files.iter().map(|file| self.graph.path(*file).to_owned()).collect();
        let (quoted, ranked) = (distinct(self.quoted), distinct(ranked));
        Answer {
            files: paths(&ranked[..ranked.len().min(MAX_FILES)]),
            quoted_files: paths(&quoted),
            tokens: estimate(&self.text),
            whole_file_tokens: quoted.iter().map(|file| self.graph.file(*file).tokens as usize).sum(),
            text: self.text,
            support,
        }
    }
}

/// Escapes what could drive a terminal or reorder the text on it, and ends every line with `\n`.
fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| {
        c.is_control() && c != '\n' && c != '\t'
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if is_unsafe(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    escaped.into()
}

/// The first of each, in order.
pub fn distinct(files: impl IntoIterator<Item = FileId>) -> Vec<FileId> {
    let mut seen = FxHashSet::default();
    files.into_iter().filter(|file| seen.insert(*file)).collect()
}
