//! The one text index, shared by tools, plans and code.
//!
//! An [`Analyzer`] turns text into [`Term`]s. A [`Document`] gathers them from weighted fields, an
//! [`Index`] holds documents, and a [`Query`] is ranked against it with the caller's [`Scoring`].
//!
//! ```
//! use messor_core::text::{Analyzer, Document, Index, Particles, Query, Scoring, TermOptions};
//!
//! let mut analyzer = Analyzer::new(TermOptions::default());
//! let mut document = Document::default();
//! document.add(analyzer.terms("getWeather", Particles::Keep), 3.0);
//! let mut index = Index::default();
//! let id = index.add(&document);
//!
//! let query = Query::new(analyzer.terms("the weather in Oslo", Particles::Keep), |_| 1.0);
//! assert_eq!(index.top(&query, &Scoring::default(), 5)[0].document, id);
//! ```

mod analyzer;
mod document;
mod index;
mod postings;
mod search;
mod term;
mod words;

pub use analyzer::{Analyzer, Particles, TermOptions};
pub use document::Document;
pub use index::{DocumentId, Index};
pub use search::{Hit, Query, Scoring};
pub use term::{Term, TermKind};
pub use words::{identifiers, words};
