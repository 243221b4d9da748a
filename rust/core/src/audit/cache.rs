//! Keeps each log's digest in the state folder. Where that fails, the log is simply read again.

use super::digest::Digest;
use super::reader;
use crate::stamp::{Stamp, Stamper};
use crate::{columns, platform};
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use xxhash_rust::xxh3::xxh3_128_with_seed;

/// Raise it when a digest's fields change, or what a reader puts in them.
const FORMAT_VERSION: u64 = 3;
/// Claude Code deletes its own logs after this long.
const MAX_AGE: Duration = Duration::from_secs(30 * 86_400);

pub struct Cache {
    folder: PathBuf,
    stamper: Stamper<'static>,
    has_grown: AtomicBool,
}

impl Cache {
    pub fn new(home: &Path) -> Self {
        let folder = home.join("audit");
        let _ = platform::create_private_dir(&folder);
        Self { folder, stamper: Stamper::new(Path::new("")), has_grown: AtomicBool::new(false) }
    }

    /// The digest of the log at `path`, which is no link, and whether it came from the cache.
    pub fn digest(&self, path: &Path) -> (Digest, bool) {
        let name = xxh3_128_with_seed(path.as_os_str().as_encoded_bytes(), FORMAT_VERSION);
        let (kept, stamp) = (self.folder.join(format!("{name:032x}.digest")), self.stamper.stamp(path));
        if let Some(digest) = load(&kept, stamp) {
            return (digest, true);
        }
        let digest = reader::digest(path);
        if stamp != Stamp::UNSETTLED && digest.fault.is_none() {
            self.has_grown.fetch_or(!kept.exists(), Ordering::Relaxed);
            save(&kept, stamp, &digest);
        }
        (digest, false)
    }

    /// Only once a digest has been added: a hook reads the same log again before every tool.
    pub fn evict_old(&self) {
        if !self.has_grown.load(Ordering::Relaxed) {
            return;
        }
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let age = entry.metadata().and_then(|file| file.modified()).ok().and_then(|at| at.elapsed().ok());
            if age > Some(MAX_AGE) && entry.path().extension().is_some_and(|ending| ending == "digest") {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}

fn load(path: &Path, stamp: Stamp) -> Option<Digest> {
    let bytes = columns::read::<u8>(&mut File::open(path).ok()?).ok()?;
    let (kept, digest): (Stamp, Digest) = rmp_serde::from_slice(&bytes).ok()?;
    (kept == stamp).then_some(digest)
}

/// It is written in place: a file that is torn, or that two processes wrote, fails its checksum.
fn save(path: &Path, stamp: Stamp, digest: &Digest) -> Option<()> {
    let mut output = BufWriter::new(platform::open_private(path).ok()?);
    columns::write(&mut output, &rmp_serde::to_vec(&(stamp, digest)).ok()?).ok()?;
    output.flush().ok()
}
