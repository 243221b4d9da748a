//! The latest prompts and how each model did on them.

use super::Features;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use std::sync::Arc;

const WINDOW: usize = 8192;
/// Task types past this many share the estimates for an unknown one.
pub(super) const MAX_TASKS: usize = 128;
/// Outcomes of one prompt are joined if they arrive within this many prompts of each other.
const JOIN_WITHIN: usize = 64;

#[derive(Clone, Copy)]
pub(super) struct Outcome {
    pub score: f32,
    pub input_tokens: Option<u32>,
    pub output_tokens: Option<u32>,
    /// A hash of the answer, or 0.
    pub answer: u64,
}

#[derive(Clone)]
pub(super) struct Row {
    pub features: Features,
    pub task: usize,
    pub outcomes: Vec<Option<Outcome>>,
}

/// Copies share their rows, so a refit takes one in microseconds.
#[derive(Clone, Default)]
pub(super) struct History {
    pub rows: VecDeque<Arc<Row>>,
    /// How many rows there have ever been.
    pub total: usize,
    tasks: FxHashMap<String, usize>,
}

impl History {
    /// A task type's index. 0 stands for one that has not been seen.
    pub fn task(&self, name: &str) -> usize {
        self.tasks.get(name).copied().unwrap_or(0)
    }

    pub fn task_count(&self) -> usize {
        self.tasks.len() + 1
    }

    /// Records an outcome, and returns the number of its row.
    pub fn add(
        &mut self,
        features: &Features,
        task: &str,
        (model, models): (usize, usize),
        outcome: Outcome,
    ) -> usize {
        if self.tasks.len() < MAX_TASKS && !self.tasks.contains_key(task) {
            self.tasks.insert(task.to_owned(), self.tasks.len() + 1);
        }
        let task = self.task(task);
        let same_prompt = self
            .rows
            .iter()
            .rev()
            .take(JOIN_WITHIN)
            .position(|row| row.features.key == features.key && row.task == task);
        let age = same_prompt
            .filter(|age| self.rows[self.rows.len() - 1 - age].outcomes[model].is_none())
            .unwrap_or_else(|| {
                if self.rows.len() == WINDOW {
                    self.rows.pop_front();
                }
                self.rows.push_back(Arc::new(Row {
                    features: features.clone(),
                    task,
                    outcomes: vec![None; models],
                }));
                self.total += 1;
                0
            });
        let index = self.rows.len() - 1 - age;
        Arc::make_mut(&mut self.rows[index]).outcomes[model] = Some(outcome);
        self.total - 1 - age
    }

    pub fn forget(&mut self, row: usize, model: usize) {
        if let Some(index) = (row + self.rows.len()).checked_sub(self.total) {
            Arc::make_mut(&mut self.rows[index]).outcomes[model] = None;
        }
    }
}

impl Row {
    pub fn known(&self) -> impl Iterator<Item = (usize, Outcome)> {
        self.outcomes.iter().enumerate().filter_map(|(model, outcome)| Some((model, (*outcome)?)))
    }
}
