"""The width of a main lobe."""

import numpy as np

from twin.core.coverage import Triangulation
from twin.core.geometry import angles, unit_vectors

PLANES = ("horizontal", "vertical")
_OFFSETS = np.radians(np.arange(0, 180.1, 0.5))


def beam_widths(amplitudes: np.ndarray, directions: np.ndarray, triangulation: Triangulation) -> np.ndarray:
    """Degrees between the half-power points, on a great circle through the peak of `amplitudes` in each of `PLANES`.

    A width is NaN where the level never falls so far, or where the directions end first.
    """
    peak = directions[amplitudes.argmax()]
    sideways = unit_vectors(angles(peak)[0] + 90, 0)
    tangents = np.array([sideways, -sideways, np.cross(peak, sideways), np.cross(sideways, peak)])
    arcs = np.cos(_OFFSETS)[:, None] * peak + np.sin(_OFFSETS)[:, None] * tangents[:, None]
    corners, weights = triangulation.locate(arcs.reshape(-1, 3))
    excess = np.vecdot(weights, amplitudes[corners]).reshape(4, -1) - amplitudes.max() / np.sqrt(2)
    return np.degrees([_first_crossing(arc) for arc in excess]).reshape(2, 2).sum(axis=1)


def _first_crossing(excess: np.ndarray) -> float:
    outside = int(np.argmin(excess > 0))  # NaN counts as outside
    if outside == 0:
        return np.nan
    return _OFFSETS[outside] - _OFFSETS[1] * excess[outside] / (excess[outside] - excess[outside - 1])
