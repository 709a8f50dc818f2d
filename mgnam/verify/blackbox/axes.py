"""Where the audit stands along a feature, and how far it steps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mgnam.constraints import Constraints

MAX_COUNT_LEVELS = 50
POINTS = 17  # equispaced, and as many quantiles


@dataclass(frozen=True)
class Axis:
    """A monotone feature's domain, and the points of it that the grid probe visits."""

    name: str
    sign: int
    low: float
    high: float
    whole: bool
    has_missing: bool
    points: np.ndarray
    bulk: float  # the width of the central 90% of the data

    @classmethod
    def of(cls, column: pd.Series, sign: int, bounds: tuple[float, float]) -> "Axis":
        low, high = bounds
        values = column.to_numpy(dtype=float, na_value=np.nan)
        missing = np.isnan(values)
        observed = values[~missing]
        whole = low.is_integer() and high.is_integer() and (observed == np.rint(observed)).all()
        if whole and high - low < MAX_COUNT_LEVELS:
            points, bulk = np.arange(low, high + 1), high - low
        else:
            inside = observed[(low <= observed) & (observed <= high)]
            points, bulk = _spread_points(inside if inside.size else np.array(bounds), low, high)
            if whole and len(levels := pd.unique(inside)) <= MAX_COUNT_LEVELS:
                points = np.append(points, levels)  # a count with wide bounds, or with an outlier
        points = np.unique(np.rint(points) if whole else points)
        return cls(str(column.name), sign, low, high, bool(whole), missing.any(), points, bulk)

    @property
    def is_count(self) -> bool:
        return self.whole and self.high - self.low < MAX_COUNT_LEVELS

    def starts(self, step: float) -> np.ndarray:
        """The points, and the one from which this step reaches the domain's far end."""
        near, far = (self.low, self.high)[:: self.sign]
        last = np.array([far - self.sign * step])
        if not self.contains(self.stepped(last, step)):  # by rounding
            last = np.nextafter(last, near)
        return np.union1d(self.points, last)

    def stepped(self, values: np.ndarray, step: float | np.ndarray) -> np.ndarray:
        return values + self.sign * step

    def contains(self, values: np.ndarray) -> np.ndarray:
        return (self.low <= values) & (values <= self.high)


class Ranks:
    """A monotone ordered category is probed as a count of ranks, and scored as a category."""

    def __init__(self, X: pd.DataFrame, constraints: Constraints) -> None:
        self._types = {
            name: dtype
            for name, dtype in X.dtypes.items()
            if name in constraints.signs and getattr(dtype, "ordered", False)
        }

    def coded(self, frame: pd.DataFrame) -> pd.DataFrame:
        frame = frame.copy(deep=False)
        for name, dtype in self._types.items():
            codes = dtype.categories.get_indexer(frame[name])
            frame[name] = np.where(codes < 0, np.nan, codes)
        return frame

    def named(self, frame: pd.DataFrame) -> pd.DataFrame:
        frame = frame.copy(deep=False)
        for name, dtype in self._types.items():
            codes = frame[name].clip(0, len(dtype.categories) - 1).fillna(-1).astype(int)
            frame[name] = pd.Categorical.from_codes(codes, dtype=dtype)
        return frame


def grid_steps(axes: Sequence[Axis]) -> np.ndarray:
    """The raw steps that a feature takes, or that the two features of a pair share."""
    if any(axis.is_count for axis in axes):
        return np.ones(1)
    width, bulk = min(axis.high - axis.low for axis in axes), min(axis.bulk for axis in axes)
    steps = [width / 1000, width / 100, width / 10]
    if bulk < width / 10:
        # Under a long tail, even the least of those steps would leap over most of the data.
        steps += [bulk / 100, bulk / 10]
    return np.unique([_rounded(step, axes) for step in steps if step > 0])


def row_step(axes: Sequence[Axis]) -> float:
    """The one step that each real row takes: small, but enough to matter to a person."""
    bulk = min(axis.bulk for axis in axes)
    return 1.0 if any(axis.is_count for axis in axes) or not bulk else _rounded(bulk / 10, axes)


def _rounded(step: float, axes: Sequence[Axis]) -> float:
    """To one digit, which keeps counterexamples readable; and whole where the values are."""
    step = float(f"{step:.0e}")
    return max(step, 1.0) if any(axis.whole for axis in axes) else step


def _spread_points(values: np.ndarray, low: float, high: float) -> tuple[np.ndarray, float]:
    shares = [0.05, 0.95, *np.linspace(0, 1, POINTS)]
    quantiles = np.quantile(values, shares, method="nearest")
    points = np.concatenate([np.linspace(low, high, POINTS), quantiles])
    return points, float(quantiles[1] - quantiles[0]) or high - low
