"""A checked table, ready to split and train on."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from mgnam.constraints import Constraints
from mgnam.errors import InputError
from mgnam_adapters.contract import Task, Training
from mgnam_bench.tables.schema import TableSchema

SplitKind = Literal["random", "group", "time", "fixed"]


class DatasetUnavailable(InputError):
    """A built-in dataset cannot be had. The message names the file and where to put it."""


@dataclass(frozen=True)
class Dataset:
    name: str
    task: Task
    X: pd.DataFrame  # float64 and category columns, rows numbered from 0
    y: np.ndarray  # float64; 0 or 1 for classification
    constraints: Constraints  # bounded by the whole table
    target: str
    positive: str | None = None  # the label coded as 1
    weights: np.ndarray | None = None

    groups: pd.DataFrame = field(default_factory=pd.DataFrame)  # text; missing where unknown
    references: dict[str, str] = field(default_factory=dict)  # by column of `groups`
    favorable: Literal[0, 1] = 0
    threshold: float | Literal["base-rate"] = 0.5

    split_kind: SplitKind = "random"
    # Per row: its group's number, its time's rank (equal times share one), or 1 in the test file.
    split_values: np.ndarray | None = None

    notes: tuple[str, ...] = ()  # credit and caveats that a reader of the results must see
    warnings: tuple[str, ...] = ()  # what loading left out; `check_dataset` passes them on
    schema: TableSchema = field(default_factory=TableSchema)  # to read new rows as these were

    def training(self, rows: np.ndarray | slice, seed: int, threads: int = 1) -> Training:
        """What a method may see of these rows."""
        return Training(
            X=self.X.iloc[rows].reset_index(drop=True),
            y=self.y[rows],
            constraints=self.constraints,
            task=self.task,
            weights=None if self.weights is None else self.weights[rows],
            seed=seed,
            threads=threads,
        )
