//! Recorded runs in OpenAI's chat format, one a line.

use super::digest::{Agent, BYTES_PER_TOKEN, Call, Usage};
use super::reader::Reader;
use super::tape::{self, Node};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Whether the record is a run.
pub fn read(reader: &mut Reader, run: Node) -> bool {
    if !run.get("messages").children().any(|message| message.get("role").is_string()) {
        return false;
    }
    let (id, model, file) = (run.get("id"), run.get("model").text(), reader.file_name.clone());
    // Only an id shows that two like lines are one run. Without one, a run is known by its place.
    let has_id = id.exists() && id.json() != b"null";
    let place = if has_id { 0 } else { xxh3_64_with_seed(file.as_bytes(), reader.offset) };
    let key = xxh3_64_with_seed(run.json(), place);
    let thread = reader.enter(Agent::Traces, key);
    thread.project = file;
    thread.conversation = if id.is_string() { id.text().into() } else { format!("{key:016x}") };
    let (mut reported, mut prompt_bytes) = (usages(run), run.get("tools").json().len());
    let mut command_id = None;
    for (index, message) in run.get("messages").children().enumerate() {
        let (content, tools) = (message.get("content"), message.get("tool_calls"));
        let bytes = content.strings().map(|text| text.raw().len()).sum::<usize>()
            + tools.children().map(|tool| tool.get("function").json().len()).sum::<usize>();
        match message.get("role").raw() {
            b"assistant" => {
                let reported = reported.next().flatten();
                let [input, cached, output] = reported.unwrap_or_else(|| {
                    [prompt_bytes, 0, bytes].map(|bytes| (bytes / BYTES_PER_TOKEN) as i64)
                });
                let (key, usage) =
                    (xxh3_64_with_seed(&index.to_le_bytes(), key), Usage::within(input, cached, 0, output));
                let call = reader.call(
                    &model,
                    "",
                    Call { key, usage, is_estimated: reported.is_none(), ..Call::default() },
                );
                for (id, function) in tools.children().map(|tool| (tool.get("id"), tool.get("function"))) {
                    reader.tool_call(call, id.raw(), function.get("name").raw(), function.get("arguments"));
                }
                command_id = (!tools.exists()).then_some(key.to_le_bytes());
                command_id.inspect(|id| fenced_command(reader, call, id, &content.text()));
            }
            b"tool" => reader.tool_result(message.get("tool_call_id").raw(), content, None),
            _ => command_id.take().into_iter().for_each(|id| reader.tool_result(&id, content, None)),
        }
        prompt_bytes += bytes;
    }
    true
}

/// What was reported for each assistant message. A lone object is a response's, so it is the last one's.
fn usages(run: Node) -> std::vec::IntoIter<Option<[i64; 3]>> {
    let usage = run.get("usage");
    let reported: Vec<_> = if usage.is_object() {
        let answers =
            run.get("messages").children().filter(|message| message.get("role").raw() == b"assistant");
        answers.skip(1).map(|_| None).chain([counts(usage)]).collect()
    } else {
        usage.children().map(counts).collect()
    };
    reported.into_iter()
}

/// Input, cached and output tokens, by the names of either of OpenAI's APIs.
fn counts(usage: Node) -> Option<[i64; 3]> {
    let input = usage.get("input_tokens").or(usage.get("prompt_tokens"));
    let details = usage.get("input_tokens_details").or(usage.get("prompt_tokens_details"));
    let cached = usage.get("cached_tokens").or(details.get("cached_tokens"));
    let output = usage.get("output_tokens").or(usage.get("completion_tokens"));
    input.exists().then(|| [input, cached, output].map(Node::count))
}

/// Some agents have no tools: they run the last fenced block, and its output is the next message.
fn fenced_command(reader: &mut Reader, call: usize, id: &[u8], text: &str) {
    let block = text.rsplit("```").nth(1).and_then(|block| block.split_once('\n'));
    let Some((_language, command)) = block else { return };
    let arguments = serde_json::json!({ "command": command.trim() }).to_string();
    if let Ok(tape) = tape::index(arguments.as_bytes()) {
        reader.tool_call(call, id, b"shell", Node::root(&tape));
    }
}
