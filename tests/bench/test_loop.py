import json

import pytest
from messor import state
from messor.bench.loop.repository import Repository, ToolFailed
from messor.bench.loop.scenarios import FILES, SCENARIOS
from messor.spend import ledger
from upstream import Reply, chat

LOOP = ("bench", "loop", "--runs", 1)
STEPS = {step.text: step for scenario in SCENARIOS for step in scenario.steps}


def play(steps):
    repository = Repository(FILES)
    for step in steps:
        try:
            repository.call(step.tool, json.dumps(step.arguments))
        except ToolFailed:
            continue
    return repository


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.name)
def test_a_check_fails_if_any_change_is_left_out(scenario):
    assert scenario.passes(play(scenario.steps))
    for left_out in scenario.steps:
        if left_out.arguments and left_out.tool not in ("read_file", "search_code"):
            assert not scenario.passes(play(step for step in scenario.steps if step is not left_out))


@pytest.mark.parametrize("tools", [10, 100])
def test_routing_in_the_runtime_is_cheaper_with_no_extra_request(cli, tools):
    details = cli(*LOOP, "--tools", tools, "--model", "model-o", "--json")["details"]
    arms = details["arms"]
    assert details["scripted"] and {arm["solved"] for arm in arms.values()} == {len(SCENARIOS)}
    everything = arms["all tools"]
    assert arms["helper turn"]["planner_requests"] >= 2 * everything["planner_requests"]
    for arm in arms["in the runtime"], arms["with a shortlist"]:
        assert arm["usd"] < everything["usd"] < everything["uncached_usd"]
        assert arm["planner_requests"] <= everything["planner_requests"]
    assert ledger.rows(state.load()[0]) == []


def test_reports_are_written_and_the_seed_fixes_the_order(cli, tmp_path):
    def order(seed):
        files = "--json-out", tmp_path / "a.json", "--markdown-out", tmp_path / "a.md"
        assert "scripted planner" in cli(*LOOP, "--model", "model-o", "--seed", seed, *files)
        outcomes = json.loads((tmp_path / "a.json").read_text())["details"]["outcomes"]
        return [(outcome["arm"], outcome["scenario"], outcome["usd"]) for outcome in outcomes]

    assert order(1) == order(1) != order(2)
    assert "| in the runtime | 6/6 |" in (tmp_path / "a.md").read_text()


def test_a_real_planner_is_judged_by_what_it_commits(cli, upstream, monkeypatch):
    def respond(received):
        step = STEPS[
            next(turn["content"] for turn in received.json["messages"][::-1] if turn["role"] == "user")
        ]
        if step.tool == "move_file":
            return Reply({"error": {}}, 500)
        arguments = "{broken" if step.tool == "delete_file" else json.dumps(step.arguments)
        call = {"id": "c", "type": "function", "function": {"name": step.tool, "arguments": arguments}}
        return chat(received.json, message={"tool_calls": [call]})

    upstream.respond = respond
    monkeypatch.setenv("OPENAI_API_KEY", "key-for-openai")
    result = cli(*LOOP, "--tools", 10, "--base-url", f"{upstream.url}/v1", "--model", "model-z", "--json")
    arms = result["details"]["arms"]
    assert (arms["all tools"]["solved"], arms["all tools"]["usd"]) == (len(SCENARIOS) - 2, None)
    assert sum(arm["planner_requests"] for arm in arms.values()) == len(upstream.received)
    assert "Failed 1 time: all tools, remove-dead-code: the check failed" in result["notes"]
    assert "Failed 1 time: all tools, move-module: the planner answered with status 500" in result["notes"]
    assert not any(
        "authorization" in received.headers or b"read_only" in received.raw for received in upstream.received
    )


@pytest.mark.parametrize(
    ("reply", "cause"), [(Reply({}, 401), "status 401"), (Reply({"choices": []}), "no chat completion")]
)
def test_a_planner_that_never_answers_stops_the_benchmark(cli, upstream, monkeypatch, reply, cause):
    upstream.respond = reply
    monkeypatch.setenv("KEY", "key-red")
    assert cause in cli(
        *LOOP, "--base-url", upstream.url, "--model", "model-o", "--api-key-env", "KEY", status=2
    )
    assert [received.headers["authorization"] for received in upstream.received] == ["Bearer key-red"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--runs", 0], "--runs"),
        (["--tools", 9], "--tools must be"),
        (["--model", "model-z"], "no known price"),
        (["--base-url", "nowhere"], "needs --model"),
        (["--base-url", "nowhere", "--model", "model-o"], "--base-url must be"),
        (["--api-key-env", "NO_SUCH_KEY"], "NO_SUCH_KEY is not set"),
        (["--json-out", "missing/a.json"], "cannot be written"),
    ],
)
def test_bad_options_are_refused(cli, arguments, cause):
    assert cause in cli(*LOOP, *arguments, status=2)
