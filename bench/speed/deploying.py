"""Scoring one applicant with a saved MGNAM, on gmsc."""

import timeit

from .common import Benchmark, cpu_ratio, cpu_seconds, fit_lightgbm, saved_model, split

CALLS = 200  # in each timing, as one is too short for the clock


class OneRow(Benchmark):
    param_names = ("method",)
    params = (["mgnam", "mgnam-adaptive"],)

    def setup(self, method: str) -> None:
        training, X, _ = split()
        model = saved_model(method, "gmsc")
        booster = fit_lightgbm(training).booster_
        row = X.head(1).to_dict("records")[0]
        array = X.head(1).apply(lambda c: c.cat.codes if c.dtype == "category" else c).to_numpy()
        ours = timeit.Timer(lambda: model.predict_one(row))
        theirs = timeit.Timer(lambda: booster.predict(array, num_threads=1))
        self.ours, self.theirs = lambda: ours.timeit(CALLS), lambda: theirs.timeit(CALLS)

    def track_microseconds(self, method: str) -> float:
        return 1e6 * cpu_seconds(self.ours, 5) / CALLS

    def track_time_against_lightgbm(self, method: str) -> float:
        """Against its own booster of 300 trees, on one NumPy row."""
        return cpu_ratio(self.ours, self.theirs, rounds=5, calls=3)

    track_microseconds.unit = "microseconds"
    track_time_against_lightgbm.unit = "ratio"
