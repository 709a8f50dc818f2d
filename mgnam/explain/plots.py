"""Figures of a table of shapes. They belong to no window: save one, or show it in a notebook."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mgnam.explain.panels import Panel, Scale, draw_panel, panels_of
from mgnam.explain.style import BLUE, GREY, INK, shortened
from mgnam.model.losses import Link

ACROSS = 3
PANEL_SIZE = (3.6, 2.9)  # inches
MOST_EDGES = 30
UNITS = {
    "logit": "effect on the log-odds",
    "log": "effect on the log of the mean",
    "identity": "effect on the prediction",
}


def plot_shapes(shapes: pd.DataFrame, link: Link) -> Figure:
    """A panel for each curve and each map, from the most important term down."""
    panels = panels_of(shapes)
    across = min(ACROSS, len(panels)) or 1
    down = math.ceil(len(panels) / across) or 1
    figure = Figure(figsize=(PANEL_SIZE[0] * across, PANEL_SIZE[1] * down))
    figure.supylabel(
        UNITS[link] if panels else "no term has any effect", color=GREY, fontsize="medium"
    )
    figure.set_layout_engine("constrained", h_pad=0.12)
    scale = Scale.of(panels)
    for number, panel in enumerate(panels, start=1):
        axes = figure.add_subplot(down, across, number)
        axes.set_title(panel.title, fontsize="medium", parse_math=False)
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize="small")
        draw_panel(axes, panel, scale, {})
    return figure


def plot_interactions(shapes: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(7, 4))
    draw_interactions(figure.add_axes((0, 0, 1, 1)), panels_of(shapes), {})
    return figure


def draw_interactions(
    axes: Axes, panels: Sequence[Panel], labels: Mapping[str, str], letters: int = 32
) -> None:
    """Features on a circle. A line's width is its term's importance; a dashed one is a group's."""
    axes.set_axis_off()
    axes.set(xlim=(-2.6, 2.6), ylim=(-1.35, 1.35))
    maps = [panel for panel in panels if panel.feature2][:MOST_EDGES]
    if not maps:
        axes.text(0, 0, "No features interact.", ha="center", color=GREY)
        return
    groups = {panel.term for panel in panels if not panel.feature2}
    names = _neighbours_together(maps)
    angles = np.pi / 2 - 2 * np.pi * (np.arange(len(names)) + 0.5) / len(names)
    places = dict(zip(names, np.column_stack([np.cos(angles), np.sin(angles)]), strict=True))
    sizes = [panel.importance for panel in maps]
    interactions = (size for size, p in zip(sizes, maps, strict=True) if p.term not in groups)
    largest = max(interactions, default=0) or 1
    for panel, size in zip(maps, sizes, strict=True):
        ends = np.array([places[panel.feature], places[panel.feature2]])
        if panel.term in groups:
            axes.plot(*ends.T, color=GREY, linewidth=1, linestyle="--")
        else:
            axes.plot(*ends.T, color=BLUE, linewidth=0.6 + 5 * size / largest, alpha=0.6)
    for name, (x, y) in places.items():
        axes.plot(x, y, "o", color=INK, markersize=5)
        side: dict[str, Any] = {
            "ha": "left" if x > 0 else "right",
            "va": "center",
            "parse_math": False,
        }
        axes.text(1.08 * x, 1.12 * y, shortened(labels.get(name, name), letters), **side)


def _neighbours_together(maps: Sequence[Panel]) -> list[str]:
    """Features in the order of a depth-first walk, in which few lines cross."""
    neighbours: dict[str, list[str]] = {}
    for panel in maps:
        neighbours.setdefault(panel.feature, []).append(panel.feature2)
        neighbours.setdefault(panel.feature2, []).append(panel.feature)
    order: dict[str, None] = {}
    pending = list(neighbours)[::-1]
    while pending:
        if (name := pending.pop()) not in order:
            order[name] = None
            pending += neighbours[name][::-1]
    return list(order)
