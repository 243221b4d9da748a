//! Reads a tool's definition, and says who runs it.

use super::Scanner;
use crate::Result;
use crate::json::Cursor;
use crate::request::{Block, Section};

/// Tools whose type begins like this run on the caller's side, or have no effect outside the call.
const CALLER_SIDE_TOOLS: [&[u8]; 14] = [
    b"function",
    b"custom",
    b"namespace",
    b"tool_search",
    b"bash",
    b"text_editor",
    b"computer",
    b"browser_toolset",
    b"wait",
    b"memory",
    b"local_shell",
    b"shell",
    b"apply_patch",
    b"null",
];

impl<'a> Scanner<'a> {
    pub(super) fn tool(&mut self, cursor: &mut Cursor<'a>, item: usize) -> Result<()> {
        let block = self.classify_tool(cursor, item)?;
        self.blocks.push(block);
        Ok(())
    }

    /// Also for a tool that is defined within a message, and so has no block of its own.
    pub(super) fn classify_tool(&mut self, cursor: &mut Cursor<'a>, item: usize) -> Result<Block> {
        let (block, seen) = self.part(cursor, Section::Tools, item)?;
        let caller_side =
            CALLER_SIDE_TOOLS.iter().any(|name| seen.kind.starts_with(name)) && !seen.has_container;
        self.traits.hosted_tools |= if seen.kind.is_empty() { !seen.declares_function } else { !caller_side };
        // A deferred tool is no part of the prompt until the model finds it.
        Ok(if seen.is_deferred { Block { markable: false, bytes: 0, ..block } } else { block })
    }
}
