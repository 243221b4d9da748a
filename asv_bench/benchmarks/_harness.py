"""Times Messor and its peers in turns, for asv and for `side_by_side.py` alike."""

import operator
import os
import random
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, closing, contextmanager
from dataclasses import dataclass
from typing import ClassVar
from unittest import mock

# Without these, litellm downloads its tables.
_OFFLINE = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True"}

Contenders = dict[str, Callable[[int], object]]
"""What to time, by name: "messor", at most one peer, and maybe "bare". Each is given the round's number."""


@dataclass(frozen=True)
class Case:
    """One row of the speed table."""

    name: str
    workload: Callable[[], Iterator[Contenders]]
    """A generator that sets up, yields its contenders once, and cleans up."""
    rounds: int = 1000
    batch: int = 1
    """How many operations a contender does each time that it is called."""
    most_ratio: float | None = None
    """The target, as Messor's time over the peer's."""
    most_seconds: float | None = None
    streak: int = 1
    """How many rounds a contender runs in a row, each timed alone, before the next has its turn."""


@dataclass(frozen=True)
class Result:
    samples: dict[str, list[float]]
    """Seconds for one operation, by contender."""

    @property
    def peer(self) -> str | None:
        return next((name for name in self.samples if name not in ("messor", "bare")), None)

    @property
    def bare(self) -> float:
        return statistics.median(self.samples.get("bare", [0]))

    @property
    def ratio(self) -> float:
        return self.seconds("messor") / self.seconds(self.peer) if self.peer else float("nan")

    def seconds(self, contender: str) -> float:
        """The median, less the bare contender if there is one.

        It is subtracted round by round. Where a machine's speed changes, two medians can differ by less than nothing.
        """
        times = self.samples[contender]
        return statistics.median(map(operator.sub, times, self.samples.get("bare", [0] * len(times))))

    def halves(self) -> list["Result"]:
        middle = len(self.samples["messor"]) // 2
        parts = slice(middle), slice(middle, None)
        return [Result({name: times[part] for name, times in self.samples.items()}) for part in parts]


def measure(case: Case) -> Result:
    """Contenders take short turns, in a new order each time, so that a busy machine slows all alike."""
    shuffle, warm_up = random.Random(0).sample, case.rounds // 10 + 1
    with _own_home(), closing(case.workload()) as workload:
        contenders = next(workload)
        samples: dict[str, list[float]] = {name: [] for name in contenders}
        for first in range(0, warm_up + case.rounds, case.streak):
            for name, run in shuffle(list(contenders.items()), len(contenders)):
                for number in range(first, first + case.streak):
                    started = time.perf_counter()
                    run(number)
                    samples[name].append((time.perf_counter() - started) / case.batch)
    return Result({name: times[warm_up:] for name, times in samples.items()})


class Suite:
    """A feature's cases. asv sees each subclass as two benchmarks, which share one measurement."""

    cases: ClassVar[tuple[Case, ...]]

    def __init_subclass__(cls) -> None:
        def setup_cache(self):
            return {case.name: measure(case) for case in cls.cases}

        def track_time(self, results, name):
            # Given samples, asv tests whether two commits differ. Rounds in one process are too much alike
            # to count as one each: that would pass a busy minute off as a slower commit.
            return {"samples": [half.seconds("messor") for half in results[name].halves()], "number": 1}

        def track_ratio_to_peer(self, results, name):
            return results[name].ratio

        # asv shares one result among all `setup_cache` functions with the same module and line.
        setup_cache.__module__ = cls.__module__
        track_time.unit, track_ratio_to_peer.unit = "seconds", "ratio"
        cls.setup_cache, cls.track_time = setup_cache, track_time
        cls.track_ratio_to_peer = track_ratio_to_peer
        cls.params, cls.param_names = [[case.name for case in cls.cases]], ["case"]


@contextmanager
def _own_home() -> Iterator[None]:
    """An empty store, and none of the user's settings or proxies."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("MESSOR_") and not name.lower().endswith("_proxy")
    }
    with tempfile.TemporaryDirectory(prefix="messor-bench-") as folder, chdir(folder):
        own = {"MESSOR_HOME": os.path.join(folder, "home")} | _OFFLINE
        with mock.patch.dict(os.environ, kept | own, clear=True):
            yield
