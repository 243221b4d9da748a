"""The runner, on the one breakage that needs no download. `messor bench trails` itself verifies all twelve."""

import json
import shlex
import shutil
import socket
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st
from messor.bench.trails.agent import tokens

pytestmark = pytest.mark.skipif(
    sys.platform == "win32" or not shutil.which("openssl"), reason="needs bash and openssl"
)
SCRIPTED = shlex.join([sys.executable, str(Path(__file__).with_name("scripted_agent.py")), "custom-ca"])


def bench(cli, agent, *options):
    result = cli("bench", "trails", "custom-ca", "--agent", agent, "--runs", 1, "--json", *options)
    (record,) = result["details"]["breakages"]
    return result, record, {trial["role"]: trial for trial in record["trials"]}


def test_only_the_aided_follower_gets_the_pioneers_trail(cli):
    result, record, trials = bench(cli, SCRIPTED)
    assert (record["fails_before"], record["fault"], record["finds_trail"]) == (True, None, True)
    assert "SSL" in record["versions"] and result["details"]["environment"]["python"]
    measures = ("failure", "had_trail", "failed_attempts", "tokens")
    assert {role: [trial[name] for name in measures] for role, trial in trials.items()} == {
        "pioneer": [None, False, 2, 300],
        "without trails": [None, False, 2, 300],
        "with trails": [None, True, 1, 200],
    }
    assert result["headline"]["with trails, tokens"] == 200
    assert cli("trails", "list", "--json") == []


def test_silencing_the_error_or_hanging_is_no_success_and_nothing_is_left(cli, tmp_path):
    unverified = "import ssl; ssl._create_default_https_context = ssl._create_unverified_context"
    agent = f"""
        echo "$HOME $(cat url.txt)" > {tmp_path}/seen
        case "$(cat)" in
            *publish*) echo 'echo hello' > ci.sh;;
            *search*) sleep 60;;
            *) script=$(cat fetch.py); printf '%s\\n%s\\n' '{unverified}' "$script" > fetch.py;;
        esac"""
    result, _, trials = bench(cli, agent, "--timeout", 3)
    assert trials["pioneer"]["failure"].startswith("ci.sh fails")
    assert trials["without trails"]["failure"] == "the hidden check fails"
    assert trials["with trails"]["failure"] == "it ran out of time"
    assert result["headline"]["pioneer, solved %"] == 0 and "pioneer, tokens" not in result["headline"]
    home, url = (tmp_path / "seen").read_text().split()
    assert not Path(home).exists()
    with socket.socket() as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(("127.0.0.1", urlsplit(url).port))


def test_a_missing_toolchain_is_skipped_with_its_reason(cli, tmp_path, monkeypatch):
    (tmp_path / "bash").symlink_to(shutil.which("bash"))
    monkeypatch.setenv("PATH", str(tmp_path))
    result = cli("bench", "trails", "go-sum", "--json", status=1)
    assert result["notes"][0] == "Skipped go-sum: go is not installed"
    assert result["headline"] == {"provoked": 0, "verified": 0}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nonesuch"], "there is no breakage 'nonesuch'"),
        (["--runs", 0], "--runs"),
        (["--timeout", "nan"], "--timeout"),
        (["--agent", " "], "--agent needs"),
        (["custom-ca", "--agent", "./no-such-agent"], "--agent cannot be run"),
    ],
)
def test_bad_input_gets_one_line(cli, arguments, cause):
    message = cli("bench", "trails", *arguments, status=2)
    assert cause in message and message.count("\n") == 1


@given(st.text(), st.integers(0, 10**6), st.sampled_from([None, 2]))
def test_tokens_are_read_from_the_last_report(noise, count, indent):
    claude = {"usage": {"input_tokens": count, "cache_read_input_tokens": 7, "output_tokens": 3}}
    gemini = {"stats": {"models": {"a": {"tokens": {"total": count}}, "b": {"tokens": {"total": 10}}}}}
    for report in (claude, gemini):
        output = f'{noise}\n{{"usage": {{"input_tokens": 1}}}}\n{json.dumps(report, indent=indent)}\n{{"usage": 1}}\n{{'
        assert tokens(output) == count + 10
    assert tokens(noise) is None
