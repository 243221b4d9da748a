//! Claude Code's transcripts.

use super::digest::{Agent, Call, Usage};
use super::reader::Reader;
use super::tape::Node;
use std::borrow::Cow;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// Ends the name of a tier if the call was kept within the US, which costs more.
const IN_US: &str = " us";

/// Whether the record is Claude Code's.
pub fn read(reader: &mut Reader, record: Node) -> bool {
    match record.get("type").raw() {
        b"assistant" | b"user" if record.get("message").is_object() => {
            let is_sidechain = record.get("isSidechain").is_true();
            enter(reader, record, record.get("agentId"), is_sidechain);
            message(reader, record, is_sidechain);
        }
        b"progress" => {
            let (data, nested) = (record.get("data"), record.get("data").get("message"));
            if nested.get("message").is_object() {
                enter(reader, record, data.get("agentId").or(record.get("parentToolUseID")), true);
                message(reader, nested, true);
            }
        }
        b"system" if record.get("subtype").raw() == b"compact_boundary" => {
            enter(reader, record, record.get("agentId"), record.get("isSidechain").is_true());
            reader.compaction();
        }
        b"system" | b"summary" | b"attachment" | b"file-history-snapshot" | b"queue-operation" => {}
        _ => return false,
    }
    true
}

fn enter(reader: &mut Reader, record: Node, subagent: Node, is_sidechain: bool) {
    let session = record.get("sessionId");
    let key = xxh3_64_with_seed(subagent.raw(), xxh3_64_with_seed(session.raw(), is_sidechain.into()));
    let thread = reader.enter(Agent::Claude, key);
    if thread.project.is_empty() {
        thread.project = record.get("cwd").text().into();
        if session.is_string() {
            thread.conversation = session.text().into();
        }
    }
}

fn message(reader: &mut Reader, record: Node, is_sidechain: bool) {
    let message = record.get("message");
    let (usage, model, request) = (message.get("usage"), message.get("model"), record.get("requestId"));
    let call = (usage.is_object() && model.raw() != b"<synthetic>").then(|| {
        let call = Call {
            key: xxh3_64(message.get("id").or(request).or(record).json()),
            request: if request.exists() { xxh3_64(request.raw()) } else { 0 },
            at: record.get("timestamp").moment(),
            usage: tokens(usage),
            may_be_replay: is_sidechain,
            ..Call::default()
        };
        let tier = tier(usage);
        side_calls(reader, message, &tier, call);
        reader.call(&model.text(), &tier, call)
    });
    for block in message.get("content").children() {
        match (block.get("type").raw(), call) {
            (b"tool_use", Some(call)) => {
                reader.tool_call(call, block.get("id").raw(), block.get("name").raw(), block.get("input"));
            }
            (b"tool_result", _) => {
                let failed = Some(block.get("is_error").is_true());
                reader.tool_result(block.get("tool_use_id").raw(), block.get("content"), failed);
            }
            _ => {}
        }
    }
}

fn tier(usage: Node) -> Cow<str> {
    let speed = usage.get("speed");
    let tier = if speed.raw() == b"fast" { speed } else { usage.get("service_tier") }.text();
    if usage.get("inference_geo").raw() == b"us" { tier + IN_US } else { tier }
}

/// Notes the steps that the provider bills with a response but leaves out of its counts.
fn side_calls(reader: &mut Reader, message: Node, tier: &str, response: Call) {
    for (index, step) in message.get("usage").get("iterations").children().enumerate() {
        if matches!(step.get("type").raw(), b"compaction" | b"advisor_message") {
            let key = xxh3_64_with_seed(&index.to_le_bytes(), response.key);
            let model = step.get("model").or(message.get("model"));
            reader.side_call(&model.text(), tier, Call { key, usage: tokens(step), ..response });
        }
    }
}

fn tokens(usage: Node) -> Usage {
    let split = usage.get("cache_creation");
    let long = split.get("ephemeral_1h_input_tokens").count();
    let written = usage.get("cache_creation_input_tokens").count();
    Usage([
        usage.get("input_tokens").count(),
        usage.get("cache_read_input_tokens").count(),
        (written - long).max(split.get("ephemeral_5m_input_tokens").count()),
        long,
        usage.get("output_tokens").count(),
        usage.get("server_tool_use").get("web_search_requests").count(),
    ])
}
