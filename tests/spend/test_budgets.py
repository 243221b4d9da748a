import asyncio
import multiprocessing.pool
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import anthropic
import messor
import openai
import pytest
from calling import HELLO, PLAIN_CLIENT, ask, ask_claude, finished, ours, words
from messor import state
from messor.calls.engine import Engine
from messor.calls.pipeline import Pipeline
from messor.sdk.wrap import attach
from serving import until
from upstream import HANG, Reply

pytestmark = pytest.mark.filterwarnings("ignore:messor. .* has spent:messor.errors.MessorWarning")


@pytest.fixture
def valkey(valkey, monkeypatch):
    """Under a short lease, a racer that the machine held up would be taken for dead."""
    monkeypatch.setenv("MESSOR_STORE", valkey.url(timeout_seconds=60, lease_seconds=60))
    return valkey


def race_threads(upstream, python):
    client = messor.wrap(upstream.anthropic(max_retries=2))
    with messor.run("race", budget_usd=0.10), ThreadPoolExecutor(20) as pool:
        return [future.exception() for future in [pool.submit(ask_claude, client) for _ in range(20)]]


def race_tasks(upstream, python):
    async def race():
        client = messor.wrap(upstream.anthropic(anthropic.AsyncAnthropic))
        async with messor.run("race", budget_usd=0.10):
            return await asyncio.gather(*(ask_claude(client) for _ in range(20)), return_exceptions=True)

    return asyncio.run(race())


def race_processes(upstream, python):
    script = (
        PLAIN_CLIENT
        + """
from concurrent.futures import ThreadPoolExecutor
with messor.run("race", budget_usd=0.10), ThreadPoolExecutor() as pool:
    for future in [pool.submit(post) for _ in range(int(sys.argv[2]))]:
        print(type(future.exception()).__name__)
"""
    )
    processes = [python(script, upstream.url, calls) for calls in (2, 3) * 4]
    return [
        messor.BudgetExceeded()
        for process in processes
        for name in finished(process).split()
        if name == "BudgetExceeded"
    ]


@pytest.mark.parametrize("race", [race_threads, race_tasks, race_processes])
@pytest.mark.usefixtures("either_store")
def test_concurrent_calls_cannot_overspend(upstream, python, cli, race):
    upstream.always(usage=(10, 3000), delay=0.2)
    assert sum(isinstance(result, messor.BudgetExceeded) for result in race(upstream, python)) == 17
    status = cli("budget", "status", "race", "--json")
    assert (len(upstream.received), status["spent_usd"], status["held_usd"]) == (3, 0.09006, 0)


@pytest.mark.usefixtures("either_store")
def test_calls_wait_for_money_that_is_only_held(upstream):
    upstream.always(usage=(10, 10), delay=0.02)
    assert race_threads(upstream, None) == [None] * 20


def test_a_killed_process_leaves_nothing_held_and_its_call_is_booked(upstream, python, cli, rows):
    upstream.always(delay=HANG)
    process = python(PLAIN_CLIENT + "with messor.run('job', budget_usd=0.05): post()", upstream.url)
    until(lambda: upstream.received)
    assert cli("budget", "status", "job", "--json")["held_usd"] > 0.03
    process.kill(), process.wait()
    with messor.run("job", budget_usd=0.05), pytest.raises(messor.BudgetExceeded):
        ask_claude(messor.wrap(upstream.anthropic()))
    status = cli("budget", "status", "job", "--json")
    assert (status["held_usd"], status["spent_usd"]) == (0, rows()[0].cost / 1e9)
    assert [(row.status, row.estimated) for row in rows()] == [("abandoned", True), ("refused", False)]


@pytest.mark.usefixtures("either_store")
def test_money_held_for_a_failed_call_comes_back(upstream, cli):
    client = messor.wrap(upstream.anthropic())
    upstream.script.extend([Reply({"type": "error"}, 400)] * 10)
    with socket.socket() as unused, messor.run("job", budget_usd=0.10):
        unused.bind(("127.0.0.1", 0))
        for failing in (client, client.with_options(base_url=f"http://127.0.0.1:{unused.getsockname()[1]}")):
            for _ in range(10):
                with pytest.raises((anthropic.BadRequestError, anthropic.APIConnectionError)):
                    ask_claude(failing)
        status = cli("budget", "status", "job", "--json")
        assert (status["spent_usd"], status["held_usd"]) == (0, 0)
        assert ask_claude(client).content


def test_a_call_that_times_out_or_is_cancelled_is_settled_once(upstream, cli, rows):
    async def cancelled():
        async with asyncio.timeout(None) as deadline:
            upstream.respond = lambda received: (
                loop.call_soon_threadsafe(deadline.reschedule, 0) and Reply({}, delay=HANG)
            )
            loop = asyncio.get_running_loop()
            await ask_claude(messor.wrap(upstream.anthropic(anthropic.AsyncAnthropic)))

    upstream.script.append(Reply({}, delay=HANG))
    with messor.run("job", budget_usd=0.10):
        with pytest.raises(anthropic.APITimeoutError):
            ask_claude(messor.wrap(upstream.anthropic(timeout=0.1)))
        until(lambda: not upstream.script)
        with pytest.raises(TimeoutError):
            asyncio.run(cancelled())
    assert [(row.status, row.estimated, row.usage.output) for row in rows()] == [
        ("abandoned", True, 3000)
    ] * 2
    assert cli("budget", "status", "job", "--json")["held_usd"] == 0


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("is_async", [False, True])
def test_one_budget_covers_every_endpoint(upstream, cli, stream, is_async):
    gpt = messor.wrap(upstream.openai(openai.AsyncOpenAI if is_async else openai.OpenAI))
    claude = messor.wrap(upstream.anthropic(anthropic.AsyncAnthropic if is_async else anthropic.Anthropic))
    calls = [
        lambda: ask(gpt, stream=stream, max_tokens=100),
        lambda: gpt.responses.create(model="model-o", input="Hi", stream=stream, max_output_tokens=100),
        lambda: ask_claude(claude, stream=stream, max_tokens=100),
    ]

    async def make(call):
        answer = await call() if is_async else call()
        return [item async for item in answer] if is_async and stream else list(answer)

    async def spend():
        for call in calls:
            await make(call)
        for call in calls:
            with pytest.raises(messor.BudgetExceeded):
                await make(call)

    cli("budget", "set", "team", "--usd", "0.0066")
    asyncio.run(spend())
    assert (
        cli("report", "--json")["cost_usd"]
        == cli("budget", "status", "team", "--json")["spent_usd"]
        == 0.0066
    )
    assert len(upstream.received) == 3


def test_a_refusal_is_not_retried_and_says_what_to_do(upstream, rows):
    clients = {
        openai.OpenAIError: lambda: ask(messor.wrap(upstream.openai(max_retries=5)), max_tokens=5000),
        anthropic.AnthropicError: lambda: ask_claude(messor.wrap(upstream.anthropic(max_retries=5))),
        Exception: lambda: messor.wrap(upstream.gemini()).models.generate_content(
            model="model-o", contents="Hi", config={"max_output_tokens": 5000}
        ),
    }
    for sdk_error, call in clients.items():
        with (
            messor.run("job", budget_usd=0.01),
            pytest.raises(
                messor.BudgetExceeded, match=r"spent \$0.00 of \$0.01; .*need \$0.0[34].*budget_usd"
            ) as refusal,
        ):
            call()
        assert isinstance(refusal.value, sdk_error)
    assert (len(rows()), upstream.received) == (3, [])


def test_an_output_limit_is_set_only_where_the_caller_gave_none(upstream):
    gpt, gemini = messor.wrap(upstream.openai()), messor.wrap(upstream.gemini())
    for call in (
        lambda: ask(gpt, max_tokens=77),
        lambda: ask(gpt),
        lambda: ask(gpt, model="gpt-4o", n=2),
        lambda: gpt.responses.create(model="model-o", input="Hi"),
        lambda: gemini.models.generate_content(model="model-o", contents="Hi", config={"top_k": 3}),
    ):
        with messor.run(budget_usd=0.08):
            call()
    with messor.run(budget_usd=5):
        ask(gpt, model="gpt-4o")
    own, chat, two, responses, config, roomy = (received.json for received in upstream.received)
    assert own["max_tokens"] == 77
    assert 3980 < two["max_completion_tokens"] < 4000
    for limit in (
        chat["max_tokens"],
        responses["max_output_tokens"],
        config["generationConfig"]["maxOutputTokens"],
    ):
        assert 9980 < limit < 10_000
    assert config["generationConfig"]["topK"] == 3
    assert roomy.keys() == {"model", "messages"}


def test_a_set_limit_that_the_model_refuses_is_lowered_to_its_own(upstream):
    upstream.script.append(
        Reply({"error": {"message": "Invalid max_tokens value, the valid range is [1, 8192]"}}, 400)
    )
    with messor.run(budget_usd=0.5):
        ask(messor.wrap(upstream.openai()))
    assert upstream.received[-1].json["max_tokens"] == 8192


def test_a_loose_bound_is_tightened_before_a_refusal(upstream):
    prompt = "the quick brown fox jumps over the lazy dog " * 1000
    upstream.always(usage=(9010, 10))
    with messor.run(budget_usd=9010 * 2.5e-6 * 1.05):
        ask(messor.wrap(upstream.openai()), prompt, model="gpt-4o", max_tokens=10)
    upstream.script.append(Reply({"input_tokens": 9010}))
    with messor.run(budget_usd=9010 * 2e-6 * 1.05):
        ask_claude(
            messor.wrap(upstream.anthropic()), messages=[{"role": "user", "content": prompt}], max_tokens=10
        )
    assert [received.path for received in upstream.received] == [
        "/v1/chat/completions",
        "/v1/messages/count_tokens",
        "/v1/messages",
    ]
    with messor.run(budget_usd=0.01), pytest.raises(messor.BudgetExceeded):
        ask(messor.wrap(upstream.openai()), words(9000), model="gpt-4o", max_tokens=10)


def test_nested_and_tool_budgets_all_apply(upstream, cli):
    client = messor.wrap(upstream.openai())
    with messor.run("outer", budget_usd=0.005) as outer:
        for _ in range(2):
            with outer.tool("search", budget_tokens=2300):
                ask(client, max_tokens=100)
        with (
            outer.tool("search", budget_tokens=2300),
            pytest.raises(messor.BudgetExceeded, match="tool 'search"),
        ):
            ask(client, max_tokens=100)
        with (
            messor.run("inner", budget_usd=1) as inner,
            pytest.raises(messor.BudgetExceeded, match="run 'outer'"),
        ):
            ask(client, max_tokens=100), ask(client, max_tokens=100)
    assert (outer.receipt().calls, inner.receipt().calls, inner.name) == (3, 1, "outer/inner")
    assert [
        (group["tool"], group["calls"]) for group in cli("report", "--by", "tool", "--json")["groups"]
    ] == [("search", 2), ("", 1)]


def test_workers_inherit_a_run_only_for_its_own_jobs(upstream, rows):
    client = messor.wrap(upstream.openai())
    with ThreadPoolExecutor(1) as pool:
        with messor.run("job"):
            thread = threading.Thread(target=ask, args=(client,))
            thread.start(), thread.join()
            pool.submit(ask, client).result()
            threads = multiprocessing.pool.ThreadPool(1)
            threads.map(ask, [client])
        pool.submit(ask, client).result()
        threads.apply(ask, [client]), threads.close()
    assert [row.run for row in rows()] == ["job", "job", "job", "", ""]


def test_the_warning_comes_once_at_80_percent(upstream):
    client = messor.wrap(upstream.openai())
    with messor.run("job", budget_usd=0.018), pytest.warns(messor.MessorWarning) as warnings:
        for _ in range(10):
            ask(client, max_tokens=100)
    assert [str(warning.message) for warning in ours(warnings)] == [
        "messor: the budget of run 'job' has spent $0.0144 of $0.018"
    ]


def test_a_daily_budget_starts_afresh_but_not_when_the_clock_goes_back(upstream, cli):
    cli("budget", "set", "daily", "--usd", "0.002", "--per", "day", "--run", "nightly*")
    now = time.time()
    client = attach(upstream.openai(), Pipeline(Engine(*state.load(), clock=lambda: now)))
    with messor.run("nightly-1"):
        for jump in (86_400, -3 * 86_400):
            ask(client, max_tokens=100)
            with pytest.raises(messor.BudgetExceeded, match="messor budget set"):
                ask(client, max_tokens=100)
            now += jump
        with pytest.raises(messor.BudgetExceeded):
            ask(client, max_tokens=100)
    assert ask(client, max_tokens=100).choices


def test_a_daily_budget_follows_a_clock_that_was_put_right(upstream, cli):
    cli("budget", "set", "daily", "--usd", "0.002", "--per", "day")
    today = now = time.time()
    client = attach(upstream.openai(), Pipeline(Engine(*state.load(), clock=lambda: now)))
    sent = []
    for days in (365, 0, 1, 1, 365, 2):
        now = today + days * 86_400
        with suppress(messor.BudgetExceeded):
            ask(client, max_tokens=100)
            sent.append(days)
    assert sent == [365, 1, 2]


def test_a_caller_is_refused_rather_than_left_waiting_for_its_own_stream(upstream):
    client = messor.wrap(upstream.anthropic())
    with (
        messor.run(budget_usd=0.05),
        ask_claude(client, stream=True),
        pytest.raises(messor.BudgetExceeded, match="in flight"),
    ):
        ask_claude(client)


@pytest.mark.parametrize("leave", ["break", "close", "cancel"])
def test_an_abandoned_stream_is_still_billed(upstream, rows, cli, leave):
    def unending(received):
        reply = upstream.default(received, text="|".join(["four"] * 200), usage=(5000, 200))
        # The rest never comes. The comments are there to notice the caller leaving.
        reply.body[5:], reply.event_delay = [": wait\n\n"] * 100 * HANG, 0.01
        return reply

    async def cancel():
        stream = await ask_claude(messor.wrap(upstream.anthropic(anthropic.AsyncAnthropic)), stream=True)
        [await anext(stream) for _ in range(5)]
        async with asyncio.timeout(0.1):
            async for _ in stream:
                pass

    upstream.respond = unending
    with messor.run("job", budget_usd=1) as run:
        if leave == "cancel":
            with pytest.raises(TimeoutError):
                asyncio.run(cancel())
        else:
            stream = messor.wrap(upstream.anthropic()).messages.create(
                model="model-a", max_tokens=3000, messages=HELLO, stream=True
            )
            [next(stream) for _ in range(5)]
            stream.close() if leave == "close" else None
            del stream
    assert run.receipt().estimated == 1
    [row] = rows()
    assert row.status == "abandoned"
    assert 10_000_000 < row.cost < 11_000_000
    assert cli("budget", "status", "job", "--json")["spent_usd"] == row.cost / 1e9
    assert upstream.disconnected.wait(60)


@pytest.mark.parametrize(
    ("pattern", "run", "key", "is_covered"),
    [
        ("eval-*", "exec-1/eval-1", "", True),
        ("eval", "golden-g/exec-1/eval/step", "", True),
        ("claude/", "claude/s1", "", True),
        ("a/b", "x/a/b/c", "", True),
        ("eval", "exec-1/evaluate", "", False),
        ("eval-*", "my-eval-1", "", False),
        ("ann", "bob/ann", "bob", False),
        ("bob/eval-*", "bob/eval-1", "bob", True),
    ],
)
def test_a_run_filter_holds_at_any_depth_except_under_a_key(cli, pattern, run, key, is_covered):
    cli("budget", "set", "some", "--usd", "0", "--run", pattern)
    call, need = (0.0, run, (), "", key, "api", "model"), (1, 1, 0, 0, 0, 0, True, (0, 0))
    assert bool(state.load()[0].budgets.reserve(call, [], need, False)) == is_covered


def test_a_tool_filter_covers_the_tools_inside_it(upstream, cli):
    assert "takes a name" in cli("budget", "set", "some", "--usd", "0", "--tool", "/", status=2)
    cli("budget", "set", "some", "--usd", "0", "--tool", "search")
    client = messor.wrap(upstream.openai())
    with messor.run() as run:
        with run.tool("search"), run.tool("fetch"), run.tool("rerank"), pytest.raises(messor.BudgetExceeded):
            ask(client)
        with run.tool("research"), run.tool("rerank"):
            assert ask(client).choices


def test_another_period_keeps_only_what_still_counted_and_lets_it_expire(cli):
    budgets, start, day = state.load()[0].budgets, 1_800_000_000, 86_400
    cli("budget", "set", "some", "--usd", "5", "--per", "day")
    [daily] = budgets.standing()
    budgets.charge("run", 5, 0, start)
    budgets.define("some", daily | {"period": "month"}, start + day)
    assert budgets.account("budget:some", start + day)["spent"]["nanos"] == 0
    budgets.charge("run", 3, 0, start + day)
    budgets.define("some", daily, start + day)
    assert [budgets.account("budget:some", start + days * day)["spent"]["nanos"] for days in (1, 2)] == [3, 0]


def test_a_reissued_key_keeps_the_parts_of_its_budget_that_are_left_out(cli):
    cli("keys", "add", "ann", "--usd", "5", "--tokens", "900", "--per", "day")
    cli("keys", "revoke", "ann")
    cli("keys", "add", "ann", "--usd", "10")
    budget = cli("budget", "status", "key-ann", "--json")
    assert (budget["period"], budget["limit_usd"], budget["limit_tokens"]) == ("day", 10, 900)
    cli("budget", "set", "key-bob", "--usd", "1")
    assert "not this key's" in cli("keys", "add", "bob", "--usd", "100", status=2)
    assert "bob" not in cli("keys", "list")
