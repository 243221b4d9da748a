//! Gemini CLI's chats, as lines or as one object.

use super::digest::{Agent, Call, Usage};
use super::reader::Reader;
use super::tape::Node;
use xxhash_rust::xxh3::xxh3_64;

const PROJECT_HASH_CHARS: usize = 12;

/// Whether the record is Gemini CLI's.
pub fn read(reader: &mut Reader, record: Node) -> bool {
    let (session, update) = (record.get("sessionId"), record.get("$set"));
    if session.is_string() && record.get("projectHash").or(record.get("messages")).exists() {
        let folder = reader.chats_of.clone();
        let thread = reader.enter(Agent::Gemini, 0);
        thread.project = folder;
        thread.conversation = session.text().into();
        if thread.project.is_empty() {
            thread.project = record.get("projectHash").text().chars().take(PROJECT_HASH_CHARS).collect();
        }
    } else if !update.exists() {
        // What a rewind hides was paid for all the same.
        return message(reader, record) || record.get("$rewindTo").exists();
    }
    for restated in update.or(record).get("messages").children() {
        message(reader, restated);
    }
    true
}

fn message(reader: &mut Reader, message: Node) -> bool {
    let (kind, tokens) = (message.get("type").raw(), message.get("tokens"));
    if kind != b"gemini" || !tokens.is_object() {
        return matches!(kind, b"gemini" | b"user" | b"info" | b"warning" | b"error");
    }
    let [input, tool, cached, output, thoughts] =
        ["input", "tool", "cached", "output", "thoughts"].map(|name| tokens.get(name).count());
    let call = Call {
        key: xxh3_64(message.get("id").or(message).json()),
        at: message.get("timestamp").moment(),
        usage: Usage::within(input + tool, cached, 0, output + thoughts),
        ..Call::default()
    };
    reader.enter(Agent::Gemini, 0);
    let call = reader.call(&message.get("model").text(), "", call);
    for tool in message.get("toolCalls").children() {
        let Some(result) = tool.get("result").children().next() else { continue };
        let (id, response) = (tool.get("id").raw(), result.get("functionResponse").get("response"));
        reader.tool_call(call, id, tool.get("name").raw(), tool.get("args"));
        let failed = (tool.get("status").raw() == b"error").then_some(true);
        reader.tool_result(id, response.get("output").or(response.get("error")), failed);
    }
    true
}
