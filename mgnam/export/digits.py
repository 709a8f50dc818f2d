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


def short_line(line: f.BrokenLine, precision: float) -> f.BrokenLine:
    """One that stays within `precision` of this. It has no knot inside a flat run."""
    values, pieces = shortened(line.values, precision), line.pieces
    error, corners = precision * usual_size(values), []
    for at, (knot, value) in enumerate(zip(line.knots, values, strict=True)):
        around = slice(max(at - 1, 0), at + 2)
        if len(set(values[around])) > 1:
            steepest = max(abs(pieces[at][2]), abs(pieces[at + 1][2]))
            room = min(abs(knot - other) for other in line.knots[around] if other != knot) / 4
            corners.append((shortest(knot, min(error / steepest, room)), value))
    return f.BrokenLine(line.x, *zip(*corners or [(0.0, values[0])], strict=True))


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
