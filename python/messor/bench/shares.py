"""Quality and cost as shares of the best single model's, and the random mix to beat."""

import math
import statistics
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from messor.bench.chart import Point

Served = tuple[float, float]
"""The score that one prompt got, and what it cost."""


class Share(NamedTuple):
    percent: float
    margin: float
    """Half of the 95% interval."""

    def __str__(self) -> str:
        return f"{self.percent:.1f} ±{self.margin:.1f}"


class Shares(NamedTuple):
    quality: Share
    cost: Share

    @property
    def point(self) -> Point:
        return self.cost.percent, self.quality.percent


def shares(served: Sequence[Served], best: Sequence[Served]) -> Shares:
    return Shares(*map(_share, zip(*served, strict=True), zip(*best, strict=True)))


def random_mix(models: Sequence[Point]) -> list[Point]:
    """The corners of the best that choosing at random between two models can do."""
    hull: list[Point] = []
    for point in sorted(models, key=lambda point: (point[0], -point[1])):
        if not hull or point[1] > hull[-1][1]:
            while len(hull) > 1 and _slope(hull[-2], hull[-1]) <= _slope(hull[-1], point):
                hull.pop()
            hull.append(point)
    return hull


def cost_of_mix(mix: Sequence[Point], quality: float) -> float | None:
    """None if no mix is that good."""
    if quality <= mix[0][1]:
        return mix[0][0]
    costs = (
        low[0] + (quality - low[1]) / _slope(low, high) for low, high in pairwise(mix) if quality <= high[1]
    )
    return next(costs, None)


def _share(own: Sequence[float], best: Sequence[float]) -> Share:
    """The interval is the delta method's for a ratio of paired means."""
    ratio = sum(own) / sum(best)
    spread = statistics.stdev(one - ratio * other for one, other in zip(own, best, strict=True))
    return Share(round(100 * ratio, 2), round(196 * spread * math.sqrt(len(own)) / sum(best), 2))


def _slope(start: Point, end: Point) -> float:
    return (end[1] - start[1]) / (end[0] - start[0])
