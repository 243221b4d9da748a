//! What one file defines and uses.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::text::{Term, TermKind};

const MAX_SECTION_BYTES: usize = 1500;

/// What a part of a file is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Function,
    Type,
    /// A Rust `impl` block, named after its type.
    Implementation,
    Value,
    /// Text outside any definition. It has no name.
    Section,
}

/// How a name is used.
#[derive(Clone, Copy, PartialEq)]
pub enum Usage {
    Inherit,
    Call,
    Reference,
}

/// The key under which a name is compared. The empty name stands for none.
pub fn key(name: &str) -> Term {
    if name.is_empty() { Term::zeroed() } else { Term::new(TermKind::Exact, name) }
}

/// The key for Python's `from origin import name`. The origin is one name of the module's path, or `.`.
pub fn import_key(origin: &str, name: &str) -> Term {
    key(&format!("{origin} {name}"))
}

/// One use of a name. It is resolved at query time, so that a change touches only its own file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub struct Link {
    usage: u64,
    pub name: Term,
    /// The last name before the dot or `::`.
    pub qualifier: Term,
}

impl Link {
    pub fn new(usage: Usage, name: &str, qualifier: &str) -> Self {
        Self { usage: usage as u64, name: key(name), qualifier: key(qualifier) }
    }

    pub fn is(&self, usage: Usage) -> bool {
        self.usage == usage as u64
    }
}

/// A definition or section. Offsets are in bytes.
pub struct Part {
    pub kind: Kind,
    pub name: String,
    /// The type that it is a member of, or empty.
    pub owner: String,
    pub parent: Option<usize>,
    /// With its comments and decorators.
    pub span: Range<usize>,
    pub signature: Range<usize>,
    pub links: Vec<Link>,
}

/// A file's parts, each after its parent.
#[derive(Default)]
pub struct Outline {
    pub parts: Vec<Part>,
    /// Every word of every import, and each [`import_key`].
    pub imports: Vec<Term>,
    /// Uses outside any definition, with their offsets, in order.
    pub loose_links: Vec<(usize, Link)>,
}

impl Outline {
    /// Covers the text between top-level definitions with sections, which take the loose links.
    pub fn add_sections(&mut self, text: &str) {
        let top_level = self.parts.iter().filter(|part| part.parent.is_none()).map(|part| part.span.clone());
        let (mut spans, mut start) = (Vec::new(), 0);
        for next in top_level.chain(std::iter::once(text.len()..text.len())) {
            split_into_sections(text, start..next.start.max(start), &mut spans);
            start = next.end.max(start);
        }
        self.loose_links.sort_unstable();
        for span in spans {
            let position = |offset| self.loose_links.partition_point(|(at, _)| *at < offset);
            let links =
                self.loose_links[position(span.start)..position(span.end)].iter().map(|(_, link)| *link);
            self.parts.push(Part {
                kind: Kind::Section,
                name: String::new(),
                owner: String::new(),
                parent: None,
                signature: span.start..span.start + text[span.clone()].lines().next().map_or(0, str::len),
                links: links.collect(),
                span,
            });
        }
    }

    /// The spans of each part's text that no child covers.
    pub fn own_spans(&self) -> Vec<Vec<Range<usize>>> {
        let mut own: Vec<_> = self.parts.iter().map(|part| vec![part.span.clone()]).collect();
        for part in &self.parts {
            if let Some(parent) = part.parent
                && let Some(rest) = own[parent].pop()
            {
                let inside = |offset: usize| offset.clamp(rest.start, rest.end);
                own[parent].extend([rest.start..inside(part.span.start), inside(part.span.end)..rest.end]);
            }
        }
        own
    }
}

/// Breaks before a heading, at a blank line once a section is half full, and anywhere when it is full.
fn split_into_sections(text: &str, span: Range<usize>, sections: &mut Vec<Range<usize>>) {
    let mut close = |section: Range<usize>| {
        let body = &text[section.clone()];
        if body.contains(char::is_alphabetic) {
            let start = section.end - body.trim_start_matches(['\r', '\n']).len();
            sections.push(start..section.start + body.trim_end().len());
        }
    };
    let (mut start, mut at, mut after_blank) = (span.start, span.start, false);
    let mut lines = text[span.clone()].split_inclusive('\n').peekable();
    while let Some(line) = lines.next() {
        let is_underlined =
            lines.peek().is_some_and(|next| ["===", "---", "~~~"].iter().any(|rule| next.starts_with(rule)));
        let is_heading = line.starts_with(['#', '[']) || is_underlined;
        if after_blank && (is_heading || at - start > MAX_SECTION_BYTES / 2) || at - start > MAX_SECTION_BYTES
        {
            close(start..at);
            start = at;
        }
        (at, after_blank) = (at + line.len(), line.trim().is_empty());
    }
    close(start..span.end);
}
