"""A body's faces, cut into facets."""

import numpy as np

from twin.core.errors import InputError
from twin.echoes._facets import FACET, cut_facets
from twin.echoes.bodies import Body

MOST_FACETS = 2**24  # of one body
FACET_SIZE = 1 / 6  # of √(wavelength × range), over which the path is nearly linear


def facets_of(
    body: Body, chosen: np.ndarray, viewers: np.ndarray, wavelength: float, longest: float, *, all_round: bool = False
) -> np.ndarray:
    """Of the `chosen` faces that any of the `viewers` faces, or of them `all_round`. None is over `longest` m long."""
    panels, size, two_sided = body.shape.panels, FACET_SIZE**2 * wavelength, all_round or body.two_sided
    faces = body.points(panels.vertices), panels.faces, panels.patches, body.shape.flats.of_face, chosen
    for room in (2**16, 2**21, MOST_FACETS):
        facets = np.empty(room, FACET)
        if (count := cut_facets(*faces, viewers, size, longest, two_sided, facets)) >= 0:
            return facets[:count]
    raise InputError(
        f"An object {body.scale.max():.3g} m across needs more than {MOST_FACETS:,} facets; check its size and units."
    )
