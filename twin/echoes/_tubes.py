"""Multiple reflections: tubes of three rays leave the source in all directions, and are followed from hit to hit.

A tube is halved while it could miss a body, and while the path over its footprint is not linear. One that straddles
an edge or a shadow is cut along it. Neither happens where no ray comes near a specular way to the receiver.
"""

import numpy as np

from twin.core._vectors import Point, centroid, distance, gap_squared, loaded, plus, unit
from twin.core.compiling import compiled
from twin.echoes._footprints import Tube, area_of, directions, land, places
from twin.echoes._hits import Survey, alike, miss_of, sag, trace
from twin.echoes._rays import World

ROOM = 4096  # for rays, and for tubes that wait
_MOST_SAG = 1 / 16  # of a wavelength
_DEEPEST, _CUT_DEPTH = 40, 6  # halvings after the first hit, and how many a cut counts for
_FINEST = 1 / 60  # of a wavelength or a body: rays that set out this close and still part widely straddle a kink
_TUBES_PER_FOOTPRINT = 8  # that there is room for, which bounds the time
_BISECTIONS = 4  # to find where a tube is cut
_SOURCE, _FIRST = np.array([0, 1])  # orders; as plain ints, numba would compile a function anew for each
_FAINT = 0.05  # of its pressure: a tube spread so thin is not worth a second curved surface


@compiled
def follow(world: World, survey: Survey, rays: np.ndarray, out: np.ndarray) -> int:
    """Fills the start of `out` with footprints; −1 if they are too many. `rays` (`ROOM`, hit) is scratch space."""
    waiting, bounces, count = np.empty((ROOM, 6), np.intp), rays.shape[1] - 1, 0
    for ray in range(6):
        axis, sign = ray // 2, 1.0 - 2 * (ray & 1)
        direction = (
            sign * (axis == 0) + 0.0123,
            sign * (axis == 1) + 0.0271,
            sign * (axis == 2) + 0.0419,
        )  # off any symmetry
        trace(world, survey, rays, ray, unit(direction), bounces)
    for octant in range(8):
        _put(waiting, octant, (octant & 1, 2 + (octant >> 1 & 1), 4 + (octant >> 2)), _FIRST, 0, 6)
    pending, followed = 8, 0
    while pending:
        pending, followed = pending - 1, followed + 1
        if followed > _TUBES_PER_FOOTPRINT * len(out):
            return -1
        tube = waiting[pending, 0], waiting[pending, 1], waiting[pending, 2]
        first, depth, used = waiting[pending, 3], waiting[pending, 4], waiting[pending, 5]
        for order in range(first, bounces + 1):
            edge, deep = -1, depth >= _DEEPEST or max(used, pending) > ROOM - 16
            if not deep and _is_whole(survey, rays, tube, order - 1) and rays[tube[0], order - 1].chain:
                edge = _edge_that_could_miss(world, survey, rays, tube, order - 1)
            if edge < 0:
                if not _is_whole(survey, rays, tube, order):
                    if not deep:
                        pending = _cut(world, survey, rays, tube, order, depth, used, waiting, pending)
                    break
                if rays[tube[0], order].chain == 0:
                    break
                if order == 1 or not _is_promising(rays, tube, order):
                    continue
                edge = -1 if deep else _edge_that_sags(survey, rays, tube, order)
            if edge >= 0:
                a, b, c = tube[edge], tube[(edge + 1) % 3], tube[(edge + 2) % 3]
                trace(world, survey, rays, used, unit(plus(_launch(rays, a), _launch(rays, b), 1.0)), bounces)
                _put(waiting, pending, (a, used, c), order, depth + (order > 1), used + 1)
                _put(waiting, pending + 1, (used, b, c), order, depth + (order > 1), used + 1)
                pending += 2
                break
            if count == len(out):
                return -1
            count += land(world, survey, rays, tube, order, out[count])
    return count


@compiled
def _put(waiting: np.ndarray, place: int, tube: Tube, order: int, depth: int, used: int) -> None:
    """`order` is the first hit that is not settled, and `used` the number of rays that must be kept."""
    waiting[place, 0], waiting[place, 1], waiting[place, 2] = tube
    waiting[place, 3], waiting[place, 4], waiting[place, 5] = order, depth, used


@compiled
def _launch(rays: np.ndarray, ray: int) -> Point:
    return loaded(rays[ray, 0].onward)


@compiled
def _is_whole(survey: Survey, rays: np.ndarray, tube: Tube, order: int) -> bool:
    a, b, c = rays[tube[0], order], rays[tube[1], order], rays[tube[2], order]
    return order == 0 or (alike(survey, a, b) and alike(survey, b, c) and alike(survey, c, a))


@compiled
def _greatest(first: float, second: float, third: float) -> tuple[int, float]:
    greatest = max(first, second, third)
    return 0 if first == greatest else 1 if second == greatest else 2, greatest


@compiled
def _longest_edge(a: Point, b: Point, c: Point) -> tuple[int, float]:
    edge, squared = _greatest(gap_squared(a, b), gap_squared(b, c), gap_squared(c, a))
    return edge, np.sqrt(squared)


@compiled
def _spacing(body: np.record, order: int) -> float:
    """Between rays that find every part of a body that matters."""
    return max(min(body.radius / (4 if body.convex else 6 if order else 12), body.width / 3), body.radius / 40)


@compiled
def _edge_that_could_miss(world: World, survey: Survey, rays: np.ndarray, tube: Tube, order: int) -> int:
    """The longest, if the tube that leaves this hit is too wide where it passes some body; or −1."""
    hit, (a, b, c), (da, db, dc) = rays[tube[0], order], places(rays, tube, order), directions(rays, tube, order)
    start = centroid(a, b, c)
    finest = _FINEST * min(survey.shortest, world.bodies[hit.body].width) / hit.length if order else 0.0
    for index in range(len(world.bodies)):
        body = world.bodies[index]
        if index == hit.body and body.convex:
            continue
        gap = distance(start, loaded(body.centre))
        reach = max(gap, body.radius)
        ends = plus(a, da, reach), plus(b, db, reach), plus(c, dc, reach)
        edge, width = _longest_edge(ends[0], ends[1], ends[2])
        if (
            width < _spacing(body, order)
            or distance(_launch(rays, tube[edge]), _launch(rays, tube[(edge + 1) % 3])) < finest
        ):
            continue
        if (
            gap > body.radius
            and distance(centroid(ends[0], ends[1], ends[2]), loaded(body.centre)) > body.radius + 0.7 * width
        ):
            continue
        if hit.curves + (not body.has_flats) < 2:
            return edge
        if area_of(directions(rays, tube, _SOURCE)) * (hit.length + reach) ** 2 > _FAINT**2 * area_of(ends):
            return edge
    return -1


@compiled
def _is_promising(rays: np.ndarray, tube: Tube, order: int) -> bool:
    a, b, c = rays[tube[0], order], rays[tube[1], order], rays[tube[2], order]
    allowed, spread = (
        max(a.allowed, b.allowed, c.allowed),
        _longest_edge(loaded(a.miss), loaded(b.miss), loaded(c.miss))[1],
    )
    return allowed > 0 and min(miss_of(a), miss_of(b), miss_of(c)) < allowed + spread / 2


@compiled
def _edge_that_sags(survey: Survey, rays: np.ndarray, tube: Tube, order: int) -> int:
    a, b, c = rays[tube[0], order], rays[tube[1], order], rays[tube[2], order]
    edge, worst = _greatest(abs(sag(a, b)), abs(sag(b, c)), abs(sag(c, a)))
    apart = distance(_launch(rays, tube[edge]), _launch(rays, tube[(edge + 1) % 3])) * a.length
    return edge if worst > _MOST_SAG * survey.shortest and apart > _FINEST * survey.shortest / 8 else -1


@compiled
def _is_worth_keeping(world: World, rays: np.ndarray, tube: Tube, ray: int, order: int) -> bool:
    """Whether a ray goes on to a specular way home, or its part of the tube could hide a whole body that does."""
    for later in range(max(order, 2), rays.shape[1]):
        if rays[ray, later].chain and miss_of(rays[ray, later]) < rays[ray, later].allowed:
            return True
    a, b, c = directions(rays, tube, _SOURCE)
    width = _longest_edge(a, b, c)[1] * rays[ray, order].length
    finest = width
    for index in range(len(world.bodies)):
        finest = min(finest, 3 * _spacing(world.bodies[index], order))
    return order == 1 and finest < width


@compiled
def _cut(
    world: World,
    survey: Survey,
    rays: np.ndarray,
    tube: Tube,
    order: int,
    depth: int,
    used: int,
    waiting: np.ndarray,
    pending: int,
) -> int:
    """Puts the part around each kind of corner among the `waiting`, and returns how many then are."""
    settled = 0  # a bit for each corner
    for leader in range(3):
        own, members, worth = rays[tube[leader], order], 0, False
        if own.chain == 0 or settled >> leader & 1:
            continue
        for corner in range(leader, 3):
            if alike(survey, own, rays[tube[corner], order]) and not settled >> corner & 1:
                members, worth = (
                    members | 1 << corner,
                    worth or _is_worth_keeping(world, rays, tube, tube[corner], order),
                )
        settled |= members
        if not worth or members == 7:
            continue
        previous = -1
        for step in range(3):
            here, there = (leader + step) % 3, (leader + step + 1) % 3
            inside, next_inside = members >> here & 1, members >> there & 1
            if inside != next_inside:
                ends = (tube[here], tube[there]) if inside else (tube[there], tube[here])
                _find_border(world, survey, rays, ends[0], ends[1], order, used)
                if previous >= 0:
                    _put(waiting, pending, (tube[leader], previous, used), order, depth + _CUT_DEPTH, used + 1)
                    pending += 1
                previous, used = used, used + 1
            if next_inside and there != leader:
                if previous >= 0:
                    _put(waiting, pending, (tube[leader], previous, tube[there]), order, depth + _CUT_DEPTH, used)
                    pending += 1
                previous = tube[there]
    return pending


@compiled
def _find_border(
    world: World, survey: Survey, rays: np.ndarray, inside: int, outside: int, order: int, ray: int
) -> None:
    """Leaves in `ray` the last one between two that is like the first."""
    near, far = _launch(rays, inside), _launch(rays, outside)
    for _ in range(_BISECTIONS):
        middle = unit(plus(near, far, 1.0))
        trace(world, survey, rays, ray, middle, order)
        near, far = (middle, far) if alike(survey, rays[inside, order], rays[ray, order]) else (near, middle)
    trace(world, survey, rays, ray, near, rays.shape[1] - 1)
