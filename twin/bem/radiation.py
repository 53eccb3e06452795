"""From surface pressure to the field around the head, and to power."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, special

from twin.bem import _radiation_kernels
from twin.bem.surface import Surface

_DIRECTIONS_AT_ONCE = 2048


class Radiator:
    """Evaluates the Kirchhoff–Helmholtz integral at the edges' midpoints, a rule of degree 2.

    Fields and powers are relative to a free point source of the same volume velocity at the origin.
    """

    def __init__(self, surface: Surface) -> None:
        self._surface, mesh = surface, surface.mesh
        self._edges = np.asarray(mesh.edges_unique)
        midpoints, by_edge = surface.at_midpoints(np.hstack([mesh.face_normals, surface.flux]))
        self._area_vectors, fluxes = by_edge[:, :3], by_edge[:, 3:]
        vibrating = fluxes.any(axis=1)
        self._points, self._fluxes = np.vstack([midpoints, midpoints[vibrating]]), fluxes[vibrating]

    def field(self, pressure: np.ndarray, k: float, directions: np.ndarray, distance: float) -> np.ndarray:
        """At `distance` from the origin along unit vectors; shape (source, direction)."""
        of_real, of_imaginary = self._radiate(pressure, k, directions, distance, np.zeros(3))
        return of_real + 1j * of_imaginary

    def far_pattern(self, pressure: np.ndarray, k: float) -> "FarPattern":
        """From as few directions as hold all that a head of this size can radiate."""
        size = k * self._surface.radius
        rings = 2 * int(size / 2 + 1.5 * size ** (1 / 3)) + 6
        polar, turn = np.ix_(np.pi * (np.arange(rings // 2) + 0.5) / rings, np.pi * np.arange(2 * rings) / rings)
        front = np.broadcast_arrays(np.cos(polar), np.sin(polar) * np.cos(turn), np.sin(polar) * np.sin(turn))
        sums = self._radiate(pressure, k, np.stack(front, axis=-1).reshape(-1, 3), np.inf, self._surface.centre)
        of_real, of_imaginary = sums.reshape(2, -1, rings // 2, 2 * rings)
        # Real strengths radiate conjugate fields in opposite directions.
        ahead, opposite = of_real + 1j * of_imaginary, of_real.conj() + 1j * of_imaginary.conj()
        sphere = np.concatenate([ahead, np.roll(opposite[:, ::-1], rings, axis=2)], axis=1)
        torus = np.concatenate([sphere, np.roll(sphere[:, ::-1], rings, axis=2)], axis=1)
        return FarPattern(fft.fftshift(fft.fft2(torus, norm="forward"), (1, 2)), k * self._surface.centre)

    def patch_power(self, pressure: np.ndarray, k: float) -> np.ndarray:
        """The work that each patch does on the air. A rigid head absorbs none, so the far field carries as much."""
        return -4 * np.pi / k * np.sum(self._surface.loads * pressure, axis=0).imag

    def _radiate(
        self, pressure: np.ndarray, k: float, directions: np.ndarray, distance: float, origin: np.ndarray
    ) -> np.ndarray:
        """The fields of the strengths' real and imaginary parts; shape (2, source, direction)."""
        poles = np.zeros((len(self._points), 4), np.float32)
        poles[: len(self._edges), :3], poles[len(self._edges) :, 3] = k * self._area_vectors, 1
        strengths = np.vstack([pressure[self._edges].mean(axis=1), self._fluxes])
        points, parts, directions = (
            np.ascontiguousarray(array, np.float32)
            for array in (k * (self._points - origin), np.hstack([strengths.real, strengths.imag]), directions)
        )
        fields = _radiation_kernels.radiate(points, poles, parts, directions, np.float32(1 / (k * distance)))
        return fields.reshape(2, -1, len(directions))


@dataclass(frozen=True)
class FarPattern:
    """The far field about `centre`, in radians, as a Fourier series in the angle from +x and the angle about it.

    `series` has the shape (source, polar order, turning order), and starts half a sample from the pole.
    """

    series: np.ndarray
    centre: np.ndarray

    def __call__(self, directions: np.ndarray) -> np.ndarray:
        """Shape (source, direction)."""
        fields = []
        for first in range(0, len(directions), _DIRECTIONS_AT_ONCE):
            x, y, z = directions[first : first + _DIRECTIONS_AT_ONCE].T
            fields.append(np.einsum("sdm,dm->sd", self._rings(x), self._harmonics(np.arctan2(z, y))))
        return np.hstack(fields) * np.exp(1j * (directions @ self.centre))

    @property
    def power(self) -> np.ndarray:
        """The mean of |field|² over the sphere, by a Gauss rule that is exact for the series."""
        x, weights = special.roots_legendre(self.series.shape[1] // 2 + 1)
        return np.sum(np.abs(self._rings(x)) ** 2, axis=2) @ weights / 2

    def _rings(self, x: np.ndarray) -> np.ndarray:
        """The series around the circle at each `x`; shape (source, circle, turning order)."""
        return self._harmonics(np.arccos(x) - np.pi / self.series.shape[1]) @ self.series.astype(np.complex64)

    def _harmonics(self, angles: np.ndarray) -> np.ndarray:
        orders = self.series.shape[1]
        powers = np.vander(np.exp(1j * angles), orders, increasing=True)
        return (powers * np.exp(-0.5j * orders * angles)[:, None]).astype(np.complex64)
