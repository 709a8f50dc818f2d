import pytest

from mgnam import Constraints, certify
from mgnam_bench import load_model


@pytest.mark.slow
def test_a_loaded_folder_is_certified_on_rows_as_it_reads_them(fitted, loans):
    pair = Constraints(strong=[("late_90", "late_30")])
    assert certify(load_model(fitted("quick-pairwise")), pair, loans).everywhere

    model = load_model(fitted("quick-monotone"))
    certificate = certify(model, pair, loans)
    assert certificate.domain["late_30"] == (0, 3)  # 98 stands for a missing value
    example = certificate.counterexample
    assert model.predict_one(example.lower) > model.predict_one(example.higher)
