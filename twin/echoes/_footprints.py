"""Where a tube of three rays lands for the last time, and Kirchhoff's integral over that footprint."""

import numpy as np

from twin.core._vectors import (
    Point,
    area_vector,
    centroid,
    cross,
    distance,
    dot,
    gap_squared,
    loaded,
    minus,
    plus,
    point,
    store,
    unit,
)
from twin.core.compiling import compiled, inlined
from twin.echoes._hits import Survey, fading, is_seen, miss_of, sag
from twin.echoes._rays import World
from twin.echoes._wavelets import set_triangle

FOOTPRINT = np.dtype(
    [
        ("first", "f8", (3, 3)),
        ("last", "f8", (3, 3)),
        ("between", "f8", 3),  # the path of each ray from its first hit to its last
        ("normal", "f8", 3),
        ("cosine", "f8"),
        ("strength", "f8"),  # incident pressure × area
        ("lever", "f8"),  # how far the first hit moves for each radian that the source does
        ("bodies", "i2", 2),
        ("narrowest", "i2"),  # of the bodies on the way
        ("mixed", "?"),  # whether they belong to more than one cluster
        ("quadrature", "?"),
    ]
)
Tube = tuple[int, int, int]


@inlined
def places(rays: np.ndarray, tube: Tube, order: int) -> tuple[Point, Point, Point]:
    return loaded(rays[tube[0], order].place), loaded(rays[tube[1], order].place), loaded(rays[tube[2], order].place)


@inlined
def directions(rays: np.ndarray, tube: Tube, order: int) -> tuple[Point, Point, Point]:
    return loaded(rays[tube[0], order].onward), loaded(rays[tube[1], order].onward), loaded(rays[tube[2], order].onward)


@compiled
def area_of(corners: tuple[Point, Point, Point]) -> float:
    vector = area_vector(corners[0], corners[1], corners[2])
    return np.sqrt(dot(vector, vector))


@compiled
def land(world: World, survey: Survey, rays: np.ndarray, tube: Tube, order: int, out: np.record) -> bool:
    """Fills `out`, if the tube sends anything to the receiver from its hit of this `order`."""
    a, b, c = rays[tube[0], order], rays[tube[1], order], rays[tube[2], order]
    share = 0.0
    for hit in (a, b, c):
        if miss_of(hit) < hit.allowed:
            share += fading(miss_of(hit), hit.allowed) * is_seen(world, survey, hit) / 3
    if share == 0:
        return False
    out.bodies[0], out.bodies[1], out.narrowest, out.mixed, turns = rays[tube[0], 1].body, a.body, a.body, False, 0
    for step in range(1, order + 1):
        index = rays[tube[0], step].body
        share *= world.bodies[index].reflection
        out.mixed |= world.bodies[index].cluster != world.bodies[a.body].cluster
        if world.bodies[index].width < world.bodies[out.narrowest].width:
            out.narrowest = index
        if step < order:
            turns += _caustics(places(rays, tube, step), places(rays, tube, step + 1))
    first, last, incoming = places(rays, tube, 1), places(rays, tube, order), directions(rays, tube, order - 1)
    normal = unit(centroid(loaded(a.normal), loaded(b.normal), loaded(c.normal)))
    cosine = max(-dot(normal, unit(centroid(incoming[0], incoming[1], incoming[2]))), 0.05)
    solid_angle, area, excess = (
        area_of(directions(rays, tube, 0)),
        area_of(last),
        (sag(a, b) + sag(b, c) + sag(c, a)) / 3,
    )
    for corner in range(3):
        out.between[corner] = rays[tube[corner], order].length - rays[tube[corner], 1].length - excess
        for axis in range(3):
            out.first[corner, axis], out.last[corner, axis] = first[corner][axis], last[corner][axis]
    store(out.normal, normal)
    out.cosine, out.quadrature = cosine, turns & 1 == 1
    out.strength = (1 - (turns & 2)) * share * np.sqrt(solid_angle * area / cosine)
    out.lever = out.between[0] * min(rays[tube[0], 1].length * np.sqrt(solid_angle / (area * cosine + 1e-300)), 1.0)
    return True


@compiled
def radiate(
    footprints: np.ndarray, survey: Survey, source: Point, receiver: Point, reverse: bool, out: np.ndarray
) -> None:
    """A wavelet of half strength from each footprint, for a `source` at or near the survey's.

    By Fermat's principle the hits may stay where they are, but for a term of second order. If `reverse`, the source is
    the microphone.
    """
    for i in range(len(footprints)):
        print_, wavelet = footprints[i], out[i]
        first = centroid(point(print_.first, 0), point(print_.first, 1), point(print_.first, 2))
        last = centroid(point(print_.last, 0), point(print_.last, 1), point(print_.last, 2))
        slip = 0.5 * print_.lever * gap_squared(unit(minus(source, first)), unit(minus(survey.source, first)))
        paths = (
            _path(print_, 0, source, receiver),
            _path(print_, 1, source, receiver),
            _path(print_, 2, source, receiver),
        )
        back = distance(receiver, last)
        obliquity = print_.cosine + dot(loaded(print_.normal), minus(receiver, last)) / back
        strength = 0.5 * print_.strength * obliquity / back
        set_triangle(wavelet, paths[0] - slip, paths[1] - slip, paths[2] - slip, strength, survey.shortest)
        store(wavelet.first, last if reverse else first)
        store(wavelet.last, first if reverse else last)
        wavelet.bodies[0], wavelet.bodies[1] = print_.bodies[int(reverse)], print_.bodies[1 - reverse]
        wavelet.quadrature = print_.quadrature


@compiled
def _path(footprint: np.record, corner: int, source: Point, receiver: Point) -> float:
    ends = distance(source, point(footprint.first, corner)) + distance(receiver, point(footprint.last, corner))
    return ends + footprint.between[corner]


@compiled
def _caustics(start: tuple[Point, Point, Point], end: tuple[Point, Point, Point]) -> int:
    """How often the cross-section, a parabola along the way, passes through 0. Each time adds a quarter turn."""
    axis = minus(centroid(end[0], end[1], end[2]), centroid(start[0], start[1], start[2]))
    u, v = minus(start[1], start[0]), minus(start[2], start[0])
    du, dv = minus(minus(end[1], end[0]), u), minus(minus(end[2], end[0]), v)
    before, slope, bend = (
        dot(cross(u, v), axis),
        dot(plus(cross(u, dv), cross(du, v), 1.0), axis),
        dot(cross(du, dv), axis),
    )
    if before * (before + slope + bend) < 0:
        return 1
    return 2 if bend * before > 0 and 0 < -slope / (2 * bend) < 1 and slope**2 > 3.5 * bend * before else 0
