"""The pairs that a declared order implies, and which of them need a check of their own.

With a over b and b over c, a is over c: strongly if both links are strong, and otherwise weakly.
Checking the two links shows that only if b can *relay* the step, that is, take it in their place.
A feature cannot if it is constant, has too little room, takes coarser steps, or may be missing.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

Pair = tuple[str, str]  # the more important feature first

# Across a narrower feature than this, one step becomes so many that each could hide its share of
# a gap within the tolerance.
LEAST_SHARE_OF_ROOM = 1 / 4


@dataclass(frozen=True)
class Domain:
    """The values that a check gives a monotone feature."""

    low: float
    high: float
    sign: int = 1
    whole: bool = False  # whole numbers only, bounds included
    interrupted: bool = False  # it may also be missing, or hold a special code

    @property
    def room(self) -> float:
        return self.high - self.low


def takes_whole_steps(a: Domain, b: Domain) -> bool:
    """A pair's steps are whole if either feature's are, unless the other has no room for one."""
    return (a.whole or b.whole) and min(a.room, b.room) >= 1


def linked(names: Iterable[str], links: Iterable[Sequence[str]]) -> list[tuple[str, ...]]:
    """`names`, split into the sets that `links` connect. A lone link keeps its own order."""
    sets = {name: [name] for name in names}
    for link in links:
        first, *others = {id(sets[name]): sets[name] for name in link}.values()
        for other in others:
            first += other
            sets.update(dict.fromkeys(other, first))
    return [tuple(members) for members in {id(each): each for each in sets.values()}.values()]


class Order:
    """Links between features, which come each before those that it dominates."""

    def __init__(self, features: Sequence[str], links: Iterable[Pair]) -> None:
        self.features = features
        self.next_below: dict[str, list[str]] = {name: [] for name in features}
        for greater, lesser in links:
            self.next_below[greater].append(lesser)
        # Sets of features are the bits of an integer, so a chain of thousands takes milliseconds.
        self.bit = {name: 1 << position for position, name in enumerate(features)}
        self.below = dict.fromkeys(features, 0)
        for name in reversed(features):
            for lesser in self.next_below[name]:
                self.below[name] |= self.below[lesser] | self.bit[lesser]

    def dominates(self, greater: str, lesser: str) -> bool:
        return bool(self.below[greater] & self.bit[lesser])


def unrelayed_strong_pairs(
    strong: Order, domains: Mapping[str, Domain], most: int | None
) -> Iterator[Pair]:
    """Each feature with the lesser ones, nearest first, to which nothing relays its steps."""
    widest_below: dict[str, list[Domain]] = {}
    for name in reversed(strong.features):
        lesser = strong.next_below[name]
        widest_below[name] = _widest(d for n in lesser for d in (domains[n], *widest_below[n]))

    def walk(top: str) -> Iterator[Pair]:
        def relayed(between: list[Domain], bottom: Domain) -> bool:
            return any(_relays(domains[top], middle, bottom) for middle in between)

        waiting: deque[tuple[str, list[Domain]]] = deque((n, []) for n in strong.next_below[top])
        reached = set(strong.next_below[top])
        while waiting:
            name, between = waiting.popleft()
            if domains[name].room and not relayed(between, domains[name]):
                yield top, name
            if not domains[name].interrupted:
                between = _widest([*between, domains[name]])
            if not all(relayed(between, bottom) for bottom in widest_below[name]):
                waiting += ((n, between) for n in strong.next_below[name] if n not in reached)
                reached.update(strong.next_below[name])

    for top in strong.features:
        if domains[top].room:
            yield from islice(walk(top), most)


def unrelayed_weak_pairs(
    order: Order, strong: Order, domains: Mapping[str, Domain], additive: bool, most: int | None
) -> Iterator[Pair]:
    """The same for the pairs that are only weak, which need a diagonal.

    A weak link speaks only of rows where its two features are equal, so in general it relays
    nothing. In an additive model it relays the part of the diagonal that its own range covers.
    """
    additive = additive and len({d.whole for d in domains.values() if d.room}) == 1
    span_below: dict[str, tuple[float, float]] = {}
    for name in reversed(order.features):
        lesser = order.next_below[name]
        ends = [end for n in lesser for end in (domains[n].low, domains[n].high, *span_below[n])]
        span_below[name] = (min(ends), max(ends)) if ends else (domains[name].low,) * 2

    def walk(top: str) -> Iterator[Pair]:
        only_weak = order.below[top] & ~strong.below[top]
        waiting = deque((n, domains[top].low, domains[top].high) for n in order.next_below[top])
        reached = set(order.next_below[top])
        while waiting:
            name, low, high = waiting.popleft()  # the part of the diagonal not yet relayed
            own = domains[name]
            if own.sign == domains[top].sign and max(low, own.low) < min(high, own.high):
                if only_weak & order.bit[name]:
                    yield top, name
                if additive and not own.interrupted:
                    low, high = (
                        own.high if own.low <= low else low,
                        own.low if own.high >= high else high,
                    )
            least, greatest = span_below[name]
            if only_weak & order.below[name] and max(low, least) < min(high, greatest):
                waiting += ((n, low, high) for n in order.next_below[name] if n not in reached)
                reached.update(order.next_below[name])

    for top in order.features:
        yield from islice(walk(top), most)


def _relays(top: Domain, middle: Domain, bottom: Domain) -> bool:
    """Whether `middle` can take every least step of the outer pair, from wherever it stands."""
    if middle.room < LEAST_SHARE_OF_ROOM * min(top.room, bottom.room):
        return False
    if takes_whole_steps(top, bottom):
        return middle.room >= (1 if middle.whole else 2)  # up or down
    return not (middle.whole or takes_whole_steps(top, middle) or takes_whole_steps(middle, bottom))


def _widest(domains: Iterable[Domain]) -> list[Domain]:
    """One for each way of stepping. It relays best, and is the hardest to relay to."""
    by_room = sorted((domain for domain in domains if domain.room), key=lambda domain: domain.room)
    return list({(domain.whole, domain.room < 1): domain for domain in by_room}.values())
