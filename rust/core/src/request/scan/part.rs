//! Reads one tool, or one piece of a message's content, into a block.

use super::{Scanner, block, fold, kind_of, marker_lifetime};
use crate::Result;
use crate::json::Cursor;
use crate::request::{Block, Kind, Section};

/// What a part's fields said that its block does not keep.
#[derive(Default)]
pub(super) struct Seen<'a> {
    pub kind: &'a [u8],
    pub declares_function: bool,
    pub is_deferred: bool,
    pub has_container: bool,
}

impl<'a> Scanner<'a> {
    /// A bare string hashes like the text block that it stands for, as it does at the provider.
    pub(super) fn part(
        &mut self,
        cursor: &mut Cursor<'a>,
        section: Section,
        item: usize,
    ) -> Result<(Block, Seen<'a>)> {
        let mut part = block(section, item, 0..0);
        let mut seen = Seen::default();
        if cursor.peek() != b'{' {
            part.span = cursor.value()?;
            let raw = &self.body[part.span.clone()];
            (part.hash, part.bytes, part.markable) = (fold(0, b"text", raw), raw.len(), false);
            if raw[0] == b'"' {
                (part.kind, part.text) = (Kind::Text, Some(part.span.clone()));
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
        let is_empty = self.body[part.span.start + 1..].trim_ascii_start().starts_with(b"}");
        let takes_no_marker = matches!(seen.kind, b"fallback" | b"mcp_tool_listing");
        part.markable &= !takes_no_marker && part.kind != Kind::Thinking && !is_empty_text && !is_empty;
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
        match (key, cursor.peek()) {
            (b"content", b'[') => return self.nested_parts(cursor, part),
            (b"functionResponse" | b"function_response", b'{') => {
                return self.function_response(cursor, part);
            }
            (b"tool", b'{') if part.section != Section::Tools => {
                cursor.clone().object(|cursor, key| match key {
                    b"definition" => self.classify_tool(cursor, part.item).map(drop),
                    _ => cursor.value().map(drop),
                })?;
            }
            _ => {}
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
            b"environment" => seen.has_container = memchr::memmem::find(raw, b"\"container_").is_some(),
            b"thought" if raw == b"true" => part.kind = Kind::Thinking,
            b"functionCall" | b"function_call" => part.kind = Kind::ToolCall,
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

    fn nested_parts(&mut self, cursor: &mut Cursor<'a>, part: &mut Block) -> Result<()> {
        let nested = cursor.array(|cursor| {
            let (inner, _) = self.part(cursor, part.section, part.item)?;
            part.hash = fold(0, &part.hash.to_le_bytes(), &inner.hash.to_le_bytes());
            (part.bytes, part.marker) = (part.bytes + inner.bytes, part.marker.max(inner.marker));
            Ok(())
        });
        nested.map(drop)
    }

    /// Its own `parts` hold media, such as a screenshot.
    fn function_response(&mut self, cursor: &mut Cursor<'a>, part: &mut Block) -> Result<()> {
        part.kind = Kind::ToolResult;
        let fields = cursor.object(|cursor, key| {
            if key == b"parts" && cursor.peek() == b'[' {
                return self.nested_parts(cursor, part);
            }
            let raw = &self.body[cursor.value()?];
            (part.hash, part.bytes) = (fold(part.hash, key, raw), part.bytes + raw.len());
            Ok(())
        });
        fields.map(drop)
    }

    fn note_media(&mut self, part: &mut Block, seen: &Seen) -> Result<()> {
        // An image weighs on the prompt like this much text, however large its encoding is.
        const IMAGE_AS_BYTES: usize = 4000;
        match seen.kind {
            _ if part.section == Section::Tools => return Ok(()),
            b"image" | b"image_url" | b"input_image" | b"computer_screenshot" => {
                self.traits.images += 1;
                part.bytes = IMAGE_AS_BYTES;
            }
            b"document"
            | b"file"
            | b"input_file"
            | b"input_audio"
            | b"video_url"
            | b"input_video_reference"
            | b"container_upload" => self.traits.files += 1,
            _ => return Ok(()),
        }
        while self.traits.media.pop_if(|inner| inner.start > part.span.start).is_some() {}
        self.traits.media.push(part.span.clone());
        self.traits.refers_outside |= refers_outside(&mut Cursor::new(self.body, part.span.start))?;
        Ok(())
    }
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
