"""Ways to train a method that may give a fairer model, none of which reads a group to score."""

from dataclasses import replace

import numpy as np
from pydantic import BaseModel

from mgnam.constraints import Constraints
from mgnam.errors import InputError
from mgnam.fairness.groups import comparisons
from mgnam.phrases import listed
from mgnam_bench.datasets.dataset import Dataset


class Variant(BaseModel, frozen=True):
    # By group: how far apart training sets it and its reference at the cutoff, in log-odds.
    steering: dict[str, float] = {}
    without: list[str] = []  # features

    def name(self, method: str) -> str:
        left_out = [f"without-{'+'.join(self.without)}"] if self.without else []
        steered = [f"steered-{sum(self.steering.values()):.1f}"] if self.steering else []
        return "-".join([method, *left_out, *steered])

    def __str__(self) -> str:
        strengths = [f"{group} by {strength:.1f}" for group, strength in self.steering.items()]
        left_out = [f"without {listed(self.without)}"] if self.without else []
        steered = [f"steered for {listed(strengths)}"] if strengths else []
        return ", ".join([*left_out, *steered]) or "as it stands"

    def of(self, dataset: Dataset) -> Dataset:
        """The dataset as this variant trains on it."""
        if self.steering:
            dataset = replace(dataset, steering=self._steering(dataset))
        return _without(dataset, self.without) if self.without else dataset

    def _steering(self, dataset: Dataset) -> np.ndarray:
        every, adverse = comparisons(dataset.groups, dataset.references), np.zeros(len(dataset.y))
        if unknown := [group for group in self.steering if group not in every]:
            raise InputError(f"Dataset {dataset.name!r} has no group {listed(unknown)}.")
        for group, strength in self.steering.items():
            own, reference = every[group]
            share = own.sum() / (own | reference).sum()
            adverse += strength * ((1 - share) * own - share * reference)
        return -adverse if dataset.favorable else adverse


def with_lesser_features(feature: str, constraints: Constraints) -> list[str]:
    """A feature that has no effect can dominate only those that have none either."""
    lesser = (f for g in constraints.groups for f in g.features if feature in g.dominators(f))
    return [feature, *(name for name in lesser if name != feature)]


def _without(dataset: Dataset, features: list[str]) -> Dataset:
    if unknown := [name for name in features if name not in dataset.X]:
        raise InputError(f"Dataset {dataset.name!r} has no feature {listed(unknown)}.")
    gone, was = set(features), dataset.constraints
    signs = {name: sign for name, sign in was.signs.items() if name not in gone}
    constraints = Constraints(
        increasing=[name for name in signs if signs[name] > 0],
        decreasing=[name for name in signs if signs[name] < 0],
        weak=[pair for pair in was.weak if gone.isdisjoint(pair)],
        strong=[pair for pair in was.strong if gone.isdisjoint(pair)],
        bounds={name: ends for name, ends in was.bounds.items() if name not in gone},
    )
    columns = [column for column in dataset.schema.features if column.name not in gone]
    edges = {name: own for name, own in dataset.banding.edges.items() if name not in gone}
    return replace(
        dataset,
        X=dataset.X.drop(columns=features),
        constraints=constraints,
        special_values={n: codes for n, codes in dataset.special_values.items() if n not in gone},
        reasons=dataset.reasons.among(columns),
        banding=dataset.banding.model_copy(update={"edges": edges}),
        rationale={name: why for name, why in dataset.rationale.items() if name not in gone},
        schema=dataset.schema.model_copy(update={"features": columns}),
    )
