//! The tool calls of a conversation, each with what it returned.

use super::{Block, Kind, Request, Section};
use crate::json::{Cursor, Span};

/// One call and its result.
pub struct Exchange<'a> {
    /// The block of the call. Where an agent reads commands out of text, it is that text.
    pub call: &'a Block,
    /// The JSON string that holds the result: the longest one in its block.
    pub result: Span,
    /// Whether it is in the conversation's last turn.
    pub is_latest: bool,
}

impl Request {
    /// Every exchange, in order. Within a turn, results are taken to come in the order of the calls.
    pub fn exchanges(&self) -> Vec<Exchange<'_>> {
        let turns: Vec<&[Block]> = self.turns().collect();
        let mut exchanges = Vec::new();
        for (step, pair) in turns.chunks_exact(2).enumerate() {
            let of = |blocks: &'_ [Block], kind: Kind| {
                (0..blocks.len()).filter(|&index| blocks[index].kind == kind).collect::<Vec<_>>()
            };
            let (mut calls, mut results) = (of(pair[0], Kind::ToolCall), of(pair[1], Kind::ToolResult));
            if calls.is_empty() {
                let is_fenced = |&index: &usize| {
                    memchr::memmem::find(&self.body[pair[0][index].span.clone()], b"```").is_some()
                };
                (calls, results) = (
                    of(pair[0], Kind::Text).into_iter().filter(is_fenced).collect(),
                    of(pair[1], Kind::Text),
                );
            }
            exchanges.extend(calls.into_iter().zip(results).filter_map(|(call, result)| {
                let result = &pair[1][result];
                let result = result
                    .text
                    .clone()
                    .or_else(|| longest_string(&mut Cursor::new(&self.body, result.span.start)).ok()?)?;
                Some(Exchange { call: &pair[0][call], result, is_latest: 2 * step + 2 == turns.len() })
            }));
        }
        exchanges
    }

    /// The model's turns and the replies to them, alternating, from the model's first.
    pub(super) fn turns(&self) -> impl Iterator<Item = &[Block]> {
        let first =
            self.blocks.iter().position(|block| block.section == Section::Messages && block.from_model);
        self.blocks[first.unwrap_or(self.blocks.len())..].chunk_by(|a, b| a.from_model == b.from_model)
    }
}

fn longest_string(cursor: &mut Cursor) -> crate::Result<Option<Span>> {
    let mut longest: Option<Span> = None;
    let mut consider = |cursor: &mut Cursor| {
        longest = longest_string(cursor)?.into_iter().chain(longest.take()).max_by_key(Span::len);
        Ok(())
    };
    match cursor.peek() {
        b'"' => return cursor.value().map(Some),
        b'[' => cursor.array(consider)?,
        b'{' => cursor.object(|cursor, key| match key {
            b"type" | b"id" | b"name" | b"tool_use_id" | b"call_id" | b"source" | b"image_url"
            | b"inlineData" | b"cache_control" => cursor.value().map(drop),
            _ => consider(cursor),
        })?,
        _ => cursor.value()?,
    };
    Ok(longest)
}
