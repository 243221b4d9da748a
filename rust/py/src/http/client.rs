use super::operation::Operation;
use super::{header_map, header_pairs, raised};
use messor_http::{Bytes, Client, HeaderMap, Reply};
use pyo3::exceptions::PyConnectionError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;
use std::sync::{Arc, Mutex};

#[pyclass(frozen)]
pub struct HttpClient(Arc<Client>);

#[pymethods]
impl HttpClient {
    #[new]
    fn new() -> Self {
        Self(Arc::default())
    }

    fn open(
        &self,
        method: String,
        url: String,
        headers: &Bound<PyAny>,
        body: PyBackedBytes,
    ) -> PyResult<Operation> {
        let (client, headers) = (self.0.clone(), header_map(headers)?);
        Ok(Operation::new(async move {
            let reply = client.open(&method, &url, headers, Bytes::from_owner(body)).await.map_err(raised)?;
            let (status, headers) = (reply.status(), reply.headers().clone());
            Ok(HttpReply { status, headers, unread: Arc::new(Mutex::new(Some(reply))) })
        }))
    }
}

#[pyclass(frozen)]
pub struct HttpReply {
    #[pyo3(get)]
    status: u16,
    headers: HeaderMap,
    unread: Arc<Mutex<Option<Reply>>>,
}

#[pymethods]
impl HttpReply {
    #[getter]
    fn content_type(&self) -> &str {
        self.headers.get("content-type").and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    fn header_pairs(&self) -> Vec<(&[u8], &[u8])> {
        header_pairs(&self.headers)
    }

    fn read(&self, limit: usize) -> PyResult<Operation> {
        let mut reply = self.take()?;
        Ok(Operation::new(async move { reply.read(limit).await.map_err(raised) }))
    }

    fn chunk(&self) -> PyResult<Operation> {
        let (mut reply, unread) = (self.take()?, self.unread.clone());
        Ok(Operation::new(async move {
            let chunk = reply.chunk().await.map_err(raised)?;
            *unread.lock().unwrap() = Some(reply);
            Ok(chunk.map(|chunk| Python::attach(|py| PyBytes::new(py, &chunk).unbind())))
        }))
    }

    fn close(&self) {
        drop(self.take());
    }
}

impl HttpReply {
    fn take(&self) -> PyResult<Reply> {
        self.unread.lock().unwrap().take().ok_or_else(|| PyConnectionError::new_err("the reply is closed"))
    }
}
