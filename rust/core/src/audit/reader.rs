//! Tells each record's format, and collects what the formats find into a digest.

use super::digest::{Agent, BYTES_PER_TOKEN, Call, Digest, Model, Step, Thread};
use super::tape::{self, Node};
use super::{claude, codex, gemini, source, traces};
use crate::errors::{Diagnosis, diagnose};
use regex::bytes::Regex;
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::path::Path;
use std::sync::LazyLock;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

const STATUS_WITHIN_BYTES: usize = 200;
static EXIT_STATUS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i-u)(?:exit(?:ed with)?[ _](?:code|status)|return_?code)\W{0,4}(\d)")
        .expect("a valid pattern")
});
static PRINTS_FILE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?-u)(?:^|"|&& )(?:cat|nl|head|tail|sed -n) [^<>]"#).expect("a valid pattern")
});

/// A tool call with its text. It is never stored.
#[derive(Serialize)]
pub struct ToolUse {
    /// The hash of its step.
    step: u64,
    tool: String,
    /// JSON, or the text that a free-form tool was given.
    arguments: String,
    output: String,
    failed: Option<bool>,
}

/// A tool call that waits for its result.
struct Asked {
    thread: usize,
    call: usize,
    offset: u64,
    action: u64,
    reads_file: bool,
    /// The tool's name and arguments, if they are wanted.
    text: Option<(String, String)>,
}

#[derive(Default)]
pub struct Reader {
    pub digest: Digest,
    pub codex: codex::State,
    /// It stands in for names that the log does not give.
    pub file_name: String,
    /// The folder above `chats`, which Gemini CLI names after the project.
    pub chats_of: String,
    /// Where the current record starts.
    pub offset: u64,
    /// The thread that the current record belongs to.
    thread: usize,
    threads: FxHashMap<u64, usize>,
    calls: FxHashMap<(usize, u64, u64), usize>,
    /// `None` once it has been answered.
    asked: FxHashMap<(usize, u64), Option<Asked>>,
    compacted: Option<usize>,
    tool_uses: Option<Vec<Vec<ToolUse>>>,
}

/// What could be read of a file.
pub fn digest(path: &Path) -> Digest {
    let mut reader = Reader::new(path);
    let fault = source::records(path, |offset, record| reader.record(offset, record)).err();
    Digest { fault: fault.map(|error| error.to_string()), ..reader.digest }
}

impl Reader {
    fn new(path: &Path) -> Self {
        let name = |part: Option<&std::ffi::OsStr>| part.unwrap_or_default().to_string_lossy().into_owned();
        let chats = path.ancestors().find(|folder| folder.ends_with("chats"));
        let project = chats.and_then(Path::parent).and_then(Path::file_name);
        Self { file_name: name(path.file_prefix()), chats_of: name(project), ..Self::default() }
    }

    /// A reader that keeps the text of tool calls.
    pub fn quoting(path: &Path) -> Self {
        Self { tool_uses: Some(Vec::new()), ..Self::new(path) }
    }

    pub fn into_tool_uses(self) -> Vec<Vec<ToolUse>> {
        self.tool_uses.unwrap_or_default()
    }

    pub fn record(&mut self, offset: u64, record: &[u8]) {
        if record.trim_ascii().is_empty() {
            return;
        }
        let Ok(tape) = tape::index(record) else { return self.digest.torn_lines += 1 };
        self.offset = offset;
        let formats = [claude::read, codex::read, gemini::read, traces::read];
        if !formats.iter().any(|read| read(self, Node::root(&tape))) {
            self.digest.unknown_lines += 1;
        }
    }

    /// Makes the thread with `key` the current one.
    pub fn enter(&mut self, agent: Agent, key: u64) -> &mut Thread {
        let threads = &mut self.digest.threads;
        self.thread = *self.threads.entry(key ^ agent as u64).or_insert(threads.len());
        if self.thread == threads.len() {
            let (conversation, project) = (self.file_name.clone(), String::new());
            let (models, calls, steps) = Default::default();
            threads.push(Thread { agent, conversation, parent: None, project, models, calls, steps });
        }
        self.current()
    }

    pub fn current(&mut self) -> &mut Thread {
        &mut self.digest.threads[self.thread]
    }

    pub fn compaction(&mut self) {
        self.compacted = Some(self.thread);
    }

    /// Notes a call and gives its index. Of the records of one call, that with the most tokens counts.
    pub fn call(&mut self, name: &str, tier: &str, mut call: Call) -> usize {
        let Thread { models, calls, .. } = &mut self.digest.threads[self.thread];
        let index = *self.calls.entry((self.thread, call.key, call.request)).or_insert(calls.len());
        call.model =
            models.iter().position(|model| model.name == name && model.tier == tier).unwrap_or_else(|| {
                models.push(Model { name: name.into(), tier: tier.into() });
                models.len() - 1
            });
        if index == calls.len() {
            call.follows_compaction = self.compacted.take_if(|thread| *thread == self.thread).is_some();
            calls.push(call);
        } else if call.usage.total() > calls[index].usage.total() {
            (calls[index].usage, calls[index].model) = (call.usage, call.model);
        }
        index
    }

    /// Notes a call that was made for the current thread, but whose prompt is no part of its context.
    pub fn side_call(&mut self, name: &str, tier: &str, call: Call) {
        let main = self.thread;
        let Thread { agent, conversation, project, .. } = self.current();
        let (agent, names) = (*agent, (conversation.clone(), project.clone()));
        let side = self.enter(agent, xxh3_64(&main.to_le_bytes()));
        (side.conversation, side.project) = names;
        self.call(name, tier, call);
        self.thread = main;
    }

    /// Notes that the call with the index `call` asked for a tool.
    pub fn tool_call(&mut self, call: usize, id: &[u8], tool: &[u8], arguments: Node) {
        // A model describes the same command in other words each time.
        let fields = arguments.children().filter(|field| field.key() != b"description");
        let action = fields.map(Node::json).chain([arguments.raw()]);
        let action = action.fold(xxh3_64(tool), |hash, json| xxh3_64_with_seed(json, hash));
        let command = arguments.get("command").or(arguments).raw();
        let reads_file = matches!(tool, b"Read" | b"read_file" | b"read_many_files")
            || PRINTS_FILE.is_match(&command[..command.len().min(STATUS_WITHIN_BYTES)]);
        let text = self.tool_uses.is_some().then(|| {
            let arguments = if arguments.is_string() {
                arguments.text()
            } else {
                String::from_utf8_lossy(arguments.json())
            };
            (String::from_utf8_lossy(tool).into(), arguments.into())
        });
        let asked = Asked { thread: self.thread, call, offset: self.offset, action, reads_file, text };
        self.asked.entry((self.thread, xxh3_64(id))).or_insert(Some(asked));
    }

    /// Notes what a tool returned. Where the log does not say that it `failed`, an exit status in the text does.
    pub fn tool_result(&mut self, id: &[u8], content: Node, failed: Option<bool>) {
        let Some(asked) = self.asked.get_mut(&(self.thread, xxh3_64(id))).and_then(Option::take) else {
            return;
        };
        let Asked { thread, call, offset, action, reads_file, text } = asked;
        let failed = failed.or_else(|| content.strings().find_map(|text| exited_badly(text.raw())));
        let output =
            || content.strings().map(|text| codex::output(text.text())).collect::<Vec<_>>().join("\n");
        let (mut result, mut bytes) = (0, 0);
        for text in content.strings().map(Node::raw) {
            (result, bytes) = (xxh3_64_with_seed(codex::without_timings(text), result), bytes + text.len());
        }
        if bytes == 0 {
            // Two screenshots are not the same result for having no text.
            result = xxh3_64(content.json());
        }
        if let Some((tool_uses, (tool, arguments))) = self.tool_uses.as_mut().zip(text) {
            tool_uses.resize_with(self.digest.threads.len(), Vec::new);
            return tool_uses[thread].push(ToolUse {
                step: action ^ result,
                tool,
                arguments,
                output: output(),
                failed,
            });
        }
        let failed = failed == Some(true);
        let error = failed.then(|| diagnose(&output())).flatten().filter(has_lasting_fix);
        self.digest.threads[thread].steps.push(Step {
            call,
            offsets: [offset, self.offset],
            action,
            result,
            tokens: (bytes / BYTES_PER_TOKEN) as i64,
            reads_file,
            failed,
            error: error.map(|error| xxh3_64(error.signature.fingerprint().as_bytes())),
        });
    }
}

fn exited_badly(text: &[u8]) -> Option<bool> {
    let within = text.len().min(STATUS_WITHIN_BYTES);
    let status =
        EXIT_STATUS.captures(&text[..within]).or_else(|| EXIT_STATUS.captures(&text[text.len() - within..]));
    status.map(|status| &status[1] != b"0")
}

/// A typo or a failed assertion reads the same each time, but needs another fix.
fn has_lasting_fix(error: &Diagnosis) -> bool {
    let is_typo =
        matches!(error.error_type.as_deref(), Some("SyntaxError" | "IndentationError" | "TabError"));
    error.signature.is_specific() && !is_typo && !error.text.to_ascii_lowercase().contains("assert")
}
