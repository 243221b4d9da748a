//! All that is computed from the history, and when it is computed again.
//!
//! A refit runs on a thread of its own, and takes over after a set number of further prompts rather
//! than as soon as it is done. So the same outcomes lead to the same choices on any machine.

use super::Profile;
use super::dial::Dial;
use super::history::History;
use super::ladder::Ladders;
use super::predictor::Predictor;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, TryRecvError, channel};
use std::time::{Duration, Instant};

const MOST_ROWS_BETWEEN_FITS: usize = 512;
/// Fewer outcomes than this in a row are ordinary traffic, not a table that is being loaded.
const LEAST_BATCH: usize = 64;
/// Until it is refitted, the dial prices a pool with or without the wrong model.
const MOST_ROWS_AFTER_HEALTH_CHANGE: usize = 32;
/// Where outcomes are rare, a refit does not wait for them.
const TAKES_OVER_AFTER: Duration = Duration::from_secs(5);

pub(super) struct Fit {
    pub predictor: Predictor,
    pub dial: Dial,
    pub ladders: Option<Ladders>,
    /// How many prompts there had been.
    rows: usize,
}

/// What a fit depends on, apart from the history.
#[derive(Clone)]
pub(super) struct Terms {
    pub pool: Arc<[Profile]>,
    pub quality: f32,
    /// The models that are not passed over.
    pub usable: Vec<usize>,
    pub plans_ladders: bool,
}

impl Fit {
    fn new(terms: &Terms, history: &History) -> Self {
        let (predictor, samples) = Predictor::fit(&terms.pool, history);
        let dial = Dial::set(terms, &samples, predictor.novelty);
        let ladders = terms.plans_ladders.then(|| Ladders::plan(terms, &samples, &dial));
        Self { predictor, dial, ladders, rows: history.total }
    }

    /// By how many prompts the history may grow before it is fitted again.
    fn lifetime(&self) -> usize {
        (self.rows / 8).min(MOST_ROWS_BETWEEN_FITS)
    }
}

struct Refit {
    result: Receiver<Fit>,
    due_at_row: usize,
    started: Instant,
    process: u32,
}

/// Keeps a fit up with a growing history.
pub(super) struct Fitter {
    terms: Terms,
    fit: Option<Arc<Fit>>,
    refit: Option<Refit>,
    usable_changed: bool,
    outcomes_in_a_row: usize,
}

impl Fitter {
    pub fn new(pool: Arc<[Profile]>, quality: f32) -> Self {
        let terms = Terms { usable: (0..pool.len()).collect(), pool, quality, plans_ladders: false };
        Self { terms, fit: None, refit: None, usable_changed: false, outcomes_in_a_row: 0 }
    }

    pub fn quality(&self) -> f32 {
        self.terms.quality
    }

    pub fn set_quality(&mut self, quality: f32) {
        (self.terms.quality, self.fit) = (quality, None);
    }

    /// From now on, every fit has ladders.
    pub fn plan_ladders(&mut self) {
        if !std::mem::replace(&mut self.terms.plans_ladders, true) {
            self.fit = None;
        }
    }

    /// Asks for a refit in place of any that is running, as a model's health has changed.
    pub fn set_usable(&mut self, usable: Vec<usize>) {
        (self.terms.usable, self.usable_changed, self.refit) = (usable, true, None);
    }

    /// The fit to choose by. Whoever has just loaded a table expects it to be used, and waits for that.
    pub fn for_choice(&mut self, history: &History) -> Arc<Fit> {
        let batch = std::mem::take(&mut self.outcomes_in_a_row);
        self.fit.take_if(|fit| batch > LEAST_BATCH.max(fit.lifetime()));
        self.current(history)
    }

    /// Outcomes that come faster than they can be fitted wait here, so that the fit is never far behind.
    pub fn after_outcome(&mut self, history: &History) {
        self.outcomes_in_a_row += 1;
        self.take_over(history, true);
        self.current(history);
    }

    /// Fits on the spot only if there is no fit that knows half of the history, or if the history is tiny.
    pub fn current(&mut self, history: &History) -> Arc<Fit> {
        self.take_over(history, false);
        if let Some(fit) = self.fit.clone().filter(|fit| history.total <= 2 * fit.rows) {
            let is_stale = self.usable_changed || history.total - fit.rows > fit.lifetime();
            let most_lag = if self.usable_changed { MOST_ROWS_AFTER_HEALTH_CHANGE } else { usize::MAX };
            if !is_stale
                || self.refit.is_some()
                || self.start_refit(history, most_lag.min(fit.lifetime() / 2))
            {
                return fit;
            }
        }
        (self.refit, self.usable_changed) = (None, false);
        self.fit.insert(Arc::new(Fit::new(&self.terms, history))).clone()
    }

    fn start_refit(&mut self, history: &History, lag: usize) -> bool {
        let ((sender, result), terms, snapshot) = (channel(), self.terms.clone(), history.clone());
        let work = move || sender.send(Fit::new(&terms, &snapshot)).is_ok();
        if lag == 0 || std::thread::Builder::new().name("messor-refit".into()).spawn(work).is_err() {
            return false;
        }
        let (due_at_row, process) = (history.total + lag, std::process::id());
        self.refit = Some(Refit { result, due_at_row, started: Instant::now(), process });
        self.usable_changed = false;
        true
    }

    fn take_over(&mut self, history: &History, waits: bool) {
        let Some(refit) = self.refit.as_ref().filter(|_| self.fit.is_some()) else { return };
        let is_due = history.total >= refit.due_at_row;
        if !is_due && refit.started.elapsed() < TAKES_OVER_AFTER {
            return;
        }
        let result = if refit.process != std::process::id() {
            // Its thread stayed behind in the parent of a fork.
            Err(TryRecvError::Disconnected)
        } else if waits && is_due {
            refit.result.recv().map_err(TryRecvError::from)
        } else {
            refit.result.try_recv()
        };
        match result {
            Ok(fit) => (self.fit, self.refit) = (Some(Arc::new(fit)), None),
            Err(TryRecvError::Disconnected) => self.refit = None,
            Err(TryRecvError::Empty) => {}
        }
    }
}
