import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from mgnam_bench import load_results
from mgnam_bench.run import entry

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.fixture
def enter(study, cli, monkeypatch):
    """Five datasets are published with one method. Gives a function that enters another."""
    study.write(repeats=1, seed=7, test_size=0.3)
    text = study.path.read_text()
    dataset = text[text.index("[datasets.table]") :]
    study.path.write_text(
        "\n".join([text, *(dataset.replace(".table]", f".t{n}]") for n in range(4))])
    )
    study.run()
    shutil.rmtree(study.out / "trials")
    # Only the lock still says how the splits were drawn.
    study.path.write_text(
        study.path.read_text().replace("seed = 7", "").replace("test_size = 0.3", "")
    )
    study.journal.write_text("")
    monkeypatch.chdir(study.folder)
    (study.folder / "published").mkdir()
    (study.folder / "published" / "arena").symlink_to(study.out)
    monkeypatch.setattr(entry, "PUBLISHED", study.folder / "published")
    params = json.dumps({"journal": str(study.journal)})
    return lambda *more: cli(
        "enter", "mine.py:Probe", "--params", params, "--study", study.path, "--jobs", 1, *more
    )


@pytest.mark.slow
def test_only_the_new_method_runs_and_its_twin_ties_with_it(study, enter):
    published = {file: file.read_bytes() for file in study.out.glob("*.*")}
    for _ in range(2):
        finished = enter()
        assert (finished.returncode, len(study.fits)) == (0, 5), finished.stderr
    assert "Probe and probe share first place" in " ".join(finished.stdout.split())
    assert "Probe (entrant)" in finished.stdout
    summary = Path("results/study-probe/summary.md").read_text()
    assert "## Leaderboard\n\nThe entrant, Probe, takes place 1 of 2" in summary
    board = pd.read_csv("results/study-probe/leaderboard.csv")
    assert (board.method.tolist(), board.mean_rank.tolist()) == (["Probe", "probe"], [1.5, 1.5])
    assert load_results("results/study-probe").failures.empty
    assert {file: file.read_bytes() for file in published} == published


@pytest.mark.slow
def test_nothing_runs_on_other_data_or_splits_or_over_other_results(study, enter, monkeypatch):
    def refusal(*options):
        finished = enter(*options)
        assert (finished.returncode, study.fits) == (2, [])
        return finished.stderr

    assert "already has a method 'probe'" in refusal("--name", "probe")
    assert "would replace the input" in refusal("--out", study.out)
    assert "Did you mean 'table'" in refusal("--datasets", "tabel")
    assert "`tuning.trials` is 0" in refusal("--regime", "tuned", "--against", study.out)
    assert "JSON object" in refusal("--params", "depth=3")

    lock = study.out / "study.lock.json"
    lock.write_text(lock.read_text().replace('"seed": 7', '"seed": 8'))
    assert "in its splits" in refusal()
    study.table.assign(y=1 - study.table.y).to_csv("table.csv", index=False)
    assert "in its rows, features" in refusal()
