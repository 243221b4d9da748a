//! Everything that is worked out from one file alone, and so can be done in parallel.

use tree_sitter::Parser;

use super::disk;
use super::language::Language;
use super::outline::{Kind, Outline, Part, key};
use super::skip::{self, Skip};
use super::{parse, paths};
use crate::text::{Analyzer, Document, Particles, Term, TermOptions};
use crate::tokens;

/// How many mentions in a body a word in a definition's name is worth.
const NAME_WEIGHT: f32 = 3.0;

/// Keeps keys apart from the text's own terms. The graph's edges are looked up through these.
#[derive(Clone, Copy)]
pub enum Field {
    /// In a definition: its name.
    Defines,
    /// In a definition: a name that it calls, inherits or refers to.
    Uses,
    /// In a file: a term of its path.
    PathWord,
    /// In a file: a tail of its module path.
    PathTail,
    /// In a file: a term of the name of one of its definitions.
    NameWord,
}

impl Field {
    pub fn of(self, term: Term) -> Term {
        term.in_field(self as u8)
    }
}

/// The analyzer for both code and queries.
pub fn analyzer() -> Analyzer {
    Analyzer::new(TermOptions { whole_identifiers: true, ..TermOptions::default() })
}

/// A file, ready to join the graph.
pub struct Analysis {
    pub language: Option<Language>,
    pub outline: Outline,
    /// For each part: its text, and its first and last line.
    pub parts: Vec<(Document, [u32; 2])>,
    pub whole: Document,
    pub bytes: usize,
    pub tokens: usize,
}

/// One thread's tools.
pub struct Analyst {
    parser: Parser,
    analyzer: Analyzer,
}

impl Analyst {
    pub fn new() -> Self {
        Self { parser: Parser::new(), analyzer: analyzer() }
    }

    pub fn analyse(&mut self, path: &str, bytes: &[u8]) -> Result<Analysis, Skip> {
        skip::by_content(bytes).map_or(Ok(()), Err)?;
        let text = disk::text(bytes);
        let language = Language::of_file(path, &text);
        let mut outline = match language {
            Some(language) => parse::outline(&mut self.parser, language, &text)?,
            None => Outline::default(),
        };
        outline.add_sections(&text);
        outline.imports.sort_unstable();
        outline.imports.dedup();

        let line_ends = Vec::from_iter(memchr::memchr_iter(b'\n', text.as_bytes()));
        let line_of = |offset: usize| line_ends.partition_point(|end| *end < offset) as u32 + 1;
        let (mut whole, mut parts) = (self.path_document(path), Vec::new());
        for (own_spans, part) in outline.own_spans().into_iter().zip(&mut outline.parts) {
            part.links.sort_unstable();
            part.links.dedup();
            let mut document = self.name_document(part, &mut whole);
            for span in own_spans {
                let terms = self.analyzer.terms(&text[span], Particles::Drop);
                document.add(terms, 1.0);
                whole.add(terms, 1.0);
            }
            parts.push((document, [line_of(part.span.start), line_of(part.span.end.saturating_sub(1))]));
        }
        Ok(Analysis { language, outline, parts, whole, bytes: bytes.len(), tokens: tokens::estimate(&text) })
    }

    fn path_document(&mut self, path: &str) -> Document {
        let (mut document, module) = (Document::default(), paths::module_path(path));
        let terms = self.analyzer.terms(module, Particles::Drop);
        document.add(terms, NAME_WEIGHT);
        add_keys(&mut document, Field::PathWord, terms.iter().copied());
        add_keys(&mut document, Field::PathTail, paths::tails(module).map(key));
        document
    }

    fn name_document(&mut self, part: &Part, whole: &mut Document) -> Document {
        let mut document = Document::default();
        document.add(self.analyzer.terms(&part.owner, Particles::Drop), 1.0);
        let terms = self.analyzer.terms(&part.name, Particles::Drop);
        document.add(terms, NAME_WEIGHT);
        add_keys(whole, Field::NameWord, terms.iter().copied());
        add_keys(&mut document, Field::Defines, (part.kind != Kind::Section).then(|| key(&part.name)));
        add_keys(&mut document, Field::Uses, part.links.iter().map(|link| link.name));
        document
    }
}

fn add_keys(document: &mut Document, field: Field, keys: impl IntoIterator<Item = Term>) {
    keys.into_iter().for_each(|key| document.add(&[field.of(key)], 1.0));
}
