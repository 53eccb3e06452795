"""A scatterer's mesh for boundary elements. Unlike a scanned head, it may have true creases, thin walls and sheets."""

import warnings

import numpy as np
import trimesh

from twin.meshes.panels import Panels
from twin.meshes.remesh import as_manifold, evened, fitted, is_sound, remesh, untangled
from twin.meshes.repair import repair
from twin.meshes.topology import edge_lengths, is_manifold, mean_edge, new_mesh

_SHEET = 1 / 4  # of an edge: the thickness that a sheet is given
_ROUGH = 0.02  # of the edges: where more than these are sharp, on a fine mesh, they are noise


def solid(panels: Panels, edge: float) -> trimesh.Trimesh:
    """Closed, with faces no longer than about `edge`."""
    mesh = new_mesh(panels.vertices, panels.faces)
    if not panels.is_closed and panels.twins.min() >= 0:
        mesh = repair(mesh, _unreported) if panels.has_only_holes else _thickened(panels, _SHEET * edge)
    if edge / 1.5 < mean_edge(mesh) < 1.1 * edge and edge_lengths(mesh).max() < 2 * edge and is_sound(mesh):
        return mesh
    if is_manifold(np.asarray(mesh.faces)) and (panels.is_crease.mean() < _ROUGH or len(panels.faces) < 5000):
        # The remesher folds long, thin faces, so they are cut first.
        refined = as_manifold(mesh, lambda whole: whole.refine_to_length(edge))
        with warnings.catch_warnings(action="ignore"):
            even = untangled(evened(refined, edge, creases=True))
        kept = (
            abs(even.volume / mesh.volume - 1) < 0.03 and abs(even.area / mesh.area - 1) < 0.015
        )  # a rod has little volume
        if kept and is_sound(even) and mean_edge(even) < 1.3 * edge:
            return fitted(even, mesh, edge / 8)
        if not panels.parts.any():
            return refined  # however thin its faces are
    return remesh(mesh, edge, _unreported)


def _unreported(done: str) -> None:
    pass


def _thickened(panels: Panels, thickness: float) -> trimesh.Trimesh:
    normals = trimesh.geometry.mean_vertex_normals(len(panels.vertices), panels.faces, panels.normals)
    count, (starts, ends) = len(normals), panels.edges[panels.is_rim].T
    walls = [
        np.column_stack(corners) for corners in ((ends, starts, starts + count), (ends, starts + count, ends + count))
    ]
    vertices = np.vstack([panels.vertices + side * thickness / 2 * normals for side in (1, -1)])
    return new_mesh(vertices, np.vstack([panels.faces, panels.faces[:, ::-1] + count, *walls]))
