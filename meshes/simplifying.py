"""A mesh without the vertices that say nothing of its shape, so that splitting its triangles changes nothing."""

import manifold3d
import numpy as np
import trimesh

from twin.core.geometry import normalised
from twin.meshes.panels import STRAIGHT, Panels
from twin.meshes.topology import new_mesh


def simplified(mesh: trimesh.Trimesh) -> trimesh.Trimesh:
    """Each flat panel is triangulated anew, without the vertices within it or along its straight edges."""
    panels = Panels.of(mesh)
    if not panels.is_level.any():
        return mesh
    labels, tolerance = panels.planes, panels.tolerance
    border = np.flatnonzero(panels.is_border)
    normals = normalised(np.column_stack([np.bincount(labels, part) for part in panels.area_vectors.T]) + 1e-100)
    corners, anchors = panels.vertices[panels.faces], np.empty_like(normals)
    anchors[labels] = corners[:, 0]
    warps = np.abs(np.vecdot(corners - anchors[labels, None], normals[labels, None])).max(axis=1)
    needed = _turns(panels.vertices, panels.edges[border], tolerance)
    needed[panels.faces[np.isin(labels, labels[warps > 4 * tolerance])]] = True
    changed = np.bincount(labels, ~needed[panels.faces].all(axis=1)) > 0
    if not changed.any():
        return mesh

    border = border[changed[labels[border // 3]]]
    border, faces = border[np.argsort(labels[border // 3], kind="stable")], [panels.faces[~changed[labels]]]
    owners, firsts = np.unique(labels[border // 3], return_index=True)
    for label, outline in zip(owners.tolist(), np.split(panels.edges[border], firsts[1:]), strict=True):
        loops = [loop[needed[loop]] for loop in _loops(outline)]
        faces.append(_triangulated(panels.vertices, [loop for loop in loops if len(loop) > 2], normals[label]))
    simple = new_mesh(panels.vertices, np.vstack(faces))
    return simple if abs(simple.area / mesh.area - 1) < 1e-4 else mesh  # a very fine curve can pass for a line


def _turns(vertices: np.ndarray, edges: np.ndarray, tolerance: float) -> np.ndarray:
    """By vertex: whether `edges` meet or bend there."""
    pairs = np.unique(edges.min(axis=1) * len(vertices) + edges.max(axis=1))
    ends = np.concatenate(np.divmod(pairs, len(vertices)))
    order, degrees = np.argsort(ends, kind="stable"), np.bincount(ends, minlength=len(vertices))
    passed, lasts = np.flatnonzero(degrees == 2), np.cumsum(degrees, dtype=int) - 1
    neighbours = np.roll(ends, len(pairs))[order[np.column_stack([lasts[passed] - 1, lasts[passed]])]]
    before, after = np.moveaxis(vertices[neighbours] - vertices[passed, None], 1, 0)
    areas, turns = np.linalg.norm(np.cross(before, after), axis=1), degrees > 0
    turns[passed] = areas > np.minimum(
        tolerance * np.linalg.norm(after - before, axis=1), -STRAIGHT * np.vecdot(before, after)
    )
    return turns


def _loops(edges: np.ndarray) -> list[np.ndarray]:
    """The vertices along each closed run of directed `edges`."""
    onward: dict[int, list[int]] = {}
    for start, end in edges.tolist():
        onward.setdefault(start, []).append(end)
    loops = []
    for first, ends in onward.items():
        while ends:
            loop = [first]
            while (reached := onward[loop[-1]].pop()) != first and onward.get(reached):
                loop.append(reached)
            loops.append(np.array(loop))
    return loops


def _triangulated(vertices: np.ndarray, loops: list[np.ndarray], normal: np.ndarray) -> np.ndarray:
    corners = np.concatenate([np.empty(0, int), *loops])
    if len(corners) <= 3:
        return corners.reshape(-1, 3)
    plane = np.linalg.qr(normal[:, None], mode="complete")[0][:, 1:]
    plane = plane if np.cross(*plane.T) @ normal > 0 else plane[:, ::-1]
    return corners[manifold3d.triangulate([vertices[loop] @ plane for loop in loops], allow_convex=False)]
