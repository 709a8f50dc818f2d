import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom, rankdata
from sklearn.linear_model import LogisticRegression

from mgnam import InputError
from mgnam_bench import leaderboard
from mgnam_bench.statistics import elo

COLUMNS = ["dataset", "method", "repeat", "metric", "group", "value"]
pytestmark = pytest.mark.filterwarnings("error")


def frame(repeats=1, **by_method):
    rows = [
        (f"d{dataset}", method, repeat, "auc", None, value)
        for method, values in by_method.items()
        for dataset, value in enumerate(values)
        for repeat in range(repeats)
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def board(scores, **options):
    return leaderboard(scores, **options).set_index("method")


def test_winning_three_in_four_is_worth_191_points():
    found = board(frame(a=[0.9] * 6 + [0.7] * 2, b=[0.8] * 8))
    assert found.elo.tolist() == pytest.approx(1000 + 200 * np.log10(3) * np.array([1, -1]))
    assert (found.mean_rank.tolist(), found.win_rate.tolist()) == ([1.25, 1.75], [0.75, 0.25])


def test_elo_is_a_logistic_regression_on_the_games_and_tied_ranks_are_shared():
    table = (np.random.default_rng(0).normal(size=(12, 4)) + np.arange(4) / 2).round()
    found = board(frame(**dict(zip("abcd", table.T, strict=True)))).sort_index()
    assert found.mean_rank.tolist() == pytest.approx(rankdata(-table, axis=1).mean(axis=0))

    pairs = [(i, j) for i in range(4) for j in range(4) if i != j]
    X = np.array([np.eye(4)[i] - np.eye(4)[j] for i, j in pairs])
    wins = [(np.sign(table[:, i] - table[:, j]) + 1).sum() / 2 for i, j in pairs]
    fit = LogisticRegression(fit_intercept=False, tol=1e-10)
    fit.fit([*X, *-X], np.repeat([1, 0], len(X)), 1e9 * np.tile(wins, 2))  # drowns the ridge
    assert found.elo.tolist() == pytest.approx(1000 + 400 / np.log(10) * fit.coef_[0], abs=0.01)


def test_an_unbeaten_method_has_a_finite_lead_and_twins_tie():
    found = board(frame(top=[0.9] * 9, twin=[0.8] * 9, other=[0.8] * 9))
    assert np.isfinite(found[["elo", "elo_low", "elo_high"]]).all(axis=None)
    assert found.elo_low["top"] > found.elo_high["twin"]
    assert found.elo["twin"] == pytest.approx(found.elo["other"])
    assert found.behind_best.tolist() == [False, True, True]


def test_each_dataset_is_ranked_by_its_own_metric_and_the_order_of_rows_is_nothing():
    scores = frame(a=[0.9, 0.9, 0.1, 0.1, 0.1], b=[0.8, 0.8, 0.2, 0.2, 0.2])
    scores["metric"] = ["auc", "auc", "r2", "r2", "d2"] * 2
    others = [scores.assign(metric="rmse"), scores.assign(group="sex=f", value=-scores.value)]
    mixed = pd.concat([scores, *others]).sample(frac=1, random_state=0)
    assert board(mixed).mean_rank.to_dict() == {"b": 1.4, "a": 1.6}
    pd.testing.assert_frame_equal(leaderboard(mixed), leaderboard(scores))


def test_more_repeats_do_not_narrow_an_interval():
    values = {"a": [0.9, 0.9, 0.9, 0.7, 0.7, 0.9], "b": [0.8] * 6}
    pd.testing.assert_frame_equal(board(frame(**values)), board(frame(20, **values)))


@pytest.mark.slow
@pytest.mark.parametrize("lost", ["repeat == 0", "repeat >= 0"])
@pytest.mark.parametrize("as_nan", [False, True])
def test_losing_a_trial_never_helps(lost, as_nan):
    scores = frame(2, a=[0.9] * 5, b=[0.8] * 5, c=[0.75] * 5)
    gone = scores.eval(f"method == 'a' and dataset == 'd0' and {lost}")
    found = board(scores.assign(value=scores.value.mask(gone)) if as_nan else scores[~gone])
    assert found.mean_rank.to_dict() == pytest.approx({"a": 1.4, "b": 1.8, "c": 2.8})
    assert found.missing_trials.tolist() == [gone.sum(), 0, 0]
    assert (found.elo_where_run["a"] > found.elo["a"]) == (lost == "repeat >= 0")


def test_failing_is_no_better_than_scoring_below_chance():
    scores = frame(2, a=[-3.0] * 5, b=[-2.0] * 5).assign(metric="r2")
    assert board(scores.query("method == 'b' or repeat == 0")).mean_rank["a"] == 2


def test_a_method_that_always_failed_comes_last():
    found = board(frame(a=[0.4] * 5), methods=["a", "broken"])
    assert found.mean_rank.to_dict() == {"a": 1, "broken": 2}


@pytest.mark.parametrize(("methods", "datasets"), [(2, 5), (2, 7), (2, 19), (6, 19), (25, 19)])
def test_equal_methods_are_seldom_separated(methods, datasets):
    rng = np.random.default_rng(0)
    ranks = rng.random((4000, datasets, methods)).argsort(axis=-1).mean(axis=1)
    by_ranks = np.mean(np.ptp(ranks, axis=1) > elo.critical_difference(methods, datasets))
    assert by_ranks < 0.075  # five straight wins or losses come 6.25% of the time


@pytest.mark.slow
@pytest.mark.parametrize("datasets", [5, 7, 8, 12, 19])
def test_the_intervals_of_two_equal_methods_are_seldom_apart(datasets):
    """Exactly: every number of wins, by its binomial chance."""
    apart = 0
    for wins in range(datasets // 2 + 1, datasets + 1):
        table = np.array([[1, 0]] * wins + [[0, 1]] * (datasets - wins))
        low, high = elo.rating_intervals(elo.games(table))
        apart += (low[0] > high[1]) * 2 * binom.pmf(wins, datasets, 0.5)
    assert 0 < apart < 0.075


def test_the_critical_difference_is_that_of_demsars_table():
    assert elo.critical_difference(4, 14) == pytest.approx(2.569 * np.sqrt(20 / 84), abs=1e-3)
    assert elo.critical_difference(10, 30) == pytest.approx(3.164 * np.sqrt(110 / 180), abs=1e-3)


def test_fit_time_prefers_cpu_time_and_polars_serves():
    scores = frame(a=[0.9] * 5, b=[0.8] * 5)
    wall, cpu = scores.assign(metric="fit_seconds", value=9), scores.query("method == 'a'")
    scores = pd.concat([scores, wall, cpu.assign(metric="fit_cpu_seconds", value=2)])
    found = board(pytest.importorskip("polars").from_pandas(scores))
    assert found.fit_seconds.tolist() == pytest.approx([2, 9])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda scores: scores.query("dataset != 'd0'"), "needs 5 datasets"),
        (lambda scores: scores[:0], "these scores have 0"),
        (lambda scores: scores.drop(columns="repeat"), "no column 'repeat'"),
        (lambda scores: pd.concat([scores, scores]), "auc of a on d0, repeat 0, twice"),
        (lambda scores: scores.assign(value="high"), "must hold numbers"),
        (lambda scores: scores.assign(method=None), "has no method"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(InputError, match=message):
        leaderboard(change(frame(a=[0.9] * 5, b=[0.8] * 5)))


def test_ranking_by_loss_can_reverse_the_ranking_by_auc():
    values = {("sharp", "auc"): 0.9, ("sharp", "log_loss"): 0.6}
    values |= {("calibrated", "auc"): 0.8, ("calibrated", "log_loss"): 0.4}
    rows = [(f"d{n}", m, 0, metric, v) for n in range(5) for (m, metric), v in values.items()]
    scores = pd.DataFrame(rows, columns=["dataset", "method", "repeat", "metric", "value"])
    assert list(leaderboard(scores)["method"]) == ["sharp", "calibrated"]
    assert list(leaderboard(scores, by="loss")["method"]) == ["calibrated", "sharp"]
