import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mgnam
from mgnam import Constraints, InputError
from mgnam.estimators import networks as estimators

FIXTURES = Path(__file__).parents[1] / "fixtures"
VERSION_1 = FIXTURES / "mgnam-format-1.json"


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.integers(0, 4, (120, 3)).astype(float), columns=["a", "b", "é\n"])
    X["kind"] = random.choice(["x", "y", None], len(X))
    X["blank"] = pd.Series(dtype="category")
    X.loc[::9, "a"] = np.nan
    return X, (X["b"] + random.normal(size=len(X)) > 1.5).to_numpy()


@pytest.mark.parametrize("name", estimators.BY_NAME)
def test_every_estimator_loads_to_identical_predictions(name, table, tmp_path):
    X, y = table
    constraints = None if name.startswith("FCNN") else Constraints(strong=[("a", "b")])
    model = getattr(mgnam, name)(constraints, max_iter=5, random_state=np.int64(0)).fit(X, y)
    model.save(tmp_path / "new" / "model")

    loaded = mgnam.load(tmp_path / "new" / "model")

    assert type(loaded) is type(model)
    assert loaded.get_params() == model.get_params()
    assert loaded.certificate_ == model.certificate_
    assert np.array_equal(loaded.predict(X), model.predict(X))
    assert loaded.contributions(X).equals(model.contributions(X))
    assert "NaN" not in (tmp_path / "new" / "model").read_text()


@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], [3, 5], [0.5, 2.0]])
def test_labels_keep_their_type(labels, table, tmp_path):
    X, y = table
    model = mgnam.NAMClassifier(max_iter=1).fit(X, np.array(labels)[y.astype(int)])
    model.save(tmp_path / "model")
    classes = mgnam.load(tmp_path / "model").classes_
    assert (classes.tolist(), classes.dtype) == (labels, model.classes_.dtype)


def test_a_version_1_file_still_gives_its_scores():
    model = mgnam.load(VERSION_1)
    rows = pd.read_csv(FIXTURES / "mgnam-format-1-scores.csv")
    assert model.decision_function(rows) == pytest.approx(rows["score"].to_numpy(), abs=1e-12)
    assert model.certificate_.status == "proved"
    assert list(model.classes_) == ["good", "risky"]


def test_a_version_2_file_still_gives_its_predictions():
    model = mgnam.load(FIXTURES / "mgnam-format-2.json")
    rows = pd.read_csv(FIXTURES / "mgnam-format-2-scores.csv")
    assert model.predict(rows) == pytest.approx(rows["prediction"].to_numpy(), rel=1e-12)
    assert (model.loss, model.special_values) == ("poisson", {"late_30": [98]})
    assert model.certificate_.status == "proved"


def test_a_version_2_adaptive_file_still_gives_its_predictions():
    model = mgnam.load(FIXTURES / "adaptive-format-2.json")
    rows = pd.read_csv(FIXTURES / "adaptive-format-2-scores.csv")
    assert model.predict(rows) == pytest.approx(rows["prediction"].to_numpy(), abs=1e-12)
    assert model.contributions(rows)["rate"].to_numpy() == pytest.approx(rows["of_rate"], abs=1e-12)
    assert model.certificate_.everywhere


def test_other_line_ends_do_no_harm(tmp_path):
    (tmp_path / "model").write_bytes(VERSION_1.read_bytes().replace(b"\n", b"\r\n"))
    assert mgnam.load(tmp_path / "model").model_ == mgnam.load(VERSION_1).model_


def with_changed_weight(text):
    document = json.loads(text)
    document["model"]["fit"]["model"]["weights"][3] += 0.01
    return json.dumps(document)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: "[1, 2]", "not a file that `save` wrote"),
        (with_changed_weight, "does not match its checksum"),
        (lambda text: '{"format": 99}', "format 99, from a newer version"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(change, message, tmp_path):
    (tmp_path / "model").write_text(change(VERSION_1.read_text()))
    with pytest.raises(InputError, match=message):
        mgnam.load(tmp_path / "model")


def test_a_path_that_cannot_be_used_is_named_and_left_alone(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*absent"):
        mgnam.load(tmp_path / "absent")
    (tmp_path / "folder").mkdir()
    with pytest.raises(InputError, match=r"Cannot write .*folder"):
        mgnam.load(VERSION_1).save(tmp_path / "folder")
    assert [path.name for path in tmp_path.iterdir()] == ["folder"]


LIGHT_USE = """
import pickle, sys
import pandas as pd
import mgnam

rows = pd.read_csv(sys.argv[2])
model, other, third = (mgnam.load(sys.argv[1]) for _ in range(3))
scores = model.predict_proba(rows)
model.contributions(rows), model.shapes(), model.grove_table(), str(model.certificate_)
assert not {"torch", "sklearn", "scipy", "numba"} & sys.modules.keys()

assert isinstance(model, mgnam.MGNAMClassifier)
assert other.get_params() == model.get_params()
assert (pickle.loads(pickle.dumps(third)).predict_proba(rows) == scores).all()
assert type(model) is type(other) is type(third) is mgnam.MGNAMClassifier
assert "torch" not in sys.modules
"""


@pytest.mark.slow
def test_a_loaded_model_imports_no_heavy_library_until_it_must():
    rows = FIXTURES / "mgnam-format-1-scores.csv"
    subprocess.run([sys.executable, "-c", LIGHT_USE, VERSION_1, rows], check=True)


UNPROVED_USE = """
import sys
import pandas as pd
import mgnam

mgnam.load(sys.argv[1]).predict_score(pd.read_csv(sys.argv[2]))
assert "numba" not in sys.modules
"""


@pytest.mark.slow
def test_scoring_tables_that_break_their_constraints_needs_no_compiler(tmp_path):
    model = mgnam.load(FIXTURES / "adaptive-format-2.json")
    rising = [name for name, sign in model.constraints_.signs.items() if sign > 0]
    assert model.set_params(constraints=Constraints(decreasing=rising)).certificate_.counterexample
    model.save(tmp_path / "m.json")
    rows = FIXTURES / "adaptive-format-2-scores.csv"
    subprocess.run([sys.executable, "-c", UNPROVED_USE, tmp_path / "m.json", rows], check=True)
