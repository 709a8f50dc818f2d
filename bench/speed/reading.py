"""Reading and writing a user's CSV: `predict` on a million rows, and `check` on larger tables."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from mgnam_bench import fit_model
from mgnam_bench.datasets.checks import check_dataset
from mgnam_bench.datasets.load import load_dataset
from mgnam_bench.study.spec import DatasetSpec

from .common import CHECK_ONLY, Benchmark, cpu_ratio
from .processes import command, script

ROWS = 2_000 if CHECK_ONLY else 1_000_000
PANDAS = "import pandas; pandas.read_csv('new.csv').to_csv('copy.csv')"


def table(rows: int, columns: int) -> pd.DataFrame:
    """Fractions, counts and categories, a target `y`, and a group `sex`."""
    random = np.random.default_rng(0)
    kinds = (
        lambda: random.normal(size=rows).round(4),
        lambda: random.poisson(2, rows),
        lambda: random.lognormal(8, 1, rows).round(2),
        lambda: random.poisson(0.3, rows),
        lambda: random.choice(["north", "south", "east", "west"], rows),
    )
    X = pd.DataFrame({f"x{at}": kinds[at % len(kinds)]() for at in range(columns)})
    y = X["x0"] + X["x1"] / 2 - 2 + random.logistic(size=rows) > 0
    return X.assign(y=y.astype(int), sex=random.choice(["female", "male"], rows))


class PredictFile(Benchmark):
    def setup_cache(self) -> tuple[float, float, float]:
        with tempfile.TemporaryDirectory() as home:
            rows = table(ROWS, 10)
            rows.to_csv(Path(home, "new.csv"), index=False)
            rows[:8_000].to_csv(Path(home, "old.csv"), index=False)
            (study := Path(home, "s.toml")).write_text("[datasets.t]\npath='old.csv'\ntarget='y'")
            fit_model(study, "mgnam-adaptive", Path(home, "model"))
            cost = command("predict model new.csv --out out.csv", home)
            return *cost, script(PANDAS, folder=home).seconds

    def track_seconds(self, measured: tuple[float, float, float]) -> float:
        return measured[0]

    def track_memory(self, measured: tuple[float, float, float]) -> float:
        return measured[1]

    def track_time_against_pandas(self, measured: tuple[float, float, float]) -> float:
        """Against reading the file and writing it again, with no model."""
        return measured[0] / measured[2]

    track_seconds.unit = "seconds"
    track_memory.unit = "MB"
    track_time_against_pandas.unit = "ratio"


class Check(Benchmark):
    param_names = ("tenfold",)
    params = (["rows", "columns"],)

    def track_growth(self, tenfold: str) -> float:
        """The time for ten times the rows or the columns, over that for 20,000 by 20."""
        rows, columns = (200, 5) if CHECK_ONLY else (20_000, 20)
        larger = (10 * rows, columns) if tenfold == "rows" else (rows, 10 * columns)
        with tempfile.TemporaryDirectory() as home:
            table(rows, columns).to_csv(Path(home, "usual.csv"), index=False)
            table(*larger).to_csv(Path(home, "larger.csv"), index=False)

            def check(name: str) -> None:
                spec = DatasetSpec(path=name, target="y", fairness={"groups": {"sex": "male"}})
                check_dataset(load_dataset("t", spec, Path(home)), 0.25)

            return cpu_ratio(lambda: check("larger.csv"), lambda: check("usual.csv"), rounds=2)

    track_growth.unit = "ratio"
