use super::operation::{self, Operation};
use super::{header_map, header_pairs, raised};
use messor_http::{Bytes, Exchange, Handler};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyDict;
use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

#[pyclass(frozen)]
pub struct HttpServer(messor_http::Server);

#[pymethods]
impl HttpServer {
    #[new]
    fn new(host: &str, port: u16) -> PyResult<Self> {
        Ok(Self(messor_http::Server::bind(host, port)?))
    }

    #[getter]
    fn address(&self) -> (String, u16) {
        (self.0.address().ip().to_string(), self.0.address().port())
    }

    #[pyo3(signature = (handler, grace_seconds, kept=None))]
    fn run(&self, py: Python, handler: Py<PyAny>, grace_seconds: f64, kept: Option<&KeptResponses>) {
        let kept = kept.map(|kept| kept.0.clone());
        py.detach(|| self.0.run(CoroutineFunction(handler), kept, Duration::from_secs_f64(grace_seconds)));
    }

    fn stop(&self) {
        self.0.stop();
    }
}

struct CoroutineFunction(Py<PyAny>);

impl Handler for CoroutineFunction {
    fn handle(self: Arc<Self>, exchange: Arc<Exchange>) -> impl Future<Output = ()> + Send + 'static {
        operation::run(move |py| self.0.call1(py, (Wire(exchange),)))
    }
}

#[pyclass(frozen)]
pub struct KeptResponses(Arc<messor_http::KeptResponses>);

#[pymethods]
impl KeptResponses {
    #[new]
    fn new(path_prefix: String, personal_headers: Vec<String>, revision: Py<PyAny>) -> PyResult<Self> {
        let names = personal_headers.iter().map(|name| name.parse()).collect::<Result<_, _>>();
        let names = names.map_err(|_| PyValueError::new_err("a header's name is not valid"))?;
        // The handler meets the same fault, and answers with it.
        let revision = move || Python::attach(|py| Some(revision.bind(py).call0().ok()?.hash().ok()? as i64));
        Ok(Self(Arc::new(messor_http::KeptResponses::new(path_prefix, names, revision))))
    }

    fn take_repeats(&self) -> HashMap<u16, u64> {
        self.0.take_repeats()
    }
}

#[pyclass(frozen)]
pub struct Wire(Arc<Exchange>);

#[pymethods]
impl Wire {
    fn head<'py>(&self, py: Python<'py>) -> PyResult<(&str, Cow<'_, str>, &str, Bound<'py, PyDict>)> {
        let headers = PyDict::new(py);
        for (name, value) in self.0.headers() {
            headers.set_item(name.as_str(), String::from_utf8_lossy(value.as_bytes()))?;
        }
        Ok((self.0.method(), self.0.path(), self.0.query(), headers))
    }

    fn header_pairs(&self) -> Vec<(&[u8], &[u8])> {
        header_pairs(self.0.headers())
    }

    fn peer(&self) -> String {
        self.0.peer().to_string()
    }

    fn read(&self, limit: usize, seconds: f64) -> Operation {
        let exchange = self.0.clone();
        Operation::new(
            async move { exchange.read(limit, Duration::from_secs_f64(seconds)).await.map_err(raised) },
        )
    }

    fn respond(&self, status: u16, headers: &Bound<PyAny>, body: Option<PyBackedBytes>) -> PyResult<()> {
        self.0.respond(status, header_map(headers)?, body.map(Bytes::from_owner));
        Ok(())
    }

    fn write(&self, chunk: Option<PyBackedBytes>) -> Operation {
        let exchange = self.0.clone();
        Operation::new(async move {
            exchange.write(chunk.map(Bytes::from_owner)).await;
            Ok(())
        })
    }
}
