//! The router's state, and the events that it is folded from.

use super::dial::Dial;
use super::health::{Availability, Standing};
use super::history::{History, MAX_TASKS, Outcome};
use super::ladder::Ladders;
use super::predictor::{Predictor, Sample};
use super::slots::Trail;
use super::{Features, Profile};
use crate::Result;
use crate::store::{Journal, encode};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

const KEPT_EVENTS: u64 = 1 << 17;
const TRIM_EVERY: u64 = 1 << 12;
/// A forecast is trusted to judge a model's health after this many of its outcomes on the task type.
const FOUNDED_AFTER: u32 = 20;
const MOST_ROWS_BETWEEN_FITS: usize = 512;

/// What a router learns from. The order of fields is the stored format.
#[derive(Clone, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Event {
    /// How a model did on a prompt.
    Scored {
        at: f64,
        model: String,
        task: String,
        score: f32,
        input_tokens: Option<u32>,
        output_tokens: Option<u32>,
        answer: u64,
        /// Filled in by [`Router::record`], so that every process judges health alike.
        expected: f32,
        features: Features,
    },
    /// How long a model took to answer, or that it did not.
    Called { at: f64, model: String, latency: Option<f32> },
}

/// All that is known of one model's health.
#[derive(Clone, Default, Serialize)]
pub struct Health {
    /// Over all prompts.
    pub overall: Standing,
    /// By task type.
    pub tasks: FxHashMap<String, Standing>,
    /// By kind of context.
    pub kinds: FxHashMap<&'static str, Standing>,
    /// Whether it answers.
    pub availability: Availability,
}

pub(super) struct Fit {
    pub predictor: Predictor,
    pub samples: Vec<Sample>,
    pub usable: Vec<usize>,
    pub dial: Dial,
    /// Planned when first needed, and only while the samples' row numbers still hold.
    pub ladders: Option<Ladders>,
    pub rows: usize,
}

/// Chooses among a pool of models.
pub struct Router {
    pub(super) pool: Vec<Profile>,
    pub(super) quality: f32,
    pub(super) history: History,
    pub(super) fit: Option<Fit>,
    /// One for each model.
    pub health: Vec<Health>,
    pub(super) scored_since_choice: usize,
    journal: Arc<dyn Journal>,
    stream: String,
    position: Option<u64>,
    blank_trail: Trail,
    trails: FxHashMap<Option<String>, Trail>,
}

impl Router {
    /// A router whose events are kept under `name`. Nothing is read until it is used.
    pub fn new(
        journal: Arc<dyn Journal>,
        name: &str,
        pool: Vec<Profile>,
        quality: f32,
        slots: usize,
    ) -> Self {
        let tiers = pool.iter().map(|model| model.tier + 1).max().unwrap_or(1);
        Self {
            health: pool.iter().map(|_| Health::default()).collect(),
            pool,
            quality,
            history: History::default(),
            fit: None,
            scored_since_choice: 0,
            journal,
            stream: format!("routing {name}"),
            position: None,
            blank_trail: Trail::new(tiers, slots),
            trails: FxHashMap::default(),
        }
    }

    /// Folds in what any process has recorded since the last call.
    pub fn catch_up(&mut self) -> Result<()> {
        let (events, reached) = self.events_after(self.position.unwrap_or(0))?;
        self.position = Some(reached);
        events.into_iter().for_each(|event| self.fold(event));
        Ok(())
    }

    /// Stores an event and learns from it. If the store fails, this process still learns.
    pub fn record(&mut self, mut event: Event) -> Result<()> {
        if self.position.is_none() {
            self.catch_up().inspect_err(|_| self.fold(event.clone()))?;
        }
        if let Event::Scored { model, task, features, expected, .. } = &mut event
            && let Some(model) = self.index_of(model)
        {
            let task = self.history.task(task);
            // Judging health needs only a rough forecast, and fits are most of the cost of loading a table.
            let is_recent =
                |fit: &&Fit| self.history.total <= fit.rows + fit.rows.min(MOST_ROWS_BETWEEN_FITS);
            let forecast = match self.fit.as_ref().filter(is_recent) {
                Some(fit) => fit.predictor.forecast(features, task)[model],
                None => self.fitted().predictor.forecast(features, task)[model],
            };
            *expected = forecast.chance - forecast.doubt;
        }
        let encoded = encode(&event);
        self.journal
            .transact(&mut |transaction| transaction.append(&self.stream, &encoded))
            .inspect_err(|_| self.fold(event))?;
        self.catch_up()?;
        match self.position.and_then(|position| position.checked_sub(KEPT_EVENTS)) {
            Some(outdated) if outdated % TRIM_EVERY == 0 => self.journal.trim(&self.stream, outdated),
            _ => Ok(()),
        }
    }

    /// The latest events, oldest first.
    pub fn log(&self, count: u64) -> Result<Vec<Event>> {
        Ok(self.events_after(self.journal.position(&self.stream)?.saturating_sub(count))?.0)
    }

    fn events_after(&self, position: u64) -> Result<(Vec<Event>, u64)> {
        let mut events = Vec::new();
        let reached = self.journal.read(&self.stream, position, &mut |event| {
            events.push(rmp_serde::from_slice(event)?);
            Ok(())
        })?;
        Ok((events, reached))
    }

    /// The pheromones and slots of a task type, or of all together.
    pub fn trail(&self, task: Option<String>) -> &Trail {
        self.trails.get(&task).unwrap_or(&self.blank_trail)
    }

    /// Changes the share of the best model's quality to keep.
    pub fn set_quality(&mut self, quality: f32) {
        (self.quality, self.fit) = (quality, None);
    }

    /// The fit, made again when history has grown by an eighth.
    pub(super) fn fitted(&mut self) -> &mut Fit {
        let Self { pool, history, health, quality, fit, .. } = self;
        fit.take_if(|fit| history.total - fit.rows > (fit.rows / 8).min(MOST_ROWS_BETWEEN_FITS));
        fit.get_or_insert_with(|| {
            let (predictor, samples) = Predictor::fit(pool, history);
            let all_bad = health.iter().all(|health| health.overall.passed_over);
            let usable: Vec<usize> =
                (0..pool.len()).filter(|&model| all_bad || !health[model].overall.passed_over).collect();
            let dial = Dial::set(*quality, &samples, history, &usable, predictor.novelty);
            Fit { predictor, samples, usable, dial, ladders: None, rows: history.total }
        })
    }

    fn index_of(&self, name: &str) -> Option<usize> {
        self.pool.iter().position(|model| model.name == name)
    }

    fn fold(&mut self, event: Event) {
        match event {
            Event::Called { at, model, latency } => {
                if let Some(model) = self.index_of(&model) {
                    self.health[model].availability.update(at, latency);
                }
            }
            Event::Scored {
                model,
                task,
                score,
                input_tokens,
                output_tokens,
                answer,
                expected,
                features,
                ..
            } => {
                let Some(model) = self.index_of(&model) else { return };
                let outcome = Outcome { score, input_tokens, output_tokens, answer };
                let row = self.history.add(&features, &task, (model, self.pool.len()), outcome);
                self.scored_since_choice += 1;
                self.judge(model, &task, &features, (score, expected), row);
                self.lay_pheromone(model, task, &features, outcome);
            }
        }
    }

    fn judge(
        &mut self,
        model: usize,
        task: &str,
        features: &Features,
        (score, expected): (f32, f32),
        row: usize,
    ) {
        // When the other models are failing on the same prompts, it is the prompts that are hard.
        let peers = self
            .health
            .iter()
            .enumerate()
            .filter(|(other, _)| *other != model)
            .filter_map(|(_, health)| health.tasks.get(task));
        let peers_best =
            peers.filter(|peer| peer.last_row + 1 >= row).map(|peer| peer.average).reduce(f32::max);
        let expected = expected.min(peers_best.unwrap_or(1.0));
        let Health { overall, tasks, kinds, .. } = &mut self.health[model];
        if tasks.len() < MAX_TASKS && !tasks.contains_key(task) {
            tasks.insert(task.to_owned(), Standing::default());
        }
        let is_founded = tasks.get(task).is_some_and(|standing| standing.samples >= FOUNDED_AFTER);
        let (mut unusual, mut was_passed_over) = (Vec::new(), false);
        let mut update = |standing: &mut Standing, counts: bool| {
            was_passed_over |= standing.passed_over;
            unusual.extend(standing.update(score, counts.then_some(expected), row));
        };
        tasks.get_mut(task).into_iter().for_each(|standing| update(standing, is_founded));
        features.kind_names().for_each(|kind| update(kinds.entry(kind).or_default(), true));
        update(overall, is_founded);
        if !unusual.is_empty() {
            self.fit = None;
        }
        // A bad spell teaches the predictor nothing, so a model that recovers gets its traffic back.
        unusual
            .into_iter()
            .flatten()
            .chain(was_passed_over.then_some(row))
            .for_each(|row| self.history.forget(row, model));
    }

    fn lay_pheromone(&mut self, model: usize, task: String, features: &Features, outcome: Outcome) {
        let Profile { input_usd, output_usd, tier, .. } = self.pool[model];
        let cost = input_usd * outcome.input_tokens.unwrap_or(features.bytes / 4) as f32
            + output_usd * outcome.output_tokens.unwrap_or(0) as f32;
        for key in [None, Some(task)] {
            if self.trails.len() <= MAX_TASKS || self.trails.contains_key(&key) {
                self.trails.entry(key).or_insert_with(|| self.blank_trail.clone()).lay(
                    tier,
                    outcome.score,
                    cost,
                );
            }
        }
    }
}
