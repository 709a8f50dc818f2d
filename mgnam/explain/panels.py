"""One panel of a term, drawn from its rows of the table of shapes: a curve or a heat map."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from mgnam.explain.shapes import COLUMNS
from mgnam.explain.style import BLUE, GREY, INK, PALE, shortened, tick

Pen = Mapping[str, Any]  # the keywords of a line

FLAT = 1e-9  # of the widest term's range
TAIL = 0.005  # the share of rows at each end that is not the bulk
OUTLIER = 3  # a scale reaches at most this many times the bulk's range beyond it
LONG_TAIL = 8  # times the range of the middle 80% of rows, from which an axis is logarithmic
DENSITY_HEIGHT = 0.16  # of the panel
LONGEST_TITLE = 36
MOST_LABELS = 12
MOST_MARKERS = 25


@dataclass(frozen=True)
class Panel:
    term: str
    feature: str
    feature2: str  # empty for a curve
    table: pd.DataFrame

    @property
    def title(self) -> str:
        """The term's name, or where that is long, the features that are drawn."""
        if len(self.term) <= LONGEST_TITLE or self.term == self.feature:
            return shortened(self.term, LONGEST_TITLE)
        drawn = " + ".join(filter(None, (self.feature, self.feature2)))
        return shortened(drawn if drawn == self.term else f"{drawn} + others", LONGEST_TITLE)

    @property
    def importance(self) -> float:
        """Tables that were stored without it get the curve's own spread."""
        stated, values = self.table["importance"].iloc[0], self.table["value"]
        return (values - values.mean()).abs().mean() if np.isnan(stated) else stated


def completed(table: pd.DataFrame) -> pd.DataFrame:
    """With every column of a table of shapes."""
    return table.assign(**{name: fill for name, fill in COLUMNS.items() if name not in table})


def panels_of(shapes: pd.DataFrame) -> list[Panel]:
    """In the table's order, but for terms that have no effect, and codes that no row has."""
    shapes = completed(shapes)
    shapes["feature"] = shapes["feature"].mask(shapes["feature"] == "", shapes["term"])
    values = shapes.groupby("term")["value"]
    reach = values.transform("max") - values.transform("min")
    never_seen = shapes["x"].isna() & (shapes["feature2"] == "") & (shapes["rows"] == 0)
    moving = shapes[(reach > FLAT * reach.max()) & ~never_seen]
    found = moving.groupby(["term", "feature", "feature2"], sort=False)
    return [Panel(term, first, second, table) for (term, first, second), table in found]


@dataclass(frozen=True)
class Scale:
    """One vertical range for all curves, and one range of colours for all maps."""

    low: float
    high: float
    colour: float = 1

    @classmethod
    def of(cls, panels: Sequence[Panel]) -> Scale:
        curves = [panel.table for panel in panels if not panel.feature2]
        bulk = np.concatenate([[0.0], *map(_bulk, curves)])
        values = np.concatenate([[0.0], *(table["value"] for table in curves)])
        # A straight line through an outlier would flatten every other curve.
        reach = OUTLIER * np.ptp(bulk) or np.inf
        low, high = max(values.min(), bulk.min() - reach), min(values.max(), bulk.max() + reach)
        span = (high - low) or 1
        totals = np.concatenate([[0.0], *(p.table["total"] for p in panels if p.feature2)])
        colour = max(np.quantile(np.abs(totals), 0.98), np.abs(bulk).max()) or 1
        return cls(low - (DENSITY_HEIGHT + 0.08) * span, high + 0.08 * span, colour)


def draw_panel(axes: Axes, panel: Panel, scale: Scale, labels: Mapping[str, str]) -> None:
    """`labels` are wording for features."""
    if panel.feature2:
        draw_map(axes, panel.table, scale)
    else:
        draw_curves(axes, [(panel.table, {"color": BLUE})], scale)
    if panel.term != panel.feature:
        style: dict[str, Any] = {"color": GREY, "parse_math": False, "fontsize": "small"}
        axes.set_xlabel(shortened(labels.get(panel.feature, panel.feature), 28), **style)
        axes.set_ylabel(shortened(labels.get(panel.feature2, panel.feature2), 24), **style)


def draw_curves(axes: Axes, curves: Sequence[tuple[pd.DataFrame, Pen]], scale: Scale) -> None:
    """One term under one model or several. The first that has a band or counts shows them.

    Levels, codes and missing values stand to the right of the amounts.
    """
    tables = [table for table, _ in curves]
    places = _lay_out(axes, tables)
    banded = next((table for table in tables if table["low"].notna().any()), None)
    counted = next((table for table in tables if table["rows"].sum()), None)
    axes.set_ylim(scale.low, scale.high)
    axes.yaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(FuncFormatter(tick))
    axes.axhline(0, color=PALE, linewidth=0.6, zorder=0)
    for table, pen in curves:
        line, states = table[table["x"].notna()], table[table["x"].isna()]
        at = states["label"].map(places).to_numpy(float)
        marker = "o" if len(curves) == 1 and _is_discrete(line["x"].to_numpy()) else ""
        if len(line):
            axes.plot(*line[["x", "value"]].to_numpy().T, marker=marker, markersize=2.5, **pen)
        if len(states):
            size = 3.5 if len(states) <= MOST_MARKERS else 1.5
            dots = {"color": pen["color"], "zorder": pen.get("zorder", 2), "markersize": size}
            axes.plot(at, states["value"].to_numpy(), "o", **dots)
        if table is banded:
            _draw_band(axes, line, states, at, pen["color"])
        if table is counted:
            _draw_density(axes, line, states, at)
    _say_what_is_cut_off(axes, tables[0]["value"], scale)


def draw_map(axes: Axes, table: pd.DataFrame, scale: Scale) -> None:
    """The score over two features, less a typical row's. A dot marks a cell that no row is in."""
    across, up = (table[[f"x{s}", f"label{s}"]].drop_duplicates() for s in ("", "2"))
    totals, rows = (table[c].to_numpy().reshape(len(across), len(up)).T for c in ("total", "rows"))
    colours: dict[str, Any] = {"cmap": "RdBu_r", "vmin": -scale.colour, "vmax": scale.colour}
    image = axes.imshow(totals, origin="lower", aspect="auto", interpolation="none", **colours)
    empty_rows, empty_columns = np.nonzero(rows == 0)
    axes.plot(empty_columns, empty_rows, ".", color=GREY, markersize=1.5)
    for axis, own, turn in ((axes.xaxis, across, 90), (axes.yaxis, up, 0)):
        names = _told_apart(own.iloc[:, 0].dropna().tolist())
        amounts = len(names)
        names += [shortened(label, 9) for label in own.iloc[amounts:, 1]]
        # Amounts are in order, so some can go unnamed. Both ends and all states keep their names.
        step = 2 if amounts > MOST_LABELS // 2 else 1
        named = [*range(0, amounts - step, step), *range(max(amounts - 1, 0), len(own))]
        style: dict[str, Any] = {"rotation": turn, "parse_math": False, "fontsize": "x-small"}
        axis.set_ticks(named, [names[at] for at in named], **style)
        if 0 < amounts < len(own):
            divide = axes.axvline if axis is axes.xaxis else axes.axhline
            divide(amounts - 0.5, color="white", linewidth=2)
    extend = "both" if np.abs(totals).max() > scale.colour else "neither"
    key = axes.figure.colorbar(image, cax=axes.inset_axes((1.02, 0, 0.04, 1)), extend=extend)
    key.set_ticks(MaxNLocator(4, steps=[1, 2, 5, 10]))
    key.ax.yaxis.set_major_formatter(FuncFormatter(tick))
    key.ax.tick_params(labelsize="x-small", pad=1)
    key.solids.set_rasterized(True)  # type: ignore[union-attr]


def _is_discrete(x: np.ndarray) -> bool:
    """Whether these are all of a feature's few values, and not points along a range."""
    return len(x) <= MOST_LABELS or (len(x) <= MOST_MARKERS and bool((np.diff(x) == 1).all()))


def _bulk(table: pd.DataFrame) -> np.ndarray:
    """The values of the states, and of the amounts but for the outermost rows."""
    line = table[table["x"].notna()]
    low, high = _quantiles(line, [TAIL, 1 - TAIL]) if len(line) else (0, 0)
    return table["value"][table["x"].isna() | table["x"].between(low, high)].to_numpy()


def _quantiles(line: pd.DataFrame, shares: list[float]) -> np.ndarray:
    rows = line["rows"] if line["rows"].sum() else None
    return np.quantile(line["x"], shares, weights=rows, method="inverted_cdf")


def _lay_out(axes: Axes, tables: list[pd.DataFrame]) -> dict[str, float]:
    """Set the horizontal axis, and return the place of each state on it."""
    both = pd.concat(tables)
    line, states = both[both["x"].notna()], both[both["x"].isna()].drop_duplicates("label")
    if len(states) > MOST_LABELS:
        states = states.sort_values("value", kind="stable")
    ticks = _amount_ticks(axes, line) if len(line) else []
    # Places are even on the page, whatever the axis's scale.
    on_page = axes.xaxis.get_transform()
    first, last = on_page.transform([line["x"].min(), line["x"].max()]) if len(line) else (1, 0)
    span = abs(last - first) or abs(last) or 1
    step = 0.14 * span if len(line) else 1
    offsets = last + step * np.arange(1, len(states) + 1) + 0.06 * span * bool(len(line))
    ends = [first - 0.04 * span, offsets[-1] + step / 2 if len(states) else last + 0.04 * span]
    at = on_page.inverted().transform(offsets)
    named = np.unique(np.linspace(0, len(states) - 1, min(len(states), MOST_LABELS)).round())
    names = [shortened(states["label"].iloc[int(number)], 12) for number in named]
    axes.set_xticks([*ticks, *at[named.astype(int)]], [*map(tick, ticks), *names], parse_math=False)
    if sum(map(len, names)) > (4 if len(line) else 16):
        for text in axes.get_xticklabels()[len(ticks) :]:
            text.set(rotation=35, ha="right", rotation_mode="anchor", fontsize="x-small")
    axes.set_xlim(*on_page.inverted().transform(ends) if len(line) else (0.4, len(states) + 0.6))
    return dict(zip(states["label"], at, strict=True))


def _amount_ticks(axes: Axes, line: pd.DataFrame) -> list[float]:
    """A long tail gets a logarithmic axis, or most rows would share a few pixels."""
    x = line["x"].to_numpy()
    low, high = x.min(), x.max()
    middle = _quantiles(line.sort_values("x"), [0.1, 0.5, 0.9])
    usual = np.ptp(middle) or np.abs(x[x != 0]).min(initial=np.inf)
    is_whole = np.array_equal(x, x.round())
    linear = 10.0 ** np.ceil(
        np.log10(max(abs(middle[1]), usual / 10, 10 * is_whole))
    )  # the axis, up to here
    if high - low > max(LONG_TAIL * usual, 50 * is_whole) and max(-low, high) > 10 * linear:
        axes.set_xscale("symlog", linthresh=linear)
        axes.minorticks_off()
        decades = np.log10(max(-low, high) / linear)
        powers = linear * 10.0 ** np.arange(0, decades + 1e-9, 1 + decades // 4)
        found: Sequence[float] = [*-powers[::-2], 0, *powers]
    else:
        spaces = 4 if max(-low, high) < 1e3 and high - low > 0.5 else 3  # long numbers need room
        found = MaxNLocator(spaces, steps=[1, 2, 5, 10], integer=is_whole).tick_values(low, high)
    slack = 0.04 * (high - low) * (axes.get_xscale() == "linear")
    return [value for value in found if low - slack <= value <= high + slack] or [low]


def _draw_band(
    axes: Axes, line: pd.DataFrame, states: pd.DataFrame, at: np.ndarray, colour: str
) -> None:
    if line["low"].notna().any():
        axes.fill_between(line["x"], line["low"], line["high"], color=colour, alpha=0.2, lw=0)
    if states["low"].notna().any():
        width = 3 if len(states) <= MOST_MARKERS else 1
        axes.vlines(at, states["low"], states["high"], color=colour, alpha=0.3, linewidth=width)


def _draw_density(axes: Axes, line: pd.DataFrame, states: pd.DataFrame, at: np.ndarray) -> None:
    """A histogram along the foot, in bins of one width on the page, so that heights are rows."""
    on_page = axes.xaxis.get_transform()
    left, right = on_page.transform(axes.get_xlim())
    x, rows = on_page.transform(line["x"].to_numpy()), line["rows"].to_numpy()
    width = (right - left) / max(MOST_MARKERS, len(states) + 2)
    if not _is_discrete(line["x"].to_numpy()) and rows.any():
        edges = np.linspace(x[0], x[-1], MOST_MARKERS + 1)
        x, rows = x[rows > 0], rows[rows > 0]
        bounds = [edges[0], *(x[:-1] + x[1:]) / 2, edges[-1]]
        rows = np.diff(np.interp(edges, bounds, [0, *rows.cumsum()]))
        x, width = (edges[:-1] + edges[1:]) / 2, edges[1] - edges[0]
    x, rows = np.append(x, on_page.transform(at)), np.append(rows, states["rows"])
    # Any row at all leaves a mark.
    heights = np.where(rows > 0, np.maximum(DENSITY_HEIGHT * rows / rows.max(), 0.008), 0)
    order = np.argsort(x)
    outline = on_page.inverted().transform(
        np.add.outer(x[order], width * np.array([-1, -1, 1, 1]) / 2).ravel()
    )
    tops = np.outer(heights[order], [0, 1, 1, 0]).ravel()
    axes.fill(outline, tops, color=PALE, lw=0, transform=axes.get_xaxis_transform(), zorder=0)


def _say_what_is_cut_off(axes: Axes, values: pd.Series, scale: Scale) -> None:
    for value, place, side in ((values.max(), 0.98, "top"), (values.min(), 0.2, "bottom")):
        if not scale.low <= value <= scale.high:
            style: dict[str, Any] = {
                "ha": "center",
                "va": side,
                "color": INK,
                "fontsize": "x-small",
            }
            axes.text(0.5, place, f"reaches {_rounded(value)}", transform=axes.transAxes, **style)


def _told_apart(amounts: list[float]) -> list[str]:
    """Short names, with as many digits as it takes for no two to be the same."""
    names = [_rounded(amount) for amount in amounts]
    for digits in range(4, 18):
        if len(set(names)) < len(names):
            names = [f"{amount:.{digits}g}" for amount in amounts]
    return names


def _rounded(value: float) -> str:
    return tick(value if abs(value) < 1e4 and value == round(value) else float(f"{value:.3g}"))
