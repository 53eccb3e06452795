"""Random arrangements of primitives in a region."""

import numpy as np
from scipy.optimize import nnls
from scipy.spatial.transform import Rotation

from twin.core.errors import InputError
from twin.core.recipe import Recipe
from twin.core.scene import Box, Primitive, Pyramid, Round, Sphere
from twin.meshes.primitives import unit_solid

_PLACEMENTS, _RESTARTS = 30, 100  # tries for one object, and for the whole arrangement
_OUTLINE_SEGMENTS = 32
_OUTLINE_GROWTH = 1.01  # makes the coarse outline of a curved solid hold it whole


def draw_objects(recipe: Recipe, rng: np.random.Generator) -> list[Primitive]:
    """Objects in any orientation, wholly inside the region and not overlapping."""
    count = rng.integers(*recipe.objects.count, endpoint=True)
    for _ in range(_RESTARTS):
        objects = _arrange([_draw_solid(recipe, rng) for _ in range(count)], recipe, rng)
        if objects is not None:
            return objects
    raise InputError(f"{count} objects do not fit in the region; lower objects.count or objects.size.")


def _draw_solid(recipe: Recipe, rng: np.random.Generator) -> Primitive:
    shape = recipe.objects.shapes[rng.integers(len(recipe.objects.shapes))]
    width, depth, height = rng.uniform(*recipe.objects.size, 3).tolist()
    match shape:
        case "sphere":
            return Sphere(radius=width / 2)
        case "box":
            return Box(size=(width, depth, height))
        case "pyramid":
            return Pyramid(side=width, height=height)
        case _:
            return Round(shape=shape, radius=width / 2, height=height)


def _arrange(solids: list[Primitive], recipe: Recipe, rng: np.random.Generator) -> list[Primitive] | None:
    centre, half = np.array(recipe.region.centre), recipe.region.size / 2
    placed: list[Primitive] = []
    outlines: list[np.ndarray] = []
    for solid in solids:
        for _ in range(_PLACEMENTS):
            rotation = Rotation.random(rng=rng)
            outline = rotation.apply(_outline(solid))
            low, high = centre - half - outline.min(axis=0), centre + half - outline.max(axis=0)
            position = low + (high - low) * rng.random(3)
            if (low <= high).all() and not any(_overlap(outline + position, other) for other in outlines):
                break
        else:
            return None
        pose = {
            "position": tuple(position.tolist()),
            "rotation": tuple(rotation.as_euler("ZYX", degrees=True).tolist()),
        }
        placed.append(solid.model_copy(update=pose))
        outlines.append(outline + position)
    return placed


def _outline(solid: Primitive) -> np.ndarray:
    if isinstance(solid, Box | Pyramid):
        return np.asarray(unit_solid(solid.shape, 4).vertices) * solid.extents
    return np.asarray(unit_solid(solid.shape, _OUTLINE_SEGMENTS).vertices) * solid.extents * _OUTLINE_GROWTH


def _overlap(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two convex hulls share a point: one that is a mean, with weights ≥ 0, of the corners of each."""
    is_first = np.arange(len(first) + len(second)) < len(first)
    equations = np.vstack([np.vstack([first, -second]).T, is_first, ~is_first])
    return bool(nnls(equations, np.array([0.0, 0.0, 0.0, 1.0, 1.0]))[1] < 1e-9)
