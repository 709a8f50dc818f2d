import shutil
import subprocess
import threading
from functools import partial
from html.parser import HTMLParser
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self._text = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self._text.append(data)

    @property
    def text(self):
        return " ".join("".join(self._text).split())


@pytest.fixture(scope="module")
def page(crowded):
    return Page((crowded.path / "report.html").read_text(encoding="utf-8"))


def test_names_stay_text(page, hostile_names):
    assert not {tag for tag, _ in page.tags} & {"script", "i", "u", "em", "c"}
    for name in (*hostile_names[:4], "<script>sex</script>=b & <c>", r"_under\x1b[2J\nline"):
        assert name in page.text


def test_the_page_points_only_at_itself(page):
    places = {f"#{attributes['id']}" for _, attributes in page.tags if "id" in attributes}
    assert all(address.startswith("data:") or address in places for address in page.addresses)
    assert [tag for tag, _ in page.tags].count("img") == 12


def test_the_summary_comes_first_and_answers_the_four_questions(page):
    summary = page.text[: page.text.index("Finding no violation is not a proof")]
    for answer in (
        "Cannot tell from the best:",
        "No violation found:",
        "Violations against a guarantee:",
        "Flagged: <script>sex</script>=b & <c>",
        "Skipped dataset heart: Fetch <heart.csv>",
        "Failed: method-5",
    ):
        assert answer in summary


def test_the_worst_counterexample_is_worded_and_its_cells_are_marked(page):
    assert "<i>felonies</i> $ = 2 and mis_$demeanors$ & 5% = 0 scores 0.25 lower" in page.text
    marked = [tag for tag, attributes in page.tags if attributes.get("class") == "low"]
    assert marked.count("td") == 8 * 4
    assert page.text.count("4 of 9 cells too low") == 8


def visit(folder, profile):
    """Open report.html from a server on loopback. Returns the console's lines and the requests."""
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs chromium")
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        command = [
            browser,
            *("--headless", "--no-sandbox", "--disable-gpu", "--dump-dom"),
            *("--enable-logging=stderr", "--log-level=0", f"--user-data-dir={profile}"),
            *("--disable-background-networking", "--no-proxy-server"),
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            f"http://127.0.0.1:{server.server_port}/report.html",
        ]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120)
        server.shutdown()
    assert "Provenance" in done.stdout, done.stderr
    return [line for line in done.stderr.splitlines() if ":CONSOLE" in line], requests


def test_a_browser_finds_no_console_error_and_requests_nothing(crowded, tmp_path):
    assert visit(crowded.path, tmp_path / "profile") == ([], ["/report.html"])


def test_the_browser_would_report_an_attempt_to_fetch(crowded, tmp_path):
    html = (crowded.path / "report.html").read_bytes()
    (tmp_path / "report.html").write_bytes(html.replace(b"<main>", b'<main><img src="/planted">'))
    console, requests = visit(tmp_path, tmp_path / "profile")
    assert "/planted" in console[0]
    assert requests == ["/report.html"]  # the page's own policy stops it
