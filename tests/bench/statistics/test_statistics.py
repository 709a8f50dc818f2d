import math
from itertools import combinations

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from mgnam.model.losses import loss_named
from mgnam.model.metrics import calibration_slope, metrics_of
from mgnam_bench.statistics.intervals import Sample, holm
from mgnam_bench.statistics.pairwise import pairwise_p_values, studentized_range_tail
from mgnam_bench.statistics.predictions import bootstrap


def sample(values, test_ratio=1 / 3):
    return Sample(dict(enumerate(values)), test_ratio)


def test_without_overlap_the_test_is_scipys_paired_t_test():
    one, other = np.random.default_rng(0).normal(size=(2, 7))
    found, expected = (sample(one, 0) - sample(other, 0)).estimate(0.9), stats.ttest_rel(one, other)
    assert found.p_value == pytest.approx(expected.pvalue)
    assert (found.low, found.high) == pytest.approx(expected.confidence_interval(0.9))


def test_overlap_shrinks_scipys_t_statistic_by_nadeau_and_bengios_factor():
    values = np.random.default_rng(0).normal(1, size=10)
    corrected = stats.ttest_1samp(values, 0).statistic / math.sqrt(1 + 10 * 25 / 75)
    found = sample(values, 25 / 75).estimate()
    assert found.p_value == pytest.approx(2 * stats.t.sf(corrected, 9))
    assert found.margin == pytest.approx(stats.t.ppf(0.975, 9) * values.mean() / corrected)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("values", [[], [0.7]])
def test_fewer_than_two_repeats_give_no_interval(values):
    found = sample(values).estimate()
    assert np.isnan([found.low, found.high, found.p_value]).all()
    assert found.splits == len(values)


def test_pairing_uses_only_the_shared_repeats():
    paired = Sample({0: 5.0, 1: 7.0, 2: 9.0}, 0.3) - Sample({2: 1.0, 1: 2.0, 3: 0.0}, 0.3)
    assert paired.values == {1: 5, 2: 8}


def test_identical_methods_do_not_differ():
    assert (sample([0.7, 0.8]) - sample([0.7, 0.8])).estimate().p_value == 1


@pytest.mark.parametrize(("rows", "differs"), [(1, False), (30, True)])
def test_the_same_gap_twice_is_no_certainty_when_it_is_a_row_or_so(rows, differs):
    one = Sample({0: 60 / 75, 1: 62 / 75}, 1 / 3, grain=1 / 75)
    other = Sample({0: (60 - rows) / 75, 1: (62 - rows) / 75}, 1 / 3, grain=1 / 75)
    assert ((one - other).estimate().p_value < 0.05) == differs


def test_holm_equals_closed_testing_with_bonferroni():
    """Holm's p-value is the largest Bonferroni p-value of any family that holds the test."""
    raw = [0.01, 0.04, 0.03, 0.005, 0.6, 0.03, 0.9]
    families = [family for size in range(1, 8) for family in combinations(range(7), size)]
    expected = [
        max(min(len(f) * min(raw[j] for j in f), 1) for f in families if i in f) for i in range(7)
    ]
    assert holm([*raw, math.nan]) == pytest.approx([*expected, math.nan], nan_ok=True)


def equally_good_methods(rng):
    """Two nearest-mean classifiers, each on its own ten features of equal worth, on five splits."""
    y = rng.integers(2, size=300)
    X = rng.normal(size=(300, 2, 10)) + 0.3 * y[:, None, None]
    aucs = []
    for _ in range(5):
        test, train = np.split(rng.permutation(300), [75])
        direction = X[train][y[train] == 1].mean(0) - X[train][y[train] == 0].mean(0)
        score = (X[test] * direction).sum(-1)
        aucs.append((score[y[test] == 1, None] > score[y[test] == 0]).mean(axis=(0, 1)))
    return np.transpose(aucs)


@pytest.mark.slow
def test_equally_good_methods_are_called_different_about_five_percent_of_the_time():
    rng = np.random.default_rng(0)
    studies = [equally_good_methods(rng) for _ in range(1000)]

    def alarms(ratio):
        tests = [(sample(a, ratio) - sample(b, ratio)).estimate() for a, b in studies]
        return np.mean([test.p_value < 0.05 for test in tests])

    print(f"corrected {alarms(1 / 3)}, plain {alarms(0)}")
    assert alarms(1 / 3) < 0.065
    assert alarms(0) > 0.12  # the plain t-test, which shows that the correction is needed


def auc_difference(y, scores):
    weights = np.ones(len(y))
    metrics = metrics_of(loss_named("log"))
    terms = np.stack([metrics.row_terms(y, score, weights) for score in scores])
    one, other = (
        Sample({0: term[0].mean()}, None, resamples)
        for term, resamples in zip(terms, bootstrap(metrics, terms, weights)["auc"], strict=True)
    )
    return (one - other).estimate()


@pytest.mark.slow
def test_the_bootstrap_agrees_with_scipys_on_scikit_learns_auc():
    rng = np.random.default_rng(0)
    y = 1.0 * (rng.random(300) < 0.3)
    scores = y + rng.normal(size=300) + 0.5 * rng.normal(size=(2, 300))
    expected = stats.bootstrap(
        (y, *scores),
        lambda y, a, b: roc_auc_score(y, a) - roc_auc_score(y, b),
        paired=True,
        n_resamples=300,
        method="basic",
        rng=0,
    )
    assert auc_difference(y, scores).margin == pytest.approx(
        1.96 * expected.standard_error, rel=0.1
    )


def test_one_test_set_adds_the_spread_between_seeds():
    resamples = np.random.default_rng(0).normal(size=1000)
    steady = Sample({0: 1.0, 1: 1.0}, None, resamples).estimate()
    unsteady = Sample({0: -1.0, 1: 3.0}, None, resamples).estimate()
    assert steady.margin == pytest.approx(1.96, rel=0.05)
    assert unsteady.margin > 2 * steady.margin


def p_values(table):
    return pairwise_p_values({str(at): sample(row) for at, row in enumerate(table)})


@pytest.mark.slow
@pytest.mark.parametrize("spreads", [[1] * 8, [5] + [1] * 7, [4, 4, 4, 1, 1, 1, 1, 1]])
@pytest.mark.parametrize("repeats", [3, 5])
def test_among_many_equal_methods_few_studies_separate_any(spreads, repeats):
    rng = np.random.default_rng(0)
    # What overlapping splits share moves all repeats of a method together.
    noise = rng.normal(size=(300, 8, repeats)) + rng.normal(size=(300, 8, 1)) / math.sqrt(3)
    studies = noise * np.array(spreads)[:, None]
    assert np.mean([min(p_values(study).values()) < 0.05 for study in studies]) < 0.06


def test_other_pairs_lend_a_pair_the_power_that_it_lacks_alone():
    table = np.random.default_rng(1).normal(0, 0.01, (20, 5))
    table[0] -= 0.08
    assert (sample(table[0]) - sample(table[1])).estimate().p_value * 190 > 0.05
    assert p_values(table)[frozenset("01")] < 0.05


@pytest.mark.parametrize(("q", "count", "freedom"), [(3, 3, 8), (10, 22, 3.4), (40, 22, 2)])
def test_the_studentized_range_is_scipys(q, count, freedom):
    expected = stats.studentized_range.sf(q, count, freedom)
    assert studentized_range_tail(q, count, freedom) == pytest.approx(expected, rel=0.002)


def test_a_tiny_gap_that_is_steady_by_luck_is_not_told():
    table = np.random.default_rng(1).normal(0, 0.01, (6, 5))
    table[0] = table[1] - 0.001 + 1e-6 * table[2]
    assert p_values(table)[frozenset("01")] > 0.05


@pytest.mark.parametrize("name", ["log", "squared", "poisson"])
def test_the_calibration_slope_is_a_half_for_scores_twice_too_spread(name):
    rng, loss = np.random.default_rng(0), loss_named(name)
    truth = rng.normal(size=20_000)
    draws = {
        "log": rng.binomial(1, 1 / (1 + np.exp(-truth))),
        "poisson": rng.poisson(np.exp(truth)),
    }
    y, weights = draws.get(name, rng.normal(truth)).astype(float), np.ones(len(truth))
    assert calibration_slope(loss, y, 2 * truth + 1, weights) == pytest.approx(0.5, abs=0.02)
    assert math.isnan(calibration_slope(loss, y, 0 * truth + 0.3, weights))
