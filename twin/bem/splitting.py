"""Green's function as a short-range part plus a smooth one.

Blur the source with a radial blob m, and divide by the blob's Fourier transform m̂(k). By the mean value theorem
the result is exactly G outside the blob, and it is as smooth as the blob. So a coarse grid can carry it, and the
remainder is real and vanishes beyond the blob:

    G_near(r) = φ(r) / (4πr φ(0)),   φ(r) = 4π ∫ᵣ s m(s) sin(k(s − r)) / k ds,   φ(0) = m̂(k)

The blob is Kaiser–Bessel's, which is about the narrowest in space for its bandwidth.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.integrate import cumulative_trapezoid

_REACH = 3.0  # grid steps
_SHAPE = 9.0  # the blob's bandwidth times its radius
_SAMPLES = 1024


@dataclass(frozen=True)
class Splitting:
    """The split that suits a grid of this `spacing`, in m."""

    spacing: float

    @property
    def reach(self) -> float:
        return _REACH * self.spacing

    @property
    def radii(self) -> np.ndarray:
        return np.linspace(0, self.reach, _SAMPLES)

    @property
    def blob(self) -> np.ndarray:
        """m at `radii`."""
        shape = special.i0(_SHAPE * np.sqrt(1 - np.linspace(0, 1, _SAMPLES) ** 2)) - 1
        return shape / np.trapezoid(4 * np.pi * self.radii**2 * shape, self.radii)

    def profile(self, k: float) -> tuple[np.ndarray, np.ndarray]:
        """φ and dφ/dr at `radii`."""
        r = self.radii
        inward = cumulative_trapezoid((4 * np.pi * r * self.blob * np.exp(1j * k * r))[::-1], dx=r[1], initial=0)
        waves = inward[::-1] * np.exp(-1j * k * r)
        return waves.imag / k, -waves.real

    def scale(self, k: float) -> float:
        """m̂(k)."""
        return float(self.profile(k)[0][0])

    def smooth_part(self, distances: np.ndarray, k: float) -> np.ndarray:
        """G − G_near."""
        r, (value, slope) = self.radii, self.profile(k)
        inner = np.append(-slope[0] / value[0] - 1j * k, (np.exp(-1j * k * r[1:]) - value[1:] / value[0]) / r[1:])
        outer = np.exp(-1j * k * distances) / np.maximum(distances, r[1])
        return np.where(distances < self.reach, np.interp(distances, r, inner), outer) / (4 * np.pi)
