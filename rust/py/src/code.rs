use crate::boundary::{Data, detached, to_python};
use messor_core::code::{self, Answer, Progress};
use messor_core::{Result, lock};
use pyo3::prelude::*;
use pyo3::types::PyString;
use std::panic::resume_unwind;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// Taking the GIL for every file would make indexing wait on other Python threads.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);
/// This many files are worth a report at once. Fewer get one only if they turn out slow.
const MANY_FILES: usize = 200;

#[pyclass(frozen)]
pub struct Repository {
    root: PathBuf,
    home: PathBuf,
    /// Taken out during a query, so that one that is stopped leaves no half-updated index.
    opened: Mutex<Option<code::Repository>>,
}

#[pymethods]
impl Repository {
    #[new]
    fn new(root: PathBuf, home: PathBuf) -> Self {
        Self { root, home, opened: Mutex::new(None) }
    }

    fn is_saved(&self) -> bool {
        code::Repository::is_saved(&self.root, &self.home)
    }

    fn search<'py>(
        &self,
        query: &Bound<'py, PyString>,
        budget: usize,
        progress: Option<Py<PyAny>>,
    ) -> Data<'py> {
        let text = query.to_string_lossy();
        self.ask(query.py(), progress, |repository, progress| repository.search(&text, budget, progress))
    }

    fn symbol<'py>(
        &self,
        name: &Bound<'py, PyString>,
        budget: usize,
        progress: Option<Py<PyAny>>,
    ) -> Data<'py> {
        let text = name.to_string_lossy();
        self.ask(name.py(), progress, |repository, progress| repository.symbol(&text, budget, progress))
    }

    fn map<'py>(
        &self,
        py: Python<'py>,
        focus: Vec<PathBuf>,
        budget: usize,
        progress: Option<Py<PyAny>>,
    ) -> Data<'py> {
        let focus = Vec::from_iter(focus.iter().map(PathBuf::as_path));
        self.ask(py, progress, |repository, progress| repository.map(&focus, budget, progress))
    }
}

impl Repository {
    fn ask<'py>(
        &self,
        py: Python<'py>,
        progress: Option<Py<PyAny>>,
        query: impl FnOnce(&mut code::Repository, Progress) -> Result<Answer> + Send,
    ) -> Data<'py> {
        let (mut interruption, mut reported) = (None, Instant::now());
        let mut report = |done: usize, total: usize| {
            if reported.elapsed() < PROGRESS_INTERVAL && (done > 1 || total < MANY_FILES) {
                return;
            }
            let outcome = Python::attach(|py| {
                py.check_signals()?;
                progress.as_ref().map(|progress| progress.call1(py, (done, total)).map(drop)).transpose()
            });
            if let Err(error) = outcome {
                interruption = Some(error);
                resume_unwind(Box::new(()));
            }
            reported = Instant::now();
        };
        let found = detached(py, || {
            let mut opened = lock(&self.opened);
            let mut repository =
                opened.take().map_or_else(|| code::Repository::open(&self.root, &self.home), Ok)?;
            let answer = query(&mut repository, &mut report);
            let repository = opened.insert(repository);
            Ok((answer?, repository.indexed(), repository.skipped(), repository.take_warnings()))
        });
        to_python(py, &found.map_err(|error| interruption.unwrap_or(error))?)
    }
}
