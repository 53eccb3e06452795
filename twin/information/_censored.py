"""The censored likelihood of a block of directions, summed over strength.

With z the whitened (echo − template) and u the whitened ones, at strength α

    log likelihood = −½ Σ_heard (z − αu)² + weight × Σ_floor log Φ(z − αu)

The first sum is a parabola, whose top bounds the whole and rules out most blocks part of the way through the band.
The second is smooth and concave: it is evaluated at a few knots, and its tangents say when to stop. Its terms in a
quiet stretch of the band, far from any value that was heard, do not depend on the echo, and come from a table.
"""

import numpy as np

from twin.core.compiling import compiled
from twin.information._lanes import LANES, add_terms, deduct, f32, largest, log_phi
from twin.information._whitening import STRETCH, Whitener

_TAIL = f32(6)  # nats under a direction's own peak, beyond which its strengths add nothing
_BENDING = (
    175.0  # the most that weight × Σ(u × knot spacing)⁴ may be, which keeps Hermite's cubic within about 0.02 nat
)
_CHECK_EVERY = 16  # values
# Rows of scratch space; a knot takes two. As plain ints, numba would compile a function anew for each.
_TOP, _FITTED, _TERMS, _START, _HERE, _NEXT = np.array([0, 1, 2, 3, 5, 7])
SCRATCH_ROWS = 9


@compiled
def quiet_table(blocks: np.ndarray, spread: float, floor: float, hypotheses: np.ndarray) -> np.ndarray:
    """The floor's terms and their slopes where nothing near was heard; (block, hypothesis, stretch, 2, lane)."""
    values, scale = blocks.shape[1], f32(1 / spread)
    table = np.zeros((len(blocks), len(hypotheses), -(-values // STRETCH), 2, LANES), blocks.dtype)
    room = np.empty((1, LANES), blocks.dtype)
    for b, value in np.ndindex(len(blocks), values):
        for lane in range(LANES):
            room[0, lane] = scale * (floor - blocks[b, value, lane])
        for index in range(len(hypotheses)):
            _add_floor_terms(room[0], scale, f32(hypotheses[index]), table[b, index, value // STRETCH])
    return table


@compiled
def knot_stride(ones: np.ndarray, heard: int, near: int, spread: float, weight: float, step: float) -> int:
    """In hypotheses."""
    bending, steepest = (len(ones) - near) / spread**4 + 1e-12, 1 / spread
    for i in range(heard, near):
        bending, steepest = bending + ones[i] ** 4, max(steepest, abs(ones[i]))
    return min(max(int(min((_BENDING / weight / bending) ** 0.25, 0.9 / np.sqrt(weight) / steepest) / step), 1), 12)


@compiled
def fit_heard(
    echo: np.ndarray,
    block: np.ndarray,
    log_prior: np.ndarray,
    whitener: Whitener,
    heard: int,
    rows: np.ndarray,
    scratch: np.ndarray,
    least: np.float32,
) -> bool:
    """Leaves each lane's parabola in `scratch`, unless no top can reach `least`."""
    order, scales, weights, first, last, ones, _ = whitener
    lanes, squares, slopes, curvature = rows.shape[1], scratch[_HERE], scratch[_NEXT], f32(1e-12)
    for lane in range(lanes):
        squares[lane], slopes[lane], scratch[_TOP, lane], scratch[_FITTED, lane] = 0, 0, log_prior[lane], 0
    for i in range(heard):
        value, scale, one = np.uintp(order[i]), scales[i], ones[i]
        level = echo[value]
        for lane in range(lanes):
            rows[i, lane] = scale * (level - block[value, lane])
        deduct(rows, i, weights, first[i], last[i])
        for lane in range(lanes):
            squares[lane] += rows[i, lane] * rows[i, lane]
            slopes[lane] += rows[i, lane] * one
        curvature += one * one
        if (i + 1) % _CHECK_EVERY == 0 or i + 1 == heard:
            possible = False
            for lane in range(lanes):
                fitted = slopes[lane] / curvature
                top = log_prior[lane] - f32(0.5) * (squares[lane] - slopes[lane] * fitted)
                scratch[_TOP, lane], scratch[_FITTED, lane] = top, fitted
                possible |= top > least
            if not possible:
                return False
    return True


@compiled
def sum_censored(
    echo: np.ndarray,
    block: np.ndarray,
    table: np.ndarray,
    weight: float,
    whitener: Whitener,
    counts: tuple[int, int],
    rows: np.ndarray,
    scratch: np.ndarray,
    strengths: np.ndarray,
    stride: int,
    start: int,
    least: np.float32,
    peaks: np.ndarray,
    sums: np.ndarray,
) -> int:
    """After `fit_heard`, adds the terms that reach `least`, walking both ways from the hypothesis `start`.

    Returns about the best hypothesis.
    """
    (order, scales, weights, first, last, ones, _), (heard, near) = whitener, counts
    curvature = f32(1e-12)
    for i in range(heard):
        curvature += ones[i] * ones[i]
    for i in range(heard, near):
        value, scale = np.uintp(order[i]), scales[i]
        level = echo[value]
        for lane in range(rows.shape[1]):
            rows[i, lane] = scale * (level - block[value, lane])
        deduct(rows, i, weights, first[i], last[i])

    _evaluate_knot(rows, table[start], weight, whitener, counts, strengths[start], scratch[_START : _START + 2])
    _add_between(scratch, _START, _START, strengths[start], f32(0), f32(0), curvature, peaks, sums)
    top, winner = largest(peaks), start
    for way in range(-1, 2, 2):
        index, here, end = start, _START, 0 if way < 0 else len(strengths) - 1
        while index != end and _matters_beyond(scratch, here, strengths[index], f32(way), curvature, least, peaks):
            steps, there = min(stride, abs(end - index)), _NEXT if here != _NEXT else _HERE
            knot = index + way * steps
            span = strengths[knot] - strengths[index]
            _evaluate_knot(rows, table[knot], weight, whitener, counts, strengths[knot], scratch[there : there + 2])
            for step in range(1, steps + 1):
                _add_between(scratch, here, there, strengths[index], span, f32(step / steps), curvature, peaks, sums)
            higher = largest(peaks)
            if higher > top:
                top, winner = higher, (index + knot) // 2
            index, here = knot, there
    return winner


@compiled
def _evaluate_knot(
    rows: np.ndarray,
    table: np.ndarray,
    weight: float,
    whitener: Whitener,
    counts: tuple[int, int],
    strength: np.float32,
    knot: np.ndarray,
) -> None:
    """The sum of the floor's terms, and its slope in strength; `knot` has the shape (2, lane)."""
    knot.fill(0)
    for stretch in range(len(table)):
        if whitener.quiet[stretch]:
            for lane in range(knot.shape[1]):
                knot[0, lane] += table[stretch, 0, lane]
                knot[1, lane] += table[stretch, 1, lane]
    for i in range(counts[0], counts[1]):
        _add_floor_terms(rows[i], whitener.ones[i], strength, knot)
    for lane in range(knot.shape[1]):
        knot[0, lane], knot[1, lane] = f32(weight) * knot[0, lane], f32(weight) * knot[1, lane]


@compiled
def _add_floor_terms(room: np.ndarray, one: np.float32, strength: np.float32, knot: np.ndarray) -> None:
    for lane in range(len(room)):
        value, slope = log_phi(room[lane] - strength * one)
        knot[0, lane] += value
        knot[1, lane] -= one * slope


@compiled
def _add_between(
    scratch: np.ndarray,
    here: int,
    there: int,
    strength: np.float32,
    span: np.float32,
    t: np.float32,
    curvature: np.float32,
    peaks: np.ndarray,
    sums: np.ndarray,
) -> None:
    """The term at `strength` + `t` × `span`, with the floor's part by Hermite's cubic between two knots."""
    blend, bend, terms = t * t * (f32(3) - f32(2) * t), span * t * (f32(1) - t), scratch[_TERMS]
    near, near_slope, far, far_slope = scratch[here], scratch[here + 1], scratch[there], scratch[there + 1]
    for lane in range(len(terms)):
        slopes = (f32(1) - t) * near_slope[lane] - t * far_slope[lane]
        terms[lane] = near[lane] + blend * (far[lane] - near[lane]) + bend * slopes
    for lane in range(len(terms)):
        miss = strength + t * span - scratch[_FITTED, lane]
        terms[lane] += scratch[_TOP, lane] - f32(0.5) * curvature * miss * miss
    add_terms(peaks, sums, terms)


@compiled
def _matters_beyond(
    scratch: np.ndarray,
    knot: int,
    strength: np.float32,
    way: np.float32,
    curvature: np.float32,
    least: np.float32,
    peaks: np.ndarray,
) -> bool:
    """Whether the parabola plus the floor's tangent still counts in any lane, further this `way`."""
    matters, values, slopes = False, scratch[knot], scratch[knot + 1]
    for lane in range(len(values)):
        miss, top = strength - scratch[_FITTED, lane], scratch[_TOP, lane]
        rise = max(way * (slopes[lane] - curvature * miss), f32(0))
        bound = top - f32(0.5) * curvature * miss * miss + values[lane] + f32(0.5) * rise * rise / curvature
        matters |= min(bound, top) > max(least, peaks[lane] - _TAIL)
    return matters
