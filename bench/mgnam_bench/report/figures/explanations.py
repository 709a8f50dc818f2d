"""Figures of what the models learned on the first split."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from mgnam.constraints import Constraints
from mgnam_bench.report.evidence import Evidence
from mgnam_bench.report.figures.heatmap import heatmap
from mgnam_bench.report.figures.pens import BACKGROUND, PENS, Pens, draw, key
from mgnam_bench.report.figures.sheet import INK, Drawing, Pen, Sheet, fitted, tick
from mgnam_bench.report.section import Section
from mgnam_bench.report.text import slug

MAX_PANELS = 8
MAX_COLUMNS = 12
MAX_LEVELS = 6
FEW_ROWS = 30
_PARTIAL_DEPENDENCE = -1
_TOPIC = "Explanations"

Frames = Mapping[str, pd.DataFrame]  # by method


def drawings(section: Section, evidence: Evidence, pens: Pens) -> Iterator[Drawing]:
    constraints = Constraints(**section.record.constraints)
    unit = section.metrics.score_unit
    if rates := evidence.frames("marginal_rates"):
        yield marginal_rates(next(iter(rates.values())))
    if frames := evidence.frames("importance"):
        yield importance(frames)
    if frames := evidence.frames("shapes"):
        yield shapes(frames, pens.among(frames), constraints, unit)
    if frames := evidence.frames("dependence"):
        yield dependence(frames, pens.among(frames), unit)
    for method in evidence.frames("ridges"):
        yield from ridges(method, evidence.explanations[method], pens.colour(method))


def marginal_rates(rates: pd.DataFrame) -> Drawing:
    sheet, by_feature = Sheet(), dict(iter(rates.groupby("feature", sort=False)))
    features = list(by_feature)[: len(PENS)]
    # Colours stand for methods, so these lines differ in their dashes and markers.
    pens = {
        n: {**pen, "color": INK, "marker": m}
        for n, pen, m in zip(features, PENS, "os^Dv>", strict=False)
    }
    sheet.legend(pens)
    (axes,) = sheet.grid([""], "Value of the feature", "Mean outcome", 1.6)
    for name, pen in pens.items():
        level, rows, rate = by_feature[name][["level", "rows", "rate"]].to_numpy().T
        axes.plot(level, rate, **pen, markerfacecolor="white", markersize=3.5)
        enough = rows >= FEW_ROWS
        axes.plot(level[enough], rate[enough], pen["marker"], color=INK, markersize=3.5)
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    caption = (
        "What the training rows themselves say: the mean outcome at each value of the features "
        f"in pairs{_of(len(features), len(by_feature))}. A hollow point has under {FEW_ROWS} rows."
    )
    return Drawing("marginal-rates", "Constraints", caption, sheet)


def importance(frames: Frames) -> Drawing:
    sizes = {
        method: frame.groupby("feature")["importance"].sum() for method, frame in frames.items()
    }
    shares = pd.DataFrame(sizes).T.pipe(lambda table: table.div(table.sum(axis=1), axis=0))
    leading = shares.mean().sort_values(ascending=False, kind="stable").index[:MAX_COLUMNS]
    caption = (
        f"Each term's share of a model's mean absolute Shapley value, in percent"
        f"{_of(len(leading), shares.shape[1])}. Features that a model treats as one term share a "
        "column; a blank means that the model has no such term."
    )
    return Drawing("importance", _TOPIC, caption, heatmap(100 * shares[leading], decimals=0))


def shapes(frames: Frames, pens: dict[str, Pen], constraints: Constraints, unit: str) -> Drawing:
    terms = {method: dict(iter(frame.groupby("term"))) for method, frame in frames.items()}
    reach: Counter[str] = Counter()
    for found in terms.values():
        reach.update({term: np.ptp(part["value"].to_numpy()) for term, part in found.items()})
    signs = constraints.signs
    shown = sorted(reach, key=lambda term: (term not in signs, -reach[term]))[:MAX_PANELS]
    sheet = Sheet()
    sheet.legend(key(pens))
    for term, axes in zip(shown, sheet.grid(shown, "", unit), strict=True):
        parts = {method: found[term] for method, found in terms.items() if term in found}
        if all(part["x"].isna().all() for part in parts.values()):
            _levels(axes, sheet.width_of(axes), parts, pens)
        else:
            _curves(axes, pens, parts, "value")
    caption = (
        f"Shape functions of the additive models{_of(len(shown), len(reach))}: what each term adds "
        "to the score. Constrained features come first, then the terms that vary most."
    )
    if any(
        found[t]["label"].nunique() > MAX_LEVELS
        for found in terms.values()
        for t in shown
        if t in found
    ):
        caption += f" A category shows its {MAX_LEVELS} largest effects."
    return Drawing("shapes", _TOPIC, caption, sheet)


def dependence(frames: Frames, pens: dict[str, Pen], unit: str) -> Drawing:
    lead = next(iter(pens))
    features = list(dict.fromkeys(frames[lead]["feature"]))[:MAX_PANELS]
    named = {method: pen for method, pen in pens.items() if pen is not BACKGROUND}
    averages = {
        method: dict(
            iter(frames[method].query(f"curve == {_PARTIAL_DEPENDENCE}").groupby("feature"))
        )
        for method in named
    }
    single_rows = frames[lead].query(f"curve != {_PARTIAL_DEPENDENCE}")
    sheet = Sheet()
    sheet.legend(named | {f"single rows under {lead}": BACKGROUND})
    for feature, axes in zip(features, sheet.grid(features, "", unit), strict=True):
        rows = single_rows[single_rows["feature"] == feature]
        ice = rows.pivot_table("score", "x", "curve")
        ice += averages[lead][feature]["score"].mean() - ice.mean()
        # One line with breaks in it draws much faster than many lines.
        broken = ice.reindex([*ice.index, np.nan])
        axes.plot(np.tile(broken.index, ice.shape[1]), broken.to_numpy().T.ravel(), **BACKGROUND)
        parts = {method: found[feature] for method, found in averages.items() if feature in found}
        _curves(axes, named, parts, "score")
    caption = (
        "Partial dependence: the mean score as one feature moves. "
        f"The grey lines follow single test rows (ICE) under {lead}, each shifted to its mean."
    )
    return Drawing("dependence", _TOPIC, caption, sheet)


def ridges(method: str, frames: Frames, colour: str) -> Iterator[Drawing]:
    """XNN's units, those that move the score most first."""
    units = dict(iter(frames["ridges"].groupby("unit")))
    weights = frames["output_weights"].set_index("unit")["weight"]
    reach = {unit: abs(weights[unit]) * np.ptp(part["value"]) for unit, part in units.items()}
    shown = sorted(reach, key=lambda unit: -reach[unit])[:MAX_PANELS]
    titles = [f"unit {unit}, weight {weights[unit]:z.2f}" for unit in shown]
    sheet = Sheet()
    for unit, axes in zip(shown, sheet.grid(titles, "Projection", "Ridge function"), strict=True):
        axes.plot(units[unit]["z"].to_numpy(), units[unit]["value"].to_numpy(), color=colour)
    caption = (
        f"Ridge functions of {method}{_of(len(shown), len(units))}, with their output weights."
    )
    yield Drawing(f"ridges-{slug(method)}", _TOPIC, caption, sheet)

    table = frames["projections"].pivot_table("weight", "unit", "feature").loc[shown]
    leading = table.abs().max().sort_values(ascending=False, kind="stable").index[:MAX_COLUMNS]
    caption = f"Projection weights of those units of {method}{_of(len(leading), table.shape[1])}."
    sheet = heatmap(table[leading].rename(index="unit {}".format), decimals=2)
    yield Drawing(f"projections-{slug(method)}", _TOPIC, caption, sheet)


def _curves(axes: Axes, pens: Mapping[str, Pen], parts: Frames, column: str) -> None:
    lines = {method: (p["x"].to_numpy(), p[column].to_numpy()) for method, p in parts.items()}
    draw(axes, pens, lines)
    if all(np.array_equal(x, x.round()) for x, _ in lines.values()):
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], integer=True))
    _compress_long_tail(axes, np.concatenate([x for x, _ in lines.values()]))


def _compress_long_tail(axes: Axes, x: np.ndarray) -> None:
    """A log scale, where a linear one would crowd half of the points into the first fiftieth."""
    middle, largest = np.median(x), x.max()
    if x.min() >= 0 and 0 < middle < largest / 50:
        first, last = round(math.log10(middle)), math.floor(math.log10(largest))
        decades = 10.0 ** np.arange(first, last + 1, 1 + (last - first) // 4)
        axes.set_xscale("symlog", linthresh=decades[0])
        axes.set_xticks([0, *decades], [tick(value) for value in (0, *decades)])
        axes.minorticks_off()


def _levels(axes: Axes, width: float, parts: Frames, pens: Mapping[str, Pen]) -> None:
    """A category: a step for each of the levels with the largest effects."""
    values = pd.DataFrame({m: part.groupby("label")["value"].mean() for m, part in parts.items()})
    shown = values.loc[values.abs().max(axis=1).nlargest(MAX_LEVELS).index].sort_index()
    x = np.add.outer(np.arange(len(shown)), [-0.4, 0.4, np.nan]).ravel()
    draw(axes, pens, {method: (x, shown[method].to_numpy().repeat(3)) for method in shown})
    axes.set_xticks([])
    for place, label in enumerate(shown.index):
        room = min(2, len(shown)) * width / len(shown)  # neighbours take turns on two lines
        axes.annotate(
            fitted(label, room),
            (place, 0),
            (0, -4 - 8 * (place % 2)),
            xycoords=axes.get_xaxis_transform(),
            textcoords="offset points",
            ha="center",
            va="top",
            fontsize="small",
        )


def _of(shown: int, total: int) -> str:
    return f" ({shown} of {total} shown)" if shown < total else ""
