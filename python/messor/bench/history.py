"""The ledger's calls, against sending them all to one model."""

import time
from collections import Counter, defaultdict

from messor import state
from messor.bench.result import Result, Section, cost_against, percent
from messor.errors import InputError
from messor.money import dollars, to_usd
from messor.routing.models import Model, resolve
from messor.spend import ledger
from messor.spend.catalogue import Catalogue


def measure(standard: Model) -> Result:
    store, settings = state.load()
    catalogue = Catalogue(store, settings["models"])
    listing = catalogue.listing("", resolve(standard, catalogue).name, time.time())
    unpriced = 0
    by_model: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for row in (row for row in ledger.every_row(store) if row.status == "ok"):
        if row.cost is None:
            unpriced += 1
        else:
            tokens, routed = row.usage.prompt + row.usage.output, "routed: " in row.notes
            # A cascade stands for one call to the standard model, however many rungs it took.
            baseline = 0 if routed and row.baseline == 0 else listing.cost(row.usage) or 0
            by_model[row.model].update(
                calls=1, routed=routed, tokens=tokens, cost=row.cost, baseline=baseline
            )
            by_model[row.model].update({} if row.cost else {"free_calls": 1, "free_tokens": tokens})
    if not by_model:
        raise InputError("the ledger holds no priced calls: wrap a client with messor.wrap() first")
    total = sum(by_model.values(), Counter[str]())
    rows: list[list[str | int]] = [
        [
            name,
            sums["calls"],
            sums["routed"],
            sums["tokens"],
            dollars(sums["cost"]),
            dollars(sums["baseline"]),
        ]
        for name, sums in [*sorted(by_model.items()), ("all", total)]
    ]
    saved = total["baseline"] - total["cost"]
    headline = {
        "calls": total["calls"],
        "saved_usd": to_usd(saved),
        "saved_percent": percent(saved, total["baseline"]),
        "paid_tokens_saved_percent": percent(total["free_tokens"], total["tokens"]),
        "local_share_percent": percent(total["free_calls"], total["calls"]),
    }
    notes = [
        f"These calls cost {cost_against(total['cost'], total['baseline'])} than the same tokens and cache reads on {standard.name}.",
        f"Free models took {headline['local_share_percent']}% of the calls, with {total['free_tokens']:,} tokens.",
        "This mode does not measure quality. The ledger holds no prompts, so calls are priced again, not routed again.",
    ]
    if unpriced:
        notes.append(f"Calls left out because their model has no price: {unpriced:,}.")
    section = Section("By model", ["model", ">calls", ">routed", ">tokens", ">paid", ">all standard"], rows)
    return Result(
        "history", f"The ledger against {standard.name}", headline, [section], notes, {"models": by_model}
    )
