import json

import messor
import pytest
from calling import ask
from messor.bounded import Recent
from messor.calls import attach

MISSING = "Traceback (most recent call last):\nModuleNotFoundError: No module named '{}'"
PRIVATE_KEY = (
    "-----BEGIN RSA PRIVATE KEY-----\n" + "MIIEowIBAAKCAQEA" * 4 + "\nzebra77\n-----END RSA PRIVATE KEY-----"
)


@pytest.fixture
def solve(upstream):
    """Sends a history in which `check` fails, `fix` is done and `check` passes."""
    client = messor.wrap(upstream.openai(), trails=True)

    def send(fix, check="pytest", module="yaml"):
        history = [{"role": "user", "content": f"Get {module} working"}]
        for arguments, output in (
            ({"command": check}, MISSING.format(module)),
            (fix, "ok"),
            ({"command": check}, "1 passed"),
        ):
            function = {"name": "act", "arguments": json.dumps(arguments)}
            history += [
                {"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": function}]},
                {"role": "tool", "tool_call_id": "c", "content": output},
            ]
        ask(client, messages=history)

    return send


def drafts_after(*sends):
    with messor.run("job") as run:
        for send in sends:
            send()
        run.outcome(True)
    return list(messor.Trails().drafts().values())


@pytest.mark.parametrize(
    ("check", "fix", "is_fix"),
    [
        ("env CI=1 pytest", "pip install pyyaml", True),
        ("pytest", "tree-sitter generate", True),
        ("pytest", "find . -name '*.pyc' -delete", True),
        ("pytest", "cd app\npip install pyyaml", True),
        ("pytest", "env | grep PATH", False),
        ("pytest", "cd app && find . -name '*.py'\n", False),
    ],
)
def test_only_a_command_that_changes_nothing_is_left_out(solve, check, fix, is_fix):
    assert len(drafts_after(lambda: solve({"command": fix}, check))) == is_fix


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("app/.env.local", "PAYMENTS=zebra77"),
        ("/home/me/.pgpass", "db:5432:app:me:zebra77"),
        ("config/secrets.yml", "payments: zebra77"),
        ("notes.txt", PRIVATE_KEY),
    ],
)
def test_a_secret_written_to_a_file_stays_out_of_the_draft(solve, path, content):
    (draft,) = drafts_after(lambda: solve({"path": path, "content": content}))
    assert "zebra77" not in str(draft)
    assert path.rpartition("/")[2] in str(draft)


@pytest.mark.parametrize(
    ("arguments", "commands"),
    [
        ({"cmd": ["bash", "-lc", "pip install pyyaml"]}, ["pip install pyyaml"]),
        ({"cmd": ["pip", "install", "pyyaml>=6"]}, ["pip install 'pyyaml>=6'"]),
        ({"command": "view", "path": "app.py"}, []),
        ({"query": "pyyaml"}, []),
    ],
)
def test_a_command_is_read_from_any_agents_arguments(solve, arguments, commands):
    solutions = [draft["solution"] for draft in drafts_after(lambda: solve(arguments))]
    assert [entry["command"] for one in solutions for entry in one["shell_commands_executed"]] == commands


def test_only_the_latest_histories_wait_for_an_outcome(monkeypatch, request):
    monkeypatch.setattr(attach, "_HISTORIES", Recent(2))
    solve = request.getfixturevalue("solve")
    sends = [
        lambda name=name: solve({"command": f"pip install {name}"}, module=name)
        for name in ("flask", "numpy", "attrs")
    ]
    drafts = str(drafts_after(*sends))
    assert [name in drafts for name in ("flask", "numpy", "attrs")] == [False, True, True]


@pytest.mark.parametrize(
    "command",
    [
        "cat > .env <<EOF\nPAYMENTS=zebra77\nEOF",
        'cd app && echo PAYMENTS=zebra77 >>"$PWD/.env"',
        "echo PAYMENTS=zebra77 | sudo tee -a .env.local",
        "sed -i 's/old/zebra77/' prod.env",
        "python -c \"open('.env', 'w').write('PAYMENTS=zebra77')\"",
        "Set-Content app\\.env 'PAYMENTS=zebra77'",
    ],
)
def test_a_command_that_writes_secrets_is_kept_by_the_files_name(solve, command):
    (draft,) = drafts_after(lambda: solve({"command": command}))
    assert "zebra77" not in str(draft)
    assert ".env" in draft["solution"]["code_patches"][0]["file_path"]


@pytest.mark.parametrize(
    "command",
    ["cp .env.example .env", "source .env && make", "docker run --env-file=.env app", "pip install secrets"],
)
def test_a_command_that_only_uses_such_a_file_is_kept(solve, command):
    (draft,) = drafts_after(lambda: solve({"command": command}))
    assert draft["solution"]["shell_commands_executed"][0]["command"] == command
