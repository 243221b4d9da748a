//! The places in a prompt where a cached prefix may end.

use crate::prompt_cache::{Rules, Style};
use crate::request::{Block, Kind, Section};

const RECENT_BOUNDARIES: usize = 24;
const OPENING_BOUNDARIES: usize = 6;

pub fn is_boundary(block: &Block, rules: &Rules) -> bool {
    (block.markable || rules.style != Style::Markers) && block.prefix_bytes >= rules.minimum_bytes()
}

/// Where an earlier request may have ended or parted from this one, the longest prefix first.
pub fn boundaries(blocks: &[Block], end: usize, rules: &Rules) -> Vec<usize> {
    let mut message = None;
    let ends_message = |&block: &usize| message.replace(blocks[block].item) != Some(blocks[block].item);
    let in_messages = (0..=end).rev().take_while(|&block| blocks[block].section == Section::Messages);
    let recent = in_messages
        .filter(|&block| is_boundary(&blocks[block], rules))
        .filter(ends_message)
        .filter(|&block| block == end || !is_amid_parallel_calls(&blocks[block], &blocks[block + 1]))
        .take(RECENT_BOUNDARIES);
    let mut all: Vec<usize> =
        recent.chain(before_end(blocks, end, rules)).chain(opening(blocks, end, rules)).collect();
    all.sort_unstable_by(|a, b| b.cmp(a));
    all.dedup();
    all
}

/// No request ends there, and one turn may have more such messages than are looked at.
fn is_amid_parallel_calls(block: &Block, next: &Block) -> bool {
    block.kind == next.kind && matches!(block.kind, Kind::ToolCall | Kind::ToolResult)
}

/// The ends of the tools and of the system prompt's blocks, and the first blocks of the messages.
pub fn opening(blocks: &[Block], end: usize, rules: &Rules) -> Vec<usize> {
    let last_tool =
        blocks.iter().rposition(|block| block.section == Section::Tools && is_boundary(block, rules));
    let of = |section| {
        (0..end).filter(move |&block| blocks[block].section == section && is_boundary(&blocks[block], rules))
    };
    let system: Vec<usize> = of(Section::System).collect();
    let last_of_system = &system[system.len().saturating_sub(OPENING_BOUNDARIES)..];
    last_tool.into_iter().chain(last_of_system.iter().copied()).chain(of(Section::Messages).take(2)).collect()
}

/// Examples or a document often come right before the one block that varies.
pub fn before_end(blocks: &[Block], end: usize, rules: &Rules) -> Option<usize> {
    blocks[..end].iter().rposition(|block| is_boundary(block, rules))
}
