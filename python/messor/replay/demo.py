"""A small example agent: the help desk of a tool library, with a scripted model."""

import random

from msgspec import json

from messor.replay.traces import Function, Message, Schema, Tool, ToolCall, Trace

TICKETS = 12
_ITEMS = [
    "drill",
    "ladder",
    "sander",
    "tile cutter",
    "pressure washer",
    "jigsaw",
    "wheelbarrow",
    "hedge trimmer",
    "stud finder",
    "router table",
    "paint sprayer",
    "pipe wrench",
]
_TOOLS = {
    "find_member": ("Looks a member up by card number, with their standing and open loans.", ["card"]),
    "list_loans": ("Lists a member's loans, newest first, with due dates and fees.", ["card"]),
    "check_stock": ("Says which branches hold an item, and when each copy is due back.", ["item"]),
    "renew_loan": ("Moves a loan's due date by the item's loan period.", ["loan"]),
    "waive_fee": (
        "Cancels a late fee, with a reason that is kept on the member's record.",
        ["loan", "reason"],
    ),
    "reserve_item": ("Holds the next free copy of an item at a branch.", ["card", "item", "branch"]),
}


def tickets() -> list[Trace]:
    tools = [
        Tool(
            Schema(
                name,
                description,
                {"type": "object", "properties": {field: {"type": "string"} for field in fields}},
            )
        )
        for name, (description, fields) in _TOOLS.items()
    ]
    return [
        Trace(_ticket(random.Random(number)), f"ticket-{number}", tools=tools)
        for number in range(1, TICKETS + 1)
    ]


def _handbook() -> str:
    sections = [
        f"## The {item}\nIt is lent for {3 + index % 5} days against a deposit of ${10 + 5 * index}. A loan may be renewed "
        f"{1 + index % 3} times unless another member has reserved the {item}. The late fee is ${1 + index % 4} a day, and may "
        f"be waived once a year. Before lending the {item}, check that the member has had the safety briefing. If the {item} "
        "comes back damaged, keep the deposit until the workshop has looked at it, and tell the member when to expect word."
        for index, item in enumerate(_ITEMS)
    ]
    return "\n\n".join(
        ["You run the help desk of a tool library. Confirm each change before you make it.", *sections]
    )


def _ticket(chance: random.Random) -> list[Message]:
    card, (item, wanted) = str(chance.randrange(10_000, 99_999)), chance.sample(_ITEMS, 2)
    loans = [
        {"loan": f"L{chance.randrange(9999)}", "item": name, "days_late": chance.randrange(4)}
        for name in (item, *chance.sample(_ITEMS, 7))
    ]
    loan = loans[0]["loan"]
    stock = [{"branch": branch, "copies": chance.randrange(1, 4)} for branch in ("north", "harbour", "mill")]
    return [
        Message("system", _handbook()),
        Message("user", f"My card is {card}. Can I keep the {item} a bit longer?"),
        *_use("find_member", {"card": card}, {"card": card, "standing": "good", "briefed": True}),
        *_use("list_loans", {"card": card}, loans),
        Message("assistant", f"Yes, loan {loan} can be renewed. Shall I go ahead?"),
        Message("user", f"Please do. I also need a {wanted} next week."),
        *_use("renew_loan", {"loan": loan}, {"renewed": True}),
        *_use("check_stock", {"item": wanted}, stock),
        Message("assistant", f"It is renewed. Every branch has a {wanted}: which one suits you?"),
        Message("user", "The harbour branch."),
        *_use("reserve_item", {"card": card, "item": wanted, "branch": "harbour"}, {"reserved": True}),
        Message("assistant", f"The {wanted} is reserved for you at the harbour branch."),
    ]


def _use(tool: str, arguments: object, result: object) -> list[Message]:
    call = ToolCall(f"call_{tool}", Function(tool, json.encode(arguments).decode()))
    return [
        Message("assistant", tool_calls=[call]),
        Message("tool", json.encode(result).decode(), tool_call_id=call.id),
    ]
