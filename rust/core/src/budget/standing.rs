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
    /// Only runs of this name, at any depth, and those nested in them. A final `*` matches any ending.
    pub run: Option<String>,
    /// Only calls made inside this tool, which is matched as a run is.
    pub tool: Option<String>,
    /// Only calls made with this Messor key.
    pub key: Option<String>,
}

impl Standing {
    pub(super) fn admits(&self, row: &Row, outer_tools: &[String]) -> bool {
        // A key's runs begin with its name. Deeper down, its holder could name one after another key.
        let has_run =
            |run: &String| if row.key.is_empty() { holds(row.run, run) } else { begins_with(row.run, run) };
        let has_tool =
            |tool: &String| holds(row.tool, tool) || outer_tools.iter().any(|outer| holds(outer, tool));
        self.run.as_ref().is_none_or(has_run)
            && self.tool.as_ref().is_none_or(has_tool)
            && self.key.as_ref().is_none_or(|key| key == row.key)
    }
}

/// At any depth, since `messor exec`, a golden or a caller may have put a run around it.
fn holds(path: &str, filter: &str) -> bool {
    std::iter::successors(Some(path), |tail| Some(tail.split_once('/')?.1))
        .any(|tail| begins_with(tail, filter))
}

fn begins_with(path: &str, filter: &str) -> bool {
    match filter.strip_suffix('*') {
        Some(start) => path.starts_with(start),
        None => ledger::is_within(path, filter.trim_end_matches('/')),
    }
}

pub(super) fn account_name(budget: &str) -> String {
    format!("{PREFIX}{budget}")
}

pub(super) fn is_standing(account: &str) -> bool {
    account.starts_with(PREFIX)
}
