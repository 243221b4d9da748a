//! The right code for a question, from a graph of the repository.
//!
//! A [`Repository`] answers each query in three steps. `walk` finds what changed on disk, and
//! `analysis` parses those files into the `graph`. `rank` orders files and definitions by text,
//! names, paths, stack frames and uses. `render` or `map` then fills an [`Answer`] up to its budget.
//!
//! An answer depends on the working tree alone, not on the history of the index.

mod analysis;
mod blanking;
mod clues;
mod disk;
mod evidence;
mod graph;
mod index_file;
mod language;
mod listing;
mod map;
mod outline;
mod page;
mod parse;
mod paths;
mod quote;
mod rank;
mod render;
mod repository;
mod resolve;
mod skip;
mod support;
mod syntax;
mod walk;

pub use page::Answer;
pub use repository::{Progress, Repository};
pub use skip::Skip;
pub use support::Support;
