"""A figure for each grove: a group of features that pairs link."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from mgnam.phrases import listed
from mgnam_bench.report.evidence import Evidence
from mgnam_bench.report.figures.pens import Pens, draw, key
from mgnam_bench.report.figures.sheet import Drawing, Sheet
from mgnam_bench.report.section import Section

MAX_PANELS = 12


def drawings(section: Section, evidence: Evidence, pens: Pens) -> Iterator[Drawing]:
    groves: dict[tuple[str, ...], dict[str, pd.DataFrame]] = defaultdict(dict)
    for method, frame in evidence.frames("groves").items():
        for features, cells in frame.groupby(frame["features"].map(tuple), sort=False):
            groves[features][method] = cells
    for number, (features, frames) in enumerate(groves.items(), start=1):
        sheet, used = Sheet(), pens.among(frames)
        sheet.legend(key(used))
        panels = sheet.grid(features[:MAX_PANELS], "", f"{section.metrics.score_unit}, rise")
        for at, axes in enumerate(panels):
            lines = {method: _along(cells, at) for method, cells in frames.items()}
            draw(axes, used, lines)
            whole = all(np.array_equal(x, x.round()) for x, _ in lines.values())
            axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], integer=whole))
        lows, highs = zip(*(axes.get_ylim() for axes in panels), strict=True)
        for axes in panels:
            axes.set_ylim(min(lows), max(highs))
        caption = (
            f"The grove of {_named(features)}: how the score changes as one of them rises, "
            "with the others at their first level. All panels have one vertical scale."
        )
        yield Drawing(f"grove-{number}", "Groves", caption, sheet)


def _named(features: tuple[str, ...]) -> str:
    rest = len(features) - MAX_PANELS
    return listed([*features[:MAX_PANELS], f"{rest} more"] if rest > 0 else features)


def _along(cells: pd.DataFrame, at: int) -> tuple[np.ndarray, np.ndarray]:
    """The levels of one feature, and the scores there above the first cell's."""
    levels, scores = np.stack(cells["levels"]), cells["score"].to_numpy()
    on_edge = np.delete(levels == levels[0], at, axis=1).all(axis=1)
    return levels[on_edge, at], scores[on_edge] - scores[0]
