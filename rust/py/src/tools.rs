use crate::boundary::detached;
use crate::store::Journal;
use messor_core::lock;
use messor_core::tools::{self, ToolText};
use pyo3::prelude::*;
use pyo3::types::PyString;
use std::sync::Mutex;

#[pyclass(frozen)]
pub struct Tools(Mutex<tools::Tools>);

#[pymethods]
impl Tools {
    #[new]
    fn new(py: Python, journal: &Journal, texts: Vec<[Bound<PyString>; 5]>) -> PyResult<Self> {
        let read = |fields: [Bound<PyString>; 5]| {
            let [name, description, parameters, parameter_descriptions, values] =
                fields.map(|field| field.to_string_lossy().into_owned());
            ToolText { name, description, parameters, parameter_descriptions, values }
        };
        let texts: Vec<_> = texts.into_iter().map(read).collect();
        detached(py, || Ok(Self(Mutex::new(tools::Tools::new(journal.0.clone(), &texts)))))
    }

    fn catch_up(&self, py: Python) -> PyResult<()> {
        detached(py, || lock(&self.0).catch_up())
    }

    fn top(&self, py: Python, query: &Bound<PyString>, count: usize) -> PyResult<Vec<(u32, f32)>> {
        let query = query.to_string_lossy();
        let hits = detached(py, || Ok(lock(&self.0).top(&query, count)))?;
        Ok(hits.into_iter().map(|hit| (hit.document, hit.score)).collect())
    }

    fn scores(&self, py: Python, query: &Bound<PyString>) -> PyResult<Vec<u8>> {
        let query = query.to_string_lossy();
        let scores = detached(py, || Ok(lock(&self.0).scores(&query)))?;
        Ok(scores.into_iter().flat_map(f32::to_ne_bytes).collect())
    }

    fn observe(&self, py: Python, query: &Bound<PyString>, tool: u32) -> PyResult<()> {
        let query = query.to_string_lossy();
        detached(py, || lock(&self.0).observe(&query, tool))
    }
}
