"""Symmetric rules on a triangle: barycentric points, and weights that add up to 1."""

import numpy as np


def _orbit(outer: float) -> np.ndarray:
    return outer + (1 - 3 * outer) * np.eye(3)


DEGREE_2_POINTS = _orbit(1 / 6)
DEGREE_4_POINTS = np.vstack([_orbit(0.445948490915965), _orbit(0.091576213509771)])
DEGREE_4_WEIGHTS = np.repeat([0.223381589678011, 0.109951743655322], 3)
