"""Four reasons for 20,000 applicants of taiwan, with a saved model."""

from .common import CHECK_ONLY, Benchmark, cpu_ratio, cpu_seconds, saved_model, split

ROWS = 200 if CHECK_ONLY else 20_000


class FourReasons(Benchmark):
    param_names = ("method",)
    params = (["mgnam-adaptive", "lightgbm-pairwise"],)

    def setup(self, method: str) -> None:
        X = split("taiwan")[0].X[:ROWS]
        model = saved_model(method, "taiwan")
        self.reasons = lambda: model.reasons(X, 4, favorable=model.manifest.favorable)
        self.scores = lambda: model.score(X)
        self.reasons()  # compiles

    def track_seconds(self, method: str) -> float:
        return cpu_seconds(self.reasons, 3)

    def track_time_against_scoring(self, method: str) -> float:
        return cpu_ratio(self.reasons, self.scores, rounds=3)

    track_seconds.unit = "seconds"
    track_time_against_scoring.unit = "ratio"
