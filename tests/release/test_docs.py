import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import messor
import pytest
from calling import HELLO, tool
from openai import OpenAI

ROOT = Path(__file__).parents[2]
# The benchmarks' page shows a file of another package.
PAGES = [
    page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if page.name != "benchmarks.md"
]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_every_example_runs(page, upstream, monkeypatch):
    for provider, url in (("OPENAI", f"{upstream.url}/v1"), ("ANTHROPIC", upstream.url)):
        monkeypatch.setenv(f"{provider}_BASE_URL", url)
        monkeypatch.setenv(f"{provider}_API_KEY", "made-up")
    Path("shop").mkdir()
    Path("shop/cart.py").write_text("def load_cart():\n    return []\n")
    given = {
        "messor": messor,
        "OpenAI": OpenAI,
        "messages": HELLO,
        "tools": [tool("get_weather", "Says whether it will rain"), tool("show_diff", "Shows the diff")],
        "planner": lambda messages, tools: SimpleNamespace(tool_calls=[]),
        "build_log": "ModuleNotFoundError: No module named 'yaml'",
    }
    for example in examples(page):
        exec(compile(example, page.name, "exec"), given)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_is_current():
    made = subprocess.run(
        [sys.executable, ROOT / "docs/make_reference.py"], capture_output=True, text=True, check=True
    )
    assert made.stdout == (ROOT / "docs/reference.md").read_text(), "run `make docs`"
