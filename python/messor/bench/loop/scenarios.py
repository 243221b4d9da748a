"""Small coding tasks. Each is a list of steps in words, and a check of what was committed."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from messor.bench.loop.repository import Repository, problems

FILES = {
    "pyproject.toml": '[project]\nname = "shop"\nversion = "1.4.2"\nrequires-python = ">=3.11"\n',
    "README.md": "# shop\n\nPrices a basket and prints its recipt.\n",
    "shop/settings.py": 'CURRENCY = "EUR"\nTAX_RATE = 0.19\nFREE_SHIPPING_FROM = 50\n',
    "shop/basket.py": (
        "from shop.settings import FREE_SHIPPING_FROM, TAX_RATE\n\n\n"
        "def calc(items):\n    net = sum(price * count for price, count in items)\n"
        "    return round(net * (1 + TAX_RATE), 2)\n\n\n"
        "def shipping(amount):\n    return 0 if amount > FREE_SHIPPING_FROM else 4.9\n"
    ),
    "shop/receipt.py": (
        "from shop.basket import calc, shipping\nfrom shop.helpers import money\n\n\n"
        "def receipt(items):\n    amount = calc(items)\n"
        '    return f"Goods {money(amount)}, shipping {money(shipping(amount))}"\n'
    ),
    "shop/helpers.py": (
        'from shop.settings import CURRENCY\n\n\ndef money(amount):\n    return f"{amount:.2f} {CURRENCY}"\n'
    ),
    "shop/coupons.py": 'CODES = {"SPRING": 0.1}\n\n\ndef discount(code):\n    return CODES.get(code, 0)\n',
}


class Step(NamedTuple):
    text: str
    tool: str
    arguments: dict[str, str]
    """The scripted planner makes this call. No router sees it."""


class Scenario(NamedTuple):
    name: str
    steps: list[Step]
    is_done: Callable[[Mapping[str, str]], bool]

    def passes(self, repository: Repository) -> bool:
        """The change is committed and sound, and no step that only looks was left out."""
        files = repository.committed
        looks = {step.tool for step in self.steps if not step.arguments}
        return self.is_done(files) and not any(problems(files)) and looks <= repository.used


def _step(wording: str, tool: str, /, **arguments: str) -> Step:
    return Step(wording, tool, arguments)


def _edit(wording: str, path: str, old: str, new: str) -> Step:
    return _step(wording, "replace_text", path=path, old=old, new=new)


def _holds(files: Mapping[str, str], path: str, pattern: str) -> bool:
    return bool(re.search(pattern, files.get(path, "")))


SCENARIOS = [
    Scenario(
        "fix-boundary",
        [
            _step("Search the code for FREE_SHIPPING_FROM.", "search_code", text="FREE_SHIPPING_FROM"),
            _step("Read the file shop/basket.py.", "read_file", path="shop/basket.py"),
            _edit(
                "An amount of exactly 50 must ship for free. Fix that.",
                "shop/basket.py",
                "amount >",
                "amount >=",
            ),
            _step("Run the linter.", "run_linter"),
            _step("Commit the fix.", "git_commit", message="Ship for free from exactly 50"),
        ],
        lambda files: _holds(files, "shop/basket.py", r">= FREE_SHIPPING_FROM|amount < FREE_SHIPPING_FROM"),
    ),
    Scenario(
        "rename-function",
        [
            _step("Find every line of source code that mentions calc.", "search_code", text="calc"),
            _edit("In shop/basket.py, replace the text calc with total.", "shop/basket.py", "calc", "total"),
            _edit("Do the same in shop/receipt.py.", "shop/receipt.py", "calc", "total"),
            _step("Check for broken imports.", "run_linter"),
            _step("Show the diff.", "git_diff"),
            _step("Commit this to git.", "git_commit", message="Rename calc to total"),
        ],
        lambda files: (
            _holds(files, "shop/basket.py", r"def total\(") and "calc" not in "".join(files.values())
        ),
    ),
    Scenario(
        "bump-version",
        [
            _step("Open pyproject.toml.", "read_file", path="pyproject.toml"),
            _edit("Edit that file, replacing the version with 1.5.0.", "pyproject.toml", "1.4.2", "1.5.0"),
            _step(
                "Write a new file, CHANGELOG.md, with a heading for that version.",
                "write_file",
                path="CHANGELOG.md",
                content="# Changelog\n\n## 1.5.0\n",
            ),
            _step("Show the uncommitted changes.", "git_diff"),
            _step("Commit all changes.", "git_commit", message="Release 1.5.0"),
        ],
        lambda files: (
            _holds(files, "pyproject.toml", r'version = "1\.5\.0"')
            and _holds(files, "CHANGELOG.md", r"1\.5\.0")
        ),
    ),
    Scenario(
        "remove-dead-code",
        [
            _step("List the files in the repository.", "list_files"),
            _step("Search the source for any use of coupons.", "search_code", text="coupons"),
            _step("Delete the file shop/coupons.py.", "delete_file", path="shop/coupons.py"),
            _step("Lint the Python files.", "run_linter"),
            _step("Make a git commit.", "git_commit", message="Remove the unused coupons"),
        ],
        lambda files: files.keys() == FILES.keys() - {"shop/coupons.py"},
    ),
    Scenario(
        "move-module",
        [
            _step(
                "Move shop/helpers.py to shop/formatting.py.",
                "move_file",
                source="shop/helpers.py",
                destination="shop/formatting.py",
            ),
            _step("Run the linter to see which imports broke.", "run_linter"),
            _step("Read the content of shop/receipt.py.", "read_file", path="shop/receipt.py"),
            _edit(
                "Replace the old module's name there.", "shop/receipt.py", "shop.helpers", "shop.formatting"
            ),
            _step("Run the linter again.", "run_linter"),
            _step("Commit the working tree.", "git_commit", message="Rename helpers to formatting"),
        ],
        lambda files: "shop/formatting.py" in files and "shop/helpers.py" not in files,
    ),
    Scenario(
        "fix-typo",
        [
            _step("What does README.md say?", "read_file", path="README.md"),
            _edit("Correct the spelling mistake.", "README.md", "recipt", "receipt"),
            _step("Look over the diff.", "git_diff"),
            _step("Commit it with a short message.", "git_commit", message="Fix a typo"),
        ],
        lambda files: _holds(files, "README.md", "its receipt"),
    ),
]
