use crate::boundary::{Data, detached, to_python};
use messor_core::audit::{self, Logs};
use pyo3::prelude::*;
use std::path::PathBuf;

#[pyclass(frozen)]
pub struct AgentLogs(Logs);

#[pymethods]
impl AgentLogs {
    #[new]
    fn new(py: Python, paths: Vec<PathBuf>, home: PathBuf) -> PyResult<Self> {
        detached(py, || Ok(Self(Logs::read(&paths, &home))))
    }

    fn reading<'py>(&self, py: Python<'py>) -> Data<'py> {
        to_python(py, &self.0.reading)
    }

    fn models(&self) -> Vec<&str> {
        self.0.models().into_iter().collect()
    }

    fn summary<'py>(
        &self,
        py: Python<'py>,
        sizes: Vec<i64>,
        since: Option<f64>,
        until: Option<f64>,
    ) -> Data<'py> {
        to_python(py, &detached(py, || Ok(self.0.summary(&sizes, since, until)))?)
    }
}

#[pyfunction]
pub fn logged_tool_uses(py: Python<'_>, path: PathBuf, offsets: Option<Vec<u64>>) -> Data<'_> {
    to_python(py, &detached(py, || audit::tool_uses(&path, offsets.as_deref()))?)
}
