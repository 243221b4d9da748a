//! A repository's index, kept in step with its working tree.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64;

use super::analysis::{self, Analysis, Analyst};
use super::graph::Graph;
use super::listing::Seen;
use super::page::{Answer, Page};
use super::walk::Tree;
use super::{Skip, Support, clues, disk, index_file, map, rank, render};
use crate::stamp::{Stamp, Stamper};
use crate::text::Analyzer;
use crate::{Error, Result, parallel};

/// Saving costs about as much as parsing two bytes for every definition in the index. Until
/// that much is unsaved, or this minimum, a new process does better to read the changes again.
const MIN_WORK_TO_SAVE: usize = 64 << 10;
/// The cost of listing a folder or hashing a file, in bytes parsed.
const WORK_PER_PATH: usize = 256;

/// Called on the caller's thread with the files read so far and the number to read.
///
/// It may unwind to stop the work, after which the repository has to be opened again.
pub type Progress<'a> = &'a mut dyn FnMut(usize, usize);

/// The code under one root. Every query first picks up whatever has changed on disk.
///
/// It holds no thread, lock or open file between calls, so the process may fork.
pub struct Repository {
    root: PathBuf,
    state: PathBuf,
    tree: Tree,
    graph: Graph,
    analyzer: Analyzer,
    unsaved_work: BTreeMap<String, usize>,
    is_on_disk: bool,
    warnings: Vec<String>,
}

enum Reading {
    Unchanged,
    Skipped(Skip),
    Analysed(Box<Analysis>),
}

impl Repository {
    /// Opens the index of `root` in the `state` folder. The first query builds it if need be.
    pub fn open(root: &Path, state: &Path) -> Result<Self> {
        let root = root.canonicalize().map_err(|error| bad_root(root, error))?;
        // A state folder that cannot be made shows as a warning when the index is saved.
        let _ = crate::platform::create_private_dir(state);
        let state = state.canonicalize().unwrap_or_else(|_| state.to_owned());
        if root.starts_with(&state) {
            return Err(bad_root(&root, "it is within Messor's state folder"));
        }
        let (path, mut warnings) = (index_file::location(&root, &state), Vec::new());
        let loaded = index_file::load(&path).unwrap_or_else(|error| {
            warnings.push(format!("rebuilding the code index: {}", error.at(path.display())));
            None
        });
        let (is_on_disk, (tree, graph)) = (loaded.is_some(), loaded.unwrap_or_default());
        let (analyzer, unsaved_work) = (analysis::analyzer(), BTreeMap::new());
        Ok(Self { root, state, tree, graph, analyzer, unsaved_work, is_on_disk, warnings })
    }

    /// Whether `root` has an index on disk, so that a query need not read every file.
    pub fn is_saved(root: &Path, state: &Path) -> bool {
        root.canonicalize().is_ok_and(|root| index_file::location(&root, state).exists())
    }

    /// The code for a question, a bug report or a stack trace. A defined name gets [`Self::symbol`].
    pub fn search(&mut self, query: &str, budget_tokens: usize, progress: Progress) -> Result<Answer> {
        self.refresh(progress)?;
        let ranking = rank::rank(&self.graph, &mut self.analyzer, query);
        let mut page = Page::new(&self.root, &self.graph, budget_tokens);
        match rank::symbol(&self.graph, query) {
            found if found.is_empty() => {
                render::matches(&mut page, &ranking, &mut self.analyzer);
                Ok(page.finish(ranking.files, ranking.support))
            }
            found => {
                let related = render::symbol(&mut page, query, &found);
                Ok(page.finish(
                    related.into_iter().chain(ranking.files),
                    Support::named(clues::is_code(query.trim())),
                ))
            }
        }
    }

    /// The definitions of `name`, `Owner.name` or `path:line`, with their callers and callees.
    pub fn symbol(&mut self, name: &str, budget_tokens: usize, progress: Progress) -> Result<Answer> {
        self.refresh(progress)?;
        let mut page = Page::new(&self.root, &self.graph, budget_tokens);
        let found = rank::symbol(&self.graph, name);
        let related = render::symbol(&mut page, name, &found);
        Ok(page.finish(related, Support::named(!found.is_empty())))
    }

    /// Signatures from the whole repository, the most used first, or those nearest the `focus` files.
    pub fn map(&mut self, focus: &[&Path], budget_tokens: usize, progress: Progress) -> Result<Answer> {
        self.refresh(progress)?;
        let find = |wanted: &&Path| {
            let place = self.root.join(wanted).canonicalize().unwrap_or_default();
            let relative = place.strip_prefix(&self.root).ok();
            let found =
                self.graph.live_files().find(|file| Some(Path::new(self.graph.path(*file))) == relative);
            found.ok_or_else(|| {
                Error::Input(format!("the focus file {} is not in the index", wanted.display()))
            })
        };
        let focus = focus.iter().map(find).collect::<Result<Vec<_>>>()?;
        let mut page = Page::new(&self.root, &self.graph, budget_tokens);
        let files = map::render(&mut page, &focus);
        Ok(page.finish(files, Support::default()))
    }

    /// How many files were in the index at the last query.
    pub fn indexed(&self) -> usize {
        self.graph.file_text.len()
    }

    /// How many paths were skipped at the last query, for each reason.
    pub fn skipped(&self) -> BTreeMap<Skip, usize> {
        self.tree.skipped()
    }

    /// Trouble with the index file since the last call. It cost time, and changed no answer.
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }

    fn refresh(&mut self, progress: Progress) -> Result<()> {
        self.root.read_dir().map_err(|error| bad_root(&self.root, error))?;
        if self.graph.is_mostly_dead() {
            (self.tree, self.graph, self.is_on_disk) = (Tree::default(), Graph::default(), false);
        }
        let changes = self.tree.scan(&self.root, &self.state);
        changes.removed.iter().for_each(|file| self.graph.remove(*file));
        let mut done = 0;
        parallel::for_each(
            &changes.to_read,
            Analyst::new,
            |analyst, (path, before)| read(analyst, &self.root, path, *before),
            |(path, before), (stamp, content_hash, reading)| {
                let previous = before.map_or(Err(Skip::Unreadable), |seen| seen.outcome);
                let work = self.unsaved_work.entry(path.clone()).or_insert(WORK_PER_PATH);
                if let (Ok(file), Reading::Skipped(_) | Reading::Analysed(_)) = (previous, &reading) {
                    self.graph.remove(file);
                }
                let outcome = match reading {
                    Reading::Unchanged => previous,
                    Reading::Skipped(reason) => Err(reason),
                    Reading::Analysed(analysis) => {
                        *work = WORK_PER_PATH + analysis.bytes;
                        Ok(self.graph.add(path, content_hash, &analysis))
                    }
                };
                self.tree.record(path, Seen { stamp, content_hash, outcome });
                done += 1;
                progress(done, changes.to_read.len());
            },
        );
        self.save_if_due((changes.folders_listed + changes.removed.len()) * WORK_PER_PATH);
        Ok(())
    }

    fn save_if_due(&mut self, folder_work: usize) {
        let work = folder_work + self.unsaved_work.values().sum::<usize>();
        // One file alone never forces a save, so that editing a large one stays quick.
        let largest = self.unsaved_work.values().max().unwrap_or(&0);
        if self.is_on_disk && work - largest < MIN_WORK_TO_SAVE.max(self.graph.definition_text.len() * 2) {
            return;
        }
        let path = index_file::location(&self.root, &self.state);
        if let Err(error) = index_file::save(&path, &self.root, &self.tree, &mut self.graph) {
            self.warnings.push(format!("the code index was not saved: {}", error.at(path.display())));
        }
        index_file::evict_abandoned(&self.state);
        self.unsaved_work.clear();
        self.is_on_disk = true;
    }
}

fn read(analyst: &mut Analyst, root: &Path, path: &str, before: Option<Seen>) -> (Stamp, u64, Reading) {
    let place = root.join(path);
    let stamp = Stamper::new(root).stamp(path);
    // The cause may pass without a trace in the metadata, so the file is tried again next time.
    let Ok(bytes) = disk::read(&place) else {
        return (Stamp::UNSETTLED, 0, Reading::Skipped(Skip::Unreadable));
    };
    let content_hash = xxh3_64(&bytes);
    if before.is_some_and(|seen| seen.content_hash == content_hash) {
        return (stamp, content_hash, Reading::Unchanged);
    }
    let analysis = analyst.analyse(path, &bytes).map(Box::new);
    (stamp, content_hash, analysis.map_or_else(Reading::Skipped, Reading::Analysed))
}

fn bad_root(root: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Input(format!("cannot index the root {}: {cause}", root.display()))
}
