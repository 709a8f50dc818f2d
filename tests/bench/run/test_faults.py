import multiprocessing
import os
import random
import resource
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest

from mgnam import InputError
from mgnam_bench import load_results

pytestmark = pytest.mark.slow

REASONS = {
    "raise": r"ZeroDivisionError: no rows in \udcff",
    "segfault": "Its process died: SIGSEGV",
    "exit": "SystemExit: 3",
    "quit": "Its process died: EXIT(0)",
    "hang": "It ran past the time limit of 2 s.",
    "nan": "NaN or infinite scores",
}
RUN = "from mgnam_bench import run_study; run_study(path, out, jobs=1)"
# A worker takes longer to start than the rest of such a run, and writes nothing to the folder.
WITHOUT_WORKERS = """
from mgnam_bench.run import trial, worker
worker.Worker.run = staticmethod(trial.run_trial)
"""
# For the process that each run is forked from, so that a run comes to its folder at once.
WARM_START = """
import mgnam_bench.run.runner, pytest, sklearn.ensemble
from mgnam_adapters.registry import Recipe
from mgnam_bench.run import code
code.prover_digest()
code.code_digest(Recipe("logistic"))
"""


def start(study, **options):
    command = [sys.executable, "-m", "mgnam_bench", "run", study.path, "--out", study.out]
    return subprocess.Popen(
        [*command, "--jobs", "1"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def assert_resumes(study):
    missing, fits = len(load_results(study.out).failures), len(study.fits)
    assert 0 < missing < 12
    assert study.run().failures.empty
    assert len(study.fits) == fits + missing


def test_each_fault_costs_one_trial_and_is_retried(study, cli):
    switch = study.folder / "broken"
    switch.touch()
    faulty = {fault: {"fault": fault, "while_exists": str(switch)} for fault in REASONS}
    study.write(faulty | {"decline": {"fault": "decline"}, "sound": {}}, repeats=1, time_limit=2)

    finished = cli("run", study.path, "--out", study.out, "--jobs", 1)

    assert finished.returncode == 1
    assert "Trials: 8/8, 6 failed" in finished.stderr
    assert str(study.out / "summary.md") in finished.stdout
    results = load_results(study.out)
    assert set(results.scores["method"]) == {"sound"}
    assert results.skips["reason"].tolist() == ["It cannot do this."]
    failed = {trial.method: trial for trial in results.lock.trials if trial.status == "failed"}
    assert failed.keys() == REASONS.keys()
    summary = (study.out / "summary.md").read_text()
    for fault, reason in REASONS.items():
        assert reason in failed[fault].reason
        assert fault in finished.stdout
        assert fault in summary
        log = (study.out / "trials" / failed[fault].folder / "log.txt").read_text()
        assert "about to misbehave" in log
        assert fault in ("nan", "quit") or "mine.py" in log  # the stack, even of a crash or a hang
    study.wait_for_workers_to_end()

    switch.unlink()
    fits = len(study.fits)
    assert study.run().failures.empty
    assert len(study.fits) == fits + len(REASONS)


def test_ctrl_c_keeps_finished_trials_and_stops_the_workers(study):
    study.write({"probe": {"seconds": 0.1}}, repeats=12)
    # A shell's background job ignores Ctrl-C, and its children would inherit that.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = start(study, start_new_session=True)
    signal.signal(signal.SIGINT, inherited)
    study.wait_for_fits(3)
    os.killpg(process.pid, signal.SIGINT)
    _, errors = process.communicate()

    assert process.returncode == 130
    assert "the same command resumes" in errors
    assert "Traceback" not in errors
    study.wait_for_workers_to_end()
    assert_resumes(study)


def test_a_second_run_is_refused_and_a_hung_worker_dies_with_its_run(study):
    study.write({"probe": {"fault": "hang"}})
    process = start(study)
    try:
        study.wait_for_fits(1)
        with pytest.raises(InputError, match="Another run is already using"):
            study.run()
    finally:
        process.kill()
        process.communicate()
    study.wait_for_workers_to_end()


def test_a_run_killed_twenty_times_ends_with_the_scores_of_an_undisturbed_one(study, monkeypatch):
    (gate := study.folder / "gate").touch()  # so that no run ends before its kill
    study.write({"probe": {"gate": str(gate), "fits_before_gate": 48}}, repeats=50)
    (study.folder / "warm_start.py").write_text(WARM_START)
    monkeypatch.setenv("PYTHONPATH", str(study.folder), prepend=os.pathsep)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["warm_start"])
    rng = random.Random(0)
    for kill in range(20):
        fits = len(study.fits)
        script = RUN if kill < 2 else WITHOUT_WORKERS + RUN
        run = context.Process(target=exec, args=(script, {"path": study.path, "out": study.out}))
        run.start()
        if rng.random() < 0.5:  # among the trials; otherwise while the folder is being set up
            study.wait_for_fits(fits + 1)
        time.sleep(rng.uniform(0, 0.12))
        run.kill()
        run.join()
        assert run.exitcode == -signal.SIGKILL
    study.wait_for_workers_to_end()

    gate.unlink()
    resumed = study.run()
    assert len(study.fits) <= 50 + 2 * 20  # a kill loses the running trial, and one being stored
    undisturbed = study.run(out=study.folder / "undisturbed")
    pd.testing.assert_frame_equal(study.untimed(resumed), study.untimed(undisturbed))
    assert len(list((study.out / "trials").iterdir())) == 50


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux, to limit file sizes")
def test_a_full_disk_stops_the_run_with_one_message_and_loses_nothing(study):
    study.write({"probe": {"seconds": 0.1}}, repeats=12)
    process = start(study)
    study.wait_for_fits(3)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (100, 100))
    _, errors = process.communicate()

    assert process.returncode == 2
    assert "the same command" in errors
    assert "Traceback" not in errors
    study.wait_for_workers_to_end()
    assert_resumes(study)


def test_a_watcher_ends_with_a_process_that_is_not_its_parent():
    """As on Windows, the watcher's `os.getppid()` never changes."""
    watched = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
    script = f"from mgnam_bench.run.lifeline import *; print(flush=True); exit_after({watched.pid})"
    with (
        watched,
        subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as watcher,
    ):
        watcher.stdout.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            watcher.wait(0.3)
        watched.kill()
        assert watcher.wait(30) == 1
