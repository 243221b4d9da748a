use super::operation::{self, Operation};
use super::{header_map, header_pairs, raised};
use messor_http::{Bytes, Exchange};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyDict};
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

    fn run(&self, py: Python, handler: Py<PyAny>, grace_seconds: f64) {
        let handler = Arc::new(handler);
        let handle = move |exchange| {
            let handler = handler.clone();
            operation::run(move |py| handler.call1(py, (Wire(exchange),)))
        };
        py.detach(|| self.0.run(handle, Duration::from_secs_f64(grace_seconds)));
    }

    fn stop(&self) {
        self.0.stop();
    }
}

#[pyclass(frozen)]
pub struct Wire(Arc<Exchange>);

#[pymethods]
impl Wire {
    fn head<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(&str, std::borrow::Cow<'_, str>, &str, Bound<'py, PyDict>)> {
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
        Operation::new(async move {
            let body = exchange.read(limit, Duration::from_secs_f64(seconds)).await.map_err(raised)?;
            Ok(body.map(|body| Python::attach(|py| PyBytes::new(py, &body).unbind())))
        })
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
