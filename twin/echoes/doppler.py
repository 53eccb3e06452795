"""Wideband Doppler: an echo from something that moves is the call, played faster or slower."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from twin.core.errors import InputError
from twin.core.geometry import normalised
from twin.echoes.bodies import Body
from twin.echoes.sonar import Aperture, Sonar
from twin.echoes.spectra import Group

_PHASE_STEP = 1.6  # rad that the call gains, from end to end, from one speed of playing to the next
_MOST_SPEEDS = 512
_FASTEST = 0.5  # of the sound speed


def by_speed(group: Group, sonar: Sonar, bodies: Sequence[Body], duration: float) -> Iterator[tuple[float, Group]]:
    """Parts of a group, each with the factor on its frequencies. `duration` is the call's, in s.

    Wavelets are found where everything stands as the call begins, and here move to when that beginning returns.
    """
    channels, factors = [wavelets.copy() for wavelets in group.channels], []
    for wavelets, microphone in zip(channels, sonar.microphones, strict=True):
        sent, met = _closing(wavelets, 0, sonar.emitter, bodies, sonar.medium.speed)
        heard, left = _closing(wavelets, 1, microphone, bodies, sonar.medium.speed)
        factors.append((1 + met) / (1 - sent) * (1 + heard) / (1 - left))
        stretch = (1 + 1 / factors[-1][:, None]) / 2
        wavelets["knots"] *= stretch
        wavelets["slopes"] /= stretch
    low, high = (extreme(np.concatenate(factors)) for extreme in (np.min, np.max))
    steps = 2 * np.pi * duration * sonar.band[1] * (high - low) / _PHASE_STEP
    if steps < 0.1:
        yield (low + high) / 2, replace(group, channels=channels)
        return
    nodes, spacing = np.linspace(low, high, min(int(steps) + 2, _MOST_SPEEDS), retstep=True)
    for node in nodes:
        parts = []
        for wavelets, factor in zip(channels, factors, strict=True):
            shares = 1 - np.abs(factor - node) / spacing
            parts.append(wavelets[shares > 0])
            parts[-1]["slopes"] *= shares[shares > 0, None]
            late = duration / 2 * (1 / factor[shares > 0, None] - 1 / node)  # so that the call's middle is on time
            parts[-1]["knots"] += sonar.medium.speed * late
        if any(map(len, parts)):
            yield node, replace(group, channels=parts)


def _closing(
    wavelets: np.ndarray, end: int, aperture: Aperture, bodies: Sequence[Body], speed: float
) -> tuple[np.ndarray, np.ndarray]:
    """How fast a transducer and the points at its `end` of each path move toward each other, in sound speeds."""
    points, owners = wavelets[("first", "last")[end]].astype(float), wavelets["bodies"][:, end]
    velocities, outward = np.zeros_like(points), normalised(points - aperture.pose.origin)
    for index in np.unique(owners):
        velocities[owners == index] = bodies[index].pose.velocity_at(points[owners == index])
    own, theirs = outward @ aperture.pose.velocity / speed, -np.vecdot(outward, velocities) / speed
    if max(np.abs(own).max(initial=0), np.abs(theirs).max(initial=0)) > _FASTEST:
        raise InputError("Something moves at over half the speed of sound; `velocity` is in m/s, and `spin` in °/s.")
    return own, theirs
