"""Surface pressure by our own solver."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from twin.bem._grid_kernels import LANES
from twin.bem.accelerated import TorchSystem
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


def splitting_for(edge: float, highest: float) -> Splitting:
    return Splitting(min(_RADIANS_PER_STEP / highest, _EDGES_PER_STEP * edge))


def coupling(surface: Surface, k: float) -> float:
    """Burton and Miller's η: 1/k, but less on a fine mesh, where it would swamp the equation that it is there to mend.

    No interior resonance lies below that of a ball of the same volume (Faber and Krahn), so there η fades out. It
    would leak the error of the large reactive pressure into the small radiating part, and spoil the power balance.
    A scatterer has no patch to balance, and needs η at all frequencies, or its thin walls would let sound through.
    """
    if not surface.names:
        return min(1 / k, 4 * surface.edge)
    lowest_resonance = np.pi / np.cbrt(3 * surface.volume / (4 * np.pi))
    return min(1 / k, 4 * surface.edge) * float(np.interp(k / lowest_resonance, [0.4, 0.9], [0, 1]))


class System:
    """The equations at one wavenumber. Pressures have the shape (vertex, `LANES`)."""

    def __init__(self, near: sparse.csr_array, grid: Grid, k: float, coupling: float) -> None:
        self._near, self._far = near, FarField(grid, k, coupling)
        self.of_patches = self._far.of_patches

    def __call__(self, pressure: np.ndarray) -> np.ndarray:
        return product(self._near, pressure) - self._far.of_dipoles(pressure)


class Solver:
    """Solves `surface` at any wavenumber up to `highest`, in rad/m; with a torch `device`, the products run there."""

    def __init__(self, surface: Surface, highest: float, device: str | None = None) -> None:
        self._surface = surface
        splitting = splitting_for(surface.edge, highest)
        self._near, self._grid = NearField(surface, splitting, highest), Grid(surface, splitting)
        # Weighted so, the norm of a residual is its L2 norm over the surface, however the faces vary in size.
        self._weights = (surface.incidence @ surface.mesh.area_faces)[:, None].astype(np.float32) ** -0.5
        self._system: Callable[..., System | TorchSystem] = System
        if device is not None:
            self._system = partial(TorchSystem, device=device)

    def solve(self, k: float, tolerance: float, guess: np.ndarray | None = None) -> Solution:
        """For the surface's patches, to a relative residual of `tolerance`, starting from the pressure `guess`."""
        return self._solved(k, self._near.right_side(k, coupling(self._surface, k)), tolerance, guess)

    def scatter(
        self, k: float, values: np.ndarray, slopes: np.ndarray, tolerance: float, guess: np.ndarray | None = None
    ) -> Solution:
        """For incident waves whose `values` and normal `slopes` (vertex, wave) are tested against the elements."""
        return self._solved(k, values - 1j * coupling(self._surface, k) * slopes, tolerance, guess)

    def _solved(self, k: float, right_sides: np.ndarray, tolerance: float, guess: np.ndarray | None) -> Solution:
        """The long-range part of any patches' right sides is added here."""
        eta, sources = coupling(self._surface, k), right_sides.shape[1]
        near = self._near.matrix(k, eta)
        system = self._system(near, self._grid, k, eta)
        scale = 1 / (near.diagonal()[:, None] * self._weights)
        pressures, residuals, iterations = [], [], []
        for first in range(0, sources, LANES):
            lanes = np.eye(sources, LANES, -first)
            sides = right_sides @ lanes + (system.of_patches(lanes) if self._surface.names else 0)
            scaled, residual, products = gmres(
                lambda unknowns: self._weights * system(scale * unknowns),
                (self._weights * sides).astype(np.complex64),
                tolerance,
                MOST_PRODUCTS,
                None if guess is None else (guess @ lanes / scale).astype(np.complex64),
            )
            pressures.append(scale * scaled)
            residuals.append(residual)
            iterations += [products] * LANES
        return Solution(
            np.hstack(pressures)[:, :sources], np.hstack(residuals)[:sources], np.array(iterations[:sources])
        )
