"""The choice of candidates, where the effect of steering is a known formula."""

import numpy as np
import pytest

from mgnam.fairness.tradeoff import Statistic, Tradeoff
from mgnam_bench.alternatives.search import Explorer, Point
from mgnam_bench.datasets.variants import Variant


def found(auc, airs, *, errors=(0.01, 0), approval_rate=0.5):
    """The first error is that of the rows, which all candidates share. The second is its own."""
    airs = {group: Statistic(air, np.array(errors)) for group, air in airs.items()}
    return Tradeoff(Statistic(auc, np.zeros(2)), airs, approval_rate)


def explored(airs, response, price, margin=0.005):
    def outcome(variant):
        gains = {group: response * variant.steering.get(group, 0) for group in airs}
        loss = price * sum(gain**2 for gain in gains.values())
        return found(0.8 - loss, {group: airs[group] + gains[group] for group in airs})

    explorer = Explorer(lambda variants: list(map(outcome, variants)), outcome(Variant()), margin)
    explorer.explore([])
    return explorer


@pytest.mark.parametrize("response", [0.01, 0.1, 0.4])
def test_the_fairest_candidate_uses_most_of_the_margin(response):
    explorer = explored({"a": 0.6}, response, price=1)
    assert 0.004 <= explorer.loss(explorer.fairest(explorer.points)) <= 0.005
    assert max(map(explorer.loss, explorer.points)) > 0.01


def test_groups_are_steered_together_and_only_as_each_needs():
    explorer = explored({"a": 0.6, "b": 0.7, "c": 1.1}, 0.1, price=0.001)
    best = explorer.fairest(explorer.points)
    assert best.variant.steering == pytest.approx({"a": 4, "b": 3}, abs=0.1)


@pytest.mark.parametrize(
    ("candidate", "verdict"),
    [
        (found(0.799, {"a": 0.75}), "fairer, and within the margin"),
        (found(0.799, {"a": 0.705}), "no fairer"),
        (found(0.799, {"a": np.nan}), "no fairer"),
        (found(0.79, {"a": 0.9}), "loses more than the margin"),
        (found(0.799, {"a": 0.75}, errors=(0.01, 0.04)), "its gain may be chance"),
        (
            found(0.8, {"a": 0.9}, approval_rate=0.6),
            "its tied scores cannot meet the approval rate",
        ),
    ],
)
def test_verdicts(candidate, verdict):
    explorer = Explorer(None, found(0.8, {"a": 0.7}), margin=0.005)
    assert explorer.verdict(Point(Variant(), candidate)) == verdict


def test_a_gap_within_chance_gets_no_recommendation():
    explorer = Explorer(None, found(0.8, {"a": 0.9}, errors=(0.08, 0)), margin=0.005)
    assert explorer.fairest([Point(Variant(), found(0.8, {"a": 1}, errors=(0.08, 0)))]) is None


def test_failed_fits_are_recorded_once():
    explorer = Explorer(lambda variants: [None] * len(variants), found(0.8, {"a": 0.7}), 0.005)
    explorer.explore([["x"]])
    assert [bool(variant.steering) for variant in explorer.failed] == [True, False]
    assert not explorer.points
