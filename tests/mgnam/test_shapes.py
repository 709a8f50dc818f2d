import numpy as np
import pandas as pd
import pytest

from mgnam import Constraints, MGNAMRegressor
from mgnam.explain.panels import Scale, panels_of
from mgnam.explain.plots import plot_interactions, plot_shapes
from mgnam.explain.scorer import Scorer
from mgnam.explain.shapes import frame_shapes, model_shapes
from mgnam.model.axes import Number
from mgnam.model.bands import Band
from mgnam.model.fitted import FittedModel
from mgnam.model.surfaces import KnotAxis, SurfaceTerm
from mgnam.model.tables import ShapeTerm
from mgnam.schema.features import Feature

A, B = Number("a", (-9,)), Number("b")
# The pair takes back all of a's slope where b is 0, so on its own it falls there.
MODEL = FittedModel(
    features=(Feature("a", 0.5, 0, 1, False, special=(-9,)), Feature("b", 0.5, 0, 1, False)),
    terms=(
        ShapeTerm(("a",), A, (0, 1), (-1, 1), (0, 0.5)),
        ShapeTerm(("b",), B, (0, 0.49, 0.51, 1), (-3, -3, 3, 3), (0,)),
        SurfaceTerm(
            ("a", "b"),
            (KnotAxis(A, ("a",), (0, 1), (0, 0)), KnotAxis(B, ("b",), (0, 1), (0,))),
            (1, -1, -1, 1),
        ),
    ),
    bias=7,
    means=(0, 0, 0),
    loss_name="squared",
    slack=0,
    constructed=True,
    bands=(
        Band(("a",), A, (0, 0.5, 1), (0.3, 0.1, 0.2), (10, 80, 3), (1, 0.4), (0, 7)),
        Band(("b",), B, (0, 1), (0.1, 0.1), (50, 50), (1,), (0,)),
    ),
)


def test_a_curve_has_its_stored_band_and_rows_over_the_whole_range():
    shapes = model_shapes(MODEL)
    a = shapes[shapes["term"] == "a"]
    assert a["label"].tolist() == ["", "", "", "-9"]
    expected = [[-1, -1.3, -0.7, 10], [0, -0.1, 0.1, 80], [1, 0.8, 1.2, 3], [0.5, 0.1, 0.9, 7]]
    assert np.allclose(a[["value", "low", "high", "rows"]], expected)
    assert shapes.loc[shapes["term"] == "b", "x"].tolist() == [0, 0.49, 0.51, 1]


def test_terms_come_by_importance():
    shapes = model_shapes(MODEL).drop_duplicates("term").set_index("term")
    assert shapes.index[0] == "b"
    assert shapes["importance"].is_monotonic_decreasing
    assert shapes.loc["b", "importance"] == pytest.approx(3)


def test_a_map_shows_the_score_which_obeys_what_the_pair_alone_does_not():
    rows = {"a": np.array([0, 0, 1.0]), "b": np.array([1, 1, 0.0])}
    cells = model_shapes(MODEL, rows).query("term == 'a + b' and label == ''")
    own, total = (cells.pivot_table(name, "x", "x2") for name in ("value", "total"))
    assert (own.diff() < -0.5).any(axis=None)
    assert not (total.diff() < -1e-12).any(axis=None)
    scores = MODEL.score({"a": cells["x"].to_numpy(), "b": cells["x2"].to_numpy()})
    assert np.allclose(cells["total"], scores - 7)
    assert cells.query("rows > 0")[["x", "x2", "rows"]].to_numpy().tolist() == [
        [0, 1, 2],
        [1, 0, 1],
    ]


def test_the_plot_has_one_scale_the_whole_range_and_the_score_in_its_map():
    shapes = model_shapes(MODEL)
    panels = {panel.get_title(): panel for panel in plot_shapes(shapes, "identity").axes}
    assert next(iter(panels)) == "b"
    low, high = panels["a"].get_ylim()
    assert (low, high) == panels["b"].get_ylim()
    assert low < -3 < 3 < high
    assert panels["a"].get_xlim()[0] < 0 < 1 < panels["a"].get_xlim()[1]
    assert panels["a"].get_xticklabels()[-1].get_text() == "-9"
    assert panels["a"].collections  # the band
    assert panels["a"].patches  # the density
    drawn = panels["a + b"].images[0].get_array()
    assert drawn.T.ravel().tolist() == shapes.query("term == 'a + b'")["total"].tolist()
    assert {text.get_text() for text in plot_interactions(shapes).axes[0].texts} == {"a", "b"}


def linear_shapes(X):
    def terms(X):
        return {(name,): X[name].to_numpy() for name in X}

    return frame_shapes(lambda X: X.sum(axis=1), terms, X)


def test_one_outlier_does_not_flatten_the_other_curves_and_is_not_hidden():
    shapes = linear_shapes(pd.DataFrame({"a": [*range(999), 1e6], "b": np.arange(1000.0)}))
    assert Scale.of(panels_of(shapes)).high < 1e4
    panel = plot_shapes(shapes, "identity").axes[0]
    assert (panel.get_xscale(), panel.get_xlim()[1] > 1e6) == ("symlog", True)
    assert [text.get_text() for text in panel.texts] == ["reaches 999k"]
    assert shapes.groupby("term")["rows"].sum().tolist() == [1000, 1000]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "column", [[0.0], [np.nan], [1.0, np.nan], [1.0, 1 + 2**-52], [-1e100, 0, 1e100]], ids=str
)
def test_degenerate_columns_are_drawn(column, tmp_path):
    X = pd.DataFrame({"odd": (column * 6)[:6]})
    shapes = frame_shapes(
        lambda X: X["odd"].fillna(3), lambda X: {("odd",): X["odd"].fillna(3).to_numpy()}, X
    )
    assert shapes["rows"].sum() == 6
    plot_shapes(shapes, "logit").savefig(tmp_path / "shapes.svg")


def test_a_group_has_a_curve_for_each_feature_and_sums_to_the_score():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.integers(0, 4, (500, 2)), columns=["p", "q"])
    X["zone"] = random.choice([f"z{at}" for at in range(40)], 500)
    y = np.sqrt(2 * X.p + X.q) + X.zone.str.len() + random.normal(0, 0.3, 500)
    model = MGNAMRegressor(Constraints(strong=[("p", "q")]), structure="adaptive").fit(X, y)
    shapes = model.shapes(X)
    curve = shapes.query("term == 'p + q' and feature == 'q' and feature2 == ''")
    rows = pd.DataFrame({"p": X.p.quantile(interpolation="lower"), "q": curve["x"], "zone": "z1"})
    assert np.allclose(curve["value"], model.contributions(rows)["p + q"])
    assert curve["rows"].tolist() == X.q.value_counts().sort_index().tolist()
    assert (shapes["term"] == "zone").sum() == 40
    scorer, columns = Scorer.of_model(model.model_), model._read(X)
    assert np.ptp(scorer.score(columns) - model.predict(X)) < 1e-9


def test_a_map_names_close_amounts_apart():
    X = pd.DataFrame(np.random.default_rng(0).random((300, 2)), columns=["east", "north"])
    model = MGNAMRegressor(structure="adaptive").fit(X - 118, (X.east - 0.5) * (X.north - 0.5))
    [panel] = [axes for axes in model.plot_shapes().axes if axes.images]
    names = [text.get_text() for text in panel.get_xticklabels()]
    assert len(set(names)) == len(names) > 3
