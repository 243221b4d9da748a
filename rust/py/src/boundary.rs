//! Crossing between Python and the core.

use messor_core::store::fork;
use messor_core::{Error, Result};
use pyo3::exceptions::PyRuntimeError;
use pyo3::panic::PanicException;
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

/// PyO3 raises a panic as a `BaseException`, which passes a caller's handlers and ends the program.
///
/// Giving its class another base covers every binding, and the conversion of their arguments too.
pub fn make_panics_ordinary(py: Python) -> PyResult<()> {
    py.get_type::<PanicException>().setattr("__bases__", (py.get_type::<PyRuntimeError>(),))
}

/// Runs `work` without the GIL, and with `fork()` held off.
///
/// A panic becomes a store's error, which lets the call go out without the feature that failed.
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
