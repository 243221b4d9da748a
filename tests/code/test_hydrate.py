import os
import shutil
import threading
from pathlib import Path

import messor
import pytest
from calling import ours
from hypothesis import given
from hypothesis import strategies as st
from messor._core import count_tokens

SHOP = {
    "shop/cart.py": "from shop.prices import add_tax\n\ndef load_cart(user):\n    return add_tax(user.total)\n",
    "shop/prices.py": 'def add_tax(amount):\n    """Rounds the sales tax to whole cents."""\n    return amount\n',
    "shop/views.py": "from shop.cart import load_cart\n\ndef show(request):\n    return load_cart(request.user)\n",
    "docs/setup.md": "# Install\n\nUse pip.\n\n# Deploy\n\nCopy the bundle to the staging host.\n",
    "old.py": "def gone(): pass\n",
}


def write(files, root="."):
    for name, content in files.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


@pytest.fixture(autouse=True)
def shop(home):
    Path("messor.toml").unlink()
    write(SHOP)


def test_a_question_gets_its_definition_whole_with_its_callers():
    found = messor.hydrate("where is the sales tax rounded?")
    assert found.files[0] == "shop/prices.py"
    assert f"shop/prices.py:1\n{SHOP['shop/prices.py']}" in found.text
    assert "used by shop/cart.py:3 def load_cart(user):" in found.text
    assert count_tokens(found.text) <= found.tokens
    assert found.whole_file_tokens >= sum(count_tokens(SHOP[file]) for file in found.quoted_files) > 0


def test_other_text_is_found_by_section():
    text = messor.hydrate("staging bundle").text
    assert "docs/setup.md:5\n# Deploy" in text and "Use pip" not in text


@pytest.mark.parametrize("name", ["load_cart", "cart.load_cart", "shop/cart.py:4"])
def test_a_symbol_comes_with_callers_and_callees(name):
    found = messor.hydrate(name, mode="symbol")
    assert found.files == ["shop/cart.py", "shop/views.py", "shop/prices.py"]
    assert "used by shop/views.py:3" in found.text and "uses shop/prices.py:1" in found.text


@pytest.mark.parametrize(
    ("query", "confident"),
    [
        ("load_cart", True),
        ("why does load_cart fail for guests?", True),
        ("look at shop/views.py", True),
        ('File "/srv/shop/prices.py", line 3, in add_tax', True),
        ("where is sales tax rounded to cents", True),
        ("why does load_basket fail?", False),
        ("show", False),
        ("thanks, now show me the diff and commit it", False),
    ],
)
def test_only_a_query_that_points_at_code_is_confident(query, confident):
    assert messor.hydrate(query).confident is confident


def test_a_standard_name_is_not_credited_to_a_namesake():
    write(
        {
            "app/safe.py": "class datetime:\n    def combine(cls): pass\n",
            "app/bare.py": "from datetime import datetime\ndef a(): return datetime(1), datetime.combine()\n",
            "app/dotted.py": "import datetime\ndef b(): return datetime.datetime.combine()\n",
            "app/own.py": "from app.safe import datetime\ndef c(): return datetime(1), datetime.combine()\n",
            "app/near.py": "from .safe import datetime\ndef d(): return datetime(1), datetime.combine()\n",
        }
    )
    for name in ("datetime", "datetime.combine"):
        assert messor.hydrate(name, mode="symbol").files == ["app/safe.py", "app/near.py", "app/own.py"]


def test_a_local_function_is_not_seen_from_another():
    write(
        {
            "two.py": "".join(
                f"def {name}():\n    def step(): pass\n    step()\n" for name in ("first", "other")
            )
        }
    )
    text = messor.hydrate("first", mode="symbol").text
    assert "uses two.py:2" in text and "two.py:5" not in text


def test_the_map_fits_its_budget():
    big = "".join(f"def helper_{n}(first, second):\n    return {n}\n" for n in range(400))
    users = {f"m{n}.py": f"from big import helper_{n % 400}\nhelper_{n % 400}(1, 2)\n" for n in range(599)}
    write(users | {"big.py": big}, "many")
    assert count_tokens(big) > 3000
    for focus in ([], ["m7.py"]):
        maps = {
            n: messor.hydrate(root="many", budget_tokens=n, mode="map", focus=focus) for n in (0, 50, 1000)
        }
        assert all(count_tokens(found.text) <= budget for budget, found in maps.items())
        assert maps[0].text == "" and "helper_" in maps[1000].text
        assert maps[0].files[0] == "big.py" and len(maps[0].files) >= 10
    assert "helper_7(" in maps[50].text


def test_the_map_follows_the_working_tree(monkeypatch, tmp_path):
    assert "load_cart" in messor.hydrate(mode="map").text
    before = os.stat("shop/cart.py")
    write({"shop/cart.py": SHOP["shop/cart.py"].replace("load_cart", "save_cart"), "new.py": "x = 1\n"})
    os.utime("shop/cart.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    os.remove("old.py")
    text = messor.hydrate(mode="map").text
    assert "save_cart" in text and "new.py" in text
    assert "load_cart" not in text and "old.py" not in text
    monkeypatch.setenv("MESSOR_HOME", str(tmp_path / "scratch"))
    assert messor.hydrate(mode="map").text == text


def test_pricing_counting_and_mapping_use_no_network(python):
    write({"messor.toml": ""})
    script = """
import sys
used = []
sys.addaudithook(lambda event, _: event.startswith("socket.") and used.append(event))
import messor
from messor._core import count_tokens
assert "load_cart" in messor.hydrate(mode="map").text
print(sorted({"typing", "re", "json", "msgspec", "collections"} & (sys.modules.keys() - set(sys.argv))))
assert count_tokens("hello world") == 2
from messor.cli import main
assert main(["demo"]) == 0
assert messor.Router(["gpt-4o", "gpt-4o-mini"]).choose("hello").model
print([event for event in used if event not in ("socket.__new__", "socket.gethostname")])
"""
    preloaded = python("import sys; print(*sys.modules)").communicate()[0].split()
    output, errors = python(script, *preloaded).communicate()
    assert output.startswith("[]\n") and output.endswith("\n[]\n") and "$" in output, errors


@pytest.mark.parametrize("damage", [lambda old: b"", lambda old: old[:-9], lambda old: old[:-9] + bytes(9)])
def test_a_corrupt_index_warns_and_is_rebuilt(home, python, damage):
    def ask():
        return python("import messor; print(messor.hydrate('load_cart').text)").communicate()

    expected, _ = ask()
    (index,) = (home / "code").iterdir()
    index.write_bytes(damage(index.read_bytes()))
    output, errors = ask()
    assert output == expected and "def load_cart" in output and "rebuilding the code index" in errors
    assert ask() == (expected, "")


def test_an_index_that_cannot_be_saved_still_answers(home):
    write({"code": "in the way"}, home)
    with pytest.warns(messor.MessorWarning) as caught:
        assert messor.hydrate("load_cart").files[0] == "shop/cart.py"
    assert "was not saved" in str(ours(caught)[-1].message)


def test_the_indexes_of_deleted_roots_are_evicted(home):
    def indexes():
        return set((home / "code").iterdir())

    messor.hydrate("cart", "shop")
    kept = indexes()
    messor.hydrate("pip", "docs")
    (doomed,) = indexes() - kept
    shutil.rmtree("docs")
    write({"old.draft": "", "new.draft": ""}, home / "code")
    os.utime(home / "code/old.draft", (0, 0))
    messor.hydrate("cart")
    assert kept | {home / "code/new.draft"} < indexes()
    assert not indexes() & {doomed, home / "code/old.draft"}


def test_control_characters_never_reach_the_output(cli):
    write({"ring.py": "def ring_bell():\r\n\t'\x1b[2J\x07\x9b\u202e'\r\n", "ring\x1b\n.py": "ring_bell = 1"})
    assert "def ring_bell():\n\t'\\u{1b}[2J\\u{7}\\u{9b}\\u{202e}'" in cli("hydrate", "ring_bell")
    found = messor.hydrate("ring")
    assert found.files == ["ring.py"] and found.skipped == {"unreadable": 1}


@given(
    st.lists(
        st.sampled_from(["def ", "class ", "cart", "(", ")", "{", "}", ":", "\n", " "]) | st.text(max_size=4)
    ),
    st.sampled_from(["py", "js", "ts", "tsx", "go", "rs", "java", "c", "cpp", "md"]),
    st.text(st.characters(), max_size=30),
    st.integers(0, 300),
)
def test_any_file_and_query_give_plain_text_within_the_budget(pieces, extension, query, budget):
    write({f"any.{extension}": "".join(pieces)})
    for found in (messor.hydrate(f"cart {query}", ".", budget), messor.hydrate("", ".", budget, mode="map")):
        assert found.tokens <= budget
        assert not any(char < " " and char not in "\n\t" for char in found.text)


def test_progress_is_reported_and_may_stop_the_indexing():
    write({f"m{n}.py": f"def step_{n}(): pass\n" for n in range(200)})

    def stop(done, total):
        assert (done, total) == (1, 205)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        messor.hydrate("load_cart", progress=stop)
    assert messor.hydrate("load_cart").indexed == 205


def test_threads_share_a_repository():
    answers = []
    threads = [threading.Thread(target=lambda: answers.append(messor.hydrate("tax").text)) for _ in range(8)]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert answers == [messor.hydrate("tax").text] * 8


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"root": "nowhere"}, "nowhere does not exist"),
        ({"root": "old.py"}, "old.py is not a folder"),
        ({"root": None}, "root must be a path"),
        ({"query": " "}, "query is empty"),
        ({"query": b"cart"}, "not bytes"),
        ({"budget_tokens": -1}, "not -1"),
        ({"budget_tokens": 1.5}, "not 1.5"),
        ({"mode": "tree"}, "not 'tree'"),
        ({"mode": "map"}, "takes no query"),
        ({"focus": "old.py"}, "only for a map"),
        ({"query": "", "mode": "map", "focus": ["lost.py"]}, "lost.py is not in the index"),
    ],
)
def test_bad_input_is_named(arguments, cause):
    with pytest.raises(messor.InputError, match=cause):
        messor.hydrate(**{"query": "cart"} | arguments)


def test_the_command_has_every_mode(cli, python):
    assert cli("hydrate", "sales", "tax", "--files", "--root", "shop").splitlines()[0] == "prices.py"
    assert cli("hydrate", "tax", "--budget", 0, "--json")["text"] == ""
    assert cli("hydrate", "show", "--symbol", "--files", "--json") == {
        "files": ["shop/views.py", "shop/cart.py"]
    }
    assert cli("hydrate", "--map", "--focus", "old.py").startswith("old.py\n  1 def gone():")
    assert "Nothing matches. 5 files indexed." in cli("hydrate", "zebra", status=1)
    assert "nowhere" in cli("hydrate", "tax", "--root", "nowhere", status=2)
    piped = "import io, sys, messor.cli; sys.stdin = io.TextIOWrapper(io.BytesIO(b'add_tax\\n'))"
    output, errors = python(f"{piped}; messor.cli.main(['hydrate', '-'])").communicate()
    assert output.startswith("shop/prices.py:1") and "quoted files whole" in errors


@pytest.mark.parametrize("name", ["shop/prices.py", "docs/setup.md"])
@pytest.mark.parametrize("save", [lambda text: f"\ufeff{text}", lambda text: text.replace("\n", "\r\n")])
def test_a_file_that_windows_saved_is_quoted_like_any_other(name, save):
    def answers():
        return [messor.hydrate(query).text for query in ("sales tax", "install with pip")]

    plain = answers()
    write({name: save(SHOP[name])})
    assert answers() == plain


def test_an_extension_in_capitals_names_its_language():
    write(
        {"LEGACY.PY": "def first():\n    pass\n\ndef apply_discount(amount):\n    return add_tax(amount)\n"}
    )
    assert "LEGACY.PY:4\ndef apply_discount" in messor.hydrate("apply_discount").text
