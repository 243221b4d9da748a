"""An in-memory repository, and the tools that work on it. Nothing that a planner writes is executed."""

import ast
import difflib
import inspect
from collections.abc import Iterator, Mapping

from msgspec import DecodeError, json

from messor.bench.loop.registry import WORKING_TOOLS


class ToolFailed(Exception):
    """The planner is told why, and may try again."""


class Repository:
    def __init__(self, files: Mapping[str, str]) -> None:
        self.files, self.committed = dict(files), dict(files)
        self.used: set[str] = set()
        """The tools that ran without failing."""

    def call(self, name: str, arguments: str) -> str:
        if name not in WORKING_TOOLS:
            raise ToolFailed(f"{name} is not connected to this project")
        tool = getattr(self, name)
        try:
            values = json.decode(arguments or "{}", type=dict[str, str])
            inspect.signature(tool).bind(**values)
        except (DecodeError, TypeError) as error:
            raise ToolFailed(f"bad arguments: {error}") from None
        result: str = tool(**values)
        self.used.add(name)
        return result

    def list_files(self) -> str:
        return "\n".join(sorted(self.files))

    def read_file(self, path: str) -> str:
        if path not in self.files:
            raise ToolFailed(f"there is no file {path}")
        return self.files[path]

    def search_code(self, text: str) -> str:
        lines = (
            f"{path}:{number}: {line}"
            for path, content in sorted(self.files.items())
            for number, line in enumerate(content.splitlines(), 1)
            if text in line
        )
        return "\n".join(lines) or "no matches"

    def write_file(self, path: str, content: str) -> str:
        self.files[path] = content
        return f"wrote {path}"

    def replace_text(self, path: str, old: str, new: str) -> str:
        if not old or old not in self.read_file(path):
            raise ToolFailed(f"{path} does not hold that text")
        return self.write_file(path, self.files[path].replace(old, new))

    def delete_file(self, path: str) -> str:
        self.read_file(path)
        del self.files[path]
        return f"deleted {path}"

    def move_file(self, source: str, destination: str) -> str:
        content = self.read_file(source)
        self.delete_file(source)
        return self.write_file(destination, content)

    def run_linter(self) -> str:
        return "\n".join(problems(self.files)) or "no problems"

    def git_diff(self) -> str:
        lines = (
            line
            for path in sorted({*self.files, *self.committed})
            for line in difflib.unified_diff(
                self.committed.get(path, "").splitlines(True),
                self.files.get(path, "").splitlines(True),
                path,
                path,
            )
        )
        return "".join(lines) or "no changes"

    def git_commit(self, message: str) -> str:
        if self.files == self.committed:
            raise ToolFailed("there is nothing to commit")
        self.committed = dict(self.files)
        return f"committed: {message}"


def problems(files: Mapping[str, str]) -> Iterator[str]:
    """Syntax errors, and imports from the `shop` package that do not resolve."""
    modules = {}
    for path, content in files.items():
        if path.endswith(".py"):
            try:
                modules[path] = ast.parse(content).body
            except (SyntaxError, ValueError) as error:
                yield f"{path}: {error}"
    for path, statements in modules.items():
        for node in statements:
            if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("shop."):
                source = modules.get(f"{node.module}".replace(".", "/") + ".py", [])
                defined = set(map(_name_defined_by, source))
                yield from (
                    f"{path}: cannot import {name.name}" for name in node.names if name.name not in defined
                )


def _name_defined_by(statement: ast.stmt) -> str | None:
    if isinstance(statement, ast.Assign):
        return ast.unparse(statement.targets[0])
    if isinstance(statement, ast.AnnAssign):
        return ast.unparse(statement.target)
    return getattr(statement, "name", None)
