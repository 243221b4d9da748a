"""A real local model. It runs only when LLAMA_GGUF names its file, with `llama-server` on the PATH."""

import os
import re
import subprocess
import time

import messor
import pytest
from calling import ask

GGUF = os.environ.get("LLAMA_GGUF") and os.path.abspath(os.environ["LLAMA_GGUF"])
pytestmark = pytest.mark.skipif(not GGUF, reason="set LLAMA_GGUF to the file that smollm_to_gguf.py writes")


@pytest.fixture
def llama(tmp_path):
    """The server picks a free port and prints it, so no other program's port is ever asked."""
    log = tmp_path / "llama.log"
    options = [
        "--alias",
        "smollm",
        "--host",
        "127.0.0.1",
        "--port",
        "0",
        "--ctx-size",
        "2048",
        "--threads",
        "1",
    ]
    with log.open("wb") as output:
        server = subprocess.Popen(["llama-server", "--model", GGUF, *options], stdout=output, stderr=output)
    try:
        for _ in range(600):
            url = re.search(r"listening on (http://127\.0\.0\.1:[1-9]\d*)", log.read_text(errors="replace"))
            if (url and (models := messor.discover([url[1]]))) or server.poll() is not None:
                break
            time.sleep(0.1)
        assert url, log.read_text(errors="replace")
        yield server, models
    finally:
        server.kill()
        server.wait()


def test_it_answers_what_it_can_for_nothing_and_the_rest_escalates(llama, upstream, rows):
    server, [local] = llama
    assert (local.name, local.local, local.context_tokens) == ("smollm", True, 2048)
    right = "Paris"
    router = messor.Router([local, "gpt-4o"], check=lambda draft: right in draft.text.replace(",", ""))
    client = messor.wrap(upstream.openai(), router=router, cache="off")
    upstream.respond = lambda received: upstream.default(received, text=right)

    def served(prompt):
        return ask(client, prompt, model="messor/auto", temperature=0, max_tokens=60).model

    assert (served("What is the capital of France?"), upstream.received) == ("smollm", [])
    assert (rows()[0].cost, rows()[0].baseline > 0, rows()[0].estimated) == (0, True, False)
    assert served("What is the capital of France? " + "Please tell me. " * 1000) == "gpt-4o"
    right = str(48_611 * 7919)
    assert served("What is 48611 times 7919?") == "gpt-4o"
    server.kill(), server.wait()
    right = "Rome"
    assert served("What is the capital of Italy?") == "gpt-4o"
    assert [(row.model, row.status) for row in rows()[1:]] == [
        ("gpt-4o", "ok"),
        ("smollm", "ok"),
        ("gpt-4o", "ok"),
        ("smollm", "failed"),
        ("gpt-4o", "ok"),
    ]
