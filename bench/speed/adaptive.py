"""What the adaptive model costs, proof and bands included: on the arena, long and wide tables."""

import time
from dataclasses import replace
from functools import partial

import numpy as np

from mgnam_adapters import Training
from mgnam_adapters.registry import Recipe
from mgnam_bench.study.file import load_study

from .common import CHECK_ONLY, Benchmark, cpu_ratio, fit_lightgbm, split
from .scaling import ROWS, _resampled, _wide

WIDE_COLUMNS = 20 if CHECK_ONLY else 200


def _fit(training: Training) -> None:
    Recipe.find("mgnam-adaptive").create().fit(training)


def _share_of_yardstick(training: Training, rounds: int) -> float:
    return cpu_ratio(partial(_fit, training), partial(fit_lightgbm, training), rounds)


class _Warm(Benchmark):
    timeout = 1800

    def setup(self) -> None:
        Recipe.find("mgnam-adaptive").create().warm_up()


class AdaptiveAgainstLightGBM(_Warm):
    unit = "times the yardstick's time"

    def track_geometric_mean_on_the_arena(self) -> float:
        names = ["demo"] if CHECK_ONLY else list(load_study("arena").datasets)
        ratios = [_share_of_yardstick(split(name)[0], rounds=2) for name in names]
        return float(np.exp(np.log(ratios).mean()))

    def track_200_columns(self) -> float:
        return _share_of_yardstick(_wide(WIDE_COLUMNS), rounds=1)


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
