import logging
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import psutil
import pytest

from mgnam import InputError

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.slow


@pytest.fixture
def cluster(tmp_path_factory):
    """A scheduler and two workers on loopback, in a folder where none of the study's files are."""
    folder = tmp_path_factory.mktemp("cluster")
    upgraded = folder / "site" / "scipy-99.0.dist-info"
    upgraded.mkdir(parents=True)
    (upgraded / "METADATA").write_text("Name: scipy\nVersion: 99.0\n")

    def dask(*arguments, **environment):
        command = [sys.executable, "-m", "dask", *arguments, "--scheduler-file", "scheduler.json"]
        command += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        return subprocess.Popen(
            command, cwd=folder, env=os.environ | environment, start_new_session=True
        )

    processes = [
        dask("scheduler", "--port", "0"),
        dask("worker", "--nthreads", "1", "--no-nanny"),
        dask("worker", "--nthreads", "1", PYTHONPATH=str(upgraded.parent)),
    ]
    try:
        with distributed.Client(scheduler_file=folder / "scheduler.json", timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address
        yield address, *processes[:2]
    finally:
        for process in processes:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def test_a_cluster_that_loses_a_worker_gives_the_scores_of_a_local_run(
    study, cluster, caplog, monkeypatch
):
    address, scheduler, victim = cluster
    study.write({"probe": {"seconds": 0.2}, "crash": {"fault": "segfault"}}, repeats=1)
    crashed = study.run(scheduler=address, jobs=None, out=study.folder / "crashed")
    assert crashed.failures["reason"].tolist() == ["Its process died: SIGSEGV(-11)."]

    def victim_has_fitted():
        return any(child.pid in study.fits for child in psutil.Process(victim.pid).children())

    study.write({"probe": {"seconds": 0.2}}, repeats=16)
    study.wait_for_workers_to_end()
    with ThreadPoolExecutor() as background:
        running = background.submit(study.run, scheduler=address, jobs=None)
        while not victim_has_fitted():
            study.wait_for_fits(len(study.fits) + 1)
        victim.kill()
        remote = running.result(timeout=180)

    assert remote.failures.empty
    assert any("A worker has scipy 99.0" in warning for warning in remote.lock.warnings)
    study.wait_for_workers_to_end()

    study.write({"probe": {}}, repeats=16)
    local = study.run(out=study.folder / "local")
    pd.testing.assert_frame_equal(study.untimed(remote), study.untimed(local))

    study.write({"probe": {"seconds": 0.1}}, repeats=50)
    monkeypatch.setattr(logging.getLogger("distributed"), "propagate", True)
    with ThreadPoolExecutor() as background:
        running = background.submit(study.run, scheduler=address, jobs=None)
        study.wait_for_fits(len(study.fits) + 2)
        scheduler.kill()
        with pytest.raises(InputError, match="Lost the scheduler"):
            running.result(timeout=180)
    assert "Traceback" not in caplog.text


def test_jobs_and_a_scheduler_do_not_mix(study, cli):
    finished = cli("run", study.path, "--scheduler", "127.0.0.1:1", "--jobs", 2)
    assert finished.returncode == 2
    assert "start more workers" in finished.stderr


@pytest.mark.parametrize("at_first", [0, 1], ids=["from the start", "after the last one left"])
def test_a_cluster_without_workers_ends_the_wait(study, cli, at_first):
    study.write({"probe": {"seconds": 60}})
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=at_first, processes=False, **local) as cluster,
        ThreadPoolExecutor() as background,
    ):
        arguments = ("--out", study.out, "--scheduler", cluster.scheduler_address, "--wait", 0.1)
        running = background.submit(cli, "run", study.path, *arguments)
        if at_first:
            study.wait_for_fits(1)
            cluster.sync(cluster.workers[0].close, executor_wait=False)
        finished = running.result(timeout=60)
    for fit in study.fits:  # its worker lives on in this process
        psutil.Process(fit).kill()
    assert finished.returncode == 2
    assert "has had no worker for 0.1 s" in finished.stderr
