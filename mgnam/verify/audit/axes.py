"""Where the audit stands along a feature."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mgnam.order import Domain
from mgnam.schema.special import is_special

MAX_COUNT_LEVELS = 50
POINTS = 17  # equispaced, and as many quantiles


@dataclass(frozen=True, kw_only=True)
class Axis(Domain):
    """A monotone feature's domain, and the points of it that the grid probe visits."""

    name: str
    points: np.ndarray
    bulk: float  # the width of the central 90% of the data
    holes: tuple[float, ...]  # the special codes that lie between its bounds
    unranked: tuple[float, ...]  # what else the data hold: NaN and special codes
    divisible: bool  # whether the model can be given a value between two whole ones

    @classmethod
    def of(
        cls,
        column: pd.Series,
        sign: int,
        bounds: tuple[float, float],
        codes: Sequence[float] = (),
        divisible: bool = True,
    ) -> "Axis":
        low, high = bounds
        values = column.to_numpy(dtype=float, na_value=np.nan)
        ordinary = ~(np.isnan(values) | is_special(values, codes))
        observed, holes = values[ordinary], tuple(code for code in codes if low <= code <= high)
        whole = low.is_integer() and high.is_integer() and (observed == np.rint(observed)).all()
        if whole and high - low < MAX_COUNT_LEVELS:
            points, bulk = np.arange(low, high + 1), high - low
        else:
            inside = observed[(low <= observed) & (observed <= high)]
            points, bulk = _spread_points(inside if inside.size else np.array(bounds), low, high)
            if whole and len(levels := pd.unique(inside)) <= MAX_COUNT_LEVELS:
                points = np.append(points, levels)  # a count with wide bounds, or with an outlier
            if whole:
                points = np.rint(np.append(points, np.add.outer(holes, [-1, 1]))).clip(low, high)
        unranked = tuple(np.unique(values[~ordinary]).tolist())
        return cls(
            low,
            high,
            sign,
            bool(whole),
            interrupted=bool(holes or unranked),
            name=str(column.name),
            points=np.setdiff1d(points, holes),
            bulk=bulk,
            holes=holes,
            unranked=unranked,
            divisible=divisible,
        )

    @property
    def is_count(self) -> bool:
        return self.whole and self.room < MAX_COUNT_LEVELS

    def starts(self, step: float) -> np.ndarray:
        """The points, and the one from which this step reaches the domain's far end."""
        near, far = (self.low, self.high)[:: self.sign]
        last = np.array([far - self.sign * step])
        if not self.low <= self.stepped(last, step) <= self.high:  # by rounding
            last = np.nextafter(last, near)
        return np.union1d(self.points, last)

    def stepped(self, values: np.ndarray, step: float | np.ndarray) -> np.ndarray:
        return values + self.sign * step

    def contains(self, values: np.ndarray) -> np.ndarray:
        inside = (self.low <= values) & (values <= self.high)
        return inside & ~is_special(values, self.holes) if self.holes else inside


def _spread_points(values: np.ndarray, low: float, high: float) -> tuple[np.ndarray, float]:
    shares = [0.05, 0.95, *np.linspace(0, 1, POINTS)]
    quantiles = np.quantile(values, shares, method="nearest")
    points = np.concatenate([np.linspace(low, high, POINTS), quantiles])
    return points, float(quantiles[1] - quantiles[0]) or high - low
