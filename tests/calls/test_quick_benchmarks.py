"""Quick timings while working: `pytest --benchmark-enable --benchmark-only`. Published figures come from asv."""

import httpx2
import messor
import pytest
from calling import ask, words
from upstream import chat


@pytest.mark.parametrize("size", [120, 24_000])
@pytest.mark.parametrize("temperature", [0, 1], ids=["hit", "miss"])
def test_a_wrapped_call(benchmark, upstream, size, temperature):
    http = httpx2.Client(
        transport=httpx2.MockTransport(lambda request: httpx2.Response(200, json=chat({}).body))
    )
    client = messor.wrap(upstream.openai(http_client=http))
    with messor.run(budget_usd=10_000):
        assert (
            benchmark(ask, client, words(size), temperature=temperature, max_tokens=100).usage.total_tokens
            == 1100
        )
