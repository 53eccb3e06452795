"""A scene's objects, placed in the world."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import trimesh

from twin.core.errors import InputError
from twin.core.geometry import Pose, normalised
from twin.core.model import METRES_PER_UNIT
from twin.core.scene import MeshObject, Thing
from twin.echoes._mirrors import MIRROR
from twin.echoes._quadrics import KINDS
from twin.echoes._rays import BODY, TRIANGLE, World
from twin.echoes.shapes import Shape, primitive_shape
from twin.meshes.files import read_mesh
from twin.meshes.panels import FACETED, SMOOTH, Panels
from twin.meshes.primitives import segments_for
from twin.meshes.smoothing import smoothed

DRAWING_WAVELENGTH = 0.05  # m: for a body that is only drawn, it sets how finely curves are meshed
_SAG = 1 / 100  # of a wavelength: how far the facets of a curved surface may stray
_SAG_OF_SIZE = 1 / 400
_REMEMBERED_MESHES = 16


@dataclass(frozen=True)
class Body:
    """The `shape` of `thing`, which `scale` and `pose` put in the world. `centre` is in the thing's own frame.

    `radius` is that of the sphere about the centre that holds it, and `width` the middle of its three extents.
    A `room` is heard from inside. A mesh that `looks_inward` may be one.
    """

    thing: Thing
    shape: Shape
    scale: np.ndarray
    centre: np.ndarray
    pose: Pose
    radius: float
    width: float
    looks_inward: bool = False
    room: bool = False

    @property
    def convex(self) -> bool:
        return self.shape.panels.is_convex and not self.room

    @property
    def may_be_a_room(self) -> bool:
        return self.looks_inward or self.thing.room

    @cached_property
    def two_sided(self) -> bool:
        return self.room or not self.shape.panels.is_closed

    def at(self, time: float, ping: int) -> "Body":
        return replace(self, pose=self.thing.pose_at(time, ping).carrying(Pose(self.centre, np.eye(3))))

    def points(self, local: np.ndarray) -> np.ndarray:
        """From the shape's coordinates to the world's."""
        return local @ (self.pose.axes * self.scale).T + self.pose.origin

    def area_vectors(self, local: np.ndarray) -> np.ndarray:
        return local @ (self.pose.axes * self.scale.prod() / self.scale).T

    def normals(self, local: np.ndarray) -> np.ndarray:
        return normalised(self.area_vectors(local))

    @cached_property
    def mirrors(self) -> np.ndarray:
        """Its flat panels."""
        flats = self.shape.flats
        mirrors = np.zeros(len(flats.points), MIRROR)
        mirrors["centre"], mirrors["normal"] = self.points(flats.points), self.normals(flats.area_vectors)
        mirrors["radius"], mirrors["two_sided"] = np.linalg.norm(flats.extents * self.scale, axis=1) / 2, self.two_sided
        return mirrors

    def gaps(self, points: np.ndarray) -> np.ndarray:
        """From `points` to the bounding box."""
        return np.linalg.norm(np.maximum(np.abs(self.pose.to_local(points)) - self.scale / 2, 0), axis=-1)

    def encloses(self, point: np.ndarray) -> bool:
        """Whether the faces wind once around `point`."""
        local = self.pose.to_local(point) / self.scale
        if np.abs(local).max() > 0.5:
            return False
        a, b, c = np.moveaxis(self.shape.panels.vertices[self.shape.panels.faces] - local, 1, 0)
        la, lb, lc = (np.linalg.norm(corner, axis=1) for corner in (a, b, c))
        denominator = la * lb * lc + np.vecdot(a, b) * lc + np.vecdot(b, c) * la + np.vecdot(c, a) * lb
        return bool(np.arctan2(np.vecdot(a, np.cross(b, c)), denominator).sum() > 1.99 * np.pi)


def make_body(thing: Thing, wavelength: float) -> Body:
    """At the first ping. Curved surfaces are meshed finely enough for `wavelength`."""
    if isinstance(thing, MeshObject):
        return _from_file(thing, wavelength).at(0, 0)
    extents = np.array(thing.extents)
    shape = primitive_shape(thing.shape, segments_for(thing.shape, extents[0] / 2, _SAG * wavelength))
    across = np.hypot(*extents[:2]) if thing.shape in ("box", "pyramid") else extents[0]
    radius = 0.501 * (across if thing.shape == "sphere" else np.hypot(across, extents[2])) + 0.002 * across
    return Body(thing, shape, extents, np.zeros(3), thing.pose_at(0, 0), radius, sorted(thing.extents)[1])


def world_of(bodies: Sequence[Body], clusters: Sequence[int] | None = None, *, traced: bool = True) -> World:
    """For the kernels. Unless `traced`, it has no triangles, and no ray may be cast."""
    table = np.zeros(len(bodies), BODY)
    table["cluster"] = range(len(bodies)) if clusters is None else clusters
    table["kind"] = [0 if body.room else KINDS.get(getattr(body.thing, "shape", ""), 0) for body in bodies]
    for row, body in zip(table, bodies, strict=True):
        row["centre"], row["to_local"], row["radius"] = body.pose.origin, (body.pose.axes / body.scale).T, body.radius
        row["width"], row["reflection"], row["convex"] = body.width, body.thing.reflection, body.convex
        row["has_flats"] = len(body.shape.flats.points) > 0
    meshed = np.flatnonzero(traced & (table["kind"] == 0))
    if not (trees := [bodies[index].shape.tree for index in meshed.tolist()]):
        return World(table, np.empty((0, 6), np.float32), np.empty(0, TRIANGLE))
    boxes, triangles = np.array([[len(part) for part in tree] for tree in trees]).T
    table["first_box"][meshed], table["leaves"][meshed] = np.cumsum(boxes) - boxes, boxes // 2
    table["first_triangle"][meshed], table["leaf_size"][meshed] = (
        np.cumsum(triangles) - triangles,
        2 * triangles // boxes,
    )
    if len(trees) == 1:
        return World(table, *trees[0])
    # As bytes, since numpy copies records field by field.
    joined = np.concatenate([tree[1].view(np.uint8) for tree in trees]).view(TRIANGLE)
    return World(table, np.concatenate([tree[0] for tree in trees]), joined)


def body_of_mesh(thing: Thing, mesh: trimesh.Trimesh, wavelength: float) -> Body:
    """`mesh` is in metres, and takes the place of the shape of `thing`."""
    return _sized(thing, _UnitMesh(mesh, smooth=True), 1.0, wavelength).at(0, 0)


class _UnitMesh:
    """A mesh scaled into the unit cube. `centre` and `size` are in its own units."""

    def __init__(self, mesh: trimesh.Trimesh, *, smooth: bool) -> None:
        self.centre, self.size = mesh.bounds.mean(axis=0), 1.02 * mesh.extents.max() or 1.0  # smoothing may bulge
        mesh.vertices, self.smooth = (mesh.vertices - self.centre) / self.size, smooth
        self.panels, self.looks_inward = Panels.of(mesh, SMOOTH if smooth else FACETED)


def _from_file(thing: MeshObject, wavelength: float) -> Body:
    stamp = thing.mesh.stat()
    mesh = _read(thing.mesh, (stamp.st_mtime_ns, stamp.st_size), thing.smooth)
    return _sized(thing, mesh, thing.scale * METRES_PER_UNIT[thing.units], wavelength)


def _sized(thing: Thing, mesh: _UnitMesh, metres: float, wavelength: float) -> Body:
    size = mesh.size * metres
    shape, width, radius = _shape(mesh, 2 ** np.ceil(np.log2(wavelength / size)))  # rounded, to serve many sizes
    scale, centre = np.full(3, size), mesh.centre * metres
    return Body(thing, shape, scale, centre, thing.pose, radius * size, width * size, mesh.looks_inward)


@lru_cache(maxsize=_REMEMBERED_MESHES)
def _read(path: Path, version: tuple[int, int], smooth: bool) -> _UnitMesh:
    mesh = read_mesh(path)
    try:
        return _UnitMesh(mesh, smooth=smooth)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


@lru_cache(maxsize=_REMEMBERED_MESHES)
def _shape(mesh: _UnitMesh, wavelength: float) -> tuple[Shape, float, float]:
    """With its width and its radius. All lengths are over its size."""
    panels = smoothed(mesh.panels, min(_SAG * wavelength, _SAG_OF_SIZE)) if mesh.smooth else mesh.panels
    vertices = panels.vertices
    principal = vertices @ np.linalg.eigh(np.cov(vertices.T))[1]
    width = min(np.median(np.ptp(points, axis=0)) for points in (vertices, principal))
    return Shape(panels, wavelength / 5), width, 1.001 * np.linalg.norm(vertices, axis=1).max()
