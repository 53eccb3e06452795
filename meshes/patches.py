"""Where a head's ears and emitter lie on its mesh."""

import numpy as np
import trimesh
from scipy.spatial import KDTree

from twin.core.errors import InputError
from twin.core.head import Patch
from twin.meshes.topology import edge_lengths

_SAMPLES = 8  # along each edge of a face


def gaps_to_surface(patch: Patch, mesh: trimesh.Trimesh) -> np.ndarray:
    """Of each of the patch's points."""
    radii, gaps = edge_lengths(mesh).max(axis=1), []
    for point in patch.points:
        to_centres = np.linalg.norm(mesh.triangles_center - point, axis=1)
        near = mesh.triangles[to_centres - radii <= to_centres.min()]
        closest = trimesh.triangles.closest_point(near, np.tile(point, (len(near), 1)))
        gaps.append(np.nanmin(np.linalg.norm(closest - point, axis=1)))
    return np.array(gaps)


def require_near(patch: Patch, name: str, mesh: trimesh.Trimesh, units: str) -> None:
    for point, gap in zip(patch.points, gaps_to_surface(patch, mesh), strict=True):
        if gap > patch.radius:
            raise InputError(
                f"the patch '{name}' catches no face at {list(point)}, which is {gap:.3g} {units} from the surface; "
                "give it in the mesh's own units and axes (`twin inspect` lets you click it), or widen its radius."
            )


def face_shares(patch: Patch, mesh: trimesh.Trimesh, *, whole: bool) -> np.ndarray:
    """How much of each face vibrates: `whole` faces by their centroids, or else the part within the radius."""
    tree = KDTree(patch.points)
    gaps = tree.query(mesh.triangles_center)[0]
    shares = (gaps <= patch.radius).astype(float)
    if not whole:
        border = np.abs(gaps - patch.radius) < edge_lengths(mesh).max(axis=1)
        u, v = np.nonzero(np.add.outer(*[np.arange(_SAMPLES)] * 2) < _SAMPLES)
        samples = (np.column_stack([u, v, _SAMPLES - 1 - u - v]) + 1 / 3) / _SAMPLES
        shares[border] = np.mean(tree.query(samples @ mesh.triangles[border])[0] <= patch.radius, axis=1)
    return shares
