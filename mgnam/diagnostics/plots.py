"""Pictures of a model's terms."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mgnam.diagnostics.shapes import SHAPE_POINTS, axis, typical_rows
from mgnam.model.fitted import FittedModel
from mgnam.model.schema import Feature

COLUMNS = 3
MAX_LINES = 5
MAX_LABELS = 20


def plot_shapes(model: FittedModel) -> Figure:
    """A panel for each term. The figure belongs to no window: save it, or show it in a notebook."""
    parts = model.parts
    columns = min(COLUMNS, len(parts))
    rows = math.ceil(len(parts) / columns)
    figure = Figure(figsize=(4 * columns, 3 * rows), layout="constrained")
    features = {feature.name: feature for feature in model.features}
    for number, part in enumerate(parts, start=1):
        panel = figure.add_subplot(rows, columns, number)
        panel.set_title(" + ".join(part), fontsize="medium", parse_math=False, wrap=True)
        panel.set_ylabel("contribution")
        _draw(panel, model, [features[name] for name in part])
    return figure


def _draw(panel: Axes, model: FittedModel, features: list[Feature]) -> None:
    """A grove runs along its first feature, with a line for some values of its last."""
    first, last = features[0], features[-1]
    x = axis(model, first, SHAPE_POINTS)
    part = tuple(feature.name for feature in features)
    others = axis(model, last, MAX_LINES)[:MAX_LINES] if last is not first else x[:1]
    for other in others:
        varied = {last.name: np.full(len(x), other)} | {first.name: x}
        values = model.contribution(part, typical_rows(model, varied))
        shown = last.shown(other)
        label = shown if isinstance(shown, str) else f"{shown:.4g}"
        panel.plot(x, values, "o" if first.is_category else "-", label=f"= {label}")
    panel.set_xlabel(first.name, parse_math=False)
    if first.levels is not None and len(x) <= MAX_LABELS:
        panel.set_xticks(x, first.levels, rotation=45, ha="right", parse_math=False)
    if last is not first:
        legend = panel.legend(title=last.name, fontsize="small", title_fontsize="small")
        for text in (legend.get_title(), *legend.get_texts()):
            text.set_parse_math(False)
