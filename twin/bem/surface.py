"""The boundary that is solved: a closed mesh, and the patches that vibrate on it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import trimesh
from scipy import sparse
from scipy.spatial import KDTree


@dataclass(frozen=True)
class Surface:
    """`mesh` is in metres, in the project's frame, with outward normals.

    `flux` (face, source) is −∂p/∂n. Each source's integrates to 1, like that of the point source exp(−ikr) / 4πr.
    """

    mesh: trimesh.Trimesh
    flux: np.ndarray
    names: tuple[str, ...]

    @classmethod
    def of(cls, mesh: trimesh.Trimesh, patches: dict[str, np.ndarray]) -> "Surface":
        """`patches` gives the share of each face that vibrates. Vertices and faces are renumbered for locality."""
        order = KDTree(mesh.vertices).indices
        faces = np.argsort(order)[mesh.faces]
        face_order = np.argsort(faces.min(axis=1), kind="stable")
        mesh = trimesh.Trimesh(mesh.vertices[order], faces[face_order], process=False)
        shares = np.reshape(list(patches.values()), (len(patches), len(faces))).T[face_order].astype(float)
        return cls(mesh, shares / (mesh.area_faces @ shares), tuple(patches))

    @cached_property
    def edge(self) -> float:
        """The mean length of an edge."""
        return float(np.linalg.norm(self.corners - np.roll(self.corners, 1, axis=1), axis=2).mean())

    @cached_property
    def corners(self) -> np.ndarray:
        return np.array(self.mesh.triangles)

    @cached_property
    def centre(self) -> np.ndarray:
        return np.asarray(self.mesh.bounds.mean(axis=0))

    @cached_property
    def radius(self) -> float:
        """Of the sphere about `centre` that holds the surface."""
        return float(np.linalg.norm(self.mesh.vertices - self.centre, axis=1).max())

    @cached_property
    def volume(self) -> float:
        return float(self.mesh.volume)

    @cached_property
    def incidence(self) -> sparse.csr_array:
        """(vertex, face): 1 where the vertex is a corner of the face."""
        faces = np.asarray(self.mesh.faces)
        return sparse.csr_array((np.ones(faces.size, np.float32), (faces.ravel(), np.arange(faces.size) // 3)))

    @cached_property
    def loads(self) -> np.ndarray:
        """(vertex, source): the flux integrated against each vertex's basis function."""
        return self.incidence @ (self.flux * self.mesh.area_faces[:, None] / 3)

    def at_midpoints(self, by_face: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The edges' midpoints, and their weights for integrating `by_face` (face, n): a rule of degree 2."""
        mesh = self.mesh
        weights = np.zeros((len(mesh.edges_unique), by_face.shape[1]))
        np.add.at(weights, mesh.faces_unique_edges, (mesh.area_faces[:, None] / 3 * by_face)[:, None])
        return np.asarray(mesh.vertices)[mesh.edges_unique].mean(axis=1), weights

    @property
    def positions(self) -> np.ndarray:
        """The centre of each patch, shape (source, 3)."""
        return self.loads.T @ np.asarray(self.mesh.vertices)
