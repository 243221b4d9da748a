//! Budgets that outlast any one run.

use super::{Limit, Period};
use crate::ledger::{self, Row};
use serde::{Deserialize, Serialize};

const PREFIX: &str = "budget:";

/// A named budget that applies to every call that its filters admit.
#[derive(Clone, Serialize, Deserialize)]
pub struct Standing {
    /// Its name.
    pub name: String,
    /// Its cap.
    pub limit: Limit,
    /// How often it starts afresh.
    pub period: Option<Period>,
    /// Only this run and those nested in it; with a final `*`, any run that begins so.
    pub run: Option<String>,
    /// Only calls made for this tool.
    pub tool: Option<String>,
    /// Only calls made with this Messor key.
    pub key: Option<String>,
}

impl Standing {
    pub(super) fn admits(&self, row: &Row) -> bool {
        let has_run = |run: &String| {
            run.strip_suffix('*')
                .map_or_else(|| ledger::is_within(row.run, run), |start| row.run.starts_with(start))
        };
        self.run.as_ref().is_none_or(has_run)
            && self.tool.as_ref().is_none_or(|tool| tool == row.tool)
            && self.key.as_ref().is_none_or(|key| key == row.key)
    }
}

pub(super) fn account_name(budget: &str) -> String {
    format!("{PREFIX}{budget}")
}

pub(super) fn is_standing(account: &str) -> bool {
    account.starts_with(PREFIX)
}
