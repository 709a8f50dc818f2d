"""Numbers for a person to read: no more digits than the result needs."""

import math
from collections.abc import Sequence
from statistics import median_high

from mgnam.export import formula as f

PRECISION = 1e-10  # of a fitted value, as a share of the usual size of those beside it


def shortest(value: float, error: float) -> float:
    """The number with the fewest decimals that is surely within `error` of the value."""
    if not 0 < error < math.inf or not math.isfinite(value):
        return value
    return round(value, -math.floor(math.log10(2 * error))) + 0.0


def shortened(values: Sequence[float], precision: float) -> list[float]:
    """All to the same decimals, which never reverses their order."""
    error = precision * usual_size(values)
    return [shortest(value, error) for value in values]


def usual_size(values: Sequence[float]) -> float:
    """A median, so that one huge value costs the others no digits."""
    return median_high([abs(value) for value in values if abs(value) > 0] or [0])


def short_pieces(line: f.BrokenLine, precision: float) -> list[f.Piece]:
    """Of a line that stays within `precision` of this one. A flat run is a single piece."""
    values, pieces = shortened(line.values, precision), line.pieces
    error = precision * usual_size(values)
    knots = []
    for at, knot in enumerate(line.knots):
        steepest = max(abs(pieces[at][2]), abs(pieces[at + 1][2]))
        gaps = [abs(knot - other) for other in line.knots[max(at - 1, 0) : at + 2] if other != knot]
        room = min(gaps, default=0) / 4
        knots.append(shortest(knot, min(error / steepest, room)) if steepest else knot)
    first, *sloped, last = f.BrokenLine(line.x, tuple(knots), tuple(values)).pieces
    short = [first]
    for (start, value, slope), end in zip([*sloped, last], [*knots[1:], math.inf], strict=True):
        if slope or short[-1][2] or value != short[-1][1]:
            short.append((start, value, shortest(slope, error / (end - start))))
    return short


def exact_nodes(outputs: Sequence[f.Node]) -> set[f.Node]:
    """Those that lead to a comparison, where the last digit can decide."""
    compared: list[f.Node] = []
    for node in f.ordered(outputs):
        match node:
            case f.Forest():
                compared += node.operands
            case f.Cell(x) | f.Round(x) | f.BrokenLine(x) | f.Switch(x):
                compared.append(x)
    return set(f.ordered(compared))
