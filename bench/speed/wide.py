"""From a table of 1,500 rows by 200 columns, with a chain of 20, to a document and to SQL."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from mgnam import Constraints, MGNAMClassifier

from .common import CHECK_ONLY, Benchmark, cpu_seconds
from .processes import Cost, command, script

ROWS, COLUMNS, CHAIN = (200, 4, 2) if CHECK_ONLY else (1_500, 200, 20)
COUNTS = [f"count_{at}" for at in range(CHAIN)]
STUDY = f"""
[datasets.t]
path = "t.csv"
target = "y"
fairness.favorable = 0
constraints.strong = [{COUNTS}]
"""
FIT = f"""
import pandas, mgnam
X = pandas.read_csv("t.csv")
y = X.pop("y")
mgnam.MGNAMClassifier(mgnam.Constraints(strong=[{COUNTS}]), structure="adaptive").fit(X, y)
"""
COMMANDS = {
    "fit": "fit study.toml --method mgnam-adaptive --out model",
    "document": "document model --out model.html",
    "export": "export model --to sql --dialect sqlite --table t --out model.sql",
}
Costs = dict[str, Cost]


def table() -> tuple[pd.DataFrame, pd.Series]:
    random = np.random.default_rng(0)
    counts = pd.DataFrame(random.poisson(0.6, (ROWS, CHAIN)), columns=COUNTS)
    amounts = pd.DataFrame(random.normal(size=(ROWS, COLUMNS - CHAIN)).round(4))
    risk = np.log1p(counts @ np.linspace(1, 0.1, CHAIN))
    risk = 1.5 * (risk - risk.mean()) / risk.std()
    risk += np.tanh(amounts) @ random.normal(0, 0.2, COLUMNS - CHAIN)
    return counts.join(amounts.add_prefix("amount_")), 1 * (risk + random.logistic(size=ROWS) > 0)


class WideCommands(Benchmark):
    def setup_cache(self) -> Costs:
        X, y = table()
        model = MGNAMClassifier(Constraints(strong=[COUNTS]), structure="adaptive")
        costs = {"estimator": Cost(cpu_seconds(lambda: model.fit(X, y), 2), np.nan)}
        with tempfile.TemporaryDirectory() as home:
            X.assign(y=y).to_csv(Path(home, "t.csv"), index=False)
            Path(home, "study.toml").write_text(STUDY)
            costs["script"] = script(FIT, folder=home)
            return costs | {name: command(line, home) for name, line in COMMANDS.items()}

    def track_fit(self, costs: Costs) -> float:
        return costs["fit"].seconds

    def track_memory_of_fit(self, costs: Costs) -> float:
        return costs["fit"].megabytes

    def track_fit_against_the_estimator(self, costs: Costs) -> float:
        """With its libraries loaded."""
        return costs["fit"].seconds / costs["estimator"].seconds

    def track_fit_against_a_script(self, costs: Costs) -> float:
        """A new process that reads the table and fits the estimator."""
        return costs["fit"].seconds / costs["script"].seconds

    def track_document(self, costs: Costs) -> float:
        return costs["document"].seconds

    def track_export(self, costs: Costs) -> float:
        return costs["export"].seconds

    track_fit.unit = track_document.unit = track_export.unit = "seconds"
    track_memory_of_fit.unit = "MB"
    track_fit_against_the_estimator.unit = track_fit_against_a_script.unit = "ratio"
