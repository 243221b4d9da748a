"""The tool step: sends a few of a large registry's tools, the same few on every turn."""

import re
from collections.abc import Callable
from functools import partial
from itertools import chain

from msgspec import DecodeError, Struct, json, structs

from messor import _core
from messor.bounded import Recent
from messor.calls.apis.content import content_of
from messor.calls.call import Call, Priced
from messor.calls.engine import Card, Engine
from messor.calls.memory import Memory
from messor.calls.meter import BYTES_PER_TOKEN
from messor.calls.steps import Answer, Steps
from messor.errors import InputError
from messor.runs.scope import checked_count
from messor.spend.usage import Usage
from messor.tools.registry import FINDER, Registry
from messor.tools.worth import narrowing_pays

_MAX_REQUESTS_FOR_MORE = 2
_DEFERS = {
    "anthropic-messages": re.compile(r"claude-(?:(?:opus|sonnet|haiku)-(?:4[-.][5-9]|[5-9])|fable|mythos)"),
    "openai-responses": re.compile(r"gpt-(?:5\.[4-9]|[6-9])(?!.*nano)"),
}
_CHOICE_FIELDS = ("tool_choice", "toolConfig", "tool_config")
_NAME = re.compile(r"[\w.:-]+")


class _Selection(Struct, array_like=True):
    kept: list[str] | None
    """None for the whole registry."""
    learned: list[str] = []


class Narrow:
    def __init__(self, engine: Engine, max_tools: int, send: Callable[[Call], Steps[Answer]]) -> None:
        self._engine, self._max_tools, self._send = engine, checked_count(max_tools, "max_tools"), send
        self.variant = f"{max_tools} tools"
        self._memory = Memory(engine.store, self.variant)
        self._registries: Recent[tuple[str, bytes], Registry | None] = Recent(32)

    def answer(self, call: Call) -> Steps[Answer]:
        registry = self._registry(call)
        if registry is None:
            return (yield from self._send(call))
        card = self._engine.card(call.api, call.origin, call.options.model, call.at)
        turns = self._memory.begin(call)
        own, earlier = self._memory.own_keys(call, turns), self._memory.earlier_keys(call, turns)
        # Under its own key too, so that two conversations which open alike are narrowed alike.
        # Where the provider keeps the history, the same words may continue any conversation.
        keys = earlier if call.options.hidden_input else chain(own[:1], earlier, own[1:])
        selection = self._memory.recall(keys, _Selection, call.at)
        if selection is None and call.options.hidden_input:
            return (yield from self._send(call))
        warm = self._would_be_warm(call, card, is_later_turn=len(turns) > 1)
        called = [name for name in call.request.called_tools() if name in registry.index.tools]
        forced = _named_by_caller(call, registry)
        needed = {*called, *registry.fixed, *forced}
        defers = bool((pattern := _DEFERS.get(call.api.name)) and pattern.match(call.options.model))
        if call.api.marked_cache and call.options.is_kept and not defers:
            # A thread keeps its first tools, and Messor could not add to them.
            return (yield from self._send(call))
        selection = selection or _Selection(self._select(call, registry, card, needed, warm))
        if called and called[-1] not in selection.learned:
            registry.index.observe(call.request.text_behind_latest_call(), called[-1])
            selection.learned.append(called[-1])
        if selection.kept is not None and defers:
            # The provider loads what the model searches for, but not what the caller forces.
            selection.kept = sorted(forced.union(selection.kept))
        elif selection.kept is not None:
            selection.kept = sorted(needed.union(selection.kept)) if _can_send_again(call) else None

        for attempt in range(_MAX_REQUESTS_FOR_MORE + 1):
            self._memory.keep(own, selection, call.at)
            sent = self._with_tools(call, registry, selection.kept, defers)
            if attempt:
                # Without Messor there would have been no second request.
                sent.rebases = (lambda usage, cost: (usage, 0),)
            elif sent is not call:
                sent.add_rebase(partial(_with_every_tool, call.request, sent.request, card, warm))
            answer = yield from self._send(sent)
            if selection.kept is None or defers or (need := _request_for_more(call, answer)) is None:
                break
            found = {
                *registry.index.tools.keys() & set(_NAME.findall(need)),
                *registry.index.select(need, self._max_tools),
            }
            is_enough = found.difference(selection.kept) and attempt + 1 < _MAX_REQUESTS_FOR_MORE
            selection.kept = sorted(found.union(selection.kept)) if is_enough else None
            call = structs.replace(call, notes=["sent again, as the model asked for more tools"])
        self._memory.keep_for_answer(call, turns, selection, answer)
        return answer

    def _registry(self, call: Call) -> Registry | None:
        """None if there is nothing to narrow. A list that cannot be read is the provider's to refuse."""
        raw = call.request.field("tools")
        if not raw or not content_of(call.api):
            return None
        if (key := (call.api.name, raw)) not in self._registries:
            try:
                store = self._engine.store
                registry = Registry(raw, call.api.name, None if store.server else store.home)
                is_large = len(registry.index.tools) > self._max_tools and not registry.is_narrowed_already
                self._registries[key] = registry if is_large else None
            except (InputError, DecodeError):
                self._registries[key] = None
        return self._registries.get(key)

    def _would_be_warm(self, call: Call, card: Card, is_later_turn: bool) -> bool:
        """Whether the provider would hold the full registry, had Messor never narrowed it."""
        if card.rules is None:
            return False
        key = [call.request.head_key(call.caller)]
        last_sent = self._memory.recall(key, float, call.at)
        self._memory.keep(key, call.at, call.at)
        return is_later_turn or (last_sent is not None and call.at - last_sent < card.rules.short_seconds)

    def _select(
        self, call: Call, registry: Registry, card: Card, needed: set[str], warm: bool
    ) -> list[str] | None:
        request = call.request
        query = "\n".join(dict.fromkeys([request.task_text(), request.latest_user_text()]))
        # Signed reasoning binds the tools that it was made with.
        ranked = [] if request.has_reasoning() else registry.index.select(query, self._max_tools)
        if not ranked:
            call.notes.append("kept every tool, as there is no safe choice among them")
            return None
        kept = sorted(
            needed.union(
                [name for name in ranked if name not in needed][: max(self._max_tools - len(needed), 1)]
            )
        )
        all_tools = len(request.field("tools") or b"")
        # Fewer matches than were allowed means more doubt, so no saving is counted on them.
        few_tools = max(len(registry.only(kept)), all_tools * self._max_tools // len(registry.index.tools))
        rest = max(request.prompt_bytes - all_tools, 0)
        own = 0 if request.called_tools() else min(len(query), rest)
        read, write = (card.rules.read, card.rules.write) if card.rules else (1.0, 1.0)
        if narrowing_pays(all_tools, few_tools, rest - own, own, read=read, write=write, warm=warm):
            return kept
        call.notes.append("kept every tool, as fewer would cost more after cache pricing")
        return None

    def _with_tools(self, call: Call, registry: Registry, kept: list[str] | None, defers: bool) -> Call:
        if kept is None:
            return call
        tools = registry.deferring(kept) if defers else registry.only(kept)
        sent = call.with_body(call.request.edit({"tools": tools}))
        how = "deferred the others" if defers else "let the model ask for the others"
        sent.notes.append(f"offered {len(kept)} of {len(registry.index.tools)} tools and {how}")
        return sent


def _named_by_caller(call: Call, registry: Registry) -> set[str]:
    choice = b"".join(call.request.field(name) or b"" for name in _CHOICE_FIELDS)
    return {name for name in registry.index.tools if json.encode(name) in choice} if b"{" in choice else set()


def _can_send_again(call: Call) -> bool:
    """Only Messor can answer a request for more tools, so it must read the one answer before the caller does."""
    options = call.options
    return not options.streamed and options.choices == 1 and call.request.field("background") != b"true"


def _request_for_more(call: Call, answer: Answer) -> str | None:
    body, content = answer.reply.body or b"", content_of(call.api)
    if answer.reply.status != 200 or content is None or FINDER.encode() not in body:
        return None
    if (draft := content.draft(body)) is None:
        # It may be asking, in a shape that is not known here.
        return ""
    needs = [arguments for name, arguments in draft.tool_calls if name == FINDER]
    return (
        " ".join(str(need.get("need", "") if isinstance(need, dict) else need) for need in needs)
        if needs
        else None
    )


def _with_every_tool(
    whole: _core.Request, sent: _core.Request, card: Card, warm: bool, usage: Usage, cost: int | None
) -> Priced:
    """Adds the tools that were left out, at the rate that they would have been billed at."""
    left_out_bytes = whole.prompt_bytes - sent.prompt_bytes
    # Pictures and the provider's own preamble are tokens without bytes, which would inflate the ratio.
    left_out = min(
        usage.prompt * left_out_bytes // max(sent.prompt_bytes, 1), left_out_bytes // BYTES_PER_TOKEN
    )
    is_cached = warm and card.rules is not None and (card.rules.style != "markers" or whole.markers > 0)
    if is_cached:
        # On a first turn, the head of the prompt would have been read too.
        head = 0 if usage.cache_read else usage.prompt * sent.head_bytes // max(sent.prompt_bytes, 1)
        from_writes = min(head, usage.cache_write)
        from_plain = min(head - from_writes, usage.input)
        unaided = structs.replace(
            usage,
            input=usage.input - from_plain,
            cache_write=usage.cache_write - from_writes,
            cache_read=usage.cache_read + from_plain + from_writes + left_out,
        )
    else:
        unaided = structs.replace(usage, input=usage.input + left_out)
    before, after = card.listing.cost(usage), card.listing.cost(unaided)
    return unaided, None if cost is None or before is None or after is None else cost + after - before
