import doctest
import importlib
import re
import runpy
import tomllib
from pathlib import Path

import pytest

from mgnam_bench.study.file import Study
from publish import api
from publish import pages as publish

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PACKAGES = [ROOT / "mgnam", ROOT / "adapters/mgnam_adapters", ROOT / "bench/mgnam_bench"]
TUTORIALS = ("tutorial.md", "pricing.md")  # each has a test of its own


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def pages_with(language):
    pages = [page for page in PAGES if language in dict(blocks(page))]
    pages = [page for page in pages if page.name not in TUTORIALS]
    return pytest.mark.parametrize("page", pages, ids=[page.name for page in pages])


@pytest.mark.slow
@pages_with("python")
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = []
    for language, code in blocks(page):
        if name := re.match(r"# file: (\S+)", code):
            Path(name[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(name[1]).write_text(code)
        elif language == "python":
            script.append(code)
    Path("example.py").write_text("\n".join(script))
    runpy.run_path("example.py")


@pages_with("toml")
def test_study_file_examples_are_valid(page):
    tables = [tomllib.loads(code) for language, code in blocks(page) if language == "toml"]
    for table in tables:
        if "project" not in table:  # a pyproject.toml
            Study.model_validate({"datasets": {"demo": {}}} | table)


@pytest.mark.parametrize("page", PAGES, ids=[page.name for page in PAGES])
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings}


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


@pytest.mark.parametrize(
    "module",
    [
        ".".join(file.relative_to(package.parent).with_suffix("").parts)
        for package in PACKAGES
        for file in sorted(package.rglob("*.py"))
        if ">>> " in file.read_text()
    ],
)
def test_docstring_examples_run(module):
    failed, attempted = doctest.testmod(importlib.import_module(module))
    assert attempted
    assert not failed


@pytest.mark.parametrize("package", api.PACKAGES)
def test_every_public_name_is_described_with_its_parameters(package):
    names = api.entries(package)
    assert {entry.name for entry in names} >= set(importlib.import_module(package).__all__)
    everything = [part for entry in names for part in (entry, *entry.members)]
    assert [entry.name for entry in everything if not entry.sections[""]] == []
    assert {entry.name: entry.undocumented for entry in everything if entry.undocumented} == {}


def test_a_parameter_counts_as_documented_only_with_words_about_it():
    def function(first, second, third, fourth, **rest):
        """Mentions `fourth`.

        Parameters
        ----------
        first, second
            Both described.
        third
        **rest
            Described.
        """

    assert api.Entry("function", function).undocumented == ["third", "fourth"]


def test_the_api_page_is_current():
    assert api.PAGE.read_text(encoding="utf-8") == api.page(), "Run `make api`."


@pytest.mark.parametrize("page", publish.PAGES, ids=[page.name for page in publish.PAGES])
def test_tables_are_those_of_the_published_results(page):
    assert "<!-- end -->" in page.read_text()
    assert page.read_text() == publish.refreshed(page)
