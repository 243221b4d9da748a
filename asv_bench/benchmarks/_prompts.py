"""Prompts of a given size."""

import random

_WORDS = [
    "the",
    "flight",
    "booking",
    "refund",
    "seat",
    "policy",
    "of",
    "a",
    "passenger",
    '"id":',
    "42,",
    "\n",
]


def text(size: int, seed: int = 0) -> str:
    """About `size` bytes once it is JSON, with the quotes and line breaks that tool results have."""
    return " ".join(random.Random(seed).choices(_WORDS, k=size * 2 // 11))


def history(size: int, messages: int) -> list[dict[str, str]]:
    """A conversation that awaits the user's next message."""
    roles = ("user", "assistant")
    return [{"role": roles[index % 2], "content": text(size // messages, index)} for index in range(messages)]
