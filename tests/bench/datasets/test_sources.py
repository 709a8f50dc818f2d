"""Downloads, against a server on loopback that stands in for the web and the package index."""

import hashlib
import io
import os
import socket
import threading
import zipfile
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pandas as pd
import pytest

from mgnam import InputError
from mgnam_bench.datasets import downloads, sources
from mgnam_bench.datasets.dataset import DatasetUnavailable
from mgnam_bench.datasets.load import load_dataset
from mgnam_bench.datasets.sources import fingerprint
from mgnam_bench.study.spec import Copy, DatasetSpec, PublishedFile, Source

CSV = b"name,count,kind\nAnn Example,1,a\nBob Example,2.5,\n"
REDUCED = pd.DataFrame({"count": [1, 2.5], "kind": ["a", ""]})


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


WHEEL = zipped(
    {
        "holder/people.csv": CSV,
        "holder-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: holder\nVersion: 1\n",
        "holder-1.dist-info/WHEEL": "Wheel-Version: 1.0\nTag: py3-none-any\n",
    }
)
SERVED = {
    "/people.csv": CSV,
    "/people.zip": zipped({"people.csv": CSV}),
    "/people.pq": REDUCED.astype({"count": "str"}).iloc[:, ::-1].to_parquet(),
    "/other.csv": CSV.replace(b"2.5", b"3"),
    "/page.csv": b"<html>Sign in</html>",
    "/cut.csv": CSV,
    "/busy.csv": CSV,
    "/people.txt": b"# A preface\n" + CSV.replace(b",", b";"),
    "/parts.zip": zipped({"b.csv": "007,3,1\n", "a.csv": "012,1,0\n007,2,1\n", "c.txt": "9,4,0\n"}),
    "/simple/holder/": b'<a href="/holder-1-py3-none-any.whl">holder-1-py3-none-any.whl</a>',
    "/holder-1-py3-none-any.whl": WHEEL,
}
ASKED = Counter()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        content = SERVED.get(self.path, b"")
        ASKED[self.path] += 1
        busy = self.path == "/busy.csv" and ASKED[self.path] < 3
        self.send_response(503 if busy else 200 if content else 404)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[:-9] if self.path == "/cut.csv" else content)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch, site):
    """An empty cache and data folder, and a pip that knows no index but ours."""
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", f"{site}/simple")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("MGNAM_DATA", str(tmp_path))
    monkeypatch.setattr("pooch.os_cache", lambda _: tmp_path / "cache")
    monkeypatch.setattr(downloads, "PAUSES", (0, 0))
    ASKED.clear()
    return tmp_path / "cache"


def find(*copies, offline=False):
    file = PublishedFile(name="people.csv", fingerprint=fingerprint(REDUCED), copies=copies)
    return sources.find(Source(files=[file], columns=["count", "kind"]), file, offline=offline)


@pytest.mark.parametrize("name", ["people.csv", "people.zip", "people.pq"])
def test_every_source_gives_one_table_and_only_that_is_cached(site, cache, name):
    pd.testing.assert_frame_equal(find(Copy(url=f"{site}/{name}")), REDUCED)
    (cached,) = cache.iterdir()
    assert list(pd.read_parquet(cached)) == ["count", "kind"]
    pd.testing.assert_frame_equal(find(offline=True), REDUCED)


@pytest.mark.parametrize(
    ("name", "sha256", "reason"),
    [
        ("gone.csv", None, "answered 404"),
        ("cut.csv", None, "broke off"),
        ("page.csv", None, "is damaged|lacks one of"),
        ("other.csv", None, "another table"),
        ("people.csv", "0" * 64, "wrong checksum"),
    ],
)
def test_a_broken_download_never_enters_the_cache(site, cache, name, sha256, reason):
    broken = Copy(url=f"{site}/{name}", sha256=sha256)
    with pytest.raises(DatasetUnavailable, match=reason):
        find(broken)
    assert not cache.exists()
    pd.testing.assert_frame_equal(find(broken, Copy(url=f"{site}/people.csv")), REDUCED)


def test_a_silent_host_is_given_up(monkeypatch):
    monkeypatch.setattr(downloads, "READ_SECONDS", 0.03)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        source = Copy(url=f"http://127.0.0.1:{silent.getsockname()[1]}/people.csv")
        with pytest.raises(DatasetUnavailable, match="could not be reached"):
            find(source)


@pytest.mark.slow
def test_a_wheel_is_read_only_if_its_checksum_matches():
    wheel = Copy(wheel="holder==1", sha256=hashlib.sha256(WHEEL).hexdigest(), member="people.csv")
    with pytest.raises(DatasetUnavailable, match="wrong checksum"):
        find(wheel.model_copy(update={"sha256": "0" * 64}))
    pd.testing.assert_frame_equal(find(wheel), REDUCED)


def test_a_damaged_cache_is_fetched_again(site, cache):
    find(Copy(url=f"{site}/people.csv"))
    next(cache.iterdir()).write_bytes(b"PAR1")
    find(Copy(url=f"{site}/people.csv"))
    pd.testing.assert_frame_equal(find(offline=True), REDUCED)


def test_the_data_folder_comes_first_and_must_hold_the_published_table(site, tmp_path):
    (tmp_path / "people.csv").write_bytes(CSV)
    pd.testing.assert_frame_equal(find(), REDUCED)
    (tmp_path / "people.csv").write_bytes(SERVED["/other.csv"])
    with pytest.raises(DatasetUnavailable, match="another table than the published one"):
        find(Copy(url=f"{site}/people.csv"))


def test_offline_names_the_file_and_where_to_put_it(site, tmp_path, monkeypatch):
    monkeypatch.setattr(downloads, "fetch", lambda *_: pytest.fail("A download was tried."))
    monkeypatch.setenv("MGNAM_OFFLINE", "1")
    with pytest.raises(DatasetUnavailable, match=r"cs-training\.csv.*downloads are off") as error:
        load_dataset("gmsc", DatasetSpec(), Path())
    assert f"put it in {tmp_path}" in str(error.value)


def test_a_passing_failure_is_tried_again_and_a_lasting_one_is_not(site):
    copies = (Copy(url=f"{site}/{name}") for name in ("gone.csv", "cut.csv", "busy.csv"))
    pd.testing.assert_frame_equal(find(*copies), REDUCED)
    assert ASKED == {"/gone.csv": 1, "/cut.csv": 3, "/busy.csv": 3}


def test_a_copy_may_be_laid_out_in_its_own_way(site):
    copy = Copy(url=f"{site}/people.txt", separator=";", skip_rows=1)
    pd.testing.assert_frame_equal(find(copy), REDUCED)


def test_a_user_declares_a_dataset_as_the_built_ins_are(site, tmp_path, monkeypatch):
    monkeypatch.delenv("MGNAM_OFFLINE")
    (folder := tmp_path / "mine").mkdir()
    (folder / "clean.py").write_text("def double(t):\n    return t.assign(size=2 * t['size'])")
    declaration = f"""
        notes = ["Credit."]
        target = "y"
        categorical = ["branch"]
        constraints = {{ increasing = ["size"], rationale.size = "Larger is riskier." }}
        [source]
        header = false
        columns = {{ 0 = "branch", 1 = "size", 2 = "y" }}
        texts = ["0"]
        prepare = "clean.py:double"
        [[source.files]]
        name = "parts.zip"
        copies = [{{ url = "{site}/parts.zip" }}]
        # first
        [[source.files]]
        name = "parts.zip"
        member = "*.txt"
        test = true
        copies = [{{ url = "{site}/parts.zip" }}]
        # second
    """
    (folder / "loans.toml").write_text(declaration)
    spec = DatasetSpec(use="mine/loans.toml")
    dataset = load_dataset("loans", spec, tmp_path)
    assert dataset.X.to_dict("list") == {"branch": ["012", "007", "007", "9"], "size": [2, 4, 6, 8]}
    assert dataset.split_values.tolist() == [0, 0, 0, 1]
    assert (dataset.notes, dataset.rationale) == (("Credit.",), {"size": "Larger is riskier."})

    for place, warning in zip(("# first", "# second"), dataset.warnings, strict=True):
        declaration = declaration.replace(place, warning.partition("add: ")[2])
    (folder / "loans.toml").write_text(declaration)
    assert not load_dataset("loans", spec, tmp_path).warnings
    pd.testing.assert_frame_equal(load_dataset("loans", spec, tmp_path, offline=True).X, dataset.X)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('use = "own.toml"', "leads back to itself"),
        ('use = "other.toml"', "does not exist"),
        ('target = "y"', "Give it a `path` or a `source`"),
        ('tagret = "y"', "own.toml.*Did you mean 'target'"),
        ('source.prepare = "nowhere:f"', "No module named 'nowhere'"),
        ('source.prepare = "builtins:list"', "must return a pandas DataFrame, not list"),
        ("source.header = false", "needs `files`"),
    ],
)
def test_a_faulty_declaration_is_named(tmp_path, text, message):
    (tmp_path / "own.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_dataset("own", DatasetSpec(use="own.toml"), tmp_path)


def test_a_preparation_may_return_polars_with_any_types(tmp_path):
    pytest.importorskip("polars")
    (tmp_path / "make.py").write_text(
        "import datetime, polars\n"
        "days = [datetime.date(2024, month, 1) for month in (3, 1)]\n"
        "def rows(): return polars.DataFrame({'day': days, 'x': ['1.5', ''], 'y': [True, False]})"
    )
    spec = DatasetSpec(source={"prepare": "make.py:rows"}, target="y", split_by_time="day")
    dataset = load_dataset("own", spec, tmp_path)
    assert dataset.X["x"].fillna(-1).tolist() == [1.5, -1]
    assert (dataset.y.tolist(), dataset.split_values.tolist()) == ([1, 0], [1, 0])


@pytest.mark.slow
@pytest.mark.parametrize("content", [b"", b"<html>Sign in</html>", b"\xfd7zXZ\0" + bytes(30)])
def test_a_damaged_r_file_is_named(tmp_path, content):
    (tmp_path / "beMTPL97.rda").write_bytes(content)
    with pytest.raises(DatasetUnavailable, match=r"beMTPL97\.rda is damaged"):
        load_dataset("motor", DatasetSpec(), Path())
