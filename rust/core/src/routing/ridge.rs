//! Ridge regression from a prompt's words and shape to several values at once.

use super::Features;
use super::features::{BUCKETS, SHAPES};
use super::history::History;

const STEPS: usize = 14;
/// Shapes are scaled up beside words, so that their weights are penalised less.
const SHAPE_SCALE: f32 = 1.5;

/// The rows of the weights: shapes for all tasks, shapes for each task, then words.
/// Only words that were seen get a row, so a small fit is quick.
pub(super) struct Vocabulary {
    slots: Vec<u16>,
    size: usize,
    /// The usual shape of all prompts, then of each task's.
    centres: Vec<[f32; SHAPES]>,
}

/// A prompt as the sparse input of a fit.
pub(super) struct Input {
    shape: [f32; SHAPES],
    task: usize,
    slots: Vec<u16>,
    word_value: f32,
}

/// One column of weights for each value.
pub(super) struct Weights {
    columns: usize,
    values: Vec<f32>,
}

impl Vocabulary {
    pub fn new(history: &History) -> Self {
        let tasks = history.task_count();
        let (mut slots, mut size) = (vec![0; BUCKETS], SHAPES * (1 + tasks));
        let (mut centres, mut counts) = (vec![[0.0; SHAPES]; tasks], vec![0.0f32; tasks]);
        for row in &history.rows {
            for task in std::iter::once(0).chain((row.task != 0).then_some(row.task)) {
                add_scaled(&mut centres[task], &row.features.shape(), 1.0);
                counts[task] += 1.0;
            }
            for bucket in row.features.buckets() {
                if slots[bucket] == 0 {
                    slots[bucket] = size as u16;
                    size += 1;
                }
            }
        }
        for (centre, count) in centres.iter_mut().zip(counts) {
            *centre = centre.map(|sum| sum / count.max(1.0));
        }
        Self { slots, size, centres }
    }

    /// A task that came after the fit counts as an unknown one.
    pub fn input(&self, prompt: &Features, task: usize) -> Input {
        let task = if task < self.centres.len() { task } else { 0 };
        let mut shape = prompt.shape();
        add_scaled(&mut shape, &self.centres[task], -1.0);
        let shape = shape.map(|value| SHAPE_SCALE * value);
        let mut slots = Vec::with_capacity(prompt.buckets().len());
        slots.extend(prompt.buckets().map(|bucket| self.slots[bucket]).filter(|&slot| slot != 0));
        Input { shape, task, slots, word_value: (prompt.buckets().len().max(1) as f32).sqrt().recip() }
    }
}

impl Weights {
    /// Fits by conjugate gradients. A target of NaN is missing. There is one penalty for each column.
    pub fn fit(vocabulary: &Vocabulary, samples: &[(&Input, &[f32])], penalties: &[f32]) -> Self {
        let columns = penalties.len();
        let zero = || Self { columns, values: vec![0.0; vocabulary.size * columns] };
        let (mut weights, mut residual) = (zero(), zero());
        let mut scratch = vec![0.0; columns];
        for (input, targets) in samples {
            scratch
                .iter_mut()
                .zip(*targets)
                .for_each(|(value, target)| *value = if target.is_nan() { 0.0 } else { *target });
            residual.scatter(input, &scratch);
        }
        let mut direction = Self { columns, values: residual.values.clone() };
        let mut error = residual.dot(&residual);
        let ratios = |above: &[f32], below: &[f32]| -> Vec<f32> {
            above.iter().zip(below).map(|(a, b)| a / (b + 1e-20)).collect()
        };
        for _ in 0..STEPS {
            let mut curvature = zero();
            curvature.blend(&direction, |column, _, step| penalties[column] * step);
            for (input, targets) in samples {
                direction.apply(input, &mut scratch);
                scratch
                    .iter_mut()
                    .zip(*targets)
                    .filter(|(_, target)| target.is_nan())
                    .for_each(|(value, _)| *value = 0.0);
                curvature.scatter(input, &scratch);
            }
            let lengths = ratios(&error, &direction.dot(&curvature));
            weights.blend(&direction, |column, weight, step| weight + lengths[column] * step);
            residual.blend(&curvature, |column, left, change| left - lengths[column] * change);
            let earlier = std::mem::replace(&mut error, residual.dot(&residual));
            let momentum = ratios(&error, &earlier);
            direction.blend(&residual, |column, step, left| left + momentum[column] * step);
        }
        weights
    }

    /// Writes one value for each column.
    pub fn apply(&self, input: &Input, values: &mut [f32]) {
        values.fill(0.0);
        input
            .entries()
            .for_each(|(slot, scale)| add_scaled(values, &self.values[slot * self.columns..], scale));
    }

    /// Replaces each weight with `combine(column, own, other's)`.
    pub fn blend(&mut self, other: &Self, combine: impl Fn(usize, f32, f32) -> f32) {
        for (own, theirs) in
            self.values.chunks_exact_mut(self.columns).zip(other.values.chunks_exact(self.columns))
        {
            own.iter_mut()
                .zip(theirs)
                .enumerate()
                .for_each(|(column, (own, theirs))| *own = combine(column, *own, *theirs));
        }
    }

    fn scatter(&mut self, input: &Input, values: &[f32]) {
        input
            .entries()
            .for_each(|(slot, scale)| add_scaled(&mut self.values[slot * self.columns..], values, scale));
    }

    fn dot(&self, other: &Self) -> Vec<f32> {
        let mut sums = vec![0.0; self.columns];
        for (own, theirs) in
            self.values.chunks_exact(self.columns).zip(other.values.chunks_exact(self.columns))
        {
            sums.iter_mut().zip(own.iter().zip(theirs)).for_each(|(sum, (a, b))| *sum += a * b);
        }
        sums
    }
}

impl Input {
    fn entries(&self) -> impl Iterator<Item = (usize, f32)> {
        let shape_at = |first: usize| (first..).zip(self.shape);
        let words = self.slots.iter().map(|&slot| (usize::from(slot), self.word_value));
        shape_at(0).chain(shape_at(SHAPES * (1 + self.task))).chain(words)
    }
}

fn add_scaled(sums: &mut [f32], values: &[f32], scale: f32) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += scale * value);
}
