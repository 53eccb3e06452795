"""The short-range part of the system: sparse, and smooth enough in k to serve a whole band from four wavenumbers."""

import numpy as np
from scipy import sparse
from scipy.interpolate import BarycentricInterpolator
from scipy.spatial import KDTree

from twin.bem import _near_kernels
from twin.bem._near_kernels import NODES, Geometry, Kernel
from twin.bem.quadrature import DEGREE_2_POINTS
from twin.bem.splitting import Splitting
from twin.bem.surface import Surface


class NearField:
    """The short-range entries for all wavenumbers up to `highest`."""

    def __init__(self, surface: Surface, splitting: Splitting, highest: float) -> None:
        self._surface, self._splitting = surface, splitting
        self._nodes = highest * np.cos(np.pi * (np.arange(NODES) + 0.5) / (2 * NODES))  # Chebyshev's, in k²
        geometry, kernel = _geometry(surface), _kernel(splitting, self._nodes)
        partners = _partners(geometry, splitting.reach)
        self._pattern = (surface.incidence @ partners @ surface.incidence.T).tocsr().sorted_indices()
        lists = partners.indptr, partners.indices
        self._entries = _near_kernels.assemble_matrices(
            geometry, kernel, *lists, self._pattern.indptr, self._pattern.indices
        )
        if surface.names:
            self._loads = _near_kernels.assemble_loads(geometry, kernel, *lists, surface.flux)

    def matrix(self, k: float, coupling: float) -> sparse.csr_array:
        """½M − K − iηW."""
        mixing = np.kron(np.diag([1, -coupling]), self._weights(k)[:, None]).astype(np.float32)
        values = (self._entries.reshape(-1, 2 * NODES) @ mixing).view(np.complex64).ravel()
        return sparse.csr_array((values, self._pattern.indices, self._pattern.indptr), self._pattern.shape)

    def right_side(self, k: float, coupling: float) -> np.ndarray:
        """−Vg + iη(½M + K′)g, shape (vertex, source)."""
        single, adjoint = np.moveaxis(self._loads @ self._weights(k), 2, 0)
        return single - 1j * coupling * (self._surface.loads / 2 + adjoint)

    def _weights(self, k: float) -> np.ndarray:
        return BarycentricInterpolator(self._nodes**2, np.eye(NODES), rng=0)(k**2) / self._splitting.scale(k)


def _geometry(surface: Surface) -> Geometry:
    corners, normals, areas = surface.corners, np.array(surface.mesh.face_normals), np.array(surface.mesh.area_faces)
    centroids = corners.mean(axis=1)
    curls = (np.roll(corners, -1, axis=1) - np.roll(corners, 1, axis=1)) / (2 * areas[:, None, None])
    return Geometry(
        faces=np.array(surface.mesh.faces),
        corners=corners,
        points=DEGREE_2_POINTS @ corners,
        centroids=centroids,
        radii=np.linalg.norm(corners - centroids[:, None], axis=2).max(axis=1),
        normals=normals,
        areas=areas,
        gradients=np.cross(curls, normals[:, None]),
        curls=curls,
    )


def _kernel(splitting: Splitting, wavenumbers: np.ndarray) -> Kernel:
    values, slopes = np.stack([splitting.profile(k) for k in wavenumbers], axis=-1)
    table = np.column_stack([values, values - splitting.radii[:, None] * slopes, splitting.blob])
    return Kernel(np.vstack([table, np.zeros_like(table[:1])]), float(splitting.radii[1]), slopes[0], wavenumbers)


def _partners(geometry: Geometry, reach: float) -> sparse.csr_array:
    """(face, face): the pairs that the short-range kernel joins, each face with itself too."""
    radius = max(reach, 2.5 * geometry.radii.max())
    pairs = KDTree(geometry.centroids).query_pairs(radius, output_type="ndarray").astype(np.int32)
    count = len(geometry.faces)
    upper = sparse.csr_array((np.ones(len(pairs), np.float32), tuple(pairs.T)), (count, count))
    return (upper + upper.T + sparse.eye_array(count, dtype=np.float32)).tocsr()
