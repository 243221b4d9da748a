"""What the MCP server offers. Every turn pays for these names and docstrings, so they are terse."""

import time
from typing import Annotated, Any

from msgspec import Meta, Struct, json

from messor import state
from messor.code.hydration import DEFAULT_BUDGET, hydrate
from messor.plans.plans import Plans
from messor.proof.receipt import Receipt
from messor.spend import budgets
from messor.trails.schema import Outcome
from messor.trails.trails import Trails

# Claude Code refuses a result above 25,000 tokens.
_MAX_TOKENS = 20_000


class Tool(Struct, forbid_unknown_fields=True):
    """A tool's fields are its arguments. None takes a folder: the root is the one that the server was given."""

    def run(self, root: str) -> str:
        raise NotImplementedError


class Hydrate(Tool):
    """Get this project's code for a question, symbol or stack trace."""

    query: str
    max_tokens: int = DEFAULT_BUDGET

    def run(self, root: str) -> str:
        found = hydrate(self.query, root, min(self.max_tokens, _MAX_TOKENS))
        return found.text if found.files else "Nothing matches."


class SearchTrails(Tool):
    """Find known fixes for an error."""

    error: str

    def run(self, root: str) -> str:
        return "\n".join(found.for_model() for found in Trails().search(self.error)) or "No trail is known."


class PublishTrail(Tool):
    """Keep a fix that you have verified."""

    error: str
    fix: str
    commands: tuple[str, ...] = ()

    def run(self, root: str) -> str:
        return f"Kept as trail {Trails().publish(self.error, self.fix, commands=self.commands).id}."


class ReportTrail(Tool):
    """Say how a trail went."""

    id: str
    outcome: Outcome

    def run(self, root: str) -> str:
        return f"Its strength is now {Trails().report(self.id, self.outcome):.2f}."


class GetPlan(Tool):
    """Find a stored plan for a task."""

    task: str

    def run(self, root: str) -> str:
        hit = Plans().get(self.task, context=root)
        found: Any = hit and {"plan": hit.plan, "values_to_replace": hit.changed}
        return json.encode(found).decode() if hit else "No plan is stored."


class PutPlan(Tool):
    """Store a plan that worked."""

    task: str
    plan: str

    def run(self, root: str) -> str:
        Plans().put(self.task, self.plan, context=root)
        return "Stored."


class Spend(Tool):
    """Show budgets and recent spend."""

    days: Annotated[int, Meta(ge=1, le=366)] = 1

    def run(self, root: str) -> str:
        store = state.load()[0]
        accounts = [budgets.find(store, budget["name"]) for budget in store.budgets.standing()]
        receipt = Receipt.read(store, "", since=time.time() - self.days * 86_400)
        return "\n".join([*receipt.summary(), *(f"The {budgets.describe(account)}." for account in accounts)])


TOOLS: dict[str, type[Tool]] = {
    "hydrate": Hydrate,
    "search_trails": SearchTrails,
    "publish_trail": PublishTrail,
    "report_trail": ReportTrail,
    "get_plan": GetPlan,
    "put_plan": PutPlan,
    "spend": Spend,
}
READ_ONLY = (Hydrate, SearchTrails, GetPlan, Spend)
