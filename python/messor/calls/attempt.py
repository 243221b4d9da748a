"""One request to a provider: shape, reserve, send, meter."""

import re

from msgspec import DecodeError

from messor._core import CachePlan
from messor.cache import threads
from messor.calls import bounds
from messor.calls.apis.base import Fields
from messor.calls.call import Call
from messor.calls.engine import Card, Engine
from messor.calls.meter import Meter
from messor.calls.reserve import reserve
from messor.calls.steps import Answer, Reply, Send, Steps
from messor.calls.stream import Tap
from messor.errors import InputError

_MARKERS = {
    ("markers", False): b'"cache_control":{"type":"ephemeral"}',
    ("markers", True): b'"cache_control":{"type":"ephemeral","ttl":"1h"}',
    ("breakpoints", False): b'"prompt_cache_breakpoint":{"mode":"explicit"}',
}
_NAMES_OUTPUT_LIMIT = re.compile(rb"max_?(?:completion_|output_?)?tokens", re.IGNORECASE)
_NAMES_CONTEXT = re.compile(rb"maximum context length|exceeds? (?:the )?context (?:limit|window)")
_LEAST_MODEL_LIMIT = 1000


def attempt(engine: Engine, call: Call, most_output: int | None = None) -> Steps[Answer]:
    """`most_output` is the model's own limit, once it has named one. With 0, it needs none."""
    api, request, options = call.api, call.request, call.options
    card = engine.card(api, call.origin, options.model, call.at)
    turn = _begin_turn(engine, call, card) if options.is_kept else None
    markers = [(block, False) for block in turn.blocks_to_mark] if turn else []
    plan = None
    if card.core_rules and options.output_limit != 0 and not (api.marked_cache and options.previous_id):
        plan = engine.prompt_cache.plan(
            request, card.core_rules, call.caller, options.model, call.at, engine.marks_prompts
        )
    markers = plan.markers if plan else markers
    hold = yield from reserve(engine, call, card, plan, _dearest_input_rate(call, card, markers))

    output_limit = options.output_limit
    if hold and output_limit is None and most_output != 0 and _needs_sending(hold.output_limit, card):
        output_limit = min(hold.output_limit, most_output or hold.output_limit)
    meter = Meter(engine, call, card, plan, turn, hold.name if hold else None, output_limit)
    try:
        body = _shaped(engine, call, card, plan, markers, output_limit)
    except BaseException as error:
        meter.fail(f"not sent: {type(error).__name__}")
        if isinstance(error, DecodeError | RecursionError):
            raise InputError(f"the request cannot be read: {error}") from None
        raise
    answer = yield from _send(meter, body)
    is_ours = output_limit != options.output_limit and most_output is None
    if is_ours and output_limit and (allowed := _models_own_limit(answer.reply, output_limit)) is not None:
        call.notes = []
        return (yield from attempt(engine, call, allowed))
    return answer


def _begin_turn(engine: Engine, call: Call, card: Card) -> threads.Turn:
    options, rules = call.options, card.rules if engine.marks_prompts else None
    turn = engine.threads.begin(call.request, options.previous_id, options.model, rules)
    if call.api.marked_cache:
        options.hosted_tools = turn.has_hosted_tools = (
            turn.has_hosted_tools or options.hosted_tools or call.request.hosted_tools
        )
        options.tool_calls = turn.tool_calls = options.tool_calls or turn.tool_calls
    return turn


def _needs_sending(output_limit: int, card: Card) -> bool:
    """Whether the model could write more. A project's word that it cannot is not enough."""
    return output_limit < max(map(bounds.most_output, card.listings))


def _shaped(
    engine: Engine,
    call: Call,
    card: Card,
    plan: CachePlan | None,
    markers: list[tuple[int, bool]],
    output_limit: int | None,
) -> bytes:
    api, request = call.api, call.request
    fields = _cache_fields(engine, call, card, plan) if plan else {}
    if call.options.hides_usage:
        fields |= api.usage_fields(request)
    if output_limit is not None and call.options.output_limit is None:
        fields |= api.output_limit_fields(request, output_limit, card.listing.provider)
        call.notes.append(f"output limited to {output_limit:,} tokens, the most that the budget affords")
    style = card.rules.style if card.rules else ""
    marks = [(block, _MARKERS[style, long]) for block, long in markers]
    if not fields and not marks:
        return call.body
    call.notes += plan.reasons if plan else [threads.REASON] if marks else []
    return request.edit(fields, marks, api.text_type)


def _send(meter: Meter, body: bytes) -> Steps[Answer]:
    call = meter.call
    try:
        reply: Reply = yield Send(call.url, call.headers, body)
    except GeneratorExit:
        meter.abandon("cancelled after it was sent")
        raise
    if reply.error:
        cause = type(reply.error).__name__
        return Answer(
            reply,
            meter.abandon(f"no answer: {cause}") if reply.was_sent else meter.fail(f"not sent: {cause}"),
        )
    if not 200 <= reply.status < 300:
        return Answer(reply, meter.fail(f"HTTP {reply.status}"))
    if reply.body is None:
        return Answer(reply, tap=Tap(meter, call.options.hides_usage))
    try:
        call.api.read_body(reply.body, meter.reading)
    except (DecodeError, RecursionError, UnicodeDecodeError):
        return Answer(reply, meter.abandon("the answer could not be read"))
    if meter.reading.usage is None:
        if meter.reading.failed:
            return Answer(reply, meter.fail("the answer holds an error"))
        if not meter.reading.finished:
            return Answer(reply, meter.abandon("the answer is still being made", may_take_long=True))
        meter.reading.output_chars = len(reply.body)
    return Answer(reply, meter.finish(reply.body))


def _dearest_input_rate(call: Call, card: Card, markers: list[tuple[int, bool]]) -> str:
    if call.request.long_markers or any(long for _, long in markers):
        return "cache_write_long"
    if b'"12h"' in (call.request.field("prompt_cache_options") or b""):
        return "cache_write_long"
    return "cache_write" if markers or call.request.markers or not call.api.marked_cache else "input"


def _cache_fields(engine: Engine, call: Call, card: Card, plan: CachePlan) -> Fields:
    fields: Fields = {}
    if engine.marks_prompts and call.api.takes_cache_key and card.listing.provider == "openai":
        if call.request.field("prompt_cache_key") is None:
            fields["prompt_cache_key"] = b'"messor-%016x"' % plan.routing_key
            call.notes.append("set prompt_cache_key, so that like prompts reach the same cache")
        if plan.end_is_wasted:
            fields["prompt_cache_options"] = b'{"mode":"explicit"}'
    return fields


def _models_own_limit(reply: Reply, ours: int) -> int | None:
    """The highest output limit that the model takes, if it refused the one that a budget set."""
    if reply.status != 400:
        return None
    complaint = reply.body or b""
    if _NAMES_CONTEXT.search(complaint):
        # What the prompt leaves of the window is less than the budget affords.
        return 0
    if not _NAMES_OUTPUT_LIMIT.search(complaint):
        return None
    numbers = map(int, re.findall(rb"\b\d{4,9}\b", complaint))
    return max((number for number in numbers if _LEAST_MODEL_LIMIT <= number < ours), default=None)
