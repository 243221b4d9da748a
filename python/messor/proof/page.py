"""Self-contained HTML pages: no scripts, and nothing fetched."""

from collections.abc import Iterable, Sequence
from html import escape

from messor.display import printable

_STYLE = """
:root { color-scheme: light dark; --paid: #c2571a; --other: light-dark(#c9c4bb, #57534b) }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2.5rem }
table { border-collapse: collapse; width: 100%; margin-top: 1rem; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .6rem; text-align: left; border-bottom: 1px solid #8884; overflow-wrap: anywhere }
.number { text-align: right; white-space: nowrap }
svg { width: 100%; font-size: 13px; fill: currentColor }
.paid { fill: var(--paid) } .other { fill: var(--other) }
"""
_BAR_HEIGHT, _LABEL_WIDTH, _BARS_WIDTH, _MAX_LABEL = 30, 260, 520, 36


def page(title: str, parts: Iterable[str]) -> str:
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
        f"<title>{_text(title)}</title><style>{_STYLE}</style><h1>{_text(title)}</h1>\n"
        + "\n".join(parts)
        + "\n</html>\n"
    )


def element(tag: str, text: str) -> str:
    return f"<{tag}>{_text(text)}</{tag}>"


def html_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A heading that starts with `>` is aligned to the right."""
    classes = [' class="number"' if heading.startswith(">") else "" for heading in headings]

    def line(tag: str, cells: Iterable[object]) -> str:
        texts = (f"{cell:,}" if isinstance(cell, int) else _text(str(cell)) for cell in cells)
        row = "".join(f"<{tag}{kind}>{text}</{tag}>" for kind, text in zip(classes, texts, strict=True))
        return f"<tr>{row}</tr>"

    head = line("th", (heading.removeprefix(">") for heading in headings))
    return f"<table>{head}{''.join(line('td', row) for row in rows)}</table>"


def bar_chart(description: str, bars: Sequence[tuple[str, float, float, str]]) -> str:
    """Each bar is a label, a value, a value to compare it with, and a caption."""
    longest = max((max(value, other) for _, value, other, _ in bars), default=0)
    scale = _BARS_WIDTH / (longest or 1)
    shapes = "".join(
        _bar(index * _BAR_HEIGHT, label, value * scale, other * scale, caption)
        for index, (label, value, other, caption) in enumerate(bars)
    )
    height = len(bars) * _BAR_HEIGHT
    return f'<svg role="img" aria-label="{_text(description)}" viewBox="0 0 1000 {height}">{shapes}</svg>'


def _bar(top: int, label: str, width: float, other_width: float, caption: str) -> str:
    if len(label) > _MAX_LABEL:
        label = f"…{label[1 - _MAX_LABEL :]}"
    return (
        f'<text x="{_LABEL_WIDTH - 8}" y="{top + 17}" text-anchor="end">{_text(label)}</text>'
        f'<rect class="other" x="{_LABEL_WIDTH}" y="{top + 2}" width="{other_width:.1f}" height="22"/>'
        f'<rect class="paid" x="{_LABEL_WIDTH}" y="{top + 7}" width="{width:.1f}" height="12"/>'
        f'<text x="{_LABEL_WIDTH + max(width, other_width) + 8:.1f}" y="{top + 17}">{_text(caption)}</text>'
    )


def _text(text: str) -> str:
    """A page may be printed to a terminal, and a direction mark in a name would reorder the figures."""
    return escape(printable(text))
