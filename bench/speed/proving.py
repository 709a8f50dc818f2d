"""Proving and refuting the boosters on gmsc."""

from mgnam import certify
from mgnam_adapters.registry import Recipe

from .common import Benchmark, split


class Certify(Benchmark):
    """A pairwise booster is proved by its structure. A monotone one needs the exact search."""

    param_names = ("method",)
    params = (["lightgbm-pairwise", "lightgbm-monotone", "xgboost-monotone"],)

    def setup(self, method: str) -> None:
        self.training, _, _ = split()
        self.model = Recipe(method).create().fit(self.training)
        self.time_certify(method)  # loads the compiled search

    def time_certify(self, method: str) -> None:
        certify(self.model, self.training.constraints, self.training.X)

    def peakmem_certify(self, method: str) -> None:
        self.time_certify(method)
