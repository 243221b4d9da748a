//! Flags the shell commands that a person should see before they are run.

use super::disguise::{as_run, as_seen};
use super::pattern::Sieve;
use super::risk_rules::{RISKS, RiskRule};
use serde::Serialize;
use std::sync::LazyLock;

static RULES: LazyLock<Sieve<RiskRule>> = LazyLock::new(|| Sieve::new(&RISKS, |rule| &rule.pattern));

/// How much harm a command could do.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, Default, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// No rule fired, which does not make the command safe.
    #[default]
    Low,
    /// Run it only with a person's approval.
    Medium,
    /// Do not show it to a model.
    High,
}

/// One reason to distrust one command.
#[derive(Clone, PartialEq, Eq, Debug, Serialize)]
pub struct Flag {
    /// Which command, counted from 0.
    pub command_index: usize,
    /// The protocol's name for the risk, such as `pipe_to_shell`, or else `destroys_data`.
    pub flag: &'static str,
    /// How serious it is.
    pub level: Level,
    /// What the command does, in words that never quote it.
    pub detail: &'static str,
}

/// The protocol's `risk` object.
#[derive(Clone, PartialEq, Eq, Debug, Default, Serialize)]
pub struct Risk {
    /// The worst level among the flags.
    pub level: Level,
    /// At most one of each name for a command.
    pub flags: Vec<Flag>,
}

/// Examines each command both as it is written and as the shell would read it.
pub fn assess<'a>(commands: impl IntoIterator<Item = &'a str>) -> Risk {
    let mut flags = Vec::new();
    for (command_index, command) in commands.into_iter().enumerate() {
        let seen = as_seen(command);
        let run = as_run(&seen);
        let readings = || run.iter().chain([&seen]).map(String::as_str);
        let fired =
            RULES.candidates(readings()).filter(|rule| readings().any(|text| rule.pattern.is_match(text)));
        flags.extend(fired.map(|rule| Flag {
            command_index,
            flag: rule.flag,
            level: rule.level,
            detail: rule.detail,
        }));
    }
    flags.dedup_by_key(|flag| (flag.command_index, flag.flag));
    Risk { level: flags.iter().map(|flag| flag.level).max().unwrap_or_default(), flags }
}
