import pytest

from mgnam import InputError
from mgnam_bench import load_results
from mgnam_bench.report import build
from mgnam_bench.store.folder import ResultFolder
from publish import folders, pages

METHODS = {
    "mgnam-adaptive": {"noise": 1},
    "mgnam-adaptive-tuned": {"noise": 1},
    "mgnam-adaptive-blended": {"noise": 2},
    "xgboost": {"noise": 5, "violations": 9, "status": {0: "failed"}},
    "xgboost-tuned": {},
    "xgboost-blended": {},
}
BLOCKS = ("arena setup", "arena adaptive", "arena fixed_splits", "arena-tuned story")
PAGE = "".join(f"<!-- {block} -->\n<!-- end -->\n" for block in BLOCKS)


@pytest.mark.slow
def test_a_finished_folder_is_published_and_fills_a_page(result_folder, tmp_path, monkeypatch):
    datasets = ("a", "b", "c", "auto-mpg", "cleveland")
    source = result_folder(methods=METHODS, datasets=datasets, repeats=2, rows=200, groups=())
    lock = ResultFolder(source).read_lock()
    lock.name = "arena"
    lock.machine = dict.fromkeys(["cores", "architecture", "memory", "python"], "?")
    ResultFolder(source).write_lock(lock)
    results = build.write_report(source, figures=False)
    monkeypatch.setattr(folders, "has_page", lambda _: True)  # drawing takes seconds

    published = folders.publish(source, tmp_path)

    assert {"leaderboard.csv", "scores.csv"} <= {file.name for file in published.iterdir()}
    assert not list(published.rglob("*.parquet"))
    assert load_results(published).scores.equals(results.scores)
    (page := tmp_path / "page.md").write_text(PAGE)
    page = pages.refreshed(page, tmp_path)
    auc = results.scores.query("metric == 'auc'").pivot_table("value", "dataset", "method")
    gaps = auc["mgnam-adaptive-blended"] - auc["xgboost-blended"]
    blended = next(line for line in page.splitlines() if "`xgboost` | +" in line).split("|")[4]
    assert blended.startswith(f" {gaps.mean():+.4f} (")
    assert blended.endswith(f"ahead on {(gaps > 0).sum()} of 5 ")
    accuracy = sum(results.values("cleveland", "mgnam-adaptive", "accuracy").values()) / 2
    assert f"| `mgnam-adaptive` | - | {accuracy:.2f} |" in page
    assert "mgnam run arena` makes" not in page
    assert "mgnam run arena-tuned` makes" in page


def test_an_unfinished_folder_is_not_published(result_folder, tmp_path):
    source = result_folder(methods={"a": {"status": {0: "missing"}}}, repeats=2, rows=40)
    with pytest.raises(InputError, match="Finish it"):
        folders.publish(source, tmp_path)
    assert not list(tmp_path.iterdir())
