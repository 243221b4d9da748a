//! What is kept of a prompt: hashed words and a few counts, never its text.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub(super) const BUCKETS: usize = 1 << 14;
pub(super) const SHAPES: usize = 6 + KINDS.len();
/// The kinds of context that are scored apart, in the order of their bits.
pub(super) const KINDS: [&str; 4] = ["long context", "tools", "images", "code"];
/// The task is usually stated at one end of a long prompt.
const HEAD_BYTES: usize = 768;
const TAIL_BYTES: usize = 256;
const LONG_BYTES: usize = 32_000;
/// A context that is too small costs a failed call, or on Ollama a silently cut prompt, so this errs high.
const BYTES_PER_TOKEN: u32 = 3;

/// A prompt, as the router sees it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Features {
    /// The same for the same prompt.
    pub(super) key: u64,
    /// Distinct word buckets, two bytes each.
    #[serde(with = "serde_bytes")]
    words: Vec<u8>,
    /// Digits, capitals, lines, operators and brackets.
    counts: [u16; 5],
    pub(super) bytes: u32,
    pub(super) kinds: u8,
    /// From 0 for a trivial prompt to 1 for a hard one, judged by its wording alone.
    pub(super) effort: f32,
}

impl Features {
    /// Reads the text that states a task. `bytes` is the size of the whole request's prompt.
    pub fn new(text: &[u8], bytes: usize, tools: bool, images: bool) -> Self {
        let (head, rest) = text.split_at(text.len().min(HEAD_BYTES));
        let sample = [head, &rest[rest.len().saturating_sub(TAIL_BYTES)..]].concat();
        let mut features = Self {
            key: xxh3_64_with_seed(&sample, bytes as u64),
            bytes: bytes.min(1 << 30) as u32,
            ..Self::default()
        };
        for &byte in &sample {
            match byte {
                b'0'..=b'9' => features.counts[0] += 1,
                b'A'..=b'Z' => features.counts[1] += 1,
                b'\n' => features.counts[2] += 1,
                b'-' | b'+' | b'*' | b'/' | b'=' | b'^' | b'<' | b'>' | b'\\' | b'$' | b'%' => {
                    features.counts[3] += 1
                }
                b'[' | b']' | b'(' | b')' | b'{' | b'}' => features.counts[4] += 1,
                _ => {}
            }
        }
        let mut signals = Signals::default();
        let mut seen = [0u64; BUCKETS / 64];
        features.words.reserve(512);
        for token in tokens(&sample.to_ascii_lowercase()) {
            let bucket = xxh3_64_with_seed(token, 0) as usize % BUCKETS;
            if seen[bucket / 64] >> (bucket % 64) & 1 == 0 {
                seen[bucket / 64] |= 1 << (bucket % 64);
                features.words.extend((bucket as u16).to_le_bytes());
                signals.note(token);
            }
        }
        let is_code = signals.code >= 3 && features.counts[4] >= 2;
        features.kinds = [bytes > LONG_BYTES, tools, images, is_code]
            .iter()
            .rev()
            .fold(0, |bits, &has| bits << 1 | u8::from(has));
        let structure = 0.08 * f32::from(u8::from(is_code)) + 0.05 * f32::from(u8::from(tools || images));
        let size = 0.07 * (text.len().clamp(20, 4000) as f32 / 20.0).ln();
        features.effort = (0.12 + size + structure + 0.17 * signals.hard.min(4) as f32
            - 0.1 * signals.easy.min(2) as f32)
            .clamp(0.05, 1.0);
        features
    }

    /// The most tokens that the prompt is likely to be.
    pub fn tokens(&self) -> u32 {
        self.bytes / BYTES_PER_TOKEN
    }

    /// A stand-in for prompts not yet seen.
    pub(super) fn imagined(effort: f32) -> Self {
        Self { bytes: 400, effort, ..Self::default() }
    }

    pub(super) fn buckets(&self) -> impl ExactSizeIterator<Item = usize> {
        self.words.chunks_exact(2).map(|pair| usize::from(u16::from_le_bytes([pair[0], pair[1]])) % BUCKETS)
    }

    pub(super) fn shape(&self) -> [f32; SHAPES] {
        std::array::from_fn(|index| match index {
            0 => 0.25 * (self.bytes as f32).ln_1p(),
            1..6 => 0.25 * f32::from(self.counts[index - 1]).ln_1p(),
            _ => f32::from(self.kinds >> (index - 6) & 1),
        })
    }

    pub(super) fn has(&self, kind: &str) -> bool {
        self.kind_names().any(|own| own == kind)
    }

    pub(super) fn kind_names(&self) -> impl Iterator<Item = &'static str> {
        KINDS.into_iter().enumerate().filter(|(bit, _)| self.kinds >> bit & 1 == 1).map(|(_, name)| name)
    }
}

/// Runs of letters, runs of digits, single marks, and single characters outside ASCII.
fn tokens(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let continues = |a: &u8, b: &u8| {
        (a.is_ascii_lowercase() && b.is_ascii_lowercase())
            || (a.is_ascii_digit() && b.is_ascii_digit())
            || b & 0xC0 == 0x80
    };
    text.chunk_by(continues).filter(|token| !token[0].is_ascii_whitespace())
}

#[derive(Default)]
struct Signals {
    hard: u32,
    easy: u32,
    code: u32,
}

impl Signals {
    fn note(&mut self, token: &[u8]) {
        match &token[..token.len().min(6)] {
            b"prove" | b"proof" | b"derive" | b"design" | b"archit" | b"debug" | b"diagno" | b"refact"
            | b"optimi" | b"analys" | b"analyz" | b"concur" | b"deadlo" | b"race" | b"distri" | b"migrat"
            | b"securi" | b"vulner" | b"algori" | b"theore" | b"rigoro" | b"tradeo" | b"implem"
            | b"invari" | b"comple" | b"strate" | b"invest" | b"audit" | b"why" => self.hard += 1,
            b"hi" | b"hello" | b"thanks" | b"transl" | b"spell" | b"typo" | b"rename" | b"format"
            | b"upperc" | b"lowerc" | b"capita" | b"classi" | b"extrac" | b"summar" | b"rephra" | b"yes" => {
                self.easy += 1
            }
            b"def" | b"fn" | b"func" | b"import" | b"return" | b"const" | b"void" | b"self" | b"`" | b"{"
            | b";" | b"=" | b"_" => self.code += 1,
            _ => {}
        }
    }
}
