use crate::boundary::from_python;
use crate::request::Request;
use messor_core::prompt_cache::{Breaks, Hints, Plan, Rules, lane};
use messor_core::request::{Key, Lifetime};
use pyo3::prelude::*;
use std::path::PathBuf;
use std::sync::Arc;

#[pyclass(frozen)]
pub struct CacheRules(Rules);

#[pymethods]
impl CacheRules {
    #[new]
    fn new(rules: &Bound<PyAny>) -> PyResult<Self> {
        from_python(rules).map(Self)
    }
}

#[pyclass(frozen)]
pub struct PromptCache {
    hints: Arc<Hints>,
    breaks: Breaks,
}

#[pymethods]
impl PromptCache {
    #[new]
    fn new(home: PathBuf) -> Self {
        Self { hints: Arc::new(Hints::new(&home)), breaks: Breaks::default() }
    }

    fn plan(
        &self,
        request: Py<Request>,
        rules: Py<CacheRules>,
        scope: Key,
        model: &str,
        now: f64,
        may_mark: bool,
    ) -> Option<CachePlan> {
        let lane = lane(&scope, model);
        let plan = Plan::new(&self.hints, &request.get().0, &rules.get().0, lane, now as u32, may_mark)?;
        Some(CachePlan { plan, request, rules, lane, now: now as u32 })
    }

    fn learn(&self, plan: &CachePlan, tokens: u32, cached: bool) -> Option<(String, usize)> {
        let CachePlan { plan, request, rules, lane, now } = plan;
        let (request, rules) = (&request.get().0, &rules.get().0);
        plan.learn(&self.hints, request, rules, *now, tokens, cached);
        self.breaks.check(request, plan, rules, *lane, *now).map(|found| (found.cause, found.lost_bytes))
    }
}

#[pyclass(frozen)]
pub struct CachePlan {
    plan: Plan,
    request: Py<Request>,
    rules: Py<CacheRules>,
    lane: u64,
    now: u32,
}

#[pymethods]
impl CachePlan {
    #[getter]
    fn markers(&self) -> Vec<(usize, bool)> {
        self.plan.markers.iter().map(|&(block, lifetime)| (block, lifetime == Lifetime::Long)).collect()
    }

    #[getter]
    fn reasons(&self) -> Vec<String> {
        self.plan.reasons()
    }

    #[getter]
    fn end_is_wasted(&self) -> bool {
        self.plan.end_is_wasted
    }

    #[getter]
    fn routing_key(&self) -> u64 {
        self.plan.routing_key
    }

    #[getter]
    fn warm_bytes(&self) -> usize {
        self.plan.warm_bytes
    }

    #[getter]
    fn callers_bytes(&self) -> usize {
        self.plan.callers_bytes
    }

    #[getter]
    fn rescued(&self) -> bool {
        self.plan.rescued
    }

    #[getter]
    fn known_bytes(&self) -> usize {
        self.plan.known_bytes
    }

    #[getter]
    fn known_tokens(&self) -> u32 {
        self.plan.known_tokens
    }
}
