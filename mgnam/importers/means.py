"""A weighted mean of plain models, as one plain model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mgnam.importers.columns import Column, NoPlainForm
from mgnam.importers.forms import LEAF, Plain, Tables, Trees, Weights


def mean_of(models: Sequence[Plain], weights: Sequence[float]) -> Plain:
    """Trees or tables that read a column alike share it."""
    if any(model.exponential for model in models):
        raise NoPlainForm("A mean of exponentials is not a sum of trees, tables or weights.")
    members = [model.scaled(weight) for model, weight in zip(models, weights, strict=True)]
    kinds = {type(member.body) for member in members}
    body: Trees | Tables | Weights
    if kinds == {Weights}:
        columns = [column for member in members for column in member.columns]
        bodies = [member.body for member in members if isinstance(member.body, Weights)]
        slopes, centres = [each.weights for each in bodies], [each.centres for each in bodies]
        body = Weights(np.concatenate(slopes), np.concatenate(centres))
    elif kinds in ({Trees}, {Tables}):
        columns = []
        body = _joined([(member.body, _places(member.columns, columns)) for member in members])
    else:
        raise NoPlainForm("The members of the mean are not all trees, all tables or all weights.")
    intercept = sum(member.intercept for member in members)
    return replace(members[0], columns=tuple(columns), body=body, intercept=intercept)


def _places(own: Sequence[Column], shared: list[Column]) -> np.ndarray:
    """Where each of a member's columns stands among the `shared` ones, which new ones join."""
    for column in own:
        if column not in shared:
            shared.append(column)
    return np.array([shared.index(column) for column in own])


def _joined(placed: Sequence[tuple[object, np.ndarray]]) -> Trees | Tables:
    trees = [
        replace(body, column=np.where(body.column == LEAF, LEAF, places[body.column]))
        for body, places in placed
        if isinstance(body, Trees)
    ]
    tables = tuple(
        replace(table, columns=tuple(places[list(table.columns)].tolist()))
        for body, places in placed
        if isinstance(body, Tables)
        for table in body.tables
    )
    return Trees.joined(trees) if trees else Tables(tables)
