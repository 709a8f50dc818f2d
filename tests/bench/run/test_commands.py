import json
import subprocess
import sys
from dataclasses import replace

import loky
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import d2_tweedie_score

from mgnam_adapters.registry import BUILT_IN_METHODS
from mgnam_bench.report import text
from mgnam_bench.report.latex import escape
from mgnam_bench.run import runner
from mgnam_bench.run.local import LocalExecutor
from mgnam_bench.run.plan import plan_study
from mgnam_bench.run.trial import run_trial
from mgnam_bench.store.folder import ResultFolder
from mgnam_bench.study.file import load_study


@pytest.fixture
def no_data(monkeypatch, tmp_path):
    monkeypatch.delenv("MGNAM_DATA", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "needed"),
    [(["mgnam_bench", "--help"], "typer"), (["mgnam_bench.run.lifeline"], "ctypes")],
)
def test_what_must_start_at_once_imports_no_heavy_library(arguments, needed):
    command = [sys.executable, "-X", "importtime", "-m", *arguments]
    finished = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in finished.stderr.splitlines()}
    assert needed in imported
    assert not imported & {"numpy", "pandas", "pydantic", "sklearn", "torch"}


def test_list_names_everything_with_its_claims(cli):
    rows = {line.split()[0]: line for line in cli("list").stdout.splitlines() if line.strip()}
    assert {"paper", "workflow", "full", "demo", "gmsc", *BUILT_IN_METHODS} <= rows.keys()
    assert "relaxed to weak" in rows["mnam"]
    assert "installed" in rows["mgnam"]


@pytest.mark.usefixtures("no_data", "in_process")
def test_a_dataset_that_cannot_be_had_is_skipped_unless_strict(study, cli):
    arguments = ("run", study.path, "--out", study.out, "--datasets", "table,heart", "--jobs", 1)
    wanted_file = "heart_failure_clinical_records_dataset.csv"

    strict = cli(*arguments, "--strict")
    assert (strict.returncode, study.out.exists()) == (2, False)
    assert wanted_file in strict.stderr

    finished = cli(*arguments)
    assert finished.returncode == 0
    assert wanted_file in finished.stdout
    assert wanted_file in (study.out / "summary.md").read_text().replace("\\", "")
    assert set(pd.read_csv(study.out / "scores.csv")["dataset"]) == {"table"}


@pytest.mark.usefixtures("no_data")
def test_with_no_dataset_the_run_fails_and_points_to_the_demo(cli, tmp_path):
    finished = cli("run", "--out", tmp_path / "out")
    assert finished.returncode == 2
    assert "mgnam run demo" in finished.stderr


@pytest.mark.usefixtures("no_data", "in_process")
def test_with_no_dataset_and_no_study_named_the_demo_runs(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(runner, "has_page", lambda _: True)  # drawing takes seconds
    assert cli("run", "paper").returncode == cli("run", "--strict").returncode == 2
    finished = cli("run", "--methods", "logistic", "--repeats", "1")
    assert (finished.returncode, "Running the demo instead" in finished.stderr) == (0, True)
    assert [folder.name for folder in (tmp_path / "results").iterdir()] == ["demo"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["papr"], "Did you mean 'paper'"),
        (["demo", "--methods", "mgnma"], "Did you mean 'mgnam'"),
        (["demo", "--datasets", "compass"], "Did you mean 'compas'"),
        (["demo", "--methods", ""], "`methods`"),
        (["demo", "--repeats", "0"], "`repeats` is 0"),
        (["demo", "--jobs", "0"], "at least 1"),
    ],
)
def test_bad_usage_exits_2_and_writes_nothing(cli, tmp_path, arguments, message):
    finished = cli("run", *arguments, "--out", tmp_path / "out")
    assert finished.returncode == 2
    assert message in finished.stderr
    assert not (tmp_path / "out").exists()


def test_threads_times_workers_stay_within_the_cores():
    cores = loky.cpu_count()
    assert LocalExecutor(jobs=cores + 5, threads=1).jobs == cores
    assert LocalExecutor(jobs=None, threads=cores).jobs == 1
    with pytest.raises(ValueError, match=f"has {cores} cores"):
        LocalExecutor(jobs=1, threads=cores + 1)


@pytest.mark.slow
def test_real_methods_score_the_same_whatever_jobs_is(study):
    methods = ["mgnam", "lightgbm-pairwise"]
    alone = study.untimed(study.run(methods=methods))
    together = study.untimed(study.run(methods=methods, jobs=2, out=study.folder / "together"))
    assert set(alone["method"]) == set(methods)
    pd.testing.assert_frame_equal(alone, together, check_exact=True)


SHORT_FITS = {
    "mgnam": {"max_iter": 4, "max_rounds": 1},
    "xgboost-pairwise": {"n_estimators": 4, "early_stopping_rounds": 2},
    "lightgbm-monotone": {"n_estimators": 4, "early_stopping_rounds": 2},
    "logistic": {},
}


@pytest.mark.slow
@pytest.mark.parametrize("method", SHORT_FITS)
def test_test_labels_change_no_model_and_no_tuned_value(study, method):
    study.write(repeats=1, **{"tuning.trials": 3})
    plan = plan_study(load_study(study.path, methods=[method]))
    (trial,), dataset = plan.trials, plan.datasets["table"]
    trial = replace(trial, recipe=replace(trial.recipe, params=SHORT_FITS[method]))
    is_test = trial.split.is_test

    def fitted_after_flipping(rows, trial):
        y = dataset.y.copy()
        y[rows] = 1 - y[rows]
        outcome = run_trial(trial, replace(dataset, y=y))
        record = json.loads(outcome.record.model_dump_json())
        assert bool(record["tuned"]) == bool(trial.tuning_trials)
        return outcome.files, {key: value for key, value in record.items() if "seconds" not in key}

    assert fitted_after_flipping(is_test, trial) == fitted_after_flipping([], trial)
    untuned = replace(trial, tuning_trials=0)
    assert fitted_after_flipping(~is_test, untuned) != fitted_after_flipping([], untuned)


def test_claims_are_scored_for_their_exposure_and_the_report_says_so(study):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=800), "years": rng.uniform(0.1, 3, 800)})
    table["claims"] = rng.poisson(table.years * np.exp(table.x / 2))
    table.to_csv(study.folder / "table.csv", index=False)
    study.path.write_text(
        "repeats = 1\nfigures = false\nexplain = false\nmethods = ['logistic']\n[datasets.t]\n"
        "path = 'table.csv'\ntarget = 'claims'\nloss = 'poisson'\nexposure = 'years'"
    )
    results = study.run()
    stored = ResultFolder(study.out).read_predictions(results.lock.trials[0])
    test, rate = table.iloc[stored.row], np.exp(stored.score.to_numpy())
    scores = results.scores.set_index("metric").value
    weighted = {"sample_weight": test.years, "power": 1}
    assert scores.d2 == pytest.approx(d2_tweedie_score(test.claims / test.years, rate, **weighted))
    assert scores.predicted_over_observed == pytest.approx(rate @ test.years / test.claims.sum())
    assert "25% held out, poisson loss, weighted by years" in (study.out / "summary.md").read_text()


def test_time_spent_waiting_is_not_cpu_time(study):
    study.write({"probe": {"seconds": 0.2}}, repeats=1)
    scores = study.run().scores.set_index("metric").value
    assert 0 < scores.fit_cpu_seconds < scores.fit_seconds - 0.15
    shown = text.seconds(scores.fit_cpu_seconds)
    assert f" & {escape(shown)} " in (study.out / "tables" / "table-overview.tex").read_text()
