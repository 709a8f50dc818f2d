import numpy as np
import pandas as pd
import pytest

from mgnam import Constraints
from mgnam.explain.readability import instability, interaction_share, reversals, turns

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.uniform(-1, 1, (4000, 3)), columns=list("abc"))
X["near_a"] = X.a + RANDOM.normal(0, 0.1, len(X))
X["kind"] = RANDOM.choice(["p", "q"], len(X))


@pytest.mark.parametrize(
    ("score", "expected"),
    [
        (lambda X: 0 * X.a, 0),
        (lambda X: X.a - np.floor(4 * X.b) + (X.kind == "p"), 0),
        (lambda X: X.a**2, 1),
        (lambda X: np.sin(3 * np.pi * X.a) + np.abs(X.b), 7),
        (lambda X: 1e-9 * np.sin(3 * np.pi * X.a), 6),
        (lambda X: X.a + 0.004 * np.sin(3 * np.pi * X.b), 0),  # a swing of 1.4% of the deviation
        (lambda X: X.a + 0.008 * np.cos(2 * np.pi * X.b), 3),  # and of 2.8%
    ],
)
def test_turns_of_known_functions(score, expected):
    assert turns(score, X) == expected


def test_a_turn_may_be_made_of_small_steps_and_a_wobble_is_none():
    assert reversals([0, 2, 1.6, 1.2, 0.8], least=1) == 1
    assert reversals([0.5, 0, 2, 1.5, 3, 2.5, 4], least=1) == 0
    assert reversals([0, 2, 0, 2], least=1) == 2


def test_a_special_value_is_on_no_curve():
    coded = X.assign(a=X.a.mask(X.b > 0.5, -9), empty=np.nan)

    def score(X):
        return np.where(X.a == -9, 3, X.a)

    assert (turns(score, coded), turns(score, coded, {"a": [-9]})) == (1, 0)


@pytest.mark.parametrize(
    ("score", "expected"),
    [
        (lambda X: X.b * X.c, 1),
        (lambda X: X.b + X.c + 3 * X.b * X.c, 3 / 5),
        (lambda X: (X.b + 1) * (X.c + 1), 1 / 7),
        (lambda X: (X.b > 0.5) & (X.c > 0.5), 3 / 5),
        (lambda X: X.b * (X.kind == "p"), 1 / 2),
        (lambda X: X.b**2 * X.c**2, 2 / 7),
    ],
)
def test_interaction_share_of_known_functions(score, expected):
    assert interaction_share(score, X) == pytest.approx(expected, abs=0.04)


def test_a_sum_has_no_interaction_however_jagged_or_correlated():
    assert interaction_share(lambda X: np.sin(50 * X.a) + (X.near_a > 0.123), X) == 0
    assert interaction_share(lambda X: 0 * X.a, X) == 0


def test_a_declared_group_counts_as_one_feature():
    pair = Constraints(strong=[("b", "c")])
    assert interaction_share(lambda X: X.b * X.c + X.a, X, pair) == 0
    half = interaction_share(lambda X: X.b * X.c * (X.kind == "p"), X, pair)
    assert half == pytest.approx(0.5, abs=0.04)


def test_instability_is_the_share_of_risky_rows_whose_first_reason_changes():
    rows = pd.DataFrame({"a": [3, 2, 1] + [0] * 6 + [-1], "b": [1, 1.5, 2] + [0] * 7})

    def score(X):
        return X.a + X.b

    assert instability(score, lambda X: 2 * score(X) + 1, rows) == 0
    assert instability(score, lambda X: X.a + 2 * X.b, rows) == pytest.approx(1 / 3)
    assert instability(score, lambda X: X.b, rows) == pytest.approx(2 / 3)
    assert instability(score, lambda X: X.b, rows, favorable=1) == pytest.approx(1 / 3)
