"""Columns of new rows that no longer mean what they did in training."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from mgnam.schema.columns import ColumnSchema
from mgnam.schema.features import ordinary
from mgnam.schema.numbers import unit
from mgnam.schema.text import example, is_text, quoted
from mgnam_bench.model_folder.manifest import Manifest

ENOUGH_ROWS = 20  # to judge a column as a whole
TIMES = 10  # a value this many times the largest in training is far out
UNSEEN_SHARE = 0.8
LEAST_FACTOR = 5  # between two units, as months and years are 12 apart
_SHAPE = (0.1, 0.25, 0.5, 0.75, 0.9)  # quantiles, which a new unit multiplies alike
_SAME_SHAPE = 1.6  # the most by which their factors may differ
_SAMPLE = 2_000  # values from each chunk


def largest_expected(manifest: Manifest, name: str) -> float:
    return TIMES * _training_sizes(manifest, name).max(initial=0) or np.inf


class ColumnWatch:
    """Follows one feature through the chunks of a table."""

    def __init__(self, manifest: Manifest, feature: ColumnSchema, *, from_file: bool) -> None:
        self._manifest, self._feature, self._from_file = manifest, feature, from_file
        self._rows = self._filled = self._unseen_rows = 0
        self._unseen: set[str] = set()
        self._sizes: list[np.ndarray] = []
        self._sign: str | None = None

    def add(self, column: pd.Series, cells: pd.Series) -> None:
        """`column` was read from `cells`."""
        self._rows += len(column)
        self._filled += int(column.count())
        if (levels := self._feature.levels) is not None:
            self._unseen_rows += int((column.array.codes >= len(levels)).sum())
            self._unseen.update(column.cat.categories[len(levels) :][:ENOUGH_ROWS])
            return
        sizes = np.abs(ordinary(column.to_numpy(), tuple(self._feature.special_values)))
        if (counts := sizes > 0).any():  # 0 has no unit
            sample = sizes[:: np.count_nonzero(counts) // _SAMPLE + 1]
            self._sizes.append(sample[sample > 0])
            self._sign = self._sign or self._other_sign(cells, sizes, counts)

    @property
    def change(self) -> str | None:
        """What has happened to the column, if anything."""
        return self._sign or next(self._changes_of_the_whole(), None)

    def _other_sign(self, cells: pd.Series, sizes: np.ndarray, counts: np.ndarray) -> str | None:
        before, now = self._feature.unit, unit(cells)
        # An amount that has only lost its currency's sign is the same amount.
        if before in (None, now) or (not now and before != "%"):
            return None
        if not self._from_file and not is_text(cells):  # A frame holds 12% as 0.12.
            counts = counts & (sizes > largest_expected(self._manifest, self._feature.name))
            if not counts.any():
                return None
        reading = " (12% is read as 0.12, and 12 as 12)" if "%" in (before, now) else ""
        return (
            f"is written {_with(now)}, and was {_with(before)} in training{reading}: "
            f"it has {example(cells[counts])}"
        )

    def _changes_of_the_whole(self) -> Iterator[str]:
        manifest, name = self._manifest, self._feature.name
        is_empty = self._rows >= ENOUGH_ROWS and not self._filled
        if is_empty and self._from_file and name not in manifest.had_missing:
            yield "is missing in every row, and never was in training"
        is_new = self._unseen_rows >= max(ENOUGH_ROWS, UNSEEN_SHARE * self._filled)
        if is_new and len(self._unseen) > 1:
            yield (
                f"holds {quoted(sorted(self._unseen), 3)} in {self._unseen_rows:,} rows, where "
                f"training had {quoted(self._feature.levels or (), 3)}"
            )
        if self._sizes:
            before, now = _training_sizes(manifest, name), np.concatenate(self._sizes)
            factor = _rescaling(before, now)
            stated = max(map(abs, manifest.constraints["bounds"].get(name, [0])))
            if factor and not (factor > 1 and stated > before.max() and stated >= now.max()):
                size = f"{factor:,.0f} times" if factor > 1 else f"1/{1 / factor:,.0f} of"
                yield f"is about {size} what it was in training, as if its unit had changed"


def refusal(changes: dict[str, str], accepted: Collection[str], *, from_file: bool) -> str | None:
    """The message for those changes that nobody has said are meant."""
    if not (names := [name for name in changes if name not in accepted]):
        return None
    way = (
        "pass " + " ".join(f"--accept-change {name!r}" for name in names)
        if from_file
        else f"use model.accept_changes({', '.join(map(repr, names))})"
    )
    found = " ".join(f"{name!r} {changes[name]}." for name in names)
    return f"{found} Write it as the training table did. To score it as it stands, {way}."


def _rescaling(before: np.ndarray, now: np.ndarray) -> float | None:
    """The factor between two samples of sizes, if they are far apart and yet of one shape."""
    if len(now) < ENOUGH_ROWS or len(before) < 2 * len(_SHAPE):
        return None
    old, new = np.log(np.quantile(before, _SHAPE)), np.log(np.quantile(now, _SHAPE))
    shift = float(np.median(new - old))
    if abs(shift) < np.log(LEAST_FACTOR):
        return None
    allowed = np.log(_SAME_SHAPE)
    if np.mean((now < before.min()) | (now > before.max())) > 0.5:
        allowed = np.ptp(old) / 2 + 0.1  # Beyond all that training had, a rough likeness will do.
    return float(np.exp(shift)) if np.ptp(new - old) <= allowed else None


def _training_sizes(manifest: Manifest, name: str) -> np.ndarray:
    """The sizes of the feature's percentiles, without the zeros."""
    sizes = np.abs(manifest.baseline.features[name].quantiles if manifest.baseline else [])
    return sizes[sizes > 0]


def _with(sign: str | None) -> str:
    return f"with {sign}" if sign else "bare"
