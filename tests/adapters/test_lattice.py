"""Every test that needs TensorFlow, so that one process pays for its import."""

import gc
import subprocess
import sys
import weakref
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mgnam import Constraints, audit
from mgnam.errors import InputError
from mgnam_adapters import Training, Unsupported
from mgnam_adapters.methods.lattice.adapter import (
    CalibratedLattice,
    DominanceLattice,
    LatticeEnsemble,
    MonotoneLattice,
)
from mgnam_adapters.methods.lattice.layout import Grid, plan_layout

needs_tensorflow = pytest.mark.skipif(
    MonotoneLattice.libraries[0].version is None, reason="needs the lattice extra"
)
pytestmark = pytest.mark.slow
QUICK = {"epochs": 40, "learning_rate": 0.2, "calibrator_rate": 0.03}
PAIR = Constraints(strong=[("major", "minor")])


def training_on(X, signal, constraints, task="classification"):
    y = np.asarray(signal) + np.random.default_rng(1).logistic(size=len(X))
    y = (y > 0).astype(float) if task == "classification" else y
    return Training(X, y, constraints.bounded_by(X), task)


def counts(names, rows=600, levels=4):
    values = np.random.default_rng(0).integers(0, levels, (rows, len(names)))
    return pd.DataFrame(values, columns=names, dtype=float)


def violations(model, X, constraints):
    table = audit(model.score, X, constraints, contexts=8, budget=2000, tolerance=1e-10).table
    assert table["checks"].sum() > 0
    return table.groupby("kind")["violations"].sum()


def layout_of(X, constraints, dominance, **params):
    training = training_on(X, np.zeros(len(X)), constraints)
    return plan_layout(training, dominance, DominanceLattice(**params).params)


@pytest.fixture(scope="module")
def first_minor_counts_most():
    X = counts(["major", "minor"])
    return training_on(X, 0.5 * X["major"] + 3 * (X["minor"] > 0) - 3, PAIR)


@pytest.fixture(scope="module")
def dominance_model(first_minor_counts_most):
    return DominanceLattice(**QUICK).fit(first_minor_counts_most)


@needs_tensorflow
def test_the_audit_catches_calibrated_dominance_in_raw_units(first_minor_counts_most):
    model = CalibratedLattice(smoothing=0, **QUICK).fit(first_minor_counts_most)

    lattice = model.network.premade.get_layer("tfl_lattice_0")
    assert lattice.monotonic_dominances == [(0, 1)]
    lattice.assert_constraints(eps=1e-4)  # the library's own check is content
    found = violations(model, first_minor_counts_most.X, PAIR)
    assert found["strong"] > 0
    assert found["individual"] == 0


@needs_tensorflow
def test_raw_dominance_holds_on_the_same_labels(dominance_model, first_minor_counts_most):
    X = first_minor_counts_most.X
    assert violations(dominance_model, X, PAIR).sum() == 0
    assert np.ptp(dominance_model.score(X)) > 1


@needs_tensorflow
def test_raw_dominance_ends_with_the_lattices_range(dominance_model):
    found = violations(dominance_model, counts(["major", "minor"], levels=9), PAIR)
    assert found["strong"] > 0
    assert found["individual"] == 0


@needs_tensorflow
def test_raw_dominance_holds_for_decimals_in_opposite_directions_with_missing_values():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"savings": random.uniform(2, 5, 600), "debt": random.uniform(0, 1.7, 600)})
    signal = 4 * X["debt"] - 0.2 * X["savings"] - 3
    X.loc[::9, "debt"] = np.nan
    constraints = Constraints(decreasing=["savings"], strong=[("savings", "debt")])

    model = DominanceLattice(vertices=4, **QUICK).fit(training_on(X, signal, constraints))

    assert violations(model, X, constraints).sum() == 0
    assert np.ptp(model.score(X)) > 0.5


@needs_tensorflow
def test_raw_dominance_crosses_a_constant_link():
    X = counts(["a", "c"]).assign(b=0.0)
    training = training_on(X, 2 * X["c"] - 3, Constraints(strong=[("a", "b", "c")]))
    model = DominanceLattice(**QUICK).fit(training)
    assert violations(model, X, Constraints(strong=[("a", "c")])).sum() == 0
    assert np.ptp(model.score(X)) > 1


@needs_tensorflow
def test_the_plain_ensemble_scores_as_the_librarys_layers_and_learns_xor(quick):
    from mgnam_adapters.methods.lattice.descent import descend
    from mgnam_adapters.methods.lattice.ensemble import Wiring
    from mgnam_adapters.methods.lattice.ensemble_training import Layers, tf
    from mgnam_adapters.shared.descent import Objective

    X = counts(["down", "p", "q"]).assign(zone=pd.Categorical(np.resize(["a", "b", None], 600)))
    signal = 8 * ((X["p"] > 1) ^ (X["q"] > 1)) - X["down"] + 3 * (X["zone"] == "b")
    X.loc[::7, "down"] = np.nan
    training = training_on(X, signal, Constraints(decreasing=["down"]), "regression")
    params = quick("lattice-ensemble", lattices=16, epochs=120, smoothing=0).params
    wiring, objective = Wiring.plan(training, params), Objective.of(training)
    layers, encoded = Layers(wiring, params, 600), np.float32(wiring.encode(X).T)

    descend(layers, [encoded], objective, params, seed=0)

    own = layers.lattices(tf.gather(layers.calibrate(encoded), layers.members, axis=1)).numpy()
    scores = layers.plain(objective.output).score(X)
    assert scores == pytest.approx(objective.output.score(layers.gain * own.sum(1)), abs=1e-4)
    assert np.corrcoef(scores, signal)[0, 1] > 0.95


def test_an_ensemble_uses_every_feature_of_a_wide_table():
    from mgnam_adapters.methods.lattice.ensemble import Wiring

    X = counts([f"x{i}" for i in range(200)], rows=20)
    wiring = Wiring.plan(training_on(X, X["x0"], Constraints()), LatticeEnsemble().params)
    assert set(np.ravel(wiring.lattices)) == set(range(400))


@needs_tensorflow
def test_an_ensemble_is_monotone_far_outside_its_range_and_survives_saving(tmp_path):
    X = counts(["up", "down", "free"])
    signal = 1e4 * (3 * (X["up"] == 1) - X["up"] + 2 * (X["down"] == 2) + X["free"])
    X.loc[::7, "up"] = np.nan
    X["région [a]"] = pd.Categorical(np.resize(["NA", "b", None], len(X)))
    signal += 2e4 * (X["région [a]"] == "b")
    constraints = Constraints(increasing=["up"], decreasing=["down"])
    adapter = MonotoneLattice(lattice_rank=2, rounds=1, **QUICK)

    model = adapter.fit(training_on(X, signal, constraints, "regression"))
    model.save(tmp_path)

    assert len(model.description.layout.lattices) == 2
    for reach in (6, 1e12):
        wide = Constraints(["up"], ["down"], bounds=dict.fromkeys(["up", "down"], (-reach, reach)))
        assert violations(model, X, wide).sum() == 0
    scores = model.score(X)
    learnable = X["free"] + 2 * (X["région [a]"] == "b")
    assert np.corrcoef(scores, learnable)[0, 1] > 0.85
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".json", ".safetensors"]
    assert np.array_equal(adapter.load(tmp_path).score(X), scores)


@needs_tensorflow
def test_a_fit_ignores_earlier_fits_and_is_freed(dominance_model, first_minor_counts_most):
    X = first_minor_counts_most.X
    again = DominanceLattice(**QUICK).fit(replace(first_minor_counts_most, threads=2))
    assert np.array_equal(again.score(X), dominance_model.score(X))

    premade = weakref.ref(again.network.premade)
    del again
    gc.collect()
    assert premade() is None


@needs_tensorflow
def test_a_fresh_process_is_quiet_and_uses_the_threads_given(monkeypatch):
    for variable in ("TF_CPP_MIN_LOG_LEVEL", "TF_ENABLE_ONEDNN_OPTS"):
        monkeypatch.delenv(variable, raising=False)
    code = """
import numpy as np, pandas as pd
from mgnam import Constraints
from mgnam_adapters import Training
from mgnam_adapters.methods.lattice.adapter import MonotoneLattice
adapter = MonotoneLattice(epochs=2)
adapter.warm_up()
adapter.fit(Training(pd.DataFrame({"x": [0., 1.]}), np.array([0., 1.]), Constraints(), threads=3))
import tensorflow as tf
print(tf.config.threading.get_intra_op_parallelism_threads())
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("3\n", "")


@pytest.mark.parametrize("adapter", [DominanceLattice, CalibratedLattice])
def test_a_large_group_is_refused(adapter):
    X = counts([f"late_{i}" for i in range(11)])
    with pytest.raises(Unsupported, match=r"links 11 features.*lattice-pairwise"):
        adapter().fit(training_on(X, X["late_0"], Constraints(strong=[list(X)])))


def test_a_pair_is_never_split_between_lattices():
    X = counts(list("abcdefghijk"))
    layout = layout_of(X, Constraints(strong=[["a", "c", "k"]], weak=[("e", "b")]), "calibrated")

    assert len(layout.lattices) == 6
    assert sorted(layout.dominances) == [(0, 2), (2, 10), (4, 1)]
    for over, under in layout.dominances:
        assert all((over in lattice) == (under in lattice) for lattice in layout.lattices)
    assert np.bincount(np.concatenate(layout.lattices)).tolist() == [2] * 11


@pytest.mark.parametrize(
    ("highs", "step", "sizes"),
    [((4, 4, 4), 1, (5, 5, 5)), ((20, 3), 3, (8, 2)), ((7,) * 5, 3, (4,) * 5), ((0, 0), 1, (2, 2))],
)
def test_a_grid_of_counts_shares_one_whole_step_and_covers_the_domain(highs, step, sizes):
    X = pd.DataFrame({f"x{i}": [0.0, high] for i, high in enumerate(highs)})
    (grid,) = layout_of(X, Constraints(strong=[list(X)]), "raw").inputs

    assert isinstance(grid, Grid)
    assert (grid.step, grid.sizes) == (step, sizes)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"keypoint": 5}, "Did you mean 'keypoints'"),
        ({"keypoints": 1}, "at least 2"),
        ({"steps": 0}, "at least 1"),
        ({"lattice_rank": 30}, "from 1 to 10"),
    ],
)
def test_bad_parameters_are_refused(params, message):
    with pytest.raises(InputError, match=message):
        DominanceLattice(**params)
