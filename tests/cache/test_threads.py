"""Anthropic's own agent loop, which keeps its conversation on the server unless it is told not to."""

from contextlib import suppress

import anthropic
import messor
import pytest
from calling import HELLO, words
from messor.cache.prompt_rules import Rules
from messor.replay.billing import Billing
from upstream import Reply, messages

SYSTEM = words(1500)


@anthropic.beta_tool
def look_up(page: int) -> str:
    """Reads a page."""
    return words(300, page)


class ThreadServer:
    """Rebuilds each thread and bills it by the cache rules. A message's marker holds for its own request only."""

    def __init__(self, turns, calls_in_a_turn=1):
        self.turns, self.calls_in_a_turn, self.threads = turns, calls_in_a_turn, {}
        self.billing = Billing(Rules("markers", 1024, 0.1, 1.25, 2, long_seconds=3600))

    def __call__(self, received):
        sent = received.json
        if received.path.partition("?")[0].endswith("count_tokens"):
            return Reply({"input_tokens": 10})
        earlier = self.threads.get(sent["thread"].get("previous_message_id"), {"messages": []})
        whole = earlier | sent | {"messages": earlier["messages"] + sent["messages"]}
        assert whole.get("cache_control") == earlier.get("cache_control") or not earlier["messages"]
        billed, turn, name = (
            self.billing.bill(whole, 0),
            len(whole["messages"]) // 2 + 1,
            f"m{len(self.threads)}",
        )
        content = [
            {
                "type": "tool_use",
                "id": f"{name}-{call}",
                "name": "look_up",
                "input": {"page": len(self.threads) + call},
            }
            for call in range(self.calls_in_a_turn)
        ]
        usage = {
            "input_tokens": billed.input,
            "cache_read_input_tokens": billed.cache_read,
            "cache_creation_input_tokens": billed.cache_write + billed.cache_write_long,
            "output_tokens": 20,
        }
        reply = messages(
            sent, usage=usage, **({"finish": "tool_use", "content": content} if turn < self.turns else {})
        )
        reply.body["id"] = name
        for message in sent["messages"]:
            for block in message["content"] if isinstance(message["content"], list) else ():
                block.pop("cache_control", None)
        self.threads[name] = whole | {
            "messages": [*whole["messages"], {"role": "assistant", "content": content}]
        }
        return reply


def solve(client, system=SYSTEM, **options):
    options = {"model": "model-a", "max_tokens": 100, "system": system, "messages": HELLO} | options
    client.beta.messages.tool_runner(tools=[look_up], **options).until_done()


@pytest.mark.parametrize("calls_in_a_turn", [1, 12])
def test_a_thread_fits_a_small_budget_and_is_cached(upstream, calls_in_a_turn):
    receipts = []
    for observe in (True, False):
        upstream.respond = ThreadServer(12, calls_in_a_turn)
        with messor.run(budget_usd=0.3 * calls_in_a_turn) as run:
            solve(messor.wrap(upstream.anthropic(), observe=observe))
        receipts.append(run.receipt())
    plain, marked = receipts
    assert (marked.calls, marked.baseline_usd, plain.saved_usd) == (12, plain.cost_usd, 0)
    assert marked.cost_usd < plain.cost_usd * 0.4


def test_threads_that_end_at_their_second_turn_soon_stop_paying_for_markers(upstream):
    upstream.respond, client = ThreadServer(2), messor.wrap(upstream.anthropic())
    for number in range(8):
        solve(client, words(1500, number))
    assert [b"cache_control" in sent.raw for sent in upstream.received[1::2]] == [True] * 3 + [False] * 5


@pytest.mark.parametrize(
    "own",
    [
        {"cache_control": {"type": "ephemeral"}},
        {"system": [{"type": "text", "text": SYSTEM, "cache_control": {"type": "ephemeral"}}]},
    ],
)
def test_a_thread_that_its_caller_marks_is_left_alone(upstream, own):
    upstream.respond = ThreadServer(4)
    with messor.run() as run:
        solve(messor.wrap(upstream.anthropic()), **own)
    assert (
        "cache_control" in str([sent.json["messages"] for sent in upstream.received]),
        run.receipt().saved_usd,
    ) == (False, 0)


def test_a_count_of_the_new_messages_does_not_stand_for_the_whole_thread(upstream):
    upstream.respond = ThreadServer(40)
    with messor.run(budget_tokens=30_000) as run, pytest.raises(messor.BudgetExceeded):
        solve(messor.wrap(upstream.anthropic()))
    assert 15_000 < run.receipt().total.usage.prompt <= 30_000


def test_a_routed_thread_stays_on_its_model(upstream):
    pool = [
        messor.Model("small", input_usd=0.15, output_usd=0.6),
        messor.Model("large", input_usd=3, output_usd=15),
    ]
    upstream.respond = ThreadServer(3)
    solve(messor.wrap(upstream.anthropic(), router=messor.Router(pool, quality=0.8)), model="messor/auto")
    assert [sent.json["model"] for sent in upstream.received] == ["small"] * 3


@pytest.mark.parametrize(("pages", "calls"), [([1] * 9, 5), (range(9), 10)])
def test_a_thread_that_loops_is_stopped(upstream, pages, calls):
    def turn(number, page):
        call = {"type": "tool_use", "id": f"t{number}", "name": "look_up", "input": {"page": page}}
        reply = messages({"model": "model-a"}, finish="tool_use", content=[call])
        return Reply(reply.body | {"id": f"loop-{number}"})

    upstream.script.extend(turn(number, page) for number, page in enumerate(pages))
    with messor.run(max_repeats=4), suppress(messor.LoopDetected):
        solve(messor.wrap(upstream.anthropic()))
    assert len(upstream.received) == calls
