//! Lists folders under the ignore rules.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};
use ignore::{DirEntry, WalkBuilder};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::disk;
use super::graph::FileId;
use super::paths::{ancestors, parent, split};
use super::skip::{self, MAX_FOLDER_DEPTH, Skip};
use crate::stamp::{Stamp, Stamper};

pub const IGNORE_FILES: [&str; 2] = [".gitignore", ".ignore"];
/// A name that only a rule for all of a folder's contents can match.
const ANY_FOLDER: &str = "\u{1}";

/// What came of a file when it was last read.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Seen {
    pub stamp: Stamp,
    pub content_hash: u64,
    pub outcome: Result<FileId, Skip>,
}

/// One folder, as it was when last listed.
#[derive(Serialize, Deserialize)]
pub struct Folder {
    pub stamp: Stamp,
    pub ignore_files: [Stamp; 2],
    /// By name. `None` has not been read yet.
    pub files: Vec<(String, Option<Seen>)>,
    pub skipped: Vec<Skip>,
}

/// Lists the stale folders and any new ones. The walk starts at the root to gather ignore rules.
pub fn list(
    known: &BTreeMap<String, Folder>,
    root: &Path,
    state: &Path,
    stale: &FxHashSet<String>,
    stamper: &Stamper,
) -> BTreeMap<String, Folder> {
    let on_the_way: FxHashSet<&str> = stale.iter().flat_map(|path| ancestors(path)).collect();
    let mut pruned: FxHashSet<PathBuf> = FxHashSet::from_iter([state.to_owned()]);
    let beside_the_way =
        |path: &&String| !on_the_way.contains(path.as_str()) && on_the_way.contains(parent(path));
    pruned.extend(known.keys().filter(beside_the_way).map(|path| root.join(path)));

    // Whoever names a root wants it read, so rules that would hide all of it do not count.
    let in_git = top_of_git(root).is_some_and(|top| !is_ignored_from_outside(root, top));
    let walk = WalkBuilder::new(root)
        .hidden(false)
        .parents(in_git)
        .require_git(in_git)
        .git_global(in_git)
        .git_ignore(!ignores_itself(root))
        .current_dir(root)
        .max_depth(Some(MAX_FOLDER_DEPTH))
        .filter_entry(move |entry| {
            !is_folder(entry) || !pruned.contains(entry.path()) && !skip::is_tool_folder(entry.path())
        })
        .build();

    let mut listed: BTreeMap<String, Folder> = BTreeMap::new();
    let mut last_folder = String::new();
    for entry in walk {
        let (path, reason) = match &entry {
            Ok(entry) => match relative(root, entry.path()) {
                Some(path) => (path, skip_entry(entry)),
                None => (last_folder.clone(), Some(Skip::Unreadable)),
            },
            Err(_) => (last_folder.clone(), Some(Skip::Unreadable)),
        };
        if let (Ok(entry), None) = (&entry, reason)
            && (is_folder(entry) || entry.depth() == 0)
        {
            last_folder = if path.is_empty() { path } else { path + "/" };
            if stale.contains(&last_folder) || !known.contains_key(&last_folder) {
                listed.insert(last_folder.clone(), Folder::new(entry.path(), stamper));
            }
        } else if let Some(folder) = listed.get_mut(split(&path).0) {
            match reason {
                Some(reason) => folder.skipped.push(reason),
                None => folder.files.push((split(&path).1.to_owned(), None)),
            }
        }
    }
    listed
}

impl Folder {
    fn new(path: &Path, stamper: &Stamper) -> Self {
        let ignore_files = IGNORE_FILES.map(|name| stamper.stamp(path.join(name)));
        Self { stamp: stamper.stamp(path), ignore_files, files: Vec::new(), skipped: Vec::new() }
    }
}

/// Stamps the ignore files outside the root that apply to it.
pub fn stamp_outer_ignore_files(root: &Path, stamper: &Stamper) -> Vec<Stamp> {
    let Some(top) = top_of_git(root) else { return Vec::new() };
    let above = root.ancestors().skip(1).flat_map(|folder| IGNORE_FILES.map(|name| folder.join(name)));
    above.chain(excludes_of_git(top)).map(|path| stamper.stamp(path)).collect()
}

fn top_of_git(root: &Path) -> Option<&Path> {
    root.ancestors().find(|folder| folder.join(".git").exists())
}

/// The weakest first.
fn excludes_of_git(top: &Path) -> impl Iterator<Item = PathBuf> {
    gitconfig_excludes_path().into_iter().chain([top.join(".git/info/exclude")])
}

/// Of these files, a later one overrules an earlier one.
fn rules(folder: &Path, files: impl IntoIterator<Item = PathBuf>) -> Gitignore {
    let mut builder = GitignoreBuilder::new(folder);
    for file in files {
        builder.add(file);
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

/// Whether the rules above the root exclude it, a folder on the way to it, or all that it holds.
fn is_ignored_from_outside(root: &Path, top: &Path) -> bool {
    if root == top {
        return false;
    }
    let above = root.ancestors().skip(1).take_while(|folder| folder.starts_with(top));
    let of_folders = above.map(|folder| rules(folder, IGNORE_FILES.map(|name| folder.join(name))));
    let nearest_first = Vec::from_iter(of_folders.chain([rules(top, excludes_of_git(top))]));
    root.join(ANY_FOLDER).ancestors().take_while(|folder| *folder != top).any(|folder| {
        let above = nearest_first.iter().filter(|rules| !rules.path().starts_with(folder));
        let verdict = above.map(|rules| rules.matched(folder, true)).find(|verdict| !verdict.is_none());
        verdict.is_some_and(|verdict| verdict.is_ignore())
    })
}

/// Whether the root's own `.gitignore` is a bare `*`, as that of a virtual environment is.
fn ignores_itself(root: &Path) -> bool {
    let text = disk::read(&root.join(".gitignore")).unwrap_or_default();
    disk::text(&text).lines().filter(|line| !line.is_empty() && !line.starts_with('#')).eq(["*"])
}

fn skip_entry(entry: &DirEntry) -> Option<Skip> {
    match entry.file_type() {
        Some(kind) if kind.is_dir() => (entry.depth() == MAX_FOLDER_DEPTH).then_some(Skip::TooComplex),
        Some(kind) if kind.is_file() => {
            let parts = entry.path().iter();
            let below_root: PathBuf = parts.clone().skip(parts.count() - entry.depth()).collect();
            skip::by_name(&below_root.to_string_lossy())
        }
        Some(kind) if kind.is_symlink() => Some(Skip::Link),
        _ => Some(Skip::Binary),
    }
}

fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|kind| kind.is_dir())
}

/// A name with a control character could pass for several lines of an answer, or drive a terminal.
fn relative(root: &Path, path: &Path) -> Option<String> {
    let path = path.strip_prefix(root).ok()?.to_str().filter(|path| !path.contains(char::is_control))?;
    Some(path.replace(std::path::MAIN_SEPARATOR, "/"))
}
