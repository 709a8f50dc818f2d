"""Pairwise guarantees for any monotone method, by fitting it on dominance sums."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from mgnam_adapters.claims import Claims, Enforcement
from mgnam_adapters.contract import Adapter, Model, Training
from mgnam_adapters.shared.files import read_json, write_json

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from mgnam.sums import SumPlan

SUMS_FILE = "sums.json"
INNER_FOLDER = "inner"
JOINER = " + "


def pairwise(monotone: type[Adapter]) -> type[Adapter]:
    """The method that fits `monotone` on sums. It takes the same parameters."""

    class Pairwise(OnSums):
        inner_type = monotone
        defaults = monotone.defaults
        search_space = monotone.search_space

    Pairwise.__name__ = Pairwise.__qualname__ = f"Pairwise{monotone.__name__}"
    return Pairwise


class OnSums(Adapter):
    inner_type: ClassVar[type[Adapter]]

    def __init__(self, **params: Any) -> None:
        self.inner = self.inner_type(**params)
        self.params = self.inner.params
        self.libraries = self.inner.libraries
        self.transparency = self.inner.transparency
        # The sums only pass on a guarantee that the inner method really has.
        if self.inner.claims.guarantee("individual") == "everywhere":
            built = Enforcement.CONSTRUCTION
            # Between linear terms a weak pair is already a strong one.
            weak = built if self.transparency == "linear" else Enforcement.STRENGTHENED
            self.claims = Claims(individual=built, weak=weak, strong=built)

    def warm_up(self) -> None:
        import mgnam.sums  # noqa: F401

        self.inner.warm_up()

    def fit(self, training: Training) -> Model:
        from mgnam.sums import SumPlan

        plan = SumPlan.learn(training.X, training.constraints)
        summed = replace(training, X=plan.apply(training.X), constraints=plan.constraints)
        return ModelOnSums(plan, self.inner.fit(summed))

    def load(self, folder: Path) -> Model:
        from mgnam.sums import SumPlan

        plan = SumPlan.from_dict(read_json(folder / SUMS_FILE))
        return ModelOnSums(plan, self.inner.load(folder / INNER_FOLDER))


@dataclass(frozen=True)
class ModelOnSums(Model):
    plan: SumPlan
    inner: Model

    def score(self, X: pd.DataFrame) -> np.ndarray:
        return self.inner.score(self.plan.apply(X))

    def save(self, folder: Path) -> None:
        write_json(folder / SUMS_FILE, self.plan.to_dict())
        (folder / INNER_FOLDER).mkdir()
        self.inner.save(folder / INNER_FOLDER)

    @property
    def parameters(self) -> int | None:
        return self.inner.parameters

    def contributions(self, X: pd.DataFrame) -> pd.DataFrame | None:
        """A group's sums mix its features, so together they make one term."""
        import pandas as pd

        parts = self.inner.contributions(self.plan.apply(X))
        if parts is None:
            return None
        merged: dict[str, pd.Series] = {}
        for term in parts:
            name = self._in_users_features(term)
            merged[name] = merged.get(name, 0.0) + parts[term]
        return pd.DataFrame(merged)

    def internals(self, X: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """The inner model's parts, with each sum named by its formula."""
        formulas = {total.name: total.formula for total in self.plan.sums}
        frames = self.inner.internals(self.plan.apply(X))
        renamed = {"term": formulas, "feature": formulas}
        return {name: frame.replace(renamed) for name, frame in frames.items()}

    def _in_users_features(self, term: str) -> str:
        origins = self.plan.origins
        columns = [term] if term in origins else term.split(JOINER)
        features = (name for column in columns for name in origins.get(column, [column]))
        return JOINER.join(dict.fromkeys(features))
