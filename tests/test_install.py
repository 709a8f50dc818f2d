"""The project, installed outside its checkout. Its dependencies come from this environment."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[1]


def run(*command, **options):
    finished = subprocess.run(command, capture_output=True, text=True, **options)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


def install(requirement, target):
    pip = (sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation")
    run(*pip, "--no-index", "--target", target, requirement)
    files = (path for package in target.glob("mgnam*") for path in package.rglob("*"))
    return {
        path.relative_to(target): path.read_bytes()
        for path in files
        if path.is_file() and path.suffix != ".pyc" and "dist-info" not in str(path)
    }


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT)
    (wheel,) = folder.glob("*.whl")
    return folder / "site", install(wheel, folder / "site")


def test_the_wheel_holds_every_file_of_the_packages(from_wheel):
    packages = ("mgnam", "adapters/mgnam_adapters", "bench/mgnam_bench")
    files = {
        path.relative_to((ROOT / package).parent)
        for package in packages
        for path in (ROOT / package).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert Path("mgnam_bench/datasets/catalogue/hmeq.toml") in files
    published = {
        Path("mgnam_bench", path.relative_to(ROOT / "results"))
        for path in (ROOT / "results").glob("published/arena*/**/*")
        if path.is_file()
    }
    assert Path("mgnam_bench/published/arena-tuned/scores.csv") in published
    assert files | published == from_wheel[1].keys()


def test_the_demo_runs_from_a_wheel(from_wheel, tmp_path):
    site, _ = from_wheel
    environment = {k: v for k, v in os.environ.items() if k != "MGNAM_DATA"}
    options = {"cwd": tmp_path, "env": environment | {"PYTHONPATH": str(site)}}
    where = "import mgnam, mgnam_adapters as a, mgnam_bench as b; print(mgnam, a, b)"
    assert run(sys.executable, "-c", where, **options).count(str(site)) == 3

    # One worker, since each would compile the new copy's loops for itself.
    command = (site / "bin" / "mgnam", "run", "demo", "--repeats", "2", "--jobs", "1")
    assert "mgnam" in run(*command, **options)

    out = tmp_path / "results" / "demo"
    scores = pd.read_csv(out / "scores.csv").groupby(["metric", "method"])["value"].mean()
    strong = scores["strong_violations"]
    assert strong["mgnam"] == strong["lightgbm-pairwise"] == 0 < strong["lightgbm-monotone"]
    assert (out / "report.html").is_file()


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_git_url_installs_the_same_files_as_the_wheel(from_wheel, tmp_path):
    # A new repository of the files as they stand, so that what .gitignore hides would be missed.
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.org")
    git += (f"--git-dir={tmp_path / 'repository.git'}", f"--work-tree={ROOT}")
    for arguments in (["init"], ["add", "--all"], ["commit", "--message", "All files"]):
        run(*git, *arguments, cwd=ROOT)
    installed = install(f"git+{(tmp_path / 'repository.git').as_uri()}", tmp_path / "site")
    assert installed == from_wheel[1]
