"""What each family of rivals costs on a wide table with a category of 700 levels."""

from sklearn.metrics import roc_auc_score

from mgnam_adapters.registry import Recipe

from .common import Benchmark, split


class Rivals(Benchmark):
    param_names = ("method",)
    params = (["logistic-pairwise", "scorecard", "catboost-pairwise", "lattice-ensemble"],)
    number = repeat = 1

    def setup(self, method: str) -> None:
        self.adapter = Recipe.find(method).create()
        if not all(library.version for library in self.adapter.libraries):
            raise NotImplementedError(f"{method} is not installed")
        self.training, self.X, self.y = split("readmission")
        self.adapter.warm_up()

    def time_fit(self, method: str) -> None:
        self.adapter.fit(self.training)

    def track_auc(self, method: str) -> float:
        """So that no speed is bought with accuracy unseen."""
        return roc_auc_score(self.y, self.adapter.fit(self.training).score(self.X))

    track_auc.unit = "AUC"
