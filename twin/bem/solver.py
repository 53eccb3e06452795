"""Surface pressure by our own solver."""

from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from twin.bem._grid_kernels import LANES
from twin.bem.gmres import gmres
from twin.bem.grid import FarField, Grid, product
from twin.bem.near import NearField
from twin.bem.splitting import Splitting
from twin.bem.surface import Surface

MOST_PRODUCTS = 900
_RADIANS_PER_STEP = 1.4  # at most, between grid nodes
_EDGES_PER_STEP = 1.8  # at most: a coarser grid makes the near field too wide


@dataclass(frozen=True)
class Solution:
    """`pressure` (vertex, source), and by source the relative `residual` and the `iterations` taken."""

    pressure: np.ndarray
    residual: np.ndarray
    iterations: np.ndarray


def splitting_for(surface: Surface, highest: float) -> Splitting:
    return Splitting(min(_RADIANS_PER_STEP / highest, _EDGES_PER_STEP * surface.edge))


def coupling(surface: Surface, k: float) -> float:
    """Burton and Miller's η: 1/k, but less at low k, where it would swamp the equation that it is there to mend."""
    return min(1 / k, 4 * surface.edge) * min(1.0, k * surface.radius / np.pi) ** 2


class Solver:
    """Solves `surface` at any wavenumber up to `highest`, in rad/m, to a relative residual of `tolerance`."""

    def __init__(self, surface: Surface, highest: float, tolerance: float) -> None:
        self._surface, self._tolerance = surface, tolerance
        splitting = splitting_for(surface, highest)
        self._near, self._grid = NearField(surface, splitting, highest), Grid(surface, splitting)
        # Weighted so, the norm of a residual is its L2 norm over the surface, however the faces vary in size.
        self._weights = (surface.incidence @ surface.mesh.area_faces)[:, None].astype(np.float32) ** -0.5

    def solve(self, k: float) -> Solution:
        with threadpool_limits(1, "blas"):  # numba's threads share out the work
            eta, sources = coupling(self._surface, k), len(self._surface.names)
            near, far = self._near.matrix(k, eta), FarField(self._grid, k, eta)
            near_side = self._near.right_side(k, eta)
            scale = 1 / (near.diagonal()[:, None] * self._weights)

            def operator(scaled: np.ndarray) -> np.ndarray:
                pressure = scale * scaled
                return self._weights * (product(near, pressure) - far.of_dipoles(pressure))

            pressures, residuals, iterations = [], [], []
            for first in range(0, sources, LANES):
                lanes = np.eye(sources, LANES, -first)
                right_sides = self._weights * (near_side @ lanes + far.of_patches(lanes))
                scaled, residual, products = gmres(
                    operator, right_sides.astype(np.complex64), self._tolerance, MOST_PRODUCTS
                )
                pressures.append(scale * scaled)
                residuals.append(residual)
                iterations += [products] * LANES
        return Solution(
            np.hstack(pressures)[:, :sources], np.hstack(residuals)[:sources], np.array(iterations[:sources])
        )
