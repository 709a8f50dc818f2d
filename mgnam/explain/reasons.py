"""Why a row scores as it does: the features that would lower its risk if they were typical."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mgnam.explain.reason_rules import DECIMALS, JOINER, MISSING, ReasonRules
from mgnam.explain.scorer import Scorer, row_count
from mgnam.explain.spelling import TEXT, chosen, spelled
from mgnam.schema.features import Columns, Feature, take

NONE = -1  # in place of a cause, where a row has no more reasons


@dataclass(frozen=True)
class Ranking:
    """Each row's reasons, as positions among the rules' causes."""

    causes: np.ndarray  # (ranks, rows)
    effects: np.ndarray  # (ranks, rows)
    masked: dict[int, np.ndarray]  # by row, the causes that only together make its one reason


def rank_causes(scorer: Scorer, columns: Columns, rules: ReasonRules, count: int) -> Ranking:
    """A cause is a reason if making it typical lowers the risk by more than the least effect."""
    sets = [cause.features for cause in rules.causes]
    effects = _risk(scorer.excess(columns, sets), rules).T.copy()
    rows = np.arange(len(effects))
    ranking = Ranking(np.full((count, len(rows)), NONE), np.full((count, len(rows)), np.nan), {})
    for rank in range(min(count, len(sets))):
        best = effects.argmax(axis=1)
        largest = effects[rows, best]
        counts = largest > rules.least_effect
        ranking.causes[rank] = np.where(counts, best, NONE)
        ranking.effects[rank] = np.where(counts, largest, np.nan)
        effects[rows, best] = -np.inf
    if len(without := np.flatnonzero(ranking.causes[0] == NONE)):
        _unmask(scorer, columns, rules, without, ranking)
    return ranking


def reason_frame(
    scorer: Scorer,
    columns: Columns,
    cells: pd.DataFrame,
    rules: ReasonRules,
    count: int,
    predictions: np.ndarray | None = None,
) -> pd.DataFrame:
    """Some columns for each reason, largest first, and empty where a row has no more.

    `cells` has the same rows as the applicant's record spells them, under the features' names.
    With `predictions`, only the rows that the rules decline get reasons.
    """
    rows = row_count(columns)
    if predictions is not None:
        declined = np.flatnonzero(rules.declines(predictions))
        found = reason_frame(scorer, take(columns, declined), cells.iloc[declined], rules, count)
        return found.set_axis(declined).reindex(pd.RangeIndex(rows))
    if not count:
        return pd.DataFrame(index=pd.RangeIndex(rows))
    ranking = rank_causes(scorer, columns, rules, count)
    causes = ranking.causes.ravel()
    # A masked row's text needs words for all of its causes, which follow the ranked ones.
    together = [(row, cause) for row, own in ranking.masked.items() for cause in own]
    more_rows, more_causes = np.array(together, np.intp).reshape(-1, 2).T
    words = _words(
        scorer,
        columns,
        cells,
        rules,
        np.concatenate([np.tile(np.arange(rows), count), more_rows]),
        np.concatenate([causes, more_causes]),
    )
    ends = np.cumsum([0, *map(len, ranking.masked.values())])
    lists = pa.LargeListArray.from_arrays(ends, words[""][len(causes) :])
    joint = pc.binary_join(lists, pa.scalar(JOINER, TEXT))

    frame: dict[str, object] = {}
    for rank in range(count):
        own = {part: texts[rank * rows : (rank + 1) * rows] for part, texts in words.items()}
        if rank == 0 and ranking.masked:
            is_masked = np.isin(np.arange(rows), list(ranking.masked))
            own[""] = pc.replace_with_mask(own[""], is_masked, joint)
        parts = {part: pd.array(texts, dtype="str") for part, texts in own.items()}
        parts = {"": parts[""], "_effect": ranking.effects[rank]} | parts
        frame |= {f"reason_{rank + 1}{part}": column for part, column in parts.items()}
    return pd.DataFrame(frame, copy=False)


def _risk(scores: np.ndarray, rules: ReasonRules) -> np.ndarray:
    return (rules.sign * scores).round(DECIMALS)


def _unmask(
    scorer: Scorer, columns: Columns, rules: ReasonRules, rows: np.ndarray, ranking: Ranking
) -> None:
    """Give one joint reason to those of these rows whose causes mask each other.

    Where either of two late payments is enough, removing one of them changes nothing. So take
    together every cause that would raise a typical row's risk.
    """
    own, sets = take(columns, rows), [cause.features for cause in rules.causes]
    alone = _risk(scorer.alone(own, sets), rules)
    changed = {
        name: np.where(harms, scorer.typical[name], own[name])
        for names, harms in zip(sets, alone > 0, strict=True)
        for name in names
    }
    joint = _risk(scorer.score(own) - scorer.score(changed), rules)
    for at in np.flatnonzero(joint > rules.least_effect):
        ranking.causes[0, rows[at]] = alone[:, at].argmax()
        ranking.effects[0, rows[at]] = joint[at]
        ranking.masked[rows[at]] = np.flatnonzero(alone[:, at] > 0)


def _words(
    scorer: Scorer,
    columns: Columns,
    cells: pd.DataFrame,
    rules: ReasonRules,
    rows: np.ndarray,
    causes: np.ndarray,
) -> dict[str, pa.Array]:
    """The text columns of a reason, by their suffix, for each row and cause."""
    features = {feature.name: feature for feature in scorer.features}
    numbers = {name: at for at, name in enumerate(features)}
    drivers, places = np.full(len(rows), NONE), np.full(len(rows), NONE)
    is_followed = np.zeros(len(rows), bool)  # by its value
    values, filled = [pa.array([], TEXT)], 0
    for number, cause in enumerate(rules.causes):
        if not len(given := np.flatnonzero(causes == number)):
            continue
        leading = _leading_members(scorer, columns, rules, cause.features, rows[given])
        for member, name in enumerate(cause.features):
            at = given[leading == member]
            held = columns[name][rows[at]]
            texts = spelled(features[name], held, cells[name], rows[at])
            is_followed[at] = rules.shows_values and cause.code is None
            for value, text in rules.value_words.get(name, {}).items():
                matches = _holds(features[name], held, value)
                texts = pc.if_else(matches, pa.scalar(text, TEXT), texts)
                is_followed[at[matches]] = True
            drivers[at], places[at] = numbers[name], np.arange(filled, filled + len(at))
            values.append(texts)
            filled += len(at)

    value = chosen(pa.concat_arrays(values), places)
    text = named = chosen(pa.array(features, TEXT), drivers)
    if any(cause.features != (cause.wording,) for cause in rules.causes):
        text = chosen(pa.array([cause.wording for cause in rules.causes], TEXT), causes)
    if is_followed.any():
        with_value = pc.binary_join_element_wise(text, value, pa.scalar(": ", TEXT))
        text = pc.if_else(is_followed, with_value, text)
    words = {"": text, "_feature": named, "_value": value}
    if rules.has_codes:
        words["_code"] = chosen(pa.array([cause.code for cause in rules.causes], TEXT), causes)
    return words


def _leading_members(
    scorer: Scorer, columns: Columns, rules: ReasonRules, names: tuple[str, ...], rows: np.ndarray
) -> np.ndarray:
    """In each row, the position in a group of the feature with the largest effect of its own."""
    if len(names) == 1:
        return np.zeros(len(rows), np.intp)
    own, sets = take(columns, rows), [(name,) for name in names]
    effects = _risk(scorer.excess(own, sets), rules)
    if len(masked := np.flatnonzero(effects.max(axis=0) <= 0)):
        effects[:, masked] = _risk(scorer.alone(take(own, masked), sets), rules)
    return effects.argmax(axis=0)


def _holds(feature: Feature, held: np.ndarray, value: float | str) -> np.ndarray:
    if feature.levels is not None and value in feature.levels:
        return held == feature.levels.index(value)
    return np.isnan(held) if value == MISSING else held == value
