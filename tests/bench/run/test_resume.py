import errno
import json
import shutil

import pandas as pd
import pytest

from mgnam import InputError
from mgnam_bench.run import trial
from mgnam_bench.run.plan import plan_study
from mgnam_bench.store import provenance
from mgnam_bench.store.folder import ResultFolder
from mgnam_bench.study.file import load_study


def keys(study):
    return {entry.key for entry in plan_study(load_study(study.path)).lock.trials}


@pytest.mark.slow
def test_only_what_is_missing_is_run(study):
    first = study.run()
    assert len(study.fits) == 2
    pd.testing.assert_frame_equal(study.run().scores, first.scores)
    assert len(study.fits) == 2

    study.write({"probe": {}, "added": {}}, repeats=3)
    grown = study.run()
    assert len(study.fits) == 2 + 4

    folders = sorted((study.out / "trials").iterdir())
    for file in (folders[0] / "predictions.parquet", folders[1] / "trial.json"):
        file.write_bytes(file.read_bytes()[:200])
    (study.out / "study.lock.json").write_text("{")
    pd.testing.assert_frame_equal(study.untimed(study.run()), study.untimed(grown))
    assert len(study.fits) == 2 + 4 + 2


def test_a_new_cutoff_needs_no_training_and_leaves_nothing_stale(study):
    before = study.run().scores.query("metric == 'air'")["value"]
    stale = [study.out / f for f in ("report.html", "selection.json", "figures/table-roc.pdf")]
    own = [study.out / f for f in ("notes.md", "figures/mine.pdf", "tables/paper.tex")]
    for file in stale + own:
        file.parent.mkdir(exist_ok=True)
        file.touch()

    study.write(threshold="base-rate")
    moved = study.out.rename(study.folder / "moved")
    (moved / "study.lock.json").unlink()
    shutil.rmtree(moved / "outcomes")
    after = study.run(out=moved).scores.query("metric == 'air'")["value"]

    assert len(study.fits) == 2
    assert before.tolist() != after.tolist()
    moved.rename(study.out)
    assert [file for file in stale + own if file.exists()] == own


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def change_a_cell(study, column, values):
    study.table.loc[0, column] = next(v for v in values if v != study.table.loc[0, column])
    study.table.to_csv(study.folder / "table.csv", index=False)


CHANGES = {
    "a feature": lambda study: change_a_cell(study, "c", [0, 1]),
    "a label": lambda study: change_a_cell(study, "y", [0, 1]),
    "a parameter": lambda study: study.write({"probe": {"seconds": 0.001}}),
    "the seed": lambda study: study.write(seed=1),
    "the test size": lambda study: study.write(test_size=0.3),
    "the audit": lambda study: study.write(**{"audit.contexts": 5}),
    "tuning": lambda study: study.write(**{"tuning.trials": 2}),
    "a constraint": lambda study: edit(study.path, "constraints.strong", "constraints.weak"),
    "special values": lambda study: edit(study.path, "target", "special_values = [3]\ntarget"),
    "the method's code": lambda study: edit(study.folder / "mine.py", "scale=0.1", "scale=0.2"),
}


@pytest.mark.slow
@pytest.mark.parametrize("change", CHANGES)
def test_no_trial_is_reused_after_a_change_to(study, change):
    before = keys(study)
    assert keys(study) == before
    CHANGES[change](study)
    assert not keys(study) & before


@pytest.mark.slow
def test_an_edit_elsewhere_in_our_source_reruns_only_what_another_source_ran(study, monkeypatch):
    def run_with(client, worker):
        monkeypatch.setattr(provenance, "fitting_code", lambda: client)
        theirs = {"mgnam": provenance.versions(["mgnam"])["mgnam"].replace(client, worker)}
        monkeypatch.setattr(trial, "_loaded_versions", lambda _: theirs)
        study.run()
        return len(study.fits)

    assert run_with("ours", worker="other") == 2
    assert run_with("ours", worker="ours") == 4
    assert run_with("edited", worker="edited") == 4


def test_a_comment_in_the_methods_file_reruns_nothing(study):
    before = keys(study)
    edit(study.folder / "mine.py", "import os", "import os  # for the journal")
    assert keys(study) == before


def test_no_trial_is_reused_after_a_library_is_upgraded(study, monkeypatch):
    before = keys(study)
    upgraded = study.folder / "site" / "scipy-99.0.dist-info"
    upgraded.mkdir(parents=True)
    (upgraded / "METADATA").write_text("Name: scipy\nVersion: 99.0\n")
    monkeypatch.syspath_prepend(upgraded.parent)
    assert not keys(study) & before


def test_our_own_source_is_part_of_our_version():
    assert provenance.versions(["mgnam"])["mgnam"].endswith(f"+{provenance.fitting_code()[:12]}")


def test_a_folder_of_other_files_is_left_alone(study):
    (study.out / "figures").mkdir(parents=True)
    (study.out / "outcomes").mkdir()
    with pytest.raises(InputError, match=r"not a result folder.*figures"):
        study.run()
    assert {file.name for file in study.out.rglob("*")} == {"figures", "outcomes"}


def test_a_folder_of_a_later_release_is_left_alone(study):
    study.out.mkdir()
    (study.out / "study.lock.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(InputError, match="Upgrade mgnam"):
        study.run()
    assert not study.fits


def test_a_disk_without_locks_is_named(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    with (
        pytest.raises(InputError, match="share cannot be locked"),
        ResultFolder(tmp_path / "share").claimed(),
    ):
        pass
