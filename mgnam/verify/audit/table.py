"""The audited features: as numbers to step, and in the form in which the model takes them."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mgnam.constraints import Bounds, Constraints
from mgnam.errors import InputError
from mgnam.schema.reading import frame_of, with_text_labels
from mgnam.schema.special import SpecialValues, codes_by_feature, is_special, without_codes
from mgnam.verify.audit.axes import Axis


@dataclass(frozen=True)
class Points:
    """The rows of `frame` at `positions`, with a row of `values` in each of the columns `names`."""

    frame: pd.DataFrame
    positions: np.ndarray
    names: Sequence[str]
    values: np.ndarray

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, chosen: np.ndarray | list[int]) -> Points:
        return replace(self, positions=self.positions[chosen], values=self.values[:, chosen])


class Table:
    """`frame` has text for names, and 64-bit numbers in its monotone columns.

    So no step overflows or is rounded, and an ordered category is a count of its ranks.
    """

    def __init__(self, X: Any, constraints: Constraints, special_values: SpecialValues) -> None:
        self._given, frame = X, frame_of(X)
        self._labels = frame.columns
        frame = with_text_labels(frame)
        self._codes = codes_by_feature(special_values, frame)
        signs = constraints.signs
        self._ordered = {
            name: dtype
            for name, dtype in frame.dtypes.items()
            if name in signs and getattr(dtype, "ordered", False)
        }
        frame = self._coded(frame, signs)
        self.constraints = constraints.bounded_by(without_codes(frame, self._codes))
        self.axes = {
            name: Axis.of(
                frame[name],
                sign,
                self.constraints.bounds[name],
                self._codes.get(name, ()),
                divisible=name not in self._ordered,
            )
            for name, sign in signs.items()
        }
        self.frame = self._widened(frame)

    def like_frame(self, rows: Any) -> pd.DataFrame:
        rows = frame_of(rows)
        if absent := [label for label in self._labels if label not in rows.columns]:
            raise InputError(f"`rows` lacks the column {absent[0]!r}.")
        return self._widened(self._coded(with_text_labels(rows[self._labels]), self.axes))

    def inside(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows that lie in the domain."""
        outside = [self._outside(rows[name]) for name in self.constraints.bounds]
        return rows[~np.any(outside, axis=0)] if outside else rows

    def contexts(self, members: Sequence[str], most: int, rng: np.random.Generator) -> pd.DataFrame:
        """Rows that differ outside a group, moved into the domain.

        Up to half are picked to show each column's missing values and each of its codes.
        """
        others, chosen = self.frame.drop(columns=list(members)), np.zeros(1, dtype=int)
        if not others.columns.empty:
            rare = [*others.isna().to_numpy().T]
            for name in others.columns.intersection(list(self._codes)):
                rare += [is_special(others[name].to_numpy(), [code]) for code in self._codes[name]]
            shown = [rng.choice(np.flatnonzero(rows)) for rows in rare if rows.any()]
            first = rng.permutation(np.array(shown, dtype=int))[: most // 2]
            order = np.concatenate([first, rng.permutation(len(others))])
            for candidates in (order[: 8 * most], order):  # a small sample nearly always suffices
                chosen = candidates[~others.take(candidates).duplicated().to_numpy()]
                if len(chosen) >= most:
                    break
        rows = self.frame.take(chosen[:most]).reset_index(drop=True)
        bounds: Bounds = self.constraints.bounds
        for name in others.columns.intersection(list(bounds)):
            if (outside := self._outside(rows[name])).any():
                rows[name] = rows[name].clip(*bounds[name]).where(outside, rows[name])
        return rows

    def for_model(self, points: Points) -> Any:
        """As the kind of table that the audit was given, under its own column labels."""
        frame, given = self._filled_in(points).set_axis(self._labels, axis=1), self._given
        if isinstance(given, pd.DataFrame):
            return frame
        library = type(given).__module__.partition(".")[0]
        if library == "polars":
            return sys.modules[library].from_pandas(frame)
        if library == "pyarrow":
            return sys.modules[library].Table.from_pandas(frame)
        return frame.to_numpy()

    def records(self, singles: Sequence[Points]) -> list[dict[str, Any]]:
        """Single points of one frame, each as a value by feature."""
        if not singles:
            return []
        frame = singles[0].frame
        positions = np.concatenate([point.positions for point in singles])
        names = list(dict.fromkeys(name for point in singles for name in point.names))
        row = {name: at for at, name in enumerate(names)}
        values = frame[names].take(positions).to_numpy(dtype=float, copy=True)
        for own, point in zip(values, singles, strict=True):
            own[[row[name] for name in point.names]] = point.values[:, 0]
        return self._filled_in(Points(frame, positions, names, values.T)).to_dict("records")

    def _filled_in(self, points: Points) -> pd.DataFrame:
        """Column by column, as models read them."""
        changed = dict(zip(points.names, np.ascontiguousarray(points.values), strict=True))
        columns = {}
        for name, column in points.frame.items():
            if name not in changed:
                own = column.array.take(points.positions)
                columns[name] = pd.Series(own, dtype=object) if column.dtype == object else own
            elif column.dtype.kind == "i" and (np.rint(changed[name]) == changed[name]).all():
                columns[name] = changed[name].astype(np.int64)
            else:
                columns[name] = changed[name]
        frame = pd.DataFrame(columns, copy=False)
        for name, dtype in self._ordered.items():
            ranks = frame[name].clip(0, len(dtype.categories) - 1).fillna(-1).astype(int)
            frame[name] = pd.Categorical.from_codes(ranks, dtype=dtype)
        return frame

    def _coded(self, frame: pd.DataFrame, monotone: Mapping[str, object]) -> pd.DataFrame:
        frame = frame.copy(deep=False)
        for name, dtype in self._ordered.items():
            ranks = dtype.categories.get_indexer(frame[name])
            frame[name] = np.where(ranks < 0, np.nan, ranks)
        for name in monotone.keys() & self._codes.keys():
            if (narrow := frame[name].to_numpy()).dtype == np.float32:  # which rounds a code
                found = [is_special(narrow, [code]) for code in self._codes[name]]
                frame[name] = np.select(found, self._codes[name], narrow.astype(np.float64))
        return frame

    def _widened(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Integers stay integers."""
        integers = {
            name
            for name, axis in self.axes.items()
            if axis.whole and frame[name].dtype.kind != "f" and not frame[name].hasnans
        }
        types = {name: "int64" if name in integers else "float64" for name in self.axes}
        changed = {name: dtype for name, dtype in types.items() if frame[name].dtype != dtype}
        frame = frame.astype(changed) if changed else frame
        return frame.copy()  # which gathers the columns into blocks

    def _outside(self, column: pd.Series) -> np.ndarray:
        name = str(column.name)
        values, (low, high) = column.to_numpy(float, na_value=np.nan), self.constraints.bounds[name]
        outside = (values < low) | (values > high)
        return outside & ~is_special(column.to_numpy(), self._codes.get(name, ()))
