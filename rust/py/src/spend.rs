use crate::boundary::{Data, detached, from_python, to_python};
use crate::store::Journal;
use messor_core::budget::{self, Amount, Charge, Limit, Need, Standing, Verdict};
use messor_core::ledger::{Dimension, Filter, Row};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

type Call = (f64, PyBackedStr, Vec<u64>, PyBackedStr, PyBackedStr, PyBackedStr, PyBackedStr);
type Reservation<'py> = (&'static str, Bound<'py, PyAny>, i64);

#[pyclass(frozen)]
pub struct Budgets(budget::Budgets);

#[pymethods]
impl Budgets {
    #[new]
    fn new(journal: &Journal) -> Self {
        Self(budget::Budgets::new(journal.0.clone()))
    }

    #[pyo3(signature = (call, limits, need, patient, outer_tools = Vec::new()))]
    fn reserve<'py>(
        &self,
        py: Python<'py>,
        call: Call,
        limits: Vec<(String, Option<i64>, Option<i64>)>,
        need: (i64, i64, i64, i64, i64, i64, bool, (i64, i64)),
        patient: bool,
        outer_tools: Vec<String>,
    ) -> PyResult<Option<Reservation<'py>>> {
        let (at, run, visits, tool, key, api, model) = call;
        let row =
            Row { at, run: &run, visits, tool: &tool, key: &key, api: &api, model: &model, ..Row::default() };
        let limits: Vec<_> =
            limits.into_iter().map(|(name, nanos, tokens)| (name, Limit { nanos, tokens })).collect();
        let (
            nanos,
            tokens,
            picos_per_output,
            tokens_per_output,
            least_output,
            most_output,
            priced,
            surcharge,
        ) = need;
        let need = Need {
            fixed: Amount { nanos, tokens },
            picos_per_output,
            tokens_per_output,
            least_output,
            most_output,
            priced,
            surcharge,
        };
        Ok(Some(match detached(py, || self.0.reserve(&row, &outer_tools, &limits, &need, patient))? {
            Verdict::Free => return Ok(None),
            Verdict::Held(hold, output) => ("held", to_python(py, &hold)?, output),
            Verdict::Wait(account) => ("wait", to_python(py, &account)?, 0),
            Verdict::Refused(account) => ("refused", to_python(py, &account)?, 0),
            Verdict::Unpriced(account) => ("unpriced", to_python(py, &account)?, 0),
        }))
    }

    fn settle<'py>(
        &self,
        py: Python<'py>,
        hold: Option<&str>,
        row: &[u8],
        spent: (i64, i64, i64),
        now: f64,
    ) -> Data<'py> {
        let (nanos, tokens, surcharge) = spent;
        let spent = Charge { amount: Amount { nanos, tokens }, surcharge };
        to_python(py, &detached(py, || self.0.settle(hold, row, spent, now))?)
    }

    fn restate(
        &self,
        py: Python,
        name: &str,
        nanos: Option<i64>,
        tokens: Option<i64>,
    ) -> PyResult<(Option<i64>, Option<i64>)> {
        detached(py, || self.0.restate(name, Limit { nanos, tokens }))
            .map(|limit| (limit.nanos, limit.tokens))
    }

    fn cancel(&self, py: Python, hold: &str) -> PyResult<()> {
        detached(py, || self.0.cancel(hold))
    }

    fn reap(&self, py: Python, now: f64) -> PyResult<bool> {
        detached(py, || self.0.reap(now))
    }

    fn standing<'py>(&self, py: Python<'py>) -> Data<'py> {
        to_python(py, &&*detached(py, || self.0.standing())?)
    }

    fn saw_standing(&self) -> bool {
        self.0.saw_standing()
    }

    fn covering<'py>(&self, py: Python<'py>, run: &str, now: f64) -> Data<'py> {
        to_python(py, &detached(py, || self.0.covering(run, now))?)
    }

    fn charge(&self, py: Python, run: &str, nanos: i64, tokens: i64, now: f64) -> PyResult<()> {
        detached(py, || self.0.charge(run, Amount { nanos, tokens }, now))
    }

    fn define(&self, py: Python, name: &str, budget: &Bound<PyAny>, now: f64) -> PyResult<()> {
        let budget: Option<Standing> = from_python(budget)?;
        detached(py, || self.0.define(name, budget.as_ref(), now))
    }

    fn account<'py>(&self, py: Python<'py>, name: &str, now: f64) -> Data<'py> {
        to_python(py, &detached(py, || self.0.account(name, now))?)
    }

    fn remove(&self, py: Python, name: &str) -> PyResult<()> {
        detached(py, || self.0.remove(name))
    }

    fn reset(&self, py: Python, name: &str) -> PyResult<()> {
        detached(py, || self.0.reset(name))
    }
}

#[pyfunction]
#[pyo3(signature = (journal, filter, last = None))]
pub fn ledger_rows(
    py: Python,
    journal: &Journal,
    filter: &Bound<PyAny>,
    last: Option<usize>,
) -> PyResult<Vec<Vec<u8>>> {
    let filter: Filter = from_python(filter)?;
    let mut rows = std::collections::VecDeque::new();
    detached(py, || {
        filter.read(&*journal.0, |_, event| {
            rows.push_back(event.to_vec());
            if last.is_some_and(|last| rows.len() > last) {
                rows.pop_front();
            }
        })
    })?;
    Ok(rows.into())
}

#[pyfunction]
pub fn ledger_totals(
    py: Python,
    journal: &Journal,
    filter: &Bound<PyAny>,
    dimensions: &Bound<PyAny>,
) -> PyResult<Vec<u8>> {
    let (filter, dimensions): (Filter, Vec<Dimension>) = (from_python(filter)?, from_python(dimensions)?);
    detached(py, || Ok(messor_core::store::encode(&filter.totals(&*journal.0, &dimensions)?)))
}

#[pyfunction]
pub fn ledger_hits(py: Python, journal: &Journal) -> PyResult<(i64, i64, i64)> {
    let statuses = detached(py, || Filter::default().totals(&*journal.0, &[Dimension::Status]))?.concat();
    let hits = statuses.iter().find(|status| status.name == "cached").cloned().unwrap_or_default();
    Ok((statuses.iter().map(|status| status.calls).sum(), hits.calls, hits.baseline))
}
