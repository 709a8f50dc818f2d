import shutil

import pytest

from mgnam.errors import InputError
from mgnam_bench import load_results
from mgnam_bench.report.build import OUTPUTS, has_page, write_report
from mgnam_bench.report.terminal import print_results

pytestmark = pytest.mark.filterwarnings("error")

FAILED = {"status": {0: "failed", 1: "missing"}}
STUDIES = {
    "all failed": ({"methods": {"a": FAILED}}, "No trial finished"),
    "no dataset": ({"datasets": (), "skipped_datasets": {"a": "fetch it"}}, "Skipped dataset a"),
    "bare": ({"methods": {"a": {}}, "repeats": 1, "pair": (), "groups": ()}, "One split gives no"),
    "regression": (
        {"methods": {"a": {}, "b": FAILED}, "task": "regression", "split_kind": "time"},
        "paired bootstrap",
    ),
    "one test row": ({"rows": 7, "methods": {"a": {}, "b": {}}, "split_kind": "fixed"}, "Accuracy"),
    "no shared repeat": (
        {"methods": {"a": {"status": {0: "failed"}}, "b": {"status": {1: "failed"}}}, "rows": 100},
        "too few to judge",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("study", STUDIES)
def test_any_study_gets_every_output(result_folder, capsys, study):
    plan, expected = STUDIES[study]
    results = write_report(result_folder(**{"repeats": 2} | plan))
    print_results(results)
    output = " ".join(capsys.readouterr().out.split())
    assert expected in output
    assert all((results.path / name).exists() for name in OUTPUTS)
    assert "nan" not in (output + (results.path / "summary.md").read_text(encoding="utf-8"))


def test_without_figures_the_page_is_neither_written_nor_removed(result_folder):
    path = write_report(result_folder(repeats=1), figures=False).path
    assert [name for name in OUTPUTS if not (path / name).exists()] == ["report.html", "figures"]
    (path / "report.html").write_text("earlier")
    write_report(path, figures=False)
    assert (path / "report.html").read_text() == "earlier"


def test_nothing_drawn_from_a_lost_trial_stays(result_folder):
    path = write_report(result_folder(repeats=1), figures=False).path
    assert list(path.glob("tables/*"))
    for file in path.glob("trials/*/trial.json"):
        file.unlink()
    write_report(path)
    assert not list(path.glob("tables/*"))
    assert has_page(path)
    (path / "report.html").write_text("<html>cut short")
    assert not has_page(path)


def test_scores_that_were_cut_short_are_made_whole_from_the_trials(result_folder):
    whole = write_report(result_folder(repeats=2), figures=False)
    file = whole.path / "scores.csv"
    lines = file.read_text().splitlines(keepends=True)
    for text in ("".join(lines[:9]), "".join(lines[:-9]).rstrip()[:-1]):
        file.write_text(text)
        assert load_results(whole.path).scores.equals(whole.scores)


def test_a_published_folder_rebuilds_the_same_tables_from_its_scores(result_folder, tmp_path):
    full = write_report(result_folder(groups=("sex", "m", "f")), figures=False).path
    for name in ("scores.csv", "study.lock.json"):
        shutil.copy(full / name, tmp_path)
    write_report(tmp_path)
    for file in (full / "scores.csv", full / "summary.md", *full.glob("tables/*")):
        assert (tmp_path / file.relative_to(full)).read_bytes() == file.read_bytes()
    assert (tmp_path / "figures" / "loans-tradeoff.svg").is_file()


def test_a_folder_with_nothing_to_score_is_refused_and_left_alone(result_folder, tmp_path):
    shutil.copy(result_folder(repeats=1) / "study.lock.json", tmp_path)
    with pytest.raises(InputError, match=r"neither scores\.csv nor trials"):
        write_report(tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == ["study.lock.json"]


def test_many_groups_are_cut_short_with_a_count(result_folder):
    groups = ("region", *(f"r{number}" for number in range(40)))
    results = write_report(result_folder(groups=groups, repeats=1), figures=False)
    assert results.scores.group.nunique() == 39
    assert len(list(results.path.glob("tables/*fairness*"))) == 12
    assert "27 more groups" in (results.path / "summary.md").read_text(encoding="utf-8")
