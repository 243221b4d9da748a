import messor
import pytest


def files_under(root, top, texts):
    (top / ".git").mkdir(parents=True)
    sources = {f"{root}/{name}.py": "def send():\n    pass\n" for name in ("client", "made")}
    for name, text in (sources | texts).items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text)
    return sorted(messor.hydrate("send", root=str(top / root)).files)


@pytest.mark.parametrize(
    "rules",
    [
        {"env/.gitignore": "*"},
        {".gitignore": "env/\n*.py"},
        {".gitignore": "env/lib/pkg/*"},
        {".ignore": "env/**"},
        {".git/info/exclude": "/env/**"},
    ],
)
def test_an_ignored_root_is_indexed_under_its_own_rules(tmp_path, rules):
    own = {"env/lib/pkg/.gitignore": "made.py"}
    assert files_under("env/lib/pkg", tmp_path / "project", rules | own) == ["client.py"]


def test_a_root_that_ignores_itself_is_indexed(tmp_path):
    rules = {"env/.gitignore": "# Made by a tool\n*\n"}
    assert files_under("env", tmp_path / "project", rules) == ["client.py", "made.py"]


@pytest.mark.parametrize("rules", ["made.py", "/*\n!/src\nmade.py", "*\n!*/\n!client.py"])
def test_outer_rules_hold_for_a_root_that_they_leave_in(tmp_path, rules):
    assert files_under("src", tmp_path / "project", {".gitignore": rules}) == ["client.py"]
