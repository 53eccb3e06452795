"""Echoes that were reflected more than once.

Rays give all but the last reflection, and Kirchhoff's integral that one. This is not reciprocal, so each path is also
taken backwards, from the microphone, and the two are averaged.
"""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from twin.core._vectors import Point
from twin.core.errors import InputError
from twin.echoes._footprints import FOOTPRINT, radiate
from twin.echoes._hits import HIT, Survey
from twin.echoes._rays import World
from twin.echoes._tubes import ROOM, follow
from twin.echoes._wavelets import WAVELET
from twin.echoes.bodies import Body
from twin.echoes.sonar import Sonar

MOST_FOOTPRINTS = 2**22
_COMPACT = 0.07  # rad, as the nearest body sees it: one set of rays serves transducers this close to their centre


def multiple_echoes(
    sonar: Sonar, world: World, bodies: Sequence[Body], bounces: int, small: np.ndarray
) -> Iterator[tuple[int | None, bool, list[np.ndarray]]]:
    """The wavelets of each channel, in groups.

    Paths by a body marked in `small` come apart, with the narrowest one, and whether they also met another cluster.
    """
    positions, centre = sonar.positions, sonar.positions.mean(axis=0)
    compact = np.linalg.norm(positions - centre, axis=1).max() < _COMPACT * min(body.gaps(centre) for body in bodies)
    emitter, *microphones = map(_point, positions)

    @cache
    def traced(source: Point, receiver: Point) -> tuple[Survey, dict[int, np.ndarray]]:
        survey = Survey(source, receiver, sonar.wavelength, sonar.wavelengths[2])
        footprints = _footprints(world, survey, bounces)
        if not small.any():
            return survey, {-1: footprints} if len(footprints) else {}
        keys = np.where(small[footprints["narrowest"]], 2 * footprints["narrowest"] + footprints["mixed"], -1)
        return survey, {int(key): footprints[keys == key] for key in np.unique(keys)}

    ways = [
        [
            (*traced(*((_point(centre),) * 2 if compact else ends)), *ends, reverse)
            for ends, reverse in (((emitter, microphone), False), ((microphone, emitter), True))
        ]
        for microphone in microphones
    ]
    for key in sorted({key for both in ways for way in both for key in way[1]}):
        channels = []
        for both in ways:
            out, count = np.empty(sum(len(way[1].get(key, ())) for way in both), WAVELET), 0
            for survey, groups, source, receiver, reverse in both:
                if key in groups:
                    radiate(groups[key], survey, source, receiver, reverse, out[count:])
                    count += len(groups[key])
            channels.append(out)
        yield None if key < 0 else key // 2, key < 0 or key % 2 == 1, channels


def _point(position: np.ndarray) -> Point:
    x, y, z = position.tolist()
    return x, y, z


def _footprints(world: World, survey: Survey, bounces: int) -> np.ndarray:
    rays = np.empty((ROOM, bounces + 1), HIT)
    for room in (2**19, MOST_FOOTPRINTS):
        footprints = np.empty(room, FOOTPRINT)
        if (count := follow(world, survey, rays, footprints)) >= 0:
            return footprints[:count]
    raise InputError("This scene has too many multiple reflections; lower `bounces` under [effects].")
