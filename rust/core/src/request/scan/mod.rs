//! The one pass over a request body.

mod part;
mod tool;

use super::{Block, Field, Kind, Lifetime, Request, Section, Traits};
use crate::json::{Cursor, Span};
use crate::{Error, Result};
use std::ops::Deref;
use xxhash_rust::xxh3::xxh3_64_with_seed;

const MAX_FIELDS: usize = 256;

impl Request {
    /// Scans a body, which must be one JSON object. The body is kept, and not copied.
    pub fn scan(body: impl Deref<Target = [u8]> + Send + Sync + 'static) -> Result<Self> {
        let mut scanner = Scanner { body: &body, blocks: Vec::new(), traits: Traits::default() };
        let mut fields: Vec<Field> = Vec::new();
        let mut cursor = Cursor::new(&body, 0);
        cursor.object(|cursor, key| {
            let name = String::from_utf8_lossy(key).into_owned();
            // The provider might read another `max_tokens` than the one that a budget saw.
            if name.contains('\\') || fields.iter().any(|field| field.name == name) {
                return Err(Error::Input(format!("the field {name:?} is repeated or escaped")));
            }
            if fields.len() == MAX_FIELDS {
                return Err(Error::Input(format!("the request has more than {MAX_FIELDS} fields")));
            }
            let (value, is_prompt) = scanner.field(cursor, key)?;
            fields.push(Field { name, value, is_prompt });
            Ok(())
        })?;
        cursor.end()?;
        let Scanner { mut blocks, mut traits, .. } = scanner;
        blocks.sort_by_key(|block| block.section);
        let automatic = fields.iter().find(|field| field.name == "cache_control");
        if let Some(lifetime) = automatic.and_then(|field| marker_lifetime(&body[field.value.clone()])) {
            traits.markers += 1;
            if let Some(last) = blocks.iter_mut().rfind(|block| block.markable) {
                last.marker = Some(lifetime);
            }
        }
        let (mut prefix, mut prefix_bytes) = (0, 0);
        for block in &mut blocks {
            prefix = xxh3_64_with_seed(&block.hash.to_le_bytes(), prefix);
            prefix_bytes += block.bytes;
            (block.prefix, block.prefix_bytes) = (prefix, prefix_bytes);
        }
        Ok(Self { body: Box::new(body), fields, blocks, traits })
    }
}

struct Scanner<'a> {
    body: &'a [u8],
    blocks: Vec<Block>,
    traits: Traits,
}

impl<'a> Scanner<'a> {
    fn field(&mut self, cursor: &mut Cursor<'a>, key: &[u8]) -> Result<(Span, bool)> {
        let mut item = 0;
        let span = match (key, cursor.peek()) {
            (b"tools" | b"functions", b'[') => cursor.array(|cursor| {
                item += 1;
                self.tool(cursor, item - 1)
            })?,
            (b"system", b'"' | b'[') => self.content(cursor, Section::System, 0)?,
            (b"systemInstruction" | b"system_instruction", b'{') => {
                self.message(cursor, Section::System, 0)?
            }
            (b"messages" | b"input" | b"contents", b'[') => cursor.array(|cursor| {
                item += 1;
                self.message(cursor, Section::Messages, item - 1).map(drop)
            })?,
            (b"instructions", b'"') => self.message(cursor, Section::System, 0)?,
            (b"input", b'"') => self.message(cursor, Section::Messages, 0)?,
            _ => return Ok((cursor.value()?, false)),
        };
        Ok((span, true))
    }

    fn content(&mut self, cursor: &mut Cursor<'a>, section: Section, item: usize) -> Result<Span> {
        if cursor.peek() == b'[' {
            return cursor.array(|cursor| {
                let (block, _) = self.part(cursor, section, item)?;
                self.blocks.push(block);
                Ok(())
            });
        }
        // A marker turns a bare string into a list of one block, so only a string that is no list's item takes one.
        let (block, _) = self.part(cursor, section, item)?;
        let span = block.span.clone();
        self.blocks.push(Block { markable: span.len() > "\"\"".len(), ..block });
        Ok(span)
    }

    fn message(&mut self, cursor: &mut Cursor<'a>, section: Section, item: usize) -> Result<Span> {
        let first = self.blocks.len();
        if cursor.peek() != b'{' {
            let (block, _) = self.part(cursor, section, item)?;
            self.blocks.push(block);
            return Ok(self.blocks[first].span.clone());
        }
        let (mut role, mut kind): (&[u8], &[u8]) = (b"", b"");
        let (mut frame_hash, mut frame_bytes, mut output, mut is_passing) = (0, 0, None, false);
        let span = cursor.object(|cursor, key| {
            match (key, cursor.peek()) {
                (b"content" | b"parts", b'"' | b'[') | (b"output", b'[') => {
                    self.content(cursor, section, item)?;
                }
                (b"tool_calls", b'[') => {
                    let calls = self.blocks.len();
                    self.content(cursor, section, item)?;
                    self.blocks[calls..]
                        .iter_mut()
                        .for_each(|call| (call.kind, call.markable) = (Kind::ToolCall, false));
                }
                (b"output", b'{') => {
                    let (screenshot, _) = self.part(cursor, section, item)?;
                    self.blocks.push(Block { markable: false, ..screenshot });
                }
                (b"output", b'"') => output = Some(cursor.value()?),
                _ => {
                    if key == b"tools" && cursor.peek() == b'[' {
                        cursor.clone().array(|cursor| self.classify_tool(cursor, item).map(drop))?;
                    }
                    let raw = cursor.raw()?;
                    (frame_hash, frame_bytes) = (fold(frame_hash, key, raw), frame_bytes + raw.len());
                    match key {
                        b"role" => role = raw,
                        b"type" => kind = raw,
                        b"clear_at" => is_passing = raw == b"next_user_message",
                        _ => {}
                    }
                }
            }
            Ok(())
        })?;
        if self.blocks.len() == first {
            let hash = output.clone().map_or(0, |text| fold(0, b"text", &self.body[text]));
            let bytes = output.as_ref().map_or(0, Span::len);
            self.blocks.push(Block {
                text: output,
                hash,
                bytes,
                markable: false,
                ..block(section, item, span.clone())
            });
        }
        if kind == b"item_reference" {
            (self.traits.refers_outside, self.traits.files) = (true, self.traits.files + 1);
        }
        let opens_prompt = self.blocks[..first].last().is_none_or(|last| last.section != Section::Messages);
        let is_system = opens_prompt && matches!(role, b"system" | b"developer");
        let kind = if role == b"tool" { Kind::ToolResult } else { kind_of(kind) };
        let opening = &mut self.blocks[first];
        (opening.hash, opening.bytes) =
            (opening.hash ^ frame_hash.rotate_left(1), opening.bytes + frame_bytes);
        for block in &mut self.blocks[first..] {
            block.section = if is_system { Section::System } else { section };
            block.markable &= !is_passing;
            block.kind = if kind == Kind::Other { block.kind } else { kind };
            block.from_model =
                matches!(role, b"assistant" | b"model") || matches!(kind, Kind::ToolCall | Kind::Thinking);
        }
        Ok(span)
    }
}

fn block(section: Section, item: usize, span: Span) -> Block {
    Block {
        section,
        kind: Kind::Other,
        item,
        from_model: false,
        span,
        text: None,
        markable: true,
        marker: None,
        hash: 0,
        prefix: 0,
        bytes: 0,
        prefix_bytes: 0,
    }
}

fn kind_of(name: &[u8]) -> Kind {
    match name {
        b"tool_use" | b"function_call" | b"custom_tool_call" => Kind::ToolCall,
        b"tool_result" | b"function_call_output" | b"custom_tool_call_output" => Kind::ToolResult,
        b"thinking" | b"redacted_thinking" | b"reasoning" => Kind::Thinking,
        _ => Kind::Other,
    }
}

/// Adds a field to an object's hash. The order of fields does not matter to the provider.
fn fold(hash: u64, key: &[u8], raw: &[u8]) -> u64 {
    let seed = key.iter().fold(0u64, |seed, &byte| seed.wrapping_mul(31).wrapping_add(byte.into()));
    hash.wrapping_add(xxh3_64_with_seed(raw, seed))
}

fn marker_lifetime(raw: &[u8]) -> Option<Lifetime> {
    let is_long = memchr::memmem::find(raw, b"h\"").is_some();
    (raw[0] == b'{').then_some(if is_long { Lifetime::Long } else { Lifetime::Short })
}
