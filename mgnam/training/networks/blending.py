"""A weighted mean of the paper's models, which is one such model with wider networks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mgnam.model.fitted import FittedModel
from mgnam.model.levels import LevelTerm
from mgnam.model.networks import NetworkTerm

Weighted = list[tuple[float, NetworkTerm | LevelTerm, float]]  # weights, terms and their means


def blend(models: Sequence[FittedModel], weights: Sequence[float]) -> FittedModel:
    """The models must have the same features. Terms that read the same inputs become one."""
    alike: dict[object, Weighted] = {}
    for model, weight in zip(models, weights, strict=True):
        for term, mean in zip(model.terms, model.means, strict=True):
            assert isinstance(term, NetworkTerm | LevelTerm)
            alike.setdefault(_kind(term), []).append((weight, term, mean))
    return replace(
        models[0],
        terms=tuple(map(_merged, alike.values())),
        means=tuple(sum(weight * mean for weight, _, mean in own) for own in alike.values()),
        bias=float(np.dot(weights, [model.bias for model in models])),
        constructed=all(model.constructed for model in models),
        notes=(),
    )


def _kind(term: NetworkTerm | LevelTerm) -> object:
    if isinstance(term, LevelTerm):
        return term.features, term.category
    if len(term.hidden) > 1:
        return id(term)  # a deep network stays a term of its own
    return term.features, term.inputs, term.added, len(term.hidden)


def _merged(parts: Weighted) -> NetworkTerm | LevelTerm:
    weight, first, _ = parts[0]
    if isinstance(first, LevelTerm) or not first.hidden:
        total = np.sum([weight * np.array(term.weights) for weight, term, _ in parts], axis=0)
        return replace(first, weights=tuple(total.tolist()))
    if len(first.hidden) > 1:
        inner = first.weights[: -len(first.output)]
        return replace(first, weights=(*inner, *(weight * first.output).tolist()))
    networks = [(weight, term) for weight, term, _ in parts if isinstance(term, NetworkTerm)]
    w = np.concatenate([term.layers[0][0] for _, term in networks])
    b = np.concatenate([term.layers[0][1] for _, term in networks])
    v = np.concatenate([weight * term.output for weight, term in networks])
    return replace(first, hidden=(len(v),), weights=tuple(np.hstack([w.ravel(), b, v]).tolist()))
