//! Notices a conversation that does the same things again and gets the same results.

use super::{Block, Kind, Request, Section};
use crate::json::Cursor;
use std::cell::OnceCell;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Fields that differ between two makings of the same call.
const IDS: [&[u8]; 7] = [
    b"id",
    b"call_id",
    b"tool_use_id",
    b"index",
    b"thoughtSignature",
    b"cache_control",
    b"prompt_cache_breakpoint",
];
/// How far back a step's twin is looked for. It keeps the search linear.
const STEPS_COMPARED: usize = 256;

/// How many of the latest steps, in a row, repeat an earlier one, and whether that makes a loop.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Repeats {
    /// The length of the streak.
    pub streak: usize,
    /// Running a test again after each edit is no loop. Three equal steps, or four old ones, are.
    pub is_loop: bool,
}

impl Repeats {
    /// Judges a history of `steps` steps. `same` compares two of them by call and result.
    pub fn of(steps: usize, same: impl Fn(usize, usize) -> bool) -> Self {
        let is_old = |&step: &usize| {
            (step.saturating_sub(STEPS_COMPARED)..step).rev().any(|earlier| same(earlier, step))
        };
        let streak = (0..steps).rev().take(STEPS_COMPARED).take_while(is_old).count();
        let is_stuck = streak >= 2 && same(steps - 1, steps - 2) && same(steps - 2, steps - 3);
        Self { streak, is_loop: is_stuck || streak >= 4 }
    }
}

struct Step<'a> {
    said: &'a [Block],
    heard: &'a [Block],
    /// Tells most steps apart without reading them.
    heard_bytes: usize,
    hash: OnceCell<u64>,
}

impl Request {
    /// How its latest steps repeat earlier ones. A step is a turn of the model and what came back.
    pub fn repeats(&self) -> Repeats {
        let turns: Vec<&[Block]> = self.turns().collect();
        let text_bytes =
            |blocks: &[Block]| blocks.iter().filter_map(|block| Some(block.text.as_ref()?.len())).sum();
        let steps: Vec<Step> = turns
            .chunks_exact(2)
            .map(|pair| Step {
                said: pair[0],
                heard: pair[1],
                heard_bytes: text_bytes(pair[1]),
                hash: OnceCell::new(),
            })
            .collect();
        let hash = |step: &Step| *step.hash.get_or_init(|| self.hash_step(step));
        Repeats::of(steps.len(), |a, b| {
            steps[a].heard_bytes == steps[b].heard_bytes && hash(&steps[a]) == hash(&steps[b])
        })
    }

    /// A hash of its messages, ids aside. Where the provider keeps the history, they are what came back.
    pub fn messages_hash(&self) -> u64 {
        self.hash_blocks(self.blocks.iter().filter(|block| block.section == Section::Messages))
    }

    /// The words around a call do not count. Where there is no call, a fenced command stands for it.
    fn hash_step(&self, step: &Step) -> u64 {
        let has_call = step.said.iter().any(|block| block.kind == Kind::ToolCall);
        let action =
            step.said.iter().filter(|block| block.kind == if has_call { Kind::ToolCall } else { Kind::Text });
        self.hash_blocks(action.chain(step.heard))
    }

    fn hash_blocks<'a>(&self, blocks: impl Iterator<Item = &'a Block>) -> u64 {
        blocks.fold(0, |hash, block| match &block.text {
            Some(text) if block.from_model => xxh3_64_with_seed(last_fenced(&self.body[text.clone()]), hash),
            Some(text) => xxh3_64_with_seed(&self.body[text.clone()], hash),
            None => hash_without_ids(&self.body, block.span.start, hash),
        })
    }
}

fn last_fenced(text: &[u8]) -> &[u8] {
    let mut fences = memchr::memmem::rfind_iter(text, b"```");
    fences.next().zip(fences.next()).map_or(text, |(end, start)| &text[start..end])
}

fn hash_without_ids(body: &[u8], at: usize, mut hash: u64) -> u64 {
    fn members(cursor: &mut Cursor, hash: &mut u64) -> crate::Result<()> {
        let member = |cursor: &mut Cursor, key: &[u8]| match (key, cursor.peek()) {
            (b"functionCall" | b"functionResponse", b'{') => members(cursor, hash),
            _ => cursor
                .raw()
                .map(|raw| *hash = if IDS.contains(&key) { *hash } else { xxh3_64_with_seed(raw, *hash) }),
        };
        cursor.object(member).map(drop)
    }
    // The body has been scanned, so this fails only on a block that is no object, which says nothing.
    let _ = members(&mut Cursor::new(body, at), &mut hash);
    hash
}
