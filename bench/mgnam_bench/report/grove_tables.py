"""A model's scores over a group of counts, laid out as in the groves paper's Tables 3 to 6."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import pandas as pd

from mgnam.constraints import Constraints
from mgnam_bench.report.layout import Cell
from mgnam_bench.report.text import decimals_for, number
from mgnam_bench.statistics.groves import Levels, violations

MAX_COLUMNS = 16
MAX_ROWS = 36


@dataclass(frozen=True)
class GroveTable:
    method: str
    down: list[str]  # the features that label the rows
    across: dict[str, list[str]]  # for each feature over the columns, its level in each
    rows: list[tuple[list[str], list[Cell]]]
    violating: int  # cells, in the whole grid
    cells: int
    cut: bool  # only the lowest levels are shown


def grove_tables(
    method: str, groves: pd.DataFrame, constraints: Constraints, tolerance: float
) -> Iterator[GroveTable]:
    for _, grove in groves.groupby("group", sort=False):
        features = list(grove["features"].iloc[0])
        scores = dict(zip(map(tuple, grove["levels"]), grove["score"], strict=True))
        if len(scores) < math.prod(len(set(levels)) for levels in zip(*scores, strict=True)):
            continue  # too many features for every combination: the figure has their edges
        marked = {cell for _, cell in violations(scores, features, constraints, tolerance)}
        yield _laid_out(method, features, scores, marked)


def _laid_out(
    method: str, features: list[str], scores: dict[Levels, float], marked: set[Levels]
) -> GroveTable:
    levels = [sorted(set(values)) for values in zip(*scores, strict=True)]
    split = (len(features) + 1) // 2
    for keep in range(max(map(len, levels)), 1, -1):
        down = list(product(*(values[:keep] for values in levels[:split])))
        across = list(product(*(values[:keep] for values in levels[split:])))
        if len(down) <= MAX_ROWS and len(across) <= MAX_COLUMNS:
            break
    origin = scores[min(scores)]
    decimals = min(decimals_for(max(abs(score - origin) for score in scores.values()), 3), 4)

    def cell(at: Levels) -> Cell:
        return Cell(number(scores[at] - origin, decimals), mark="alert" if at in marked else "")

    return GroveTable(
        method=method,
        down=features[:split],
        across={name: [f"{c[i]:g}" for c in across] for i, name in enumerate(features[split:])},
        rows=[([f"{level:g}" for level in row], [cell(row + c) for c in across]) for row in down],
        violating=len(marked),
        cells=len(scores),
        cut=len(down) * len(across) < len(scores),
    )
