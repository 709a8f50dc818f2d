"""Special values for any method: a code becomes a missing value, with a free column of its own."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import Any

import pandas as pd

from mgnam.constraints import Constraints
from mgnam.importers.columns import Blank, Column, Feature, Flag
from mgnam.importers.forms import Plain
from mgnam.schema.special import Codes, codes_by_feature, is_special, without_codes
from mgnam_adapters.contract import Adapter, Model, Training
from mgnam_adapters.wrappers.derived import DerivedModel


@dataclass(frozen=True)
class CodePlan:
    """A code that no training row holds has no indicator, and so counts as missing."""

    codes: Codes
    indicators: dict[str, tuple[str, float]]  # by name: the feature and the code that it marks

    @classmethod
    def learn(cls, X: pd.DataFrame, codes: Codes) -> CodePlan:
        indicators: dict[str, tuple[str, float]] = {}
        for feature, own in codes.items():
            for code in (code for code in own if is_special(X[feature].to_numpy(), [code]).any()):
                name = f"{feature} is {code:.15g}"
                while name in X or name in indicators:
                    name += "_"
                indicators[name] = (feature, code)
        return cls(codes, indicators)

    def apply(self, X: pd.DataFrame) -> pd.DataFrame:
        marks = {
            name: is_special(X[feature].to_numpy(), [code]).astype(float)
            for name, (feature, code) in self.indicators.items()
        }
        return pd.concat([without_codes(X, self.codes), pd.DataFrame(marks, X.index)], axis=1)

    @property
    def origins(self) -> dict[str, list[str]]:
        return {name: [feature] for name, (feature, _) in self.indicators.items()}

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> CodePlan:
        codes = {feature: tuple(own) for feature, own in stored["codes"].items()}
        return cls(codes, {name: tuple(marked) for name, marked in stored["indicators"].items()})


class ModelOnCodes(DerivedModel[CodePlan]):
    plan_type, plan_file = CodePlan, "special-values.json"

    @property
    def certificate(self) -> dict[str, Any] | None:
        """Constrained features keep their names and ordinary values, so a proof carries over."""
        return self.inner.certificate

    def plain(self) -> Plain:
        codes, marked = self.plan.codes, self.plan.indicators
        made: dict[str, Column] = {name: Blank(Feature(name), own) for name, own in codes.items()}
        made |= {name: Flag(Feature(feature), code) for name, (feature, code) in marked.items()}
        return replace(self.inner.plain().after(made), special_values=codes)


def fit_on_codes(adapter: Adapter, training: Training) -> Model:
    plan = CodePlan.learn(training.X, codes_by_feature(training.special_values, training.X))
    X = plan.apply(training.X)
    constraints = _ordinary_bounds(training.constraints, plan.codes, X)
    ordinary = replace(training, X=X, constraints=constraints, special_values={})
    return ModelOnCodes(plan, adapter.fit(ordinary))


def _ordinary_bounds(constraints: Constraints, codes: Codes, X: pd.DataFrame) -> Constraints:
    """A bound that is a code came from the raw range, and is taken again from ordinary values."""
    bounds = constraints.bounds.items()
    kept = {name: ends for name, ends in bounds if not set(ends) & set(codes.get(name, ()))}
    return constraints.with_bounds(kept).bounded_by(X)
