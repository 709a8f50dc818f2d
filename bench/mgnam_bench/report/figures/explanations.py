"""Figures of what the models learned on the first split."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from mgnam.explain.panels import Panel, Scale, completed, draw_curves, draw_panel, panels_of
from mgnam.explain.plots import draw_interactions
from mgnam.explain.style import INK
from mgnam_bench.report.evidence import Evidence
from mgnam_bench.report.figures.heatmap import heatmap
from mgnam_bench.report.figures.pens import BACKGROUND, PENS, Pens, key
from mgnam_bench.report.figures.sheet import WIDTH, Drawing, Pen, Sheet
from mgnam_bench.report.section import Section
from mgnam_bench.report.text import slug

MAX_PANELS = 8
MAX_COLUMNS = 12
MAX_SHAPES = 12
MAX_MAPS = 9
FEW_ROWS = 30
_PARTIAL_DEPENDENCE = -1
_TOPIC = "Explanations"

Frames = Mapping[str, pd.DataFrame]  # by method


def drawings(section: Section, evidence: Evidence, pens: Pens) -> Iterator[Drawing]:
    unit = section.metrics.score_unit
    if rates := evidence.frames("marginal_rates"):
        yield marginal_rates(next(iter(rates.values())))
    if frames := evidence.frames("importance"):
        yield importance(frames)
    if frames := evidence.frames("shapes"):
        yield from shapes(frames, pens.among(frames), unit)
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


def shapes(frames: Frames, pens: dict[str, Pen], unit: str) -> Iterator[Drawing]:
    """The curves of all methods together, and the pairs of the leading method that has any."""
    panels = {method: panels_of(frames[method]) for method in pens}
    curves: dict[str, dict[str, Panel]] = defaultdict(dict)
    for method, own in panels.items():
        for panel in (panel for panel in own if not panel.feature2):
            curves[panel.feature][method] = panel
    if curves:
        yield _curves(curves, pens, unit)
    for method, own in panels.items():
        if maps := [panel for panel in own if panel.feature2]:
            yield _maps(maps, Scale.of(own), method, unit)
            if len(maps) > 1:
                yield _interactions(own, method)
            break


def _curves(curves: Mapping[str, dict[str, Panel]], pens: dict[str, Pen], unit: str) -> Drawing:
    def size(feature: str) -> float:
        return float(np.mean([panel.importance for panel in curves[feature].values()]))

    shown = sorted(curves, key=size, reverse=True)[:MAX_SHAPES]
    scale = Scale.of([panel for feature in shown for panel in curves[feature].values()])
    sheet = Sheet()
    sheet.legend(key(pens))
    for feature, axes in zip(
        shown, sheet.grid(shown, "", unit, 1.25, foot=0.55, most=3), strict=True
    ):
        draw_curves(axes, [(p.table, pens[m]) for m, p in curves[feature].items()], scale)
    caption = (
        f"Shape functions of the additive models{_of(len(shown), len(curves))}: what each feature "
        "adds to the score, by importance and on one scale. Grey bars count the training rows. "
        "Shading is the 95% band of the first method that has one."
    )
    return Drawing("shapes", _TOPIC, caption, sheet)


def _maps(maps: list[Panel], scale: Scale, method: str, unit: str) -> Drawing:
    sheet, shown = Sheet(), maps[:MAX_MAPS]
    places = sheet.grid([""] * len(shown), "", "", 1.3, foot=0.6, gap=1.05, most=3)
    for panel, axes in zip(shown, places, strict=True):
        draw_panel(axes, panel, scale, {})
        axes.xaxis.set_label_coords(0.5, -0.42)
        axes.yaxis.set_label_coords(-0.5 / sheet.width_of(axes), 0.5)
    caption = (
        f"Pairs of features under {method}{_of(len(shown), len(maps))}: "
        f"{unit.lower()} less a typical row's, with the other features typical. "
        "A dot marks a cell with no training rows."
    )
    return Drawing("pairs", _TOPIC, caption, sheet)


def _interactions(panels: list[Panel], method: str) -> Drawing:
    sheet, height = Sheet(), 2.8
    draw_interactions(sheet.axes(0, 0, WIDTH, height), panels, {})
    sheet.top += height
    caption = (
        f"Which features interact under {method}. A wider line is a more important term, and a "
        "dashed one joins features of one grove."
    )
    return Drawing("interactions", _TOPIC, caption, sheet)


def dependence(frames: Frames, pens: dict[str, Pen], unit: str) -> Drawing:
    lead = next(iter(pens))
    features = list(dict.fromkeys(frames[lead]["feature"]))[:MAX_PANELS]
    named = {method: pen for method, pen in pens.items() if pen is not BACKGROUND}
    tables = {method: frames[method].rename(columns={"score": "value"}) for method in named}
    averages = {m: table[table["curve"] == _PARTIAL_DEPENDENCE] for m, table in tables.items()}
    values = pd.concat(averages.values())["value"]
    margin = 0.15 * (np.ptp(values) or 1)
    scale = Scale(values.min() - margin, values.max() + margin)
    sheet = Sheet()
    sheet.legend(named | {f"single rows under {lead}": BACKGROUND})
    for feature, axes in zip(features, sheet.grid(features, "", unit), strict=True):
        own = tables[lead][tables[lead]["feature"] == feature].pivot_table("value", "x", "curve")
        ice = own.drop(columns=_PARTIAL_DEPENDENCE)
        ice += own[_PARTIAL_DEPENDENCE].mean() - ice.mean()
        # One line with breaks in it draws much faster than many lines.
        broken = ice.reindex([*ice.index, np.nan])
        axes.plot(np.tile(broken.index, ice.shape[1]), broken.to_numpy().T.ravel(), **BACKGROUND)
        curves = [(completed(t[t["feature"] == feature]), named[m]) for m, t in averages.items()]
        draw_curves(axes, curves, scale)
    caption = (
        "Partial dependence: the mean score as one feature moves, on one scale. "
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


def _of(shown: int, total: int) -> str:
    return f" ({shown} of {total} shown)" if shown < total else ""
