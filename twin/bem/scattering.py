"""What a rigid body scatters from point sources, by boundary elements."""

from collections.abc import Iterator

import numpy as np
import trimesh
from scipy import sparse
from threadpoolctl import threadpool_limits

from twin.bem.forecast import REMEMBERED, forecast
from twin.bem.solver import Solver
from twin.bem.surface import Surface
from twin.core.errors import TwinError

_TOLERANCE = 1e-3
_SOURCES_AT_ONCE = 32


class Scatterer:
    """`mesh` is closed, in metres, and fine enough for the wavenumber `highest`. `device` is as for `Solver`."""

    def __init__(self, mesh: trimesh.Trimesh, highest: float, device: str | None = None) -> None:
        surface = Surface.of(mesh, {})
        self._solver, mesh = Solver(surface, highest, device), surface.mesh
        edges = np.asarray(mesh.edges_unique)
        self._midpoints, by_edge = surface.at_midpoints(np.column_stack([np.ones(len(mesh.faces)), mesh.face_normals]))
        self._areas, self._area_vectors = by_edge[:, :1], by_edge[:, 1:]
        self._to_vertices = sparse.csr_array((np.full(edges.size, 0.5), (edges.ravel(), np.arange(edges.size) // 2)))

    def amplitudes(
        self, wavenumbers: np.ndarray, sources: np.ndarray, receivers: np.ndarray
    ) -> Iterator[tuple[int, slice, np.ndarray]]:
        """Scattering lengths in m: the echo over the spreading and the delay of the path by the origin.

        Each of `sources` (n, 3) has its own `receivers` (n, m, 3). Gives a wavenumber's index, some sources, and
        their lengths (source, receiver).
        """
        for first in range(0, len(sources), _SOURCES_AT_ONCE):
            some, earlier = slice(first, first + _SOURCES_AT_ONCE), list[np.ndarray]()
            for index, k in enumerate(wavenumbers):
                with threadpool_limits(1, "blas"):
                    solution = self._solver.scatter(k, *self._tested(k, sources[some]), _TOLERANCE, forecast(earlier))
                if not solution.residual.max() <= _TOLERANCE:
                    raise TwinError(f"The solution at k = {k:g} rad/m did not converge; use --solver fast.")
                earlier = [*earlier[1 - REMEMBERED :], solution.pressure]
                heard = [
                    np.sum(solution.pressure * self._tested(k, each)[1], axis=0)
                    for each in receivers[some].swapaxes(0, 1)
                ]
                yield index, some, np.transpose(heard) / (4 * np.pi)

    def _tested(self, k: float, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Spherical waves that are 1 at the origin, and their normal slopes, against each vertex's basis function."""
        ranges = np.linalg.norm(sources, axis=1)
        excess = np.sum(self._midpoints**2, axis=1, keepdims=True) - 2 * self._midpoints @ sources.T
        distances = np.sqrt(ranges**2 + excess)
        waves = np.exp(-1j * k * excess / (distances + ranges)) * ranges / distances
        facing = np.vecdot(self._area_vectors, self._midpoints)[:, None] - self._area_vectors @ sources.T
        slopes = -(1j * k + 1 / distances) * facing / distances
        return self._to_vertices @ (waves * self._areas), self._to_vertices @ (waves * slopes)
