"""Echoes by boundary elements, of one body or of a few that lie close together."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import trimesh
from scipy.interpolate import make_interp_spline

from twin.bem.cost import Cost, sweep_cost
from twin.bem.scattering import Scatterer
from twin.core.geometry import Pose
from twin.core.scene import MeshObject
from twin.echoes.bodies import Body
from twin.echoes.spectra import Colour
from twin.meshes.intersections import crossing_faces
from twin.meshes.panels import SMOOTH, Panels
from twin.meshes.primitives import unit_solid
from twin.meshes.remesh import AREA_PER_SQUARED_EDGE
from twin.meshes.solids import solid
from twin.meshes.topology import mean_edge

_EDGES_PER_WAVELENGTH = 8
_FACES_FOR_SHAPE, _EDGES_AROUND = 2000, 12  # at least, however long the wavelength
_PHASE_STEP = 0.4  # rad over the radius, between frequencies that are solved
_TIER = 1.6  # the ratio of frequencies that share a mesh


@dataclass(frozen=True)
class Cluster:
    """Bodies that are solved as one surface, and so keep their places relative to one another."""

    bodies: Sequence[Body]

    @property
    def frame(self) -> Pose:
        first = self.bodies[0].pose
        centres, radii = np.array([body.pose.origin for body in self.bodies]), [[body.radius] for body in self.bodies]
        return Pose(((centres - radii).min(axis=0) + (centres + radii).max(axis=0)) / 2, first.axes)

    @property
    def radius(self) -> float:
        return max(float(np.linalg.norm(body.pose.origin - self.frame.origin)) + body.radius for body in self.bodies)

    def faces(self, k: float) -> float:
        return sum(_area(body) / AREA_PER_SQUARED_EDGE / _edge(body, k) ** 2 for body in self.bodies)

    def wavenumbers(self, low: float, high: float, asked: np.ndarray | None) -> np.ndarray:
        """Those to solve at: the ones `asked` for, unless fewer serve to interpolate them."""
        count = int((high - low) * self.radius / _PHASE_STEP) + 5 if low < high else 1
        return asked if asked is not None and len(asked) <= count else np.linspace(low, high, count)

    def cost(self, wavenumbers: np.ndarray, sources: int) -> Cost:
        extents = np.ptp(np.vstack([self.frame.to_local(body.points(_CUBE)) for body in self.bodies]), axis=0)
        costs = [
            sweep_cost(
                int(self.faces(tier[-1])), min(_edge(body, tier[-1]) for body in self.bodies), extents, tier, sources
            )
            for tier in self._tiers(wavenumbers)
        ]
        return Cost(sum(cost.seconds for cost in costs), max(cost.memory for cost in costs))

    def solve(
        self, wavenumbers: np.ndarray, positions: np.ndarray, speed: float, advance: Callable[[float], None]
    ) -> list[Colour]:
        """Scattering lengths by channel and frequency, for each set of `positions` (set, transducer, 3) in `frame`."""
        lengths, done = np.empty((len(wavenumbers), len(positions), positions.shape[1] - 1), complex), 0
        for tier in self._tiers(wavenumbers):
            scatterer = Scatterer(self._mesh(tier[-1]), tier[-1])
            for index, some, found in scatterer.amplitudes(tier, positions[:, 0], positions[:, 1:]):
                lengths[done + index, some] = found
                advance(len(found) * self.faces(tier[index]))
            done += len(tier)
        return [partial(_interpolated, wavenumbers * speed / (2 * np.pi), each) for each in lengths.swapaxes(0, 1)]

    def _tiers(self, wavenumbers: np.ndarray) -> Iterator[np.ndarray]:
        coarseness = np.log(self.faces(wavenumbers[-1]) / np.array([self.faces(k) for k in wavenumbers]))
        yield from np.split(wavenumbers, 1 + np.flatnonzero(np.diff(coarseness // (2 * np.log(_TIER)))))

    def _mesh(self, k: float) -> trimesh.Trimesh:
        parts = [_solid(body, _edge(body, k)) for body in self.bodies]
        for part, body in zip(parts, self.bodies, strict=True):
            part.vertices = self.frame.to_local(body.pose.to_world(part.vertices))
        mesh = sum(parts[1:], parts[0])
        if len(parts) > 1 and (
            (union := trimesh.boolean.union(parts)).body_count < mesh.body_count or crossing_faces(mesh).any()
        ):
            return solid(Panels(np.asarray(union.vertices), np.asarray(union.faces), SMOOTH), mean_edge(mesh))
        return mesh


_CUBE = np.indices((2, 2, 2)).reshape(3, -1).T - 0.5


def _area(body: Body) -> float:
    return float(np.linalg.norm(body.area_vectors(body.shape.panels.area_vectors), axis=1).sum()) * (1 + body.two_sided)


def _edge(body: Body, k: float) -> float:
    for_shape = min(np.sqrt(_area(body) / AREA_PER_SQUARED_EDGE / _FACES_FOR_SHAPE), np.pi * body.width / _EDGES_AROUND)
    return min(for_shape, 2 * np.pi / k / _EDGES_PER_WAVELENGTH)


def _solid(body: Body, edge: float) -> trimesh.Trimesh:
    """In the body's frame."""
    mesh: Panels | trimesh.Trimesh = body.shape.panels
    if not isinstance(body.thing, MeshObject) and body.thing.shape not in ("box", "pyramid"):
        mesh = unit_solid(body.thing.shape, int(np.pi * body.scale[0] / edge) + 1)
    return solid(Panels(np.asarray(mesh.vertices) * body.scale, np.asarray(mesh.faces), SMOOTH), edge)


def _interpolated(solved: np.ndarray, lengths: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    return make_interp_spline(solved, lengths, min(3, len(solved) - 1))(frequencies.clip(solved[0], solved[-1])).T
