//! Pheromones, which divide worker slots among tiers.

use super::history::MAX_TASKS;
use super::{best_of, mean};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

const REMEMBERED: usize = 200;
const OUTCOMES_PER_CYCLE: usize = 10;
const EVAPORATION: f32 = 0.05;
/// A slot moves only when that narrows the gap to the fair shares by this much.
const HYSTERESIS: f32 = 1.5;

/// A trail for each task type, and one for all together.
pub(super) struct Trails {
    overall: Trail,
    by_task: FxHashMap<String, Trail>,
    blank: Trail,
}

impl Trails {
    pub fn new(tiers: usize, slots: usize) -> Self {
        let blank = Trail::new(tiers, slots);
        Self { overall: blank.clone(), by_task: FxHashMap::default(), blank }
    }

    pub fn get(&self, task: Option<&str>) -> &Trail {
        task.map_or(&self.overall, |task| self.by_task.get(task).unwrap_or(&self.blank))
    }

    pub fn lay(&mut self, task: &str, tier: usize, score: f32, cost: f32) {
        if self.by_task.len() < MAX_TASKS && !self.by_task.contains_key(task) {
            self.by_task.insert(task.to_owned(), self.blank.clone());
        }
        for trail in self.by_task.get_mut(task).into_iter().chain([&mut self.overall]) {
            trail.lay(tier, score, cost);
        }
    }
}

/// The trail that one task type's outcomes have laid.
#[derive(Clone)]
pub struct Trail {
    /// Each tier's share of the pheromone.
    pub weights: Vec<f32>,
    /// Each tier's slots: at least one, and together always the total.
    pub slots: Vec<usize>,
    outcomes: VecDeque<(usize, f32, f32)>,
    count: usize,
}

impl Trail {
    fn new(tiers: usize, total: usize) -> Self {
        let slots = (0..tiers).map(|tier| total / tiers + usize::from(tier < total % tiers)).collect();
        Self { weights: vec![1.0 / tiers as f32; tiers], slots, outcomes: VecDeque::new(), count: 0 }
    }

    fn lay(&mut self, tier: usize, score: f32, cost: f32) {
        self.outcomes.push_front((tier, score, cost));
        self.outcomes.truncate(REMEMBERED);
        self.count += 1;
        if self.count.is_multiple_of(OUTCOMES_PER_CYCLE) {
            self.weigh();
            self.move_a_slot();
        }
    }

    fn weigh(&mut self) {
        let usual_cost = mean(self.outcomes.iter().map(|outcome| outcome.2)) + 1e-6;
        self.weights.fill(1.0);
        for (age, &(tier, score, cost)) in self.outcomes.iter().enumerate() {
            self.weights[tier] +=
                (1.0 - EVAPORATION).powi((age / OUTCOMES_PER_CYCLE) as i32) * score * usual_cost
                    / (usual_cost + cost);
        }
        let total: f32 = self.weights.iter().sum();
        self.weights.iter_mut().for_each(|weight| *weight /= total);
    }

    fn move_a_slot(&mut self) {
        let tiers = 0..self.slots.len();
        let spare = (self.slots.iter().sum::<usize>() - tiers.len()) as f32;
        let lack = |tier: usize| 1.0 + self.weights[tier] * spare - self.slots[tier] as f32;
        let giver = best_of(tiers.clone().filter(|&tier| self.slots[tier] > 1), |tier| -lack(tier));
        if let (Some(giver), Some(taker)) = (giver, best_of(tiers, lack))
            && lack(taker) - lack(giver) > HYSTERESIS
        {
            // A large pool moves several at once, or it would take for ever to follow.
            let moved = ((lack(taker).min(-lack(giver)) / 4.0) as usize).max(1);
            self.slots[giver] -= moved;
            self.slots[taker] += moved;
        }
    }
}
