"""Finds solved errors in what an agent did: a command fails, things are done, and it passes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from messor import _core
from messor.trails.compose import Json, compose
from messor.trails.secret_files import holds_secrets, written_by

_LOOKS_ONLY = re.compile(
    r"(?:cd [^&;|\n]+&&\s*)?(?:ls|cat|head|tail|grep|rg|pwd|which|wc|nl|tree|file|stat|sed -n|echo|cd"
    r"|find(?!.* -(?:delete|exec))|env(?= *(?:\||\Z))|git (?:status|diff|log|show)|\S+ (?:--version|--help|list|show))"
    r"(?![\w.-])(?:[^>;&|\n]|\|\s*(?:head|tail|grep|wc|sort|sed -n)|2>&1)*\Z"
)
_MAX_ACTIONS, _MAX_DEAD_ENDS, _MAX_PATCHED_FILES = 20, 10, 6


@dataclass(frozen=True)
class Step:
    """A command that an agent ran or, with a `path`, an edit that it made."""

    action: str
    """The command, or the edit's diff."""
    output: str = ""
    failed: bool | None = None
    """None leaves it to be read from the output."""
    path: str | None = None


@dataclass
class _Unsolved:
    log: str
    fingerprint: str
    actions: list[Step] = field(default_factory=list)
    dead_ends: dict[str, str] = field(default_factory=dict)


def solved_errors(steps: Iterable[Step]) -> list[Json]:
    """A trail for each command that failed and, after something was changed, passed."""
    failing: dict[str, _Unsolved] = {}
    trails = []
    for step in map(_without_secret_text, steps):
        command = " ".join(step.action.split())
        if step.path is None and _LOOKS_ONLY.match(step.action.strip()[:2000]):
            continue
        error = (
            None if step.path or step.failed is False else _core.find_error(step.output, step.failed is True)
        )
        own = failing.pop(command, None)
        if error and own and own.fingerprint == error["fingerprint"]:
            if own.actions:
                own.dead_ends[_short("; ".join(map(_describe, own.actions)), 500)] = "The error stayed."
            failing[command] = _Unsolved(own.log, own.fingerprint, dead_ends=own.dead_ends)
        elif error:
            for other in failing.values():
                other.dead_ends[_short(command, 500)] = _short(error["text"], 300) or "It failed."
            if error["is_specific"]:
                failing[command] = _Unsolved(step.output, error["fingerprint"])
        elif own:
            # With nothing done in between, the failure was chance and there is nothing to learn.
            if 0 < len(own.actions) <= _MAX_ACTIONS:
                trails.append(_trail(command, own))
        elif not step.failed:
            for other in failing.values():
                other.actions.append(step)
    return trails


def _without_secret_text(step: Step) -> Step:
    """A command that writes a file of secrets counts as an edit of it, whose text is not kept."""
    path = None if step.path else written_by(step.action)
    return Step("", failed=step.failed, path=path) if path else step


def _trail(check: str, solved: _Unsolved) -> Json:
    diffs: dict[str, list[str]] = {}
    for step in solved.actions:
        if step.path:
            diffs.setdefault(_file_name(step), []).append(step.action)
    commands = [_short(step.action, 1500) for step in solved.actions if step.path is None]
    steps = [f"Edit {file}." for file in diffs]
    return compose(
        solved.log,
        [*steps, "Run the commands below."] if commands else steps,
        commands=commands,
        patches={file: _patch(file, diffs[file]) for file in list(diffs)[-_MAX_PATCHED_FILES:]},
        dead_ends=dict(list(solved.dead_ends.items())[-_MAX_DEAD_ENDS:]),
        check=_short(check, 2000),
    )


def _patch(file: str, diffs: list[str]) -> str:
    patch = "" if holds_secrets(file) else _short("\n@@\n".join(filter(None, diffs)), 3000)
    return patch or "(not recorded)"


def _describe(step: Step) -> str:
    return f"editing {_file_name(step)}" if step.path else step.action


def _file_name(step: Step) -> str:
    """An absolute path says more of the author's machine than of the fix."""
    path = (step.path or "").replace("\\", "/")
    return (path.rpartition("/")[2] if re.match(r"[/~]|[A-Za-z]:", path) else path)[-500:] or "a file"


def _short(text: str, chars: int) -> str:
    text = _core.redact(text).strip()
    return text if len(text) <= chars else f"{text[: chars - 6]} (cut)"
