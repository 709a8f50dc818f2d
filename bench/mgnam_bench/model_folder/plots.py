"""The pictures of a model's document, each a small SVG."""

from __future__ import annotations

import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from mgnam.explain.marginals import MISSING
from mgnam.explain.panels import Scale, draw_panel, panels_of
from mgnam.explain.plots import draw_interactions
from mgnam.explain.style import BLUE, GREY, INK, PALE, tick
from mgnam.monitor.baseline import Baseline
from mgnam.phrases import listed
from mgnam_bench.model_folder.terms import shapes_of

if TYPE_CHECKING:
    from mgnam_bench.model_folder.saved import SavedModel

MOST_TERMS = 24


@dataclass(frozen=True)
class Plot:
    caption: str
    svg: bytes


def term_plots(saved: SavedModel) -> Iterator[Plot]:
    """The most important terms in order and on one scale, then which features interact."""
    labels = saved.manifest.labels
    shapes = shapes_of(saved.manifest, saved.model, MOST_TERMS)
    panels = panels_of(_without_rare_names(shapes, saved))
    scale = Scale.of(panels)
    for panel in panels:
        # A layout engine would draw each figure twice.
        box = (0.25, 0.29, 0.61, 0.69) if panel.feature2 else (0.14, 0.29, 0.83, 0.69)
        axes = Figure(figsize=(2.9, 2.3)).add_axes(box)
        draw_panel(axes, panel, scale, labels)
        if not panel.feature2:
            axes.set_xlabel("")  # the caption names it
        shown = filter(None, (panel.feature, panel.feature2))
        yield Plot(listed(labels.get(name, name) for name in shown), _svg(axes))
    if sum(bool(panel.feature2) for panel in panels) > 1:
        axes = Figure(figsize=(2.9, 2.3)).add_axes((0, 0, 1, 1))
        draw_interactions(axes, panels, labels, letters=14)
        yield Plot("Which features interact", _svg(axes))


def calibration_plot(baseline: Baseline) -> bytes:
    axes = _axes("mean prediction", "mean outcome", size=(3.6, 2.8))
    for name, found, colour in (
        ("training rows", baseline.training, GREY),
        ("held-out rows", baseline.held_out, BLUE),
    ):
        if found is not None:
            axes.plot(*np.transpose(found.calibration), "o-", color=colour, label=name)
            axes.legend(frameon=False)
    ends = axes.get_xlim()
    axes.plot(ends, ends, color=PALE, zorder=0)
    return _svg(axes)


def double_lift_plot(lift: pd.DataFrame) -> bytes:
    axes = _axes("tenths of the rows, by new over old prediction", "mean", size=(4.2, 2.8))
    for name, style, colour in (("old", "s--", GREY), ("new", "s-", BLUE), ("actual", "o", INK)):
        if lift[name].notna().any():
            axes.plot(lift["tenth"], lift[name], style, color=colour, label=name)
    axes.set_xticks(lift["tenth"])
    axes.legend(frameon=False)
    return _svg(axes)


def _without_rare_names(shapes: pd.DataFrame, saved: SavedModel) -> pd.DataFrame:
    """Rare levels keep their effects, under numbers in place of their names."""
    for name, spread in saved.manifest.require_baseline().features.items():
        if spread.bands.levels is None:
            continue
        common = [MISSING, *spread.common_levels]
        for feature, label in (("feature", "label"), ("feature2", "label2")):
            is_rare = (shapes[feature] == name) & ~shapes[label].isin(common)
            numbers = pd.factorize(shapes.loc[is_rare, label])[0]
            shapes.loc[is_rare, label] = [f"(rare {number + 1})" for number in numbers]
    return shapes


def _axes(across: str, up: str, size: tuple[float, float] = (2.9, 2.1)) -> Axes:
    axes = Figure(figsize=size, layout="constrained").add_subplot()
    for axis, name in ((axes.xaxis, across), (axes.yaxis, up)):
        axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(FuncFormatter(tick))
        axis.set_label_text(name, color=GREY)
    return axes


def _svg(axes: Axes) -> bytes:
    figure = axes.get_figure(root=True)
    assert figure is not None
    figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    return svg.getvalue()
