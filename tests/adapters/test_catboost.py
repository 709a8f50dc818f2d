import numpy as np
import pandas as pd
import pytest

from mgnam import Constraints, InputError, audit
from mgnam_adapters import Claims, Training, Unsupported

RANDOM = np.random.default_rng(0)
X = pd.DataFrame({"up": RANDOM.integers(0, 6, 600), "zone": RANDOM.integers(0, 14, 600)})
OPPOSED = (X["up"] * np.where(X["zone"] % 2, 2, -1)).to_numpy() + RANDOM.normal(size=600)
X = X.astype({"up": float, "zone": str}).astype({"zone": "category"})
RISING = Constraints(increasing=["up"]).bounded_by(X)


@pytest.mark.parametrize("complexity", [1, 4])
def test_combined_categories_break_constraints_and_drop_the_claim(complexity, quick):
    rounds = {"n_estimators": 60, "early_stopping_rounds": 0}
    adapter = quick("catboost-monotone", max_ctr_complexity=complexity, **rounds)
    found = audit(adapter.fit(Training(X, OPPOSED, RISING, "regression")).score, X, RISING)
    assert (found.violations > 0) == (adapter.claims == Claims()) == (complexity > 1)


def test_a_missing_value_is_not_held_to_be_the_least(quick):
    holes = X.assign(up=X["up"].mask(X.index % 4 == 0))
    y = holes["up"].fillna(10).to_numpy()
    model = quick("catboost-monotone").fit(Training(holes, y, RISING, "regression"))
    assert model.score(holes) == pytest.approx(y, abs=0.5)
    assert model.contributions(holes)["zone"].abs().max() < 0.3


def test_a_fit_writes_nothing_and_prints_nothing(quick, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    quick("catboost-monotone").fit(Training(X, OPPOSED, RISING, "regression"))
    assert (list(tmp_path.iterdir()), *capfd.readouterr()) == ([], "", "")


def test_the_librarys_own_complaint_is_one_plain_line(quick):
    adapter = quick("catboost-monotone", bootstrap_type="No", subsample=0.5)
    with pytest.raises(InputError, match=r"^CatBoost: [^/]*bootstrap"):
        adapter.fit(Training(X, OPPOSED, RISING, "regression"))


@pytest.mark.parametrize("constant", ["features", "target"])
def test_a_table_with_nothing_to_learn_is_skipped_with_the_reason(constant, quick):
    rows, y = (X[["up"]] * 0, OPPOSED) if constant == "features" else (X, np.full(600, 2.5))
    with pytest.raises(Unsupported, match=constant):
        quick("catboost-monotone").fit(Training(rows, y, RISING, "regression"))
