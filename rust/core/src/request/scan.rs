//! The one pass over a request body.

use super::{Block, Field, Kind, Lifetime, Request, Section, Traits};
use crate::json::{Cursor, Span};
use crate::{Error, Result};
use std::ops::Deref;
use xxhash_rust::xxh3::xxh3_64_with_seed;

const MAX_FIELDS: usize = 256;

/// Tools whose type begins like this run on the caller's side, or have no effect outside the call.
const CALLER_SIDE_TOOLS: [&[u8]; 11] = [
    b"function",
    b"custom",
    b"namespace",
    b"tool_search",
    b"bash",
    b"text_editor",
    b"computer",
    b"memory",
    b"local_shell",
    b"apply_patch",
    b"null",
];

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

    fn tool(&mut self, cursor: &mut Cursor<'a>, item: usize) -> Result<()> {
        let (block, seen) = self.part(cursor, Section::Tools, item)?;
        let caller_side = CALLER_SIDE_TOOLS.iter().any(|name| seen.kind.starts_with(name));
        self.traits.hosted_tools |= if seen.kind.is_empty() { !seen.declares_function } else { !caller_side };
        // A deferred tool is no part of the prompt until the model finds it.
        self.blocks.push(if seen.is_deferred { Block { markable: false, bytes: 0, ..block } } else { block });
        Ok(())
    }

    fn content(&mut self, cursor: &mut Cursor<'a>, section: Section, item: usize) -> Result<Span> {
        let is_list = cursor.peek() == b'[';
        let mut push = |cursor: &mut Cursor<'a>| {
            let (block, _) = self.part(cursor, section, item)?;
            let span = block.span.clone();
            self.blocks.push(block);
            Ok(span)
        };
        if is_list { cursor.array(|cursor| push(cursor).map(drop)) } else { push(cursor) }
    }

    fn message(&mut self, cursor: &mut Cursor<'a>, section: Section, item: usize) -> Result<Span> {
        let first = self.blocks.len();
        if cursor.peek() != b'{' {
            let (block, _) = self.part(cursor, section, item)?;
            self.blocks.push(Block { markable: false, ..block });
            return Ok(self.blocks[first].span.clone());
        }
        let (mut role, mut kind): (&[u8], &[u8]) = (b"", b"");
        let (mut frame_hash, mut frame_bytes, mut output) = (0, 0, None);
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
                (b"output", b'"') => output = Some(cursor.value()?),
                _ => {
                    let raw = cursor.raw()?;
                    (frame_hash, frame_bytes) = (fold(frame_hash, key, raw), frame_bytes + raw.len());
                    match key {
                        b"role" => role = raw,
                        b"type" => kind = raw,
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
            block.kind = if kind == Kind::Other { block.kind } else { kind };
            block.from_model =
                matches!(role, b"assistant" | b"model") || matches!(kind, Kind::ToolCall | Kind::Thinking);
        }
        Ok(span)
    }

    /// A bare string hashes like the text block that it stands for, as it does at the provider.
    fn part(&mut self, cursor: &mut Cursor<'a>, section: Section, item: usize) -> Result<(Block, Seen<'a>)> {
        let mut part = block(section, item, 0..0);
        let mut seen = Seen::default();
        if cursor.peek() != b'{' {
            part.span = cursor.value()?;
            let raw = &self.body[part.span.clone()];
            (part.hash, part.bytes, part.markable) = (fold(0, b"text", raw), raw.len(), false);
            if raw[0] == b'"' {
                (part.kind, part.text, part.markable) = (Kind::Text, Some(part.span.clone()), raw.len() > 2);
            }
            return Ok((part, seen));
        }
        part.span = cursor.object(|cursor, key| self.part_field(cursor, key, &mut part, &mut seen))?;
        if part.kind == Kind::Other {
            part.kind = kind_of(seen.kind);
        }
        if part.kind == Kind::Other && part.text.is_some() {
            part.kind = Kind::Text;
        }
        let is_empty_text = part.kind == Kind::Text && part.text.as_ref().is_none_or(|text| text.len() <= 2);
        part.markable &= part.kind != Kind::Thinking && !is_empty_text && part.span.len() > 2;
        self.note_media(&mut part, &seen)?;
        Ok((part, seen))
    }

    fn part_field(
        &mut self,
        cursor: &mut Cursor<'a>,
        key: &'a [u8],
        part: &mut Block,
        seen: &mut Seen<'a>,
    ) -> Result<()> {
        if key == b"content" && cursor.peek() == b'[' {
            let nested = cursor.array(|cursor| {
                let (inner, _) = self.part(cursor, part.section, part.item)?;
                part.hash = fold(0, &part.hash.to_le_bytes(), &inner.hash.to_le_bytes());
                (part.bytes, part.marker) = (part.bytes + inner.bytes, part.marker.max(inner.marker));
                Ok(())
            });
            return nested.map(drop);
        }
        let span = cursor.value()?;
        let raw = &self.body[span.clone()];
        match key {
            b"type" => {
                seen.kind = raw.strip_prefix(b"\"").map_or(raw, |name| &name[..name.len() - 1]);
                return Ok(());
            }
            b"cache_control" | b"prompt_cache_breakpoint" => {
                let marker = marker_lifetime(raw);
                self.traits.markers += usize::from(marker.is_some());
                (part.marker, part.markable) = (part.marker.max(marker), marker.is_some());
                return Ok(());
            }
            b"text" | b"content" if raw[0] == b'"' => part.text = Some(span),
            b"defer_loading" => seen.is_deferred = raw == b"true",
            b"thought" if raw == b"true" => part.kind = Kind::Thinking,
            b"functionCall" | b"function_call" => part.kind = Kind::ToolCall,
            b"functionResponse" | b"function_response" => part.kind = Kind::ToolResult,
            b"name" | b"function" | b"functionDeclarations" | b"function_declarations" => {
                seen.declares_function = true
            }
            b"inlineData" | b"inline_data" | b"fileData" | b"file_data" if raw[0] == b'{' => {
                seen.kind = if memchr::memmem::find(raw, b"\"image/").is_some() { b"image" } else { b"file" };
            }
            _ => {}
        }
        (part.hash, part.bytes) = (fold(part.hash, key, raw), part.bytes + raw.len());
        Ok(())
    }

    fn note_media(&mut self, part: &mut Block, seen: &Seen) -> Result<()> {
        // An image weighs on the prompt like this much text, however large its encoding is.
        const IMAGE_AS_BYTES: usize = 4000;
        match seen.kind {
            _ if part.section == Section::Tools => return Ok(()),
            b"image" | b"image_url" | b"input_image" => {
                self.traits.images += 1;
                part.bytes = IMAGE_AS_BYTES;
            }
            b"document" | b"file" | b"input_file" | b"input_audio" | b"video_url" | b"container_upload" => {
                self.traits.files += 1
            }
            _ => return Ok(()),
        }
        self.traits.media.retain(|inner| inner.start < part.span.start);
        self.traits.media.push(part.span.clone());
        self.traits.refers_outside |= refers_outside(&mut Cursor::new(self.body, part.span.start))?;
        Ok(())
    }
}

#[derive(Default)]
struct Seen<'a> {
    kind: &'a [u8],
    declares_function: bool,
    is_deferred: bool,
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

fn refers_outside(cursor: &mut Cursor) -> Result<bool> {
    let mut outside = false;
    cursor.object(|cursor, key| {
        outside |= match (key, cursor.peek()) {
            (_, b'{') => refers_outside(cursor)?,
            (b"url" | b"image_url" | b"file_url" | b"file_id" | b"fileUri" | b"file_uri", b'"') => {
                !cursor.raw()?.starts_with(b"data:")
            }
            _ => cursor.value().map(|_| false)?,
        };
        Ok(())
    })?;
    Ok(outside)
}
