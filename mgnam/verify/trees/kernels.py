"""The compiled loops of the exact search over trees.

A *variable* has a few *states*, such as the stretches between a feature's thresholds, and all
states are numbered in one run. A *box* is a set of states for each variable, on which one tree
falls by a constant from the lower row to the higher. The boxes of a tree are sorted by that fall,
greatest first, and held as bits: `forbids[word, state]` marks the boxes that exclude the state.

The loops share one file, since numba's cache does not notice a change to a helper in another.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe import numbers
from numba.extending import register_jitable

from mgnam.compiling import compiled

leading_zeros: Any = numbers.leading_zeros
trailing_zeros: Any = numbers.trailing_zeros
inner = register_jitable(_nrt=False)  # allocates nothing, so it need not count references

IMPOSSIBLE = 1e200
# A climb shortens this share of its steps at random, down to that share of the longest.
SHORTENED_STEPS, LEAST_STEP_SHARE = 0.8, 0.002
TIE = 1e-30  # a box that excludes a state costs it this much at least, so that ties get settled


class Variables(NamedTuple):
    """The first `ends` variables are, in twos, the small and the big end of a feature's step."""

    starts: np.ndarray  # each variable's first state, and then the number of states
    ends: int
    firsts: np.ndarray  # by state of those variables: the least value in it
    lasts: np.ndarray
    shortest: float  # of the step, which all stepping features share
    longest: float
    whole: bool


class Nodes(NamedTuple):
    test: np.ndarray  # -1 at a leaf
    left: np.ndarray
    right: np.ndarray
    value: np.ndarray
    moved: np.ndarray  # whether a split here or below can tell the two rows apart
    variable: np.ndarray  # by row (lower or higher) and test
    goes_left: np.ndarray  # by row, test and the variable's own state


class Boxes(NamedTuple):
    words: np.ndarray  # each tree's first word, and then the number of words
    falls: np.ndarray  # by box
    reads: np.ndarray  # by box: the variables that it restricts, then -1
    forbids: np.ndarray


class Stack(NamedTuple):
    """The parts of the space that remain to be searched."""

    states: np.ndarray  # by part: which states are left
    live: np.ndarray  # which boxes meet them
    changed: np.ndarray  # the variables that have lost states since `live` was made
    bounds: np.ndarray


@inner
def _step_range(variables: Variables, spans: np.ndarray) -> tuple[float, float]:
    """The shortest and longest step between ends that lie within these `spans`."""
    shortest, longest = variables.shortest, variables.longest
    for small in range(0, variables.ends, 2):
        shortest = max(shortest, spans[small + 1, 0] - spans[small, 1])
        longest = min(longest, spans[small + 1, 1] - spans[small, 0])
    return (np.ceil(shortest), np.floor(longest)) if variables.whole else (shortest, longest)


@inner
def _span(variables: Variables, end: int, own: np.ndarray, spans: np.ndarray) -> None:
    start = variables.starts[end]
    spans[end, 0], spans[end, 1] = np.inf, -np.inf
    for state in range(variables.starts[end + 1] - start):
        if own[state]:
            spans[end, 0] = min(spans[end, 0], variables.firsts[start + state])
            spans[end, 1] = variables.lasts[start + state]


@compiled
def climb(
    roots: np.ndarray, nodes: Nodes, variables: Variables, draws: np.ndarray, point: np.ndarray
) -> float:
    """Change one variable at random for each row of `draws`, and keep what does not lose.

    The first rows choose the start. The best fall is returned, with its states in `point`.
    """
    starts, count, best = variables.starts, len(point), -np.inf
    tried, spans = np.zeros(count, np.int64), np.empty((4, 2))
    step = tried_step = variables.shortest
    for turn in range(len(draws)):
        variable = turn if turn < count else int(draws[turn, 0] * count)
        tried[variable] = starts[variable] + int(
            draws[turn, 1] * (starts[variable + 1] - starts[variable])
        )
        if variable < variables.ends and variable % 2:  # a big end stands for the step's length
            tried_step = variables.longest
            if draws[turn, 3] < SHORTENED_STEPS:
                tried_step *= LEAST_STEP_SHARE ** (draws[turn, 2] ** 2)
            tried_step = np.ceil(tried_step) if variables.whole else tried_step
        if turn < count - 1:
            continue
        fall = (
            _fall(roots, nodes, starts, tried)
            if _stepped(variables, tried, tried_step, spans)
            else -np.inf
        )
        if fall >= best:
            best, step = fall, tried_step
            for at in range(count):
                point[at] = tried[at]
        tried[variable], tried_step = point[variable], step
    return best


@inner
def _stepped(variables: Variables, point: np.ndarray, step: float, spans: np.ndarray) -> bool:
    """Put each big end this step beyond its small one, or as far as it goes. Can they all step?"""
    for small in range(0, variables.ends, 2):
        big, last = variables.starts[small + 1], variables.starts[small + 2] - 1
        while big < last and variables.lasts[big] < variables.lasts[point[small]] + step:
            big += 1
        point[small + 1] = big
    for end in range(variables.ends):
        spans[end, 0], spans[end, 1] = variables.firsts[point[end]], variables.lasts[point[end]]
    shortest, longest = _step_range(variables, spans)
    return shortest <= longest


@inner
def _fall(roots: np.ndarray, nodes: Nodes, starts: np.ndarray, point: np.ndarray) -> float:
    fall = 0.0
    for root in roots:
        low, high = root, root
        while nodes.test[low] >= 0 and (low != high or nodes.moved[low]):
            together = low == high
            low = _next(nodes, starts, point, low, 0)
            high = _next(nodes, starts, point, high, 1) if together else high
        while nodes.test[high] >= 0 and low != high:
            high = _next(nodes, starts, point, high, 1)
        fall += nodes.value[low] - nodes.value[high]
    return fall


@inner
def _next(nodes: Nodes, starts: np.ndarray, point: np.ndarray, node: int, row: int) -> int:
    test = nodes.test[node]
    variable = nodes.variable[row, test]
    to_left = nodes.goes_left[row, test, point[variable] - starts[variable]]
    return nodes.left[node] if to_left else nodes.right[node]


@compiled
def walk(
    root: int,
    depth: int,
    nodes: Nodes,
    variables: Variables,
    falls: np.ndarray,
    places: np.ndarray,
    boxes: Boxes,
) -> int:
    """Send both rows down a tree in every way that they can go, and count the boxes.

    Their falls go into `falls`, and -1 is returned if that is too short. Given the `places` of the
    boxes in that order, this writes them into `boxes` as well.
    """
    starts = variables.starts
    # The states left to a variable after each turn of the path. Row 0 holds them all.
    kept = np.ones((2 * depth + 2, nodes.goes_left.shape[2]), np.bool_)
    turned = np.full(2 * depth + 2, -1)
    # Each entry: the node of each row, the turn's number, which row turns, and whether left.
    pending = np.zeros((2 * depth + 4, 5), np.int64)
    pending[0, 0] = pending[0, 1] = root
    spans = np.empty((4, 2))
    waiting, count = 1, 0
    while waiting:
        waiting -= 1
        low, high, turn = pending[waiting, 0], pending[waiting, 1], pending[waiting, 2]
        row, to_left = pending[waiting, 3], pending[waiting, 4] == 1
        if turn:
            node = high if row else low
            variable = turned[turn] = nodes.variable[row, nodes.test[node]]
            before, lefts = (
                kept[_last(turned, turn - 1, variable)],
                nodes.goes_left[row, nodes.test[node]],
            )
            after, possible = kept[turn], False
            for state in range(starts[variable + 1] - starts[variable]):
                after[state] = before[state] & (lefts[state] == to_left)
                possible |= after[state]
            if possible and variable < variables.ends:
                possible = _can_step(variables, kept, turned, turn, spans)
            if not possible:
                continue
            node = nodes.left[node] if to_left else nodes.right[node]
            low, high = (low, node) if row else (node, high)
        if (low != high or nodes.moved[low]) and max(nodes.test[low], nodes.test[high]) >= 0:
            # The rows take turns, so that they stay together for as long as they agree.
            row = 1 if nodes.test[low] < 0 or (turn % 2 and nodes.test[high] >= 0) else 0
            for side in range(2):
                entry = pending[waiting + side]
                entry[0], entry[1], entry[2], entry[3], entry[4] = low, high, turn + 1, row, side
            waiting += 2
        elif count == len(falls):
            return -1
        else:
            falls[count] = nodes.value[low] - nodes.value[high]
            if len(places):
                _write(boxes, places[count], starts, kept, turned, turn)
            count += 1
    return count


@inner
def _can_step(
    variables: Variables, kept: np.ndarray, turned: np.ndarray, turn: int, spans: np.ndarray
) -> bool:
    for end in range(variables.ends):
        _span(variables, end, kept[_last(turned, turn, end)], spans)
    shortest, longest = _step_range(variables, spans)
    return shortest <= longest


@inner
def _last(turned: np.ndarray, turn: int, variable: int) -> int:
    while turn and turned[turn] != variable:
        turn -= 1
    return turn


@inner
def _write(
    boxes: Boxes, box: int, starts: np.ndarray, kept: np.ndarray, turned: np.ndarray, turns: int
) -> None:
    word, shift, read = boxes.forbids[box >> 6], np.uint64(box & 63), 0
    for turn in range(1, turns + 1):
        variable = turned[turn]
        if _last(turned, turns, variable) == turn:
            boxes.reads[box, read] = variable
            read += 1
            own, allowed = word[starts[variable] : starts[variable + 1]], kept[turn]
            for state in range(len(own)):
                own[state] |= np.uint64(not allowed[state]) << shift


@compiled
def descend(
    boxes: Boxes,
    variables: Variables,
    stack: Stack,
    size: int,
    best: float,
    point: np.ndarray,
    work: int,
) -> tuple[int, float, int]:
    """Search depth first for states with a fall above `best`, and put them in `point`.

    It pauses after so much `work`, or on a find, and returns the stack's size, the best fall
    and the parts examined. No part falls by more than its trees' best boxes.
    """
    starts, count = variables.starts, len(variables.starts) - 1
    left = np.empty(starts[-1], np.int64)  # the states that are left, by variable
    first = np.zeros(count + 1, np.int64)  # where each variable's begin in `left`
    # What the bound loses if a variable keeps only: this state, those up to it, those from it on.
    losses = np.empty((4, starts[-1]))
    spans, parts, done = np.empty((4, 2)), 0, 0
    while size and done < work and size < len(stack.bounds):
        size -= 1
        states, live, changed = stack.states[size], stack.live[size], stack.changed[size]
        if stack.bounds[size] <= best or not _reachable(variables, states, changed, spans):
            continue
        parts += 1
        _narrow(boxes, starts, states, live, changed, left, first)
        bound, effort = _bound(boxes, live, left, first, losses)
        done += effort
        if bound <= best:
            continue
        stack.bounds[size] = bound
        size += 1
        if _drop_hopeless(states, changed, left, first, losses[0], bound - best):
            continue
        variable, cut, before, after = _best_cut(variables.ends, first, losses, bound - best)
        if variable < 0:
            for variable in range(count):
                point[variable] = left[first[variable]]
            return size - 1, bound, parts
        changed[variable] = True
        _copy(stack, size)
        # The more promising half goes on top.
        early, late = (size, size - 1) if before < after else (size - 1, size)
        stack.bounds[early], stack.bounds[late] = bound - before, bound - after
        for at in range(first[variable], first[variable + 1]):
            stack.states[late if at <= cut else early, left[at]] = False
        size += 1
    return size, best, parts


@inner
def _drop_hopeless(
    states: np.ndarray,
    changed: np.ndarray,
    left: np.ndarray,
    first: np.ndarray,
    alone: np.ndarray,
    room: float,
) -> bool:
    dropped = False
    for variable in range(len(changed)):
        for at in range(first[variable], first[variable + 1]):
            if alone[at] >= room:
                states[left[at]] = False
                changed[variable] = dropped = True
    return dropped


@inner
def _copy(stack: Stack, to: int) -> None:
    for at in range(stack.states.shape[1]):
        stack.states[to, at] = stack.states[to - 1, at]
    for at in range(stack.live.shape[1]):
        stack.live[to, at] = stack.live[to - 1, at]
    for at in range(stack.changed.shape[1]):
        stack.changed[to, at] = stack.changed[to - 1, at]


@inner
def _reachable(
    variables: Variables, states: np.ndarray, changed: np.ndarray, spans: np.ndarray
) -> bool:
    """Drop the states of the steps' ends that no step can join, and say if any are left."""
    starts = variables.starts
    for end in range(variables.ends):
        _span(variables, end, states[starts[end] :], spans)
    for end in range(variables.ends):
        for state in range(starts[end], starts[end + 1]):
            if states[state]:
                spans[end, 0], spans[end, 1] = variables.firsts[state], variables.lasts[state]
                shortest, longest = _step_range(variables, spans)
                if shortest > longest:
                    states[state], changed[end] = False, True
        _span(variables, end, states[starts[end] :], spans)
        if spans[end, 0] > spans[end, 1]:
            return False
    return True


@inner
def _narrow(
    boxes: Boxes,
    starts: np.ndarray,
    states: np.ndarray,
    live: np.ndarray,
    changed: np.ndarray,
    left: np.ndarray,
    first: np.ndarray,
) -> None:
    """List the states that are left, and drop the boxes that exclude all of a variable's."""
    for variable in range(len(changed)):
        begin = end = first[variable]
        for state in range(starts[variable], starts[variable + 1]):
            left[end] = state
            end += states[state]
        first[variable + 1] = end
        if changed[variable]:
            changed[variable] = False
            for word in range(len(live)):
                dead, at = live[word], begin
                while dead and at < end:
                    dead &= boxes.forbids[word, left[at]]
                    at += 1
                live[word] ^= dead


@inner
def _bound(
    boxes: Boxes, live: np.ndarray, left: np.ndarray, first: np.ndarray, losses: np.ndarray
) -> tuple[float, int]:
    """The sum of each tree's best live box, with the `losses`; and the effort that this took."""
    falls = boxes.falls
    alone, up_to, from_on, own = losses[0], losses[1], losses[2], losses[3]
    for at in range(first[-1]):
        alone[at] = up_to[at] = from_on[at] = 0.0
    bound, effort = 0.0, len(live) + len(left)
    for tree in range(len(boxes.words) - 1):
        top, bottom = boxes.words[tree], boxes.words[tree + 1] - 1
        while top <= bottom and not live[top]:
            top += 1
        if top > bottom:
            return -IMPOSSIBLE, effort
        while not live[bottom]:
            bottom -= 1
        box = 64 * top + np.int64(trailing_zeros(live[top]))
        bound += falls[box]
        if falls[box] == falls[64 * bottom + 63 - np.int64(leading_zeros(live[bottom]))]:
            continue
        for variable in boxes.reads[box]:
            begin, end = first[variable], first[variable + 1]
            if variable < 0 or end - begin < 2:
                continue
            effort += (end - begin) * (1 + bottom - top)
            for at in range(begin, end):
                own[at] = _loss(boxes, live, box, bottom, left[at])
                alone[at] += own[at]
            _add_least(own, up_to, begin, end, 1)
            _add_least(own, from_on, end - 1, begin - 1, -1)
    return bound, effort


@inner
def _loss(boxes: Boxes, live: np.ndarray, best: int, last_word: int, state: int) -> float:
    """How much less than its `best` box a tree can fall in this state."""
    for word in range(best >> 6, last_word + 1):
        allowed = live[word] & ~boxes.forbids[word, state]
        if allowed:
            box = 64 * word + np.int64(trailing_zeros(allowed))
            return boxes.falls[best] - boxes.falls[box] + TIE * (box != best)
    return IMPOSSIBLE


@inner
def _add_least(own: np.ndarray, total: np.ndarray, begin: int, end: int, way: int) -> None:
    least = IMPOSSIBLE
    while begin != end and own[begin]:
        least = min(least, own[begin])
        total[begin] += least
        begin += way


@inner
def _best_cut(
    ends: int, first: np.ndarray, losses: np.ndarray, room: float
) -> tuple[int, int, float, float]:
    """The variable and place to cut at which both halves lose most, with what each loses.

    The variable is -1 where the best boxes agree and the steps' ends are settled.
    """
    alone, up_to, from_on = losses[0], losses[1], losses[2]
    found, best_score = (-1, 0, 0.0, 0.0), 0.0
    for variable in range(len(first) - 1):
        begin, end = first[variable], first[variable + 1]
        least, most = IMPOSSIBLE, 0.0
        for at in range(end - 1, begin - 1, -1):
            least, most = min(least, alone[at]), max(most, alone[at])
            from_on[at] = max(from_on[at], least)
        least = IMPOSSIBLE
        for at in range(begin, end - 1 if most or variable < ends else begin):
            least = min(least, alone[at])
            before, after = max(up_to[at], least), from_on[at + 1]
            # The product rule of strong branching; its other terms only break ties.
            own = before * after + 1e-3 * room * (before + after) + TIE * (TIE + most)
            if own > best_score:
                found, best_score = (variable, at, before, after), own
    return found
