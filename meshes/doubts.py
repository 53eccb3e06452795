"""What is allowed in a head file, but is more often a slip."""

from collections.abc import Iterator

import numpy as np
import trimesh

from twin.core.head import Head, Patch
from twin.core.model import METRES_PER_UNIT
from twin.meshes.patches import face_shares, gaps_to_surface

_LARGEST_PATCH = 0.25  # of the surface
_LONGEST_WAVELENGTH = 100  # times the head's size


def doubts(head: Head, mesh: trimesh.Trimesh, patches: dict[str, Patch], wavelength: float) -> Iterator[str]:
    """`mesh` and `patches` are in the file's own units and axes, and the shortest `wavelength` in m."""
    places = {name.lower(): head.frame.to_local(np.mean(patch.points, axis=0)) for name, patch in patches.items()}
    if {"left", "right"} <= places.keys():
        apart = places["left"] - places["right"]
        if apart[1] < 0.7 * np.linalg.norm(apart):
            yield "the left ear is not on the left; check `forward` and `up`"
    if (np.abs(head.origin - mesh.bounds.mean(axis=0)) > 0.6 * mesh.extents).any():
        yield "`origin` lies outside the head, and phases and --distance refer to it"
    for name, patch in patches.items():
        if gaps_to_surface(patch, mesh).max() > patch.radius:
            yield f"a point of '{name}' lies off the surface, and catches no face"
        elif (share := face_shares(patch, mesh, whole=True) @ mesh.area_faces / mesh.area) > _LARGEST_PATCH:
            yield f"'{name}' covers {share:.0%} of the head; its radius is in {head.units}"
    if _LONGEST_WAVELENGTH * mesh.extents.max() * METRES_PER_UNIT[head.units] < wavelength < np.inf:
        yield "the head is tiny at these frequencies, which are in Hz; is a k missing, as in 55k?"
