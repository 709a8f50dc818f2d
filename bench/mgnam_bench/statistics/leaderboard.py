"""One ranking of methods over many datasets, from the frame of `scores.csv` alone."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd

from mgnam.errors import InputError
from mgnam.model.metrics import BY_LINK
from mgnam.schema.frames import as_pandas
from mgnam_bench.statistics import elo
from mgnam_bench.statistics.scores_file import TRIAL_COLUMNS

MIN_DATASETS = 5
# A dataset is ranked by the first of these that it has.
_CHANCE = {metrics.accuracy: metrics.chance for metrics in BY_LINK.values()}
# R2 and D2 fall as the deviance rises. Log loss is negated, and a coin's is log 2.
_CHANCE_BY = {"accuracy": _CHANCE, "loss": {"log_loss": -np.log(2), "r2": 0, "d2": 0}}

RankedBy = Literal["accuracy", "loss"]


def leaderboard(
    scores: pd.DataFrame, *, methods: Sequence[str] | None = None, by: RankedBy = "accuracy"
) -> pd.DataFrame:
    """Rank methods over five datasets or more, by their mean AUC, R2 or D2 on each.

    A trial without a score counts against its method. A lost repeat is scored as a constant
    prediction, or as the dataset's worst trial if that is lower. A method with no score on a
    dataset comes last there.

    Parameters
    ----------
    scores
        A pandas or Polars frame in the form of `scores.csv`: dataset, method, repeat, metric,
        group and value.
    methods
        The methods to rank, which may include some with no rows. The default is all in `scores`.
    by
        "loss" ranks by log loss or deviance, which also reward calibration.

    Returns
    -------
    A row for each ``method``, best first. ``elo`` averages 1000, and a lead of 400 means odds of
    ten to one to win a dataset; ``elo_low`` and ``elo_high`` are its 95% interval. ``mean_rank``
    is 1 at best. ``win_rate`` is the share of games won, with ties as halves. ``behind_best`` says
    that the mean rank trails the first by more than the critical difference. ``missing_trials``
    counts those without a score, and ``elo_where_run`` leaves out the games of datasets on which
    a method has none. ``fit_seconds`` is a geometric mean over the datasets.

    Examples
    --------
    >>> rows = [(f"d{n}", "a", 0, "auc", None, 0.9 if n else 0.7) for n in range(5)]
    >>> rows += [(f"d{n}", "b", 0, "auc", None, 0.8) for n in range(5)]
    >>> columns = ["dataset", "method", "repeat", "metric", "group", "value"]
    >>> leaderboard(pd.DataFrame(rows, columns=columns))[["method", "elo", "mean_rank"]].round(1)
      method     elo  mean_rank
    0      a  1120.4        1.2
    1      b   879.6        1.8
    """
    if by not in _CHANCE_BY:
        raise InputError(f'`by` must be "accuracy" or "loss", not {by!r}.')
    scores = _overall(scores)
    table, missing = mean_accuracy(scores, methods, by)
    if len(table) < MIN_DATASETS:
        raise InputError(
            f"A leaderboard needs {MIN_DATASETS} datasets or more with "
            f"{'an auc' if by == 'accuracy' else 'a log_loss'}, r2 or d2, and these "
            f"scores have {len(table)}. Fewer say too little about the next one."
        )
    played = games(table)
    rating, rank = elo.ratings(played.sum(axis=0)), elo.mean_ranks(played)
    low, high = elo.rating_intervals(played)
    count = table.shape[1]
    where_run = elo.ratings(elo.games(table.to_numpy()).sum(axis=0))
    board = pd.DataFrame(
        {
            "method": table.columns,
            "elo": rating,
            "elo_low": np.minimum(low, rating),
            "elo_high": np.maximum(high, rating),
            "mean_rank": rank,
            "win_rate": (count - rank) / (count - 1) if count > 1 else np.nan,
            "behind_best": rank - rank.min() > elo.critical_difference(count, len(table)),
            "missing_trials": missing.to_numpy(),
            "elo_where_run": np.where(table.notna().any(), where_run, np.nan),
            "fit_seconds": _fit_seconds(scores).reindex(table.columns).to_numpy(),
        }
    )
    return board.sort_values("mean_rank", kind="stable", ignore_index=True)


def games(table: pd.DataFrame) -> np.ndarray:
    """Of `mean_accuracy`'s table, in which no score loses to any."""
    return elo.games(table.fillna(-np.inf).to_numpy())


def mean_accuracy(
    scores: pd.DataFrame, methods: Sequence[str] | None = None, by: RankedBy = "accuracy"
) -> tuple[pd.DataFrame, pd.Series]:
    """By dataset and method, NaN where there is no score; and each method's missing trials."""
    names = sorted(set(scores["method"] if methods is None else methods), key=str)
    chance = _CHANCE_BY[by]
    usable = scores[scores["metric"].isin(list(chance)) & np.isfinite(scores["value"])]
    means, missing = {}, pd.Series(0, index=names)
    for dataset, rows in usable.groupby("dataset", observed=True):
        metric = next(name for name in chance if name in set(rows["metric"]))
        trials = rows[rows["metric"] == metric].pivot(
            index="repeat", columns="method", values="value"
        )
        trials = -trials if metric == "log_loss" else trials
        stand_in = min(chance[metric], trials.min(axis=None))
        trials = trials.reindex(columns=names)
        missing += trials.isna().sum()
        # Rounded, so that the order of a sum cannot break a tie.
        means[dataset] = trials.fillna(stand_in).mean().where(trials.notna().any()).round(12)
    return pd.DataFrame(means, index=names).T, missing


def _overall(scores: pd.DataFrame) -> pd.DataFrame:
    """The rows that are about no group, checked."""
    scores, needed = as_pandas(scores), [*TRIAL_COLUMNS, "metric", "value"]
    if lacking := [name for name in needed if name not in getattr(scores, "columns", ())]:
        raise InputError(
            f"`scores` must be a frame in the form of scores.csv, and has no column {lacking[0]!r}."
        )
    if "group" in scores:
        scores = scores[scores["group"].isna() | (scores["group"] == "")]
    if (unnamed := scores[needed[:-1]].isna().any()).any():
        raise InputError(f"A row of `scores` has no {unnamed.idxmax()}.")
    if len(twice := scores[scores.duplicated(needed[:-1])]):
        dataset, method, repeat, metric = twice.iloc[0][needed[:-1]]
        raise InputError(
            f"`scores` lists the {metric} of {method} on {dataset}, repeat {repeat}, twice. "
            "Give each run of a method its own name."
        )
    try:
        return scores[needed].astype({"method": object, "value": float})
    except (TypeError, ValueError) as error:
        raise InputError(f"The `value` column of `scores` must hold numbers: {error}.") from None


def _fit_seconds(scores: pd.DataFrame) -> pd.Series:
    """Taken relative to each dataset's other methods, so that missing a large one gains nothing."""
    cpu, wall = (
        scores[scores["metric"] == name]
        .groupby(["dataset", "method"], observed=True)["value"]
        .mean()
        for name in ("fit_cpu_seconds", "fit_seconds")
    )
    logs = np.log(cpu.combine_first(wall).clip(lower=1e-4))
    usual = logs.groupby("dataset", observed=True)
    return np.exp((logs - usual.transform("mean")).groupby("method").mean() + usual.mean().mean())
