"""Figures with a row for each method. They need only `scores.csv`."""

import math
from collections.abc import Iterator, Sequence

from matplotlib.axes import Axes

from mgnam.explain.style import GREY, INK, PALE
from mgnam.fairness.groups import FOUR_FIFTHS
from mgnam_bench.report import cells
from mgnam_bench.report.figures.pens import Pens
from mgnam_bench.report.figures.sheet import (
    LINE,
    MARGIN,
    WIDTH,
    Drawing,
    Pen,
    Sheet,
    fitted,
    text_width,
)
from mgnam_bench.report.section import Section
from mgnam_bench.report.text import METRIC_LABELS
from mgnam_bench.statistics.intervals import Estimate
from mgnam_bench.statistics.standings import Standing, Violations

_GAP = 0.25
_FULL_BAR = 0.25  # at least this share, so that a rare violation does not look like a common one
_TICKS = 0.25  # the room under axes for their numbers
# A colour stands for a method, so a verdict is a shape.
_DOT: Pen = {"color": INK, "marker": "o"}
_ALERT: Pen = {"color": INK, "marker": "x", "markersize": 5, "markeredgewidth": 1.4}
_HOLLOW: Pen = {"color": INK, "marker": "o", "markerfacecolor": "white"}


def drawings(section: Section, colours: Pens) -> Iterator[Drawing]:
    if best := section.best:
        yield accuracy_and_violations(section, colours)
        if any(not math.isnan(s.comparison.adjusted_p_value) for s in section.scored):
            yield differences(section, best, colours)
    if groups := section.judged_groups:
        yield adverse_impact(section, groups, colours)


def accuracy_and_violations(section: Section, colours: Pens) -> Drawing:
    sheet, ranked, label = Sheet(), section.ranked, METRIC_LABELS[section.metric]
    pens = [_ALERT if any(v.found for v in s.violations.values()) else _DOT for s in ranked]
    if section.kinds:
        _legend(sheet, {"no violation found": _DOT, "violations found": _ALERT}, pens)
    sheet.top += LINE * (1.5 if section.kinds else 1)
    left = sheet.rows([cells.name(standing) for standing in ranked])
    column = min(1.15, (WIDTH - MARGIN - left - 1.7) / 3)
    width = WIDTH - MARGIN - left - column * len(section.kinds) - _GAP
    sheet.text(left, -LINE / 2, fitted(f"{label} on {section.name}", width))
    axes = sheet.row_axes(left, width, len(ranked))
    _intervals(
        axes,
        [standing.estimates[section.metric] for standing in ranked],
        _coloured(pens, ranked, colours),
    )
    if section.metric == "auc":  # a t interval can reach past what an AUC can be
        low, high = axes.get_xlim()
        axes.set_xlim(max(low, -0.01), min(high, 1.01))

    found = [[standing.violations[kind] for standing in ranked] for kind in section.kinds]
    largest = max([_FULL_BAR, *(v.share for of_kind in found for v in of_kind if v.count)])
    for index, (kind, of_kind) in enumerate(zip(section.kinds, found, strict=True)):
        start = left + width + _GAP + index * column
        sheet.text(start, -1.25 * LINE, kind.capitalize())
        sheet.text(start, -LINE / 2, "violations")
        _bars(sheet, of_kind, start, column - 0.55, largest)
    sheet.top += len(ranked) * LINE + _TICKS - MARGIN
    caption = f"Mean test {label}, best first, with its 95% interval where there is one"
    caption += ", beside the share of checks violated for each kind." if section.kinds else "."
    return Drawing("tradeoff", "Accuracy", caption, sheet)


def differences(section: Section, best: Standing, colours: Pens) -> Drawing:
    sheet, label = Sheet(), METRIC_LABELS[section.metric]
    others = [standing for standing in section.ranked if standing is not best]
    sheet.top += LINE
    left = sheet.rows([cells.name(standing) for standing in others])
    width = WIDTH - MARGIN - left - _GAP - text_width("cannot tell")
    sheet.text(left, -LINE / 2, fitted(f"{label} less that of {best.method}", width))
    axes = sheet.row_axes(left, width, len(others))
    axes.axvline(0, color=INK, lw=0.6)
    pens = [{"cannot tell": _DOT, "untested": _HOLLOW}.get(s.verdict, _ALERT) for s in others]
    _intervals(
        axes,
        [standing.comparison.difference for standing in others],
        _coloured(pens, others, colours),
    )
    for row, standing in enumerate(others):
        sheet.text(left + width + _GAP, (row + 0.5) * LINE, standing.verdict)
    sheet.top += len(others) * LINE + _TICKS - MARGIN
    caption = "Paired differences from the best, with 95% intervals and adjusted verdicts."
    return Drawing("differences", "Differences", caption, sheet)


def adverse_impact(section: Section, groups: list[str], colours: Pens) -> Drawing:
    sheet, ranked = Sheet(), section.ranked
    styles = {"flagged": _ALERT, "too few to judge": _HOLLOW}
    used = [styles.get(d.verdict, _DOT) for g in groups for d in section.groups[g].values()]
    _legend(sheet, {"not flagged": _DOT} | styles, used)
    across = 2 if len(groups) in (2, 4) else min(len(groups), 3)
    panels: list[Axes] = []
    for first in range(0, len(groups), across):
        sheet.top += LINE
        left = sheet.rows([cells.name(standing) for standing in ranked])
        column = (WIDTH - left) / across
        for index, group in enumerate(groups[first : first + across]):
            sheet.text(left + index * column, -LINE / 2, fitted(group, column - MARGIN))
            axes = sheet.row_axes(left + index * column, column - _GAP, len(ranked))
            panels.append(axes)
            axes.axvline(1, color=PALE, lw=0.8)
            axes.axvline(FOUR_FIFTHS, color=INK, lw=0.6, dashes=(4, 3))
            found = [section.groups[group].get(standing.method) for standing in ranked]
            estimates = [d.air if d else Estimate(math.nan) for d in found]
            pens = [styles.get(d.verdict, _DOT) if d else _DOT for d in found]
            _intervals(axes, estimates, _coloured(pens, ranked, colours))
        sheet.top += len(ranked) * LINE + _TICKS
    lows, highs = zip(*(axes.get_xlim() for axes in panels), strict=True)
    for axes in panels:
        axes.set_xlim(min(lows), max(highs))
    sheet.top -= MARGIN
    caption = f"Adverse impact ratio, with 95% intervals. The dashed line is {FOUR_FIFTHS}."
    caption += f" {section.decision_note}"
    return Drawing("fairness", "Fairness", caption, sheet)


def _legend(sheet: Sheet, pens: dict[str, Pen], used: Sequence[Pen]) -> None:
    sheet.legend({name: pen for name, pen in pens.items() if pen in used})


def _coloured(pens: Sequence[Pen], standings: Sequence[Standing], colours: Pens) -> list[Pen]:
    return [
        {**pen, "color": colours.colour(s.method)} for pen, s in zip(pens, standings, strict=True)
    ]


def _intervals(axes: Axes, estimates: Sequence[Estimate], pens: Sequence[Pen]) -> None:
    for row, (estimate, pen) in enumerate(zip(estimates, pens, strict=True)):
        points = [estimate.low, estimate.mean, estimate.high]
        axes.plot(points, [row] * 3, markevery=[1], solid_capstyle="butt", **pen)


def _bars(
    sheet: Sheet, results: Sequence[Violations], left: float, longest: float, largest: float
) -> None:
    for row, result in enumerate(results):
        length = max(longest * result.share / largest, 0.01) if result.count else 0
        middle = (row + 0.5) * LINE
        if length:
            sheet.line([left, left + length], middle, color=GREY, lw=7, solid_capstyle="butt")
        label = cells.violations(result, short=True).text.removesuffix("!")
        start = left + length + 0.04 * bool(length)
        sheet.text(start, middle, label, color=INK if result.found else GREY)
