//! The exact Bayesian estimate of `value = prior + level + task + model + cell`.
//!
//! A cell with few samples borrows from its task and its model, and says how unsure it is.

/// Standard deviations: of one sample, and of each effect before any data.
pub(super) struct Spreads {
    pub noise: f64,
    pub level: f64,
    pub task: f64,
    pub model: f64,
    pub cell: f64,
}

/// An estimate and its standard deviation for each task and model.
pub(super) struct Table {
    models: usize,
    cells: Vec<(f32, f32)>,
}

impl Table {
    /// Fits `(task, model, value)` samples. `priors` has one value for each model.
    pub fn fit(
        tasks: usize,
        priors: &[f32],
        spreads: &Spreads,
        samples: impl Iterator<Item = (usize, usize, f32)>,
    ) -> Self {
        let models = priors.len();
        let mut sums = vec![(0.0, 0.0); tasks * models];
        for (task, model, value) in samples {
            let (count, sum) = &mut sums[task * models + model];
            (*count, *sum) = (*count + 1.0, *sum + f64::from(value - priors[model]));
        }
        let effects = |cell: usize| [0, 1 + cell / models, 1 + tasks + cell % models];
        let weight =
            |cell: usize| sums[cell].0 / (spreads.noise.powi(2) + sums[cell].0 * spreads.cell.powi(2));
        let average = |cell: usize| sums[cell].1 / f64::max(sums[cell].0, 1.0);
        let size = 1 + tasks + models;
        let (mut precision, mut evidence) = (vec![vec![0.0; size]; size], vec![0.0; size]);
        let prior_spreads =
            [vec![spreads.level], vec![spreads.task; tasks], vec![spreads.model; models]].concat();
        prior_spreads
            .iter()
            .enumerate()
            .for_each(|(effect, spread)| precision[effect][effect] = spread.powi(-2));
        for cell in 0..sums.len() {
            for effect in effects(cell) {
                evidence[effect] += weight(cell) * average(cell);
                effects(cell).iter().for_each(|&other| precision[effect][other] += weight(cell));
            }
        }
        let covariance = invert(precision);
        let estimates: Vec<f64> =
            covariance.iter().map(|row| row.iter().zip(&evidence).map(|(a, b)| a * b).sum()).collect();
        let cells = (0..sums.len()).map(|cell| {
            let borrowed: f64 = effects(cell).iter().map(|&effect| estimates[effect]).sum();
            let doubt: f64 =
                effects(cell).iter().flat_map(|&a| effects(cell).map(|b| covariance[a][b])).sum();
            let own = weight(cell) * spreads.cell.powi(2);
            let variance = (1.0 - own) * spreads.cell.powi(2) + (1.0 - own).powi(2) * doubt;
            (
                priors[cell % models] + (borrowed + own * (average(cell) - borrowed)) as f32,
                variance.sqrt() as f32,
            )
        });
        Self { models, cells: cells.collect() }
    }

    /// A task that came after the fit gets the row of an unknown one.
    pub fn get(&self, task: usize, model: usize) -> (f32, f32) {
        *self.cells.get(task * self.models + model).unwrap_or(&self.cells[model])
    }
}

/// Gauss-Jordan in place. The matrix is positive definite, so it needs no pivoting.
fn invert(mut matrix: Vec<Vec<f64>>) -> Vec<Vec<f64>> {
    for pivot in 0..matrix.len() {
        let mut row = std::mem::take(&mut matrix[pivot]);
        let scale = 1.0 / std::mem::replace(&mut row[pivot], 1.0);
        row.iter_mut().for_each(|value| *value *= scale);
        for other in matrix.iter_mut().filter(|other| !other.is_empty()) {
            let factor = std::mem::take(&mut other[pivot]);
            other.iter_mut().zip(&row).for_each(|(value, pivot_value)| *value -= factor * pivot_value);
        }
        matrix[pivot] = row;
    }
    matrix
}
