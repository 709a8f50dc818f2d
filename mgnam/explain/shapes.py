"""A model's terms as one table, from which every plot of them is drawn."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations, islice, pairwise

import numpy as np
import pandas as pd

from mgnam.explain.marginals import Marginal
from mgnam.explain.scorer import ScoreFunction, Scorer, row_count, stacked, to_frame
from mgnam.explain.terms import Terms, importance, term_names
from mgnam.model.bands import Band
from mgnam.model.fitted import FittedModel
from mgnam.model.terms import Names
from mgnam.schema.features import Columns, take
from mgnam.schema.special import Codes

# Each column, with what it holds where it does not apply.
COLUMNS: dict[str, str | float] = {
    "term": "",
    "x": np.nan,
    "label": "",
    "value": np.nan,
    "low": np.nan,
    "high": np.nan,
    "rows": np.nan,
    "feature": "",
    "feature2": "",
    "x2": np.nan,
    "label2": "",
    "total": np.nan,
    "importance": np.nan,
}
SAMPLE_ROWS = 2000
FEW_ROWS = 400  # for Shapley values, which cost far more than scores
MAP_POINTS = 12
MOST_MAPS = 3  # of one term
PANELS_AT_ONCE = 40

Marginals = Mapping[str, Marginal]
TermFunction = Callable[[Columns], Terms]


def model_shapes(
    model: FittedModel,
    rows: Columns | None = None,
    marginals: Marginals | None = None,
    most: int | None = None,
) -> pd.DataFrame:
    """Of an MGNAM or a NAM. Counts that it stored come before `marginals` and those of `rows`."""

    def marginal(stored: Marginal) -> Marginal:
        name = stored.feature.name
        if not stored.is_counted and rows is not None:
            return Marginal.of(stored.feature, rows[name])
        return stored if stored.is_counted or marginals is None else marginals[name]

    def terms(columns: Columns) -> Terms:
        return {part: model.contribution(part, columns) for part in model.parts}

    spread = {f.name: marginal(Marginal.of_model(model, f)) for f in model.features}
    sizes = importance(terms(_sample(spread, rows, SAMPLE_ROWS)))
    return _table(Scorer.of_model(model), terms, sizes, spread, rows, model.bands, most)


def function_shapes(
    scorer: Scorer,
    terms: TermFunction,
    marginals: Marginals,
    rows: Columns | None = None,
    *,
    is_sum: bool = True,
    most: int | None = None,
) -> pd.DataFrame:
    """Of any other model. Unless it is the sum of its terms, they only choose what is shown.

    Its values are then scores less the typical row's, which obey the constraints as the model
    does. A share of the score, such as a Shapley value, need not.
    """
    on_sample = terms(_sample(marginals, rows, SAMPLE_ROWS if is_sum else FEW_ROWS))
    means = {term: values.mean() for term, values in on_sample.items()}

    def centred(columns: Columns) -> Terms:
        return {term: values - means[term] for term, values in terms(columns).items()}

    sizes = importance(on_sample)
    return _table(scorer, centred if is_sum else None, sizes, marginals, rows, (), most)


def frame_shapes(
    score: ScoreFunction,
    terms: Callable[[pd.DataFrame], Terms],
    X: pd.DataFrame,
    codes: Codes | None = None,
) -> pd.DataFrame:
    """Of a model that takes frames and is the sum of its terms, over the rows `X`."""
    scorer, columns = Scorer.of_rows(score, X, codes)
    marginals = {f.name: Marginal.of(f, columns[f.name]) for f in scorer.features}
    return function_shapes(
        scorer, lambda rows: terms(to_frame(rows, scorer.features)), marginals, columns
    )


def _table(
    scorer: Scorer,
    terms: TermFunction | None,
    sizes: Mapping[Names, float],
    marginals: Marginals,
    rows: Columns | None,
    bands: Sequence[Band],
    most: int | None,
) -> pd.DataFrame:
    names = dict(zip(sizes, term_names(list(sizes)), strict=True))
    # A user's method may have a term that names no feature.
    known = [term for term in sizes if marginals.keys() >= set(term)]
    panels = [(term, axes) for term in known[:most] for axes in _axes(term, known, marginals)]
    typical_score = scorer.score(scorer.typical)
    tables = []
    # A call costs a wrapped model much the same for many rows as for few.
    for start in range(0, len(panels), PANELS_AT_ONCE):
        some = panels[start : start + PANELS_AT_ONCE]
        grids = [scorer.typical_rows(_grid(axes)) for _, axes in some]
        together = stacked(grids)
        totals = scorer.score(together) - typical_score
        values = terms(together) if terms else dict.fromkeys(known, totals)
        ends = pairwise(np.cumsum([0, *map(row_count, grids)]))
        for (term, axes), grid, (first, last) in zip(some, grids, ends, strict=True):
            value = values[term][first:last]
            if len(axes) == 1:
                table = _curve(axes[0], value, [b(grid) for b in bands if b.features == term])
            else:
                table = _map(axes[0], axes[1], rows) | {"total": totals[first:last]}
            table |= {"term": names[term], "value": value, "importance": sizes[term]}
            tables.append(pd.DataFrame(COLUMNS | table))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=list(COLUMNS))


def _sample(marginals: Marginals, rows: Columns | None, count: int) -> Columns:
    """Some of the rows. Without any, features are drawn each on its own."""
    random = np.random.default_rng(0)
    if rows is None:
        return {name: own.draw(count, random) for name, own in marginals.items()}
    return take(rows, random.permutation(row_count(rows))[:count])


def _axes(term: Names, terms: list[Names], marginals: Marginals) -> Iterator[list[Marginal]]:
    """A curve for each feature that has no smaller term, and maps for pairs of features."""
    within = [other for other in terms if set(other) < set(term)] if len(term) > 1 else []
    owners = {name: min((o for o in within if name in o), key=len, default=None) for name in term}
    shown = [name for name in term if len(marginals[name].values)]
    yield from ([marginals[name]] for name in shown if owners[name] is None)
    # A group's first feature outweighs the others, and stands for it in an interaction.
    leading = [name for name in shown if name == (owners[name] or [name])[0]]
    for pair in islice(combinations(leading, 2) if within else pairwise(shown), MOST_MAPS):
        yield [marginals[name].coarse(MAP_POINTS) for name in pair]


def _grid(axes: Sequence[Marginal]) -> Columns:
    meshes = np.meshgrid(*(axis.values for axis in axes), indexing="ij")
    return {axis.feature.name: mesh.ravel() for axis, mesh in zip(axes, meshes, strict=True)}


def _curve(axis: Marginal, value: np.ndarray, half_widths: list[np.ndarray]) -> dict[str, object]:
    """A group has a band for each of its sums, which are combined as if independent."""
    half_width = np.linalg.norm(half_widths, axis=0) if half_widths else np.nan
    return {
        "feature": axis.feature.name,
        "x": np.where(axis.is_amount, axis.values, np.nan),
        "label": axis.labels,
        "low": value - half_width,
        "high": value + half_width,
        "rows": axis.rows.round() if axis.is_counted else np.nan,
    }


def _map(first: Marginal, second: Marginal, rows: Columns | None) -> dict[str, object]:
    shape = len(first.values), len(second.values)
    table: dict[str, object] = {}
    for axis, suffix, at in zip((first, second), ("", "2"), np.indices(shape), strict=True):
        table[f"feature{suffix}"] = axis.feature.name
        table[f"x{suffix}"] = np.where(axis.is_amount, axis.values, np.nan)[at.ravel()]
        table[f"label{suffix}"] = np.array(axis.labels, object)[at.ravel()]
    if rows is not None:
        cells = np.array([axis.positions(rows[axis.feature.name]) for axis in (first, second)])
        flat = np.ravel_multi_index(tuple(cells[:, (cells >= 0).all(axis=0)]), shape)
        table["rows"] = np.bincount(flat, minlength=shape[0] * shape[1]).astype(float)
    return table
