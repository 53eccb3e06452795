"""Shadow-padded voxel labels."""

from collections.abc import Sequence

import numpy as np

from twin.core.recipe import Region
from twin.echoes.bodies import Body


def occupancy(bodies: Sequence[Body], region: Region) -> np.ndarray:
    """1 where a voxel's centre is inside a body or behind one along +x; shape (x, y, z)."""
    x, y, z = region.voxel_centres
    front, length = x[0] - region.size, 2 * region.size
    starts = np.stack(np.meshgrid([front], y, z, indexing="ij"), axis=-1).reshape(-1, 3)
    depth = np.full(len(starts), np.inf)
    for body in bodies:
        depth = np.minimum(depth, front + length * body.first_hit(starts, np.array([length, 0, 0]), parallel=True))
    return (x[:, None, None] >= depth.reshape(len(y), len(z))).astype(np.uint8)
