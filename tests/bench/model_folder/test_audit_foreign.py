"""A model from elsewhere gets the levels and the class that its own library would give it."""

from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost

from mgnam import Constraints, MGNAMClassifier, certify
from mgnam.importers.inputs import meaning
from mgnam_bench import fit_model, load_model
from mgnam_bench.model_folder.audit import audit_model

pytestmark = pytest.mark.slow

ROWS = 1500
LEVELS = {
    "accents": ["Zürich", "Öland", "Genève"],
    "codes": ["03", "01", "02"],
    "numbers": [30, 10, 20],
    "booleans": [False, True],
    "capitals": ["WEST", "East"],
}


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(table, keys="task = 'regression'"):
        table.to_csv("t.csv", index=False)
        dataset = f"path = 't.csv'\ntarget = 'y'\nconstraints.increasing = ['x']\n{keys}"
        Path("s.toml").write_text(f"[datasets.t]\n{dataset}")
        return "s.toml"

    return write


def falling_for_the_last(levels, ordered=False):
    rng = np.random.default_rng(0)
    codes, x = rng.integers(len(levels), size=ROWS), rng.integers(0, 6, ROWS)
    X = pd.DataFrame({"x": x, "g": pd.Categorical.from_codes(codes, levels, ordered)})
    return X, np.where(codes == len(levels) - 1, -x, x) + 30.0 * codes


def saved(library, X, y, **settings):
    """The file of a model that fits exactly."""
    if library == "lightgbm":
        settings |= {"num_leaves": 200, "min_child_samples": 2, "verbose": -1}
        model = lightgbm.LGBMRegressor(n_estimators=1, learning_rate=1, **settings).fit(X, y)
        model.booster_.save_model("m.txt")
        return "m.txt"
    if library == "xgboost":
        settings |= {"max_depth": 12, "reg_lambda": 0, "enable_categorical": True}
        model = xgboost.XGBRegressor(n_estimators=1, learning_rate=1, **settings)
        model.fit(X, y).save_model("m.json")
        return "m.json"
    settings |= {"logging_level": "Silent", "allow_writing_files": False, "one_hot_max_size": 9}
    model = pytest.importorskip("catboost").CatBoostRegressor(30, 0.9, l2_leaf_reg=0, **settings)
    model.fit(X.astype({"g": str}), y, cat_features=["g"]).save_model("m.cbm")
    return "m.cbm"


@pytest.mark.parametrize(
    ("library", "levels"),
    [
        *((library, levels) for library in ("lightgbm", "catboost") for levels in LEVELS),
        *(("xgboost", levels) for levels in LEVELS if levels != "booleans"),  # it refuses those
    ],
)
def test_the_level_that_falls_is_the_one_found(write, library, levels):
    X, y = falling_for_the_last(LEVELS[levels])
    spelled = X.assign(g=X.g.str.lower()) if levels == "capitals" else X
    found = audit_model(saved(library, X, y), write(spelled.assign(y=y)))
    for example in (found.counterexamples[0], found.certificate.counterexample):
        assert meaning(example.lower["g"]) == meaning(LEVELS[levels][-1])
        assert example.gap == pytest.approx(1, abs=0.1)


def test_ordered_categories_reach_lightgbm_as_codes(write):
    X, y = falling_for_the_last(["north", "east", "west"])
    X.insert(0, "term", pd.Categorical(np.resize([36, 60], ROWS), ordered=True))
    y = np.where(X.term == 60, y, X.x)
    example = audit_model(saved("lightgbm", X, y), write(X.assign(y=y))).counterexamples[0]
    assert (example.lower["term"], example.lower["g"]) == (60, "west")


def test_a_constrained_ordered_category_steps_between_its_levels(cli, write):
    X = pd.DataFrame({"x": pd.Categorical(np.resize([12, 36, 60], ROWS), ordered=True)})
    rising, study = X.x.cat.codes, write(X.assign(y=X.x.cat.codes))
    assert cli("audit", saved("lightgbm", X, rising), study, "--require-proof").returncode == 0
    assert cli("audit", saved("lightgbm", X, rising % 2), study).returncode == 1


@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost"])
def test_levels_that_the_study_cannot_tell_apart_are_refused(refusal, write, library):
    X, y = falling_for_the_last(["east", "west", "West"])
    assert "reads as one" in refusal("audit", saved(library, X, y), write(X.assign(y=y)))
    renamed = X.assign(g=X.g.cat.rename_categories(["p", "q", "r"]), y=y)
    assert "levels" in refusal("audit", saved(library, X, y), write(renamed))


def test_levels_that_xgboost_lost_are_never_guessed(cli, write):
    X, y = falling_for_the_last(["東京", "大阪", "京都", "札幌"])
    done = cli("audit", saved("xgboost", X, y), write(X.assign(y=y)))
    assert "garbled" in done.stderr if done.returncode == 2 else "g = '札幌'" in done.stdout


def test_zero_as_a_missing_value_is_noticed(cli, refusal, write):
    X = pd.DataFrame({"x": np.resize(np.arange(6), ROWS)})
    y = np.where(X.x == 0, 9, X.x)
    study = write(X.assign(y=y))
    assert "0 as a missing value" in refusal("audit", saved("xgboost", X, y, missing=0), study)
    assert cli("audit", saved("xgboost", X, X.x), study).returncode == 0


@pytest.fixture
def outcomes():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.integers(0, 10, 400)})
    return X, np.where(X.x + rng.logistic(size=400) > 4, "good", "bad")


def test_the_directions_turn_for_a_model_of_the_other_class(cli, write, outcomes):
    X, y = outcomes
    MGNAMClassifier(Constraints(increasing=["x"]), random_state=0).fit(X, y).save("m.json")
    good = write(X.assign(y=y), "positive = 'good'")
    assert cli("fit", good, "--method", "logistic-pairwise", "--out", "folder").returncode == 0
    for positive, status in (("good", 0), ("bad", 1)):
        study = write(X.assign(y=y), f"positive = '{positive}'")
        for model in ("m.json", "folder"):
            assert cli("audit", model, study, "--require-proof").returncode == status


@pytest.mark.parametrize("method", ["logistic", "mgnam"])
def test_a_loaded_folder_is_certified_on_rows_as_it_reads_them(write, outcomes, method):
    X, y = outcomes
    X = X.assign(x=X.x.mask(X.index % 9 == 0, 99))
    fit_model(write(X.assign(y=y), "positive = 'good'\nmissing_values = [99]"), method, "folder")
    model = load_model("folder")
    assert model.manifest.certificate["status"] == "proved"
    refuted = certify(model, Constraints(decreasing=["x"]), X)
    assert (refuted.status, refuted.domain) == ("refuted", {"x": (0, 9)})


def test_a_booster_that_scores_the_other_class_is_refused(cli, refusal, write, outcomes):
    X, y = outcomes
    model = lightgbm.LGBMClassifier(n_estimators=5, monotone_constraints=[1], verbose=-1)
    model.fit(X, y).booster_.save_model("m.txt")
    assert cli("audit", "m.txt", write(X.assign(y=y), "positive = 'good'")).returncode == 0
    assert "higher for 'good'" in refusal(
        "audit", "m.txt", write(X.assign(y=y), "positive = 'bad'")
    )


def test_a_release_gate_needs_a_proof(cli, write, outcomes):
    study = write(outcomes[0].assign(y=outcomes[1]), "positive = 'good'")
    Path("f.py").write_text("def score(X):\n    return X['x']")
    assert cli("audit", "f.py:score", study).returncode == 0
    gated = cli("audit", "f.py:score", study, "--require-proof")
    assert (gated.returncode, "Neither proved nor refuted" in gated.stdout) == (1, True)


def test_a_violation_that_only_the_proof_finds_fails_the_audit(cli, write):
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (ROWS, 4)), columns=list("xabc"))
    y = X.x - 5 * X.prod(axis=1)
    done = cli("audit", saved("lightgbm", X, y), write(X.assign(y=y)[X.a * X.b * X.c == 0]))
    assert (done.returncode, "No violation found" in done.stdout) == (1, True)
    assert "scores 4 lower" in done.stdout
