"""The training and test rows of each repeat, shared by every method."""

from dataclasses import dataclass

import numpy as np

from mgnam.errors import InputError
from mgnam.model.losses import loss_named
from mgnam_bench.datasets.dataset import Dataset

GROUP_DRAWS = 100


@dataclass(frozen=True)
class Split:
    """A bit for each row, set where it is a test row. A study may hold thousands of these."""

    bits: bytes
    rows: int

    @property
    def is_test(self) -> np.ndarray:
        return np.unpackbits(np.frombuffer(self.bits, np.uint8), count=self.rows).astype(bool)


def repeat_seed(study_seed: int, repeat: int) -> int:
    """Unrelated across studies' seeds, and small enough for every library."""
    return int(np.random.SeedSequence([study_seed, repeat]).generate_state(1)[0] >> 2)


def draw_split(dataset: Dataset, test_size: float, seed: int) -> Split:
    # NumPy never changes this generator's stream, so runs stay comparable across upgrades.
    rng = np.random.RandomState(seed)
    for _ in range(GROUP_DRAWS if dataset.split_kind == "group" else 1):
        is_test = _test_rows(dataset, test_size, rng)
        if not (problem := _problem(dataset, is_test)):
            return Split(np.packbits(is_test).tobytes(), len(is_test))
    raise InputError(
        f"The {dataset.split_kind} split of {dataset.name!r} leaves {problem}. "
        "Change `test_size`, or split another way."
    )


def _test_rows(dataset: Dataset, test_size: float, rng: np.random.RandomState) -> np.ndarray:
    if dataset.split_values is None:
        strata = dataset.y if loss_named(dataset.loss).classifies else np.zeros(len(dataset.y))
        return _stratified(strata, test_size, rng)
    if dataset.split_kind == "fixed":
        return dataset.split_values == 1
    blocks, ranks = np.unique(dataset.split_values, return_inverse=True)
    if dataset.split_kind == "group":
        ranks = rng.permutation(len(blocks))[ranks]
    return _last_blocks(ranks, test_size)


def _stratified(strata: np.ndarray, test_size: float, rng: np.random.RandomState) -> np.ndarray:
    is_test = np.zeros(len(strata), dtype=bool)
    for stratum in np.unique(strata):
        rows = rng.permutation(np.flatnonzero(strata == stratum))
        is_test[rows[: np.clip(round(test_size * len(rows)), 1, len(rows) - 1)]] = True
    return is_test


def _last_blocks(ranks: np.ndarray, test_size: float) -> np.ndarray:
    """Cut between two ranks, where the rows above come nearest to the wanted share."""
    share_above = 1 - np.cumsum(np.bincount(ranks))[:-1] / len(ranks)
    return ranks > (np.abs(share_above - test_size).argmin() if share_above.size else 0)


def _problem(dataset: Dataset, is_test: np.ndarray) -> str:
    for part, y in (("training", dataset.y[~is_test]), ("test", dataset.y[is_test])):
        if not y.size:
            return f"no {part} rows"
        if loss_named(dataset.loss).classifies and y.min() == y.max():
            return f"only one class in the {part} rows"
    if loss_named(dataset.loss).link == "log" and not dataset.y[~is_test].any():
        return "only zeros as the training rows' target"
    return ""
