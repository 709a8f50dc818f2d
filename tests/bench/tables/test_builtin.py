from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from mgnam.errors import InputError
from mgnam_bench.datasets import published, simulated
from mgnam_bench.datasets.load import load_dataset
from mgnam_bench.datasets.sources import fingerprint
from mgnam_bench.tables.spec import DatasetSpec


def built_in(name, **settings):
    return load_dataset(name, DatasetSpec.model_validate(settings), Path())


@pytest.mark.parametrize(
    ("name", "source", "shape", "positives", "references"),
    [
        ("gmsc", published.GMSC, (120_269, 9), 8_357, {"age": "35-61"}),
        ("compas", published.COMPAS, (7_214, 6), 3_251, {"race": "Caucasian", "sex": "Male"}),
        ("heart", published.HEART, (299, 12), 96, {"sex": "1"}),
        ("heart-no-leak", published.HEART, (299, 11), 96, {"sex": "1"}),
        ("hmda", published.HMDA, (160_338, 10), 15_505, {"race": "white", "sex": "male"}),
    ],
)
def test_a_real_dataset_has_its_known_rows(shared_file, name, source, shape, positives, references):
    shared_file(source.file)
    dataset = built_in(name)
    assert (dataset.X.shape, dataset.y.sum()) == (shape, positives)
    assert dataset.references == references
    assert not dataset.X.isna().any(axis=None)


def test_gmsc_clips_its_counts_and_bands_age(shared_file):
    shared_file(published.GMSC.file)
    dataset = built_in("gmsc")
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
    table = draw(offline=True)
    table = table.astype(dict.fromkeys(table.select_dtypes("number"), float))
    assert fingerprint(table).startswith(digest)


def test_a_study_replaces_only_the_keys_that_it_sets():
    dataset = built_in(
        "demo", drop=["purpose"], constraints={"decreasing": []}, fairness={"threshold": 0.3}
    )
    assert "purpose" not in dataset.X
    assert list(dataset.constraints.signs) == ["utilization", "late_90", "late_60", "late_30"]
    assert (dataset.threshold, dataset.references) == (0.3, {"sex": "male"})
    assert "constraints, drop, fairness" in dataset.notes[-1]


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(InputError, match=r"no `path`.*Did you mean 'compas'"):
        built_in("compass")
