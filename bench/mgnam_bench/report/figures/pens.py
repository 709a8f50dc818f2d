"""A colour and a line style for each method, the same in every figure of a report."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from mgnam.explain.style import BLUE, GREEN, INK, ORANGE, PALE, PURPLE, VERMILION
from mgnam.phrases import counted
from mgnam_bench.report.figures.sheet import Pen
from mgnam_bench.report.section import Section
from mgnam_bench.store.records import MethodRecord

# Each has its own dashes too, for print without colour.
PENS: tuple[Pen, ...] = (
    {"color": BLUE, "linestyle": "-"},
    {"color": VERMILION, "linestyle": (0, (5, 1.5))},
    {"color": GREEN, "linestyle": (0, (1.2, 1.2))},
    {"color": ORANGE, "linestyle": (0, (5, 1.2, 1.2, 1.2))},
    {"color": PURPLE, "linestyle": (0, (2.5, 1.2))},
    {"color": INK, "linestyle": (0, (4, 1.2, 1, 1.2, 1, 1.2)), "linewidth": 0.9},
)
BACKGROUND: Pen = {"color": PALE, "linewidth": 0.7, "zorder": 1}


# For the methods after the first six, in an order that keeps neighbours apart.
_MORE_COLOURS = (
    *("#56b4e9", "#882255", "#999933", "#332288", "#ee6677", "#117733", "#a6611a", "#aa33cc"),
    *("#33bbbb", "#b2182b", "#7a7aee", "#66bb33", "#ff8fc7", "#005f66", "#d4b800", "#5c4033"),
    *("#ff9966", "#667799", "#e0218a", "#4d6b00", "#9fb8d9", "#bb9988"),
)


class Pens:
    """More than six lines cannot be told apart, so a figure draws the rest in grey.

    The study's best of each kind of model are named first, to show the range of behaviour.
    """

    def __init__(self, sections: Iterable[Section], methods: Mapping[str, MethodRecord]) -> None:
        beaten: Counter[str] = Counter(dict.fromkeys(methods, 0))
        for section in sections:
            beaten.update({s.method: n for n, s in enumerate(reversed(section.ranked), start=1)})
        ranked = [name for name, _ in beaten.most_common()]
        best_of_kind: dict[tuple[str, bool], str] = {}
        for name in (name for name in ranked if beaten[name]):
            method = methods[name]
            kind = method.transparency, method.guarantees["strong"] in ("proved", "everywhere")
            best_of_kind.setdefault(kind, name)
        order = dict.fromkeys([*best_of_kind.values(), *ranked])
        colours = cycle([*(pen["color"] for pen in PENS), *_MORE_COLOURS])
        self._pens = {
            name: {**pen, "color": colour} for name, pen, colour in zip(order, cycle(PENS), colours)
        }

    def colour(self, method: str) -> str:
        return self._pens[method]["color"]

    def among(self, methods: Iterable[str]) -> dict[str, Pen]:
        present = filter(set(methods).__contains__, self._pens)
        return {m: self._pens[m] if n < len(PENS) else BACKGROUND for n, m in enumerate(present)}


def key(pens: Mapping[str, Pen]) -> dict[str, Pen]:
    """The entries of a legend."""
    named = {name: pen for name, pen in pens.items() if pen is not BACKGROUND}
    others = len(pens) - len(named)
    return named | {counted(others, "other method"): BACKGROUND} if others else named


def draw(
    axes: Axes, pens: Mapping[str, Pen], lines: Mapping[str, tuple[ArrayLike, ArrayLike]]
) -> None:
    grey = []
    for method, (x, y) in lines.items():
        if pens[method] is BACKGROUND:
            grey += [np.array([x, y], dtype=float), np.full((2, 1), np.nan)]
        else:
            axes.plot(x, y, **pens[method])
    if grey:  # one line with breaks in it is drawn faster, and stored smaller, than many
        axes.plot(*np.hstack(grey), **BACKGROUND)
