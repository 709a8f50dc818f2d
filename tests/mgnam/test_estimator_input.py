"""Input that comes in another form gives the same model, or a refusal that names the cause."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from mgnam import Constraints, InputError, MGNAMClassifier, MGNAMRegressor, NAMRegressor, load

PAIR = Constraints(strong=[("a", "b")])


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.integers(0, 5, (400, 2)), columns=["a", "b"], dtype=float)
    X["amount"] = random.normal(size=400)
    X["branch"] = random.choice(["007", "012", "1.50"], 400)
    return X, np.tanh(X["a"] / 2 + X["b"] / 4) + X["amount"] / 3 + (X["branch"] == "007")


def fitted(X, y, *weights, constraints=PAIR, **settings):
    model = MGNAMRegressor(constraints, enforcement="construction", random_state=0, **settings)
    return model.fit(X, y, *weights)


@pytest.fixture(scope="module")
def model(table):
    return fitted(*table)


@pytest.mark.slow
@pytest.mark.parametrize("base", [np.ones(400), np.arange(400) % 4, np.linspace(0.1, 3, 400)])
@pytest.mark.parametrize("scale", [1e-200, 1 / 400, 1e9])
def test_the_scale_of_weights_does_not_matter(table, base, scale):
    X, y = table
    model = MGNAMClassifier(max_iter=4, random_state=0)
    scores = [model.fit(X, y > 1, base * k).decision_function(X) for k in (1, scale)]
    assert scores[1] == pytest.approx(scores[0], abs=1e-6)


@pytest.mark.parametrize("scale", [1e-7, 1e-200])
def test_a_tiny_target_is_learned(table, model, scale):
    X, y = table
    assert fitted(X, y * scale).predict(X) / scale == pytest.approx(model.predict(X), abs=1e-3)


@pytest.mark.parametrize("labels", [[2023, 2024], [0, 1], ["a", 7], [("x", 1), ("x", 2)]])
def test_labels_that_are_not_text_still_identify_columns(table, labels, tmp_path):
    X = table[0][["a", "amount"]].set_axis(labels, axis=1)
    model = fitted(X, table[1], constraints=Constraints(increasing=["x0"]))
    model.save(tmp_path / "model")
    for copy in (model, load(tmp_path / "model")):
        assert np.array_equal(copy.predict(X[labels[::-1]]), model.predict(X.to_numpy()))


def test_other_labels_are_refused(table):
    X = table[0][["a", "amount"]].set_axis([2023, 2024], axis=1)
    with pytest.raises(InputError, match="called '2023'"):
        NAMRegressor(max_iter=1).fit(X, table[1]).predict(X.set_axis([2024, 2025], axis=1))
    with pytest.raises(InputError, match=r"X.rename\(columns=str\)"):
        fitted(X, table[1], constraints=Constraints(increasing=["2023"]))


@pytest.mark.parametrize("name", ["y", "sample_weight", "exposure"])
def test_a_column_in_another_order_than_the_table_is_refused(table, name):
    X, y = table
    given = {"y": y} | {name: y.abs()[::-1]}
    with pytest.raises(InputError, match=f"indexes of X and {name}"):
        MGNAMRegressor().fit(X, **given)


def test_levels_are_found_after_a_reader_made_numbers_of_them(table, model):
    X = table[0]
    assert np.array_equal(model.predict(X.astype({"branch": float})), model.predict(X))
    truths = pd.DataFrame({"owner": ["TRUE", "FALSE"] * 5})
    by_text = NAMRegressor().fit(truths, [1, 0] * 5)
    assert np.array_equal(by_text.predict(truths == "TRUE"), by_text.predict(truths))
    by_number = NAMRegressor().fit(pd.DataFrame({"z": pd.Categorical([7, 12] * 5)}), [1, 0] * 5)
    assert by_number.predict(pd.DataFrame({"z": ["007", "012"]})) == pytest.approx([1, 0], abs=0.1)


def test_a_number_that_could_be_two_levels_is_refused():
    model = NAMRegressor().fit(pd.DataFrame({"z": ["07", "7"] * 5}), [1, 0] * 5)
    first, second, unseen = model.predict(pd.DataFrame({"z": ["07", "7", "007"]}))
    assert first > unseen > second
    with pytest.raises(InputError, match="could be the level '07' or '7'"):
        model.predict(pd.DataFrame({"z": [7]}))


def test_polars_gives_the_same_model(table, model):
    X, y = pl.from_pandas(table[0]), pl.from_pandas(table[1])
    assert np.array_equal(fitted(X, y).predict(X.reverse())[::-1], model.predict(table[0]))
    assert model.contributions(X.lazy()).equals(model.contributions(table[0]))


def with_codes(table):
    X, y = table
    code = np.select([X.index % 10 == 0, X.index % 10 == 1], [9999, -99.9])
    X = X.assign(a=X["a"].mask(code != 0, code), b=X["b"].mask(X.index % 13 == 0))
    return X, y - 2 * (code > 0) + 3 * (code < 0)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("enforcement", ["penalty", "construction"])
def test_each_code_has_its_own_effect_and_leaves_its_pair_alone(table, model, enforcement):
    X, y = with_codes(table)
    coded = MGNAMRegressor(PAIR, enforcement=enforcement, special_values=[9999, -99.9])
    coded.set_params(random_state=0).fit(X, y)
    assert coded.constraints_.bounds["a"] == (0, 4)
    assert coded.grove_table().to_numpy() == pytest.approx(model.grove_table().to_numpy(), abs=0.15)
    residuals = (coded.predict(X) - y).groupby(X["a"]).mean()
    assert residuals[[9999, -99.9]].to_numpy() == pytest.approx(0, abs=0.03)
    assert np.array_equal(coded.predict(X.astype({"a": "float32"})), coded.predict(X))


@pytest.mark.parametrize("groves", [None, [["amount", "branch"]]])
def test_one_row_scores_as_in_a_table(table, groves):
    X, y = with_codes(table)
    model = fitted(X, y, special_values={"a": [9999, -99.9]}, groves=groves, depth=2, max_iter=3)
    rows = X[:30].assign(amount=np.linspace(-9, 9, 30), branch=["012", None, "new"] * 10)
    scores = [model.predict(rows.convert_dtypes()[at : at + 1])[0] for at in range(len(rows))]
    assert scores == pytest.approx(model.predict(rows), abs=1e-12)


@pytest.mark.parametrize(
    ("structure", "setting"),
    [
        ("adaptive", {"enforcement": "construction"}),
        ("adaptive", {"interactions": "auto"}),
        ("adaptive", {"width": 4}),
        ("adaptive", {"depth": 2}),
        ("adaptive", {"ridge": 0}),
        ("adaptive", {"max_rounds": 3}),
        ("paper", {"max_order": 1}),
        ("paper", {"max_interactions": 0}),
        ("paper", {"shapes": {"x0": "valley"}}),
        ("paper", {"forbid": ["x0"]}),
    ],
)
def test_a_setting_of_the_other_structure_is_refused(structure, setting):
    [name] = setting
    with pytest.raises(InputError, match=f'`{name}` has no effect on structure="{structure}"'):
        MGNAMRegressor(structure=structure, **setting).fit(np.eye(4), np.arange(4))
