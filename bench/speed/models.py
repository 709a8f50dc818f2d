"""Fitting, proving and predicting on real data, alone and against the rivals."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from sklearn.metrics import roc_auc_score

from mgnam.verify.own_models import prove
from mgnam_adapters.registry import Recipe

from .common import Benchmark, cpu_ratio, cpu_seconds, fit_lightgbm, fit_mgnam, split


class Fit(Benchmark):
    param_names = ("dataset", "enforcement")
    params = (["gmsc", "compas"], ["penalty", "construction"])

    def setup(self, dataset: str, enforcement: str) -> None:
        self.training, self.X, self.y = split(dataset)
        self.model = fit_mgnam(self.training, enforcement)

    def time_fit(self, dataset: str, enforcement: str) -> None:
        fit_mgnam(self.training, enforcement)

    def time_predict(self, *_: str) -> None:
        self.model.predict_proba(self.X)

    def peakmem_fit(self, dataset: str, enforcement: str) -> None:
        fit_mgnam(self.training, enforcement)

    def track_auc(self, *_: str) -> float:
        """So that no speed is bought with accuracy unseen."""
        return roc_auc_score(self.y, self.model.decision_function(self.X))

    track_auc.unit = "AUC"


class Certify(Benchmark):
    """Several seeds and widths, as signs alone prove some fits and others need the search."""

    param_names = ("dataset",)
    params = (["gmsc", "compas"],)
    unit = "seconds"

    def setup(self, dataset: str) -> None:
        training = split(dataset)[0]
        self.models = [
            fit_mgnam(replace(training, seed=seed), width=width)
            for seed in range(3)
            for width in (2, 4)
        ]

    def track_slowest(self, dataset: str) -> float:
        return max(cpu_seconds(partial(prove, m.model_, m.constraints_), 3) for m in self.models)


class AgainstLightGBM(Benchmark):
    """On gmsc, against 300 trees of 15 leaves."""

    def setup(self) -> None:
        self.training, self.X, _ = split()
        self.fits = partial(fit_mgnam, self.training), partial(fit_lightgbm, self.training)

    def track_fit_share(self) -> float:
        return cpu_ratio(*self.fits, rounds=3)

    def track_predict_speedup(self) -> float:
        ours, theirs = (partial(fit().predict_proba, self.X) for fit in self.fits)
        return cpu_ratio(theirs, ours, rounds=5)

    track_fit_share.unit = "share of its time"
    track_predict_speedup.unit = "times faster"


class AgainstRivals(Benchmark):
    """On gmsc, against the methods as a study runs them."""

    param_names = ("rival",)
    params = (["lightgbm-monotone", "xgboost-monotone", "lattice-dominance"],)
    unit = "share of its time"

    def setup(self, rival: str) -> None:
        self.adapters = [Recipe.find(name, {}, Path()).create() for name in ("mgnam", rival)]
        if not all(library.version for library in self.adapters[1].libraries):
            raise NotImplementedError(f"{rival} is not installed")
        self.training = split()[0]
        for adapter in self.adapters:
            adapter.warm_up()

    def track_fit_share(self, rival: str) -> float:
        ours, theirs = (partial(each.fit, self.training) for each in self.adapters)
        return cpu_ratio(ours, theirs, rounds=1)
