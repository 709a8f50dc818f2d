"""The black-box audit on gmsc."""

import time
from collections.abc import Callable

import numpy as np
import pandas as pd

from mgnam import audit

from .common import Benchmark, fit_lightgbm, fit_mgnam, split


class Audit(Benchmark):
    param_names = ("model",)
    params = (["lightgbm", "mgnam"],)

    def setup(self, model: str) -> None:
        self.training, self.X, _ = split()
        self.score: Callable[[pd.DataFrame], np.ndarray]
        if model == "mgnam":
            self.score = fit_mgnam(self.training).decision_function
        else:
            booster = fit_lightgbm(self.training)
            self.score = lambda X: np.asarray(booster.predict(X, raw_score=True))
        self.seconds_inside = 0.0

    def time_audit(self, model: str) -> None:
        audit(self._timed_score, self.training.X, self.training.constraints, rows=self.X)

    def track_share_inside_the_model(self, model: str) -> float:
        start = time.process_time()
        self.time_audit(model)
        return self.seconds_inside / (time.process_time() - start)

    def _timed_score(self, X: pd.DataFrame) -> np.ndarray:
        start = time.process_time()
        scores = self.score(X)
        self.seconds_inside += time.process_time() - start
        return scores

    track_share_inside_the_model.unit = "share of the time"
