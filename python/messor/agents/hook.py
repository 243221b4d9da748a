"""What Messor does at each moment of an agent's conversation.

It runs before and after every tool, so whatever only some events need is imported where it is used.
"""

from __future__ import annotations

import os
import time

from messor import _core, state
from messor.agents.session import Memory, Notes, short_hash
from messor.errors import InputError, StoreError
from messor.spend import budgets

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from messor.agents.events import Event, Json

_MAX_CALLS = 256
# Words for the user, which differ between two makings of the same call.
_REMARKS = ("description", "justification")
_VOLATILE_LINES = ("Wall time:", "Chunk ID:", "Process Group PGID:")


class Hook:
    def __init__(self, event: Event) -> None:
        if os.path.isdir(event.text("cwd")):
            os.chdir(event.text("cwd"))
        self._event = event
        self._project_fault: InputError | None = None
        try:
            self._store, self._loaded = state.load()
        except InputError as fault:
            self._store, self._loaded = state.load(folder=os.sep)
            self._project_fault = fault
        # Opening a repository must not lift a budget.
        self._user_settings = state.without_project(self._loaded)
        self._notes = Notes(self._store.home)
        self._memory = Memory(self._notes, f"{event.run} {event.text('agent_id')}")

    @property
    def _settings(self) -> dict[str, Any]:
        """With the project's. A fault in its file waits until here, so that budgets are checked first."""
        if self._project_fault:
            raise self._project_fault
        return self._loaded

    def start(self) -> None:
        from messor.agents.context import prepare_index

        with self._memory as memory:
            memory.model = self._event.text("model")[:200] or memory.model
            if self._event.text("source") in ("clear", "compact"):
                memory.shown, memory.carried_tokens = [], 0
        self._notes.erase_expired()
        if self._settings["hook_context_tokens"]:
            prepare_index(self._store.home, self._notes)

    def prompt(self) -> Json | None:
        from messor.agents.context import code_for

        if refusal := self._over_budget():
            return refusal
        budget = self._settings["hook_context_tokens"]
        code = budget and code_for(self._event.text("prompt"), budget, self._store.home, self._notes)
        with self._memory as memory:
            # The user may well ask for the same thing again.
            memory.calls = []
            memory.note_model_call()
            return self._event.add_context(code) if code and memory.show(short_hash(code), code) else None

    def before_tool(self) -> Json | None:
        return self._over_budget() or self._in_loop()

    def after_tool(self) -> Json | None:
        from messor.agents.errors import follow

        with self._memory as memory:
            memory.note_model_call()
            if self._settings["max_repeats"]:
                memory.calls = [*memory.calls[1 - _MAX_CALLS :], self._call_hash() + self._result_hash()]
            trail = follow(self._event, memory, self._store)
        return self._event.add_context(trail) if trail else None

    def turn_end(self) -> Json | None:
        """Its only answer is a line for the user: anything else here would buy another model turn."""
        self._over_budget()
        with self._memory as memory:
            memory.model = self._event.text("model")[:200] or memory.model
            if not memory.steps and not any(memory.unbooked_tokens.values()):
                return None
            from messor.agents.turn import finish

            drafts = finish(self._event, memory, self._store, self._user_settings)
        if not drafts or self._user_settings["publish_drafts"]:
            return None
        return {"systemMessage": "Messor drafted a trail from a solved error. See `messor trails drafts`."}

    def end(self) -> None:
        self.turn_end()

    def _over_budget(self) -> Json | None:
        """Brings the budgets up to date, and gives a refusal if one of them is used up."""
        # With a shared store, another machine may have set one.
        if not (self._store.server or budgets.any_standing(self._store)):
            return None
        try:
            unpriced = self._charge_transcript()
        except StoreError:
            # A fault in the hook's own notes does not lift a budget that is known to be used up.
            if refusal := self._refusal([]):
                return refusal
            raise
        return self._refusal(unpriced)

    def _charge_transcript(self) -> list[str]:
        """Gives the models without a price, if one was just called."""
        if not (self._user_settings["hook_counts_spend"] and self._event.text("transcript_path")):
            return []
        if not (accounts := self._store.budgets.covering(self._event.run, time.time())):
            return []
        from messor.agents.meter import Meter

        meter = Meter(self._store, self._user_settings["models"], self._notes)
        return meter.charge(self._event, [account["name"] for account in accounts])

    def _refusal(self, unpriced: list[str]) -> Json | None:
        for account in self._store.budgets.covering(self._event.run, time.time()):
            # Calls in flight hold their worst case, and give most of it back.
            account["held"] = {"nanos": 0, "tokens": 0}
            if not budgets.fits(account, 0, 0):
                return self._halt(budgets.describe(account), budgets.how_to_raise(account))
            if unpriced and account["limit"]["nanos"] is not None:
                return self._halt(
                    f"{budgets.title(account)} counts dollars, and {unpriced[0]!r} has no price",
                    f'Set input_usd and output_usd under [models."{unpriced[0]}"] in '
                    + os.path.join(self._store.home, "messor.toml"),
                )
        return None

    def _halt(self, cause: str, remedy: str) -> Json:
        """The remedy goes to the user alone, or the model might apply it."""
        refusal = self._event.refuse(
            f"Messor: {cause}. Stop here: this is for the user to change.", halt=True
        )
        return refusal | {"systemMessage": f"{remedy}."}

    def _in_loop(self) -> Json | None:
        if not (limit := self._settings["max_repeats"]):
            return None
        with self._memory as memory:
            streak, call = _core.repeat_streak(memory.calls), self._call_hash()
        # A call that is new may be the way out.
        if streak < limit or not any(earlier.startswith(call) for earlier in memory.calls):
            return None
        return self._event.refuse(
            f"Messor stopped a loop: the last {streak} calls repeat earlier ones with the same results. "
            "Try something else, or ask the user."
        )

    def _call_hash(self) -> str:
        arguments = sorted(item for item in self._event.arguments.items() if item[0] not in _REMARKS)
        return short_hash(repr((self._event.text("tool_name"), arguments or self._event.text("tool_input"))))

    def _result_hash(self) -> str:
        lines = (self._event.output or repr(self._event.result)).splitlines()
        return short_hash("\n".join(line for line in lines if not line.startswith(_VOLATILE_LINES)))
