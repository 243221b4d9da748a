//! Codex's rollouts.

use super::digest::{Agent, Call, Usage};
use super::reader::Reader;
use super::tape::Node;
use memchr::memmem;
use rustc_hash::FxHashSet;
use std::borrow::Cow;
use xxhash_rust::xxh3::xxh3_64;

const MAX_HEADER_BYTES: usize = 200;

/// What a rollout's earlier records said.
#[derive(Default)]
pub struct State {
    is_named: bool,
    model: String,
    running: Usage,
    /// The responses that had a record of their own. From the first on, `token_count` only repeats them.
    responses: FxHashSet<u64>,
}

/// Whether the record is Codex's.
pub fn read(reader: &mut Reader, record: Node) -> bool {
    let payload = record.get("payload");
    if !payload.is_object() {
        return false;
    }
    // A response's usage is logged after its tool calls.
    let coming_call = reader.enter(Agent::Codex, 0).calls.len();
    let id = payload.get("call_id").raw();
    match (record.get("type").raw(), payload.get("type").raw()) {
        (b"session_meta", _) => session(reader, payload),
        (b"turn_context", _) if payload.get("model").is_string() => {
            reader.codex.model = payload.get("model").text().into();
        }
        (b"compacted", _) => reader.compaction(),
        (b"token_usage_record", _) => response(reader, record, payload),
        (b"event_msg", b"token_count") => token_count(reader, record, payload.get("info")),
        (b"response_item", b"function_call" | b"custom_tool_call") => {
            let arguments = payload.get("arguments").or(payload.get("input"));
            reader.tool_call(coming_call, id, payload.get("name").raw(), arguments);
        }
        (b"response_item", b"function_call_output" | b"custom_tool_call_output") => {
            reader.tool_result(id, payload.get("output"), None);
        }
        (b"turn_context" | b"event_msg" | b"response_item", _) => {}
        _ => return false,
    }
    true
}

fn session(reader: &mut Reader, meta: Node) {
    let is_copied = std::mem::replace(&mut reader.codex.is_named, true);
    let (thread, id) = (reader.current(), meta.get("id"));
    let parent = if is_copied {
        id
    } else {
        thread.project = meta.get("cwd").text().into();
        if id.is_string() {
            thread.conversation = id.text().into();
        }
        let spawn = meta.get("source").get("subagent").get("thread_spawn");
        meta.get("forked_from_id").or(spawn.get("parent_thread_id"))
    };
    if thread.parent.is_none() && parent.is_string() && parent.text() != thread.conversation {
        thread.parent = Some(parent.text().into());
    }
}

fn token_count(reader: &mut Reader, record: Node, info: Node) {
    let (total, last) = (info.get("total_token_usage"), info.get("last_token_usage"));
    if !reader.codex.responses.is_empty() || !total.or(last).is_object() {
        return;
    }
    let (before, mut running) = (reader.codex.running, tokens(total));
    if !total.is_object() {
        running = before;
        running += tokens(last);
    }
    if running != before {
        let growth = Some(running - before).filter(|growth| growth.0.iter().all(|&count| count >= 0));
        reader.codex.running = running;
        // A total that fell has started again from nothing.
        call(
            reader,
            record,
            key(running),
            if last.is_object() { tokens(last) } else { growth.unwrap_or(running) },
        );
    }
}

fn response(reader: &mut Reader, record: Node, payload: Node) {
    let (id, usage) = (xxh3_64(payload.get("response_id").or(payload).json()), tokens(payload.get("usage")));
    let (is_first, running) = (reader.codex.responses.is_empty(), payload.get("thread_token_usage"));
    let key = if running.is_object() { key(tokens(running)) } else { id };
    if !reader.codex.responses.insert(id) {
        return;
    }
    match reader.current().calls.last_mut() {
        Some(counted) if is_first && (counted.key == key || counted.usage == usage) => counted.usage = usage,
        _ => call(reader, record, key, usage),
    }
}

/// A fork's copy of a call has a new time and no id, but the same running total.
fn key(running: Usage) -> u64 {
    xxh3_64(bytemuck::bytes_of(&running.0))
}

fn call(reader: &mut Reader, record: Node, key: u64, usage: Usage) {
    if usage.total() > 0 {
        let call = Call { key, at: record.get("timestamp").moment(), usage, ..Call::default() };
        reader.call(&reader.codex.model.clone(), "", call);
    }
}

fn tokens(usage: Node) -> Usage {
    let [input, read, written, output] =
        ["input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens"]
            .map(|name| usage.get(name).count());
    Usage::within(input, read, written, output)
}

/// A command's still-escaped result without the duration and ids that differ every time.
pub fn without_timings(result: &[u8]) -> &[u8] {
    if result.starts_with(br#"{\"output\":"#) {
        return &result[..memmem::rfind(result, br#"\"duration_seconds\""#).unwrap_or(result.len())];
    }
    if !result.starts_with(b"Exit code: ") && !result.starts_with(b"Chunk ID: ") {
        return result;
    }
    &result[memmem::find(&result[..result.len().min(MAX_HEADER_BYTES)], br"\nOutput:").unwrap_or(0)..]
}

/// What a command printed. Older versions wrap it in JSON.
pub fn output(result: Cow<str>) -> Cow<str> {
    #[derive(serde::Deserialize)]
    struct Wrapped {
        output: String,
    }
    let wrapped = result.starts_with(r#"{"output":"#).then(|| serde_json::from_str::<Wrapped>(&result).ok());
    wrapped.flatten().map_or(result, |wrapped| wrapped.output.into())
}
