"""What it costs a new process to load a saved MGNAM and score one row."""

import tempfile
from pathlib import Path

from .common import Benchmark, fit_mgnam, split
from .processes import script

SCORE_A_ROW = """
import pandas, mgnam
mgnam.load("model.json").predict_proba(pandas.read_csv("row.csv"))
"""


class NewProcess(Benchmark):
    def setup(self) -> None:
        training, X, _ = split()
        with tempfile.TemporaryDirectory() as folder:
            fit_mgnam(training).save(Path(folder, "model.json"))
            X[:1].to_csv(Path(folder, "row.csv"))
            self.seconds, self.megabytes = min(script(SCORE_A_ROW, folder=folder) for _ in range(3))

    def track_seconds(self) -> float:
        return self.seconds

    def track_memory(self) -> float:
        return self.megabytes

    track_seconds.unit = "seconds"
    track_memory.unit = "MB"
