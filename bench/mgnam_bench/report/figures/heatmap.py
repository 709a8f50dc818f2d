"""A table of numbers, shaded by size."""

import math

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap

from mgnam_bench.report.figures.sheet import (
    LINE,
    MARGIN,
    WIDTH,
    Sheet,
    fitted,
    text_width,
)
from mgnam_bench.report.text import number

# Pale enough at both ends for dark text to stay readable.
_SHADES = LinearSegmentedColormap.from_list("shades", ["#eda36b", "#f7f8f9", "#6bb0d8"])
_SLANT = math.radians(40)
_LONGEST_HEADER = 1.9


def heatmap(table: pd.DataFrame, decimals: int) -> Sheet:
    sheet, values = Sheet(), table.to_numpy(float)
    headers = [fitted(name, _LONGEST_HEADER) for name in table.columns]
    sheet.top += max(map(text_width, headers)) * math.sin(_SLANT) + LINE / 2
    left = sheet.rows(list(table.index))
    # Each slanted header must end inside the sheet.
    room = [WIDTH - MARGIN - left - text_width(name) * math.cos(_SLANT) for name in headers]
    cell = min(
        0.6, (WIDTH - MARGIN - left) / len(headers), *(r / (i + 0.5) for i, r in enumerate(room))
    )
    for column, name in enumerate(headers):
        slanted = {"rotation": math.degrees(_SLANT), "rotation_mode": "anchor"}
        sheet.text(left + (column + 0.5) * cell, -0.07, name, **slanted)
    axes = sheet.axes(left, 0, cell * len(headers), LINE * len(table))
    axes.set_axis_off()
    largest = np.nan_to_num(np.abs(values)).max() or 1
    shades = _SHADES(
        (values / largest + 1) / 2, bytes=True
    )  # one picture, not a shape for each cell
    axes.imshow(shades, aspect="auto", interpolation="none")
    for (row, column), value in np.ndenumerate(values):
        if not math.isnan(value):
            middle = left + (column + 0.5) * cell, (row + 0.5) * LINE
            sheet.text(*middle, number(value, decimals), ha="center", fontsize="small")
    sheet.top += LINE * len(table)
    return sheet
