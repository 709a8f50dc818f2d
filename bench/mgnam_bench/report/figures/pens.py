"""A line style for each method, the same in all of a dataset's figures."""

from collections.abc import Iterable, Mapping

from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from mgnam_bench.report.figures.sheet import BLUE, GREEN, INK, ORANGE, PALE, PURPLE, VERMILION, Pen
from mgnam_bench.report.section import Section
from mgnam_bench.report.text import counted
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


class Pens:
    """More than six lines cannot be told apart, so the rest are grey.

    The best of each kind of model is named first, so that the lines show the range of behaviour.
    """

    def __init__(self, section: Section, methods: Mapping[str, MethodRecord]) -> None:
        ranked = [standing.method for standing in section.ranked]
        best_of_kind: dict[tuple[str, bool], str] = {}
        for name in ranked:
            method = methods[name]
            kind = method.transparency, method.guarantees["strong"] in ("proved", "everywhere")
            best_of_kind.setdefault(kind, name)
        self._order = list(dict.fromkeys([*best_of_kind.values(), *ranked]))

    def among(self, methods: Iterable[str]) -> dict[str, Pen]:
        """A method keeps its pen where it has one, and pens left over go to the next in order."""
        present = set(methods)
        own = {name: pen for name, pen in zip(self._order, PENS, strict=False) if name in present}
        spare = (pen for pen in PENS if pen not in own.values())
        return {n: own.get(n) or next(spare, BACKGROUND) for n in self._order if n in present}


def key(pens: Mapping[str, Pen]) -> dict[str, Pen]:
    """The entries of a legend."""
    named = {name: pen for name, pen in pens.items() if pen is not BACKGROUND}
    others = len(pens) - len(named)
    return named | {counted(others, "other method"): BACKGROUND} if others else named


def draw(
    axes: Axes, pens: Mapping[str, Pen], lines: Mapping[str, tuple[ArrayLike, ArrayLike]]
) -> None:
    for method, (x, y) in lines.items():
        axes.plot(x, y, **pens[method])
