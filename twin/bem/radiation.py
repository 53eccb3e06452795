"""From surface pressure to the field around the head, and to power."""

import numpy as np

from twin.bem import _radiation_kernels
from twin.bem.surface import Surface


class Radiator:
    """Evaluates the Kirchhoff–Helmholtz integral at the edges' midpoints, a rule of degree 2.

    Fields and powers are relative to a free point source of the same volume velocity at the origin.
    """

    def __init__(self, surface: Surface) -> None:
        self._surface, mesh = surface, surface.mesh
        self._edges = np.asarray(mesh.edges_unique)
        midpoints, thirds = np.asarray(mesh.vertices)[self._edges].mean(axis=1), mesh.area_faces[:, None] / 3
        by_edge = np.zeros((len(midpoints), 3 + len(surface.names)))
        np.add.at(by_edge, mesh.faces_unique_edges, (thirds * np.hstack([mesh.face_normals, surface.flux]))[:, None])
        self._area_vectors, fluxes = by_edge[:, :3], by_edge[:, 3:]
        vibrating = fluxes.any(axis=1)
        self._points, self._fluxes = np.vstack([midpoints, midpoints[vibrating]]), fluxes[vibrating]

    def field(self, pressure: np.ndarray, k: float, directions: np.ndarray, distance: float = np.inf) -> np.ndarray:
        """At `distance` from the origin along unit vectors; shape (source, direction)."""
        poles = np.zeros((len(self._points), 4), np.float32)
        poles[: len(self._edges), :3], poles[len(self._edges) :, 3] = k * self._area_vectors, 1
        strengths = np.vstack([pressure[self._edges].mean(axis=1), self._fluxes]).astype(np.complex64)
        points, directions = (np.ascontiguousarray(part, np.float32) for part in (k * self._points, directions))
        return _radiation_kernels.radiate(points, poles, strengths, directions, np.float32(1 / (k * distance)))

    def far_power(self, pressure: np.ndarray, k: float) -> np.ndarray:
        """The mean of |field|² over the sphere, by a Gauss rule that is exact for all that the head can radiate."""
        size = k * self._surface.radius
        rings = int(size + 2 * size ** (1 / 3)) + 4
        x, weights = np.polynomial.legendre.leggauss(rings)
        ring = np.outer(np.sqrt(1 - x**2), np.exp(1j * np.pi * np.arange(2 * rings) / rings))
        directions = np.stack(np.broadcast_arrays(x[:, None], ring.real, ring.imag), axis=-1).reshape(-1, 3)
        return np.abs(self.field(pressure, k, directions)) ** 2 @ np.repeat(weights / (4 * rings), 2 * rings)

    def patch_power(self, pressure: np.ndarray, k: float) -> np.ndarray:
        """The work that each patch does on the air. A rigid head absorbs none, so it equals `far_power`."""
        return -4 * np.pi / k * np.sum(self._surface.loads * pressure, axis=0).imag
