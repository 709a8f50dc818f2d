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
    rng = np.random.RandomState(seed)
    for _ in range(GROUP_DRAWS if dataset.split_kind == "group" else 1):
        is_test = _test_rows(dataset, test_size, rng)
        if not (problem := _problem(dataset, is_test)):
            return Split(np.packbits(is_test).tobytes(), len(is_test))
    copies = "" if dataset.splitter.copies is None else ", once copies of a row are kept together"
    raise InputError(
        f"The {dataset.split_kind} split of {dataset.name!r} leaves {problem}{copies}. "
        "Change `test_size`, or split another way."
    )


def _test_rows(dataset: Dataset, test_size: float, rng: np.random.RandomState) -> np.ndarray:
    if dataset.split_kind == "fixed":
        # A test row that copies a training row joins it.
        return np.asarray(dataset.splitter.times) == 1
    is_test = np.zeros(len(dataset.y), dtype=bool)
    is_test[dataset.splitter.holdout(test_size, rng)[1]] = True
    return is_test


def _problem(dataset: Dataset, is_test: np.ndarray) -> str:
    for part, y in (("training", dataset.y[~is_test]), ("test", dataset.y[is_test])):
        if not y.size:
            return f"no {part} rows"
        if loss_named(dataset.loss).classifies and y.min() == y.max():
            return f"only one class in the {part} rows"
    if loss_named(dataset.loss).link == "log" and not dataset.y[~is_test].any():
        return "only zeros as the training rows' target"
    return ""
