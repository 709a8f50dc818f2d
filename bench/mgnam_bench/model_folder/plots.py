"""The pictures of a model's document, each a small SVG."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from mgnam.export.bands import MISSING, plain_number
from mgnam_adapters.terms import Term
from mgnam_bench.files.table import Table
from mgnam_bench.model_folder.columns import as_in_training
from mgnam_bench.model_folder.manifest import Baseline, Manifest
from mgnam_bench.model_folder.saved import SavedModel
from mgnam_bench.model_folder.terms import effects
from mgnam_bench.report.figures.sheet import BLUE, GREY, PALE, VERMILION, fitted, tick
from mgnam_bench.report.text import listed

LINE_POINTS, GRID_POINTS, MOST_LEVELS = 120, 9, 12
LONG_TAIL = 30  # times the median
NAME_WIDTH = 1.6  # inches


@dataclass(frozen=True)
class Plot:
    caption: str
    svg: bytes


def term_plots(saved: SavedModel) -> Iterator[Plot]:
    """A curve for a term in one feature, and otherwise a map for each two neighbouring features."""
    manifest = saved.manifest
    for term in _effects(saved, pd.DataFrame(index=[0])):
        names = [name for name in term if name in manifest.typical]
        caption = listed(manifest.labels.get(name, name) for name in term)
        if len(names) == 1:
            yield Plot(caption, _svg(_curve(saved, term, names[0])))
        for pair in pairwise(names):
            yield Plot(caption, _svg(_map(saved, term, *pair)))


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


def _curve(saved: SavedModel, term: Term, name: str) -> Axes:
    manifest = saved.manifest
    values = _values(manifest, name, LINE_POINTS)
    extra = [*manifest.codes.get(name, ()), *[np.nan] * (name in manifest.had_missing)]
    found = _effects(saved, pd.DataFrame({name: [*values, *extra]}))[term]
    others = [MISSING if np.isnan(code) else f"code {plain_number(code)}" for code in extra]
    if _is_category(manifest, name):
        axes = _axes("effect", "")
        axes.barh(range(len(found)), found, color=BLUE)
        axes.set_yticks(range(len(found)), _ticks([*values, *others]))
        axes.invert_yaxis()
        return axes
    axes = _axes(name, "effect")
    marker = "o" if len(values) <= 2 * MOST_LEVELS else ""
    typical = abs(float(manifest.typical[name] or 0))
    if 0 < LONG_TAIL * typical < np.abs(values).max():  # or most rows would share one pixel
        axes.set_xscale("symlog", linthresh=10 ** np.ceil(np.log10(typical)))
        axes.xaxis.set_major_formatter(FuncFormatter(tick))
    axes.axhline(0, color=PALE, lw=0.6)
    axes.plot(values, found[: len(values)], color=BLUE, marker=marker, markersize=2.5)
    for at, (label, effect) in enumerate(zip(others, found[len(values) :], strict=True)):
        axes.axhline(effect, color=VERMILION, lw=0.8, ls=":")
        place: dict[str, Any] = {
            "transform": axes.get_yaxis_transform(),
            "ha": "right",
            "va": "bottom",
        }
        axes.text(1 - 0.3 * (at % 3), effect, label, color=VERMILION, size="small", **place)
    return axes


def _map(saved: SavedModel, term: Term, first: str, second: str) -> Axes:
    manifest = saved.manifest
    down, across = sorted((second, first), key=lambda name: not _is_category(manifest, name))
    ys, xs = (_values(manifest, name, GRID_POINTS) for name in (down, across))
    grid = pd.MultiIndex.from_product([ys, xs], names=[down, across]).to_frame(index=False)
    found = _effects(saved, grid)[term].reshape(len(ys), len(xs))
    axes, largest = _axes(across, down), np.abs(found).max() or 1
    mesh = axes.pcolormesh(found, cmap="RdBu_r", vmin=-largest, vmax=largest)
    axes.set_yticks(np.arange(len(ys)) + 0.5, _ticks(ys))
    axes.set_xticks(np.arange(len(xs)) + 0.5, _ticks(xs), rotation=45, ha="right")
    scale = axes.figure.colorbar(mesh, format=FuncFormatter(tick), ticks=MaxNLocator(4))
    scale.solids.set_rasterized(True)  # type: ignore[union-attr]
    return axes


def _effects(saved: SavedModel, changed: pd.DataFrame) -> dict[Term, np.ndarray]:
    """For a typical row, with these features changed."""
    manifest = saved.manifest
    rows = pd.DataFrame(manifest.typical | dict(changed.items()), changed.index)
    return effects(manifest, saved.model, as_in_training(Table(rows, "the plot"), manifest.table))


def _values(manifest: Manifest, name: str, most: int) -> list[Any]:
    """The commonest levels, each value of a count, or points over where most rows are."""
    spread = manifest.require_baseline().features[name]
    if spread.bands.levels is not None:
        return list(spread.bands.levels[: min(most, MOST_LEVELS)]) or [None]
    quantiles = np.array(spread.quantiles or [0.0])
    low, high = quantiles[[0, -1]]
    if (quantiles % 1 == 0).all() and quantiles[-2:][0] - low < min(most, 2 * MOST_LEVELS):
        return np.arange(low, min(high + 1, low + min(most, 2 * MOST_LEVELS))).tolist()
    inner = quantiles[1:-1] if len(set(quantiles[1:-1])) > 1 else quantiles
    if most > len(inner):
        return np.union1d(inner, np.linspace(inner[0], inner[-1], most)).tolist()
    distinct = np.unique(inner)
    return np.unique(np.quantile(distinct, np.linspace(0, 1, most), method="nearest")).tolist()


def _is_category(manifest: Manifest, name: str) -> bool:
    return manifest.require_baseline().features[name].bands.levels is not None


def _ticks(values: list[Any]) -> list[str]:
    shown = (tick(float(f"{v:.4g}")) if isinstance(v, float) else str(v) for v in values)
    return [fitted(text, NAME_WIDTH / 2) for text in shown]


def _axes(across: str, up: str, size: tuple[float, float] = (2.9, 2.1)) -> Axes:
    axes = Figure(figsize=size, layout="constrained").add_subplot()
    for axis, name in ((axes.xaxis, across), (axes.yaxis, up)):
        axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(FuncFormatter(tick))
        axis.set_label_text(fitted(name, NAME_WIDTH), color=GREY)
    return axes


def _svg(axes: Axes) -> bytes:
    figure = axes.get_figure(root=True)
    assert figure is not None
    figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    return svg.getvalue()
