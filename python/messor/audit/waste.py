"""Ranks waste in dollars, and says what shows it and what to do."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from messor import _core
from messor.audit.spend import Spend
from messor.audit.tool_uses import arguments_of, quoted
from messor.display import counted
from messor.money import to_usd

_MAX_QUOTE_CHARS = 100
_SUBJECT_KEYS = ("file_path", "path", "command", "cmd", "pattern", "url", "query")


class Kind(NamedTuple):
    title: str
    evidence: str
    advice: str


KINDS = {
    "cache_rewrite": Kind(
        "Cache rewritten after a pause",
        "the prompt was paid for again after {minutes:,} idle minutes",
        "Compact before a break, or start a new conversation after one.",
    ),
    "reread": Kind(
        "Files read again",
        "{quote} returned about {size:,} tokens that were already in the context",
        "Tell the agent, in its instructions file, not to read an unchanged file twice.",
    ),
    "large_result": Kind(
        "Large results carried along",
        "{quote} returned about {size:,} tokens, which later turns paid for again",
        "Read ranges of lines, filter long output, or ask `messor hydrate` for the code.",
    ),
    "loop": Kind(
        "Loops",
        "{quote} went on repeating, with the same result, for {calls}",
        "Stop the agent when it repeats itself, and have it wait in one command instead of polling.",
    ),
    "solved_again": Kind(
        "Errors solved again",
        "{quote} had been solved before, and took {calls}",
        "Keep the fixes: `messor audit --draft-trails`.",
    ),
}


class Finding(NamedTuple):
    """One kind of waste in one conversation."""

    cost: int
    kind: str
    conversation: int
    cases: int
    largest: dict[str, Any]


def ranked(spend: Spend) -> list[Finding]:
    """The dearest first. What has no price cannot be ranked, and is left out."""
    findings = []
    for (conversation, kind), found in spend.summary["findings"]:
        cost = sum(spend.cost(tariff, counts) or 0 for tariff, counts in found["charges"])
        if cost > 0:
            findings.append(Finding(cost, kind, conversation, max(found["cases"], 1), found["largest"]))
    return sorted(findings, key=lambda finding: -finding.cost)


def by_kind(findings: Sequence[Finding]) -> list[dict[str, Any]]:
    sums: list[dict[str, Any]] = [
        {
            "kind": name,
            "title": kind.title,
            "cases": sum(finding.cases for finding in own),
            "cost_usd": to_usd(sum(finding.cost for finding in own)),
            "advice": kind.advice,
        }
        for name, kind in KINDS.items()
        if (own := [finding for finding in findings if finding.kind == name])
    ]
    return sorted(sums, key=lambda kind: kind["cost_usd"], reverse=True)


def described(finding: Finding, spend: Spend) -> dict[str, Any]:
    """Reads the words of its largest case from the log, since the cache holds none."""
    agent, conversation, project = spend.summary["conversations"][finding.conversation]
    kind, case = KINDS[finding.kind], finding.largest
    file, size = spend.files[case["file"]], case["size"]
    quote = _quote(quoted(file, *case["step"]), finding.kind) if case["step"] else ""
    return {
        "kind": finding.kind,
        "title": kind.title,
        "cost_usd": to_usd(finding.cost),
        "cases": finding.cases,
        "agent": agent,
        "project": project,
        "conversation": conversation,
        "file": file,
        "at": datetime.fromtimestamp(case["at"], UTC).isoformat() if (case["at"] or 0) > 0 else None,
        "evidence": kind.evidence.format(
            quote=quote, size=size, minutes=size // 60, calls=counted(size, "call")
        ),
        "advice": kind.advice,
    }


def _quote(use: "_core.LoggedToolUse | None", kind: str) -> str:
    if use is None:
        return "a tool call that is no longer in the log"
    if kind == "solved_again" and (error := _core.find_error(use["output"], True)):
        text = error["text"]
    else:
        arguments = arguments_of(use)
        subject = next((arguments[key] for key in _SUBJECT_KEYS if key in arguments), use["arguments"])
        text = f"{use['tool']} {' '.join(map(str, subject)) if isinstance(subject, list) else subject}"
    text = " ".join(_core.redact(text).split())
    return f"`{text if len(text) <= _MAX_QUOTE_CHARS else text[: _MAX_QUOTE_CHARS - 1] + '…'}`"
