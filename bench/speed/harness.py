"""The harness, through the `mgnam` command: start-up, overhead, scaling and memory."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from .common import CHECK_ONLY, split

TRIVIAL_METHOD = """
from mgnam_adapters import Adapter, Model

class Sum(Model):
    def score(self, X):
        return X.to_numpy().sum(axis=1)

class Trivial(Adapter):
    def fit(self, training):
        return Sum()
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int  # of the command and its workers together


def mgnam(*arguments: object) -> Cost:
    command = [sys.executable, "-m", "mgnam_bench", *map(str, arguments)]
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        with suppress(psutil.TimeoutExpired):
            process.wait(timeout=0.2)
            break
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Cost(time.perf_counter() - start, peak)


class PaperStudy:
    """asv runs `setup_cache` once, in a folder that it removes, and can skip only after it."""

    timeout = 1800

    def setup(self, _: object) -> None:
        for name in ("gmsc", "compas", "heart"):
            split(name)

    def setup_cache(self) -> dict[str, Cost]:
        try:
            self.setup(None)
        except NotImplementedError:
            return {}
        study = ["demo", "--methods", "logistic", "--repeats", 1] if CHECK_ONLY else ["paper"]
        run = ["run", *study, "--jobs", 2, "--out", "study"]
        return {"run": mgnam(*run), "rerun": mgnam(*run), "report": mgnam("report", "study")}

    def track_run(self, costs: dict[str, Cost]) -> float:
        return costs["run"].seconds

    def track_memory(self, costs: dict[str, Cost]) -> float:
        return costs["run"].peak_bytes

    def track_rerun(self, costs: dict[str, Cost]) -> float:
        return costs["rerun"].seconds

    def track_report(self, costs: dict[str, Cost]) -> float:
        return costs["report"].seconds

    track_run.unit = track_rerun.unit = track_report.unit = "seconds"
    track_memory.unit = "bytes"


class Harness:
    timeout = 1800

    def setup(self) -> None:
        self.folder = Path(tempfile.mkdtemp())

    def teardown(self) -> None:
        shutil.rmtree(self.folder)

    def track_help(self) -> float:
        return min(mgnam("--help").seconds for _ in range(5))

    def track_overhead_per_trial(self) -> float:
        trials = 4 if CHECK_ONLY else 2000
        return 1000 * self._trivial(trials).seconds / trials

    def track_memory_of_ten_times_the_trials(self) -> float:
        few = 1 if CHECK_ONLY else 200
        return self._trivial(10 * few).peak_bytes / self._trivial(few).peak_bytes

    def track_throughput_of_two_workers(self) -> float:
        table, repeats = self._real_rows(copies=1), 2 if CHECK_ONLY else 20
        one, two = (self._run(table, ["lightgbm-monotone"], repeats, jobs) for jobs in (1, 2))
        return one.seconds / two.seconds

    def track_memory_of_a_million_rows(self) -> float:
        methods = ["mgnam", "lightgbm-monotone"]
        table = self._real_rows(copies=1 if CHECK_ONLY else 10)
        return self._run(table, methods, repeats=2, jobs=2, report=not CHECK_ONLY).peak_bytes

    def _trivial(self, trials: int) -> Cost:
        (self.folder / "trivial.py").write_text(TRIVIAL_METHOD)
        rng = np.random.default_rng(0)
        table = pd.DataFrame(
            rng.integers(0, 4, (200, 3)), columns=["late_90", "late_60", "late_30"]
        )
        table["y"] = rng.integers(0, 2, len(table))
        return self._run(table, ["trivial.py:Trivial"], trials, jobs=1)

    def _real_rows(self, copies: int) -> pd.DataFrame:
        """gmsc, with its other features jittered so that the copies differ."""
        training, X, y = split()
        table = pd.concat([training.X.assign(y=training.y), X.assign(y=y)] * copies)
        for name in ("utilization", "income"):
            table[name] *= np.random.default_rng(0).uniform(0.99, 1.01, len(table))
        return table

    def _run(
        self, table: pd.DataFrame, methods: list[str], repeats: int, jobs: int, report: bool = False
    ) -> Cost:
        table.to_parquet(self.folder / "table.parquet", index=False)
        settings = {"methods": methods, "repeats": repeats, "explain": report, "figures": report}
        settings |= {
            "datasets.table.path": "table.parquet",
            "datasets.table.target": "y",
            "datasets.table.constraints.strong": [["late_90", "late_60", "late_30"]],
        }
        study = self.folder / "study.toml"
        study.write_text("\n".join(f"{key} = {json.dumps(v)}" for key, v in settings.items()))
        return mgnam("run", study, "--jobs", jobs, "--out", tempfile.mkdtemp(dir=self.folder))

    track_help.unit = "seconds"
    track_overhead_per_trial.unit = "milliseconds"
    track_memory_of_ten_times_the_trials.unit = "ratio"
    track_throughput_of_two_workers.unit = "ratio"
    track_memory_of_a_million_rows.unit = "bytes"
