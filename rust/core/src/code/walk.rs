//! The last known state of the working tree, and what has changed since.
//!
//! Listing a folder costs far more than stamping it, so only changed ones are listed.

use std::collections::BTreeMap;
use std::path::Path;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::graph::FileId;
use super::listing::{self, Folder, IGNORE_FILES, Seen};
use super::paths::{ancestors, split};
use super::skip::Skip;
use crate::parallel;
use crate::stamp::{Stamp, Stamper};

const FOLDERS_PER_TASK: usize = 128;

/// Paths are relative to the root and use `/`. A folder's ends with one, and the root's is empty.
#[derive(Default, Serialize, Deserialize)]
pub struct Tree {
    folders: BTreeMap<String, Folder>,
    outer_ignore_files: Vec<Stamp>,
}

/// The difference between a [`Tree`] and the disk.
#[derive(Default)]
pub struct Changes {
    /// Files that are new or may have changed.
    pub to_read: Vec<(String, Option<Seen>)>,
    pub removed: Vec<FileId>,
    pub folders_listed: usize,
}

impl Tree {
    /// Brings the folders up to date. The caller reads the files and calls [`Self::record`].
    pub fn scan(&mut self, root: &Path, state: &Path) -> Changes {
        let stamper = &Stamper::new(root);
        let Suspects { folders: mut stale, files: mut to_read, mut rules_changed } = self.check(stamper);
        let outer = listing::stamp_outer_ignore_files(root, stamper);
        rules_changed |= outer != self.outer_ignore_files || outer.contains(&Stamp::UNSETTLED);
        self.outer_ignore_files = outer;
        if rules_changed || self.folders.is_empty() {
            stale = self.folders.keys().cloned().chain([String::new()]).collect();
        }
        let mut changes = Changes::default();
        if !stale.is_empty() {
            let listed = listing::list(&self.folders, root, state, &stale, stamper);
            changes.folders_listed = listed.len();
            self.merge(listed, &stale, &mut changes);
            to_read.retain(|(path, _)| self.slot(path).is_some());
        }
        changes.to_read.append(&mut to_read);
        changes.to_read.sort_by(|a, b| a.0.cmp(&b.0));
        changes.to_read.dedup_by(|a, b| a.0 == b.0);
        changes
    }

    /// Notes what came of reading a file.
    pub fn record(&mut self, path: &str, seen: Seen) {
        if let Some(slot) = self.slot(path) {
            *slot = Some(seen);
        }
    }

    /// How many paths were skipped for each reason.
    pub fn skipped(&self) -> BTreeMap<Skip, usize> {
        let mut counts = BTreeMap::new();
        for folder in self.folders.values() {
            let after_reading = folder.files.iter().filter_map(|(_, seen)| seen.as_ref()?.outcome.err());
            for reason in folder.skipped.iter().copied().chain(after_reading) {
                *counts.entry(reason).or_default() += 1;
            }
        }
        counts
    }

    fn slot(&mut self, path: &str) -> Option<&mut Option<Seen>> {
        let (folder, name) = split(path);
        let files = &mut self.folders.get_mut(folder)?.files;
        let at = files.binary_search_by(|(other, _)| other.as_str().cmp(name)).ok()?;
        Some(&mut files[at].1)
    }

    fn check(&self, stamper: &Stamper) -> Suspects {
        let check_batch = |(): &mut (), batch: &&[(&String, &Folder)]| {
            let mut suspects = Suspects::default();
            batch.iter().for_each(|(path, folder)| suspects.check(stamper, path, folder));
            suspects
        };
        let (folders, mut all) = (Vec::from_iter(&self.folders), Suspects::default());
        let collect = |_: &_, batch: Suspects| {
            all.folders.extend(batch.folders);
            all.files.extend(batch.files);
            all.rules_changed |= batch.rules_changed;
        };
        parallel::for_each(&Vec::from_iter(folders.chunks(FOLDERS_PER_TASK)), || (), check_batch, collect);
        all
    }

    fn merge(
        &mut self,
        mut listed: BTreeMap<String, Folder>,
        stale: &FxHashSet<String>,
        changes: &mut Changes,
    ) {
        for (path, folder) in &mut listed {
            folder.files.sort_by(|a, b| a.0.cmp(&b.0));
            for (name, seen) in &mut folder.files {
                let path = format!("{path}{name}");
                *seen = self.slot(&path).and_then(Option::take);
                changes.to_read.extend(seen.is_none().then_some((path, None)));
            }
        }
        let gone: FxHashSet<&str> =
            stale.iter().filter(|path| !listed.contains_key(*path)).map(String::as_str).collect();
        self.folders.retain(|path, folder| {
            let keep = !stale.contains(path)
                && (gone.is_empty() || !ancestors(path).any(|path| gone.contains(path)));
            if !keep {
                changes
                    .removed
                    .extend(folder.files.iter().filter_map(|(_, seen)| seen.as_ref()?.outcome.ok()));
            }
            keep
        });
        self.folders.extend(listed);
    }
}

/// The paths whose stamps no longer hold.
#[derive(Default)]
struct Suspects {
    folders: FxHashSet<String>,
    files: Vec<(String, Option<Seen>)>,
    /// An ignore file is among them.
    rules_changed: bool,
}

impl Suspects {
    fn check(&mut self, stamper: &Stamper, path: &str, folder: &Folder) {
        let is_stale = !stamper.holds(folder.stamp, path.strip_suffix('/').unwrap_or("."));
        self.folders.extend(is_stale.then(|| path.to_owned()));
        for (name, stamp) in IGNORE_FILES.into_iter().zip(folder.ignore_files) {
            let may_exist = is_stale || stamp != Stamp::MISSING;
            self.rules_changed |= may_exist && !stamper.holds(stamp, [path, name].concat());
        }
        for (name, seen) in &folder.files {
            let path = [path, name].concat();
            if !seen.is_some_and(|seen| stamper.holds(seen.stamp, &path)) {
                self.files.push((path, *seen));
            }
        }
    }
}
