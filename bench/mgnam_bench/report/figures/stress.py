"""The figure of what constraints buy: with few rows, on later rows, and beyond the range."""

from collections.abc import Iterator

import numpy as np

from mgnam.phrases import counted
from mgnam_bench.report.figures.pens import Pens
from mgnam_bench.report.figures.sheet import INK, Drawing, Pen, Sheet
from mgnam_bench.statistics.stress import ALL_ROWS, LATER_ROWS, StressGains
from mgnam_bench.store.records import BEYOND_RANGE, TRAINING_SHARES

_PANELS = {
    "Share of the training rows": {
        **{test: f"1/{1 / share:.0f}" for test, share in TRAINING_SHARES.items()},
        ALL_ROWS: "all",
    },
    "Later rows": {LATER_ROWS: ""},
    "Beyond the training range": {BEYOND_RANGE: ""},
}


def drawings(stress: StressGains | None, pens: Pens) -> Iterator[Drawing]:
    if stress is None:
        return
    sheet = Sheet()
    methods = list(dict.fromkeys(method for gains in stress.gains.values() for method in gains))
    marks: dict[str, Pen] = {
        m: {"color": pens.colour(m), "marker": "osD^v"[n % 5]} for n, m in enumerate(methods)
    }
    sheet.legend(marks)
    panels = {
        title: shown
        for title, tests in _PANELS.items()
        if (shown := {test: label for test, label in tests.items() if test in stress.gains})
    }
    grid = sheet.grid(list(panels), "", "Gain in accuracy", height=1.7)
    for axes, tests in zip(grid, panels.values(), strict=True):
        axes.axhline(0, color=INK, lw=0.6)
        for at, method in enumerate(methods):
            places = np.arange(len(tests)) + 0.3 * ((at + 0.5) / len(methods) - 0.5)
            gains = [stress.gains[test].get(method) for test in tests]
            means = [gain.mean if gain else np.nan for gain in gains]
            margins = [gain.margin if gain else np.nan for gain in gains]
            axes.errorbar(places, means, margins, elinewidth=0.7, **marks[method])
        labels = (
            f"{label}\n{counted(stress.datasets[test], 'table')}" for test, label in tests.items()
        )
        axes.set_xticks(range(len(tests)), [label.strip() for label in labels])
        axes.set_xlim(-0.5, len(tests) - 0.5)
    caption = (
        f"What constraints buy: AUC, R2 or D2 less that of {stress.baseline}, with 95% intervals. "
        "Later rows are those of a split by time. For rows beyond the range, the top fifth of one "
        "constrained feature is withheld from training."
    )
    yield Drawing("stress", "Stress", caption, sheet)
