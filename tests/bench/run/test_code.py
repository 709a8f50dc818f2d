from dataclasses import replace

import pytest

from mgnam_adapters.registry import Recipe
from mgnam_bench.run import code

RECIPES = {use: Recipe(use) for use in ("xgboost", "lightgbm-pairwise", "mgnam")}
RECIPES["mine"] = Recipe("mine.py:Mine", source="from mgnam import NAMClassifier as Mine")
EVERY_METHOD = set(RECIPES)


def digests():
    return {name: code.code_digest(recipe) for name, recipe in RECIPES.items()}


@pytest.fixture
def rerun_after(monkeypatch):
    """Reads one module as if it were edited, and gives the methods whose digest changed."""

    def edit(module, change):
        before, original = digests(), code._module
        text = code._file(module).read_text()
        assert change(text) != text
        edited = code._read(change(text), module.rpartition(".")[0])
        monkeypatch.setattr(code, "_module", lambda n: edited if n == module else original(n))
        return {name for name, digest in digests().items() if digest != before[name]}

    return edit


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "methods"),
    [
        ("mgnam_adapters.methods.boosters.xgboost", {"xgboost"}),
        ("mgnam_adapters.methods.boosters.boosting", {"xgboost", "lightgbm-pairwise"}),
        ("mgnam_adapters.methods.lattice.network", set()),
        ("mgnam_adapters.methods.estimator", {"mine"}),
        ("mgnam.training.networks.penalties", {"mgnam", "mine"}),
        ("mgnam.verify.audit.probes", EVERY_METHOD),
        ("mgnam_adapters.tuning", EVERY_METHOD),
        ("mgnam_bench.run.trial", EVERY_METHOD),
        ("mgnam_bench.report.page", set()),
        ("mgnam_bench.study.file", set()),
    ],
)
def test_new_code_reruns_the_methods_that_run_it(rerun_after, module, methods):
    assert rerun_after(module, lambda text: text + "EDITED = 1\n") == methods


@pytest.mark.slow
@pytest.mark.parametrize(
    "module",
    [
        "mgnam.verify.certify",
        "mgnam.verify.tables.slopes",
        "mgnam.verify.trees.kernels",
        "mgnam.importers.lightgbm",
        "mgnam.importers.preprocessing",
        "mgnam_bench.store.proving",
    ],
)
def test_a_new_prover_makes_proofs_stale_and_retrains_nothing(rerun_after, module):
    before = code.prover_digest.__wrapped__()
    assert not rerun_after(module, lambda text: text + "EDITED = 1\n")
    assert code.prover_digest.__wrapped__() != before


def test_comments_docstrings_and_blank_lines_rerun_nothing(rerun_after):
    def reword(text):
        return "# A comment\n\n" + text.replace('."""', ', in other words."""')

    assert not rerun_after("mgnam_bench.run.trial", reword)


def test_a_new_method_in_the_registry_reruns_no_other(rerun_after):
    def register(text):
        return text.replace("BUILT_IN_METHODS = {", 'BUILT_IN_METHODS = {"new": "new:New",')

    assert not rerun_after("mgnam_adapters.registry", register)


def test_a_users_file_counts_by_its_code_alone():
    def digest(source):
        return code.code_digest(replace(RECIPES["mine"], source=source))

    assert digest("def f():\n  'Old.'\n  return 1") == digest("def f(): return (1)  # new")
    assert digest("def f(): return 1") != digest("def f(): return 2")
