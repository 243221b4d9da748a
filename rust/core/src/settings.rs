//! Finds and checks settings files.
//!
//! They are read here because hooks and `messor budget check` cannot afford Python's TOML and
//! validation imports, and because serde's errors carry the line.

use crate::{Error, Result};
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

const MAX_FILE_BYTES: usize = 1 << 20;

/// A number from 0 up to a million million.
#[derive(Serialize)]
struct Quantity(f64);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum CacheMode {
    Auto,
    Replay,
    Similar,
    Off,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    cache: Option<CacheMode>,
    cache_ttl_seconds: Option<Quantity>,
    cache_max_mb: Option<Quantity>,
    cache_max_entries: Option<u32>,
    prompt_cache: Option<bool>,
    max_tools: Option<std::num::NonZeroU32>,
    max_repeats: Option<u32>,
    hook_context_tokens: Option<u32>,
    hook_counts_spend: Option<bool>,
    trails: Option<bool>,
    trails_url: Option<String>,
    trail_requests_per_minute: Option<u32>,
    trail_writes_per_hour: Option<u32>,
    openai_url: Option<String>,
    anthropic_url: Option<String>,
    gemini_url: Option<String>,
    publish_drafts: Option<bool>,
    budget_wait_seconds: Option<Quantity>,
    store: Option<String>,
    #[serde(default)]
    models: BTreeMap<String, Model>,
    #[serde(default)]
    pools: BTreeMap<String, Pool>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Pool {
    models: Vec<String>,
    quality: Option<Quantity>,
    cascade: Option<toml::Value>,
    fallback: Option<String>,
    baseline: Option<String>,
    slots: Option<u32>,
    limit_concurrency: Option<bool>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Model {
    input_usd: Option<Quantity>,
    output_usd: Option<Quantity>,
    cache_read_usd: Option<Quantity>,
    cache_write_usd: Option<Quantity>,
    cache_write_1h_usd: Option<Quantity>,
    web_search_usd: Option<Quantity>,
    long_context: Option<LongContext>,
    service_tiers: Option<BTreeMap<String, Quantity>>,
    context_tokens: Option<u32>,
    max_output_tokens: Option<u32>,
    local: Option<bool>,
    tier: Option<String>,
    tools: Option<bool>,
    images: Option<bool>,
    promote_to: Option<String>,
    base_url: Option<String>,
    api_key_env: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct LongContext {
    above_tokens: u32,
    input_usd: Quantity,
    output_usd: Quantity,
    cache_read_usd: Option<Quantity>,
    cache_write_usd: Option<Quantity>,
    cache_write_1h_usd: Option<Quantity>,
}

#[derive(Default, Deserialize)]
struct PyProject {
    #[serde(default)]
    tool: Tools,
}

#[derive(Default, Deserialize)]
struct Tools {
    messor: Option<Settings>,
}

/// Settings that decide where keys and data go. A cloned repository must not be able to set them.
const USER_ONLY: &[&str] = &[
    "store",
    "base_url",
    "api_key_env",
    "trails_url",
    "openai_url",
    "anthropic_url",
    "gemini_url",
    "publish_drafts",
];

/// The state folder: `MESSOR_HOME`, or the platform's data folder.
pub fn home() -> Result<PathBuf> {
    let chosen = std::env::var_os("MESSOR_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
    let expanded = chosen.map(|home| {
        home.strip_prefix("~").ok().and_then(|rest| Some(dirs::home_dir()?.join(rest))).unwrap_or(home)
    });
    let home = expanded.or_else(|| Some(dirs::data_local_dir()?.join("messor")));
    Ok(std::path::absolute(
        home.ok_or_else(|| Error::Input("there is no home folder: set MESSOR_HOME".into()))?,
    )?)
}

/// The user's settings, overlaid with the nearest project's and then the environment's.
///
/// `user` holds them as they would be without the project's, for the budgets that the user set.
pub fn load(home: &Path, folder: &Path) -> Result<Value> {
    let user_file = home.join("messor.toml");
    let mut merged = Value::Object(Default::default());
    overlay(&mut merged, to_value(read::<Settings>(&user_file)?.unwrap_or_default()));
    let mut users_own = merged.clone();
    for folder in folder.ancestors().filter(|&folder| folder != home) {
        if let Some((path, project)) = project_settings(folder)? {
            if let Some(name) = user_only_setting(&project) {
                let (path, user_file) = (path.display(), user_file.display());
                return Err(Error::Input(format!(
                    "{path}: `{name}` decides where keys or data go, so it may only be set in {user_file}"
                )));
            }
            overlay(&mut merged, project);
            break;
        }
    }
    let variables = environment()?;
    overlay(&mut users_own, variables.clone());
    overlay(&mut merged, variables);
    merged["user"] = users_own;
    Ok(merged)
}

fn project_settings(folder: &Path) -> Result<Option<(PathBuf, Value)>> {
    let (own, shared) = (folder.join("messor.toml"), folder.join("pyproject.toml"));
    if let Some(settings) = read::<Settings>(&own)? {
        return Ok(Some((own, to_value(settings))));
    }
    if !bytes_of(&shared).is_ok_and(|bytes| has_messor_table(&String::from_utf8_lossy(&bytes))) {
        return Ok(None);
    }
    Ok(read::<PyProject>(&shared)?
        .and_then(|project| project.tool.messor)
        .map(|settings| (shared, to_value(settings))))
}

/// Another tool's broken pyproject.toml is not ours to complain about. TOML can spell a table in several ways.
fn has_messor_table(pyproject: &str) -> bool {
    let has_table = |table: toml::Table| table.get("tool").is_some_and(|tools| tools.get("messor").is_some());
    pyproject.contains("tool.messor")
        || pyproject.contains("messor") && toml::from_str(pyproject).is_ok_and(has_table)
}

/// Up to one byte past the limit. What is no plain file is empty: a pipe would never end.
fn bytes_of(path: &Path) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if path.is_file() {
        File::open(path)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

fn read<T: de::DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    if !path.is_file() {
        return Ok(None);
    }
    let bytes = bytes_of(path).map_err(|error| Error::Input(format!("{}: {error}", path.display())))?;
    if bytes.len() > MAX_FILE_BYTES {
        return Err(Error::Input(format!("{}: it is over {} MiB", path.display(), MAX_FILE_BYTES >> 20)));
    }
    let wrong = |at: usize, cause: &str| {
        let line = memchr::memchr_iter(b'\n', &bytes[..at]).count() + 1;
        Error::Input(format!("{}, line {line}: {}", path.display(), cause.replace(char::is_control, "?")))
    };
    let text = str::from_utf8(&bytes).map_err(|error| wrong(error.valid_up_to(), "it is not UTF-8 text"))?;
    toml::from_str(text).map(Some).map_err(|error| {
        let at = error.span().map_or(0, |span| span.start);
        // `[models.gpt-4.1]` reads as the field `1` of the model `gpt-4`.
        if bytes[..at].ends_with(b".") && error.message().contains("expected one of `input_usd`") {
            return wrong(at, r#"a model's name that has a dot needs quotes, as in [models."gpt-4.1"]"#);
        }
        wrong(at, &in_plain_words(&error))
    })
}

fn in_plain_words(error: &toml::de::Error) -> String {
    [
        ("\n", "; "),
        ("expected f64", "expected a number"),
        ("expected u32", "expected a whole number from 0 to 4294967295"),
        ("expected a nonzero u32", "expected a whole number from 1 to 4294967295"),
        ("expected a boolean", "expected true or false"),
        ("unknown variant", "unknown value"),
    ]
    .iter()
    .fold(error.message().into(), |message: String, (ours, plain)| message.replace(ours, plain))
}

/// `MESSOR_NAME` sets `name`. A value is read as TOML if it is a number or a boolean, else as text.
fn environment() -> Result<Value> {
    let mut merged = Value::Object(Default::default());
    let Value::Object(names) = to_value(Settings::default()) else { return Ok(merged) };
    for name in names.keys() {
        let variable = format!("MESSOR_{}", name.to_uppercase());
        let Some(text) = std::env::var(&variable).ok().filter(|text| !text.trim().is_empty()) else {
            continue;
        };
        let text = text.trim();
        let is_word = text.chars().all(char::is_alphabetic);
        let value = text
            .to_lowercase()
            .parse::<toml::Value>()
            .unwrap_or_else(|_| if is_word { text.to_lowercase() } else { text.into() }.into());
        let settings: Settings = toml::Table::from_iter([(name.clone(), value)])
            .try_into()
            .map_err(|error| Error::Input(format!("{variable}: {}", in_plain_words(&error))))?;
        overlay(&mut merged, to_value(settings));
    }
    Ok(merged)
}

fn user_only_setting(settings: &Value) -> Option<&str> {
    settings.as_object()?.iter().find_map(|(name, value)| {
        let is_set = !value.is_null() && !value.is_object() && USER_ONLY.contains(&name.as_str());
        if is_set { Some(name.as_str()) } else { user_only_setting(value) }
    })
}

fn overlay(base: &mut Value, over: Value) {
    match over {
        Value::Object(fields) => {
            for (name, value) in fields.into_iter().filter(|(_, value)| !value.is_null()) {
                overlay(&mut base[name], value);
            }
            if base.is_null() {
                *base = Value::Object(Default::default());
            }
        }
        value => *base = value,
    }
}

fn to_value(settings: Settings) -> Value {
    serde_json::to_value(settings).expect("plain data always encodes")
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        let number = f64::deserialize(deserializer)?;
        if (0.0..=1e12).contains(&number) {
            Ok(Self(number))
        } else {
            Err(de::Error::custom(format!("{number} is not a number from 0 to 10^12")))
        }
    }
}
