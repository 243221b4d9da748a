//! Parsers that read files. An input's first line is its file's name.

use messor_core::audit::{self, Logs};
use messor_core::code::Repository;
use messor_core::settings;
use std::fs;
use std::path::PathBuf;
use tempfile::TempDir;

const BUDGETS: [usize; 2] = [60, 2000];

/// A project that holds one file, and an empty state folder.
struct Folders {
    project: TempDir,
    home: TempDir,
    file: PathBuf,
}

impl Folders {
    fn with_file(input: &[u8]) -> Option<Self> {
        let (name, content) = input.split_at(input.iter().position(|&byte| byte == b'\n')? + 1);
        let name = str::from_utf8(name).ok()?.trim_end();
        if !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._".contains(&byte)) {
            return None;
        }
        let (project, home) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let file = project.path().join(name);
        fs::write(&file, content).ok()?;
        Some(Self { project, home, file })
    }
}

/// A log can be summed and quoted, and no call is paid for with fewer than no tokens.
pub fn audit(input: &[u8]) {
    let Some(Folders { home, file, project: _kept }) = Folders::with_file(input) else { return };
    let logs = Logs::read(std::slice::from_ref(&file), home.path());
    let summary = serde_json::to_value(logs.summary(&[200_000], None, None)).unwrap();
    for sums in summary["spend"].as_array().unwrap() {
        assert!(sums[1][1].as_array().unwrap().iter().all(|tokens| tokens.is_u64()));
    }
    let _ = audit::tool_uses(&file, None);
    let _ = audit::tool_uses(&file, Some(&[0, input.len() as u64 / 2]));
}

/// A source file can be indexed and quoted within a budget, with its own end as the query.
pub fn code(input: &[u8]) {
    let Some(Folders { project, home, .. }) = Folders::with_file(input) else { return };
    let mut repository = Repository::open(project.path(), home.path()).unwrap();
    let text = String::from_utf8_lossy(input);
    let query = text.lines().last().unwrap_or_default();
    for budget in BUDGETS {
        assert!(repository.search(query, budget, &mut |_, _| ()).unwrap().tokens <= budget);
        assert!(repository.symbol(query, budget, &mut |_, _| ()).unwrap().tokens <= budget);
        assert!(repository.map(&[], budget, &mut |_, _| ()).unwrap().tokens <= budget);
    }
}

/// A project's settings never name a host or a key, and a fault in them is told in one line.
pub fn settings(input: &[u8]) {
    let Some(Folders { project, home, .. }) = Folders::with_file(input) else { return };
    match settings::load(home.path(), project.path()) {
        Ok(loaded) => {
            let models = loaded["models"].as_object().unwrap().values();
            assert!(
                models.flat_map(|model| [&model["base_url"], &model["api_key_env"]]).all(|set| set.is_null())
            );
            assert!(
                loaded.as_object().unwrap().keys().all(|name| name != "store" && !name.ends_with("_url"))
            );
        }
        Err(error) => assert!(!error.to_string().contains(char::is_control), "{error:?}"),
    }
}
