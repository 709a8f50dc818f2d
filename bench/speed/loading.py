"""What it costs a new process to load a saved MGNAM and score one row."""

import subprocess
import sys
import tempfile
from pathlib import Path

from .common import Benchmark, fit_mgnam, split

# Prints its CPU seconds and its memory in MB.
SCORE_A_ROW = """
import sys, time
import pandas, psutil
import mgnam

mgnam.load(sys.argv[1] + "/model.json").predict_proba(pandas.read_csv(sys.argv[1] + "/row.csv"))
print(time.process_time(), psutil.Process().memory_info().rss / 1e6)
"""


class NewProcess(Benchmark):
    def setup(self) -> None:
        training, X, _ = split()
        with tempfile.TemporaryDirectory() as folder:
            fit_mgnam(training).save(Path(folder, "model.json"))
            X[:1].to_csv(Path(folder, "row.csv"))
            command = [sys.executable, "-c", SCORE_A_ROW, folder]
            runs = [subprocess.check_output(command).split() for _ in range(3)]
        self.seconds, self.megabytes = min(tuple(map(float, run)) for run in runs)

    def track_seconds(self) -> float:
        return self.seconds

    def track_memory(self) -> float:
        return self.megabytes

    track_seconds.unit = "seconds"
    track_memory.unit = "MB"
