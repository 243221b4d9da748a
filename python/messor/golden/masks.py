"""Hides the text that differs between runs of a command that has not changed."""

import re
from collections.abc import Iterable

from messor.cache.recordings import without
from messor.golden.files import Golden

_VOLATILE = re.compile(
    r"\b(?:(?P<time>\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?)"
    r"|(?P<uuid>[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})"
    r"|(?P<address>(?<=at )0x[0-9a-fA-F]{6,16})"
    r"|(?P<duration>\d+\.\d+ ?(?:[mµn]?s|seconds)|\d+ ?[mµn]s))\b"
)
_NOTHING = re.compile(
    r"<(?:time|uuid|address|duration|root|secret|masked)>|\b(?:todo|tbd|fixme|placeholder)\b|[\s.:#]",
    re.IGNORECASE,
)


def masked(text: str, golden: Golden, root: str, secrets: Iterable[str]) -> str:
    text = without(secrets, text)
    for mask in golden.masks:
        text = re.sub(mask, lambda match: match[0] and "<masked>", text, flags=re.MULTILINE)
    if not golden.default_masks:
        return text
    if len(root) > 1 and root in text:
        text = re.sub(rf"(?<![\w.-]){re.escape(root)}(?![\w-])", "<root>", text)
    return _VOLATILE.sub(lambda match: f"<{match.lastgroup}>", text)


def says_nothing(text: str) -> bool:
    """Whether it holds only masks, white space and words such as TODO."""
    end = 0
    while match := _NOTHING.match(text, end):
        end = match.end()
    return end == len(text)
