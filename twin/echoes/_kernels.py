"""Compiled loops of the echo engine: arrays and scalars only."""

import numpy as np

from twin.core._splines import ORDER, spline_weights
from twin.core._vectors import Point, corner, cross, distance, dot, gap_squared, minus, point, scaled
from twin.core.compiling import compiled, inlined

_NARROWEST = 0.01  # bins: corners that arrive closer together are moved this far apart
_DEEPEST_BISECTION = 128


@inlined
def _corners(facets: np.ndarray, i: int) -> tuple[Point, Point, Point]:
    return corner(facets, i, 0), corner(facets, i, 1), corner(facets, i, 2)


@inlined
def _store(facets: np.ndarray, i: int, a: Point, b: Point, c: Point) -> None:
    for axis in range(3):
        facets[i, 0, axis], facets[i, 1, axis], facets[i, 2, axis] = a[axis], b[axis], c[axis]


@compiled
def _centroid(a: Point, b: Point, c: Point) -> Point:
    return (a[0] + b[0] + c[0]) / 3, (a[1] + b[1] + c[1]) / 3, (a[2] + b[2] + c[2]) / 3


@compiled
def _area_vector(a: Point, b: Point, c: Point) -> Point:
    return scaled(cross(minus(b, a), minus(c, a)), 0.5)


@compiled
def crossing_unit_cube(starts: np.ndarray, end: np.ndarray, parallel: bool) -> np.ndarray:
    """Indices of the segments that touch the unit cube about the origin. If `parallel`, `end` is their common step."""
    crossing = np.empty(len(starts), np.bool_)
    for i in range(len(starts)):
        enter, leave = 0.0, 1.0
        for axis in range(3):
            step = end[axis] if parallel else end[axis] - starts[i, axis]
            step = np.copysign(max(abs(step), 1e-30), step)
            low, high = (-0.51 - starts[i, axis]) / step, (0.51 - starts[i, axis]) / step
            enter, leave = max(enter, min(low, high)), min(leave, max(low, high))
        crossing[i] = enter <= leave
    return np.flatnonzero(crossing)


@compiled
def lit_facets(
    vertices: np.ndarray, faces: np.ndarray, transducers: np.ndarray, size: float, two_sided: bool, out: np.ndarray
) -> int:
    """Bisect the faces turned toward `transducers[0]` until edge² ≤ `size` × distance to the nearest transducer.

    Fills `out` (facet, corner, 3) and returns the number of facets, or −1 as soon as they do not fit.
    """
    count = 0
    pending = np.empty((_DEEPEST_BISECTION, 3, 3))
    for i in range(len(faces)):
        a, b, c = point(vertices, faces[i, 0]), point(vertices, faces[i, 1]), point(vertices, faces[i, 2])
        facing = dot(_area_vector(a, b, c), minus(point(transducers, 0), a))
        if facing == 0 or (facing < 0 and not two_sided):
            continue
        if facing < 0:
            b, c = c, b
        depth = 0
        while True:
            for _ in range(2):
                if gap_squared(a, b) < max(gap_squared(b, c), gap_squared(c, a)):
                    a, b, c = b, c, a
            centre, nearest_squared = _centroid(a, b, c), 1e300
            for j in range(len(transducers)):
                nearest_squared = min(nearest_squared, gap_squared(centre, point(transducers, j)))
            if gap_squared(a, b) ** 2 > size**2 * max(nearest_squared, size**2) and depth < len(pending):
                middle = (a[0] + b[0]) / 2, (a[1] + b[1]) / 2, (a[2] + b[2]) / 2
                _store(pending, depth, middle, b, c)
                b, depth = middle, depth + 1
                continue
            if count == len(out):
                return -1
            _store(out, count, a, b, c)
            count += 1
            if depth == 0:
                break
            depth -= 1
            a, b, c = _corners(pending, depth)
    return count


@compiled
def lifted_centroids(facets: np.ndarray, height: float) -> np.ndarray:
    """Each facet's centroid, raised by `height` so that a ray from it does not meet the facet itself."""
    points = np.empty((len(facets), 3))
    for i in range(len(facets)):
        a, b, c = _corners(facets, i)
        centre, area = _centroid(a, b, c), _area_vector(a, b, c)
        lift = height / max(np.sqrt(dot(area, area)), 1e-300)
        for axis in range(3):
            points[i, axis] = centre[axis] + lift * area[axis]
    return points


@inlined
def _spread(out: np.ndarray, term: int, at: float, amount: complex) -> None:
    node = int(at)
    taps = spline_weights(at - node)
    for tap in range(ORDER):
        out[term, np.uint64(node - 2 + tap)] += amount * taps[tap]


@compiled
def path_response(
    facets: np.ndarray,
    weights: np.ndarray,
    emitter: np.ndarray,
    microphone: np.ndarray,
    shortest: float,
    step: float,
    out: np.ndarray,
) -> None:
    """Sum weight × (cos θ₁ + cos θ₂) dS / (r₁ r₂) into `out` (term, bin), by path length r₁ + r₂.

    Bin i stands for the path `shortest + i × step`. Over a facet the path is linear, so its response is a triangle,
    whose second derivative is three impulses. These are spread with a B-spline and summed twice, which leaves
    the triangles smoothed by a cubic B-spline, and one bin early.
    """
    source, receiver = (emitter[0], emitter[1], emitter[2]), (microphone[0], microphone[1], microphone[2])
    for i in range(len(facets)):
        a, b, c = _corners(facets, i)
        centre, area = _centroid(a, b, c), _area_vector(a, b, c)
        outward, back = distance(source, centre), distance(receiver, centre)
        seen = dot(area, minus(receiver, centre)) / back
        if seen <= 0:
            continue
        strength = (dot(area, minus(source, centre)) / outward + seen) / (outward * back)
        pa = distance(source, a) + distance(receiver, a)
        pb = distance(source, b) + distance(receiver, b)
        pc = distance(source, c) + distance(receiver, c)
        # The path is convex, so its corners overstate its mean; this is the excess for a quadratic.
        offset = shortest + 0.75 * ((pa + pb + pc) / 3 - outward - back)
        first, last = min(pa, pb, pc), max(pa, pb, pc)
        peak = (pa + pb + pc - first - last - offset) / step
        rise = max(peak - (first - offset) / step, _NARROWEST)
        fall = max((last - offset) / step - peak, _NARROWEST)
        height = 2 * strength / (rise + fall)
        for term in range(len(out)):
            up, down = weights[i, term] * height / rise, weights[i, term] * height / fall
            _spread(out, term, peak - rise, up)
            _spread(out, term, peak, -up - down)
            _spread(out, term, peak + fall, down)
    for term in range(len(out)):
        out[term] = np.cumsum(np.cumsum(out[term]))
