import pytest

from mgnam import InputError
from mgnam_adapters.registry import BUILT_IN_METHODS
from mgnam_bench.datasets.declarations import BUILT_IN_DATASETS
from mgnam_bench.study.file import load_study


@pytest.fixture
def load(tmp_path):
    def load_text(text, **replaced):
        path = tmp_path / "study.toml"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return load_study(path, **replaced)

    return load_text


def test_the_full_study_has_every_method_and_every_dataset_but_the_demo():
    study = load_study("full")
    assert {method.use for method in study.methods} == set(BUILT_IN_METHODS)
    assert set(study.datasets) == set(BUILT_IN_DATASETS) - {"demo"}


def test_replacing_the_lists_keeps_the_studys_own_entries(load):
    study = load(
        'methods = ["nam", { name = "deep", use = "xgboost", params = { max_depth = 8 } }]\n'
        '[datasets.loans]\npath = "loans.csv"\ntarget = "y"\n[datasets.gmsc]',
        methods=["deep", "mgnam"],
        datasets=["loans", "heart"],
        repeats=2,
    )
    assert [(m.use, m.params) for m in study.methods] == [
        ("xgboost", {"max_depth": 8}),
        ("mgnam", {}),
    ]
    assert {name: spec.target for name, spec in study.datasets.items()} == {
        "loans": "y",
        "heart": None,
    }
    assert study.repeats == 2


def test_a_file_saved_on_windows_reads_the_same(load):
    assert load(b"\xef\xbb\xbfrepeats = 7\r\n[datasets.demo]\r\n").repeats == 7


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("repeat = 3\n[datasets.demo]", "Unknown key 'repeat'. Did you mean 'repeats'"),
        ("[datasets.demo.constraints]\nincrease = []", "datasets.demo.constraints.*'increasing'"),
        ("test_size = 25\n[datasets.demo]", "`test_size` is 25: should be less than 1"),
        ("select.min_air = 80\n[datasets.demo]", "min_air` is 80: should be less than or equal"),
        ("select.margin = 5\n[datasets.demo]", "margin` is 5: should be less than or equal"),
        ('methods = ["nam", "nam"]\n[datasets.demo]', "'nam' is listed 2 times"),
        ("repeats = 3", "`datasets` is missing"),
        pytest.param("methods = " + "[" * 5_000 + "]" * 5_000, "deeper than", id="deep lists"),
        pytest.param("[" + "a." * 100 + "a]", "deeper than the limit of 20", id="deep tables"),
        pytest.param("seed = " + "9" * 5_000, "not a study file", id="endless number"),
        ("a,b\n1,2", "not a study file"),
        ("repeats = 1000000\n[datasets.demo]", "7,000,000 trials.*limit is 100,000"),
    ],
)
def test_a_mistake_is_named(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)
