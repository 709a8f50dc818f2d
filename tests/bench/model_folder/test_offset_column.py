import numpy as np
import pandas as pd
import pytest

from mgnam import InputError
from mgnam.model.losses import loss_named
from mgnam_bench import fit_model, load_model, run_study

STUDY = """
methods = ["logistic"]
repeats = 1
explain = false
figures = false
[datasets.claims]
path = "claims.csv"
target = "cost"
loss = "tweedie"
tweedie_power = 1.2
offset = "log_tariff"
"""


@pytest.fixture
def claims(tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(400, 2)).round(3), columns=["age", "log_tariff"])
    table["cost"] = random.poisson(5 * np.exp(table["age"] / 4 + table["log_tariff"])) / 5
    monkeypatch.chdir(tmp_path)
    table.to_csv("claims.csv", index=False)
    (tmp_path / "study.toml").write_text(STUDY)
    return table


def test_a_model_folder_adds_the_offset_however_it_is_called(claims, cli):
    fit_model("study.toml", "logistic", "model")
    saved = load_model("model")
    predicted = saved.predict(claims)
    np.testing.assert_allclose(predicted, np.exp(claims["age"] / 4 + claims["log_tariff"]), 0.15)
    assert saved.manifest.objective.tweedie_power == 1.2
    assert saved.predict_one(claims.iloc[3].to_dict()) == pytest.approx(predicted[3])
    cli("predict", "model", "claims.csv", "--out", "scored.csv")
    np.testing.assert_allclose(pd.read_csv("scored.csv")["prediction"], predicted)
    with pytest.raises(InputError, match="log_tariff"):
        saved.predict(claims[["age"]])
    with pytest.raises(InputError, match="missing in row 0"):
        saved.predict(claims.assign(log_tariff=claims["log_tariff"].shift()))


@pytest.mark.slow
def test_a_trial_is_scored_with_the_offset_and_the_power(claims, tmp_path):
    run_study("study.toml", out="results", jobs=1)
    (file,) = tmp_path.rglob("predictions.parquet")
    stored = pd.read_parquet(file)
    y, scores = claims["cost"].to_numpy()[stored["row"]], stored["score"].to_numpy()
    measured = pd.read_csv("results/scores.csv").groupby("metric")["value"].first()
    assert measured["deviance"] == pytest.approx(loss_named("tweedie", 1.2).deviance(y, scores))
    assert measured["d2"] > 0.7
