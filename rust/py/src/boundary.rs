//! Crossing between Python and the core.

use messor_core::store::fork;
use messor_core::{Error, Result};
use pyo3::prelude::*;
use serde::{Serialize, de::DeserializeOwned};
use std::panic::{AssertUnwindSafe, catch_unwind};

pyo3::import_exception!(messor.errors, InputError);
pyo3::import_exception!(messor.errors, StoreError);

/// A Python object that was made from plain Rust data.
pub type Data<'py> = PyResult<Bound<'py, PyAny>>;

pub fn raised(error: Error) -> PyErr {
    match error {
        Error::Input(cause) => InputError::new_err(cause),
        Error::Store(cause) | Error::Corrupt(cause) => StoreError::new_err(cause),
    }
}

/// Runs `work` without the GIL, and with `fork()` held off.
///
/// A panic becomes an ordinary error: PyO3's own is a `BaseException`, which would end the program.
pub fn detached<T: Send>(py: Python, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    let outcome = py.detach(|| {
        let _gate = fork::gate();
        catch_unwind(AssertUnwindSafe(work))
    });
    outcome.unwrap_or_else(|_| Err(Error::Store("an internal fault in Messor's core".into()))).map_err(raised)
}

pub fn to_python<'py>(py: Python<'py>, value: &impl Serialize) -> Data<'py> {
    Ok(pythonize::pythonize(py, value)?)
}

pub fn from_python<T: DeserializeOwned>(value: &Bound<PyAny>) -> PyResult<T> {
    pythonize::depythonize(value).map_err(|error| InputError::new_err(error.to_string()))
}
