"""A sensor made ready for simulation: its transducers placed in the world, with their patterns."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from twin.core.geometry import Pose, normalised
from twin.core.medium import Medium
from twin.core.patterns import Pattern, pattern_of
from twin.core.sensor import Sensor

_SAMPLED_POINTS, _SAMPLED_FREQUENCIES = 256, 128
_TERM_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Aperture:
    pose: Pose
    pattern: Pattern | None

    def gain(self, points: np.ndarray, frequencies: np.ndarray) -> np.ndarray | float:
        return self.pattern(normalised(self.pose.to_local(points)), frequencies) if self.pattern else 1.0


@dataclass(frozen=True)
class Sonar:
    """`band` holds the frequencies, in Hz, that must come out right."""

    emitter: Aperture
    microphones: tuple[Aperture, ...]
    medium: Medium
    band: tuple[float, float]

    @classmethod
    def of(cls, sensor: Sensor, medium: Medium, band: tuple[float, float]) -> "Sonar":
        emitter, *microphones = (
            Aperture(sensor.pose.carrying(transducer.pose), pattern_of(transducer, band, medium.speed))
            for transducer in (sensor.emitter, *sensor.microphones)
        )
        return cls(emitter, tuple(microphones), medium, band)

    @property
    def wavelength(self) -> float:
        """The shortest in the band."""
        return self.medium.speed / self.band[1]

    @property
    def positions(self) -> np.ndarray:
        """Of the emitter, then of each microphone."""
        return np.array([aperture.pose.origin for aperture in (self.emitter, *self.microphones)])

    def path_range(self, points: np.ndarray) -> tuple[float, float]:
        """The shortest and the longest path from the emitter by one of `points` to a microphone."""
        distances = np.linalg.norm(points[:, None] - self.positions, axis=2)
        paths = distances[:, :1] + distances[:, 1:]
        return float(paths.min()), float(paths.max())

    def separated_gain(
        self, microphone: Aperture, points: np.ndarray, frequencies: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The two-way gain as a few terms: `weights` (point, term) @ `spectra` (term, frequency).

        The weights are the gain at a few frequencies, picked by pivoted QR, from which it follows at all others.
        """
        if not (self.emitter.pattern or microphone.pattern):
            return np.ones((len(points), 1)), np.ones((1, len(frequencies)))

        def gain(where: np.ndarray, at: np.ndarray) -> np.ndarray:
            return np.asarray(self.emitter.gain(where, at) * microphone.gain(where, at))

        sample = points[np.random.default_rng(0).permutation(len(points))[:_SAMPLED_POINTS]]
        candidates = np.linspace(*self.band, _SAMPLED_FREQUENCIES)
        sampled = gain(sample, candidates)
        triangle, order = linalg.qr(sampled, mode="r", pivoting=True)
        pivots = np.abs(np.diagonal(triangle))
        chosen = order[: max(1, np.sum(pivots > _TERM_TOLERANCE * pivots[0]))]
        return gain(points, candidates[chosen]), linalg.pinv(sampled[:, chosen]) @ gain(sample, frequencies)
