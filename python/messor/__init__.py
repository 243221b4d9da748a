"""Messor lowers what an LLM agent costs per solved task, and proves it."""

# Names load on first use: every command and hook imports this module, and even `typing` would
# double the time that Python takes to start.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from messor.code.hydration import Hydration as Hydration
    from messor.code.hydration import hydrate as hydrate
    from messor.errors import BudgetExceeded as BudgetExceeded
    from messor.errors import InputError as InputError
    from messor.errors import LoopDetected as LoopDetected
    from messor.errors import MessorError as MessorError
    from messor.errors import MessorWarning as MessorWarning
    from messor.errors import StoreError as StoreError
    from messor.plans.plans import PlanHit as PlanHit
    from messor.plans.plans import Plans as Plans
    from messor.proof.receipt import Receipt as Receipt
    from messor.routing.drafts import Draft as Draft
    from messor.routing.local import discover as discover
    from messor.routing.models import Model as Model
    from messor.routing.router import Router as Router
    from messor.sdk.run import Run as Run
    from messor.sdk.run import run as run
    from messor.sdk.wrap import wrap as wrap
    from messor.tools.index import ToolIndex as ToolIndex
    from messor.tools.session import ToolSession as ToolSession
    from messor.trails.trails import Trails as Trails
    from messor.trails.trails import fingerprint as fingerprint

_MODULES = {
    "BudgetExceeded": "errors",
    "Draft": "routing.drafts",
    "Hydration": "code.hydration",
    "InputError": "errors",
    "LoopDetected": "errors",
    "MessorError": "errors",
    "MessorWarning": "errors",
    "Model": "routing.models",
    "PlanHit": "plans.plans",
    "Plans": "plans.plans",
    "Receipt": "proof.receipt",
    "Router": "routing.router",
    "Run": "sdk.run",
    "StoreError": "errors",
    "ToolIndex": "tools.index",
    "ToolSession": "tools.session",
    "discover": "routing.local",
    "hydrate": "code.hydration",
    "Trails": "trails.trails",
    "fingerprint": "trails.trails",
    "run": "sdk.run",
    "wrap": "sdk.wrap",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> object:
    if name == "__version__":
        from messor._core import VERSION

        return VERSION
    if name not in _MODULES:
        raise AttributeError(f"module 'messor' has no attribute {name!r}")
    from importlib import import_module

    value = globals()[name] = getattr(import_module(f"messor.{_MODULES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
