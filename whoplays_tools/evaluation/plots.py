"""Plots as inline SVG. `Markup.format` escapes every value, so names from the user's data stay text."""

import math
from collections.abc import Iterable, Mapping, Sequence
from textwrap import shorten

import numpy as np
from markupsafe import Markup

from whoplays.compiled import Array
from whoplays_tools.evaluation.results import Figure

WIDTH = 480
COLOURS = ("#0b6bcb", "#d55e00", "#009e73", "#cc79a7", "#8a6d00", "#56b4e9", "#6a3d9a", "#777777", "#b2182b")
_TEXT = Markup('<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>')
_LINE = Markup('<line x1="{:.1f}" y1="{:.1f}" x2="{:.1f}" y2="{:.1f}" stroke="{}"/>')
_BOX = Markup('<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="{}"/>')
_DOT = Markup('<circle cx="{:.1f}" cy="{:.1f}" r="3" fill="{}"><title>{}</title></circle>')


def _svg(title: str, height: float, parts: Iterable[Markup], width: int = WIDTH) -> Markup:
    return Markup(
        '<figure style="width:{1}px"><figcaption>{0}</figcaption>'
        '<svg role="img" aria-label="{0}" viewBox="0 0 {1} {2}">{3}</svg></figure>'
    ).format(title, width, height, Markup().join(parts))


def _ends(figure: Figure) -> tuple[float, float]:
    margin = 0 if math.isnan(figure.margin) else figure.margin
    return max(figure.mean - margin, 0), figure.mean + margin


def bars(title: str, figures: Mapping[str, Figure]) -> Markup:
    """A bar for each method, with its interval. Empty if there are none."""
    if not figures:
        return Markup()
    left, parts = 150, []
    scale = (WIDTH - left - 50) / (max(_ends(figure)[1] for figure in figures.values()) or 1)
    for row, (name, figure) in enumerate(figures.items()):
        y, (low, high) = 24 * row + 14, (left + scale * end for end in _ends(figure))
        parts += [
            _TEXT.format(left - 8, y + 4, "end", name),
            _BOX.format(left, y - 8, scale * figure.mean, 16, COLOURS[0] if name.startswith("default") else "#b4bcc6"),
            _LINE.format(low, y, high, y, "#222"),
            _TEXT.format(high + 6, y + 4, "start", f"{figure.mean:.3f}"),
        ]
    return _svg(title, 24 * len(figures) + 8, parts)


def lines(title: str, axis: str, series: Mapping[str, Mapping[str, Figure]]) -> Markup:
    """A line for each series over evenly spaced labels, with intervals. Empty if there are no points."""
    series = {name: points for name, points in series.items() if points}
    if not series:
        return Markup()
    labels = list(dict.fromkeys(label for points in series.values() for label in points))
    top = 1.1 * max(figure.mean for points in series.values() for figure in points.values()) or 1
    x = dict(zip(labels, np.linspace(65, WIDTH - 25, len(labels))))

    def y(value: float) -> float:
        return 200 - 190 * min(value / top, 1)

    step = float(f"{top / 4:.1g}")
    parts = [_TEXT.format(WIDTH / 2, 234, "middle", axis)]
    parts += [_TEXT.format(x[label], 217, "middle", label) for label in labels[:: len(labels) // 9 + 1]]
    for tick in np.arange(0, top, step):
        parts += [
            _LINE.format(50, y(tick), WIDTH, y(tick), "#e3e6ea"),
            _TEXT.format(44, y(tick) + 4, "end", f"{tick:.3g}"),
        ]
    for number, (name, points) in enumerate(series.items()):
        colour, key = COLOURS[number % len(COLOURS)], (50 + 210 * (number % 2), 252 + 16 * (number // 2))
        path = " ".join(f"{x[label]:.1f},{y(figure.mean):.1f}" for label, figure in points.items())
        parts.append(Markup('<polyline points="{}" fill="none" stroke="{}" stroke-width="2"/>').format(path, colour))
        for label, figure in points.items():
            low, high = map(y, _ends(figure))
            parts.append(_LINE.format(x[label], low, x[label], high, colour))
            parts.append(_DOT.format(x[label], y(figure.mean), colour, f"{name}, {label}: {figure.mean:.3f}"))
        parts += [_BOX.format(key[0], key[1] - 9, 10, 10, colour), _TEXT.format(key[0] + 15, key[1], "start", name)]
    return _svg(title, 246 + 16 * ((len(series) + 1) // 2), parts)


def heat_map(title: str, rows: Sequence[str], columns: Sequence[str], values: Array) -> Markup:
    """The higher the value, the darker its cell."""
    left, cell = 170, 54
    shades = (values - values.min()) / (np.ptp(values) or 1)
    parts = [_TEXT.format(left + cell * (n + 0.5), 14, "middle", name) for n, name in enumerate(columns)]
    parts += [_TEXT.format(left - 8, 26 * n + 39, "end", name) for n, name in enumerate(rows)]
    for (row, column), value in np.ndenumerate(values):
        x, y = left + cell * column, 26 * row + 22
        parts.append(_BOX.format(x, y, cell - 1, 25, f"hsl(24 90% {96 - 40 * shades[row, column]:.0f}%)"))
        parts.append(_TEXT.format(x + cell / 2, y + 17, "middle", f"{value:.2f}"))
    return _svg(title, 26 * len(rows) + 26, parts, left + cell * len(columns))


def scatter(title: str, points: Array, groups: Array, names: Sequence[str]) -> Markup:
    """Points coloured by group, with the names of the largest groups where there is room."""
    width, height = 2 * WIDTH, 600
    points = (points - points.min(0)) / np.maximum(np.ptp(points, axis=0), 1e-9) * (width - 200, height - 40) + (
        100,
        20,
    )
    parts = [_DOT.format(*point, f"hsl({137 * n % 360} 60% 60%)", names[n]) for point, n in zip(points, groups)]
    taken: list[Array] = []
    for group in np.argsort(-np.bincount(groups), kind="stable")[: min(len(set(groups)), 30)]:
        place = np.median(points[groups == group], axis=0)
        if all((np.abs(place - other) > (190, 18)).any() for other in taken):
            taken.append(place)
            parts.append(
                Markup('<g class="label">{}</g>').format(
                    _TEXT.format(*place, "middle", shorten(names[group], 30, placeholder="…"))
                )
            )
    return _svg(title, height, parts, width)
