//! Each model's chance of success and cost for a prompt.
//!
//! A table by task type and model carries most of the signal. Words and shapes adjust it, through two
//! ridge fits on alternate prompts: each judges the other's half, which sets how far they are trusted.
//! In cross-validation, nearest neighbours, bigrams, online logistic regression, weighting rare words,
//! and the answers' length or agreement as further targets did no better.

use super::history::{History, Outcome, Row};
use super::ridge::{Input, Vocabulary, Weights};
use super::table::{Spreads, Table};
use super::{Features, Profile, logistic, logit, mean};

const PRIOR_CHANCE: f32 = 0.7;
const PRIOR_PER_LOG_PRICE: f32 = 0.045;
const PRIOR_OUTPUT_TOKENS: f32 = 200.0;
const SCORE_SPREADS: Spreads = Spreads { noise: 0.4, level: 0.2, task: 0.15, model: 0.08, cell: 0.1 };
const LOG_OUTPUT_SPREADS: Spreads = Spreads { noise: 0.6, level: 2.0, task: 0.5, model: 0.4, cell: 0.2 };
const OWN_PENALTY: f32 = 50.0;
const SHARED_PENALTY: f32 = 2.5;
const OUTPUT_PENALTY: f32 = 1.5;
/// The prior mean and spread of the factors that turn a model's own and the shared word effects into log odds.
const GAINS: [(f32, f32); 2] = [(5.0, 15.0), (5.0, 3.0)];
/// The wording's effort signal has half its say left after this many prompts.
const EFFORT_FADES_AFTER: f32 = 30.0;
/// A table flatters the models that were lucky on its own rows, so each of these folds is judged by the others'.
const FOLDS: usize = 8;
/// With fewer prompts than this, as many are imagined, from trivial to hard.
const IMAGINED: usize = 16;

/// What is expected of one model on one prompt.
#[derive(Clone, Copy, Default, serde::Serialize)]
pub struct Forecast {
    /// Its expected score.
    pub chance: f32,
    /// The standard deviation of that estimate.
    pub doubt: f32,
    /// Its expected cost in millionths of a dollar.
    pub cost: f32,
    /// The part of that which is input.
    pub input_cost: f32,
}

/// A past or imagined prompt, with forecasts that were made without its own scores.
pub(super) struct Sample<'a> {
    pub row: Option<&'a Row>,
    pub forecasts: Vec<Forecast>,
}

impl Sample<'_> {
    /// Its outcomes, if every one of these models has one.
    pub fn outcomes(&self, models: &[usize]) -> Option<&[Option<Outcome>]> {
        let outcomes = &self.row?.outcomes;
        models.iter().all(|&model| outcomes[model].is_some()).then_some(outcomes)
    }

    /// Each model's real score if all of these models have one, or else its forecast.
    pub fn scores(&self, models: &[usize]) -> Vec<f32> {
        let outcomes = self.outcomes(models);
        let real = |model: usize| Some(outcomes?[model]?.score);
        (0..self.forecasts.len()).map(|model| real(model).unwrap_or(self.forecasts[model].chance)).collect()
    }
}

pub(super) struct Predictor {
    prices: Vec<(f32, f32)>,
    chances: Table,
    log_outputs: Table,
    vocabulary: Vocabulary,
    /// A column for each model, then one for all models' success and one for the answer's length.
    weights: Weights,
    gains: [f32; 2],
    tokens_per_byte: Vec<f32>,
    output_factors: Vec<f32>,
    /// From 1 with no history towards 0.
    pub novelty: f32,
}

impl Predictor {
    pub fn fit<'a>(pool: &[Profile], history: &'a History) -> (Self, Vec<Sample<'a>>) {
        let rows = &history.rows;
        let (chances, log_outputs) = (fit_chances(pool, history, None), fit_log_outputs(pool.len(), history));
        let vocabulary = Vocabulary::new(history);
        let targets: Vec<Vec<f32>> = rows.iter().map(|row| targets(row, &chances, &log_outputs)).collect();
        let (weights, effects) = fit_weights(pool.len(), history, &vocabulary, &targets);
        let outcomes: usize = rows.iter().map(|row| row.known().count()).sum();

        let ratio = |prior: (f32, f32), pairs: &mut dyn Iterator<Item = (f32, f32)>| {
            let (above, below) = pairs.fold(prior, |(above, below), pair| (above + pair.0, below + pair.1));
            above / below
        };
        let tokens_per_byte = |model: usize| {
            ratio(
                (250.0, 1000.0),
                &mut rows.iter().filter_map(|row| {
                    Some((row.outcomes[model]?.input_tokens? as f32, row.features.bytes as f32))
                }),
            )
        };
        let output_factor = |model: usize| {
            let expected = |row: &Row, effects: &[f32]| {
                (log_outputs.get(row.task, model).0 + effects[pool.len() + 1]).exp()
            };
            let mut pairs = rows.iter().zip(&effects).filter_map(|(row, effects)| {
                Some((row.outcomes[model]?.output_tokens? as f32, expected(row, effects)))
            });
            ratio((PRIOR_OUTPUT_TOKENS, PRIOR_OUTPUT_TOKENS), &mut pairs)
        };
        let predictor = Self {
            prices: pool.iter().map(|model| (model.input_usd, model.output_usd)).collect(),
            gains: fit_gains(history, &effects, &chances),
            tokens_per_byte: (0..pool.len()).map(tokens_per_byte).collect(),
            output_factors: (0..pool.len()).map(output_factor).collect(),
            novelty: 1.0 / (1.0 + (outcomes as f32 / EFFORT_FADES_AFTER).powi(2)),
            chances,
            log_outputs,
            vocabulary,
            weights,
        };
        let samples = predictor.samples(pool, history, &effects);
        (predictor, samples)
    }

    pub fn forecast(&self, features: &Features, task: usize) -> Vec<Forecast> {
        let mut effects = vec![0.0; self.prices.len() + 2];
        self.weights.apply(&self.vocabulary.input(features, task), &mut effects);
        self.forecast_by(&self.chances, features, task, &effects)
    }

    fn forecast_by(
        &self,
        chances: &Table,
        features: &Features,
        task: usize,
        effects: &[f32],
    ) -> Vec<Forecast> {
        let (shared, longer) = (effects[self.prices.len()], effects[self.prices.len() + 1]);
        let failure_factor = 1.0 + self.novelty * ((2.0 * features.effort).powi(2).min(2.0) - 1.0);
        let forecast = |(model, &(input_usd, output_usd)): (usize, &(f32, f32))| {
            let (usual, doubt) = chances.get(task, model);
            let learned =
                logistic(usual_odds(usual) + self.gains[0] * effects[model] + self.gains[1] * shared);
            let output = self.output_factors[model] * (self.log_outputs.get(task, model).0 + longer).exp();
            let input_cost = input_usd * self.tokens_per_byte[model] * features.bytes as f32;
            Forecast {
                chance: (1.0 - (1.0 - learned) * failure_factor).clamp(0.005, 0.995),
                doubt,
                cost: input_cost + output_usd * output,
                input_cost,
            }
        };
        self.prices.iter().enumerate().map(forecast).collect()
    }

    fn samples<'a>(&self, pool: &[Profile], history: &'a History, effects: &[Vec<f32>]) -> Vec<Sample<'a>> {
        let tables: Vec<Table> = (0..FOLDS).map(|fold| fit_chances(pool, history, Some(fold))).collect();
        let real = history.rows.iter().enumerate().map(|(index, row)| Sample {
            row: Some(row),
            forecasts: self.forecast_by(&tables[index % FOLDS], &row.features, row.task, &effects[index]),
        });
        let imagined = (0..if history.rows.len() < IMAGINED { IMAGINED } else { 0 }).map(|step| {
            let features = Features::imagined((step + 1) as f32 / IMAGINED as f32);
            Sample {
                row: None,
                forecasts: self.forecast_by(&self.chances, &features, 0, &vec![0.0; pool.len() + 2]),
            }
        });
        real.chain(imagined).collect()
    }
}

/// Before any outcome, a dearer model is taken to be a little better.
fn fit_chances(pool: &[Profile], history: &History, without_fold: Option<usize>) -> Table {
    let log_prices = || pool.iter().map(|model| (model.input_usd + model.output_usd + 0.01).ln());
    let typical = mean(log_prices());
    let priors: Vec<f32> =
        log_prices().map(|price| PRIOR_CHANCE + PRIOR_PER_LOG_PRICE * (price - typical)).collect();
    let rows = history.rows.iter().enumerate().filter(|(index, _)| Some(index % FOLDS) != without_fold);
    let scores =
        rows.flat_map(|(_, row)| row.known().map(|(model, outcome)| (row.task, model, outcome.score)));
    Table::fit(history.task_count(), &priors, &SCORE_SPREADS, scores)
}

fn fit_log_outputs(models: usize, history: &History) -> Table {
    let outputs = history.rows.iter().flat_map(|row| {
        row.known()
            .filter_map(|(model, outcome)| Some((row.task, model, (outcome.output_tokens? as f32).ln_1p())))
    });
    Table::fit(history.task_count(), &vec![PRIOR_OUTPUT_TOKENS.ln(); models], &LOG_OUTPUT_SPREADS, outputs)
}

/// The weights, and their effects on each row as fitted on the other half of the rows.
fn fit_weights(
    models: usize,
    history: &History,
    vocabulary: &Vocabulary,
    targets: &[Vec<f32>],
) -> (Weights, Vec<Vec<f32>>) {
    let rows = &history.rows;
    let inputs: Vec<Input> = rows.iter().map(|row| vocabulary.input(&row.features, row.task)).collect();
    let penalties = [vec![OWN_PENALTY; models], vec![SHARED_PENALTY, OUTPUT_PENALTY]].concat();
    // Halves go by prompt, so that a repeated prompt does not vouch for itself.
    let half_of = |index: usize| rows[index].features.key as usize % 2;
    let [mut weights, other] = [0, 1].map(|half| {
        let samples = (0..rows.len())
            .filter(|&index| half_of(index) == half)
            .map(|index| (&inputs[index], &targets[index][..]));
        Weights::fit(vocabulary, &samples.collect::<Vec<_>>(), &penalties)
    });
    let mut effects = vec![vec![0.0; penalties.len()]; rows.len()];
    for (index, effects) in effects.iter_mut().enumerate() {
        [&other, &weights][half_of(index)].apply(&inputs[index], effects);
    }
    weights.blend(&other, |_, one, other| (one + other) / 2.0);
    (weights, effects)
}

fn usual_odds(chance: f32) -> f32 {
    logit(chance.clamp(0.01, 0.99))
}

/// What the tables leave unexplained: by model, for all models together, and in the answer's length.
fn targets(row: &Row, chances: &Table, log_outputs: &Table) -> Vec<f32> {
    let miss = |model: usize| {
        row.outcomes[model].map_or(f32::NAN, |outcome| outcome.score - chances.get(row.task, model).0)
    };
    let longer = row.known().filter_map(|(model, outcome)| {
        Some((outcome.output_tokens? as f32).ln_1p() - log_outputs.get(row.task, model).0)
    });
    let (count, longer): (usize, Vec<f32>) = (row.known().count(), longer.collect());
    let shared = row.known().map(|(model, _)| miss(model)).sum::<f32>() / count as f32;
    let own = (0..row.outcomes.len()).map(|model| miss(model) - if count > 1 { shared } else { 0.0 });
    own.chain([shared, longer.iter().sum::<f32>() / longer.len() as f32]).collect()
}

/// Logistic regression on the two kinds of word effect, one Newton step at a time for each.
fn fit_gains(history: &History, effects: &[Vec<f32>], chances: &Table) -> [f32; 2] {
    let samples: Vec<(f32, [f32; 2], f32)> = (history.rows.iter().zip(effects))
        .flat_map(|(row, effects)| {
            let shared = effects[row.outcomes.len()];
            row.known().map(move |(model, outcome)| {
                (usual_odds(chances.get(row.task, model).0), [effects[model], shared], outcome.score)
            })
        })
        .collect();
    let mut gains = GAINS.map(|(prior, _)| prior);
    for which in [1, 0].repeat(5) {
        let (prior, spread) = GAINS[which];
        let (mut slope, mut curvature) = ((prior - gains[which]) / spread.powi(2), spread.powi(-2));
        for (odds, effects, score) in &samples {
            let chance = logistic(odds + gains[0] * effects[0] + gains[1] * effects[1]);
            slope += (score - chance) * effects[which];
            curvature += chance * (1.0 - chance) * effects[which].powi(2);
        }
        gains[which] = (gains[which] + (slope / curvature).clamp(-spread, spread)).max(0.0);
    }
    gains
}
