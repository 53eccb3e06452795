"""The Kirchhoff integral over what both the emitter and a microphone see of each body:

    transfer = ik / 4π ∫ gain × (cos θ₁ + cos θ₂) exp(−(ik + α)(r₁ + r₂)) / (r₁ r₂) dS

It is summed by path length and transformed once, so the cost follows the facets, not facets × frequencies.
Edge waves and further bounces are neglected, and objects must be larger than a wavelength.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft

from twin.core.errors import InputError
from twin.echoes import _kernels
from twin.echoes.bodies import Body
from twin.echoes.sonar import Sonar

MOST_FACETS = 2**24  # for one body
_FACET_SIZE = 1 / 8  # of √(wavelength × range), over which the path is nearly linear
_BINS_PER_WAVELENGTH = 10
_ABSORPTION_STEP = 0.1  # Np between the path lengths at which absorption is exact
_MARGIN = 8  # bins on both sides of a response, for the spline's taps


@dataclass(frozen=True)
class Spectrum:
    """Frequencies, in Hz. If `period` is set they are the first bins of a Fourier transform that many seconds long."""

    frequencies: np.ndarray
    period: float | None = None

    def bin_rate(self, highest: float) -> float:
        """A rate for the path response that keeps aliasing small up to `highest`, and suits `transform`."""
        rate = max(_BINS_PER_WAVELENGTH * highest, 3 * self.frequencies[-1])
        return rate if self.period is None else fft.next_fast_len(int(rate * self.period) + 1, True) / self.period

    def transform(self, signals: np.ndarray, rate: float) -> np.ndarray:
        """The Fourier sums of `signals` (..., bin) at these frequencies."""
        if self.period is not None:
            transform = fft.fft if np.iscomplexobj(signals) else fft.rfft
            return transform(signals, round(rate * self.period))[..., : len(self.frequencies)]
        phases = -2j * np.pi * np.arange(signals.shape[-1]) / rate
        batches = np.array_split(self.frequencies, 1 + len(self.frequencies) * len(phases) // 2**22)
        return np.concatenate([signals @ np.exp(np.outer(phases, batch)) for batch in batches], axis=-1)


def transfer(sonar: Sonar, bodies: Sequence[Body], spectrum: Spectrum) -> np.ndarray:
    """Echo pressure at each microphone over the emitter's on its axis at 1 m; shape (channel, frequency)."""
    frequencies, speed = spectrum.frequencies, sonar.medium.speed
    wavenumbers = 2 * np.pi * frequencies / speed
    rate = spectrum.bin_rate(sonar.band[1])
    step = speed / rate
    nepers = sonar.medium.attenuation(frequencies) / 8.686
    slab = _ABSORPTION_STEP / max(float(sonar.medium.attenuation(sonar.band[1])) / 8.686, 1e-9)
    total = np.zeros((len(sonar.microphones), len(frequencies)), complex)
    for body in bodies:
        centre, reach = body.pose.origin[None], 2 * body.radius + _MARGIN * step
        shortest, longest = np.add(sonar.path_range(centre), [-reach, reach])
        bins = int((longest - shortest) / step) + 1
        for channel, facets, points in _visible_facets(sonar, body, bodies):
            microphone = sonar.microphones[channel]
            weights, gains = sonar.separated_gain(microphone, points, frequencies)
            response = np.zeros((len(gains), bins), weights.dtype)
            _kernels.path_response(
                facets, weights, sonar.emitter.pose.origin, microphone.pose.origin, shortest, step, response
            )
            # Absorption depends on the path alone: blend between slabs of it, each with its own filter.
            paths = shortest + step * np.arange(1, bins + 1)
            nodes, spacing = np.linspace(paths[0], paths[-1], int(bins * step / slab) + 2, retstep=True)
            heard = np.zeros(len(frequencies), complex)
            for node in nodes:
                share = np.maximum(1 - np.abs(paths - node) / spacing, 0)
                heard += (spectrum.transform(response * share, rate) * gains).sum(axis=0) * np.exp(-nepers * node)
            total[channel] += heard * np.exp(-1j * wavenumbers * paths[0])
    return total * 1j * wavenumbers / (4 * np.pi) / np.sinc(frequencies / rate) ** 4


def _visible_facets(sonar: Sonar, body: Body, bodies: Sequence[Body]) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """For each channel that sees any: the small facets of `body` that are lit and seen, and their centroids."""
    facets = _lit_facets(sonar, body)
    points = _kernels.lifted_centroids(facets, 1e-5 * body.radius)
    screens = [other for other in bodies if other is not body or not body.convex]

    def in_view(facets: np.ndarray, points: np.ndarray, viewer: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        for screen in screens:
            if not (clear := np.isinf(screen.first_hit(points, viewer))).all():
                facets, points = facets.compress(clear, axis=0), points.compress(clear, axis=0)
        return facets, points

    emitter, *microphones = sonar.positions
    lit = in_view(facets, points, emitter)
    for channel, microphone in enumerate(microphones):
        facets, points = in_view(*lit, microphone)
        if len(facets):
            yield channel, facets, points


def _lit_facets(sonar: Sonar, body: Body) -> np.ndarray:
    """Faces of a mesh file reflect on both sides, so neither their winding nor an open surface matters."""
    vertices, faces, size = body.vertices, np.asarray(body.mesh.faces), _FACET_SIZE**2 * sonar.wavelength
    for room in (2**17, 2**21, MOST_FACETS):
        facets = np.empty((room, 3, 3))
        if (count := _kernels.lit_facets(vertices, faces, sonar.positions, size, not body.convex, facets)) >= 0:
            return facets[:count]
    raise InputError(
        f"An object {body.scale.max():.3g} m across needs more than {MOST_FACETS:,} facets at {sonar.band[1]:g} Hz; "
        "check its size and units."
    )
