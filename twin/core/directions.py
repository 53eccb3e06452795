"""Lists of directions, as users give them."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from twin.core.errors import InputError
from twin.core.geometry import angles, equal_area_directions
from twin.core.tables import RANGES, read_table

DEFAULT_DIRECTIONS = 4704


def parse_directions(directions: str | Path | ArrayLike | None) -> np.ndarray:
    """Azimuth and elevation in degrees, shape (n, 2), from a file or an array; by default, all round in equal areas."""
    if directions is None:
        return np.column_stack(angles(equal_area_directions(DEFAULT_DIRECTIONS)))
    if isinstance(directions, str | Path):
        return np.column_stack(list(read_table(Path(directions), ("azimuth", "elevation")).values()))
    given = np.atleast_2d(np.asarray(directions, float))
    if (
        given.shape[1:] != (2,)
        or not len(given)
        or not (np.abs(given) <= [RANGES["azimuth"][1], RANGES["elevation"][1]]).all()
    ):
        raise InputError("directions: give rows of azimuth within ±360° and elevation within ±90°.")
    return given
