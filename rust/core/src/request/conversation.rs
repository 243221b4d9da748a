//! A request as one turn of a conversation.

use super::{Block, Key, Kind, Request, Section, key};
use crate::json::{Cursor, Span};

impl Request {
    /// A block's text, decoded.
    pub fn text_of(&self, block: &Block) -> String {
        block.text.as_ref().map(|text| self.string_at(text)).unwrap_or_default()
    }

    /// A JSON string of the body, decoded.
    pub fn string_at(&self, span: &Span) -> String {
        serde_json::from_slice(&self.body[span.clone()]).unwrap_or_default()
    }

    /// The text that states the task: what the user said before the model first spoke.
    pub fn task_text(&self) -> String {
        let opening = self.messages().take_while(|block| !block.from_model);
        opening
            .filter(|block| block.kind == Kind::Text)
            .map(|block| self.text_of(block))
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// The last thing that the user said.
    pub fn latest_user_text(&self) -> String {
        self.user_text_before(self.blocks.len())
    }

    /// The last thing that the user said before the model's latest tool call.
    pub fn text_behind_latest_call(&self) -> String {
        self.user_text_before(self.blocks.iter().rposition(|block| block.kind == Kind::ToolCall).unwrap_or(0))
    }

    fn user_text_before(&self, end: usize) -> String {
        let latest = self.blocks[..end].iter().rfind(|block| {
            block.section == Section::Messages && block.kind == Kind::Text && !block.from_model
        });
        latest.map(|block| self.text_of(block)).unwrap_or_default()
    }

    /// The name in each of the model's tool calls, in order.
    pub fn called_tools(&self) -> Vec<String> {
        fn find_name(cursor: &mut Cursor, names: &mut Vec<String>) -> crate::Result<()> {
            let member = |cursor: &mut Cursor, key: &[u8]| match (key, cursor.peek()) {
                (b"function" | b"custom" | b"functionCall" | b"function_call", b'{') => {
                    find_name(cursor, names)
                }
                (b"name", b'"') => {
                    cursor.raw().map(|name| names.push(String::from_utf8_lossy(name).into_owned()))
                }
                _ => cursor.value().map(drop),
            };
            cursor.object(member).map(drop)
        }
        let mut names = Vec::new();
        for call in self.messages().filter(|block| block.kind == Kind::ToolCall) {
            // A call that is no object has no name.
            let _ = find_name(&mut Cursor::new(&self.body, call.span.start), &mut names);
        }
        names
    }

    /// The last block of the tools and the system prompt.
    pub fn head(&self) -> Option<&Block> {
        self.blocks.iter().rfind(|block| block.section != Section::Messages)
    }

    /// A key for the tools and the system prompt.
    pub fn head_key(&self, scope: &Key) -> Key {
        key::digest(
            [scope.as_slice(), &self.head().map_or(0, |block| block.prefix).to_le_bytes()].into_iter(),
        )
    }

    /// Whether it holds reasoning that only the model which wrote it can take back.
    pub fn has_reasoning(&self) -> bool {
        let is_signed =
            |block: &Block| memchr::memmem::find(&self.body[block.span.clone()], b"ignature\":").is_some();
        self.messages().any(|block| block.kind == Kind::Thinking || (block.from_model && is_signed(block)))
    }

    /// Keys for this turn and for up to `earlier` turns before it, latest first. An earlier turn's
    /// key is the one that its own request had.
    pub fn turn_keys(&self, scope: &Key, earlier: usize) -> Vec<Key> {
        let turn_ends = self
            .blocks
            .windows(2)
            .rev()
            .filter(|pair| pair[1].from_model && !pair[0].from_model)
            .map(|pair| &pair[0]);
        let ends = self.blocks.last().into_iter().chain(turn_ends.take(earlier));
        ends.map(|block| key::digest([scope.as_slice(), &block.prefix.to_le_bytes()].into_iter())).collect()
    }

    /// Where each of the model's answers stands in the body, latest first.
    pub fn answers(&self) -> Vec<Span> {
        let runs = self.blocks.chunk_by(|a, b| a.from_model == b.from_model).filter(|run| run[0].from_model);
        let whole = |a: Span, b: Span| a.start.min(b.start)..a.end.max(b.end);
        runs.rev().filter_map(|run| run.iter().map(|block| block.span.clone()).reduce(whole)).collect()
    }

    fn messages(&self) -> impl Iterator<Item = &Block> {
        self.blocks.iter().filter(|block| block.section == Section::Messages)
    }
}
