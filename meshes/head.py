"""From a head file to the mesh that is solved."""

from dataclasses import dataclass

import numpy as np
import trimesh
from scipy.spatial import KDTree

from twin.core.errors import InputError, require_range
from twin.core.head import Head, Patch
from twin.core.model import METRES_PER_UNIT
from twin.meshes.bat import bat_mesh, bat_patches
from twin.meshes.edits import edited, turned
from twin.meshes.files import read_mesh
from twin.meshes.remesh import AREA_PER_SQUARED_EDGE, is_sound, remesh
from twin.meshes.repair import Report, repair
from twin.meshes.topology import edge_lengths, mean_edge, new_mesh

MOST_FACES = 1_000_000  # that are solved
_SIZES = (1e-3, 3.0)  # m: outside this range the unit is taken to be wrong
_LEAST_EDGES_PER_WAVELENGTH = 6.0  # of a mesh that is solved as it is
_EDGES_PER_WAVELENGTH = 7.0  # of a new mesh
_COARSENED_ABOVE = 60_000  # faces
_FACES_FOR_SHAPE = (6_000, 36_000)  # a new mesh has as many as the old, within these bounds, if the band asks for fewer
_BAT_EDGE = 0.45  # mm
_PATCH_SAMPLES = 8  # along each edge of a face


@dataclass(frozen=True)
class HeadMesh:
    """A sound mesh in metres, in the project's frame; the share of each face in each patch; what was done to it."""

    mesh: trimesh.Trimesh
    patches: dict[str, np.ndarray]
    repairs: tuple[str, ...]


def prepare_head(head: Head, wavelength: float = np.inf, edge: float | None = None) -> HeadMesh:
    """The head's mesh, repaired, edited, and sized for `wavelength` or else to `edge`, both in m.

    A sound mesh of a suitable size is left exactly as it is.
    """
    if edge is not None:
        require_range("--edge, in metres,", edge, 1e-6, 1.0)
    metres, repairs = METRES_PER_UNIT[head.units], list[str]()
    try:
        mesh = bat_mesh(head.bat) if head.bat else _read(head)
        patches = head.patches or (bat_patches(mesh) if head.bat else {})
        mesh = repair(mesh, repairs.append)
        for number, edit in enumerate(head.edits, 1):
            mesh = edited(mesh, edit, head.frame.axes, number)
            if edit.remove:
                mesh = repair(mesh, repairs.append)
            patches = {
                name: Patch(points=turned(np.array(patch.points), edit, head.frame.axes).tolist(), radius=patch.radius)
                for name, patch in patches.items()
            }
        for name, patch in patches.items():
            _require_near(patch, name, mesh, head.units)
        sized = _sized(mesh, head, wavelength / metres, edge and edge / metres, repairs.append)
        shares = {name: _shares(patch, name, sized, exact=sized is mesh) for name, patch in patches.items()}
    except InputError as error:
        name = str(head.mesh or "the generated bat")
        raise (error if name in str(error) else InputError(f"{name}: {error}")) from None
    return HeadMesh(new_mesh(head.frame.to_local(sized.vertices) * metres, sized.faces), shares, tuple(repairs))


def shortest_wavelength(mesh: trimesh.Trimesh) -> float:
    """At which the mesh is still solved without being refined."""
    return _LEAST_EDGES_PER_WAVELENGTH * max(mean_edge(mesh), edge_lengths(mesh).max() / 2)


def _read(head: Head) -> trimesh.Trimesh:
    assert head.mesh is not None
    mesh = read_mesh(head.mesh)
    size = float(np.ptp(np.percentile(mesh.triangles_center, [1, 99], axis=0), axis=0).max())  # crumbs aside
    if not _SIZES[0] <= size * METRES_PER_UNIT[head.units] <= _SIZES[1]:
        likely = [unit for unit, metres in METRES_PER_UNIT.items() if 0.01 <= size * metres <= 0.3]
        raise InputError(
            f"it is {size:.3g} {head.units} across, and a head is between 1 mm and 3 m; "
            + (f"should `units` be {' or '.join(likely)}?" if likely else "check `units`.")
        )
    return mesh


def _sized(mesh: trimesh.Trimesh, head: Head, wavelength: float, edge: float | None, report: Report) -> trimesh.Trimesh:
    faces, mean = len(mesh.faces), mean_edge(mesh)
    if edge is None:
        for_shape = (
            _BAT_EDGE if head.bat else np.sqrt(mesh.area / AREA_PER_SQUARED_EDGE / np.clip(faces, *_FACES_FOR_SHAPE))
        )
        edge = min(wavelength / _EDGES_PER_WAVELENGTH, for_shape)
        suits = not head.bat and (faces <= _COARSENED_ABOVE or mean > edge / 1.5)
    elif edge > wavelength / _LEAST_EDGES_PER_WAVELENGTH:
        most = wavelength / _LEAST_EDGES_PER_WAVELENGTH * METRES_PER_UNIT[head.units]
        raise InputError(f"--edge is too long for the band; give at most {most:.3g} m, a sixth of the wavelength.")
    else:
        suits = abs(mean / edge - 1) < 0.05
    if suits and not head.rebuild and shortest_wavelength(mesh) <= wavelength and is_sound(mesh):
        return mesh
    metres = METRES_PER_UNIT[head.units]
    if (needed := mesh.area / AREA_PER_SQUARED_EDGE / edge**2) > MOST_FACES:
        raise InputError(
            f"it is {mesh.extents.max() * metres:.3g} m across, and would need {needed:,.0f} faces where the limit is "
            f"{MOST_FACES:,}; check `units`, or lower the highest frequency."
        )
    sized = remesh(mesh, edge, report, rebuild=head.rebuild)
    report(
        f"remeshed from {faces:,} to {len(sized.faces):,} faces, with edges of {1e3 * metres * mean_edge(sized):.3g} mm"
    )
    return sized


def _require_near(patch: Patch, name: str, mesh: trimesh.Trimesh, units: str) -> None:
    """Each point must reach the surface; checked early, since remeshing can take a while."""
    radii = edge_lengths(mesh).max(axis=1)
    for point in patch.points:
        gaps = np.linalg.norm(mesh.triangles_center - point, axis=1)
        near = mesh.triangles[gaps - radii <= gaps.min()]
        gap = np.linalg.norm(trimesh.triangles.closest_point(near, np.tile(point, (len(near), 1))) - point, axis=1)
        if (nearest := np.nanmin(gap)) > patch.radius:
            raise InputError(
                f"the patch '{name}' catches no face at {list(point)}, which is {nearest:.3g} {units} from the surface; "
                "give it in the mesh's own units and axes (`twin inspect` lets you click it), or widen its radius."
            )


def _shares(patch: Patch, name: str, mesh: trimesh.Trimesh, *, exact: bool) -> np.ndarray:
    """Whole faces by their centroids if the mesh is the user's own; else the part of each within the radius."""
    tree = KDTree(patch.points)
    gaps = tree.query(mesh.triangles_center)[0]
    shares = (gaps <= patch.radius).astype(float)
    if not exact:
        border = np.abs(gaps - patch.radius) < edge_lengths(mesh).max(axis=1)
        u, v = np.nonzero(np.add.outer(*[np.arange(_PATCH_SAMPLES)] * 2) < _PATCH_SAMPLES)
        samples = (np.column_stack([u, v, _PATCH_SAMPLES - 1 - u - v]) + 1 / 3) / _PATCH_SAMPLES
        shares[border] = np.mean(tree.query(samples @ mesh.triangles[border])[0] <= patch.radius, axis=1)
    if not shares.any():
        raise InputError(f"the patch '{name}' catches no face; widen its radius to more than {gaps.min():.3g}.")
    return shares
