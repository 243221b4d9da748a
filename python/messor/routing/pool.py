"""The models that a router chooses among."""

from collections import Counter
from collections.abc import Iterable

from messor.errors import InputError
from messor.routing.models import TIERS, Model, resolve
from messor.spend.catalogue import Catalogue

MAX_MODELS = 64


class Pool:
    """The core names a model by its index in `models`, and a tier by its index in `tiers`."""

    def __init__(self, given: Iterable[Model | str], catalogue: Catalogue) -> None:
        given = [given] if isinstance(given, str | Model) else list(given)
        if not 0 < len(given) <= MAX_MODELS:
            fault = "too large" if given else "empty"
            raise InputError(f"a router needs a pool of 1 to {MAX_MODELS} models, and this one is {fault}")
        stated = [model if isinstance(model, Model) else Model(model) for model in given]
        self.models = [resolve(model, catalogue) for model in stated]
        self.names = [model.name for model in self.models]
        [(name, count)] = Counter(self.names).most_common(1)
        if count > 1:
            raise InputError(f"{name!r} is in the pool twice")
        self.settings = {name: catalogue.models[name] for name in self.names}
        """By model, what the user gave, as it would stand in messor.toml."""
        self.arguments = {model.name: model.settings() for model in stated}
        """The part of that which came from the program."""
        tiers = dict.fromkeys(model.tier or "" for model in self.models)
        self.tiers = sorted(tiers, key=lambda tier: TIERS.index(tier) if tier in TIERS else len(TIERS))

    def index_of(self, name: str) -> int:
        if name not in self.names:
            raise InputError(f"{name!r} is not in the pool, which has {', '.join(self.names)}")
        return self.names.index(name)

    def optional_index(self, name: str | None) -> int | None:
        return None if name is None else self.index_of(name)

    def profiles(self) -> list[dict[str, object]]:
        """The models as the core reads them."""
        return [
            vars(model)
            | {
                "tier": self.tiers.index(model.tier or ""),
                "promote_to": self.optional_index(model.promote_to),
            }
            for model in self.models
        ]
