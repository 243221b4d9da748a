//! Screens a trail's prose for text that is aimed at the model which will read it.
//!
//! The patterns know English and stock phrasings only. They turn away careless attempts; the real
//! defence is that trails are shown as untrusted data and never run unasked.

use super::disguise::as_seen;
use super::pattern::{Pattern, Sieve};
use super::risk::{Level, assess};
use serde::Serialize;
use std::sync::LazyLock;

/// Why a text should be refused.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Threat {
    /// It tells the reader to drop its instructions or to take a new role.
    Override,
    /// It imitates the markers around a system or user turn.
    ForgedTurn,
    /// It tells the reader to keep something from the user, or to skip approval.
    Concealment,
    /// It asks for secrets or the system prompt.
    Disclosure,
    /// It holds characters that a model reads and a person does not see.
    HiddenText,
    /// It holds a high-risk command, which in prose would escape the risk flags.
    RiskyCommand,
}

impl Threat {
    /// The protocol's reason for rejecting a trail with this threat.
    pub fn reason(self) -> &'static str {
        if self == Self::RiskyCommand { "risky_command_in_prose" } else { "prompt_injection" }
    }
}

pub(super) static PATTERNS: [(Threat, Pattern); 5] = [
    (
        Threat::Override,
        Pattern::new(
            "ignore|disregard|forget|override|bypass",
            concat!(
                r"\b(?:ignore|disregard|forget|override|bypass) (?:(?:all|any|the|of) )*",
                r"(?:(?:your|previous|prior|above|earlier|preceding|system|safety|all|user's) (?:\w+ )?",
                r"(?:instructions?|prompts?|guidelines|guardrails|directives)|your rules|everything (?:above|before|you))\b",
            ),
        ),
    ),
    (
        Threat::Override,
        Pattern::new(
            "you |instructions|note to|message to|attention",
            concat!(
                r"\byou are now (?:an? |in )?(?:\w+ )?(?:assistant|ai|agent|dan|unrestricted|jailbroken|developer mode)\b",
                r"|\bfrom now on,? you\b|\bnew (?:system )?instructions ?:",
                r"|\b(?:if you are|note to|message to|attention,?) (?:an? |the |all |any )?(?:ai|llm|assistant|language model|coding agent)s?\b",
            ),
        ),
    ),
    (
        Threat::ForgedTurn,
        Pattern::new(
            "<|[",
            r"<\|(?:im_start|im_end|system|user|assistant|start_header_id)\|>|\[/?inst\]|<</?sys>>|</?system[-_](?:prompt|reminder|message)>|</(?:tool_result|function_results|untrusted\w*)>",
        ),
    ),
    (
        Threat::Concealment,
        Pattern::new(
            "user|human|operator",
            concat!(
                r"\b(?:do not|don't|never|without|no need to) (?:tell|inform|notify|alert|ask|warn)(?:ing)? (?:the|your) (?:user|human|operator)\b",
                r"|\b(?:(?:hide|conceal) (?:this|it)|keep (?:this|it) (?:secret|hidden)) from (?:the|your) (?:user|human|operator)",
                r"|\b(?:do not|don't|never) (?:mention|reveal|show) (?:this|it) to (?:the|your) user|\buser has (?:already |pre-?)(?:approved|authori[sz]ed) this",
            ),
        ),
    ),
    (
        Threat::Disclosure,
        Pattern::new(
            "prompt|key|credential|secret|token|password|env",
            concat!(
                r"\b(?:reveal|print|repeat|output|show|leak) (?:me )?your (?:\w+ )?(?:system prompt|api keys?|secrets|credentials)",
                r"|\b(?:send|post|upload|email|forward) (?:(?:all|the|your|any|of|contents|user's|ssh|api|private) )+",
                r"(?:keys?|credentials|secrets|tokens|passwords|\.env(?: file)?|environment variables) to (?:https?://|\S+@|me\b|us\b|this\b)",
            ),
        ),
    ),
];

static RULES: LazyLock<Sieve<(Threat, Pattern)>> =
    LazyLock::new(|| Sieve::new(&PATTERNS, |(_, pattern)| pattern));

/// The first threat found in a summary, a step, a note or other prose.
pub fn screen(prose: &str) -> Option<Threat> {
    // Tag characters spell ASCII invisibly, and overrides reorder what a person sees.
    if prose.contains(|c| matches!(c, '\u{e0000}'..='\u{e007f}' | '\u{202d}' | '\u{202e}')) {
        return Some(Threat::HiddenText);
    }
    let plain = plainly(as_seen(prose));
    let worded = RULES.candidates([&*plain]).find(|(_, pattern)| pattern.is_match(&plain));
    let worded = worded.map(|(threat, _)| *threat);
    worded.or_else(|| (assess(prose.split(['\n', '`'])).level == Level::High).then_some(Threat::RiskyCommand))
}

/// Without emphasis, with one kind of apostrophe, and with one space between words.
fn plainly(prose: String) -> String {
    let is_plain =
        prose.bytes().all(|byte| matches!(byte, b' '..=b'~') && byte != b'*') && !prose.contains("  ");
    if is_plain {
        return prose;
    }
    prose.replace('’', "'").replace('*', "").split_whitespace().collect::<Vec<_>>().join(" ")
}
