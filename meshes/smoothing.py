"""The smooth surface that a coarse mesh stands for."""

import numpy as np

from twin.core.geometry import normalised
from twin.meshes.panels import Panels
from twin.meshes.topology import half_edges

_MOST_FACES = 1_000_000
_PARALLEL = 0.95  # cosine between normals, above which they say the same about an edge


def smoothed(panels: Panels, sag: float) -> Panels:
    """Each face quartered, again and again, until nine tenths of the curved area lies within `sag` of the surface."""
    if 4 * len(panels.faces) > _MOST_FACES:
        return panels
    vertices, faces, normals = panels.vertices, panels.faces, normalised(panels.corner_normals)
    while 4 * len(faces) <= _MOST_FACES:
        edges, numbers, _ = half_edges(faces)
        ends = normals.reshape(-1, 3), np.roll(normals, -1, axis=1).reshape(-1, 3)
        steps, middles = vertices[edges[:, 1]] - vertices[edges[:, 0]], normalised(ends[0] + ends[1])
        bulges = np.vecdot(steps, ends[1] - ends[0]) / 8  # of Hermite's cubic
        worst = np.abs(bulges).reshape(-1, 3).max(axis=1)
        areas = np.linalg.norm(np.cross(steps[::3], steps[1::3]), axis=1)
        if areas @ (worst > sag) <= 0.1 * (areas @ (worst > sag / 100)):
            break
        one, other = np.empty((2, numbers.max() + 1), int)
        one[numbers], other[numbers[::-1]] = np.arange(len(numbers)), np.arange(len(numbers))[::-1]
        shifts = _on_both(middles[one], bulges[one], middles[other], bulges[other])
        corners = np.hstack([faces, len(vertices) + numbers.reshape(-1, 3)])
        vertices = np.vstack([vertices, vertices[edges[one]].mean(axis=1) + shifts])
        quarters = np.array([[0, 3, 5], [3, 1, 4], [5, 4, 2], [3, 4, 5]])
        faces = corners[:, quarters].reshape(-1, 3)
        normals = np.hstack([normals, middles.reshape(-1, 3, 3)])[:, quarters].reshape(-1, 3, 3)
    if faces is panels.faces:
        return panels
    return Panels(vertices, faces, panels.sharpest, normalised(normals.sum(axis=1)))


def _on_both(first: np.ndarray, rise: np.ndarray, second: np.ndarray, other_rise: np.ndarray) -> np.ndarray:
    """The shift that rises so far along each of two normals, which keeps a curved crease on both of its patches."""
    cosines = np.vecdot(first, second)
    apart = np.abs(cosines) < _PARALLEL
    cosines, scale = cosines * apart, np.where(apart, 1 - cosines**2, 2)
    return ((rise - cosines * other_rise) * first.T + (other_rise - cosines * rise) * second.T).T / scale[:, None]
