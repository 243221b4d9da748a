//! Reads the working tree, and tells whether a path has changed.

use std::fs::{self, Metadata, OpenOptions};
use std::io::{self, Read};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::skip::MAX_FILE_BYTES;

/// A digest of a path's metadata.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Stamp(u64);

impl Stamp {
    /// Nothing is at the path.
    pub const MISSING: Self = Self(0);
    /// The path changed so recently that another change could leave the same timestamps.
    pub const UNSETTLED: Self = Self(1);
}

/// Stamps paths under a root. It must be made before the paths are read or listed.
pub struct Stamper<'a> {
    root: &'a Path,
    now: Duration,
}

impl<'a> Stamper<'a> {
    pub fn new(root: &'a Path) -> Self {
        Self { root, now: since_epoch(SystemTime::now()) }
    }

    /// Stamps a path that is absolute, or relative to the root. A link is not followed.
    pub fn stamp(&self, path: impl AsRef<Path>) -> Stamp {
        let Ok(metadata) = fs::symlink_metadata(self.root.join(path)) else { return Stamp::MISSING };
        let (changed, identity) = change_time_and_identity(&metadata);
        // Some file systems keep whole seconds, or every other second.
        let tick = Duration::from_millis(if changed.subsec_nanos() == 0 { 2_050 } else { 25 });
        if changed + tick > self.now {
            return Stamp::UNSETTLED;
        }
        let modified = metadata.modified().map(since_epoch).unwrap_or_default();
        let fields = [changed.as_nanos() as u64, modified.as_nanos() as u64, metadata.len(), identity];
        Stamp(xxh3_64(bytemuck::bytes_of(&fields)))
    }

    /// Whether a path is certain to be as it was when it got `stamp`.
    pub fn holds(&self, stamp: Stamp, path: impl AsRef<Path>) -> bool {
        stamp != Stamp::UNSETTLED && stamp == self.stamp(path)
    }
}

fn since_epoch(time: SystemTime) -> Duration {
    time.duration_since(UNIX_EPOCH).unwrap_or_default()
}

/// The status-change time also catches a tool that puts the modification time back.
#[cfg(unix)]
fn change_time_and_identity(metadata: &Metadata) -> (Duration, u64) {
    use std::os::unix::fs::MetadataExt;
    (Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32), metadata.ino())
}

#[cfg(not(unix))]
fn change_time_and_identity(metadata: &Metadata) -> (Duration, u64) {
    (metadata.modified().map(since_epoch).unwrap_or_default(), 0)
}

/// Reads a file up to one byte past the size limit, even if it has just become a link or a pipe.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NOFOLLOW | libc::O_NONBLOCK);
    let file = options.read(true).open(path)?;
    let mut bytes = Vec::with_capacity(file.metadata()?.len().min(MAX_FILE_BYTES) as usize + 1);
    file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
