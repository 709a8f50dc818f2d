from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import KDTree
from sklearn.metrics import roc_auc_score

from mgnam.errors import InputError
from mgnam_bench.datasets import simulated
from mgnam_bench.datasets.declarations import BUILT_IN_DATASETS, declaration
from mgnam_bench.datasets.load import load_dataset
from mgnam_bench.datasets.sources import fingerprint
from mgnam_bench.run.splits import draw_split
from mgnam_bench.study.file import load_study
from mgnam_bench.study.spec import DatasetSpec


def built_in(name, **settings):
    return load_dataset(name, DatasetSpec.model_validate(settings), Path())


@pytest.fixture(scope="module")
def real(shared_file):
    @cache
    def load(name):
        for file in declaration(name).source.files:
            shared_file(file.name)
        return built_in(name)

    return load


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "shape", "total", "references", "test_rows"),
    [
        ("gmsc", (120_269, 9), 8_357, {"age": "35-61"}, None),
        ("compas", (7_214, 6), 3_251, {"race": "Caucasian", "sex": "Male"}, None),
        ("heart", (299, 12), 96, {"sex": "1"}, None),
        ("heart-no-leak", (299, 11), 96, {"sex": "1"}, None),
        ("hmda", (160_338, 10), 15_505, {"race": "white", "sex": "male"}, None),
        ("readmission", (69_990, 25), 6_285, {"race": "Caucasian", "gender": "Male"}, None),
        ("lending-club", (9_857, 22), 517, {}, None),
        ("ames", (2_930, 73), 2_930 * 12.021, {}, None),
        ("baseball", (2_318, 9), 2_318 * 713.03, {}, None),
        ("blog", (52_397 + 7_624, 14), 37_690.5, {}, 7_624),
        ("hmeq", (5_960, 12), 1_189, {}, None),
        ("adult", (48_842, 10), 11_687, {"race": "White", "sex": "Male"}, None),
        ("german", (1_000, 18), 300, {"age": "25 or over"}, None),
        ("motor", (163_212, 10), 20_215, {"sex": "male"}, None),
        ("concrete", (1_030, 8), 1_030 * 35.818, {}, None),
        ("law-school", (20_798, 9), 18_505, {"race": "White", "male": "1"}, None),
        ("california", (20_640, 9), 20_640 * 12.0849, {}, None),
        ("auto-mpg", (314 + 78, 7), 392 * 23.446, {}, 78),
        ("cleveland", (242 + 61, 13), 83, {}, 61),
        ("heloc", (10_459, 23), 5_459, {}, None),
        ("taiwan", (30_000, 21), 6_636, {"SEX": "1", "AGE": "25-49"}, None),
        ("french-motor", (32_400, 15), 3_229, {"Gender": "Male"}, None),
        ("seismic", (2_578, 14), 170, {}, None),
        ("student", (649, 31), 549, {"sex": "M"}, None),
        ("doctor-visits", (5_190, 10), 1_566, {"gender": "male"}, None),
    ],
)
def test_a_real_dataset_has_its_known_rows(real, name, shape, total, references, test_rows):
    dataset = real(name)
    assert (dataset.X.shape, dataset.references) == (shape, references)
    assert dataset.y.sum() == pytest.approx(total, rel=1e-4 if isinstance(total, float) else 0)
    assert (dataset.split_values.sum() if dataset.split_kind == "fixed" else None) == test_rows
    assert not dataset.warnings


@pytest.mark.parametrize("name", BUILT_IN_DATASETS)
def test_a_declaration_has_credit_checks_and_reasons(name):
    spec = declaration(name)
    assert spec.description
    assert spec.notes
    assert "favorable" in spec.fairness.model_fields_set
    assert all(file.fingerprint and file.copies for file in spec.source.files)
    if "simulated" not in (spec.source.prepare or ""):
        stated = spec.constraints
        single = ([name] for name in stated.increasing + stated.decreasing)
        for chain in [*stated.strong, *stated.weak, *single]:
            assert stated.rationale.keys() & set(chain), chain


def test_the_arena_has_every_real_dataset_once():
    others = {"demo", "friedman", "heart"}
    assert set(load_study("arena").datasets) == set(BUILT_IN_DATASETS) - others


def test_derived_columns_are_what_their_names_say(real):
    teams = real("baseball").X.iloc[0]  # Boston in 1920: 1,397 hits
    assert teams[["singles", "X2B", "X3B", "HR"]].sum() == 1_397
    loans = real("lending-club").X
    assert "open_il_24m" not in loans
    assert loans["open_il_13_to_24m"].head(2).tolist() == [0, 2]


def test_looking_up_the_nearest_good_loan_no_longer_pays_on_hmeq(real):
    dataset = real("hmeq")
    points = dataset.X.select_dtypes("number").rank(pct=True).fillna(-0.25).to_numpy()

    def memorizer(is_test):
        distances, _ = KDTree(points[~is_test & (dataset.y == 0)]).query(points[is_test])
        return roc_auc_score(dataset.y[is_test], distances)

    assert memorizer(np.arange(len(points)) % 4 == 0) > 0.9
    assert memorizer(draw_split(dataset, 0.25, seed=0).is_test) < 0.8


@pytest.mark.parametrize("name", ["concrete", "california"])
def test_no_mix_or_place_is_on_both_sides(real, name):
    dataset = real(name)
    is_test = draw_split(dataset, 0.25, seed=0).is_test
    columns = (
        list(dataset.X.columns.drop("age")) if name == "concrete" else ["longitude", "latitude"]
    )
    assert dataset.X[is_test].merge(dataset.X[~is_test], on=columns).empty


def test_gmsc_clips_its_counts_and_bands_age(real):
    dataset = real("gmsc")
    assert dataset.constraints.strong == (("late_90", "late_60"), ("late_60", "late_30"))
    assert set(dataset.constraints.bounds.values()) == {(0, 4)}
    assert set(dataset.groups["age"]) == {"under 35", "35-61", "62 or over"}


def test_diabetes_is_a_regression_in_raw_units():
    dataset = built_in("diabetes")
    assert (dataset.task, dataset.X.shape) == ("regression", (442, 10))
    assert dataset.constraints.bounds["bmi"] == (18, 42.2)


def test_friedman_follows_its_signal():
    dataset = built_in("friedman")
    signal = simulated.friedman_signal(dataset.X)
    expected = 1 / (1 + np.exp(-2 * (signal - signal.mean())))
    for rows in np.array_split(np.argsort(signal), 10):
        assert dataset.y[rows].mean() == pytest.approx(expected[rows].mean(), abs=0.015)
    assert 0.81 < roc_auc_score(dataset.y, signal) < 0.89


@pytest.mark.parametrize(
    ("draw", "digest"), [(simulated.demo, "4ab7715503bb"), (simulated.friedman, "d0757780213a")]
)
def test_simulated_rows_never_change(draw, digest):
    """Stored results can be compared with new ones only while this holds."""
    table = draw()
    table = table.astype(dict.fromkeys(table.select_dtypes("number"), float))
    assert fingerprint(table).startswith(digest)


def test_a_study_replaces_only_the_keys_that_it_sets():
    dataset = built_in(
        "demo", drop=["purpose"], constraints={"decreasing": []}, fairness={"threshold": 0.3}
    )
    assert "purpose" not in dataset.X
    assert list(dataset.constraints.signs) == ["utilization", "late_90", "late_60", "late_30"]
    assert (dataset.decision_rule.threshold, dataset.references) == (0.3, {"sex": "male"})
    assert "constraints, drop, fairness" in dataset.notes[-1]


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(InputError, match=r"no `path`.*Did you mean 'compas'"):
        built_in("compass")


@pytest.mark.parametrize("name", sorted(set(BUILT_IN_DATASETS) - {"heart-no-leak"}))
def test_the_manual_gives_each_declarations_caveats_and_reasons(name):
    page = (Path(__file__).parents[3] / "docs" / "dataset-notes.md").read_text(encoding="utf-8")
    section = " ".join(page.split(f"### {name}\n")[1].split("###")[0].split())
    spec, said_once = declaration(name), "The constraints are ours, from domain reasoning."
    for text in {*spec.notes, *spec.constraints.rationale.values()} - {said_once}:
        assert text in section


def test_a_built_in_can_be_used_under_another_name():
    spec = DatasetSpec(use="demo", constraints={"strong": []})
    dataset = load_dataset("free", spec, Path())
    assert (dataset.name, list(dataset.constraints.signs)) == ("free", ["utilization", "income"])
    assert dataset.notes[-1].endswith("settings: constraints.")


def test_a_study_may_cut_a_built_ins_groups_anew_or_remove_them(shared_file):
    shared_file("german.csv")
    assert built_in("german", fairness={"bands": {"age": [30, 60]}}).references == {"age": "30-59"}
    assert built_in("german", fairness={"groups": {}}).references == {}
