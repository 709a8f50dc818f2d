"""Reading and checking a wide table, all of whose features form one chain."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from mgnam_bench.datasets.checks import check_dataset
from mgnam_bench.datasets.load import load_dataset
from mgnam_bench.study.spec import ConstraintsSpec, DatasetSpec

from .common import CHECK_ONLY, Benchmark, cpu_ratio

ROWS, NARROW = (100, 5) if CHECK_ONLY else (1_000, 200)


def _saved(folder: Path, columns: int) -> DatasetSpec:
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.poisson(1, (ROWS, columns))).add_prefix("count_")
    y = X["count_0"] + random.normal(size=ROWS) > 1
    X.assign(y=y).to_csv(file := folder / f"{columns}.csv", index=False)
    return DatasetSpec(path=file, target="y", constraints=ConstraintsSpec(strong=[list(X)]))


def _check(spec: DatasetSpec) -> None:
    check_dataset(load_dataset("wide", spec, Path()), test_size=0.25)


class WideTable(Benchmark):
    def setup(self) -> None:
        self.folder = TemporaryDirectory()
        self.narrow, self.wide = (_saved(Path(self.folder.name), n) for n in (NARROW, 10 * NARROW))

    def teardown(self) -> None:
        self.folder.cleanup()

    def time_check(self) -> None:
        _check(self.narrow)

    def track_cost_of_ten_times_the_columns(self) -> float:
        return cpu_ratio(partial(_check, self.wide), partial(_check, self.narrow), rounds=1)

    track_cost_of_ten_times_the_columns.unit = "times the time"
