"""`messor.Plans`."""

import builtins
import os
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar, overload

from msgspec import Struct, json

from messor.errors import InputError, StoreError
from messor.plans.fill import fill
from messor.plans.shelf import Shelf, checked_context, checked_text
from messor.runs.scope import CURRENT

Planner = TypeVar("Planner", bound=Callable[..., Any])

_decode = json.Decoder().decode

Files = Iterable[str | os.PathLike[str]]


class PlanHit(Struct, frozen=True):
    """A stored plan that fits a task."""

    plan: Any
    """The plan as it was stored, with the old values."""
    exact: bool
    """Whether it was stored for this very text."""
    changed: dict[str, str]
    """Each value of the stored task that differs, with the one that takes its place."""
    task: str
    """The task that it was stored for."""

    def fill(self) -> Any:
        """The plan with the new values. Raises `InputError` if an old one is missing from it or ambiguous."""
        return fill(self.plan, self.changed)


class StoredPlan(Struct, frozen=True):
    task: str
    plan: Any
    version: str
    files: list[str]
    at: float


class Plans:
    """Plans by task, shared by every process that uses the same state folder and `name`.

    Args:
        version: A plan is found only under the version that it was stored with.
        related: Also give a plan that three or more tasks like this one have had. That finds many more,
            and a few of them are wrong.
    """

    def __init__(self, name: str = "default", *, version: str = "", related: bool = False) -> None:
        self._related = bool(related)
        self._shelf = Shelf(name, version)
        self._core = self._shelf.core

    def put(self, task: str, plan: Any, *, files: Files = (), context: str = "") -> None:
        """Stores a plan, which is any JSON data. A failed outcome of the current run retires it.

        Args:
            files: The plan is found only while these hold what they hold now.
            context: Whatever else the plan depends on. `get` must be given the same.
        """
        plan_id = self._core.put(
            checked_text(task, "task"),
            checked_context(context),
            _encoded(plan),
            _paths(files),
            time.time(),
        )
        self._await_outcome(task, plan_id)

    def get(self, task: str, *, context: str = "") -> PlanHit | None:
        """The plan of this task, or of one that differs only in wording and values.

        A failed outcome of the current run retires the plan.
        """
        plan_id, hit = self._find(task, context)
        if hit:
            self._await_outcome(hit.task, plan_id)
        return hit

    def list(self) -> builtins.list[StoredPlan]:
        """The plans of every version, newest first."""
        return [
            StoredPlan(
                row["task"],
                json.decode(row["plan"]),
                row["version"],
                [path for path, _ in row["files"]],
                row["at"],
            )
            for row in self._core.stored()
        ]

    def forget(self, task: str) -> int:
        """Deletes the plans that were stored for exactly this task, and returns how many there were."""
        return self._core.forget(checked_text(task, "task"), None)

    @overload
    def cached(self, planner: Planner, /) -> Planner: ...
    @overload
    def cached(
        self, /, *, files: Files = (), ignore: Iterable[str] = (), generic: bool = False
    ) -> Callable[[Planner], Planner]: ...
    def cached(
        self, planner: Any = None, /, *, files: Files = (), ignore: Iterable[str] = (), generic: bool = False
    ) -> Any:
        """Decorates a planning function, sync or async, so that it runs only when no stored plan fits.

        Its task is the parameter named `task`, or else the first. Its other arguments must be equal too.

        Args:
            files: Ties each plan to these files.
            ignore: The parameters that have no bearing on the plan, such as a client.
            generic: Its plans hold none of the task's values, so they are reused without filling in.
        """
        # Commands would otherwise pay for importing hashlib and inspect.
        from messor.plans.planner import cached

        decorate = partial(cached, partial(self._reuse, generic), partial(self._keep, _paths(files)), ignore)
        return decorate if planner is None else decorate(planner)

    def _reuse(self, generic: bool, task: str, context: str) -> Any:
        plan_id, hit = self._find(task, context)
        if not hit:
            return None
        try:
            plan = hit.plan if generic else hit.fill()
        except InputError:
            return None
        self._await_outcome(hit.task, plan_id)
        return plan

    def _keep(self, files: Files, task: str, context: str, plan: Any) -> None:
        try:
            self.put(task, plan, files=files, context=context)
        except (InputError, StoreError) as error:
            # The plan has been paid for, so its caller still gets it.
            self._shelf.store.note_fault(StoreError(error), "the plan is not stored")

    def _find(self, task: str, context: str) -> tuple[int, PlanHit | None]:
        if (found := self._shelf.find(task, context, self._related)) is None:
            return 0, None
        plan_id, stored_task, plan, changed = found
        return plan_id, PlanHit(_decode(plan), stored_task == task, changed, stored_task)

    def _await_outcome(self, task: str, plan_id: int) -> None:
        scope = CURRENT.get()
        if scope.visits:
            scope.await_outcome(partial(self._judge, task, plan_id), once=(self._core, task, plan_id))

    def _judge(self, task: str, plan_id: int, score: float) -> None:
        if score < 0.5:
            self._core.forget(task, plan_id)


def _paths(files: Files) -> list[str]:
    if isinstance(files, str | os.PathLike):
        files = [files]
    try:
        return [checked_text(os.fspath(file), "file name") for file in files]
    except TypeError as error:
        raise InputError(f"files must be a list of paths, not {files!r:.80}") from error


def _encoded(plan: object) -> str:
    try:
        encoded = json.encode(plan)
        # A tuple or a dataclass would come back as something else.
        survives = plan is not None and json.decode(encoded) == plan
    except (TypeError, ValueError, OverflowError, RecursionError):
        survives = False
    if not survives:
        raise InputError(
            f"a plan must be made of text, numbers, lists and dicts with text keys, not {plan!r:.80}"
        )
    return checked_text(encoded.decode(), "plan")
