"""Accuracy against the lowest AIR, beside what else moves with it."""

import math
from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes

from mgnam.explain.style import BLUE, GREEN, GREY, INK, ORANGE, PALE, PURPLE, VERMILION
from mgnam.fairness.groups import FOUR_FIFTHS
from mgnam_bench.report.figures.sheet import LINE, MARGIN, WIDTH, Sheet, house_style
from mgnam_bench.store.searches import GroupFigures, Search, Tried

_KINDS: dict[str, dict[str, Any]] = {
    "as it stands": {"color": INK, "marker": "s", "ls": ""},
    "steered": {"color": BLUE, "marker": "o", "ls": ""},
    "features left out": {"color": GREY, "marker": "^", "ls": ""},
    "recommended": {"color": VERMILION, "marker": "D", "ls": "", "ms": 6},
}
_GROUP_COLOURS = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, INK, GREY, PALE)


def frontier_svg(search: Search) -> bytes:
    with house_style():
        sheet = Sheet()
        _accuracy(sheet, search)
        _groups(sheet, search)
        return sheet.svg_and_pdf()[0]


def _kind(search: Search, tried: Tried) -> str:
    if tried.name == search.recommended:
        return "recommended"
    if tried.variant.without:
        return "features left out"
    return "steered" if tried.variant.steering else "as it stands"


def _accuracy(sheet: Sheet, search: Search) -> None:
    kinds = [_kind(search, tried) for tried, _ in search.tested]
    sheet.legend({kind: pen for kind, pen in _KINDS.items() if kind in kinds})
    axes, base = sheet.axes(0.85, 0, WIDTH - 1.1, 2.3), search.tested[0][1]
    axes.axhspan(base.accuracy - search.margin, base.accuracy, color="#eef1f4", lw=0)
    for kind, (_, own) in zip(kinds, search.tested, strict=True):
        airs = [base.lowest_air + end for end in own.air_change[1:]]
        aucs = [base.accuracy + end for end in own.accuracy_change[1:]]
        axes.plot(
            airs, [own.accuracy] * 2, [own.lowest_air] * 2, aucs, color=PALE, lw=0.7, zorder=1
        )
        axes.plot(own.lowest_air, own.accuracy, **_KINDS[kind])
    axes.axvline(FOUR_FIFTHS, color=INK, lw=0.6, dashes=(4, 3))
    sheet.axis_label(MARGIN + LINE / 2, 1.15, "AUC", upright=True)
    sheet.axis_label(0.3 + WIDTH / 2, 2.63, "Lowest AIR")
    sheet.top += 2.9


def _groups(sheet: Sheet, search: Search) -> None:
    """Along the path of steering that the recommendation is on."""
    chosen = search.candidate(search.recommended or search.candidates[0].name)
    path = [
        tested for tried, tested in search.tested if tried.variant.without == chosen.variant.without
    ]
    path.sort(key=lambda tested: tested.lowest_air)
    groups = sorted(path[0].groups, key=lambda group: math.isnan(path[0].groups[group].air[0]))
    pens: dict[str, dict[str, Any]] = {
        g: {"color": c, "marker": "."} for g, c in zip(groups, _GROUP_COLOURS, strict=False)
    }
    sheet.legend(pens)

    def draw(axes: Axes, even: float, figure: Callable[[GroupFigures], float]) -> None:
        axes.axhline(even, color=PALE, lw=0.8)
        if chosen.tested:
            axes.axvline(chosen.tested.lowest_air, color=GREY, lw=0.5, dashes=(1, 2))
        for group, pen in pens.items():
            axes.plot([t.lowest_air for t in path], [figure(t.groups[group]) for t in path], **pen)

    panels = sheet.grid(["AIR", "FPR ratio", "Predicted less observed"], "Lowest AIR", "", 1.4)
    draw(panels[0], 1, lambda found: found.air[0])
    draw(panels[1], 1, lambda found: found.fpr_ratio)
    draw(panels[2], 0, lambda found: found.predicted - found.observed)
