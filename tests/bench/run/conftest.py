import json
import os
import shutil
import time
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

from mgnam_bench import run_study


class ProbeStudy:
    """A small table and a study of `probe_method.Probe`, in a folder of their own."""

    def __init__(self, folder, without_workers):
        self.without_workers = without_workers
        self.folder = folder
        self.path = folder / "study.toml"
        self.out = folder / "out"
        self.journal = folder / "journal.txt"
        self.journal.touch()
        rng = np.random.default_rng(0)
        self.table = pd.DataFrame(rng.integers(0, 4, (400, 3)), columns=["a", "b", "c"])
        self.table["y"] = (self.table @ [1, 0.6, -1] + rng.logistic(size=400) > 1) * 1
        self.table["sex"] = rng.choice(["f", "m"], 400)
        self.table.to_csv(folder / "table.csv", index=False)
        shutil.copy(Path(__file__).with_name("probe_method.py"), folder / "mine.py")
        self.write()

    def write(self, methods=None, threshold=0.5, **settings):
        settings = {"repeats": 2, "figures": False, "explain": False} | settings
        lines = [f"{key} = {json.dumps(value)}" for key, value in settings.items()]
        for name, params in (methods or {"probe": {}}).items():
            lines += ["[[methods]]", f'name = "{name}"', 'use = "mine.py:Probe"']
            params = params | {"journal": str(self.journal)}
            lines += [f"params.{key} = {json.dumps(value)}" for key, value in params.items()]
        lines += [
            "[datasets.table]",
            'path = "table.csv"',
            'target = "y"',
            'constraints.strong = [["a", "b"]]',
            f"fairness.threshold = {json.dumps(threshold)}",
            "fairness.favorable = 0",
            'fairness.groups = { sex = "m" }',
        ]
        self.path.write_text("\n".join(lines))

    def run(self, **arguments):
        """In this process, unless it is given `jobs` or a scheduler."""
        with nullcontext() if "jobs" in arguments else self.without_workers():
            return run_study(self.path, **{"out": self.out, "jobs": 1} | arguments)

    @property
    def fits(self):
        """The process that made each fit so far."""
        return [int(line.split()[0]) for line in self.journal.read_text().splitlines()]

    def wait_for_fits(self, count):
        wait_until(lambda: len(self.fits) >= count)

    def wait_for_workers_to_end(self):
        workers = set(self.fits) - {os.getpid()}
        wait_until(lambda: not any(map(is_running, workers)), seconds=20)

    @staticmethod
    def untimed(results):
        scores = results.scores[~results.scores["metric"].str.endswith("_seconds")]
        return scores.reset_index(drop=True)


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)


@pytest.fixture
def in_process(without_workers):
    with without_workers():
        yield


@pytest.fixture
def study(tmp_path, without_workers):
    return ProbeStudy(tmp_path, without_workers)
