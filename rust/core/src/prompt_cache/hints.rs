//! What is remembered about prefixes: a fixed-size table in a file that all processes share.
//!
//! Losing a hint costs a marker at worst, so the table takes no locks and ignores I/O errors.

use crate::platform;
use bytemuck::{Pod, Zeroable};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

const BUCKETS: u64 = 1 << 15;
const WAYS: usize = 4;

/// The history of one prefix, or the tally for one kind of prefix.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub(super) struct Hint {
    pub key: u64,
    pub seen_at: u32,
    pub warm_until: u32,
    /// The provider's count, if a request ended here.
    pub tokens: u32,
    /// Of `chances` to recur, how many came within the short lifetime, and within the long one only.
    pub soon: f32,
    pub later: f32,
    pub chances: f32,
    /// Which turn of a conversation ended here; 0 if none did.
    pub turn: u16,
    /// Which of its family's cache keys the conversation uses.
    pub shard: u16,
    /// Whether the request's tools and system prompt were new.
    pub was_novel: u16,
    /// Whether it would be warm without Messor.
    pub callers_own: u16,
}

/// The table of hints.
pub struct Hints {
    path: PathBuf,
    file: OnceLock<Option<File>>,
}

impl Hints {
    /// Names the table in `home`. Nothing is opened until it is used.
    pub fn new(home: &Path) -> Self {
        Self { path: home.join("prefixes-1.bin"), file: OnceLock::new() }
    }

    pub(super) fn get(&self, key: u64) -> Option<Hint> {
        self.bucket(key).into_iter().find(|hint| hint.key == key)
    }

    /// Changes a hint, which starts blank in place of the oldest in its bucket if it is new.
    pub(super) fn update(&self, key: u64, now: u32, change: impl FnOnce(&mut Hint)) {
        let bucket = self.bucket(key);
        let way = (0..WAYS).min_by_key(|&way| (bucket[way].key != key, bucket[way].seen_at)).unwrap_or(0);
        let mut hint = if bucket[way].key == key { bucket[way] } else { Hint { key, ..Hint::default() } };
        change(&mut hint);
        hint.seen_at = now;
        if let Some(file) = self.file() {
            let _ = platform::write_at(
                file,
                bytemuck::bytes_of(&hint),
                offset(key) + (way * size_of::<Hint>()) as u64,
            );
        }
    }

    fn bucket(&self, key: u64) -> [Hint; WAYS] {
        let mut bucket = [Hint::default(); WAYS];
        if let Some(file) = self.file() {
            let _ = platform::read_at(file, bytemuck::cast_slice_mut(&mut bucket), offset(key));
        }
        bucket
    }

    fn file(&self) -> Option<&File> {
        self.file.get_or_init(|| platform::open_private(&self.path).ok()).as_ref()
    }
}

fn offset(key: u64) -> u64 {
    key % BUCKETS * size_of::<[Hint; WAYS]>() as u64
}
