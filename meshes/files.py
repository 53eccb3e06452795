"""Reading mesh files."""

from pathlib import Path

import numpy as np
import trimesh

from twin.core.errors import InputError
from twin.core.model import MESH_SUFFIXES

LARGEST_FILE = 2**30  # bytes
MOST_FACES = 10_000_000


def read_mesh(path: Path) -> trimesh.Trimesh:
    """The triangles of a file as they stand in it, in its own units."""
    if path.suffix.lower() not in MESH_SUFFIXES:
        raise InputError(f"{path}: a mesh file ends in {', '.join(MESH_SUFFIXES)}; export it as one of those.")
    if path.stat().st_size > LARGEST_FILE:
        raise InputError(f"{path} is larger than the limit of {LARGEST_FILE >> 30} GB; decimate it.")
    try:
        loaded = trimesh.load_mesh(path, process=False, skip_materials=True)
        mesh = trimesh.Trimesh(loaded.vertices, loaded.faces, process=False)
        corners = mesh.vertices[mesh.faces]
    except Exception as error:  # trimesh's parsers raise whatever a damaged file leads them into
        raise InputError(f"{path} cannot be read as a mesh; it may be truncated, so export it again.") from error
    if not 0 < len(mesh.faces) <= MOST_FACES:
        raise InputError(f"{path} has {len(mesh.faces):,} faces; give a whole file of 1 to {MOST_FACES:,} triangles.")
    if not np.isfinite(corners).all():
        raise InputError(f"{path} has coordinates that are not finite numbers; export it again.")
    return mesh
