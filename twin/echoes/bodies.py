"""A scene's objects as triangles in the world, and the rays that they stop."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import trimesh
from embreex.mesh_construction import TriangleMesh
from embreex.rtcore_scene import EmbreeScene

from twin.core.geometry import Pose
from twin.core.model import METRES_PER_UNIT
from twin.core.scene import MeshObject, Primitive
from twin.echoes import _kernels
from twin.meshes.files import read_mesh
from twin.meshes.primitives import segments_for, unit_solid

_SAG = 1 / 100  # of a wavelength: how far a curved primitive's facets may stray


@dataclass(frozen=True)
class Body:
    """A mesh of about unit size, which `scale` and `pose` put in the world.

    Rays are cast in the mesh's own coordinates, where Embree's single precision is enough wherever the body lies.
    """

    mesh: trimesh.Trimesh
    tracer: EmbreeScene
    scale: np.ndarray
    pose: Pose
    convex: bool

    @property
    def vertices(self) -> np.ndarray:
        return self.pose.to_world(np.asarray(self.mesh.vertices) * self.scale)

    @property
    def radius(self) -> float:
        """Of a sphere about `pose.origin` that holds the body."""
        return 0.51 * float(np.linalg.norm(self.scale))

    def first_hit(self, starts: np.ndarray, end: np.ndarray, *, parallel: bool = False) -> np.ndarray:
        """The fraction of the way from each start to `end` at which the body is met; infinite if it is not.

        If `parallel`, `end` is counted from each start.
        """
        to_mesh = self.pose.axes / self.scale
        starts = starts @ to_mesh
        starts -= self.pose.origin @ to_mesh
        end = (end if parallel else end - self.pose.origin) @ to_mesh
        fractions = np.full(len(starts), np.inf)
        if len(near := _kernels.crossing_unit_cube(starts, end, parallel)):
            steps = np.tile(end, (len(near), 1)) if parallel else end - starts[near]
            reach = self.tracer.run(starts[near].astype(np.float32), steps.astype(np.float32), query="DISTANCE")
            fractions[near] = np.where(reach < 1, reach, np.inf)
        return fractions

    def encloses(self, point: np.ndarray) -> bool:
        """Whether the outward faces wind once around `point`. A room, whose faces look inward, encloses nothing."""
        local = self.pose.to_local(point) / self.scale
        if np.abs(local).max() > 0.5:
            return False
        a, b, c = np.moveaxis(self.mesh.triangles - local, 1, 0)
        la, lb, lc = (np.linalg.norm(corner, axis=1) for corner in (a, b, c))
        denominator = la * lb * lc + np.vecdot(a, b) * lc + np.vecdot(b, c) * la + np.vecdot(c, a) * lb
        return bool(np.arctan2(np.vecdot(a, np.cross(b, c)), denominator).sum() > 1.99 * np.pi)


def make_body(thing: Primitive | MeshObject, wavelength: float) -> Body:
    """The body of a scene's object; a curved primitive is meshed finely enough for `wavelength`."""
    if not isinstance(thing, MeshObject):
        segments = segments_for(thing.shape, thing.extents[0] / 2, _SAG * wavelength)
        return Body(*_traced_solid(thing.shape, segments), np.array(thing.extents), thing.pose, convex=True)
    mesh, metres = read_mesh(thing.mesh), METRES_PER_UNIT[thing.units]
    centre, size = mesh.bounds.mean(axis=0), mesh.extents.max() or 1.0
    mesh.vertices = (mesh.vertices - centre) / size
    pose = thing.pose.carrying(Pose(centre * metres, np.eye(3)))
    return Body(mesh, _tracer(mesh), np.full(3, size * metres), pose, convex=False)


@lru_cache(maxsize=64)
def _traced_solid(shape: str, segments: int) -> tuple[trimesh.Trimesh, EmbreeScene]:
    mesh = unit_solid(shape, segments)
    return mesh, _tracer(mesh)


def _tracer(mesh: trimesh.Trimesh) -> EmbreeScene:
    scene = EmbreeScene(robust=True)  # robust: no ray slips through a shared edge
    TriangleMesh(scene, np.asarray(mesh.vertices, np.float32), np.asarray(mesh.faces, np.int32))
    return scene
