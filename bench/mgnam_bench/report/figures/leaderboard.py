"""Figures of the ranking over all datasets."""

import math
from collections.abc import Iterator

import numpy as np

from mgnam.explain.style import GREY, INK, PALE, tick
from mgnam_bench.decisions.ranking import Ranking
from mgnam_bench.report.figures.pens import Pens
from mgnam_bench.report.figures.sheet import (
    LINE,
    LONGEST_NAME,
    MARGIN,
    WIDTH,
    Drawing,
    Pen,
    Sheet,
    fitted,
    text_width,
)

TOPIC = "Leaderboard"
_BAR_PITCH = 0.07


def drawings(ranking: Ranking, pens: Pens) -> Iterator[Drawing]:
    if len(ranking.everyone) > 1:
        yield critical_difference(ranking, pens)
        if ranking.everyone["fit_seconds"].notna().any():
            yield accuracy_and_time(ranking, pens)


def tied_runs(ranks: np.ndarray, difference: float) -> list[tuple[int, int]]:
    """The first and last place of each longest run of sorted ranks that cannot be told apart."""
    ends = np.searchsorted(ranks, ranks + difference, side="right") - 1
    return [(i, end) for i, end in enumerate(ends) if end > i and (i == 0 or end > ends[i - 1])]


def critical_difference(ranking: Ranking, pens: Pens) -> Drawing:
    """Demšar's diagram: the better half is named on the left, and the rest on the right."""
    sheet, board = Sheet(), ranking.everyone
    ranks, count = board["mean_rank"].to_numpy(), len(board)
    names = [fitted(method, LONGEST_NAME - 0.5) for method in board["method"]]
    half = math.ceil(count / 2)
    left, right = (
        max(map(text_width, part)) + 0.5 + MARGIN for part in (names[:half], names[half:])
    )
    right = WIDTH - right

    def x(rank: float) -> float:
        return left + (rank - 1) / (count - 1) * (right - left)

    sheet.axis_label((left + right) / 2, LINE / 2, "Mean rank")
    sheet.top += 2.2 * LINE
    sheet.line([left, right], 0, color=GREY, lw=0.6)
    for place in range(1, count + 1, math.ceil(count / 13)):
        sheet.line([x(place)] * 2, [0, -0.04], color=GREY, lw=0.6)
        sheet.text(x(place), -0.13, str(place), ha="center", color=GREY, fontsize="small")
    runs = tied_runs(ranks, ranking.critical_difference)
    below = _BAR_PITCH * (len(runs) + 1) + LINE / 2
    for place, (method, name, rank) in enumerate(zip(board["method"], names, ranks, strict=True)):
        is_left = place < half
        y = below + LINE * (place if is_left else count - 1 - place)
        end, outward = (left - 0.05, -1) if is_left else (right + 0.05, 1)
        side = "right" if is_left else "left"
        sheet.line([x(rank), x(rank), end], [0, y, y], color=pens.colour(method), lw=1)
        sheet.text(end + 0.04 * outward, y, f"{rank:.1f}", ha=side, color=GREY, fontsize="small")
        sheet.text(end + 0.36 * outward, y, name, ha=side)
    for row, (first, last) in enumerate(runs, start=1):
        ends = [x(ranks[first]) - 0.02, x(ranks[last]) + 0.02]
        sheet.line(ends, _BAR_PITCH * row, color=INK, lw=2.2, solid_capstyle="butt")
    sheet.top += below + LINE * (half - 0.5)
    caption = (
        f"Mean ranks over {len(ranking.accuracy)} datasets. A bar joins methods that Nemenyi's "
        f"test cannot tell apart at 5%, within {ranking.critical_difference:.1f} of each other."
    )
    return Drawing("ranks", TOPIC, caption, sheet)


def accuracy_and_time(ranking: Ranking, pens: Pens) -> Drawing:
    """The names stand in a column, in order of Elo, so that however many there are none collide."""
    sheet, board = Sheet(), ranking.everyone.dropna(subset="fit_seconds")
    filled, hollow = {"marker": "o"}, {"marker": "o", "markerfacecolor": "white"}
    sheet.legend(
        {
            "keeps every constraint": {**filled, "color": INK, "linestyle": ""},
            "does not": {**hollow, "color": INK, "linestyle": ""},
            "the best for its time": {"color": GREY, "lw": 0.8, "dashes": (4, 2)},
        }
    )
    names = [fitted(method, LONGEST_NAME) for method in board["method"]]
    left, height = 0.75, max(len(board) * 0.16, 2.4)
    right = WIDTH - MARGIN - max(map(text_width, names)) - 0.7
    axes = sheet.axes(left, 0, right - left, height)
    seconds, elo = np.log10(board["fit_seconds"].to_numpy()), board["elo"].to_numpy()
    room = max(np.ptp(elo), 50) * 0.06
    low, high = elo.min() - room, elo.max() + room
    decades = range(math.floor(seconds.min() - 0.05), math.ceil(seconds.max() + 0.05) + 1)
    axes.set_xticks(decades, [tick(10.0**power) for power in decades])
    axes.set(xlim=(decades[0], decades[-1]), ylim=(low, high))
    by_time = np.argsort(seconds)
    front = np.maximum.accumulate(elo[by_time])
    axes.step(seconds[by_time], front, where="post", color=GREY, lw=0.8, dashes=(4, 2))
    for row, (method, name) in enumerate(zip(board["method"], names, strict=True)):
        style = filled if ranking.keeps_constraints(method) else hollow
        pen: Pen = {
            **style,
            "color": pens.colour(method),
            "markersize": 5.5,
            "markeredgewidth": 1.3,
        }
        axes.plot([seconds[row], decades[-1]], [elo[row]] * 2, color=PALE, lw=0.4, zorder=0)
        axes.plot(seconds[row], elo[row], **pen)
        level, y = height * (high - elo[row]) / (high - low), height * (row + 0.5) / len(board)
        sheet.line([right, right + 0.5], [level, y], color=PALE, lw=0.4)
        sheet.line([right + 0.55], y, **pen)
        sheet.text(right + 0.66, y, name)
    sheet.axis_label(MARGIN + LINE / 2, height / 2, "Elo", upright=True)
    sheet.axis_label((left + right) / 2, height + 0.33, "Seconds to fit")
    sheet.top += height + 0.4
    caption = "Accuracy against fit time, which is a geometric mean over the datasets."
    return Drawing("time", TOPIC, caption, sheet)
