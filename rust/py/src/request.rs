use crate::boundary::{detached, raised};
use messor_core::request::{self, Edits, Key, Lifetime};
use messor_core::tokens;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyDict};
use std::io::Write;
use std::sync::Arc;

/// Below this size, scanning takes less time than getting the GIL back from another thread.
const DETACH_BYTES: usize = 1 << 20;

#[pyfunction]
pub fn caller_scope(url: &str, headers: Vec<(Bound<PyBytes>, Bound<PyBytes>)>) -> Key {
    request::caller_scope(url, headers.iter().map(|(name, value)| (name.as_bytes(), value.as_bytes())))
}

#[pyfunction]
pub fn count_tokens(py: Python, text: &str) -> PyResult<usize> {
    detached(py, || Ok(tokens::count(text)))
}

#[pyfunction]
pub fn estimate_tokens(text: &str) -> usize {
    tokens::estimate(text)
}

#[pyclass(frozen)]
pub struct Request(pub Arc<request::Request>);

#[pymethods]
impl Request {
    #[new]
    fn new(py: Python, body: PyBackedBytes) -> PyResult<Self> {
        let size = body.len();
        let scan = || request::Request::scan(body);
        Ok(Self(Arc::new(if size < DETACH_BYTES { scan().map_err(raised)? } else { detached(py, scan)? })))
    }

    fn field(&self, name: &str) -> Option<&[u8]> {
        self.0.field(name)
    }

    fn options(&self) -> Vec<u8> {
        self.0.options()
    }

    fn key(&self, scope: Key, repeat: u64) -> Key {
        self.0.key(&scope, repeat)
    }

    fn rewording_key(&self, scope: Key) -> Option<Key> {
        self.0.rewording_key(&scope)
    }

    fn turn_keys(&self, scope: Key, earlier: usize) -> Vec<Key> {
        self.0.turn_keys(&scope, earlier)
    }

    fn answers(&self) -> Vec<(usize, usize)> {
        self.0.answers().into_iter().map(|span| (span.start, span.end)).collect()
    }

    fn task_text(&self) -> String {
        self.0.task_text()
    }

    fn latest_user_text(&self) -> String {
        self.0.latest_user_text()
    }

    fn text_behind_latest_call(&self) -> String {
        self.0.text_behind_latest_call()
    }

    fn called_tools(&self) -> Vec<String> {
        self.0.called_tools()
    }

    fn head_key(&self, scope: Key) -> Key {
        self.0.head_key(&scope)
    }

    #[getter]
    fn head_bytes(&self) -> usize {
        self.0.head().map_or(0, |block| block.prefix_bytes)
    }

    fn repeats(&self) -> (usize, bool) {
        let repeats = self.0.repeats();
        (repeats.streak, repeats.is_loop)
    }

    fn messages_hash(&self) -> u64 {
        self.0.messages_hash()
    }

    fn exchanges(&self) -> Vec<(&[u8], String)> {
        self.0
            .exchanges()
            .iter()
            .map(|exchange| (&self.0.body()[exchange.call.span.clone()], self.0.string_at(&exchange.result)))
            .collect()
    }

    fn latest_results(&self) -> Vec<(usize, String)> {
        let exchanges = self.0.exchanges().into_iter().enumerate();
        exchanges
            .filter(|(_, exchange)| exchange.is_latest)
            .map(|(index, exchange)| (index, self.0.string_at(&exchange.result)))
            .collect()
    }

    fn append_to_results(&self, additions: Vec<(usize, String)>) -> Vec<u8> {
        let (exchanges, mut edits) = (self.0.exchanges(), Edits::new(&self.0));
        for (index, text) in &additions {
            exchanges.get(*index).inspect(|exchange| edits.append_text(&exchange.result, text));
        }
        edits.pieces().concat()
    }

    fn markable_blocks(&self) -> Vec<usize> {
        (0..self.0.blocks.len()).filter(|&block| self.0.blocks[block].markable).collect()
    }

    fn has_reasoning(&self) -> bool {
        self.0.has_reasoning()
    }

    fn count_tokens(&self, py: Python) -> PyResult<usize> {
        detached(py, || Ok(self.0.count_tokens(tokens::count)))
    }

    #[pyo3(signature = (fields, marks = Vec::new(), text_type = "text"))]
    fn edit<'py>(
        &self,
        fields: &Bound<'py, PyDict>,
        marks: Vec<(usize, Bound<PyBytes>)>,
        text_type: &str,
    ) -> PyResult<Bound<'py, PyBytes>> {
        let mut edits = Edits::new(&self.0);
        marks.iter().for_each(|(block, member)| edits.mark(*block, member.as_bytes(), text_type));
        for (name, value) in fields {
            edits.set_field(name.extract()?, value.extract()?);
        }
        let pieces = edits.pieces();
        PyBytes::new_with(fields.py(), pieces.iter().map(|piece| piece.len()).sum(), |mut body| {
            Ok(pieces.iter().try_for_each(|piece| body.write_all(piece))?)
        })
    }

    #[getter]
    fn text_bytes(&self) -> usize {
        self.0.text_bytes()
    }

    #[getter]
    fn prompt_bytes(&self) -> usize {
        self.0.prompt_bytes()
    }

    #[getter]
    fn images(&self) -> usize {
        self.0.traits.images
    }

    #[getter]
    fn files(&self) -> usize {
        self.0.traits.files
    }

    #[getter]
    fn refers_outside(&self) -> bool {
        self.0.traits.refers_outside
    }

    #[getter]
    fn hosted_tools(&self) -> bool {
        self.0.traits.hosted_tools
    }

    #[getter]
    fn long_markers(&self) -> bool {
        self.0.traits.markers > 0 && self.0.blocks.iter().any(|block| block.marker == Some(Lifetime::Long))
    }

    #[getter]
    fn markers(&self) -> usize {
        self.0.traits.markers
    }
}
