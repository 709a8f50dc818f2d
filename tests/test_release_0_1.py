"""What release 0.1.0 stored, from simulated loans. Never remake it: every release must read it."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mgnam
from mgnam_adapters.registry import Recipe
from mgnam_bench import load_model, load_results
from mgnam_bench.datasets.load import load_dataset
from mgnam_bench.report.build import write_report
from mgnam_bench.run.plan import plan_study
from mgnam_bench.study.file import load_study

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # the rows hold an unseen level

STORED = Path(__file__).parent / "fixtures" / "release-0.1"
FEATURES = ["late_90", "late_30", "owed", "paid", "income", "region"]
BY_FOLDER = pd.read_csv(STORED / "models" / "rows.csv")
BY_PICKLE = pd.read_csv(STORED / "pickles" / "scores.csv")
ROWS = BY_PICKLE[FEATURES]


def unpickled(name):
    return pickle.loads((STORED / "pickles" / f"{name}.pickle").read_bytes())


def scores_of(estimator):
    return getattr(estimator, "decision_function", estimator.predict)(ROWS)


@pytest.mark.parametrize("name", BY_FOLDER.columns.drop(FEATURES))
def test_a_model_folder_scores_as_it_did(name):
    for library in Recipe.find(name.removeprefix("claims-")).create().libraries:
        if library.version is None:
            pytest.skip(f"needs {library.install_command}")
    model = load_model(STORED / "models" / name)
    assert model.predict(ROWS) == pytest.approx(BY_FOLDER[name].to_numpy(), abs=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mgnam-adaptive", "scorecard", "claims-lightgbm-pairwise"])
def test_a_model_folder_still_explains_exports_documents_and_monitors(name, tmp_path):
    pytest.importorskip("optbinning" if name == "scorecard" else "lightgbm")
    model = load_model(STORED / "models" / name)
    assert len(model.reasons(ROWS, 2, favorable=0)) == len(ROWS)
    model.export(tmp_path / "q.sql", to="sql", dialect="sqlite", table="loans")
    model.document(tmp_path / "model.html")
    assert "late_90" in (tmp_path / "model.html").read_text(encoding="utf-8")
    checks = model.monitor(pd.read_csv(STORED / "loans.csv"))
    assert not checks.loc[checks["subject"].isin(FEATURES), "breach"].any()


@pytest.mark.parametrize("name", BY_PICKLE.columns.drop(FEATURES))
def test_a_pickled_estimator_scores_as_it_did_and_can_be_saved_again(name, tmp_path):
    model = unpickled(name)
    model.save(tmp_path / "model")
    for copy in (model, pickle.loads(pickle.dumps(model)), mgnam.load(tmp_path / "model")):
        assert scores_of(copy) == pytest.approx(BY_PICKLE[name].to_numpy(), abs=1e-12)
        assert copy.get_params() == model.get_params()
        assert list(copy.contributions(ROWS)) == copy.terms_


def test_a_stored_estimator_keeps_no_setting_that_a_refit_would_refuse():
    for model in (
        unpickled("mgnam-classifier"),
        mgnam.load(STORED / "models" / "mgnam" / "fitted" / "network.json"),
    ):
        assert (model.max_order, model.max_interactions) == (2, 10)
    assert unpickled("adaptive-classifier").max_order == 3


def test_a_model_file_scores_as_it_did():
    model = mgnam.load(STORED / "pickles" / "adaptive-classifier.json")
    assert scores_of(model) == pytest.approx(BY_PICKLE["loaded"].to_numpy(), abs=1e-12)
    assert set(model.predict(ROWS)) == {"no", "yes"}


def test_pickled_sums_keep_their_columns():
    expected = pd.read_csv(STORED / "pickles" / "sums.csv")
    found = unpickled("sums").transform(ROWS.drop(columns="region"))
    assert list(found) == list(expected)
    np.testing.assert_allclose(found, expected, rtol=1e-15)


def test_other_pickled_objects_open():
    assert unpickled("constraints").signs["paid"] == -1
    assert unpickled("certificate").status == "refuted"
    assert unpickled("certificate").counterexample.gap > 0
    assert unpickled("audit").table["violations"].sum() > 0
    assert isinstance(unpickled("diminishing"), mgnam.DiminishingEffects)
    assert list(unpickled("encoder").levels) == ["region"]


def test_a_result_folder_gives_the_scores_that_it_gave(tmp_path):
    folder = shutil.copytree(STORED / "results", tmp_path / "results")
    write_report(folder, figures=False)
    keys = ["dataset", "method", "repeat", "metric", "group"]
    was, now = (pd.read_csv(f / "scores.csv") for f in (STORED / "results", folder))
    both = was.merge(now, on=keys, how="left")
    np.testing.assert_allclose(both["value_y"], both["value_x"], rtol=1e-9)
    stored = pd.read_csv(STORED / "results" / "certificates.csv")
    assert list(load_results(folder).certificates["status"]) == list(stored["status"])
    selection = json.loads((folder / "selection.json").read_text(encoding="utf-8"))
    assert selection["loans"]["recommended"] == "logistic-pairwise"


@pytest.mark.slow
def test_a_study_draws_the_splits_that_it_drew():
    study = load_study(STORED / "study.toml", methods=["logistic"])
    assert load_dataset("claims", study.datasets["claims"], STORED).loss == "poisson"
    was = load_results(STORED / "results").lock.datasets["loans"]
    now = plan_study(study).lock.datasets["loans"]
    assert now.fingerprint == was.fingerprint
    assert [split.fingerprint for split in now.splits] == [s.fingerprint for s in was.splits]
