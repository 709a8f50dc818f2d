"""Why a row scores as it does: the features that push it furthest in the adverse direction."""

from functools import cache

import numpy as np
import pandas as pd

from mgnam.errors import InputError
from mgnam.explain.terms import term_names
from mgnam.export.bands import MISSING
from mgnam_adapters.contract import Model
from mgnam_bench.files.table import Table
from mgnam_bench.model_folder.manifest import Manifest
from mgnam_bench.model_folder.terms import effects, made_typical

MAX_REASONS = 100
LEAST_EFFECT = 1e-6  # anything smaller is rounding


def reason_columns(
    manifest: Manifest, model: Model, X: pd.DataFrame, table: Table, count: int
) -> pd.DataFrame:
    """Four columns for each reason, largest first; empty where a row has no more.

    `table` has the same rows as the applicant's record spells them. Those of `X` count from 0.
    """
    totals, terms = _by_driver(manifest, model, X)
    order = np.argsort(-totals.to_numpy(), axis=1, kind="stable")
    rows, labels = np.arange(len(X)), manifest.labels
    names = totals.columns.to_numpy(object)
    wording = np.array([labels.get(name, name) for name in names], object)
    columns: dict[str, pd.Series] = {}
    for rank in range(count):
        chosen = order[:, min(rank, len(names) - 1)]
        sizes = totals.to_numpy()[rows, chosen]
        values = np.full(len(X), "", object)
        for name in X.columns.intersection(names[np.unique(chosen)]):
            own = names[chosen] == name
            spelled = table.cells[table.find(name, "The model")][own].astype("str")
            spelled = spelled.str.removesuffix(".0")
            values[own] = np.where(X[name][own].isna(), MISSING, spelled)
        worded = wording[chosen] + np.where(values == "", "", ": " + values)
        reason = pd.DataFrame(
            {
                "": worded if labels else terms[rows, chosen],
                "_effect": sizes.round(6),
                "_feature": names[chosen],
                "_value": values,
            }
        )
        given = reason[(sizes > LEAST_EFFECT) & (rank < len(names))].reindex(rows)
        columns |= {f"reason_{rank + 1}{part}": column for part, column in given.items()}
    return pd.DataFrame(columns, rows)


def require_count(count: int, name: str) -> None:
    if not 0 <= count <= MAX_REASONS:
        raise InputError(f"{name} must be between 0 and {MAX_REASONS}, not {count}.")


def assumed_direction(manifest: Manifest, otherwise: str) -> str | None:
    """A warning, unless the study said which outcome a person wants."""
    if manifest.favorable_stated or manifest.favorable:
        return None
    target, positive = manifest.target, manifest.positive
    outcome = f"A higher {target}" if positive is None else f"{target} = {positive}"
    return (
        f"{outcome} is assumed to be the unwanted outcome: the model has no record of its study's "
        f"`fairness.favorable`. If it is the wanted one, {otherwise}. Set `favorable` to 0 "
        "(unwanted) or 1 (wanted), and fit again."
    )


def doubts(manifest: Manifest) -> list[str]:
    """What whoever sends these reasons to an applicant must know."""
    found = list(filter(None, [assumed_direction(manifest, "these reasons are strengths")]))
    if manifest.term_means is None:
        found.append(
            "This model has no terms of its own, so its reasons are approximate: "
            "each is the effect of replacing a feature by its typical value."
        )
    return found


def _by_driver(
    manifest: Manifest, model: Model, X: pd.DataFrame
) -> tuple[pd.DataFrame, np.ndarray]:
    """Give each term's adverse effect to the feature that drove it, so that none is named twice.

    Returns the sum for each row and feature, and the name of the largest term in that sum.
    """
    direction = -1 if manifest.favorable else 1
    found = effects(manifest, model, X)
    # A user's method may have a term that names no feature.
    members = {
        shown: term if all(name in X for name in term) else (shown,)
        for shown, term in zip(term_names(list(found)), found, strict=True)
    }
    drivers = pd.Index(dict.fromkeys(name for names in members.values() for name in names))

    @cache
    def scores(typical: tuple[str, ...]) -> np.ndarray:
        return direction * model.score(made_typical(manifest, X, typical))

    @cache
    def push(name: str) -> np.ndarray:
        """Taken away from the row, plus added to a typical one: either alone can be saturated."""
        others = tuple(X.columns.drop(name))
        return scores(()) - scores((name,)) + scores(others) - scores(tuple(X.columns))

    rows, shape = np.arange(len(X)), (len(X), len(drivers))
    totals, largest, terms = np.zeros(shape), np.full(shape, -np.inf), np.empty(shape, object)
    for (term, names), values in zip(members.items(), found.values(), strict=True):
        effect = direction * values
        pushes = [np.sign(effect) * push(name) for name in names] if len(names) > 1 else [effect]
        at = rows, drivers.get_indexer(names)[np.argmax(pushes, axis=0)]
        totals[at] += effect
        terms[at] = np.where(effect > largest[at], term, terms[at])
        largest[at] = np.maximum(effect, largest[at])
    return pd.DataFrame(totals, columns=drivers), terms
