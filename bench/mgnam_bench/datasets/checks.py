"""What is checked before any training. Errors stop a study; warnings go with its results."""

import math

import numpy as np

from mgnam.errors import InputError
from mgnam.model.losses import loss_named
from mgnam_bench.datasets import suspicions
from mgnam_bench.datasets.dataset import Dataset
from mgnam_bench.datasets.proxies import group_problem
from mgnam_bench.spinner import working

FEWEST_PER_CLASS = 2  # on each side of a split
FEWEST_ROWS = 4  # on each side of a regression's split


@working("Checking the table")
def check_dataset(dataset: Dataset, test_size: float) -> list[str]:
    """The warnings about a dataset. Raises `InputError` if no study could use it."""
    if dataset.split_values is not None and dataset.split_kind == "fixed":
        test_size = float(dataset.split_values.mean())
    problem = (
        _target_problem(dataset)
        or _split_problem(dataset)
        or _size_problem(dataset, test_size)
        or group_problem(dataset)
    )
    if problem:
        raise InputError(f"Dataset {dataset.name!r}: {problem}")
    return [*dataset.warnings, *suspicions.about(dataset, test_size)]


def _classes(dataset: Dataset) -> dict[str, np.ndarray]:
    """The rows that each side of a split needs some of, by what a message calls them."""
    if not loss_named(dataset.loss).classifies:
        return {"rows": np.ones(len(dataset.y), dtype=bool)}
    subject = f"rows where {dataset.target!r} is"
    return {
        f"{subject} {dataset.positive!r}": dataset.y == 1,
        f"{subject} not {dataset.positive!r}": dataset.y == 0,
    }


def _target_problem(dataset: Dataset) -> str | None:
    if len(np.unique(dataset.y)) < 2:
        return f"The target {dataset.target!r} has only one value, so there is nothing to learn."
    for name, rows in _classes(dataset).items():
        if dataset.weights is not None and not dataset.weights[rows].any():
            return f"All {name} have the `weight` 0."
    return None


def _split_problem(dataset: Dataset) -> str | None:
    if dataset.split_values is None:
        return None
    part = {"group": "group of `split_by_group`", "time": "time of `split_by_time`"}.get(
        dataset.split_kind, "of the files `path` and `test_path`"
    )
    for name, rows in _classes(dataset).items():
        if len(np.unique(dataset.split_values[rows])) < 2:
            return f"All {name} lie in one {part}, but training and testing each need some."
    return None


def _size_problem(dataset: Dataset, test_size: float) -> str | None:
    fewest = FEWEST_PER_CLASS if loss_named(dataset.loss).classifies else FEWEST_ROWS
    needed = math.ceil(fewest / min(test_size, 1 - test_size) - 1e-9)
    if dataset.split_kind == "fixed":  # The two files are the split.
        needed = 2 * fewest
    for name, rows in _classes(dataset).items():
        if rows.sum() < needed:
            return (
                f"Too few rows to split: a test share of {test_size:.3g} needs at least {needed} "
                f"{name}, and the table has {rows.sum()}."
            )
    return None
