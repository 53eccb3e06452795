"""The shapes on which the fast engine is held against the wave equation, and their levels by boundary elements."""

import json
from pathlib import Path

import numpy as np
import trimesh
from trimesh import creation
from trimesh.transformations import rotation_matrix

import twin
from samples import SPEED
from twin.core.geometry import angles, equal_area_directions

RADIUS = 0.1  # m, circumscribed
SIZES = (10, 20)  # ka at the middle of each third of an octave
ASPECTS = {
    "around": np.column_stack([np.arange(0, 360, 10), np.zeros(36)]),
    "all over": np.column_stack(angles(equal_area_directions(36))),
}
STORED = Path(__file__).parent / "echoes" / "bem-levels.json"
_ALONG_X = rotation_matrix(np.pi / 2, [0, 1, 0])


def _bowl():
    turn = np.linspace(0, np.pi / 2, 49)
    arc = np.column_stack([np.sin(turn), -np.cos(turn)])
    return creation.revolve(np.vstack([arc, 0.92 * arc[::-1]]), sections=192).apply_transform(_ALONG_X)


def _dihedral():
    plates = [creation.box(bounds=[[0, 0, 0], [*sides, 1]]) for sides in ((1, 0.07), (0.07, 1))]
    return trimesh.boolean.union(plates).apply_transform(rotation_matrix(-np.pi / 4, [0, 0, 1]))


def _neighbours():
    return creation.icosphere(5, 0.6).apply_translation([0, 0.9, 0]) + creation.box().apply_translation([0, -0.6, 0])


SHAPES = {
    "sphere": lambda: creation.icosphere(5),
    "cube": creation.box,
    "cylinder": lambda: creation.cylinder(0.5, 1.5, 128).apply_transform(_ALONG_X),
    "cone": lambda: creation.cone(0.5, 1.2, 128).apply_transform(_ALONG_X),
    "dihedral": _dihedral,
    "bowl": _bowl,
    "sphere and cube": _neighbours,
}


def band_levels(name, size, folder, **options):
    """The mean power over five frequencies in dB, for each set of `ASPECTS`."""
    if not (path := Path(folder) / f"{name}.ply").exists():
        mesh = SHAPES[name]()
        centre, _ = trimesh.nsphere.minimum_nsphere(mesh.convex_hull.vertices[:: 1 + len(mesh.vertices) // 4000])
        mesh.apply_translation(-centre).apply_scale(RADIUS / np.linalg.norm(mesh.vertices, axis=1).max()).export(path)
    frequencies = size * 2 ** (np.linspace(-0.4, 0.4, 5) / 3) * SPEED / (2 * np.pi * RADIUS)
    directions = np.vstack(list(ASPECTS.values()))
    result = twin.strength(path, units="m", freq=frequencies, directions=directions, sound_speed=SPEED, **options)
    return 10 * np.log10((abs(result.scattering_length.values) ** 2).mean(axis=0)).reshape(len(ASPECTS), -1)


def stored_levels():
    return json.loads(STORED.read_text()) if STORED.exists() else {}


def band_errors(found, expected):
    """dB rms over the echoes within 20 dB of the strongest, for each set of aspects."""
    expected = np.array(expected)
    return np.sqrt(np.mean((found - expected) ** 2, axis=1, where=expected > expected.max(axis=1, keepdims=True) - 20))
