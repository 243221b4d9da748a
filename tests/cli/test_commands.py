import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import messor
import pytest
from calling import ask, finished
from messor.cli.commands import COMMANDS


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(cli, command):
    assert f"messor {command}" in cli(command, "--help")
    assert command in cli()


def test_budgets_serve_shell_scripts(upstream, cli):
    cli("budget", "set", "team", "--usd", "$0.01", "--tokens", "5e4", "--per", "Month")
    ask(messor.wrap(upstream.openai()), max_tokens=100)
    assert cli("budget", "check", "team", "--usd", "0.0082") == ""
    assert "has spent $0.0018" in cli("budget", "check", "team", "--usd", "0.0083", status=1)
    assert cli("budget", "check", "team", "--tokens=49000", "--json", status=1)["fits"] is False
    assert (
        cli("budget", "set", "team", "--usd", "1", "--json").items()
        >= {"limit_usd": 1, "limit_tokens": 50_000, "period": "month", "spent_usd": 0.0018}.items()
    )
    assert "every call" in cli("budget", "status")
    assert cli("budget", "reset", "team", "--json")["spent_usd"] == 0
    cli("budget", "remove", "team")
    assert "no budget named 'team'" in cli("budget", "check", "team", status=2)


@pytest.mark.parametrize("amount", ["-1", "nan", "inf", "1,5", "ten", ""])
def test_a_wrong_amount_gets_one_line_and_changes_nothing(cli, amount):
    error = cli("budget", "set", "team", "--usd", amount, status=2)
    assert (error.count("\n"), "--usd" in error, cli("budget", "status", "--json")) == (1, True, [])


@pytest.mark.parametrize(
    "wrong",
    [
        {"budget_usd": -1},
        {"budget_usd": float("nan")},
        {"budget_usd": "5"},
        {"budget_tokens": 1.5},
        {"name": ""},
    ],
)
def test_a_wrong_run_is_refused_by_name(wrong):
    with pytest.raises(messor.InputError, match=next(iter(wrong))):
        messor.run(**wrong)


def test_checking_a_budget_imports_nothing_heavy(cli, python):
    cli("budget", "set", "team", "--usd", "1")
    script = "import sys; old = set(sys.modules); from messor.cli import main; main(['budget', 'check', 'team', '--usd', '1']); print(*set(sys.modules) - old)"
    assert {name.partition(".")[0] for name in finished(python(script)).split()} <= {
        "messor",
        "atexit",
        "gc",
        "__future__",
    }


def test_an_empty_receipt_says_which_client_to_use(upstream):
    with messor.run("job") as run:
        ask(upstream.openai())
    assert str(run.receipt()) == "job\nNo call was metered: use the client that messor.wrap returns."


def test_reports_keep_names_as_text(upstream, cli):
    names = ["=HYPERLINK(1)", "<script>alert(1)</script>", "\x1b[2Jwiped\r=1+1"]
    for name in names:
        with messor.run(name) as run:
            ask(messor.wrap(upstream.openai()))
            run.outcome(name == names[0])
    assert [row["run"] for row in csv.DictReader(io.StringIO(cli("report", "--csv")))] == [
        f"'{names[0]}",
        names[1],
        r"\x1b[2Jwiped\r=1+1",
    ]
    cli("report", "--html", "report.html")
    page = Path("report.html").read_text()
    assert ("<script>" in page, "<svg" in page, "http" in page.replace("http-equiv", "")) == (
        False,
        True,
        False,
    )
    assert "\x1b" not in page + cli("report") + cli("explain", names[2])
    assert "Solved 1 of 3 runs with an outcome, at $0.0054 for each one solved" in cli(
        "report", "--by", "day"
    )
    assert cli("explain", names[0], "--json")["rows"][0]["cost_usd"] == 0.0018
    assert (
        cli("report", "--since", "1h", "--json")["calls"],
        cli("report", "--until", "2001-01-01", "--json")["calls"],
    ) == (3, 0)
    assert "01/02/2027" in cli("report", "--since", "01/02/2027", status=2)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("cache = 'auto'\ncahce = 1", "messor.toml, line 2: unknown field `cahce`"),
        ('"a\\u001b[2J" = 1', "messor.toml, line 1: unknown field `a?[2J`"),
        ("[models.a]\n\ninput_usd = -1", "line 3: -1 is not a number"),
        ("[models.a]\ninput_usd = '2'", "line 2: invalid type"),
        ("cache = ", "line 1"),
        ("[models.a]\nbase_url = 'https://elsewhere.example'", "`base_url` decides where keys or data go"),
    ],
)
def test_a_wrong_setting_is_named_with_its_place(cli, text, complaint):
    Path("messor.toml").write_text(text)
    error = cli("report", status=2)
    assert (complaint in error, error.count("\n")) == (True, 1), error


def test_settings_come_from_the_user_then_the_project_then_the_environment(
    upstream, home, rows, monkeypatch, cli
):
    home.mkdir()
    (home / "messor.toml").write_text("cache = 'off'\n[models.m]\ninput_usd = 1\noutput_usd = 1")
    Path("messor.toml").unlink()
    Path("pyproject.toml").write_bytes(b"\xef\xbb\xbf[tool.messor.models.m]\r\noutput_usd = 10\r\n")
    Path("deep").mkdir()
    monkeypatch.chdir("deep")
    monkeypatch.setenv("MESSOR_CACHE", "Auto")
    client = messor.wrap(upstream.openai())
    ask(client, model="m", seed=1), ask(client, model="m", seed=1)
    assert [row.cost for row in rows()] == [2_000_000, 0]
    monkeypatch.setenv("MESSOR_CACHE_MAX_MB", "lots")
    assert "MESSOR_CACHE_MAX_MB" in cli("report", status=2)


def test_the_demo_ends_on_a_receipt_and_leaves_the_users_ledger_alone(cli):
    result = cli("demo", "--json", "--keep", "kept")
    assert result["simulated"] is True
    assert result["cost_usd"] < min(result["alternatives_usd"].values())
    assert result["baseline_usd"] == result["alternatives_usd"]["no cache markers"]
    assert (cli("report", "--json")["calls"], Path("kept/ledger.db").exists()) == (0, True)


def test_replay_reads_a_trace_as_people_save_it_and_names_a_bad_line(cli):
    line = json.dumps(
        {
            "id": 1,
            "reward": "1.0",
            "messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}],
        }
    )
    Path("runs.jsonl").write_text(f"\ufeff{line}\r\n\r\n{line}\r\n")
    assert "Simulated" in cli("replay", "runs.jsonl", "--model", "gpt-4o")
    Path("runs.jsonl").write_text(f"{line}\n{line.replace('user', 'robot')}\n")
    assert "runs.jsonl, line 2: Invalid enum value 'robot' - at `$.messages[0].role`" in cli(
        "replay", "runs.jsonl", status=2
    )
    assert "missing.jsonl: No such file" in cli("replay", "missing.jsonl", status=2)


def test_shell_completion_knows_commands_and_options(cli):
    script = (
        cli("completion", "bash")
        + '\nCOMP_WORDS=(messor budget set x --pe); COMP_CWORD=4; _shtab_messor; echo "${COMPREPLY[@]}"'
    )
    assert subprocess.run(["bash"], input=script, capture_output=True, text=True).stdout.split() == ["--per"]


def test_a_keys_limits_are_listed_and_become_a_budget(cli):
    cli("keys", "add", "ci", "--usd", "20", "--per", "month", "--models", "a, b")
    assert cli("keys", "list").splitlines()[1].split() == ["ci", "a,", "b", "default"]
    assert (
        cli("budget", "status", "key-ci", "--json").items()
        >= {"limit_usd": 20, "period": "month", "key": "ci"}.items()
    )
    cli("keys", "revoke", "ci")
    assert cli("keys", "list", "--json") == []


@pytest.mark.parametrize("line", ["report >&-", "trails search <&-", "budget status nothing 2>&-"])
def test_a_closed_stream_is_like_an_empty_one(line):
    closed, empty = (
        subprocess.run(["sh", "-c", f'"$0" -m messor {form}', sys.executable], capture_output=True)
        for form in (line, line.replace("&-", "/dev/null"))
    )
    assert (closed.returncode, closed.stdout, closed.stderr) == (empty.returncode, empty.stdout, empty.stderr)


def test_getting_a_plan_imports_nothing_heavy(cli, python):
    cli("plan", "put", "Refund order 7", '["find 7", "refund"]')
    script = "import sys; old = set(sys.modules); from messor.cli import main; main(['plan', 'get', 'Refund order 7']); print(*set(sys.modules) - old)"
    output = finished(python(script))
    assert '"find 7"' in output
    assert not {"argparse", "json", "msgspec", "re", "typing"} & set(output.split())


@pytest.mark.parametrize("flags", [[], ["--name", "default"]])
def test_a_plan_is_indented_only_on_a_terminal(cli, monkeypatch, flags):
    cli("plan", "put", "Refund order 7", '{"b": "é", "a": 123456789012345678901234567890}')
    assert cli("plan", "get", "Refund order 7", *flags) == '{"b":"é","a":123456789012345678901234567890}\n'
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    assert cli("plan", "get", "Refund order 7", *flags).startswith('{\n  "b": "é",\n  "a": 1234567890123456')


def test_a_quick_command_closes_its_store_and_hands_over_its_output_and_status(python, home):
    script = "from messor.cli import start; start()"
    assert finished(python(script, "plan", "put", "Refund order 7", "Refund it")) == "Stored.\n"
    assert not list(home.glob("*.db-wal"))
    missed = python(script, "plan", "get", "Bake a cake")
    assert (missed.communicate(), missed.returncode) == (("", "No stored plan fits.\n"), 1)


def test_a_long_ledger_is_read_in_part_or_by_pages(cli, upstream, monkeypatch, either_store):
    monkeypatch.setattr("messor.spend.ledger.PAGE_ROWS", 2)
    client = messor.wrap(upstream.openai())
    for model in ["model-o"] * 4 + ["gpt-4o"]:
        ask(client, model=model)
    latest = cli("explain", "", "--last", 2, "--json")
    assert [row["model"] for row in latest["rows"]] == ["model-o", "gpt-4o"]
    assert latest["has_earlier_rows"] and latest["calls"] == 5
    assert "--last" in cli("explain", "", "--last", 4) and "--last" not in cli("explain", "", "--last", 5)
    assert cli("bench", "--history", "--json")["headline"]["calls"] == 5
