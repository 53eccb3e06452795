"""Where a reflector may be: a probability for each of a directivity's directions."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from twin.core.coverage import covered_angles
from twin.core.errors import InputError
from twin.core.geometry import is_frontal, unit_vectors
from twin.core.results import PathLike
from twin.core.tables import read_table

Prior = PathLike | ArrayLike
"""`frontal`, `all`, a CSV file of `azimuth`, `elevation` and `weight`, or a weight for each direction."""

NAMED_PRIORS = ("frontal", "all")
_EQUAL_ENOUGH = 0.02  # bits of entropy by which the areas of an equal-area list seem to fall short
_LEAST_WEIGHT = 1e-12  # of the greatest


def weigh(vectors: np.ndarray, prior: Prior) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which directions are possible; and of those, the probability and the solid angle. Weights are per solid angle."""
    density = _density(vectors, prior)
    if not density.max() > 0:
        raise InputError("--prior leaves none of the directions; give weights above 0, or `all`.")
    possible = density > _LEAST_WEIGHT * density.max()
    frontal = is_frontal(vectors)
    counted = frontal if frontal[possible].all() else np.ones_like(frontal)
    areas = covered_angles(vectors[counted], frontal_only=bool(frontal[counted].all()))
    if np.average(np.log2(areas / areas.mean()), weights=areas) < _EQUAL_ENOUGH:
        areas[:] = areas.mean()
    areas = areas[possible[counted]]
    return possible, density[possible] * areas / (density[possible] @ areas), areas


def _density(vectors: np.ndarray, prior: Prior) -> np.ndarray:
    if isinstance(prior, str) and prior.lower() in NAMED_PRIORS:
        return (is_frontal(vectors) | (prior.lower() == "all")).astype(float)
    if isinstance(prior, str | Path):
        if not Path(prior).is_file():
            raise InputError(f"--prior: '{prior}' is neither a file nor one of {', '.join(NAMED_PRIORS)}.")
        azimuth, elevation, weight = read_table(Path(prior), ("azimuth", "elevation", "weight")).values()
        rows = KDTree(unit_vectors(azimuth, elevation))
        gaps, nearest = rows.query(vectors)
        spacings = np.nan_to_num(rows.query(rows.data, [2])[0][:, 0], posinf=0)
        least = np.median(KDTree(vectors).query(vectors, [2])[0])
        return weight[nearest] * (gaps <= np.maximum(spacings, max(np.median(spacings), least))[nearest])
    given = np.asarray(prior, float)
    if given.shape != (len(vectors),) or not (np.isfinite(given) & (given >= 0)).all():
        raise InputError(f"prior: give a weight of 0 or more for each of the {len(vectors):,} directions.")
    return given
