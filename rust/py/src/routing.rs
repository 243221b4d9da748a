use crate::boundary::{Data, detached, from_python, to_python};
use crate::request::Request;
use crate::store::Journal;
use messor_core::routing::{self, Called, Scored, Situation};
use messor_core::{lock, request};
use pyo3::prelude::*;
use pyo3::types::PyString;
use std::sync::Mutex;

#[pyclass(frozen)]
pub struct Features(routing::Features);

#[pymethods]
impl Features {
    #[new]
    fn new(prompt: &Bound<PyString>, tools: bool, images: bool) -> Self {
        let prompt = prompt.to_string_lossy();
        Self(routing::Features::new(prompt.as_bytes(), prompt.len(), tools, images))
    }

    #[getter]
    fn tokens(&self) -> u32 {
        self.0.tokens()
    }

    #[staticmethod]
    fn of_request(request: &Request) -> Self {
        let request = &request.0;
        let has_tools = request.blocks.first().is_some_and(|block| block.section == request::Section::Tools);
        Self(routing::Features::new(
            request.task_text().as_bytes(),
            request.prompt_bytes(),
            has_tools,
            request.traits.images > 0,
        ))
    }
}

#[pyclass(frozen)]
pub struct Choice(routing::Choice);

#[pymethods]
impl Choice {
    #[getter]
    fn model(&self) -> usize {
        self.0.model
    }

    #[getter]
    fn best(&self) -> usize {
        self.0.best
    }

    fn grounds<'py>(&self, py: Python<'py>) -> Data<'py> {
        to_python(py, &self.0)
    }
}

#[pyclass(frozen)]
pub struct Router(Mutex<routing::Router>);

impl Router {
    fn with<T: Send>(&self, py: Python, work: impl FnOnce(&mut routing::Router) -> T + Send) -> PyResult<T> {
        detached(py, || Ok(work(&mut lock(&self.0))))
    }
}

#[pymethods]
impl Router {
    #[new]
    fn new(journal: &Journal, name: &str, pool: &Bound<PyAny>, quality: f32, slots: usize) -> PyResult<Self> {
        Ok(Self(Mutex::new(routing::Router::new(
            journal.0.clone(),
            name,
            from_python::<Vec<_>>(pool)?.into(),
            quality,
            slots,
        ))))
    }

    fn catch_up(&self, py: Python) -> PyResult<()> {
        detached(py, || lock(&self.0).catch_up())
    }

    fn catch_up_on_outcomes(&self, py: Python) -> PyResult<()> {
        detached(py, || lock(&self.0).catch_up_on_outcomes())
    }

    fn prepare(&self, py: Python, plans_ladders: bool) -> PyResult<()> {
        self.with(py, |router| router.prepare(plans_ladders))
    }

    fn choose(
        &self,
        py: Python,
        features: &Features,
        need: (&str, f64, u32),
        excluded: Vec<usize>,
        current: Option<(usize, f32)>,
    ) -> PyResult<Option<Choice>> {
        let situation =
            Situation { task: need.0, now: need.1, output_tokens: need.2, excluded: &excluded, current };
        self.with(py, |router| router.choose(&features.0, &situation).map(Choice))
    }

    fn ladder<'py>(
        &self,
        py: Python<'py>,
        features: &Features,
        need: (&str, f64, u32),
        checked: bool,
        fallback: Option<usize>,
    ) -> Data<'py> {
        let situation =
            Situation { task: need.0, now: need.1, output_tokens: need.2, ..Situation::default() };
        to_python(py, &self.with(py, |router| router.ladder(&features.0, &situation, checked, fallback))?)
    }

    fn scored(
        &self,
        py: Python,
        features: &Features,
        what: (f64, String, String),
        score: f32,
        tokens: (Option<u32>, Option<u32>),
        answer: Option<&[u8]>,
    ) -> PyResult<()> {
        let ((at, model, task), (input_tokens, output_tokens)) = (what, tokens);
        let (answer, features) = (answer.map_or(0, routing::answer_hash), features.0.clone());
        let scored =
            Scored { at, model, task, score, input_tokens, output_tokens, answer, expected: 0.0, features };
        detached(py, || lock(&self.0).record_outcome(scored))
    }

    fn called(&self, py: Python, at: f64, model: String, latency: Option<f32>) -> PyResult<()> {
        detached(py, || lock(&self.0).record_call(Called { at, model, latency }))
    }

    fn set_quality(&self, py: Python, quality: f32) -> PyResult<()> {
        self.with(py, |router| router.set_quality(quality))
    }

    fn health<'py>(&self, py: Python<'py>) -> Data<'py> {
        to_python(py, &self.with(py, |router| router.health.clone())?)
    }

    fn trail(&self, py: Python, task: Option<&str>) -> PyResult<(Vec<usize>, Vec<f32>)> {
        self.with(py, |router| {
            let trail = router.trail(task);
            (trail.slots.clone(), trail.weights.clone())
        })
    }

    fn log<'py>(&self, py: Python<'py>, count: u64) -> Data<'py> {
        to_python(py, &detached(py, || lock(&self.0).log(count))?)
    }
}
