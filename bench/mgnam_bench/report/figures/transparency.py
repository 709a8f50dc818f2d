"""Accuracy against measured transparency. It needs only `scores.csv`."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mgnam.explain.style import GREY, INK
from mgnam.model.metrics import HIGHER_IS_BETTER
from mgnam.phrases import listed
from mgnam_bench.decisions.ranking import Ranking
from mgnam_bench.report.figures.pens import Pens
from mgnam_bench.report.figures.sheet import LINE, Drawing, Pen, Sheet
from mgnam_bench.report.section import Section
from mgnam_bench.report.text import METRIC_LABELS

MEASURES = {
    "turns": "Turns",
    "interaction_share": "Interaction share",
    "instability": "Instability",
}


def drawings(section: Section, pens: Pens) -> Iterator[Drawing]:
    methods = [standing.method for standing in section.ranked]
    accuracy, *measured = (
        np.array([standing.estimates[metric].mean for standing in section.ranked])
        for metric in (section.metric, *MEASURES)
    )
    if costs := _compared(dict(zip(MEASURES, measured, strict=True))):
        sign = 1 if section.metric in HIGHER_IS_BETTER else -1
        label = f"Mean test {METRIC_LABELS[section.metric]}"
        yield frontier(methods, accuracy, sign, costs, label, pens)


def over_datasets(ranking: Ranking, pens: Pens) -> Iterator[Drawing]:
    measures, board = ranking.transparency, ranking.everyone
    if costs := _compared(
        {name: measures[name].to_numpy() for name in MEASURES if name in measures}
    ):
        drawing = frontier(list(board["method"]), board["elo"].to_numpy(), 1, costs, "Elo", pens)
        yield replace(drawing, topic="Transparency")


def _compared(measured: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """By title, the measures that two methods or more have."""
    return {
        MEASURES[name]: values
        for name, values in measured.items()
        if np.count_nonzero(~np.isnan(values)) > 1
    }


def unbeaten(accuracy: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """Which points no other matches on both and beats on one. An unmeasured one is beaten."""
    as_good = (accuracy >= accuracy[:, None]) & (cost <= cost[:, None])
    better = (accuracy > accuracy[:, None]) | (cost < cost[:, None])
    return ~(as_good & better).any(axis=1) & ~np.isnan(accuracy + cost)


def frontier(
    methods: list[str],
    accuracy: np.ndarray,
    sign: int,
    costs: dict[str, np.ndarray],
    label: str,
    pens: Pens,
) -> Drawing:
    """Points carry their place in the legend, since many colours cannot be told apart."""
    sheet, sentences = Sheet(), []
    dots: list[Pen] = [
        {"color": pens.colour(name), "marker": "o", "linestyle": ""} for name in methods
    ]
    sheet.legend({f"{at + 1} {name}": dots[at] for at, name in enumerate(methods)})
    panels = sheet.grid(list(costs), "Lower is more readable", label, 1.9)
    for (title, cost), axes in zip(costs.items(), panels, strict=True):
        is_best = unbeaten(sign * accuracy, cost)
        front = np.flatnonzero(is_best)[np.argsort(cost[is_best])]
        axes.step(cost[front], accuracy[front], where="post", color=GREY, lw=0.8, dashes=(4, 2))
        ring: Pen = {"markersize": 8, "markerfacecolor": "none", "markeredgewidth": 0.8}
        axes.plot(cost[front], accuracy[front], "o", color=INK, **ring)
        for at, point in enumerate(zip(cost, accuracy, strict=True)):
            if not math.isnan(point[0]):
                axes.plot(*point, **dots[at])
                place: Pen = {
                    "xytext": (5, 1),
                    "textcoords": "offset points",
                    "fontsize": "x-small",
                }
                axes.annotate(str(at + 1), point, **place)
        axes.margins(0.1)
        sentences.append(f"{title}: {listed(methods[at] for at in front)}.")
    sheet.top += LINE / 2
    caption = (
        f"{label} against transparency, measured on the first repeat. A ring marks the "
        f"methods that nothing beats on both. {' '.join(sentences)}"
    )
    return Drawing("transparency", "Accuracy", caption, sheet)
