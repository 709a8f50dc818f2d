"""Pairwise guarantees for any monotone method, by fitting it on dominance sums."""

from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from mgnam.importers.columns import sum_columns
from mgnam.importers.forms import Plain
from mgnam.sums.plan import SumPlan
from mgnam_adapters.claims import Claims, Enforcement
from mgnam_adapters.contract import Adapter, Model, Training
from mgnam_adapters.wrappers.around import Around
from mgnam_adapters.wrappers.derived import DerivedModel


def pairwise(monotone: type[Adapter]) -> type[Adapter]:
    """The method that fits `monotone` on dominance sums, and so keeps pairs too.

    Parameters
    ----------
    monotone
        An adapter's class. The result takes the same parameters, and claims pairs only if this
        one is individually monotone on all inputs.
    """

    class Pairwise(OnSums):
        inner_type = monotone
        defaults = monotone.defaults
        search_space = monotone.search_space

    Pairwise.__name__ = Pairwise.__qualname__ = f"Pairwise{monotone.__name__}"
    return Pairwise


class OnSums(Around):
    inner_type: ClassVar[type[Adapter]]

    def __init__(self, **params: Any) -> None:
        super().__init__(self.inner_type(**params))
        self.claims = Claims()
        # The sums only pass on a guarantee that the inner method really has.
        if self.inner.claims.guarantee("individual") == "everywhere":
            built = Enforcement.CONSTRUCTION
            # Between linear terms a weak pair is already a strong one.
            weak = built if self.transparency == "linear" else Enforcement.STRENGTHENED
            self.claims = Claims(individual=built, weak=weak, strong=built)

    def fit(self, training: Training) -> Model:
        is_linear = self.transparency == "linear"
        plan = SumPlan.learn(training.X, training.constraints, continuous=is_linear)
        summed = replace(training, X=plan.apply(training.X), constraints=plan.constraints)
        return ModelOnSums(plan, self.inner.fit(summed))

    def load(self, folder: Path) -> Model:
        return ModelOnSums.load(folder, self.inner.load)


class ModelOnSums(DerivedModel[SumPlan]):
    """A group's sums mix its features, so together they make one term."""

    plan_type, plan_file = SumPlan, "sums.json"

    def plain(self) -> Plain:
        return self.inner.plain().after(sum_columns(self.plan))

    def internals(self, X: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """The inner model's parts, with each sum named by its formula."""
        formulas = {total.name: total.formula for total in self.plan.sums}
        renamed = {"term": formulas, "feature": formulas}
        return {name: frame.replace(renamed) for name, frame in super().internals(X).items()}
