"""Pictures of a model's terms."""

import math
from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mgnam.explain.shapes import SHAPE_POINTS, axis, typical_rows
from mgnam.model.fitted import FittedModel
from mgnam.schema.features import Columns, Feature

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
    """A term runs along its first feature, in a colour for some values of its last.

    Dashes show a third feature at another value. Any more stay at their typical values.
    """
    first, last = features[0], features[-1]
    x = axis(model, first, SHAPE_POINTS)
    part = tuple(feature.name for feature in features)
    colours = _some(model, last) if len(features) > 1 else x[:1]
    dashes: dict[str, Columns] = {"-": {}}
    if len(features) > 2:
        third = features[-2]
        ends = _some(model, third)[[0, -1]]
        dashes = {"-": {third.name: np.full(len(x), ends[0])}}
        dashes["--"] = {third.name: np.full(len(x), ends[1])}
        said = (f"{third.name} = {_label(third, end)}" for end in ends)
        panel.set_xlabel("{}\nsolid: {}; dashed: {}".format(first.name, *said), parse_math=False)
    else:
        panel.set_xlabel(first.name, parse_math=False)
    for (number, other), (style, held) in product(enumerate(colours), dashes.items()):
        varied = held | {last.name: np.full(len(x), other)} | {first.name: x}
        values = model.contribution(part, typical_rows(model, varied))
        label = f"= {_label(last, other)}" if style == "-" else None
        marker = "o" if first.is_category else ""
        lines = style if len(dashes) > 1 or not marker else ""
        panel.plot(x, values, f"C{number}{marker}{lines}", label=label)
    if first.levels is not None and len(x) <= MAX_LABELS:
        panel.set_xticks(x, first.levels, rotation=45, ha="right", parse_math=False)
    if last is not first:
        legend = panel.legend(title=last.name, fontsize="small", title_fontsize="small")
        for text in (legend.get_title(), *legend.get_texts()):
            text.set_parse_math(False)


def _some(model: FittedModel, feature: Feature) -> np.ndarray:
    return axis(model, feature, MAX_LINES)[:MAX_LINES]


def _label(feature: Feature, value: float) -> str:
    shown = feature.shown(value)
    return shown if isinstance(shown, str) else f"{shown:.4g}"
