"""Ways in which a call could slip past a budget, or be held up by one for nothing."""

import asyncio
import base64
import os
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import messor
import openai
import pytest
from calling import ask, finished
from messor.calls import stream
from upstream import Reply, chat, responses

SPAWNING = """
import messor, multiprocessing, openai, sys
from concurrent.futures import ThreadPoolExecutor

def call(url):
    client = messor.wrap(openai.OpenAI(api_key="k", base_url=url))
    client.chat.completions.create(model="model-o", messages=[])

def child(url):
    with ThreadPoolExecutor() as pool:
        print(type(pool.submit(call, url).exception()).__name__)

if __name__ == "__main__":
    with messor.run(budget_usd=0):
        process = multiprocessing.get_context("spawn").Process(target=child, args=[sys.argv[1]])
        process.start()
    process.join()
"""


def test_the_threads_of_a_spawned_process_belong_to_its_run(upstream, python, tmp_path):
    (tmp_path / "parent.py").write_text(SPAWNING)
    script = f"import runpy; runpy.run_path({str(tmp_path / 'parent.py')!r}, run_name='__main__')"
    assert "BudgetExceeded" in finished(python(script, f"{upstream.url}/v1"))
    assert upstream.received == []


def test_a_run_that_gives_no_amount_is_under_the_budget_of_its_name(upstream, cli):
    client = messor.wrap(upstream.openai())
    messor.run("job", budget_usd=0.002)
    with messor.run("job"):
        ask(client, max_tokens=100)
        with pytest.raises(messor.BudgetExceeded, match=r"\$0.0018 of \$0.002"):
            ask(client, max_tokens=100)
    cli("budget", "remove", "job")
    with messor.run("job"):
        assert ask(client).choices


def test_a_background_stream_that_is_left_is_booked_at_its_output_limit(upstream, rows):
    create = messor.wrap(upstream.openai()).responses.create
    upstream.script.append(lambda received: Reply(responses(received.json).body[:1]))
    for _ in range(2):
        list(create(model="model-o", input="Hi", background=True, stream=True, max_output_tokens=50_000))
    assert [(row.status, row.usage.output) for row in rows()] == [("abandoned", 50_000), ("ok", 100)]


@pytest.mark.skipif(sys.platform == "win32", reason="it forks")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_does_not_settle_its_parents_stream(upstream, rows):
    with messor.run(budget_usd=1):
        chunks = ask(messor.wrap(upstream.openai()), stream=True, max_tokens=100)
        if not (child := os.fork()):
            try:
                chunks.response.stream.close()
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        list(chunks)
    assert [(row.status, row.cost) for row in rows()] == [("ok", 1_800_000)]


def test_a_screenshot_is_bounded_as_an_image(upstream):
    picture = "data:image/png;base64," + base64.b64encode(random.Random(0).randbytes(900_000)).decode()
    output = {"type": "computer_screenshot", "image_url": picture}
    with messor.run(budget_usd=0.05):
        assert messor.wrap(upstream.openai()).responses.create(
            model="model-o",
            max_output_tokens=100,
            input=[{"type": "computer_call_output", "call_id": "c", "output": output}],
        )


def test_a_limit_that_overflows_the_window_is_dropped(upstream):
    message = "This model's maximum context length is 32768 tokens. However, you requested 40000 tokens"
    upstream.script.append(Reply({"error": {"message": message}}, 400))
    with messor.run(budget_tokens=40_000):
        ask(messor.wrap(upstream.openai()))
        ask(messor.wrap(upstream.openai()), model="gpt-4")
    assert [any("tokens" in name for name in sent.json) for sent in upstream.received] == [True, False, False]


def test_a_wait_ends_with_the_sdks_timeout(upstream):
    client = messor.wrap(upstream.openai())
    with messor.run(budget_tokens=5000), ask(client, stream=True), ThreadPoolExecutor() as pool:
        assert "in flight" in str(pool.submit(ask, client, timeout=0.2).exception(30))


@pytest.mark.parametrize("how", ["child task", "blocking call"])
def test_a_call_does_not_wait_for_a_stream_that_waits_for_it(upstream, monkeypatch, how):
    monkeypatch.setattr(stream, "_NEGLECTED_AFTER_SECONDS", 0.2)
    client = messor.wrap(upstream.openai(openai.AsyncOpenAI))

    async def converse():
        async with (
            messor.run(budget_tokens=5000),
            await ask(client, stream=True) as chunks,
            asyncio.timeout(30),
        ):
            await anext(chunks)
            if how == "child task":
                await asyncio.gather(ask(client))
            else:
                ask(messor.wrap(upstream.openai()), timeout=60)

    with pytest.raises(messor.BudgetExceeded, match="in flight"):
        asyncio.run(converse())


def test_leaving_a_stream_at_its_finish_reason_is_booked_in_full(upstream, rows):
    client = messor.wrap(upstream.openai())
    upstream.always(usage=(20, 8000))
    with messor.run(budget_usd=0.2), pytest.raises(messor.BudgetExceeded):
        for _ in range(10):
            with ask(client, stream=True, max_tokens=9000) as stream:
                assert any(chunk.choices[0].finish_reason for chunk in stream)
    assert [row.usage.output for row in rows()] == [8000, 8000, 0]


def test_the_silence_before_a_stream_that_is_left_counts_as_reasoning(upstream, rows):
    reply = chat({"stream": True})
    reply.delay, reply.event_delay = 2.1, 1
    upstream.script.append(reply)
    with ask(messor.wrap(upstream.openai()), stream=True, max_tokens=400) as stream:
        next(stream)
    assert (rows()[0].status, rows()[0].usage.output) == ("abandoned", 400)
