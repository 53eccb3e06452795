"""Arithmetic on blocks of directions, one in each lane of the processor's vectors. Nothing here calls or branches."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from scipy.special import log_ndtr

from twin.core.compiling import compiled, inlined

f32 = np.float32
LANES = 64
IMPOSSIBLE = f32(-1e30)  # a log probability; fast maths may assume that nothing is infinite
NEGLIGIBLE = f32(10)  # nats under the best hypothesis

_FITTED = np.cos(np.linspace(0.05, np.pi, 200))
_LOG_PHI = np.polyfit(_FITTED, log_ndtr(4 * _FITTED) / (1 - _FITTED) ** 2, 9, w=(1 - _FITTED) ** 2).astype(f32)


def _deduct(_: Any, rows: Any, row: Any, weights: Any, first: Any, last: Any) -> Any:
    """rows[row] -= weights[row, first:last] @ rows[first:last], for contiguous `rows` (n, `LANES`).

    As a loop in numba the sum goes through memory at each term. As one wide vector it stays in registers.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector = ir.VectorType(context.get_value_type(rows.dtype), LANES)
        start = builder.bitcast(context.make_array(rows)(context, builder, values[0]).data, vector.as_pointer())
        table, target = context.make_array(weights)(context, builder, values[2]), builder.gep(start, [values[1]])
        total = cgutils.alloca_once_value(builder, builder.load(target, align=4))
        with cgutils.for_range(builder, values[4], start=values[3]) as loop:
            weight = builder.load(cgutils.get_item_pointer(context, builder, weights, table, [values[1], loop.index]))
            weight = builder.insert_element(vector(None), weight, cgutils.int32_t(0))
            weight = builder.shuffle_vector(weight, weight, ir.VectorType(cgutils.int32_t, LANES)(None))
            term = builder.fmul(weight, builder.load(builder.gep(start, [loop.index]), align=4), flags=["fast"])
            builder.store(builder.fsub(builder.load(total), term, flags=["fast"]), total)
        builder.store(builder.load(total), target, align=4)

    return types.void(rows, types.intp, weights, types.intp, types.intp), generate


deduct: Callable[[np.ndarray, int, np.ndarray, int, int], None] = intrinsic(_deduct)  # type: ignore[assignment]


@inlined
def log_phi(x: np.float32) -> tuple[np.float32, np.float32]:
    """log Φ and its slope: a polynomial within ±4, good to 2e-4, and a parabola below, to 0.5 %."""
    t, under = min(max(x * f32(0.25), f32(-1)), f32(1)), max(f32(-4) - x, f32(0))
    value, slope, rest = _LOG_PHI[0] * t + _LOG_PHI[1], _LOG_PHI[0], f32(1) - t
    for power in range(2, 10):
        value, slope = value * t + _LOG_PHI[power], slope * t + value
    return (
        value * rest * rest - under * (f32(4.2256) + f32(0.4835) * under),
        rest * (f32(0.25) * slope * rest - f32(0.5) * value) + f32(0.967) * under,
    )


@inlined
def exp(x: np.float32) -> np.float32:
    """For x ≤ 0."""
    t = max(x, f32(-32)) * f32(1 / 64)
    value = f32(1) + t * (f32(1) + t * (f32(1 / 2) + t * (f32(1 / 6) + t * (f32(1 / 24) + t * f32(1 / 120)))))
    for _ in range(6):
        value *= value
    return value


@compiled
def add_terms(peaks: np.ndarray, sums: np.ndarray, logs: np.ndarray) -> None:
    """Adds to sums of probabilities that are kept as exp(peak) × sum."""
    for lane in range(len(logs)):
        peak, total, term = peaks[lane], sums[lane], logs[lane]
        ratio = exp(-abs(peak - term))
        peaks[lane], sums[lane] = max(peak, term), total * ratio + f32(1) if term > peak else total + ratio


@compiled
def largest(values: np.ndarray) -> np.float32:
    top = values[0]
    for lane in range(len(values)):
        top = max(top, values[lane])
    return top
