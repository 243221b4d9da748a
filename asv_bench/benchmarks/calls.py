"""Time added to a call, with the ledger, a run budget and the cache on. Every call misses and is stored."""

import asyncio
from functools import partial

import messor

from . import _loopback, _prompts
from ._harness import Case, Suite

KB = 1000


def calls(size, messages=2, *, api="openai", stream=False, is_async=False):
    import anthropic
    import litellm
    import openai

    history = _prompts.history(size, messages)
    model = {"openai": "gpt-4o", "anthropic": "claude-sonnet-4-6"}[api]
    options = {"model": model, "max_tokens": 200} | ({"stream": True} if stream else {})
    loop = asyncio.new_event_loop()

    def contender(create):
        def call(number):
            answer = create(messages=[*history, {"role": "user", "content": f"Question {number}"}], **options)
            return loop.run_until_complete(answer) if is_async else list(answer) if stream else answer

        return call

    with _loopback.provider() as url, messor.run(budget_usd=100_000) as run:
        if api == "openai":
            client = (openai.AsyncOpenAI if is_async else openai.OpenAI)(base_url=url, api_key="key")
            bare, wrapped = (
                partial(each.chat.completions.create, temperature=0) for each in (client, messor.wrap(client))
            )
        else:
            client = anthropic.Anthropic(base_url=url, api_key="key")
            bare, wrapped = (
                partial(each.messages.create, extra_body={"temperature": 0})
                for each in (client, messor.wrap(client))
            )
        peer = litellm.acompletion if is_async else litellm.completion
        peer = partial(peer, api_base=url, api_key="key", custom_llm_provider=api, temperature=0)
        try:
            yield {"bare": contender(bare), "messor": contender(wrapped), "litellm": contender(peer)}
        finally:
            contender(wrapped)(0)
            receipt = run.receipt()
            assert receipt.cache_hits == 1 and receipt.cost_usd > 0 and not receipt.estimated, receipt


# litellm logs from a thread after a call returns. In a streak, that falls on its own next call.
_case = partial(Case, streak=10)


class Calls(Suite):
    cases = (
        _case("Added to a call, 1 KB", partial(calls, KB), 2000, most_ratio=0.1),
        Case("Added to a call, 1 KB, turns of one call", partial(calls, KB)),
        _case("Added to a call, 200 KB", partial(calls, 200 * KB), 600, most_ratio=0.25),
        _case("Added to a call, 2 MB", partial(calls, 2000 * KB), 150),
        _case("Added to a call, 200 KB in 400 messages", partial(calls, 200 * KB, 400), 200),
        _case("Added to an async call, 1 KB", partial(calls, KB, is_async=True), 500),
        _case("Added to a stream of 100 chunks", partial(calls, KB, stream=True), 100),
        _case(
            "Added to an Anthropic call with markers, 200 KB", partial(calls, 200 * KB, api="anthropic"), 400
        ),
    )
