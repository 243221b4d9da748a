use crate::boundary::{Data, detached, from_python, to_python};
use crate::store::Journal;
use messor_core::errors::{self, fp2};
use messor_core::safety::{self, Counts, Policy};
use messor_core::trails::{self, Publication, Question, Report};
use pyo3::prelude::*;
use pyo3::types::PyString;

type Text<'a, 'py> = &'a Bound<'py, PyString>;

#[pyfunction]
pub fn fingerprint(py: Python, log: Text) -> PyResult<String> {
    let log = log.to_string_lossy();
    detached(py, || Ok(errors::diagnose_failure(&log).signature.fingerprint()))
}

#[pyfunction]
pub fn protocol_key(line: Text) -> String {
    fp2::key(&line.to_string_lossy())
}

#[pyfunction]
pub fn find_error<'py>(py: Python<'py>, log: Text, must_find: bool) -> Data<'py> {
    let log = log.to_string_lossy();
    let found = detached(py, || Ok(trails::find_error(&log, must_find)))?;
    let described = found.map(|found| {
        serde_json::json!({
            "text": found.text, "error_type": found.error_type, "line_index": found.line_index,
            "fingerprint": found.signature.fingerprint(), "is_specific": found.signature.is_specific(),
        })
    });
    to_python(py, &described)
}

#[pyfunction]
pub fn redact(py: Python, text: Text) -> PyResult<String> {
    let text = text.to_string_lossy();
    detached(py, || Ok(safety::redact(&text, Policy::default(), &mut Counts::new()).into_owned()))
}

#[pyfunction]
pub fn instructs_a_model(prose: Text) -> bool {
    safety::screen(&prose.to_string_lossy()).is_some()
}

#[pyfunction]
pub fn assess_commands(py: Python, commands: Vec<String>) -> Data {
    to_python(py, &safety::assess(commands.iter().map(String::as_str)))
}

#[pyclass(frozen)]
pub struct PreparedTrail(trails::Prepared);

#[pymethods]
impl PreparedTrail {
    #[new]
    fn new(py: Python, json: &[u8]) -> PyResult<Self> {
        detached(py, || trails::Prepared::new(json)).map(Self)
    }

    fn json(&self) -> Vec<u8> {
        self.0.json().into_bytes()
    }

    fn commands(&self) -> Vec<String> {
        self.0.commands()
    }

    fn answers(&self, log: &str) -> bool {
        self.0.answers(log)
    }

    #[getter]
    fn key(&self) -> &str {
        &self.0.fp2
    }

    #[getter]
    fn redactions(&self) -> Counts {
        self.0.redactions.clone()
    }

    #[getter]
    fn rejections(&self) -> Vec<&'static str> {
        self.0.rejections.clone()
    }
}

#[pyclass(frozen)]
pub struct TrailStore(trails::Trails);

#[pymethods]
impl TrailStore {
    #[new]
    fn new(journal: &Journal) -> Self {
        Self(trails::Trails::new(journal.0.clone()))
    }

    fn publish(
        &self,
        py: Python,
        trails: Vec<(Py<PreparedTrail>, Bound<PyAny>)>,
        now: f64,
    ) -> PyResult<Vec<Vec<u8>>> {
        let trails = trails
            .iter()
            .map(|(trail, publication)| Ok((&trail.get().0, from_python::<Publication>(publication)?)))
            .collect::<PyResult<Vec<_>>>()?;
        detached(py, || self.0.publish(&trails, now))
    }

    fn search(&self, py: Python, log: Text, question: &Bound<PyAny>, now: f64) -> PyResult<Vec<u8>> {
        let (log, question): (_, Question) = (log.to_string_lossy(), from_python(question)?);
        detached(py, || self.0.search(&log, &question, now))
    }

    fn by_key(&self, py: Python, key: &str, now: f64) -> PyResult<Vec<u8>> {
        detached(py, || self.0.by_fp2(key, now))
    }

    fn get(&self, py: Python, id: &str, now: f64) -> PyResult<Option<Vec<u8>>> {
        detached(py, || self.0.get(id, now))
    }

    fn report(&self, py: Python, reports: &Bound<PyAny>, now: f64) -> PyResult<Vec<Option<(bool, f64)>>> {
        let reports: Vec<(String, Report)> = from_python(reports)?;
        detached(py, || self.0.report(&reports, now))
    }

    fn withdraw(&self, py: Python, id: &str, agent: Option<&str>) -> PyResult<Option<bool>> {
        detached(py, || self.0.withdraw(id, agent))
    }

    fn feed(
        &self,
        py: Python,
        cursor: Option<u64>,
        limit: usize,
        category: Option<&str>,
        runtime: Option<&str>,
        now: f64,
    ) -> PyResult<(Vec<u8>, Option<u64>)> {
        detached(py, || self.0.feed(cursor, limit, (category, runtime), now))
    }

    fn revision(&self, py: Python) -> PyResult<u64> {
        detached(py, || self.0.revision())
    }

    fn count(&self, py: Python) -> PyResult<usize> {
        detached(py, || self.0.count())
    }
}
