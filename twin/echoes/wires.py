"""A long thin cylinder: each length of it scatters as an endless one would, by its series. The ends are neglected."""

from functools import partial

import numpy as np
from scipy import special

from twin.core.geometry import normalised
from twin.core.scene import Round
from twin.echoes._flats import cut_lines
from twin.echoes._rays import World, in_view
from twin.echoes._wavelets import WAVELET, line_wavelets
from twin.echoes.bodies import Body
from twin.echoes.sonar import Sonar
from twin.echoes.spectra import Group

_SLENDER = 10  # diameters
_PIECE_SIZE = 1 / 16  # of √(wavelength × range)


def is_wire(body: Body) -> bool:
    thing = body.thing
    return isinstance(thing, Round) and thing.shape == "cylinder" and thing.height >= _SLENDER * 2 * thing.radius


def wire_echo(sonar: Sonar, world: World, index: int, body: Body) -> Group:
    """The series is taken at the angles of the shortest path."""
    axis, radius, positions = body.pose.axes[:, 2], body.scale[0] / 2, sonar.positions
    ends = body.points(np.array([[[0, 0, -0.5], [0, 0, 0.5]]]))
    pieces = cut_lines(ends, positions, _PIECE_SIZE**2 * sonar.wavelength, body.radius / 32)[0]
    middles = pieces.mean(axis=1)
    ranges = np.linalg.norm(np.stack([pieces[:, 0], middles, pieces[:, 1]], axis=1) - positions[:, None, None], axis=3)
    weights = (
        np.array([len(world.bodies) == 1 or in_view(world, middles, each, index) for each in positions]).reshape(
            len(positions), -1
        )
        / ranges[..., 1]
    )
    channels, angles = [], []
    for which in range(1, len(positions)):
        paths, wavelets = ranges[0] + ranges[which], np.empty(len(pieces), WAVELET)
        strengths = weights[0] * weights[which] * body.thing.reflection * body.scale[2] / len(pieces)
        line_wavelets(paths, strengths, middles, index, sonar.wavelength, wavelets)
        across = np.cross(normalised(positions[[0, which]] - middles[paths[:, 1].argmin()]), axis)
        sines = np.linalg.norm(across, axis=1).prod() + 1e-12
        channels.append(wavelets)
        angles.append((np.sqrt(sines), np.arccos(np.clip(-across[0] @ across[1] / sines, -1, 1))))
    return Group(channels, partial(_series, 2 * np.pi * radius / sonar.medium.speed, np.array(angles)), 8 * radius)


def _series(size_per_hertz: float, angles: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """`angles` has, by channel, the sine of the angle from the axis, and the angle from straight on."""
    sizes = np.outer(angles[:, 0], size_per_hertz * frequencies).clip(1e-3, 30)
    orders = np.arange(int(sizes.max() + 4 * sizes.max() ** (1 / 3)) + 2)[:, None, None]
    terms = (
        np.where(orders > 0, 2, 1)
        * np.cos(orders * angles[:, 1:])
        * special.jvp(orders, sizes)
        / special.h2vp(orders, sizes)
    )
    return -1j / np.pi * np.nansum(terms, axis=0)
