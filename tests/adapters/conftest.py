import pytest

from mgnam_adapters.registry import Recipe

# Small fits, by the first word of a method's name. No guarantee may depend on their size.
QUICK = {
    "xgboost": {"n_estimators": 20, "early_stopping_rounds": 3, "learning_rate": 0.3},
    "lightgbm": {"n_estimators": 20, "early_stopping_rounds": 3, "learning_rate": 0.3},
    "catboost": {"n_estimators": 20, "early_stopping_rounds": 3, "learning_rate": 0.3},
    "scorecard": {"max_n_prebins": 8},
    "ebm": {"outer_bags": 1, "max_rounds": 30, "interactions": 2, "smoothing_rounds": 0},
    "lattice": {"rounds": 1, "epochs": 40, "keypoints": 5},
    "lmn": {"layers": [8], "epochs": 50, "learning_rate": 0.1},
    "xnn": {"max_units": 4, "layers": [6], "epochs": 50, "learning_rate": 0.05},
    **{name: {"max_iter": 15} for name in ("fcnn", "nam", "mnam", "mgnam")},
}


@pytest.fixture(scope="session")
def quick():
    """Creates a built-in method that fits quickly, or skips the test if its extra is absent."""

    def create(name):
        adapter = Recipe.find(name, QUICK.get(name.split("-")[0])).create()
        for library in adapter.libraries:
            if library.version is None:
                pytest.skip(f"needs {library.install_command}")
        return adapter

    return create
