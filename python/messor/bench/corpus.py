"""A fixed corpus of prompts. Their levels and the lengths of their answers are model-labelled."""

from typing import NamedTuple


class Prompt(NamedTuple):
    level: str
    text: str
    output_tokens: int


_TRIVIAL = (
    "Hello! Are you there?",
    "Translate 'the invoice is attached' into German.",
    "Fix the typo: 'We recieved your order.'",
    "What is the capital of Portugal?",
    "Convert to uppercase: eu-west-1",
    "Classify as positive or negative: 'Arrived late and the box was crushed.'",
    "Format 2027-03-09 as a US date.",
    "How many minutes are in three and a half hours?",
    "Extract the order number: 'Order A-20931 ships on Friday.'",
    "Thanks, that worked.",
)
_ROUTINE = (
    "Write a commit message for a change that makes the CSV export quote fields that hold commas.",
    "Rephrase for a customer: 'Your request was rejected because the token had expired.'",
    "Write a regular expression that matches a semantic version such as 1.12.0-rc.1.",
    "Give me a shell command that lists the ten largest files under the current folder.",
    "Write a SQL query that counts orders by month for 2026, from orders(id, placed_at, total).",
    "Add a docstring:\n```python\ndef chunks(items, size):\n    return [items[i:i + size] for i in range(0, len(items), size)]\n```",
    "Draft a short note telling the team that Thursday's release moves to Monday.",
    "What is the difference between a Python list and a tuple?",
)
_DEMANDING = (
    "Implement an LRU cache in Go with a time to live for each entry, and table-driven tests.",
    "Why does this print 3 three times, and what are two fixes?\n"
    "```js\nfor (var i = 0; i < 3; i++) { setTimeout(() => console.log(i)); }\n```",
    "Optimise this query on 40 million rows: SELECT * FROM events WHERE lower(email) LIKE '%@example.com' ORDER BY at DESC LIMIT 50",
    "Write a parser for cron expressions in TypeScript that gives the next five times and handles daylight saving.",
    "Two trains leave towns 340 km apart at 9:10 and 9:40, at 80 and 120 km/h. One stops for 12 minutes at 10:00. When do they meet?",
    "Refactor a 600-line Django view that mixes billing, email and PDF code. List the steps that keep it shippable throughout.",
)
_HARD = (
    "Prove that a lock-free stack with hazard pointers is linearisable, and state the invariant that rules out the ABA problem.",
    "Design a distributed rate limiter for 40 regions that survives partitions. Analyse the tradeoffs between accuracy and latency.",
    "Plan the migration of a 12 TB Postgres database to a sharded architecture with no downtime, with a rollback strategy for each phase.",
    "Derive the amortised complexity of union-find with path compression and union by rank, with a rigorous proof.",
    "Audit an OAuth flow in which a mobile app shares refresh tokens with a web view. Find each security hole and design the fix.",
    "Show that every planar graph can be coloured with five colours.",
)


def _log(lines: int) -> str:
    events = ("GET /orders 200", "POST /pay 201", "GET /stock 200", "pool wait for db-2", "POST /pay 504")
    return "\n".join(
        f"2027-01-04T09:{line // 60 % 60:02}:{line % 60:02}Z worker-{line * 7 % 12} {events[line * line % 11 % 5]} in {line * 37 % 900} ms"
        for line in range(lines)
    )


def _module(functions: int) -> str:
    nouns = ("order", "invoice", "refund", "shipment", "coupon", "account", "parcel")
    return "\n".join(
        f"def settle_{noun}_{number}(self, key):\n    with self.locks[{number % 5}], self.locks[{number % 3}]:\n"
        f"        {noun} = self.store.get(key)\n        {noun}.balance -= {number * 13 % 97}\n        return self.store.put(key, {noun})\n"
        for number, noun in ((number, nouns[number % 7]) for number in range(functions))
    )


def _thread(messages: int) -> str:
    lines = (
        "Customer: My parcel {0} has not moved for {1} days, and I need it for the weekend.",
        "Agent: I am sorry about that. Parcel {0} is at depot {1}, and I have asked them to trace it.",
        "Customer: If {0} is lost, can you send another, or refund the {1} items?",
        "Agent: We can do either once the trace on {0} closes, which takes up to {1} working days.",
    )
    return "\n".join(
        lines[turn % 4].format(f"P-{4100 + turn // 4}", turn % 6 + 2) for turn in range(messages)
    )


def prompts() -> list[Prompt]:
    short = (
        ("trivial", _TRIVIAL, 20),
        ("routine", _ROUTINE, 150),
        ("demanding", _DEMANDING, 600),
        ("hard", _HARD, 1500),
    )
    long = (
        ("long, easy", f"Summarise this support thread in three lines.\n\n{_thread(60)}", 100),
        ("long, easy", f"Extract every parcel number as a JSON list.\n\n{_thread(240)}", 400),
        ("long, easy", f"{_log(900)}\n\nWhich worker appears last in this log?", 20),
        (
            "long, hard",
            f"{_log(1500)}\n\nInvestigate why payments time out, and diagnose the root cause.",
            900,
        ),
        ("long, hard", f"Debug the deadlock in this concurrent code.\n```python\n{_module(120)}```", 1200),
        (
            "long, hard",
            f"```python\n{_module(500)}```\nRefactor this module, and design its locking anew.",
            3000,
        ),
    )
    return [Prompt(level, text, tokens) for level, texts, tokens in short for text in texts] + [
        Prompt(*prompt) for prompt in long
    ]
