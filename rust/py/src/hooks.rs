//! What a hook would otherwise import `json` and `hashlib` for, which takes longer than starting Python.

use crate::boundary::{Data, InputError, from_python, to_python};
use messor_core::request::{self, Key, Repeats};
use pyo3::prelude::*;
use pyo3::types::PyString;
use serde_json::Value;

#[pyfunction]
pub fn from_json<'py>(py: Python<'py>, json: &[u8]) -> Data<'py> {
    let value: Value =
        serde_json::from_slice(json).map_err(|error| InputError::new_err(error.to_string()))?;
    to_python(py, &value)
}

#[pyfunction]
pub fn to_json(value: &Bound<PyAny>) -> PyResult<Vec<u8>> {
    Ok(from_python::<Value>(value)?.to_string().into_bytes())
}

#[pyfunction]
pub fn digest(text: &Bound<PyString>) -> Key {
    request::digest(std::iter::once(text.to_string_lossy().as_bytes()))
}

#[pyfunction]
pub fn repeat_streak(steps: Vec<String>) -> usize {
    Repeats::of(steps.len(), |a, b| steps[a] == steps[b]).streak
}
