"""Which candidates to try, and which to recommend. Only validation rows decide either."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import NormalDist

import numpy as np

from mgnam.fairness.groups import ALPHA
from mgnam.fairness.tradeoff import Tradeoff
from mgnam_bench.datasets.variants import Variant
from mgnam_bench.decisions.select import LEAST_AIR_GAIN

STEPS_TO_PARITY = 8
MOST_STEPS = 10
SMALLEST_STEP = 0.03  # in AIR
USUAL_RESPONSE = 0.08  # the AIR that a log-odds of steering gains, until it is measured
LEAST_RESPONSE = 0.005
LONGEST_STRIDE = 2.0  # in log-odds, or half of the steering so far if that is more
LOSS_EXPLORED = 0.01  # in AUC, or two margins if that is more
# As shares of a limit on the loss: if no step comes near enough, one more candidate is aimed.
NEAR_ENOUGH, AIM = 0.8, 0.9
APPROVAL_TOLERANCE = 0.02

CANDIDATE = "fairer, and within the margin"

Validate = Callable[[Sequence[Variant]], list[Tradeoff | None]]  # None where a fit failed


@dataclass(frozen=True)
class Point:
    variant: Variant
    found: Tradeoff

    @property
    def lowest_air(self) -> float:
        return self.found.lowest_air.value


@dataclass
class Explorer:
    validate: Validate
    base: Tradeoff
    margin: float
    points: list[Point] = field(default_factory=list)
    failed: list[Variant] = field(default_factory=list)

    def explore(self, omissions: Sequence[list[str]]) -> None:
        """Steer the method, leave features out, and steer again from the best omission."""
        if self.base.lowest_air.value > 1 - LEAST_AIR_GAIN:
            return
        self._steer(Point(Variant(), self.base))
        omitted = self._try([Variant(without=features) for features in omissions])
        if best := self.fairest(omitted):
            self._steer(best)

    def loss(self, point: Point) -> float:
        return self.base.auc.value - point.found.auc.value

    def fairest(self, points: Sequence[Point]) -> Point | None:
        """AIR above 1 earns nothing, and then the more accurate wins."""
        eligible = [point for point in points if self.verdict(point) == CANDIDATE]
        return max(eligible, key=lambda p: (min(p.lowest_air, 1), -self.loss(p)), default=None)

    def verdict(self, point: Point) -> str:
        if not self.is_comparable(point):
            return "its tied scores cannot meet the approval rate"
        gain = point.found.lowest_air - self.base.lowest_air
        if not gain.value >= LEAST_AIR_GAIN:
            return "no fairer"
        if self.loss(point) > self.margin:
            return "loses more than the margin"
        if not self.has_disparity or gain.value < _one_sided(ALPHA) * gain.standard_error:
            return "its gain may be chance"
        return CANDIDATE

    def is_comparable(self, point: Point) -> bool:
        return abs(point.found.approval_rate - self.base.approval_rate) <= APPROVAL_TOLERANCE

    @property
    def has_disparity(self) -> bool:
        """Whether some group's AIR is under 1 by more than chance, given how many there are."""
        errors = _one_sided(ALPHA / len(self.base.air))
        return any(air.value + errors * air.standard_error < 1 for air in self.base.air.values())

    def _steer(self, start: Point) -> None:
        """Raise a floor under every group's AIR in steps, until that costs too much."""
        step, path = max((1 - start.lowest_air) / STEPS_TO_PARITY, SMALLEST_STEP), [start]
        most_loss = max(2 * self.margin, LOSS_EXPLORED)
        for _ in range(MOST_STEPS):
            now = path[-1]
            if now.lowest_air > 1 - LEAST_AIR_GAIN or self.loss(now) > most_loss:
                break
            path += self._try([_toward(min(now.lowest_air + step, 1), start, now)])
        for limit in (self.margin, most_loss):
            beyond = next((at for at, point in enumerate(path) if self.loss(point) > limit), 0)
            if beyond and self.loss(path[beyond - 1]) < NEAR_ENOUGH * limit:
                self._try([self._losing(AIM * limit, path[beyond - 1], path[beyond])])

    def _losing(self, loss: float, within: Point, beyond: Point) -> Variant:
        """The loss grows about as the square of the steering, so interpolate its root."""
        roots = np.sqrt(np.maximum([self.loss(within), self.loss(beyond)], 0))
        share = float(np.interp(np.sqrt(loss), roots, [0, 1]))
        near, far = within.variant.steering, beyond.variant.steering
        mixed = {g: (1 - share) * near.get(g, 0) + share * far.get(g, 0) for g in near | far}
        return _steered(within.variant, mixed)

    def _try(self, variants: Sequence[Variant]) -> list[Point]:
        known = {v.name("") for v in (Variant(), *self.failed, *(p.variant for p in self.points))}
        fresh = [variant for variant in variants if variant.name("") not in known]
        outcomes = list(zip(fresh, self.validate(fresh) if fresh else [], strict=True))
        self.failed += [variant for variant, found in outcomes if found is None]
        points = [Point(variant, found) for variant, found in outcomes if found]
        self.points += points
        return points


def _toward(floor: float, start: Point, now: Point) -> Variant:
    """A secant step for each group, which steers it just enough to reach the floor."""
    steering = {}
    for group, air in now.found.air.items():
        strength, response = now.variant.steering.get(group, 0), USUAL_RESPONSE
        if strength:
            response = max((air.value - start.found.air[group].value) / strength, LEAST_RESPONSE)
        longest = max(LONGEST_STRIDE, strength / 2)
        stride = np.clip((floor - air.value) / response, -longest, longest)
        steering[group] = strength + np.nan_to_num(stride)
    return _steered(start.variant, steering)


def _steered(variant: Variant, steering: dict[str, float]) -> Variant:
    rounded = {group: round(float(strength), 2) for group, strength in steering.items()}
    return Variant(without=variant.without, steering={g: s for g, s in rounded.items() if s > 0})


def _one_sided(level: float) -> float:
    return NormalDist().inv_cdf(1 - level)
