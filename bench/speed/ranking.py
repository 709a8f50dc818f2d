"""The leaderboard, at the arena's size."""

import numpy as np
import pandas as pd

from mgnam_bench import leaderboard


class Leaderboard:
    def setup(self) -> None:
        levels = [range(19), range(25), range(5), ["auc"]]
        trials = pd.MultiIndex.from_product(levels, names=["dataset", "method", "repeat", "metric"])
        values = np.random.default_rng(0).uniform(0.6, 0.9, len(trials))
        self.scores = trials.to_frame(index=False).assign(value=values)

    def time_19_datasets_by_25_methods(self) -> None:
        leaderboard(self.scores)
