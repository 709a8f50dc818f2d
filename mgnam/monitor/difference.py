"""What changes from one model to another, on the same rows."""

from dataclasses import dataclass, replace
from math import nan

import numpy as np
import pandas as pd

from mgnam.errors import InputError
from mgnam.explain.terms import Terms, term_names
from mgnam.fairness.decisions import Favorable
from mgnam.model.losses import Loss
from mgnam.model.metrics import metrics_of
from mgnam.monitor.accuracy import accuracy, influence
from mgnam.monitor.rows import ScoredRows
from mgnam.monitor.stability import DECILES, LEAST_NAMED
from mgnam.monitor.validation import by_feature_set, distance

EVERYONE = "all"
LEAST_AGREEMENT = 0.1  # the rank correlation that shows which way a score runs
CHANGES = (-0.2, -0.05, 0.05, 0.2)


@dataclass(frozen=True)
class Difference:
    """What changes from an old model to a new one.

    Attributes
    ----------
    models
        For ``old`` and ``new``: the ``mean_prediction``, ``cutoff``, ``share_below`` it and
        ``approval_rate``, and with outcomes the ``accuracy``: AUC, R2 or D2.
    gain, gain_error
        The new accuracy less the old, and its standard error on these paired rows.
    swaps
        The rows that stay on a side of the cutoff and those that cross it, for everyone and for
        each fairness group: ``rows``, ``share``, ``old``, ``new``, ``outcomes`` and ``actual``.
        Without a cutoff, rows are sorted by how far their prediction changes.
    terms
        Each term's ``old`` and ``new`` importance, and how far it ``moved``, largest first.
    double_lift
        The ``old``, ``new`` and ``actual`` means, in tenths of the rows by new over old.
    notes
        How an existing score was read, and what could not be compared.
    """

    models: pd.DataFrame
    gain: float
    gain_error: float
    swaps: pd.DataFrame
    terms: pd.DataFrame
    double_lift: pd.DataFrame
    notes: tuple[str, ...] = ()


def compare_models(
    loss: Loss,
    rows: ScoredRows,
    old_scores: np.ndarray,
    *,
    cutoffs: tuple[float, float] | None,
    favorable: Favorable | None,
    terms: tuple[Terms, Terms] | None,
) -> Difference:
    """`rows` hold the new model's scores. Of each pair, the old model's comes first."""
    old, new = loss.mean(old_scores), loss.mean(rows.scores)
    weights = rows.weights * rows.exposure
    models = pd.DataFrame(index=["old", "new"])
    models["mean_prediction"] = [np.average(own, weights=weights) for own in (old, new)]
    if cutoffs is None:
        moves = _changes(loss, old, new)
    else:
        above = old >= cutoffs[0], new >= cutoffs[1]
        moves = _crossings(*above, favorable)
        models["cutoff"] = cutoffs
        models["share_below"] = [np.average(~own, weights=rows.weights) for own in above]
        if favorable is not None:
            models["approval_rate"] = (
                1 - models["share_below"] if favorable else models["share_below"]
            )
    gain = error = nan
    both = replace(rows, scores=old_scores).outcomes, rows.outcomes
    before, after = (accuracy(loss, outcomes) for outcomes in both)
    if before and after:
        models["accuracy"] = [before.value, after.value]
        old_influence, new_influence = (influence(metrics_of(loss), own) for own in both)
        gain, error = (
            after.value - before.value,
            float(np.linalg.norm(new_influence - old_influence)),
        )
    return Difference(
        models,
        gain,
        error,
        swap_sets(rows, old, new, moves),
        moved_terms(*terms) if terms else pd.DataFrame(columns=["term", "old", "new", "moved"]),
        double_lift(loss, rows, old, new),
    )


def swap_sets(
    rows: ScoredRows, old: np.ndarray, new: np.ndarray, moves: pd.Categorical
) -> pd.DataFrame:
    populations = [(EVERYONE, EVERYONE, np.ones(len(old), bool))]
    for column, labels in rows.groups.items():
        counts = labels[rows.weights > 0].value_counts().sort_index()
        named = counts.index[counts >= LEAST_NAMED]
        populations += [(column, group, labels.isin([group]).to_numpy()) for group in named]
    lines = []
    for column, group, members in populations:
        for move in moves.categories:
            chosen = members & (moves == move)
            share = rows.weights[chosen].sum() / rows.weights[members].sum()
            line = {"column": column, "group": group, "decision": move, "rows": chosen.sum()}
            lines.append(line | {"share": share} | _means(rows, old, new, chosen))
    return pd.DataFrame(lines)


def double_lift(loss: Loss, rows: ScoredRows, old: np.ndarray, new: np.ndarray) -> pd.DataFrame:
    """Where two models disagree most, the outcomes show which is right."""
    counted = rows.is_known if rows.is_known.any() else rows.weights * rows.exposure > 0
    gap = (loss.score(new) - loss.score(old)).round(9)  # rounding noise is no disagreement
    weights = (rows.weights * rows.exposure)[counted]
    cuts = np.quantile(gap[counted], DECILES, weights=weights, method="inverted_cdf")
    tenths = 1 + np.searchsorted(cuts, gap)
    parts = ((tenth, counted & (tenths == tenth)) for tenth in np.unique(tenths[counted]))
    return pd.DataFrame(
        {"tenth": tenth, "rows": own.sum()} | _means(rows, old, new, own) for tenth, own in parts
    )


def moved_terms(old: Terms, new: Terms) -> pd.DataFrame:
    before, after = by_feature_set(old), by_feature_set(new)
    terms = list({frozenset(term): term for term in (*old, *new)}.values())
    lines = []
    for name, term in zip(term_names(terms), map(frozenset, terms), strict=True):
        was, now = before.get(term), after.get(term)
        sizes = [nan if own is None else distance(own, None) for own in (was, now)]
        moved = sizes[0] if now is None else distance(now, was)
        lines.append({"term": name, "old": sizes[0], "new": sizes[1], "moved": moved})
    table = pd.DataFrame(lines, columns=["term", "old", "new", "moved"])
    return table.sort_values("moved", ascending=False, kind="stable", ignore_index=True)


def direction(values: np.ndarray, scores: np.ndarray, name: str) -> int:
    """1 if an existing score rises with a model's prediction, and -1 if it falls, as points do."""
    ranks = pd.DataFrame({"theirs": values, "ours": scores}).rank()
    agreement = ranks.corr().iloc[0, 1]
    if not abs(agreement) >= LEAST_AGREEMENT:
        raise InputError(
            f"{name!r} hardly moves with the new model's prediction, so nothing shows which way it "
            "runs. Is it a score of the same outcome?"
        )
    return 1 if agreement > 0 else -1


def in_order_of(values: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """The predictions, dealt out in the order of `values`. Equal values get the same."""
    dealt = pd.Series(np.sort(predictions), np.argsort(values, kind="stable")).sort_index()
    return dealt.groupby(values).transform("mean").to_numpy()


def _crossings(old: np.ndarray, new: np.ndarray, favorable: Favorable | None) -> pd.Categorical:
    """From whether each row is at or above each model's cutoff."""
    if favorable is None:
        names = ["below in both", "newly above", "newly below", "above in both"]
    else:
        names = ["approved by both", "newly declined", "newly approved", "declined by both"]
    if favorable:
        old, new = ~old, ~new
    return pd.Categorical.from_codes(2 * old + new, names)


def _changes(loss: Loss, old: np.ndarray, new: np.ndarray) -> pd.Categorical:
    if loss.link == "identity":  # in standard deviations, as a prediction may be 0
        change, sizes = (new - old) / (old.std() or 1), ("0.05 SD", "0.2 SD")
    else:
        change, sizes = new / old - 1, ("5%", "20%")
    small, large = sizes
    names = [f"down over {large}", f"down over {small}", f"within {small}"]
    names += [f"up over {small}", f"up over {large}"]
    return pd.Categorical.from_codes(np.searchsorted(CHANGES, change), names)


def _means(
    rows: ScoredRows, old: np.ndarray, new: np.ndarray, chosen: np.ndarray
) -> dict[str, float]:
    weights, known = rows.weights * rows.exposure, chosen & rows.is_known

    def mean(values: np.ndarray, among: np.ndarray) -> float:
        return np.average(values[among], weights=weights[among]) if weights[among].any() else nan

    means = {"old": mean(old, chosen), "new": mean(new, chosen)}
    return means | {"outcomes": known.sum(), "actual": mean(rows.y, known)}
