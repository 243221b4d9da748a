import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import httpx2
import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers
from messor import state
from messor.cli import main
from messor.spend import ledger
from upstream import Upstream
from valkey_server import PROGRAM, ValkeyServer

settings.register_profile(
    "quick",
    max_examples=150,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")
# Hypothesis mixes in the constants of whichever of our modules are loaded, so a test's examples would
# depend on the tests that ran before it. It has no setting for that.
providers.is_local_module_file = lambda path: False

DATA = Path(os.environ.get("MESSOR_DATA", Path(__file__).parents[2] / "shared" / "data")).resolve()
PRICES = """
[models.model-a]
input_usd = 2
output_usd = 10
cache_read_usd = 0.20
cache_write_usd = 2.50
cache_write_1h_usd = 4
long_context = { above_tokens = 200_000, input_usd = 4, cache_read_usd = 0.40, output_usd = 15 }

[models.model-o]
input_usd = 1
cache_read_usd = 0.25
output_usd = 8
"""


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test gets its own home, state folder and project, and none of the machine's keys."""
    for name in os.environ:
        if name.upper().endswith("_PROXY") or name.startswith(
            ("MESSOR_", "OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_", "CLAUDE", "CODEX", "XDG_")
        ):
            monkeypatch.delenv(name)
    project = tmp_path / "project"
    project.mkdir()
    (project / "messor.toml").write_text(PRICES)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("MESSOR_HOME", str(tmp_path / "state"))
    monkeypatch.chdir(project)
    yield tmp_path / "state"
    state._stores.clear()


@pytest.fixture
def upstream():
    server = Upstream()
    yield server
    server.close()


@pytest.fixture
def valkey(home, tmp_path_factory, monkeypatch):
    """A server of the test's own, set as the store."""
    if not PROGRAM:
        pytest.skip("install valkey-server or redis-server")
    server = ValkeyServer(tmp_path_factory.mktemp("valkey"))
    monkeypatch.setenv("MESSOR_STORE", server.url(timeout_seconds=30, lease_seconds=2))
    yield server
    server.close()


@pytest.fixture(params=["local", "valkey"])
def either_store(request):
    if request.param == "valkey":
        request.getfixturevalue("valkey")


@pytest.fixture
def provider(upstream, monkeypatch):
    """The upstream, as a child process finds it through the SDKs' own variables."""
    monkeypatch.setenv("OPENAI_BASE_URL", f"{upstream.url}/v1")
    for name in ("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"):
        monkeypatch.setenv(name, upstream.url)
    for name in ("OPENAI", "ANTHROPIC", "GEMINI"):
        monkeypatch.setenv(f"{name}_API_KEY", "made-up-key-of-the-tests")
    return upstream


@pytest.fixture
def rows():
    return lambda: ledger.rows(state.load()[0])


@pytest.fixture
def data():
    if not DATA.is_dir():
        pytest.skip("set MESSOR_DATA to the folder of public data sets")
    return DATA


@pytest.fixture
def cli(capsys):
    """Runs a command and gives its output, parsed under --json, or its error if it is to fail."""

    def run(*arguments, status=0):
        capsys.readouterr()
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
        output = capsys.readouterr()
        assert code == status, output
        return (
            json.loads(output.out)
            if "--json" in arguments and output.out
            else output.err
            if status
            else output.out
        )

    return run


@pytest.fixture
def serve(upstream, monkeypatch, tmp_path):
    """Starts `messor serve` in front of the upstream, and gives the process with its `url`."""
    started = []
    # httpx2 gives up after 5 s, which a service's first call can take on a busy machine.
    for verb in ("get", "post", "delete", "stream"):
        monkeypatch.setattr(httpx2, verb, partial(getattr(httpx2, verb), timeout=60))

    def start(*arguments):
        for provider in ("OPENAI", "ANTHROPIC", "GEMINI"):
            monkeypatch.setenv(f"MESSOR_{provider}_URL", upstream.url)
        with open(tmp_path / "service.log", "a") as log:
            command = [sys.executable, "-m", "messor", "serve", "--port", "0", *arguments]
            started.append(
                process := subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True)
            )
        process.url = process.stdout.readline().rpartition(" ")[2].strip()
        assert process.url, (tmp_path / "service.log").read_text()
        return process

    yield start
    for process in started:
        process.terminate()
        try:
            process.communicate(timeout=60)
        finally:
            process.kill()


@pytest.fixture
def python():
    """Starts a script in a process of its own."""
    started = []

    def start(script, *arguments):
        started.append(
            subprocess.Popen(
                [sys.executable, "-c", script, *map(str, arguments)],
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
            )
        )
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()
