use crate::boundary::{Data, detached, to_python};
use crate::store::Journal;
use messor_core::plans::{self, Found};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};

/// The plan's id, its task, the plan, and the values that changed.
type Hit<'py> = (u64, String, String, Bound<'py, PyDict>);

#[pyclass(frozen)]
pub struct Plans(plans::Plans);

#[pymethods]
impl Plans {
    #[new]
    fn new(journal: &Journal, name: &str, version: &str) -> Self {
        Self(plans::Plans::new(journal.0.clone(), name, version))
    }

    fn put(
        &self,
        py: Python,
        task: &str,
        context: &str,
        plan: &str,
        files: Vec<String>,
        now: f64,
    ) -> PyResult<u64> {
        detached(py, || self.0.put(task, context, plan, &files, now))
    }

    fn get<'py>(
        &self,
        py: Python<'py>,
        task: &str,
        context: &str,
        related: bool,
    ) -> PyResult<Option<Hit<'py>>> {
        let found = detached(py, || match self.0.get(task, context)? {
            None if related => self.0.related(task, context),
            found => Ok(found),
        })?;
        let Some(Found { stored, changed }) = found else { return Ok(None) };
        Ok(Some((stored.id, stored.task, stored.plan, changed.into_py_dict(py)?)))
    }

    fn stored<'py>(&self, py: Python<'py>) -> Data<'py> {
        to_python(py, &detached(py, || self.0.list())?)
    }

    fn forget(&self, py: Python, task: &str, id: Option<u64>) -> PyResult<usize> {
        detached(py, || self.0.forget(task, id))
    }
}
