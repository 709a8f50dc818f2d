import contextlib
import gc
import io
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

os.environ["MGNAM_OFFLINE"] = "1"
# Tests run side by side, and spinning thread pools would starve each other.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
# The libraries hold millions of objects, and sweeping them often costs a tenth of the run.
gc.set_threshold(100_000)
# A worker takes one file at a time. Were a long file to come last, the other would sit idle.
LONGEST_FILES = (
    "test_conformance.py",
    "test_faults.py",
    "test_install.py",
    "test_lattice.py",
    "test_tutorial.py",
    "test_cluster.py",
    "test_messy_tables.py",
    "test_docs.py",
    "test_certify_enumeration.py",
    "test_pricing.py",
)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.name not in LONGEST_FILES)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session")
def shared_file():
    """Finds a real dataset or an oracle, which are not ours to ship, or skips the test."""
    data = os.environ.get("MGNAM_DATA")

    def find(name):
        folders = [Path(data), Path(data).parent / "oracles"] if data else []
        for folder in folders:
            if (folder / name).is_file():
                return folder / name
        return pytest.skip(f"needs {name} in MGNAM_DATA, or in an oracles folder beside it")

    return find


@pytest.fixture(scope="session")
def cli():
    """Runs the `mgnam` command in this process, and returns its status and output."""
    from mgnam_bench.cli import main

    def run(*arguments):
        command = ["mgnam", *map(str, arguments)]
        stdout, stderr = io.StringIO(), io.StringIO()
        with (
            mock.patch.object(sys, "argv", command),
            contextlib.redirect_stdout(stdout),
            contextlib.redirect_stderr(stderr),
            pytest.raises(SystemExit) as stop,
        ):
            main()
        return subprocess.CompletedProcess(
            command, stop.value.code or 0, stdout.getvalue(), stderr.getvalue()
        )

    return run


@pytest.fixture(scope="session")
def without_workers():
    """Makes a context in which trials run in this process, as a worker takes seconds to start."""
    from mgnam_bench.run import local
    from mgnam_bench.run.trial import run_trial

    class InProcessWorker:
        run = staticmethod(run_trial)

        def close(self):
            pass

    return lambda: mock.patch.object(local, "Worker", InProcessWorker)
