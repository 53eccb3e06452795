"""From a head file to the mesh that is solved."""

from dataclasses import dataclass

import gpytoolbox
import numpy as np
import trimesh
from scipy.spatial import KDTree

from twin.core.errors import InputError
from twin.core.head import Head, Patch
from twin.core.model import METRES_PER_UNIT
from twin.meshes.bat import bat_mesh, bat_patches
from twin.meshes.files import read_mesh

EDGES_PER_WAVELENGTH = 6.0  # the least at which a mesh is solved as it is
_REMESHED_EDGES_PER_WAVELENGTH = 8.0
_BAT_EDGE = 0.45  # mm
_MOST_FACES = 1_000_000


@dataclass(frozen=True)
class HeadMesh:
    """A closed outward mesh in metres, in the project's frame, and the share of each face in each patch."""

    vertices: np.ndarray
    faces: np.ndarray
    patches: dict[str, np.ndarray]
    repairs: tuple[str, ...]


def prepare_head(head: Head, wavelength: float) -> HeadMesh:
    """The head's mesh, fine enough for `wavelength` in m."""
    metres, repairs = METRES_PER_UNIT[head.units], []
    given = bat_mesh(head.bat) if head.bat else _closed(head)
    patches = head.patches or (bat_patches(given) if head.bat else {})
    if not patches:
        raise InputError(f"{head.mesh} has no patch to solve; add [ears.NAME] or [emitter] to its head file.")
    mesh, edges = given, given.edges_unique_length * metres
    if head.bat or max(edges.mean(), edges.max() / 2) > wavelength / EDGES_PER_WAVELENGTH:
        edge = min(
            wavelength / metres / _REMESHED_EDGES_PER_WAVELENGTH, _BAT_EDGE if head.bat else edges.mean() / metres
        )
        if given.area / (0.43 * edge**2) > _MOST_FACES:
            raise InputError(
                f"The head is {given.extents.max() * metres:.3g} m across, too large for this band; check `units`."
            )
        mesh = trimesh.Trimesh(
            *gpytoolbox.remesh_botsch(np.array(given.vertices), np.array(given.faces), 6, edge), process=False
        )
        repairs.append(f"remeshed to edges of {edge * metres * 1e3:.3g} mm")
    origins = KDTree(given.triangles_center).query(mesh.triangles_center)[1]
    shares = {name: _faces_of(patch, name, given)[origins] for name, patch in patches.items()}
    return HeadMesh(head.frame.to_local(mesh.vertices) * metres, np.array(mesh.faces), shares, tuple(repairs))


def _closed(head: Head) -> trimesh.Trimesh:
    assert head.mesh is not None
    mesh = read_mesh(head.mesh)
    mesh.merge_vertices()
    if not mesh.is_watertight:
        raise InputError(f"{head.mesh} is not a closed surface; close its holes.")
    mesh.fix_normals(multibody=True)
    return mesh


def _faces_of(patch: Patch, name: str, mesh: trimesh.Trimesh) -> np.ndarray:
    distances = KDTree(patch.points).query(mesh.triangles_center)[0]
    if distances.min() > patch.radius:
        raise InputError(f"The patch '{name}' catches no face: the nearest is {distances.min():.3g} from its points.")
    return distances <= patch.radius
