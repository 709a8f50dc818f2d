import pytest

from mgnam_adapters.registry import Recipe

ROUNDS = {"n_estimators": 20, "early_stopping_rounds": 3, "learning_rate": 0.3}
# Small fits, by a method's name or its first word. No guarantee may depend on their size.
QUICK = {
    "xgboost": ROUNDS,
    "lightgbm": ROUNDS,
    "catboost": ROUNDS | {"max_depth": 3, "max_bin": 32},
    "scorecard": {"max_n_prebins": 8},
    "ebm": {"outer_bags": 1, "max_rounds": 30, "interactions": 2, "smoothing_rounds": 0},
    "lattice": {"rounds": 1, "epochs": 40, "keypoints": 5},
    "lattice-ensemble": {"lattices": 6, "epochs": 40, "keypoints": 5},
    "lmn": {"layers": [8], "epochs": 50, "learning_rate": 0.1},
    "smm": {"free_width": 8, "epochs": 50, "learning_rate": 0.1},
    "xnn": {"max_units": 4, "layers": [6], "epochs": 50, "learning_rate": 0.05},
    **{name: {"max_iter": 15} for name in ("fcnn", "nam", "mnam", "mgnam")},
}
# These load a library that takes seconds, or take as long to fit.
SLOW = ("lattice", "lmn", "smm", "xnn", "ebm", "scorecard", "fcnn", "nam", "mnam", "mgnam")


@pytest.hookimpl(tryfirst=True)
def pytest_itemcollected(item):
    """A test is slow for each slow method that it is run with."""
    values = item.callspec.params.values() if hasattr(item, "callspec") else ()
    if "quick" in item.fixturenames and any(str(value).startswith(SLOW) for value in values):
        item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def quick():
    """Creates a built-in method that fits quickly, or skips the test if its extra is absent."""

    def create(name, **params):
        small = QUICK.get(name, QUICK.get(name.split("-")[0], {}))
        adapter = Recipe.find(name, small | params).create()
        for library in adapter.libraries:
            if library.version is None:
                pytest.skip(f"needs {library.install_command}")
        return adapter

    return create
