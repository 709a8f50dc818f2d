"""Training rows, checked."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mgnam.constraints import Constraints
from mgnam.errors import InputError, did_you_mean
from mgnam.folds import Splitter
from mgnam.model.inputs import Distribution
from mgnam.model.losses import Loss
from mgnam.schema.features import Columns, Feature, ordinary, take
from mgnam.schema.frames import aligned
from mgnam.schema.reading import NUMBERS, as_frame, has_names, labels_of
from mgnam.schema.special import SpecialValues, codes_by_feature
from mgnam.training import targets
from mgnam.training.features import describe
from mgnam.training.labels import refuse_reversed_labels
from mgnam.training.threads import in_parallel

_BY_ROW = ("y", "weights", "sample_weights", "repeats", "exposure", "offset", "groups", "times")


@dataclass(frozen=True, kw_only=True)
class Rows(targets.Target):
    features: tuple[Feature, ...]
    columns: Columns
    loss: Loss
    groups: np.ndarray | None = None  # validation keeps a group's rows together
    times: np.ndarray | None = None  # and takes the latest rows

    @classmethod
    def of(
        cls,
        X: Any,
        y: Any,
        sample_weight: Any,
        constraints: Constraints,
        loss: Loss,
        *,
        positive: Any = None,
        exposure: Any = None,
        offset: Any = None,
        special_values: SpecialValues = None,
        groups: Any = None,
        times: Any = None,
    ) -> Rows:
        """Check a user's input. Rows without weight or exposure are left out."""
        X, y, sample_weight, exposure, offset, groups, times = aligned(
            X=X,
            y=y,
            sample_weight=sample_weight,
            exposure=exposure,
            offset=offset,
            groups=groups,
            times=times,
        )
        frame = as_frame(X)
        _refuse_labels_as_names(X, frame, constraints.signs)
        target = targets.checked(y, sample_weight, exposure, positive, loss, len(frame))
        if offset is not None:
            target = targets.beside_offset(target, offset, loss)
        groups = targets.marks(groups, "groups", len(frame))
        times = targets.marks(times, "times", len(frame))
        rows = cls(features=(), columns={}, loss=loss, groups=groups, times=times, **vars(target))
        if (weights := target.weights) is not None and not weights.all():
            frame, rows = frame[weights > 0], rows.subset(weights > 0)
        codes = {} if special_values is None else codes_by_feature(special_values, _typed(frame))
        monotone, table = constraints.signs, dict(frame.items())

        def described(name: str) -> tuple[Feature, np.ndarray, Distribution]:
            return describe(table[name], name in monotone, codes.get(name, ()), rows.weights)

        features, values, seen = zip(*in_parallel(described, list(table)), strict=True)
        rows = replace(rows, features=features, columns=dict(zip(frame, values, strict=True)))
        vars(rows)["distributions"] = dict(zip(frame, seen, strict=True))  # spares a second sort
        if rows.classes is not None and positive is None:
            signs = {name: sign for name, sign in monotone.items() if name in rows.columns}
            refuse_reversed_labels(rows.classes, rows.y, rows.ordinary, rows.shares, signs)
        return rows

    def require(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.columns:
                raise InputError(f"{name!r} is not a feature.{did_you_mean(name, self.columns)}")

    def subset(self, rows: np.ndarray) -> Rows:
        stated = (name for name in _BY_ROW if getattr(self, name) is not None)
        taken = {name: getattr(self, name)[rows] for name in stated}
        return replace(self, columns=take(self.columns, rows), **taken)

    def part(self, rows: np.ndarray) -> Rows:
        """A `subset` whose features are scaled as in all rows, so that fits to several add up."""
        part = self.subset(rows)
        vars(part)["distributions"] = self.distributions
        return part

    def with_offset(self, scores: np.ndarray) -> np.ndarray:
        return scores if self.offset is None else scores + self.offset

    def bounding(self, constraints: Constraints) -> Constraints:
        """Check the constraints, and take each unstated bound from a range or from all levels."""
        ranks = {f.name: (f.low, f.high) for f in self.features if f.ranked}
        stated = constraints.with_bounds(ranks | constraints.bounds)
        ends = [(np.fmin.reduce(x), np.fmax.reduce(x)) for x in self.ordinary.values()]
        return stated.bounded_by(pd.DataFrame(np.transpose(ends), columns=list(self.columns)))

    @cached_property
    def splitter(self) -> Splitter:
        """It also knows which rows are copies of one another."""
        return Splitter.of(
            self.columns.values(),
            self.y,
            self.loss.classifies,
            groups=self.groups,
            times=self.times,
        )

    @cached_property
    def count(self) -> float:
        """The observations in all, which measures the evidence whatever the weights' scale."""
        return len(self.y) if self.repeats is None else float(self.repeats.sum())

    @cached_property
    def shares(self) -> np.ndarray:
        """The weights, scaled to sum to 1."""
        weights = np.ones(len(self.y)) if self.weights is None else self.weights
        return weights / weights.sum()

    @cached_property
    def ordinary(self) -> Columns:
        """The columns with their special values as missing ones."""
        return {f.name: ordinary(self.columns[f.name], f.special) for f in self.features}

    @cached_property
    def distributions(self) -> dict[str, Distribution]:
        found = in_parallel(lambda x: Distribution.of(x, self.weights), [*self.ordinary.values()])
        return dict(zip(self.ordinary, found, strict=True))


def _typed(frame: pd.DataFrame) -> pd.DataFrame:
    """An empty frame in which numbers held as objects have the type of numbers."""
    kinds = {name: pd.api.types.infer_dtype(frame[name]) for name in frame.columns}
    numbers = [name for name, kind in kinds.items() if kind in NUMBERS and kind != "boolean"]
    return frame[:0].astype(dict.fromkeys(numbers, float))


def _refuse_labels_as_names(X: Any, frame: pd.DataFrame, names: Iterable[str]) -> None:
    labels = () if has_names(X) else labels_of(X) or ()
    for name in names:
        if name in labels and name not in frame.columns:
            raise InputError(
                f"A constraint names {name!r}, but some column labels of X are not text, so its "
                "features are called x0, x1 and so on. Pass X.rename(columns=str)."
            )
