"""Quality against cost, drawn for a terminal or a page."""

from collections.abc import Iterator
from html import escape
from itertools import pairwise

from msgspec import Struct

_COLUMNS, _LINES = 61, 13
_MARKS = ".o+"
_COLOURS = ("#8a857c", "#c2571a", "#2b7bb9")
_DESCRIPTION = "Quality (up) against cost (across), in % of the best single model's"

Point = tuple[float, float]


class Chart(Struct):
    curves: dict[str, list[Point]]
    """Up to three lists of (cost, quality). The first is the one to beat."""

    def as_text(self) -> str:
        grid = [[" "] * _COLUMNS for _ in range(_LINES)]
        for mark, points in zip(_MARKS, self._scaled(), strict=False):
            for across, up in _joined(points) if mark == _MARKS[0] else points:
                grid[round((1 - up) * (_LINES - 1))][round(across * (_COLUMNS - 1))] = mark
        widest, low, high = self._bounds()
        lines = [
            f"{high - (high - low) * index / (_LINES - 1):5.1f} |{''.join(line)}".rstrip()
            for index, line in enumerate(grid)
        ]
        legend = "   ".join(f"{mark} {name}" for mark, name in zip(_MARKS, self.curves, strict=False))
        axis = [f"      +{'-' * _COLUMNS}", f"       0{widest:>{_COLUMNS - 1}.0f}", f"       {legend}"]
        return "\n".join([_DESCRIPTION, *lines, *axis])

    def as_svg(self) -> str:
        widest, low, high = self._bounds()
        shapes = [f'<text x="60" y="20">{_DESCRIPTION}</text>']
        for share in (0, 0.25, 0.5, 0.75, 1):
            shapes.append(
                f'<path d="M60 {400 - 360 * share}h780M{60 + 780 * share} 40v360" stroke="#8884"/>'
                f'<text x="52" y="{404 - 360 * share}" text-anchor="end">{low + (high - low) * share:.1f}</text>'
                f'<text x="{60 + 780 * share}" y="420" text-anchor="middle">{widest * share:.0f}</text>'
            )
        for index, (name, points) in enumerate(zip(self.curves, self._scaled(), strict=True)):
            line = " ".join(f"{60 + 780 * across:.1f},{400 - 360 * up:.1f}" for across, up in points)
            shapes.append(
                f'<polyline points="{line}" fill="none" stroke="{_COLOURS[index]}" stroke-width="3"/>'
                f'<text x="860" y="{50 + 22 * index}" fill="{_COLOURS[index]}">{escape(name)}</text>'
            )
        return f'<svg role="img" aria-label="{escape(_DESCRIPTION)}" viewBox="0 0 1000 430">{"".join(shapes)}</svg>'

    def _bounds(self) -> tuple[float, float, float]:
        costs, qualities = zip(*(point for points in self.curves.values() for point in points), strict=True)
        return max(*costs, 100), min(*qualities, 99), max(*qualities, 100)

    def _scaled(self) -> list[list[Point]]:
        widest, low, high = self._bounds()
        return [
            [(cost / widest, (quality - low) / (high - low)) for cost, quality in points]
            for points in self.curves.values()
        ]


def _joined(points: list[Point]) -> Iterator[Point]:
    yield from points
    for (left, below), (right, above) in pairwise(points):
        for step in range(_COLUMNS):
            yield left + (right - left) * step / _COLUMNS, below + (above - below) * step / _COLUMNS
