"""What the adaptive model costs, proof included: beside its rival, with the rows, on threads."""

import time
from dataclasses import replace
from functools import partial

import numpy as np

from mgnam_adapters import Training
from mgnam_adapters.registry import Recipe
from mgnam_bench.study.file import load_study

from .common import CHECK_ONLY, Benchmark, cpu_ratio, split
from .scaling import ROWS, _resampled


def _fit(training: Training, method: str = "mgnam-adaptive") -> None:
    Recipe.find(method).create().fit(training)


class _Warm(Benchmark):
    timeout = 1800

    def setup(self) -> None:
        for method in ("mgnam-adaptive", "lightgbm-pairwise"):
            Recipe.find(method).create().warm_up()


class AdaptiveOnTheArena(_Warm):
    unit = "times lightgbm-pairwise's time"

    def track_geometric_mean(self) -> float:
        names = ["demo"] if CHECK_ONLY else list(load_study("arena").datasets)
        ratios = [
            cpu_ratio(partial(_fit, rows), partial(_fit, rows, "lightgbm-pairwise"), rounds=1)
            for rows in (split(name)[0] for name in names)
        ]
        return float(np.exp(np.log(ratios).mean()))


class AdaptiveOnManyRows(_Warm):
    def setup(self) -> None:
        super().setup()
        self.few, self.many = _resampled(ROWS), _resampled(10 * ROWS)

    def track_cost_of_ten_times_the_rows(self) -> float:
        return cpu_ratio(partial(_fit, self.many), partial(_fit, self.few), rounds=1)

    def track_gain_from_two_threads(self) -> float:
        seconds = []
        for threads in (1, 2):
            started = time.perf_counter()
            _fit(replace(self.many, threads=threads))
            seconds.append(time.perf_counter() - started)
        return seconds[0] / seconds[1]

    def peakmem_fit(self) -> None:
        _fit(self.many)

    track_cost_of_ten_times_the_rows.unit = "times the time"
    track_gain_from_two_threads.unit = "times as fast"
