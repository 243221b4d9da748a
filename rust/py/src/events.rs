use messor_core::events::{Splitter, data};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

/// An event as it was sent, and its data.
type Event<'py> = (Bound<'py, PyBytes>, Bound<'py, PyBytes>);

#[pyclass]
pub struct EventSplitter(Splitter);

#[pymethods]
impl EventSplitter {
    #[new]
    fn new() -> Self {
        Self(Splitter::default())
    }

    fn feed<'py>(&mut self, py: Python<'py>, chunk: &[u8]) -> Vec<Event<'py>> {
        let mut events = Vec::new();
        self.0.feed(chunk, |event| events.push(with_data(py, event)));
        events
    }

    fn take_rest<'py>(&mut self, py: Python<'py>) -> Event<'py> {
        with_data(py, &self.0.take_rest())
    }
}

fn with_data<'py>(py: Python<'py>, event: &[u8]) -> Event<'py> {
    (PyBytes::new(py, event), PyBytes::new(py, &data(event)))
}
