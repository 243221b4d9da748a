//! Names what keeps a prompt from being read from the provider's cache.
//!
//! That takes the text of earlier requests, which is never stored, so a few are kept in memory.

use super::{Plan, Rules, Style};
use crate::lock;
use crate::request::{Block, Request, Section};
use regex::bytes::RegexSet;
use rustc_hash::FxHashSet;
use std::collections::VecDeque;
use std::sync::{Arc, LazyLock, Mutex};

const KEPT_REQUESTS: usize = 8;
const MAX_KEPT_BYTES: usize = 4 << 20;
const CONTEXT_BYTES: usize = 40;
const CHANGE_NAMES: [&str; 3] = ["an id", "a timestamp", "a number"];
static CHANGES: LazyLock<RegexSet> = LazyLock::new(|| {
    RegexSet::new([
        r"(?-u)[0-9a-f]{8}-[0-9a-f]{4}-|[0-9a-f]{24}",
        r"(?-u)\d:\d\d|\d{4}-\d\d-\d\d|^1\d{9}",
        r"(?-u)^[\d.:-]+$",
    ])
    .expect("valid patterns")
});

/// A change that spoiled the cache for the text behind it.
pub struct Break {
    /// What changed and where, without any of the prompt's text.
    pub cause: String,
    /// How much text could otherwise have been read from the cache.
    pub lost_bytes: usize,
}

/// The latest requests of this process.
#[derive(Default)]
pub struct Breaks(Mutex<VecDeque<(u64, u32, Arc<Request>)>>);

impl Breaks {
    /// Compares a request with the likest recent one in its lane, and keeps it for later ones.
    pub fn check(
        &self,
        request: &Arc<Request>,
        plan: &Plan,
        rules: &Rules,
        lane: u64,
        now: u32,
    ) -> Option<Break> {
        let mut recent = lock(&self.0);
        let reachable = recent
            .iter()
            .filter(|(other, at, _)| *other == lane && now.saturating_sub(*at) < rules.long_seconds);
        let same_blocks = |earlier: &Request| {
            earlier.blocks.iter().zip(&request.blocks).filter(|(a, b)| a.hash == b.hash).count()
        };
        let likest =
            reachable.map(|(_, _, earlier)| earlier).max_by_key(|earlier| same_blocks(earlier)).cloned();
        if request.body().len() <= MAX_KEPT_BYTES {
            if recent.len() == KEPT_REQUESTS {
                recent.pop_front();
            }
            recent.push_back((lane, now, Arc::clone(request)));
        }
        drop(recent);
        compare(&*likest?, request, plan.known_bytes, rules)
    }
}

fn compare(earlier: &Request, request: &Request, known_bytes: usize, rules: &Rules) -> Option<Break> {
    let index = earlier.blocks.iter().zip(&request.blocks).position(|(old, new)| old.hash != new.hash)?;
    let (old, new) = (&earlier.blocks[index], &request.blocks[index]);
    if known_bytes >= new.prefix_bytes {
        return None;
    }
    let (old_text, new_text) = (text(earlier, old), text(request, new));
    let start = common_start(old_text, new_text);
    let earlier_blocks: FxHashSet<u64> = earlier.blocks[index..].iter().map(|block| block.hash).collect();
    let was_moved = earlier_blocks.contains(&new.hash);
    let same_after = if was_moved { 0 } else { common_rest(&old_text[start..], &new_text[start..]) };
    let same_before = if was_moved || rules.style == Style::Automatic { 0 } else { start };
    let same_blocks: usize = request.blocks[index..]
        .iter()
        .filter(|block| earlier_blocks.contains(&block.hash))
        .map(|block| block.bytes)
        .sum();
    let lost_bytes = same_before + same_after + same_blocks;
    let earlier_rest = earlier.prompt_bytes() - (old.prefix_bytes - old.bytes);
    if lost_bytes < rules.minimum_bytes() || lost_bytes * 2 < earlier_rest {
        return None;
    }
    let cause = match (new.section.min(old.section), was_moved) {
        (Section::Tools, true) => "the list of tools or its order changes between calls".to_owned(),
        (Section::Tools, false) => format!("tool {} changes between calls", new.item + 1),
        (_, true) => "earlier messages are dropped or reordered between calls".to_owned(),
        (Section::System, false) => {
            format!("{} in the system prompt {}", change_name(new_text, start), changes_at(new_text, start))
        }
        (Section::Messages, false) => format!(
            "{} in message {} {}",
            change_name(new_text, start),
            new.item + 1,
            changes_at(new_text, start)
        ),
    };
    Some(Break { cause, lost_bytes })
}

fn text<'a>(request: &'a Request, block: &Block) -> &'a [u8] {
    &request.body()[block.text.clone().unwrap_or(block.span.clone())]
}

fn common_start(old: &[u8], new: &[u8]) -> usize {
    let whole = old.chunks_exact(64).zip(new.chunks_exact(64)).take_while(|(a, b)| a == b).count() * 64;
    whole + old[whole..].iter().zip(&new[whole..]).take_while(|(a, b)| a == b).count()
}

/// How much of two texts agrees when their ends are lined up, to the nearest 64 bytes.
fn common_rest(old: &[u8], new: &[u8]) -> usize {
    old.rchunks_exact(64).zip(new.rchunks_exact(64)).filter(|(a, b)| a == b).count() * 64
}

fn change_name(text: &[u8], at: usize) -> &'static str {
    let in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || b":-.".contains(byte);
    let start = at - text[..at].iter().rev().take(CONTEXT_BYTES).take_while(in_word).count();
    let end = at + text[at..].iter().take(CONTEXT_BYTES).take_while(in_word).count();
    CHANGES.matches(&text[start..end]).iter().next().map_or("some text", |index| CHANGE_NAMES[index])
}

fn changes_at(text: &[u8], at: usize) -> String {
    format!("(line {}) changes between calls", memchr::memmem::find_iter(&text[..at], b"\\n").count() + 1)
}
