use crate::boundary::{Data, detached, raised, to_python};
use messor_core::request::Key;
use messor_core::settings;
use messor_core::store::{self, Capacity, LocalEntries, LocalJournal, ValkeyEntries, ValkeyJournal, fork};
use pyo3::prelude::*;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

#[pyfunction]
pub fn home() -> PyResult<OsString> {
    settings::home().map(PathBuf::into_os_string).map_err(raised)
}

#[pyfunction]
pub fn load_settings(py: Python, home: PathBuf, folder: PathBuf) -> Data {
    to_python(py, &settings::load(&home, &folder).map_err(raised)?)
}

#[pyfunction]
pub fn before_fork(py: Python) {
    py.detach(fork::before);
}

#[pyfunction]
pub fn after_fork(in_child: bool) {
    fork::after(in_child);
}

#[pyclass(frozen)]
pub struct Server(Arc<store::Server>);

#[pymethods]
impl Server {
    #[new]
    fn new(url: &str) -> PyResult<Self> {
        store::Server::new(url).map(Self).map_err(raised)
    }

    fn id(&self) -> String {
        self.0.id()
    }

    fn try_again(&self) {
        self.0.try_again();
    }

    fn journal(&self, name: &str) -> Journal {
        Journal(Arc::new(ValkeyJournal::new(self.0.clone(), name)))
    }

    fn entries(&self, name: &str, max_bytes: i64, max_entries: i64) -> Entries {
        let capacity = Capacity { bytes: max_bytes, entries: max_entries };
        Entries(Box::new(ValkeyEntries::new(self.0.clone(), name, capacity)))
    }
}

#[pyclass(frozen)]
pub struct Journal(pub Arc<dyn store::Journal>);

#[pymethods]
impl Journal {
    #[new]
    fn new(home: PathBuf, name: &str, precious: bool) -> Self {
        Self(Arc::new(LocalJournal::new(&home, name, precious)))
    }

    fn get(&self, py: Python, table: &str, name: &str) -> PyResult<Option<Vec<u8>>> {
        detached(py, || self.0.get(table, name))
    }

    fn set(&self, py: Python, table: &str, name: &str, value: Option<&[u8]>) -> PyResult<()> {
        detached(py, || self.0.transact(&mut |transaction| transaction.set(table, name, value)))
    }

    fn records(&self, py: Python, table: &str) -> PyResult<Vec<(String, Vec<u8>)>> {
        detached(py, || self.0.list(table))
    }

    fn append(&self, py: Python, stream: &str, event: &[u8]) -> PyResult<()> {
        detached(py, || self.0.transact(&mut |transaction| transaction.append(stream, event)))
    }

    fn retry_postponed(&self, py: Python) -> PyResult<()> {
        detached(py, || {
            self.0.retry_postponed();
            Ok(())
        })
    }

    fn position(&self, py: Python, stream: &str) -> PyResult<u64> {
        detached(py, || self.0.position(stream))
    }
}

#[pyclass(frozen)]
pub struct Entries(Box<dyn store::Entries>);

#[pymethods]
impl Entries {
    #[new]
    fn new(home: PathBuf, name: &str, max_bytes: i64, max_entries: i64) -> Self {
        Self(Box::new(LocalEntries::new(&home, name, Capacity { bytes: max_bytes, entries: max_entries })))
    }

    fn get(&self, py: Python, key: Key, now: f64) -> PyResult<Option<Vec<u8>>> {
        detached(py, || self.0.get(&key, now))
    }

    fn put(&self, py: Python, key: Key, value: &[u8], now: f64, ttl: f64) -> PyResult<()> {
        detached(py, || self.0.put(&key, value, now, ttl))
    }

    fn remove(&self, py: Python, key: Key) -> PyResult<()> {
        detached(py, || self.0.remove(&key))
    }

    fn prune(&self, py: Python, now: f64) -> PyResult<i64> {
        detached(py, || self.0.prune(now))
    }

    fn contents<'py>(&self, py: Python<'py>, now: f64) -> Data<'py> {
        to_python(py, &detached(py, || self.0.contents(now))?)
    }

    fn claim(&self, py: Python, key: Key) -> PyResult<bool> {
        detached(py, || self.0.claim(&key))
    }

    fn release(&self, py: Python, key: Key) -> PyResult<()> {
        detached(py, || self.0.release(&key))
    }
}
