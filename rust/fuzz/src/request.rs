//! Request bodies: scanning, keys, edits and the planning of cache markers.

use crate::json::is_special_to_serde;
use messor_core::prompt_cache::{Breaks, Hints, Plan, Rules, Style};
use messor_core::request::{Edits, Key, Lifetime, Request};
use serde_json::{Map, Value, json};
use std::sync::Arc;

const SCOPE: Key = [0; 16];
const MOST_MARKERS: usize = 4;
/// The name of what an edit adds.
const ADDED: &str = "added by the check";

/// Every question can be asked of whatever scans. Of valid JSON, an edit changes only what it names.
pub fn scan_and_edit(input: &[u8]) {
    let Ok(request) = Request::scan(input.to_vec()) else { return };
    ask_everything(&request);
    let Ok(body) = serde_json::from_slice::<Map<String, Value>>(input) else { return };
    if is_special_to_serde(input) || String::from_utf8_lossy(input).contains(ADDED) {
        return;
    }
    check_fields(&request, &body);
    check_key(&request, &body);
    check_marks(&request, &body);
    check_appending(&request, &body);
}

/// Plans for a series of bodies, one a line, keep to the provider's rules.
pub fn prompt_cache(input: &[u8]) {
    let &[style, pace, ref bodies @ ..] = input else { return };
    let rules = Rules {
        style: [Style::Markers, Style::Breakpoints, Style::Automatic][usize::from(style % 3)],
        minimum_tokens: 4,
        read: 0.1,
        write: 1.25,
        long_write: Some(2.0),
        short_seconds: 300,
        long_seconds: 3600,
    };
    let home = tempfile::tempdir().unwrap();
    let (hints, breaks) = (Hints::new(home.path()), Breaks::default());
    let requests = bodies.split(|&byte| byte == b'\n').filter_map(|body| Request::scan(body.to_vec()).ok());
    let requests: Vec<_> = requests.map(Arc::new).collect();
    for (turn, request) in (1..).zip(requests.iter().chain(&requests)) {
        let now = turn * u32::from(pace) * 8;
        let Some(plan) = Plan::new(&hints, request, &rules, 0, now, true) else { continue };
        assert!(plan.markers.len() <= MOST_MARKERS.saturating_sub(request.traits.markers));
        for &(block, _) in &plan.markers {
            assert!(request.blocks[block].markable && request.blocks[block].marker.is_none());
        }
        let lifetimes = plan.markers.iter().map(|&(_, lifetime)| lifetime == Lifetime::Short);
        assert!(lifetimes.is_sorted(), "a short marker stands before a long one");
        plan.reasons();
        plan.learn(&hints, request, &rules, now, 100, true);
        breaks.check(request, &plan, &rules, 0, now);
    }
}

fn ask_everything(request: &Request) {
    assert!(request.text_bytes() <= request.body().len());
    request.count_tokens(str::len);
    request.task_text();
    request.latest_user_text();
    request.called_tools();
    request.has_reasoning();
    request.repeats();
    request.head_key(&SCOPE);
    request.turn_keys(&SCOPE, 4);
    request.rewording_key(&SCOPE);
}

fn edited<'a>(request: &'a Request, change: impl FnOnce(&mut Edits<'a>)) -> Value {
    let mut edits = Edits::new(request);
    change(&mut edits);
    serde_json::from_slice(&edits.pieces().concat()).expect("an edit leaves valid JSON")
}

fn check_fields(request: &Request, body: &Map<String, Value>) {
    for (name, value) in body {
        assert_eq!(&serde_json::from_slice::<Value>(request.field(name).unwrap()).unwrap(), value);
    }
    let options: Map<String, Value> = serde_json::from_slice(&request.options()).unwrap();
    assert!(options.iter().all(|(name, value)| body[name] == *value));

    let names = [ADDED, "model", "messages"];
    let mut expected = body.clone();
    expected.extend(names.map(|name| (name.to_owned(), json!([1]))));
    let changed = edited(request, |edits| names.iter().for_each(|name| edits.set_field(name, b"[1]")));
    assert_eq!(changed, Value::from(expected));
}

/// The order and spacing of the fields do not count, and each of their values does.
fn check_key(request: &Request, body: &Map<String, Value>) {
    let key_without = |left_out: Option<&String>| {
        let names = body.keys().rev().filter(|&name| Some(name) != left_out);
        let member =
            |name: &String| [b" \"", name.as_bytes(), b"\" : ", request.field(name).unwrap()].concat();
        let members = names.map(member).collect::<Vec<_>>().join(&b',');
        Request::scan([b"{", &members[..], b"}"].concat()).unwrap().key(&SCOPE, 0)
    };
    assert_eq!(key_without(None), request.key(&SCOPE, 0));
    assert!(body.keys().take(4).all(|name| key_without(Some(name)) != request.key(&SCOPE, 0)));
}

/// Markers leave the JSON valid, and the prompt as the provider hashes it.
fn check_marks(request: &Request, body: &Map<String, Value>) {
    let mark_all = |edits: &mut Edits, member: &str| {
        let markable = request.blocks.iter().enumerate().filter(|(_, block)| block.markable);
        markable.for_each(|(index, _)| edits.mark(index, member.as_bytes(), "text"));
    };
    let marked = edited(request, |edits| mark_all(edits, &format!("\"{ADDED}\":1")));
    assert!(is_same_but_for_marks(&marked, &body.clone().into()));

    let mut edits = Edits::new(request);
    mark_all(&mut edits, r#""cache_control":{}"#);
    let prompt = |request: &Request| Vec::from_iter(request.blocks.iter().map(|block| block.prefix));
    assert_eq!(prompt(&Request::scan(edits.pieces().concat()).unwrap()), prompt(request));
}

fn is_same_but_for_marks(marked: &Value, plain: &Value) -> bool {
    match (marked, plain) {
        (Value::Array(_), Value::String(text)) => {
            *marked == json!([{"type": "text", "text": text, ADDED: 1}])
        }
        (Value::Array(marked), Value::Array(plain)) => {
            marked.len() == plain.len() && marked.iter().zip(plain).all(|(a, b)| is_same_but_for_marks(a, b))
        }
        (Value::Object(marked), Value::Object(plain)) => {
            marked.keys().filter(|&name| name != ADDED).eq(plain.keys())
                && plain.iter().all(|(name, value)| is_same_but_for_marks(&marked[name], value))
        }
        _ => marked == plain,
    }
}

fn check_appending(request: &Request, body: &Map<String, Value>) {
    let exchanges = request.exchanges();
    let changed =
        edited(request, |edits| exchanges.iter().for_each(|found| edits.append_text(&found.result, ADDED)));
    assert_eq!(changed.to_string().replace(ADDED, ""), Value::from(body.clone()).to_string());
}
