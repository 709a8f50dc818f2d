"""Tables that interpolate, and the bands of main effects."""

import numpy as np
import pytest
from scipy.interpolate import RegularGridInterpolator

from mgnam.model.axes import Category, Number
from mgnam.model.bands import Band
from mgnam.model.surfaces import KnotAxis, SurfaceTerm


def test_a_surface_is_multilinear_between_its_knots_and_flat_beyond():
    random = np.random.default_rng(0)
    knots = {"a": (0, 1, 4), "b": (-2, 3), "c": (0, 0.1, 0.2, 5)}
    grid = random.normal(size=(3, 2, 4))
    axes = tuple(KnotAxis(Number(name), (name,), at, (0,)) for name, at in knots.items())
    columns = {name: random.uniform(-3, 6, 200) for name in knots}
    clipped = [columns[name].clip(at[0], at[-1]) for name, at in knots.items()]
    expected = RegularGridInterpolator(list(knots.values()), grid)(np.transpose(clipped))
    assert SurfaceTerm(tuple(knots), axes, tuple(grid.ravel()))(columns) == pytest.approx(expected)


def test_states_and_levels_have_cells_of_their_own():
    number = KnotAxis(Number("a", codes=(-9,)), ("a",), (0, 2), state_cells=(2, 1))
    category = KnotAxis(Category("kind", 2), ("kind",), (), state_cells=(1, 1, 0, 1))
    term = SurfaceTerm(("a", "kind"), (number, category), (0, 10, 2, 30, 7, 8))
    columns = {"a": np.array([1, 1, np.nan, -9]), "kind": np.array([0, 1, np.nan, 0])}
    assert term(columns).tolist() == [1, 20, 8, 2]


def test_a_band_is_read_like_its_main_effect():
    band = Band(("a",), Number("a"), (0, 2), (0.1, 0.3), (5, 5), (0.7,), (1,))
    assert band({"a": np.array([-1, 1, np.nan])}) == pytest.approx([0.1, 0.2, 0.7])
