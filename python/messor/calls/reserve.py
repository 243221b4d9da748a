"""Holds money for a call before it is sent, or refuses it."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, NoReturn

from msgspec import DecodeError, Struct, json

from messor._core import CachePlan
from messor.calls import bounds
from messor.calls.call import Call, new_row
from messor.calls.engine import Card, Engine
from messor.calls.steps import Compute, Reply, Send, Steps
from messor.calls.waiting import pauses
from messor.errors import BudgetExceeded, StoreError
from messor.runs.scope import Scope
from messor.spend import budgets
from messor.spend.ledger import Row
from messor.spend.prices import PICOS_PER_NANO

if TYPE_CHECKING:
    from messor._core import Account

_UNBOUNDED = (0, 2**62, 0, 0, 0, 0, False, (0, 0))


class Hold(Struct, gc=False):
    name: str
    output_limit: int
    input_tokens: int


class _Count(Struct):
    input_tokens: int | None = None
    totalTokens: int | None = None


def reserve(engine: Engine, call: Call, card: Card, plan: CachePlan | None, write: str) -> Steps[Hold | None]:
    """None if no budget applies."""
    if cause := bounds.why_unbounded(engine, call):
        refuse_if_budgeted(engine, call.scope, call.api.name, cause)
        return None
    unseen = bounds.unseen_tokens(engine, call, card)
    tokens = bounds.by_bytes(call, plan) + unseen
    need = bounds.need(engine, call, card, tokens, write)
    verdict = _try_reserve(engine, call.scope, call.api.name, call.options.model, need, patient=True)
    if verdict is None:
        return None
    if isinstance(verdict[1], str):
        if not _is_cramped(verdict[2], need, tokens - (plan.known_tokens if plan else 0)):
            return Hold(verdict[1], verdict[2], tokens)
        engine.store.budgets.cancel(verdict[1])
    elif verdict[0] == "unpriced":
        refuse(engine, call.row(), _unpriced_message(call, verdict[1]))
    elif not _fits(verdict[1], least := bounds.need(engine, call, card, 0, write)):
        refuse(
            engine, call.row(), _refused_message(verdict[1], least, "before its prompt, this call could need")
        )
    fewest, most = yield Compute(partial(bounds.by_tokeniser, call, card))
    return (yield from _reserve_tightly(engine, call, card, write, fewest, min(tokens, most + unseen)))


def _reserve_tightly(
    engine: Engine, call: Call, card: Card, write: str, fewest: int, tokens: int
) -> Steps[Hold | None]:
    patient, waits = True, pauses(call, engine.settings["budget_wait_seconds"])
    attempt = partial(_try_reserve, engine, call.scope, call.api.name, call.options.model)
    while verdict := attempt(need := bounds.need(engine, call, card, tokens, write), patient):
        kind, account, output_limit = verdict
        if isinstance(account, str):
            return Hold(account, output_limit, tokens)
        if kind != "wait":
            may_fit = fewest < tokens and _fits(account, bounds.need(engine, call, card, fewest, write))
            counted = (yield from _ask_provider(call)) if may_fit else None
            if counted is None or counted >= tokens:
                refuse(engine, call.row(), _refused_message(account, need, "this call could need"))
            fewest = tokens = counted
        elif pause := next(waits, None):
            yield pause
        elif patient:
            patient = False
        else:
            refuse(
                engine,
                call.row(),
                _refused_message(account, need, "calls in flight have not ended, and this one could need"),
            )
    return None


def refuse_if_budgeted(engine: Engine, scope: Scope, api: str, cause: str) -> None:
    """For a request whose cost has no bound."""
    if _try_reserve(engine, scope, api, "", _UNBOUNDED, patient=False):
        message = f"a budget applies, and the request's cost cannot be bounded: {cause}"
        refuse(engine, new_row(engine.clock(), scope, api), message)


def _try_reserve(
    engine: Engine, scope: Scope, api: str, model: str, need: bounds.Need, patient: bool
) -> tuple[str, str | Account, int] | None:
    labels = (engine.clock(), scope.run, scope.visit_ids, scope.tool, scope.key, api, model)
    try:
        verdict = engine.store.budgets.reserve(labels, scope.limits, need, patient, scope.outer_tools)
    except StoreError as error:
        if scope.limits or budgets.any_standing(engine.store):
            raise BudgetExceeded(f"a budget applies and cannot be checked: {error}") from None
        engine.note_ledger_fault(error)
        return None
    budgets.note_standing(engine.store)
    return verdict


def refuse(engine: Engine, row: Row, message: str, error: type[BudgetExceeded] = BudgetExceeded) -> NoReturn:
    row.status, row.notes = "refused", message
    engine.record(row)
    raise error(message)


def _is_cramped(output_limit: int, need: bounds.Need, loose_tokens: int) -> bool:
    """Whether a loose bound on the input took a twentieth or more from the output limit that was set."""
    nanos, tokens, picos_per_output, _, _, most, _, (more_nanos, more_picos) = need
    nanos, picos_per_output = nanos + more_nanos, picos_per_output + more_picos
    output_per_input = nanos * PICOS_PER_NANO / (picos_per_output * tokens) if picos_per_output else 1
    return output_limit < most and loose_tokens * output_per_input * 20 > output_limit


def _surcharge(account: Account, need: bounds.Need) -> tuple[int, int]:
    return need[-1] if account["name"].startswith("budget:") else (0, 0)


def _least(account: Account, need: bounds.Need) -> tuple[int, int]:
    nanos, tokens, picos_per_output, tokens_per_output, least, _, _, _ = need
    more_nanos, more_picos = _surcharge(account, need)
    nanos, picos_per_output = nanos + more_nanos, picos_per_output + more_picos
    return nanos + picos_per_output * least // PICOS_PER_NANO, tokens + tokens_per_output * least


def _fits(account: Account, need: bounds.Need) -> bool:
    return budgets.fits(account | {"held": {"nanos": 0, "tokens": 0}}, *_least(account, need))


def _ask_provider(call: Call) -> Steps[int | None]:
    # Anthropic counts only what it is sent.
    if (call.api.marked_cache and call.options.hidden_input) or not (
        count_request := call.api.count_request(call.request, call.url)
    ):
        return None
    reply: Reply = yield Send(count_request[0], call.headers, count_request[1])
    try:
        count = json.decode(reply.body or b"", type=_Count)
    except DecodeError:
        return None
    tokens = count.input_tokens or count.totalTokens
    # Anthropic says that its count may differ a little from the one that it bills.
    return tokens + tokens // 200 + 2 if reply.status == 200 and tokens and tokens > 0 else None


def _refused_message(account: Account, need: bounds.Need, why: str) -> str:
    needed = budgets.amount(account, *_least(account, need))
    if any(_surcharge(account, need)) and account["limit"]["nanos"] is not None:
        needed += " at the user's or the listed price, and not at the project's lower one"
    return f"{budgets.describe(account)}; {why} {needed}. {budgets.how_to_raise(account)}, or lower the call's output limit."


def _unpriced_message(call: Call, account: Account) -> str:
    model = call.options.model
    return (
        f"{model!r} has no known price, so {budgets.title(account)} cannot cover it. "
        f'Set input_usd and output_usd (per million tokens) under [models."{model}"] in messor.toml.'
    )
