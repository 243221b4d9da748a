import json
from itertools import pairwise
from pathlib import Path

import messor
import openai
import pytest
from calling import tool, without_markers, words

SECRETS = ["sk-" + "q7Zx" * 12, "grace@example.com", "/home/grace"]
ERROR = f"as {SECRETS[1]} in {SECRETS[2]}/app with {SECRETS[0]}\nModuleNotFoundError: No module named 'yaml'"
TOOLS = [
    tool("run_tests", "Runs the tests in a shell", command="string"),
    *(tool(f"other_{number}", words(80, number)) for number in range(30)),
]
SETTINGS = 'cache = "similar"\nmax_tools = 4\ntrails = true\nmax_repeats = 4\n[pools.auto]\nmodels = ["gpt-4o-mini", "gpt-4o"]\n'


def agent(client):
    history = [
        {"role": "system", "content": words(1500)},
        {"role": "user", "content": f"Run the tests. Mail {SECRETS[1]}"},
    ]
    while calls := (
        message := client.chat.completions.create(
            model="messor/auto", messages=history, tools=TOOLS, temperature=0, max_tokens=500
        )
        .choices[0]
        .message
    ).tool_calls:
        history += [
            message.to_dict(),
            {"role": "tool", "tool_call_id": calls[0].id, "content": ERROR if len(history) == 2 else "ok"},
        ]
    return message.content


@pytest.mark.parametrize("way", ["library", "gateway"])
def test_an_agent_with_every_feature_on_leaks_nothing_and_only_appends(
    way, upstream, serve, cli, home, tmp_path
):
    def model(received):
        turn = len(received.json["messages"]) // 2 - 1
        arguments = json.dumps({"command": ["pytest", "pip install pyyaml", "pytest", ""][turn]})
        call = {
            "tool_calls": [
                {
                    "id": f"c{turn}",
                    "type": "function",
                    "function": {"name": "run_tests", "arguments": arguments},
                }
            ]
        }
        return upstream.default(
            received, text="Fixed", **({"message": call, "finish": "tool_calls"} if turn < 3 else {})
        )

    Path("messor.toml").write_text(SETTINGS)
    upstream.respond = model
    messor.Trails().publish(ERROR, "Install PyYAML")
    if way == "library":
        with messor.run("job", budget_usd=1) as run:
            assert agent(messor.wrap(upstream.openai(api_key=SECRETS[0]))) == "Fixed"
            run.outcome(True)
    else:
        client = openai.OpenAI(
            api_key=SECRETS[0],
            base_url=f"{serve().url}/v1",
            default_headers={"x-messor-run": "job", "x-messor-budget-usd": "1"},
        )
        assert agent(client) == "Fixed"
        client.post(
            str(client.base_url.join("/messor/outcomes")), cast_to=object, body={"run": "job", "score": True}
        )
    sent = [without_markers(received.json) for received in upstream.received]
    assert all(
        later | {"messages": later["messages"][: len(earlier["messages"])]} == earlier
        for earlier, later in pairwise(sent)
    )
    assert (len(sent[0]["tools"]) <= 5, "Install PyYAML" in str(sent[1]), len(messor.Trails().drafts())) == (
        True,
        True,
        1,
    )
    assert cli("report", "--json").items() >= {"calls": 4, "runs_solved": 1}.items()
    written = [path.read_bytes() for path in [*home.rglob("*"), *tmp_path.glob("*.log")] if path.is_file()]
    written += [
        cli(*command).encode()
        for command in (("explain", "job"), ("report", "--csv"), ("trails", "drafts"), ("models", "log"))
    ]
    assert [secret for secret in SECRETS if any(secret.encode() in text for text in written)] == []
