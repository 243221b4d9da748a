//! Tells from its metadata whether a file or folder has changed.

use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::platform;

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
        let modified = metadata.modified().map(since_epoch).unwrap_or_default();
        // The status-change time also catches a tool that puts the modification time back.
        let (changed, identity) = platform::change_time_and_inode(&metadata).unwrap_or((modified, 0));
        // Some file systems keep whole seconds, or every other second.
        let tick = Duration::from_millis(if changed.subsec_nanos() == 0 { 2_050 } else { 25 });
        if changed + tick > self.now {
            return Stamp::UNSETTLED;
        }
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
