"""Each size in docs/limits.md, at the limit and one past it, under a cap on memory."""

import io
import json
import sys
from pathlib import Path

import httpx2
import messor
import pytest
from calling import HELLO, ask
from upstream import Reply, chat

resource = pytest.importorskip("resource")

KIB, MIB = 1 << 10, 1 << 20
MEMORY_BYTES = 2 << 30
BODY = {"model": "model-o", "messages": HELLO, "max_tokens": 10}
RUN = {"messages": [*HELLO, {"role": "assistant", "content": "Nile"}]}


@pytest.fixture(autouse=True)
def capped_memory():
    """On top of what the tests' process has mapped already. Its children inherit the cap."""
    if sys.platform != "linux":
        pytest.skip("only Linux enforces the cap")
    before = resource.getrlimit(resource.RLIMIT_AS)
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    if before[0] == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_AS, (mapped + MEMORY_BYTES, before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_AS, before)


@pytest.fixture
def stdin(monkeypatch):
    return lambda raw: monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(raw)))


def padded(value, size):
    """The object in JSON, with a field that brings it to this many bytes."""
    start = json.dumps(value | {"padding": ""}).encode()[:-2]
    return start + b"x" * (size - len(start) - 2) + b'"}'


def nested(levels):
    return json.loads("[" * levels + "]" * levels)


def models(count):
    return [messor.Model(f"m{number}", input_usd=number + 1, output_usd=1) for number in range(count)]


@pytest.mark.parametrize(
    ("limit", "use"),
    [
        pytest.param(512, lambda size: messor.run("x" * size), id="a name"),
        pytest.param(10**6, lambda size: messor.run(budget_usd=size), id="dollars"),
        pytest.param(10**15, lambda size: messor.run(budget_tokens=size), id="tokens"),
        pytest.param(64, lambda size: messor.Router(models(size)), id="a pool"),
        pytest.param(100_000, lambda size: messor.Router(models(2), slots=size), id="slots"),
        pytest.param(MIB, lambda size: messor.Plans().put("x" * size, [1]), id="a task"),
        pytest.param(MIB, lambda size: messor.Plans().put("Go", "x" * (size - 2)), id="a plan"),
    ],
)
def test_an_argument(limit, use):
    use(limit)
    with pytest.raises(messor.InputError):
        use(limit + 1)


@pytest.mark.parametrize(
    ("limit", "fields"),
    [
        pytest.param(256, lambda size: {f"f{number}": 0 for number in range(size - len(BODY))}, id="fields"),
        pytest.param(256, lambda size: {"deep": nested(size - 1)}, id="nesting"),
    ],
)
def test_a_requests_shape(upstream, serve, rows, limit, fields):
    client, url = messor.wrap(upstream.openai()), f"{serve().url}/v1/chat/completions"
    for size in (limit, limit + 1):
        ask(client, max_tokens=10, extra_body=fields(size))
    assert [row.cost for row in rows()] == [1_800_000, None]
    with messor.run(budget_usd=1), pytest.raises(messor.BudgetExceeded):
        ask(client, max_tokens=10, extra_body=fields(limit + 1))
    assert [httpx2.post(url, json=BODY | fields(size)).status_code for size in (limit, limit + 1)] == [
        200,
        400,
    ]


def test_a_stored_answer(upstream):
    client = messor.wrap(upstream.openai())
    for size, sent in ((32 * MIB, 1), (32 * MIB + 1, 3)):
        upstream.respond = Reply(padded(chat(BODY).body, size))
        ask(client, seed=size), ask(client, seed=size)
        assert len(upstream.received) == sent


def test_the_gateways_bodies(upstream, serve):
    url = serve().url

    def status(path, body):
        return httpx2.post(url + path, content=body, timeout=100).status_code

    upstream.respond = chat(BODY)
    assert status("/v1/chat/completions", padded(BODY, 128 * MIB)) == 200
    with httpx2.Client(timeout=100) as http, pytest.raises((httpx2.TransportError, httpx2.HTTPStatusError)):
        http.post(f"{url}/v1/chat/completions", content=padded(BODY, 128 * MIB + 1)).raise_for_status()
    assert len(upstream.received) == 1
    for size, expected in ((256 * MIB, 200), (256 * MIB + 1, 502)):
        upstream.respond = Reply(padded(chat(BODY).body, size))
        assert status("/v1/chat/completions", json.dumps(BODY)) == expected
    outcome = json.dumps({"run": "job", "score": True})
    assert [status("/messor/outcomes", outcome.ljust(size)) for size in (64 * KIB, 64 * KIB + 1)] == [
        200,
        413,
    ]


def test_a_settings_file(cli):
    Path("messor.toml").write_text("#" * MIB)
    cli("report")
    Path("messor.toml").write_text("#" * (MIB + 1))
    assert "messor.toml: it is over 1 MiB" in cli("report", status=2)
    Path("messor.toml").write_text("cache = " + "[" * 100_000)
    assert "messor.toml, line 1" in cli("report", status=2)


def test_a_line_of_records(cli):
    Path("runs.jsonl").write_bytes(padded(RUN, 256 * MIB) + b"\n")
    assert cli("replay", "runs.jsonl", "--json", "--model", "gpt-4o")["calls"] == 1
    Path("runs.jsonl").write_bytes(padded(RUN, 256 * MIB + 1))
    assert "line 1: it is over 268,435,456 characters" in cli("replay", "runs.jsonl", status=2)
    Path("runs.jsonl").unlink()


def test_a_line_of_a_log(cli):
    Path("runs.jsonl").write_bytes(padded(RUN, 64 * MIB) + b"\n" + padded(RUN, 64 * MIB + 1) + b"\n")
    audit = cli("audit", "runs.jsonl", "--json")
    assert (audit["total"]["calls"], audit["torn_lines"]) == (1, 1)
    Path("runs.jsonl").unlink()


def test_standard_input(cli, stdin):
    error = b"\nModuleNotFoundError: No module named 'yaml'"
    messor.Trails().publish(error.decode(), "Install PyYAML")
    log = b"compiling the next one of the files of this rather big project.\n" * (4 * MIB)
    stdin(log[len(error) :] + error)
    assert "PyYAML" in cli("trails", "search")
    stdin(log + b"x")
    assert "standard input is over 256 MiB" in cli("trails", "search", status=2)


def test_a_hooks_event(cli, stdin):
    cli("budget", "set", "spent", "--usd", "0")
    event = {"hook_event_name": "PreToolUse"}
    for within, past in (
        (padded(event, 64 * MIB), padded(event, 64 * MIB + 1)),
        [json.dumps(event | {"tool_input": nested(levels - 1)}).encode() for levels in (127, 128)],
    ):
        assert (stdin(within) or "deny" in cli("hook"), stdin(past) or cli("hook")) == (True, "")


def test_an_agents_settings(cli, tmp_path):
    path = tmp_path / ".claude.json"
    path.write_bytes(padded({}, 64 * MIB))
    assert "mcpServers" in cli("install", "claude", "--dry-run")
    path.write_bytes(padded({}, 64 * MIB + 1))
    assert "it is over 64 MiB" in cli("install", "claude", status=2)
    path.write_text("[" * 100_000)
    assert "nested too deeply" in cli("install", "claude", status=2)
    (tmp_path / ".codex").mkdir()
    (tmp_path / ".codex/config.toml").write_text("a = " + "[" * 100_000)
    assert "nested too deeply" in cli("install", "codex", status=2)


def test_a_goldens_output(cli):
    def printing(size):
        return (
            "--runs",
            "1",
            "--",
            sys.executable,
            "-c",
            f"print('ab ' * {size // 3} + 'c' * {size % 3}, end='')",
        )

    cli("golden", "add", "within", *printing(16 * MIB))
    assert "printed more than 16" in cli("golden", "add", "past", *printing(16 * MIB + 1), status=2)


def test_a_source_file():
    for name, size in (("within", MIB), ("past", MIB + 1)):
        Path(f"{name}.py").write_text(
            (f"def {name}_total():\n    pass\n" + "total = add(total, 1) + 2 * weight\n" * (MIB // 30))[:size]
        )
    found = messor.hydrate("within_total past_total")
    assert (found.files, sum(found.skipped.values())) == (["within.py"], 1)
