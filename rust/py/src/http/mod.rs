//! The service's server and client, for handlers that are Python coroutines.

pub mod client;
pub mod operation;
pub mod server;

use messor_http::{Error, HeaderMap, HeaderName, HeaderValue};
use pyo3::exceptions::{PyConnectionError, PyOSError, PyTimeoutError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

pyo3::create_exception!(messor._core, NotSent, PyOSError);

fn raised(error: Error) -> PyErr {
    match error {
        Error::NotSent(cause) => NotSent::new_err(cause),
        Error::TimedOut => PyTimeoutError::new_err(error.to_string()),
        Error::Broken(cause) => PyConnectionError::new_err(cause),
    }
}

/// Takes pairs of bytes or of text. An error names the header and not its value, which may be a key.
fn header_map(pairs: &Bound<PyAny>) -> PyResult<HeaderMap> {
    let mut headers = HeaderMap::with_capacity(pairs.len()?);
    for pair in pairs.try_iter()? {
        let (name, value): (Bound<PyAny>, Bound<PyAny>) = pair?.extract()?;
        let header = HeaderName::from_bytes(bytes_of(&name)?)
            .ok()
            .zip(HeaderValue::from_bytes(bytes_of(&value)?).ok());
        let (name, value) =
            header.ok_or_else(|| NotSent::new_err(format!("the header {name} is not valid")))?;
        headers.append(name, value);
    }
    Ok(headers)
}

fn bytes_of<'a>(value: &'a Bound<PyAny>) -> PyResult<&'a [u8]> {
    match value.cast::<PyString>() {
        Ok(text) => Ok(text.to_str()?.as_bytes()),
        Err(_) => Ok(value.cast::<PyBytes>()?.as_bytes()),
    }
}

fn header_pairs(headers: &HeaderMap) -> Vec<(&[u8], &[u8])> {
    headers.iter().map(|(name, value)| (name.as_ref(), value.as_bytes())).collect()
}
