"""Downloads, against a server on loopback that stands in for the web and the package index."""

import hashlib
import io
import os
import socket
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pandas as pd
import pytest

from mgnam_bench.datasets import published, sources
from mgnam_bench.datasets.load import load_dataset
from mgnam_bench.datasets.sources import PublishedTable, Web, Wheel, fingerprint
from mgnam_bench.tables.dataset import DatasetUnavailable
from mgnam_bench.tables.spec import DatasetSpec

CSV = b"name,count,kind\nAnn Example,1,a\nBob Example,2.5,\n"
REDUCED = pd.DataFrame({"count": [1, 2.5], "kind": ["a", ""]})
TABLE = PublishedTable("people.csv", "its page", ("count",), ("kind",), fingerprint(REDUCED), ())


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
    "/simple/holder/": b'<a href="/holder-1-py3-none-any.whl">holder-1-py3-none-any.whl</a>',
    "/holder-1-py3-none-any.whl": WHEEL,
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        content = SERVED.get(self.path, b"")
        self.send_response(200 if content else 404)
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
    return tmp_path / "cache"


def find(*where):
    return replace(TABLE, sources=where).find(offline=False)


@pytest.mark.parametrize("name", ["people.csv", "people.zip", "people.pq"])
def test_every_source_gives_one_table_and_only_that_is_cached(site, cache, name):
    pd.testing.assert_frame_equal(find(Web(f"{site}/{name}")), REDUCED)
    (cached,) = cache.iterdir()
    assert list(pd.read_parquet(cached)) == ["count", "kind"]
    pd.testing.assert_frame_equal(TABLE.find(offline=True), REDUCED)


@pytest.mark.parametrize(
    ("name", "sha256", "reason"),
    [
        ("gone.csv", None, "answered 404"),
        ("cut.csv", None, "broke off"),
        ("page.csv", None, "is damaged"),
        ("other.csv", None, "another table"),
        ("people.csv", "0" * 64, "wrong checksum"),
    ],
)
def test_a_broken_download_never_enters_the_cache(site, cache, name, sha256, reason):
    broken = Web(f"{site}/{name}", sha256)
    with pytest.raises(DatasetUnavailable, match=reason):
        find(broken)
    assert not cache.exists()
    pd.testing.assert_frame_equal(find(broken, Web(f"{site}/people.csv")), REDUCED)


def test_a_silent_host_is_given_up(monkeypatch):
    monkeypatch.setattr(sources, "READ_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        source = Web(f"http://127.0.0.1:{silent.getsockname()[1]}/people.csv")
        with pytest.raises(DatasetUnavailable, match="could not be reached"):
            find(source)


def test_a_wheel_is_read_only_if_its_checksum_matches():
    wheel = Wheel("holder==1", hashlib.sha256(WHEEL).hexdigest(), "holder/people.csv")
    with pytest.raises(DatasetUnavailable, match="wrong checksum"):
        find(replace(wheel, sha256="0" * 64))
    pd.testing.assert_frame_equal(find(wheel), REDUCED)


def test_a_damaged_cache_is_fetched_again(site, cache):
    cache.mkdir()
    (cache / "people.parquet").write_bytes(b"PAR1")
    find(Web(f"{site}/people.csv"))
    pd.testing.assert_frame_equal(TABLE.find(offline=True), REDUCED)


def test_the_data_folder_comes_first_and_must_hold_the_published_table(site, tmp_path):
    (tmp_path / "people.csv").write_bytes(CSV)
    pd.testing.assert_frame_equal(find(), REDUCED)
    (tmp_path / "people.csv").write_bytes(SERVED["/other.csv"])
    with pytest.raises(DatasetUnavailable, match="not the published table"):
        find(Web(f"{site}/people.csv"))


def test_offline_names_the_file_and_where_to_put_it(site, tmp_path, monkeypatch):
    monkeypatch.setattr(published, "GMSC", replace(published.GMSC, sources=(Web(f"{site}/x"),)))
    monkeypatch.setenv("MGNAM_OFFLINE", "1")
    with pytest.raises(DatasetUnavailable, match=r"cs-training\.csv.*downloads are off") as error:
        load_dataset("gmsc", DatasetSpec(), Path())
    assert f"put it in {tmp_path}" in str(error.value)
