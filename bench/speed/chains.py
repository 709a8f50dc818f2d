"""A long chain of counts, from its declaration to its audit."""

from functools import partial

import numpy as np

from mgnam import Constraints, DominanceSums, audit
from mgnam.verify.own_models import prove

from .common import CHECK_ONLY, Benchmark, Work, cpu_ratio, fit_mgnam
from .scaling import chain

SHORT, LONG = (20, 40) if CHECK_ONLY else (250, 1_000)


class LongChain(Benchmark):
    """1,000 counts on 15,000 rows, at default settings."""

    def setup(self) -> None:
        self.training = chain(LONG)[0]

    def time_fit_and_prove(self) -> None:
        fit_mgnam(self.training)

    def peakmem_fit_and_prove(self) -> None:
        fit_mgnam(self.training)


class FourTimesTheChain(Benchmark):
    """1,000 counts against 250, so that 4 is linear."""

    param_names = ("work",)
    params = (["constraints", "sums", "prover", "audit"],)
    unit = "times the time"

    def setup(self, work: str) -> None:
        self.long, self.short = self._call(work, LONG), self._call(work, SHORT)

    def track_cost(self, work: str) -> float:
        return cpu_ratio(self.long, self.short, rounds=2)

    def _call(self, work: str, features: int) -> Work:
        training = chain(features)[0]
        X, constraints = training.X, training.constraints
        if work == "constraints":
            return partial(Constraints, strong=[list(X)])
        if work == "sums":
            return partial(DominanceSums(constraints).fit_transform, X)
        if work == "prover":
            fitted = fit_mgnam(training)
            return partial(prove, fitted.model_, fitted.constraints_)
        weights = np.linspace(1, 0.1, features)
        return partial(audit, lambda rows: rows.to_numpy() @ weights, X, constraints)
