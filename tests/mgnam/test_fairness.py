import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency

import mgnam_bench
from mgnam.errors import InputError
from mgnam.fairness.decisions import Cutoffs
from mgnam.fairness.groups import FAIRNESS_METRICS

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def disparities(y, probability, group, reference, threshold=0.5, favorable=0, **rest):
    return mgnam_bench.disparities(y, probability, group, reference, threshold, favorable, **rest)


def rows(**cells):
    """Labels, probabilities and groups from each group's counts of TN, FP, FN and TP."""
    counts = np.array(list(cells.values()), dtype=int)
    y = np.tile([0, 0, 1, 1], len(cells)).repeat(counts.ravel())
    probability = np.tile([0.1, 0.9, 0.1, 0.9], len(cells)).repeat(counts.ravel())
    return y, probability, np.repeat(list(cells), counts.sum(axis=1))


def test_the_published_ratios_follow_from_the_published_counts(shared_file):
    published = pd.read_csv(shared_file("published-disparities.csv"))
    published = published.set_index(["Model Name", "Class"])
    cells = published[["True Negative", "False Positive", "False Negative", "True Positive"]]
    protected = published.dropna(subset="Control")
    assert len(protected) == 8
    for (model, name), row in protected.iterrows():
        data = rows(group=cells.loc[model, name], control=cells.loc[model, row["Control"]])
        found = disparities(*data, "control", favorable=int("Simulated" in model)).loc["group"]
        assert found[
            ["air", "fpr_ratio", "fnr_ratio", "marginal_effect"]
        ].tolist() == pytest.approx(
            [
                row["Adverse Impact Ratio"],
                row["Relative False Positive Rate"],
                row["Relative False Negative Rate"],
                row["Marginal Effects"],
            ],
            abs=1e-12,
        )


def test_the_authors_xnn_scores_give_their_figures(shared_file):
    scores = pd.read_csv(shared_file("xnn-simulated-scores.csv"))
    found = disparities(scores.outcome, scores.xnn_probability, scores.prot_class1, 0, 0.6, 1)
    assert found.loc[1, ["air", "fpr_ratio", "smd"]].tolist() == pytest.approx(
        [0.72711, 1.03035, -0.27424], abs=5e-6
    )


def test_compas_own_scores_give_propublicas_figures(shared_file):
    data = pd.read_csv(shared_file("compas-scores-two-years.csv"))
    found = disparities(data.two_year_recid, data.decile_score > 4, data.race, "Caucasian")
    black = found.loc["African-American"]
    assert [black.fpr_ratio, black.air] == pytest.approx([1.912, 0.632], abs=5e-4)
    assert black.verdict == "flagged"
    assert found.loc["Native American", "verdict"] == "too few to judge"


def test_weighted_ratios_agree_with_fairlearns_group_rates():
    fairlearn = pytest.importorskip("fairlearn.metrics")
    rng = np.random.default_rng(0)
    y, probability, weights = rng.integers(2, size=900), rng.random(900), rng.random(900)
    group = rng.choice(["a", "b", "c"], 900)
    rates = {
        "air": fairlearn.selection_rate,
        "fpr_ratio": fairlearn.false_positive_rate,
        "fnr_ratio": fairlearn.false_negative_rate,
    }
    by_group = fairlearn.MetricFrame(
        metrics=rates,
        y_true=y,
        y_pred=1 * (probability >= 0.3),
        sensitive_features=group,
        sample_params={name: {"sample_weight": weights} for name in rates},
    ).by_group
    found = disparities(y, probability, group, "b", 0.3, favorable=1, weights=weights)
    assert found.index.tolist() == ["a", "c"]
    np.testing.assert_allclose(found[list(rates)], (by_group / by_group.loc["b"]).drop("b"))


def test_whole_weights_equal_repeated_rows_and_their_scale_changes_nothing():
    y, probability, group = rows(a=[30, 9, 8, 20], b=[20, 25, 5, 30])
    weights = np.random.default_rng(0).integers(4, size=len(y))
    weighted = disparities(y, probability, group, "a", weights=weights)
    repeated = disparities(*(column.repeat(weights) for column in (y, probability, group)), "a")
    pd.testing.assert_frame_equal(weighted[[*FAIRNESS_METRICS]], repeated[[*FAIRNESS_METRICS]])
    scaled = disparities(y, probability, group, "a", weights=weights * 1024)
    pd.testing.assert_frame_equal(weighted, scaled)


def test_a_probability_at_the_threshold_is_positive():
    found = disparities([0, 0, 0], [0.2, 0.2, 0.1], ["a", "b", "b"], "a", 0.2, favorable=1)
    assert found.loc["b", "air"] == 0.5


@pytest.mark.parametrize(
    ("reference", "group", "verdict"),
    [
        ([400, 50, 100, 450], [250, 200, 50, 500], "flagged"),
        ([16, 4, 4, 16], [12, 8, 3, 17], "not significant"),
        ([4000, 500, 1000, 4500], [3000, 1500, 1000, 4500], "not flagged"),
        ([700, 100, 50, 150], [500, 200, 100, 200], "not flagged"),  # 0.6 / 0.75
        ([400, 50, 100, 450], [1, 14, 0, 14], "too few to judge"),
        ([20, 2, 2, 5], [250, 200, 50, 500], "too few to judge"),
        ([0, 50, 0, 50], [20, 30, 20, 30], "undefined"),
    ],
)
def test_the_flag_needs_a_low_ratio_a_significant_gap_and_enough_rows(reference, group, verdict):
    assert disparities(*rows(a=reference, b=group), "a").loc["b", "verdict"] == verdict


def test_the_p_value_is_that_of_the_chi_squared_test():
    found = disparities(*rows(a=[16, 4, 4, 16], b=[12, 8, 3, 17]), "a").loc["b", "air_p_value"]
    assert found == pytest.approx(chi2_contingency([[20, 20], [15, 25]], correction=False).pvalue)


@pytest.mark.parametrize(
    ("reference", "group", "note"),
    [
        ([9, 9, 9, 9], [0, 0, 9, 9], "fpr_ratio: the group has no negatives"),
        ([0, 0, 9, 9], [9, 9, 9, 9], "fpr_ratio: the reference has no negatives"),
        ([9, 0, 9, 9], [9, 9, 9, 9], "fpr_ratio: the reference has no false positives"),
    ],
)
def test_an_empty_denominator_gives_nan_with_the_reason(reference, group, note):
    found = disparities(*rows(a=reference, b=group), "a").loc["b"]
    assert found[["fpr_ratio", "fpr_ratio_low", "fpr_ratio_high"]].isna().all()
    assert found.note == note


def test_equal_scores_have_no_standardized_difference():
    found = disparities([0, 1] * 3, [0.1] * 6, list("aaaabb"), "a").loc["b"]
    assert np.isnan(found.smd)
    assert "every score is the same" in found.note


def test_rows_of_unknown_group_are_left_out_and_counted():
    y, probability, group = rows(a=[30, 9, 8, 20], b=[20, 25, 5, 30], unknown=[7, 0, 0, 0])
    found = disparities(y, probability, [None if g == "unknown" else g for g in group], "a")
    assert found.index.tolist() == ["b"]
    assert found.loc["b", ["group_rows", "reference_rows", "unknown_rows"]].tolist() == [80, 67, 7]
    assert found.loc["b", "air"] == pytest.approx((25 / 80) / (38 / 67))


def test_the_interval_matches_the_log_ratio_formula_for_large_groups():
    found = disparities(*rows(a=[4000, 500, 1000, 4500], b=[250, 200, 50, 500]), "a").loc["b"]
    spread = 1.96 * np.sqrt(1 / 300 - 1 / 1000 + 1 / 5000 - 1 / 10_000)
    expected = 0.6 * np.exp([-spread, spread])
    assert [found.air_low, found.air_high] == pytest.approx(expected, abs=0.01)


def test_a_rate_of_zero_in_a_small_group_is_not_certain():
    found = disparities(*rows(a=[90, 10, 9, 9], b=[5, 0, 3, 3]), "a").loc["b"]
    assert found.fpr_ratio == found.fpr_ratio_low == 0
    assert found.fpr_ratio_high > 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"reference": "Male"}, "Did you mean 'male'"),
        ({"y": [0, 2]}, "only 0 and 1"),
        ({"y": ["no", "yes"]}, "must hold numbers"),
        ({"probability": [[0.1, 0.9]] * 2}, r"shape \(2, 2\)"),
        ({"probability": [0.1, np.nan]}, "missing"),
        ({"probability": [-1.3, 2.0]}, "between 0 and 1"),
        ({"threshold": 20}, "`threshold`"),
        ({"favorable": "good"}, "`favorable`"),
        ({"favorable": None}, "which outcome a person wants"),
        ({"approval_rate": 0.5}, "each sets the cutoff"),
        ({"weights": [1, -1]}, "negative"),
    ],
)
def test_bad_input_is_named(change, message):
    good = {"y": [0, 1], "probability": [0.1, 0.9], "group": ["male", "x"], "reference": "male"}
    with pytest.raises(InputError, match=message):
        disparities(**good | change)


def test_the_four_fifths_ratio_is_against_the_highest_group_that_can_be_judged():
    data = rows(ref=[800, 200, 0, 0], top=[900, 100, 0, 0], low=[650, 350, 0, 0], few=[5, 0, 0, 0])
    found = disparities(*data, "ref")
    assert found.four_fifths_ratio.to_dict() == pytest.approx(
        {"few": 1 / 0.9, "low": 0.65 / 0.9, "top": 1}
    )
    low = found.loc["low"]
    assert (low.verdict, low.four_fifths_verdict) == ("not flagged", "flagged")
    assert (low.highest_group, low.reference_four_fifths_ratio) == ("top", pytest.approx(8 / 9))
    assert low.four_fifths_p_value == pytest.approx(
        chi2_contingency([[900, 100], [650, 350]], correction=False).pvalue
    )


@pytest.mark.parametrize("moved", ["y", "probability", "group", "weights"])
@pytest.mark.parametrize("first_label", [0, 500])
def test_series_in_different_orders_are_refused(moved, first_label):
    y, probability, group = rows(a=[30, 9, 8, 20], b=[20, 25, 5, 30])
    table = pd.DataFrame({"y": y, "probability": probability, "group": group, "weights": 1.0})
    table.index += first_label
    columns = dict(table.items()) | {moved: table[moved][::-1]}
    with pytest.raises(InputError, match=f"{moved}.* different orders"):
        disparities(**columns, reference="a")


def test_fresh_predictions_beside_labelled_rows_are_paired_by_position():
    y, probability, group = rows(a=[30, 9, 8, 20], b=[20, 25, 5, 30])
    found = disparities(pd.Series(y, range(900, 900 + len(y))), pd.Series(probability), group, "a")
    pd.testing.assert_frame_equal(found, disparities(y, probability, group, "a"))


@pytest.mark.parametrize("kind", ["String", "Categorical", "Int64"])
def test_polars_series_give_what_arrays_give(kind):
    pl = pytest.importorskip("polars")
    y, probability, group = rows(a=[30, 9, 8, 20], b=[20, 25, 5, 30], unknown=[7, 0, 0, 0])
    codes = {"a": 1, "b": 2} if kind == "Int64" else {"a": "a", "b": "b"}
    group = [codes.get(name) for name in group]
    series = pl.Series(y == 1), pl.Series(probability), pl.Series(group, dtype=getattr(pl, kind))
    pd.testing.assert_frame_equal(
        disparities(*series, codes["a"]), disparities(y, probability, group, codes["a"])
    )


@pytest.mark.parametrize("favorable", [0, 1])
def test_the_cutoff_follows_the_base_rate_or_an_approval_rate(favorable):
    rare = np.linspace(0.01, 0.2, 1000)
    data = np.arange(1000) % 10 == 0, rare, np.arange(1000) % 2, 0
    usual = mgnam_bench.disparities(*data, favorable=favorable).iloc[0]
    assert (rare >= usual.cutoff).sum() == 100
    stated = mgnam_bench.disparities(*data, favorable=favorable, approval_rate=0.7).iloc[0]
    assert stated.approval_rate == ((rare >= stated.cutoff) == favorable).mean() == 0.7


def test_a_share_gets_the_lowest_of_the_cutoffs_that_come_nearest():
    random = np.random.default_rng(0)
    cutoffs = Cutoffs.of(random.integers(1, 40, 64) / 40, random.integers(0, 2, 64))
    for share in np.linspace(0, 1, 201):
        assert cutoffs.flagging(share) == cutoffs.values[np.abs(cutoffs.flagged - share).argmin()]
