"""The noisy channel from a direction to an echo's spectrum. All levels are in dB."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

STRENGTH_HYPOTHESES = np.arange(65) * 2.5
NOISE_FLOOR = 30.0  # the paper gives none; here the weakest hypothesis is silent


@dataclass(frozen=True)
class Channel:
    """An echo is max(strength + template + δ, `NOISE_FLOOR`), with δ the reflector's unknown filter (Eq. 1).

    `templates` has the shape (direction, ear, frequency). δ is Gaussian with spread `sigma`, correlated over
    `sigma_f` Hz and by `gamma` between ears. `white` is independent error on each value: without it the covariance
    is nearly singular, and any ripple in the templates would count as a noise-free cue.
    """

    templates: np.ndarray
    frequencies: np.ndarray
    sigma: float = 10.0
    sigma_f: float = 2000.0
    gamma: float = 0.95
    white: float = 1.0

    @cached_property
    def vectors(self) -> np.ndarray:
        """The templates with their ears end to end, shape (direction, value)."""
        return self.templates.reshape(len(self.templates), -1).astype(float)

    @cached_property
    def covariance(self) -> np.ndarray:
        ears = self.gamma + (1 - self.gamma) * np.eye(self.templates.shape[1])
        spectral = np.exp(-0.5 * (np.subtract.outer(self.frequencies, self.frequencies) / self.sigma_f) ** 2)
        return self.sigma**2 * np.kron(ears, spectral) + self.white**2 * np.eye(len(ears) * len(spectral))

    def draw(self, directions: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
        """One echo from each of `directions`, which are indices; shape (echo, value)."""
        filters = rng.standard_normal((len(directions), len(self.covariance))) @ np.linalg.cholesky(self.covariance).T
        return np.maximum(strength + self.vectors[directions] + filters, NOISE_FLOOR)
