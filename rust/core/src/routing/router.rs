//! The router's state, folded from events.

use super::Profile;
use super::events::{Called, Event, Scored, Stream};
use super::fit::Fitter;
use super::health::Health;
use super::history::{History, Outcome};
use super::slots::{Trail, Trails};
use crate::Result;
use crate::store::Journal;
use std::sync::Arc;

const KEPT_OUTCOMES: u64 = 1 << 17;
const KEPT_CALLS: u64 = 1 << 13;

/// Chooses among a pool of models.
pub struct Router {
    pub(super) pool: Arc<[Profile]>,
    pub(super) history: History,
    pub(super) fitter: Fitter,
    /// One for each model.
    pub health: Vec<Health>,
    trails: Trails,
    outcomes: Stream,
    /// Kept apart, or calls that get no outcome would push what was learned out of the store.
    calls: Stream,
    has_read_outcomes: bool,
}

impl Router {
    /// A router whose events are kept under `name`. Nothing is read until it is used.
    pub fn new(
        journal: Arc<dyn Journal>,
        name: &str,
        pool: Arc<[Profile]>,
        quality: f32,
        slots: usize,
    ) -> Self {
        let tiers = pool.iter().map(|model| model.tier + 1).max().unwrap_or(1);
        Self {
            health: vec![Health::default(); pool.len()],
            fitter: Fitter::new(pool.clone(), quality),
            pool,
            history: History::default(),
            trails: Trails::new(tiers, slots),
            outcomes: Stream::new(journal.clone(), format!("routing {name}"), KEPT_OUTCOMES),
            calls: Stream::new(journal, format!("routed calls {name}"), KEPT_CALLS),
            has_read_outcomes: false,
        }
    }

    /// Folds in what any process has recorded since the last call.
    pub fn catch_up(&mut self) -> Result<()> {
        self.catch_up_on_outcomes()?;
        self.calls.unread()?.into_iter().for_each(|event| self.fold(event));
        Ok(())
    }

    /// Like [`Router::catch_up`], for what does not depend on availability.
    pub fn catch_up_on_outcomes(&mut self) -> Result<()> {
        self.outcomes.unread()?.into_iter().for_each(|event| self.fold(event));
        self.has_read_outcomes = true;
        Ok(())
    }

    /// Does ahead of time what the first choice would wait for.
    pub fn prepare(&mut self, plans_ladders: bool) {
        if plans_ladders {
            self.fitter.plan_ladders();
        }
        self.fitter.for_choice(&self.history);
    }

    /// Stores an outcome and learns from it. If the store fails, this process still learns.
    pub fn record_outcome(&mut self, mut scored: Scored) -> Result<()> {
        let read = if self.has_read_outcomes { Ok(()) } else { self.catch_up_on_outcomes() };
        if let Some(model) = self.index_of(&scored.model) {
            let (fit, task) = (self.fitter.current(&self.history), self.history.task(&scored.task));
            let forecast = fit.predictor.forecast(&scored.features, task)[model];
            scored.expected = forecast.chance - forecast.doubt;
        }
        let event = Event::Scored(scored);
        let stored = read.and_then(|()| self.outcomes.append(&event)).inspect_err(|_| self.fold(event));
        let learned = stored.and_then(|()| self.catch_up_on_outcomes());
        self.fitter.after_outcome(&self.history);
        learned
    }

    /// Stores a call, which the next [`Router::catch_up`] folds in. If the store fails, this process still learns.
    pub fn record_call(&mut self, called: Called) -> Result<()> {
        let event = Event::Called(called);
        self.calls.append(&event).inspect_err(|_| self.fold(event))
    }

    /// The latest events, oldest first.
    pub fn log(&self, count: u64) -> Result<Vec<Event>> {
        let mut events = [self.calls.latest(count)?, self.outcomes.latest(count)?].concat();
        events.sort_by(|one, other| one.at().total_cmp(&other.at()));
        Ok(events.split_off(events.len().saturating_sub(count as usize)))
    }

    /// The pheromones and slots of a task type, or of all together.
    pub fn trail(&self, task: Option<&str>) -> &Trail {
        self.trails.get(task)
    }

    /// Changes the share of the best model's quality to keep.
    pub fn set_quality(&mut self, quality: f32) {
        self.fitter.set_quality(quality);
    }

    fn index_of(&self, name: &str) -> Option<usize> {
        self.pool.iter().position(|model| model.name == name)
    }

    fn fold(&mut self, event: Event) {
        let (Event::Scored(Scored { model, .. }) | Event::Called(Called { model, .. })) = &event;
        let Some(model) = self.index_of(model) else { return };
        match event {
            Event::Called(called) => self.health[model].availability.update(called.at, called.latency),
            Event::Scored(scored) => self.learn(model, &scored),
        }
    }

    fn learn(&mut self, model: usize, scored: &Scored) {
        let Scored { score, input_tokens, output_tokens, answer, ref task, ref features, .. } = *scored;
        let outcome = Outcome { score, input_tokens, output_tokens, answer };
        let row = self.history.add(features, task, (model, self.pool.len()), outcome);
        self.judge(model, scored, row);
        let Profile { input_usd, output_usd, tier, .. } = self.pool[model];
        let cost = input_usd * input_tokens.unwrap_or(features.bytes / 4) as f32
            + output_usd * output_tokens.unwrap_or(0) as f32;
        self.trails.lay(task, tier, score, cost);
    }

    fn judge(&mut self, model: usize, scored: &Scored, row: usize) {
        // When the other models are failing on the same prompts, it is the prompts that are hard.
        let peers = self.health.iter().enumerate().filter(|(other, _)| *other != model);
        let peers_best =
            peers.filter_map(|(_, peer)| peer.recent_average(&scored.task, row)).reduce(f32::max);
        let verdict = self.health[model].update(scored, scored.expected.min(peers_best.unwrap_or(1.0)), row);
        // A bad spell teaches the predictor nothing, so a model that recovers gets its traffic back.
        verdict.unusual_rows.into_iter().for_each(|row| self.history.forget(row, model));
        if verdict.is_new {
            let all_bad = self.health.iter().all(|health| health.overall.passed_over);
            let is_usable = |&model: &usize| all_bad || !self.health[model].overall.passed_over;
            self.fitter.set_usable((0..self.pool.len()).filter(is_usable).collect());
        }
    }
}
