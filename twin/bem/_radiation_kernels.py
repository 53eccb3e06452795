"""The compiled sum of point sources in many directions: arrays and scalars only."""

import numba
import numpy as np

from twin.core._vectors import compiled, inlined, parallel

_BLOCK = 128  # directions in one vectorised loop
_POINTS_PER_SUM = 1024  # added in single precision before they join the total
f32 = np.float32


@inlined
def _cosine_and_sine(turns: np.float32) -> tuple[np.float32, np.float32]:
    """Within 1e-5, by Taylor's series of the half angle: without calls or branches, the loop vectorises."""
    x = f32(np.pi) * (turns - np.floor(turns + f32(0.5)))
    xx = x * x
    sine = x * (f32(1) + xx * (f32(-1 / 6) + xx * (f32(1 / 120) + xx * (f32(-1 / 5040) + xx * f32(1 / 362880)))))
    tail = f32(-1 / 720) + xx * (f32(1 / 40320) + xx * f32(-1 / 3628800))
    cosine = f32(1) + xx * (f32(-1 / 2) + xx * (f32(1 / 24) + xx * tail))
    return cosine * cosine - sine * sine, f32(2) * sine * cosine


@compiled
def _sum_block(
    points: np.ndarray, poles: np.ndarray, strengths: np.ndarray, directions: np.ndarray, nearness: np.float32
) -> np.ndarray:
    total = np.zeros((strengths.shape[1], _BLOCK), np.complex128)
    real, imaginary = np.empty(_BLOCK, f32), np.empty(_BLOCK, f32)
    for first in range(0, len(points), _POINTS_PER_SUM):
        sums = np.zeros((2, strengths.shape[1], _BLOCK), f32)
        for p in range(first, min(first + _POINTS_PER_SUM, len(points))):
            x, y, z = points[p, 0], points[p, 1], points[p, 2]
            nx, ny, nz, monopole = poles[p, 0], poles[p, 1], poles[p, 2], poles[p, 3]
            squared, facing = nearness * (x * x + y * y + z * z), nearness * (x * nx + y * ny + z * nz)
            for d in range(_BLOCK):
                dx, dy, dz = directions[0, d], directions[1, d], directions[2, d]
                # The distance is taken relative to that from the origin, which keeps its digits however far.
                stretch = squared - f32(2) * (dx * x + dy * y + dz * z)
                ratio = np.sqrt(f32(1) + nearness * stretch)
                both = f32(1) / (ratio * (f32(1) + ratio))
                cosine, sine = _cosine_and_sine(stretch * ratio * both * f32(-0.5 / np.pi))
                inverse = both * (f32(1) + ratio)
                slant = (dx * nx + dy * ny + dz * nz - facing) * inverse * inverse
                in_phase = (monopole + slant * nearness) * inverse
                real[d], imaginary[d] = in_phase * cosine - slant * sine, in_phase * sine + slant * cosine
            for source in range(strengths.shape[1]):
                a, b = strengths[p, source].real, strengths[p, source].imag
                for d in range(_BLOCK):
                    sums[0, source, d] += a * real[d] - b * imaginary[d]
                    sums[1, source, d] += a * imaginary[d] + b * real[d]
        total += sums[0] + 1j * sums[1]
    return total


@parallel
def radiate(
    points: np.ndarray, poles: np.ndarray, strengths: np.ndarray, directions: np.ndarray, nearness: np.float32
) -> np.ndarray:
    """The field in `directions` at the distance 1 / `nearness`, over a point source's; shape (source, direction).

    Lengths are in radians. `poles` (point, 4) holds a dipole's vector and a monopole's weight.
    """
    blocks = (len(directions) + _BLOCK - 1) // _BLOCK
    out = np.empty((strengths.shape[1], blocks * _BLOCK), np.complex128)
    for block in numba.prange(blocks):
        chosen = directions[block * _BLOCK : (block + 1) * _BLOCK]
        padded = np.zeros((3, _BLOCK), f32)
        padded[:, : len(chosen)] = chosen.T
        out[:, block * _BLOCK : (block + 1) * _BLOCK] = _sum_block(points, poles, strengths, padded, nearness)
    return out[:, : len(directions)]
