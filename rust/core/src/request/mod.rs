//! A model request, read in one pass whichever API it speaks.
//!
//! All four APIs put tools, then a system prompt, then messages in front of the model. A
//! [`Request`] lists those as [`Block`]s, each with a hash of everything up to it.

mod conversation;
mod edit;
mod exchanges;
mod key;
mod repeats;
mod rewording;
mod scan;

pub use edit::Edits;
pub use exchanges::Exchange;
pub use key::{Key, caller_scope, digest};
pub use repeats::Repeats;

use crate::json::Span;
use std::ops::Deref;

/// The part of the prompt that a block belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Section {
    /// A tool definition.
    Tools,
    /// The system prompt, as its own field or as leading messages.
    System,
    /// The conversation.
    Messages,
}

/// What a block holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Plain text.
    Text,
    /// The model's call of a tool.
    ToolCall,
    /// What a tool returned.
    ToolResult,
    /// The model's reasoning, usually signed.
    Thinking,
    /// Anything else.
    Other,
}

/// How long a provider keeps a cached prefix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lifetime {
    /// The provider's default.
    Short,
    /// The dearer, longer one.
    Long,
}

/// One tool, one piece of the system prompt or one piece of a message.
#[derive(Clone, Debug)]
pub struct Block {
    /// Where in the prompt it stands.
    pub section: Section,
    /// What it holds.
    pub kind: Kind,
    /// The index of its message or tool.
    pub item: usize,
    /// Whether the model wrote it.
    pub from_model: bool,
    /// Its JSON value: an object, or a bare string.
    pub span: Span,
    /// The JSON string that holds its text, if it has one.
    pub text: Option<Span>,
    /// Whether a cache marker may be put on it.
    pub markable: bool,
    /// The caller's own cache marker.
    pub marker: Option<Lifetime>,
    /// A hash of its content, cache markers aside.
    pub hash: u64,
    /// A hash of the prompt up to and including it.
    pub prefix: u64,
    /// Its share of the prompt, in bytes of text.
    pub bytes: usize,
    /// The size of the prompt up to and including it.
    pub prefix_bytes: usize,
}

/// What a request holds besides text. These decide what can be cached and how cost is bounded.
#[derive(Clone, Debug, Default)]
pub struct Traits {
    /// How many images it has.
    pub images: usize,
    /// How many documents, recordings and items kept by the provider it has.
    pub files: usize,
    /// Where those lie in the body.
    pub media: Vec<Span>,
    /// Whether it names a URL, file or item whose content is not in the body.
    pub refers_outside: bool,
    /// Whether it offers a tool that the provider runs.
    pub hosted_tools: bool,
    /// How many cache markers the caller set.
    pub markers: usize,
}

/// A scanned request body.
pub struct Request {
    body: Box<dyn Deref<Target = [u8]> + Send + Sync>,
    fields: Vec<Field>,
    /// The prompt, in the order that the provider caches it.
    pub blocks: Vec<Block>,
    /// What it holds besides text.
    pub traits: Traits,
}

struct Field {
    name: String,
    value: Span,
    is_prompt: bool,
}

impl Request {
    /// The body as it came.
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// The raw JSON of a top-level field.
    pub fn field(&self, name: &str) -> Option<&[u8]> {
        self.fields.iter().find(|field| field.name == name).map(|field| &self.body[field.value.clone()])
    }

    /// A JSON object of every top-level field that is not part of the prompt.
    pub fn options(&self) -> Vec<u8> {
        let options = self.fields.iter().filter(|field| !field.is_prompt);
        edit::object(options.map(|field| (field.name.as_str(), &self.body[field.value.clone()])))
    }

    /// The size of the body without images and files.
    pub fn text_bytes(&self) -> usize {
        self.body.len().saturating_sub(self.traits.media.iter().map(Span::len).sum())
    }

    /// The size of the tools, system prompt and messages.
    pub fn prompt_bytes(&self) -> usize {
        self.blocks.last().map_or(0, |block| block.prefix_bytes)
    }

    /// Counts tokens in all that the model may be shown, images and files aside.
    pub fn count_tokens(&self, count: impl Fn(&str) -> usize) -> usize {
        // Every API frames a message with a few tokens of its own.
        const FRAME_TOKENS: usize = 5;
        let count_json = |raw: &[u8]| {
            let raw = String::from_utf8_lossy(raw);
            serde_json::from_str::<String>(&raw).map_or_else(|_| count(&raw), |text| count(&text))
        };
        let count_block = |block: &Block| match &block.text {
            // What is left of the block is its role, name or id, which may be all digits.
            Some(text) => {
                count_json(&self.body[text.clone()]) + block.bytes.saturating_sub(text.len() + 16) / 2
            }
            None => self.pieces_without_media(&block.span).map(count_json).sum(),
        };
        let options =
            self.fields.iter().filter(|field| !field.is_prompt && self.body[field.value.start] == b'{');
        self.blocks.iter().map(|block| count_block(block) + FRAME_TOKENS).sum::<usize>()
            + options.map(|field| count_json(&self.body[field.value.clone()])).sum::<usize>()
    }

    fn pieces_without_media(&self, span: &Span) -> impl Iterator<Item = &[u8]> {
        let media = &self.traits.media;
        let first = media.partition_point(|piece| piece.start < span.start);
        let inside = &media[first..media.partition_point(|piece| piece.start < span.end)];
        let starts = std::iter::once(span.start).chain(inside.iter().map(|piece| piece.end));
        let ends = inside.iter().map(|piece| piece.start).chain([span.end]);
        starts.zip(ends).filter_map(|(start, end)| self.body.get(start..end))
    }
}
