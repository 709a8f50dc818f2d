"""EBM, LMN and XNN, beyond what `check_adapter` asks of every method."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score

from mgnam import Constraints, audit
from mgnam.errors import InputError
from mgnam_adapters import Training
from mgnam_adapters.methods.ebm.adapter import MonotoneEBM
from mgnam_adapters.methods.ebm.model import EBMModel
from mgnam_adapters.methods.lmn.adapter import LMN
from mgnam_adapters.methods.xnn.adapter import XNN
from mgnam_adapters.shared.targets import OutputScale
from mgnam_adapters.shared.torch_model import Scale
from mgnam_bench.datasets.load import load_dataset
from mgnam_bench.datasets.simulated import friedman_signal
from mgnam_bench.study.spec import DatasetSpec

needs_extra = pytest.mark.skipif(
    any(library.version is None for library in LMN.libraries + MonotoneEBM.libraries),
    reason="needs the rivals extra",
)
pytestmark = pytest.mark.slow
QUICK_EBM = {"outer_bags": 2, "max_rounds": 60}
DIRECTIONS = {"increasing": ["up"], "decreasing": ["down"]}


def fit_library_model(training, params):
    from mgnam_adapters.methods.ebm import fitting  # it imports the library

    return fitting.fit_library_model(training, params)


def opposing(task="classification", seed=0):
    """Labels that go against both directions, most of all where `free` is high."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "up": random.poisson(2, 800).astype(float),
            "down": random.lognormal(0, 1.5, 800),
            "free": random.normal(size=800),
            "region": pd.Categorical(random.choice([*"abcdefghijkl", None], 800)),
        }
    )
    against = np.log(X["down"]) + 3 * np.sin(1.5 * X["up"]) - X["up"] + 2
    y = against * (1 + X["free"]) + 3 * X["free"] * (X["region"] == "a") + random.logistic(size=800)
    X.loc[y.nlargest(40).index, "up"] = X.loc[y.nsmallest(40).index, "down"] = np.nan
    X.loc[::13, "free"] = np.nan
    y = (y > 0).to_numpy(float) if task == "classification" else y.to_numpy()
    return Training(X, y, Constraints(**DIRECTIONS).bounded_by(X), task, seed=seed)


def violations(score, X, reach=None):
    bounds = dict.fromkeys(["up", "down"], (-reach, reach)) if reach else None
    constraints = Constraints(**DIRECTIONS, bounds=bounds)
    return audit(score, X, constraints, budget=3000, tolerance=1e-11).violations


@needs_extra
@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("adapter", [MonotoneEBM(**QUICK_EBM), LMN(l2=0)], ids=["ebm", "lmn"])
def test_directions_hold_on_opposing_labels_at_any_distance(adapter, task):
    training = opposing(task)
    model = adapter.fit(training)

    assert [violations(model.score, training.X, reach) for reach in (None, 20, 1e12)] == [0, 0, 0]
    assert np.corrcoef(model.score(training.X), training.y)[0, 1] > 0.3


@needs_extra
def test_lmn_would_break_with_the_packages_default_norm(monkeypatch):
    from monotonicnetworks import LipschitzLinear

    from mgnam_adapters.methods.lmn import network as lmn_network

    monkeypatch.setattr(lmn_network, "LipschitzLinear", lambda m, n, kind: LipschitzLinear(m, n))
    training = opposing()
    assert violations(LMN().fit(training).score, training.X) > 0


@needs_extra
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_ebm_tables_score_as_the_library_does(task, tmp_path):
    training = opposing(task)
    ebm, encoder = fit_library_model(training, QUICK_EBM)
    EBMModel.of(ebm, encoder, OutputScale()).save(tmp_path)
    model = MonotoneEBM().load(tmp_path)
    on_cuts = training.X.assign(free=np.resize(ebm.bins_[2][0], len(training.X)))
    X = pd.concat([opposing(seed=1).X, on_cuts])

    library_score = ebm.decision_function if task == "classification" else ebm.predict
    assert model.score(X) == pytest.approx(library_score(encoder.codes(X)), abs=1e-12)
    assert list(model.contributions(X)) == [*X, "free + region"]
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".json", ".safetensors"]


@needs_extra
def test_ebm_shapes_are_its_terms():
    training = opposing()
    model = MonotoneEBM(**QUICK_EBM).fit(training)
    X, shapes = training.X, model.internals(training.X)["shapes"]

    terms = model.contributions(X)
    for name, key in [("up", "x"), ("region", "label")]:
        shape = shapes[shapes["term"] == name].set_index(key)["value"]
        known = X[name].dropna()
        assert shape.loc[list(known)].tolist() == pytest.approx(
            terms.loc[known.index, name].tolist(), abs=1e-12
        )


@needs_extra
def test_ebm_would_break_if_monotonized_after_a_fit_with_pairs():
    training = opposing()
    ebm, encoder = fit_library_model(replace(training, constraints=Constraints()), QUICK_EBM)
    ebm.monotonize(0, increasing=True).monotonize(1, increasing=False)
    assert violations(EBMModel.of(ebm, encoder, OutputScale()).score, training.X) > 0


@needs_extra
def test_ebm_leaves_out_rows_of_no_weight():
    training, adapter = opposing(), MonotoneEBM(**QUICK_EBM)
    weighted = replace(training, weights=(np.arange(800) < 400).astype(float))
    halved = replace(training, X=training.X[:400], y=training.y[:400], weights=np.ones(400))
    scores = [adapter.fit(rows).score(training.X) for rows in (weighted, halved)]
    assert np.corrcoef(*scores)[0, 1] > 0.999


@needs_extra
def test_ebm_is_the_same_on_two_threads():
    training, adapter = opposing(), MonotoneEBM(**QUICK_EBM)
    scores = [adapter.fit(replace(training, threads=n)).score(training.X) for n in (1, 2)]
    assert np.array_equal(*scores)


@pytest.mark.parametrize(
    ("adapter", "params", "message"),
    [
        (MonotoneEBM, {"interactions": [[0, 1]]}, "must be a whole number"),
        (MonotoneEBM, {"monotone_constraints": [0]}, "has no parameter"),
        (MonotoneEBM, {"outer_bags": 0}, "at least 1"),
        (LMN, {"layers": [7]}, "multiple of 2"),
        (LMN, {"layers": []}, "positive whole numbers"),
        (XNN, {"l1": -1}, "at least 0"),
        (XNN, {"layer": [4]}, "Did you mean 'layers'"),
    ],
)
def test_bad_parameters_are_refused(adapter, params, message):
    with pytest.raises(InputError, match=message):
        adapter(**params)


@pytest.fixture(scope="module")
def friedman(tmp_path_factory):
    return load_dataset("friedman", DatasetSpec(), tmp_path_factory.mktemp("study"))


@pytest.fixture(scope="module")
def xnn(friedman):
    return XNN(steps=1200).fit(friedman.training(slice(20_000), seed=0))


def test_xnn_comes_within_a_hundredth_of_the_generating_function(friedman, xnn):
    X, y = friedman.X[-25_000:], friedman.y[-25_000:]
    assert roc_auc_score(y, xnn.score(X)) > roc_auc_score(y, friedman_signal(X)) - 0.01


def test_xnn_shows_the_quadratic_in_x3(friedman, xnn):
    frames = xnn.internals(friedman.X[:5000])
    on_x3 = frames["projections"].query("feature == 'x3' and weight > 0.9")
    ridge = frames["ridges"].query(f"unit == {on_x3['unit'].min()}")

    parabola = np.polynomial.Polynomial.fit(ridge["z"], ridge["value"], 2).convert()
    assert np.corrcoef(parabola(ridge["z"]), ridge["value"])[0, 1] > 0.95
    assert parabola.coef[2] > 0

    # Units can trade a straight line among themselves, so the vertex belongs to their sum.
    x3 = np.linspace(0.02, 0.98, 13)
    mean_scores = [xnn.score(friedman.X[:300].assign(x3=x)).mean() for x in x3]
    total = np.polynomial.Polynomial.fit(x3, mean_scores, 2).convert()
    assert total.deriv().roots()[0] == pytest.approx(0.5, abs=0.05)


def test_xnn_internals_rebuild_its_score(friedman, xnn):
    X = friedman.X[:2000]
    frames, inputs = xnn.internals(X), xnn.description.inputs(X).numpy()

    rebuilt = np.zeros(len(X))
    for unit, weight in frames["output_weights"].itertuples(index=False):
        projection, ridge = (frames[n].query(f"unit == {unit}") for n in ("projections", "ridges"))
        z = inputs @ projection["weight"].to_numpy()
        rebuilt += weight * np.interp(z, ridge["z"], ridge["value"])
    scores = xnn.score(X)
    assert np.median(np.abs(rebuilt - (scores - scores.mean()))) < 0.02
    assert frames["output_weights"]["weight"].is_monotonic_decreasing


def test_a_network_leaves_torchs_generator_and_threads_alone():
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    XNN(epochs=1).fit(replace(opposing(), threads=threads + 1))
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.get_num_threads() == threads


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_one_outlier_does_not_flatten_a_column(unit):
    column = unit * np.append(np.linspace(0, 1, 999), 50_000)
    scale = Scale.fit(column)
    low, high = np.interp([0.1 * unit, 0.9 * unit], scale.knots, scale.values)
    assert high - low > 2
