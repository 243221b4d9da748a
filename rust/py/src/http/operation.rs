//! Runs a Python coroutine as a Rust future. All that such a coroutine can await is an [`Operation`].

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyRuntimeError, PyStopIteration};
use pyo3::prelude::*;
use pyo3::types::{PyIterator, PyNone, iterator::PySendResult};
use std::pin::Pin;
use std::sync::Mutex;
use std::time::Duration;

type Outcome = PyResult<Py<PyAny>>;
type Work = Pin<Box<dyn Future<Output = Outcome> + Send>>;

/// Awaiting it yields it to [`run`], which does its work and leaves the outcome in it.
#[pyclass(frozen)]
pub struct Operation {
    work: Mutex<Option<Work>>,
    outcome: Mutex<Option<Outcome>>,
}

impl Operation {
    pub fn new<T: for<'py> IntoPyObject<'py>>(
        work: impl Future<Output = PyResult<T>> + Send + 'static,
    ) -> Self {
        let work = async { work.await.and_then(|value| Python::attach(|py| value.into_py_any(py))) };
        Self { work: Mutex::new(Some(Box::pin(work))), outcome: Mutex::new(None) }
    }
}

#[pymethods]
impl Operation {
    fn __await__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__(this: Py<Self>) -> PyResult<Py<Self>> {
        let outcome = this.get().outcome.lock().unwrap().take();
        outcome.map_or(Ok(this), |outcome| Err(PyStopIteration::new_err((outcome?,))))
    }
}

/// Closes its coroutine if it is dropped early, so that the coroutine's `finally` blocks run.
struct Unfinished(Option<Py<PyAny>>);

impl Drop for Unfinished {
    fn drop(&mut self) {
        if let Some(coroutine) = self.0.take() {
            Python::attach(|py| {
                let coroutine = coroutine.into_bound(py);
                if let Err(error) = coroutine.call_method0("close") {
                    error.write_unraisable(py, Some(&coroutine));
                }
            });
        }
    }
}

/// Runs the coroutine that `start` makes, and holds the GIL only while it is not waiting.
pub async fn run(start: impl FnOnce(Python) -> Outcome) {
    let mut unfinished = Unfinished(None);
    let mut awaited = Python::attach(|py| {
        let first = start(py).and_then(|coroutine| resume(py, coroutine, &mut unfinished));
        reported(py, first)
    });
    while let Some((operation, work)) = awaited {
        let outcome = work.await;
        *operation.get().outcome.lock().unwrap() = Some(outcome);
        awaited = Python::attach(|py| {
            operation.drop_ref(py);
            let coroutine = unfinished.0.take()?;
            reported(py, resume(py, coroutine, &mut unfinished))
        });
    }
}

type Awaited = Option<(Py<Operation>, Work)>;

fn resume(py: Python, coroutine: Py<PyAny>, unfinished: &mut Unfinished) -> PyResult<Awaited> {
    // SAFETY: `send` is `PyIter_Send`, which takes coroutines as well, and saves raising `StopIteration`.
    let step = unsafe { coroutine.bind(py).cast_unchecked::<PyIterator>() }.send(&PyNone::get(py))?;
    let PySendResult::Next(yielded) = step else { return Ok(None) };
    unfinished.0 = Some(coroutine);
    let operation = yielded.cast_into::<Operation>()?;
    let work = operation.get().work.lock().unwrap().take();
    Ok(Some((operation.unbind(), work.ok_or_else(|| PyRuntimeError::new_err("it was awaited already"))?)))
}

fn reported(py: Python, awaited: PyResult<Awaited>) -> Awaited {
    awaited.map_err(|error| error.write_unraisable(py, None)).ok()?
}

#[pyfunction]
pub fn sleep(seconds: f64) -> Operation {
    Operation::new(async move {
        tokio::time::sleep(Duration::from_secs_f64(seconds)).await;
        Ok(())
    })
}

#[pyfunction]
pub fn next_turn() -> Operation {
    Operation::new(async {
        tokio::task::yield_now().await;
        Ok(())
    })
}

#[pyfunction]
pub fn in_thread(work: Py<PyAny>) -> Operation {
    Operation::new(async {
        let thread = tokio::task::spawn_blocking(move || Python::attach(|py| work.call0(py)));
        thread.await.map_err(|error| PyRuntimeError::new_err(error.to_string()))?
    })
}
