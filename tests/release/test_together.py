"""An agent with every feature on, on each API, through the library and through the gateway."""

import asyncio
from itertools import pairwise
from pathlib import Path

import httpx2
import messor
import pytest
from agent_loops import AGENTS, ERROR, SECRETS
from calling import without_markers

SETTINGS = 'cache = "similar"\nmax_tools = 4\ntrails = true\nmax_repeats = 4\n[pools.auto]\nmodels = {}\n'


async def solve_in_library(agent, upstream):
    async with messor.run("job", budget_usd=1) as run:
        assert await agent.solve(messor.wrap(agent.client(upstream.url, {}))) == "Fixed"
        run.outcome(True)


async def solve_in_gateway(agent, url):
    assert (
        await agent.solve(agent.client(url, {"x-messor-run": "job", "x-messor-budget-usd": "1"})) == "Fixed"
    )
    httpx2.post(f"{url}/messor/outcomes", json={"run": "job", "score": True}).raise_for_status()


@pytest.mark.filterwarnings("ignore:Inheritance class:DeprecationWarning")
@pytest.mark.parametrize("api", AGENTS)
@pytest.mark.parametrize(
    "way",
    [
        "library",
        "library streamed",
        "library async",
        "library async streamed",
        "gateway",
        "gateway async streamed",
    ],
)
def test_an_agent_leaks_nothing_only_appends_and_reruns_for_free(
    api, way, upstream, serve, cli, home, tmp_path
):
    agent = AGENTS[api](is_async="async" in way, streams="streamed" in way)
    Path("messor.toml").write_text(SETTINGS.format(agent.pool))
    upstream.respond = agent.model
    messor.Trails().publish(ERROR, "Install PyYAML")
    solve, place = (solve_in_gateway, serve().url) if "gateway" in way else (solve_in_library, upstream)
    for _ in range(2):
        asyncio.run(solve(agent, place))
    sent, history = [without_markers(received.json) for received in upstream.received], agent.history_field
    assert all(
        later | {history: later[history][: len(earlier[history])]} == earlier
        for earlier, later in pairwise(sent)
    )
    assert ["Install PyYAML" in str(request) for request in sent] == [False, True, True, True]
    assert len(messor.Trails().drafts()) == 1
    if not agent.streams:
        assert "offered" in cli("explain", "job")
    assert (
        cli("report", "--json").items()
        >= {"calls": 8, "cache_hits": 4, "unpriced": 0, "runs_solved": 1}.items()
    )
    written = [path.read_bytes() for path in [*home.rglob("*"), *tmp_path.glob("*.log")] if path.is_file()]
    written += [
        cli(*command).encode()
        for command in (("explain", "job"), ("report", "--csv"), ("trails", "drafts"), ("models", "log"))
    ]
    assert [secret for secret in SECRETS if any(secret.encode() in text for text in written)] == []
