"""A slip on the command line gets one line that says what to do, and changes nothing."""

import argparse
import os
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import messor
import pytest
from calling import ask
from messor.cli.commands import build


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("reprot", "there is no 'reprot'. Did you mean report?"),
        ("budget sett", "Did you mean set?"),
        ("budget list", "choose from"),
        ("cache", "stats,clear,prune"),
        ("report --by modle", "Did you mean model?"),
        ("report --jsn", "messor report: it does not take '--jsn'. Did you mean --json?"),
        ("budget status a b", "messor budget status: it does not take 'b' ("),
        ("report --json --csv", "--csv goes with neither"),
        ("report --since 1d --until 2d", "--since must be earlier"),
        ("report --html nowhere/a.html", "messor: nowhere/a.html: No such file"),
        ("audit --top 0", "'0' is not a whole number from 1"),
        ("budget set a --usd 1 --run 'eval-*-fast'", "* only at its end"),
        ("keys add a --per day", "--per needs --usd"),
        ("keys add a --models ''", "--models takes names"),
        ("trails list --limit -1", "--limit"),
        ("trails import a.jsonl --url http://127.0.0.1", "does not take '--url'"),
        ("trails publish KeyError --fix 'Set it'", "is taken for a trail's file"),
        ("golden add a --runs 0 -- echo", "runs: Expected `int` >= 1"),
        ("exec --budget-usd -1 -- true", "--budget-usd must be"),
        ("budget set a --per day", "needs --usd or --tokens"),
        ("budget remove a", "no budget named 'a'"),
        ("explain a", "no run named 'a'"),
        ("audit --html log.jsonl", "would write over log.jsonl"),
        ("mcp --root nowhere", "is not a folder"),
        ("mcp --port 70000", "--port takes"),
        ("demo --gap 1h", "not a number of seconds"),
        ("demo --model model-z", "no known price"),
        ("demo --keep messor.toml/kept", "Not a directory"),
    ],
)
def test_a_slip_is_named(cli, command, complaint):
    error = cli(*shlex.split(command), status=2)
    assert (complaint in error, error.count("\n")) == (True, 1), error
    assert cli("keys", "list", "--json") == cli("budget", "status", "--json") == []


def undescribed(parser):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for child in action.choices.values():
                yield from undescribed(child)
        elif not action.help:
            yield f"{parser.prog} {action.dest}"


def test_every_argument_has_help(cli):
    assert list(undescribed(build())) == []
    assert cli("help", "budget", "set") == cli("budget", "set", "--help")


@pytest.mark.parametrize("command", ["keys list", "trails list", "trails drafts", "golden list", "plan list"])
def test_an_empty_list_says_so(cli, command):
    assert cli(*command.split()).endswith(".\n")


def test_a_report_tells_no_calls_from_no_match(cli, upstream):
    assert "No calls are recorded" in cli("report")
    ask(messor.wrap(upstream.openai()))
    assert "No call matches" in cli("report", "--run", "other")


def test_a_budgets_filter_is_shown_and_can_be_taken_off(cli):
    assert (
        cli("budget", "set", "a", "--usd", "1", "--run", "eval-*", "--tool", "t", "--json")["run"] == "eval-*"
    )
    assert cli("budget", "set", "a", "--run", "").endswith("  tool t\n")


def test_exec_takes_amounts_as_budgets_do(cli):
    script = "import os; assert os.environ['MESSOR_RUN_LIMITS'].endswith('2500000000,2000000]]')"
    cli("exec", "--budget-usd", "$2.50", "--budget-tokens", "2e6", "--", sys.executable, "-c", script)


def test_doctor_notes_a_mistyped_variable(cli, monkeypatch):
    monkeypatch.setenv("MESSOR_MAX_TOOL", "8")
    monkeypatch.setenv("MESSOR_TRAILS_KEY", "made-up")
    assert [
        line.partition("sets nothing. ")[2] for line in cli("doctor").splitlines() if "MESSOR_" in line
    ] == ["Did you mean MESSOR_MAX_TOOLS?"]


def test_a_letter_that_the_terminal_lacks_is_escaped(cli):
    cli("budget", "set", "東京", "--usd", "1")
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    shown = subprocess.check_output([sys.executable, "-m", "messor", "budget", "status"], env=environment)
    assert rb"\u6771\u4eac" in shown


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a pseudo-terminal")
def test_long_work_shows_a_bar_on_a_terminal_and_keeps_it_out_of_the_result():
    terminal, its_other_end = os.openpty()
    work = "until test -e seen; do sleep 0.05; done; echo done"
    command = ["golden", "add", "slow", "--runs", "1", "--timeout", "60", "--", "sh", "-c", work]
    environment = os.environ | {"TERM": "xterm"}
    shown = b""
    with subprocess.Popen(
        [sys.executable, "-m", "messor", *command],
        stdout=subprocess.PIPE,
        stderr=its_other_end,
        env=environment,
    ) as process:
        os.close(its_other_end)
        with suppress(OSError):
            while chunk := os.read(terminal, 4096):
                shown += chunk
                if b"Recording" in shown:
                    Path("seen").touch()
        os.close(terminal)
        assert (b"Recording" in shown, process.stdout.read().split()[0]) == (True, b"recorded")


@pytest.mark.filterwarnings("default::messor.errors.MessorWarning")
def test_a_standing_budget_is_not_mistaken_for_a_runs_own(upstream, capsys):
    with messor.run("job", budget_usd=1):
        ask(messor.wrap(upstream.openai()), max_tokens=100)
    assert messor.cli.main(["budget", "set", "job", "--usd", "2"]) == 0
    assert "covers every run, not only 'job'" in capsys.readouterr().err


def test_a_missing_extra_says_what_to_install(python):
    script = "import sys; sys.modules['uvicorn'] = None; from messor.cli import main; sys.exit(main(['mcp']))"
    command = python(script)
    assert ('pip install "messor[mcp]"' in command.communicate()[1], command.returncode) == (True, 2)


def test_a_reader_that_leaves_ends_the_command_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as unread:
        done = subprocess.run(
            [sys.executable, "-m", "messor", "completion", "bash"], stdout=unread, stderr=subprocess.PIPE
        )
    assert (done.stderr, done.returncode) == (b"", 141)
