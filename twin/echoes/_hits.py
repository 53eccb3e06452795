"""Rays that are followed through their reflections. A ray is a row of hits, of which the first is its source."""

from typing import NamedTuple

import numpy as np

from twin.core._vectors import Point, distance, dot, loaded, minus, plus, store, unit
from twin.core.compiling import compiled
from twin.echoes._facets import smoothstep
from twin.echoes._rays import FAR, LIFT, World, cast, surface_at
from twin.echoes._shadows import sound_past

HIT = np.dtype(
    [
        ("place", "f8", 3),
        ("onward", "f8", 3),
        ("normal", "f8", 3),
        ("miss", "f8", 3),  # the gradient along the surface of the whole path to the receiver: 0 where it is specular
        ("allowed", "f8"),  # the miss beyond which neighbouring paths cancel; 0 if the receiver is behind
        ("length", "f8"),
        ("seen", "f8"),  # by the receiver; −1 until that is asked
        ("chain", "i8"),  # stands for the patches met so far; 0 once the ray has left the scene
        ("curves", "i8"),  # how many of them were curved
        ("body", "i8"),
    ]
)
_ALLOWED_MISS = 2.5  # times √(wavelength / radius of curvature), which takes in three Fresnel zones
_FADE = 0.55  # the outer part of that, over which a footprint fades


class Survey(NamedTuple):
    """Rays leave `source` and are meant for `receiver`. `shortest` and `longest` are wavelengths."""

    source: Point
    receiver: Point
    shortest: float
    longest: float


@compiled
def trace(world: World, survey: Survey, rays: np.ndarray, ray: int, direction: Point, bounces: int) -> None:
    before, start, skipped, behind = rays[ray, 0], survey.source, -1, FAR
    store(before.place, start)
    store(before.onward, direction)
    before.length, before.chain, before.curves, before.body = 0, 1, 0, -1
    for order in range(1, rays.shape[1]):
        hit = rays[ray, order]
        hit.chain = 0
        if before.chain and order <= bounces:
            gap, index, triangle, u, v = cast(world, start, direction, FAR, skipped, True)
            if index >= 0:
                body, place = world.bodies[index], plus(start, direction, gap)
                normal, curved, patch, _ = surface_at(world, index, triangle, u, v, place)
                if dot(normal, direction) > 0:
                    normal = -normal[0], -normal[1], -normal[2]
                hit.length, hit.seen = before.length + distance(place, loaded(before.place)), -1
                hit.chain = 2 * (before.chain * 1_000_003 + (index << 25) + patch) + 1
                hit.curves, hit.body = before.curves + curved, index
                home, back = unit(minus(survey.receiver, place)), distance(survey.receiver, place)
                radius = min(body.radius, gap + behind, 2 * hit.length * back / (hit.length + back))
                hit.allowed = allowed_miss(survey.longest, radius) * (dot(home, normal) > 0)
                gradient = minus(direction, home)
                direction = plus(direction, normal, -2 * dot(direction, normal))
                store(hit.place, place)
                store(hit.onward, direction)
                store(hit.normal, normal)
                store(hit.miss, plus(gradient, normal, -dot(gradient, normal)))
                start, skipped, behind = (
                    plus(place, normal, LIFT * body.radius),
                    index if body.convex else -1,
                    body.radius,
                )
        before = hit


@compiled
def alike(survey: Survey, a: np.record, b: np.record) -> bool:
    """Whether two hits came the same way, with no fold between them.

    Across a fold the chord leaves the surface, or runs along the rays.
    """
    if a.chain != b.chain or a.chain == 0:
        return a.chain == b.chain
    chord, normal, onward = minus(loaded(a.place), loaded(b.place)), loaded(a.normal), loaded(a.onward)
    squared, bend = dot(chord, chord), dot(normal, loaded(b.normal))
    rise = dot(chord, plus(normal, loaded(b.normal), 1.0)) / 2
    along = dot(chord, plus(onward, normal, -2 * dot(onward, normal)))
    if squared < (survey.shortest / 20) ** 2:
        return True
    return bend > 0 and rise**2 < 0.1 * squared and (bend > 1 - 1e-6 or along**2 < 0.98 * squared)


@compiled
def is_seen(world: World, survey: Survey, hit: np.record) -> float:
    if hit.seen < 0:
        start = plus(loaded(hit.place), loaded(hit.normal), LIFT * world.bodies[hit.body].radius)
        hit.seen = sound_past(world, start, survey.receiver, hit.body, np.sqrt(survey.shortest * survey.longest))[0]
    return hit.seen


@compiled
def allowed_miss(wavelength: float, radius: float) -> float:
    return _ALLOWED_MISS * np.sqrt(wavelength / radius)


@compiled
def fading(miss: float, allowed: float) -> float:
    return smoothstep((1 - miss / allowed) / _FADE)


@compiled
def miss_of(hit: np.record) -> float:
    return np.sqrt(dot(loaded(hit.miss), loaded(hit.miss)))


@compiled
def sag(a: np.record, b: np.record) -> float:
    """By how much the mean of two whole paths exceeds the one between them."""
    return dot(minus(loaded(a.miss), loaded(b.miss)), minus(loaded(a.place), loaded(b.place))) / 8
