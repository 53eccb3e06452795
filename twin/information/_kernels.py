"""Compiled scoring of echoes against every direction and strength: arrays and scalars only.

For one echo, a matrix `whitener` turns (echo − template) into independent standard normals for the values above
the floor, and into the standardised room under the floor, given those, for the values at it. So with
z = whitener (echo − template) and u = whitener 1, at strength α

    log likelihood = −½ Σ_above (z − αu)² + ¼ Σ_floor log Φ(z − αu)
"""

import numba
import numpy as np
from scipy.special import log_ndtr

from twin.core.compiling import compiled, inlined, parallel

f32 = np.float32
_FLOOR_WEIGHT = f32(0.25)  # values at the floor are strongly correlated, so each counts for less than one
_NEGLIGIBLE = f32(16)  # nats under the best hypothesis
_IMPOSSIBLE = f32(-1e30)  # fast maths may assume that nothing is infinite
_BLOCK = 64  # directions in one vectorised loop

_FITTED = np.cos(np.linspace(0.05, np.pi, 200))
_LOG_PHI = np.polyfit(_FITTED, log_ndtr(4 * _FITTED) / (1 - _FITTED), 11, w=1 - _FITTED).astype(f32)


@inlined
def _log_phi(x: np.float32) -> np.float32:
    """log Φ without calls or branches: a polynomial within ±4, good to 1e-4, and a parabola below, to 0.5 %."""
    t, under = min(max(x * f32(0.25), f32(-1)), f32(1)), max(f32(-4) - x, f32(0))
    value = _LOG_PHI[0]
    for power in range(1, 12):
        value = value * t + _LOG_PHI[power]
    return value * (f32(1) - t) - under * (f32(4.2256) + f32(0.4835) * under)


@inlined
def _exp(x: np.float32) -> np.float32:
    """For x ≤ 0, without calls or branches."""
    t = max(x, f32(-32)) * f32(1 / 64)
    value = f32(1) + t * (f32(1) + t * (f32(1 / 2) + t * (f32(1 / 6) + t * (f32(1 / 24) + t * f32(1 / 120)))))
    for _ in range(6):
        value *= value
    return value


@compiled
def whiten(covariance: np.ndarray, order: np.ndarray, above: int) -> np.ndarray:
    """The whitener for values taken in `order`, of which the first `above` are above the floor."""
    ordered = covariance[order][:, order]
    whitener = np.eye(len(order))
    explained = np.zeros((len(order) - above, 1))
    if above:
        inverse = np.ascontiguousarray(np.linalg.inv(np.linalg.cholesky(ordered[:above, :above])))
        explained = np.ascontiguousarray(ordered[above:, :above]) @ inverse.T
        whitener[:above, :above], whitener[above:, :above] = inverse, -explained @ inverse
    for row in range(above, len(order)):
        whitener[row] /= np.sqrt(ordered[row, row] - np.sum(explained[row - above] ** 2))
    unordered = np.empty(whitener.shape, np.float32)
    unordered[:, order] = whitener
    return unordered


@compiled
def _fit(target: np.ndarray, u: np.ndarray, whitened: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By direction, from the values above the floor: the strength that fits best, and its log likelihood."""
    squares, slopes = np.zeros(whitened.shape[1], f32), np.zeros(whitened.shape[1], f32)
    for value in range(len(target)):
        goal, weight = target[value], u[value]
        for direction in range(whitened.shape[1]):
            residual = goal - whitened[value, direction]
            squares[direction] += residual * residual
            slopes[direction] += residual * weight
    fitted = slopes / max(np.sum(u * u), f32(1e-30))
    return fitted, f32(-0.5) * (squares - slopes * fitted)


@compiled
def _sum_over_strengths(
    fitted: np.ndarray,
    ceiling: np.ndarray,
    curvature: np.float32,
    z: np.ndarray,
    u: np.ndarray,
    strengths: np.ndarray,
    best: np.float32,
) -> tuple[np.ndarray, np.float32]:
    """The log likelihood of a block of directions, and the best single one so far. `z` and `u` are those at the floor.

    The log likelihood is concave in strength, so walk both ways from the best fit until it has fallen away.
    """
    low, high, step = strengths[0], strengths[-1], strengths[1] - strengths[0]
    start = low + step * np.floor((np.minimum(np.maximum(fitted, low), high) - low) / step)
    peak, total = np.full(_BLOCK, _IMPOSSIBLE), np.zeros(_BLOCK, f32)
    strength, score, previous = np.empty(_BLOCK, f32), np.empty(_BLOCK, f32), np.empty(_BLOCK, f32)
    for way in (-1, 1):
        previous[:] = peak
        for steps in range(way > 0, len(strengths)):
            possible, offset = False, f32(way * steps) * step
            for d in range(len(start)):
                strength[d] = start[d] + offset
                inside = (strength[d] > low - step / f32(2)) & (strength[d] < high + step / f32(2))
                miss = strength[d] - fitted[d]
                score[d] = ceiling[d] - f32(0.5) * curvature * miss * miss if inside else _IMPOSSIBLE
                possible |= score[d] > best - _NEGLIGIBLE
            if not possible:
                break
            for value in range(len(u)):
                weight = u[value]
                for d in range(len(start)):
                    score[d] += _FLOOR_WEIGHT * _log_phi(z[value, d] - strength[d] * weight)
            going = False
            for d in range(len(start)):
                top = max(peak[d], score[d])
                total[d] = total[d] * _exp(peak[d] - top) + _exp(score[d] - top)
                going |= (score[d] > best - _NEGLIGIBLE) | (score[d] > previous[d])
                peak[d], previous[d] = top, score[d]
            if not going:
                break
        best = max(best, peak.max())
    return peak + np.log(np.maximum(total, f32(1))), best


@compiled
def _log_posterior(
    echo: np.ndarray,
    templates: np.ndarray,
    covariance: np.ndarray,
    strengths: np.ndarray,
    floor: float,
    whitener: np.ndarray,
    whitened: np.ndarray,
    truth: int,
) -> np.ndarray:
    """Of each direction. `whitener` and `whitened` serve an echo that is wholly above the floor."""
    heard = np.flatnonzero(echo > floor)
    above = len(heard)
    if above < len(echo):
        whitener = whiten(covariance, np.concatenate((heard, np.flatnonzero(echo <= floor))), above)
        whitened = whitener @ templates
    level = echo.mean()  # taken off the echo and the strengths alike, to keep single precision's digits
    target, u = whitener @ (echo - level).astype(f32), whitener.sum(axis=1)
    strengths, curvature = (strengths - level).astype(f32), np.sum(u[:above] * u[:above])
    fitted, ceiling = _fit(target[:above], u[:above], whitened)

    # The floor's terms only lower the ceiling, so most directions drop out once a good one is known. The true
    # direction goes first, since it is usually a good one; it gains nothing by that.
    evidence, best = np.full(len(ceiling), _IMPOSSIBLE), _IMPOSSIBLE
    block, z = np.full(_BLOCK, truth), np.empty((len(echo) - above, _BLOCK), f32)
    upcoming, filled = 0, 1
    while filled:
        for value in range(above, len(echo)):
            for d in range(_BLOCK):
                z[value - above, d] = target[value] - whitened[value, block[d]]
        sums, best = _sum_over_strengths(fitted[block], ceiling[block], curvature, z, u[above:], strengths, best)
        evidence[block] = np.maximum(evidence[block], sums)
        filled = 0
        while filled < _BLOCK and upcoming < len(ceiling):
            if ceiling[upcoming] > best - _NEGLIGIBLE:
                block[filled], filled = upcoming, filled + 1
            upcoming += 1
    evidence -= evidence.max()
    return evidence - np.log(np.sum(np.exp(np.maximum(evidence, f32(-60)))))


@parallel
def score_echoes(
    echoes: np.ndarray,
    truths: np.ndarray,
    templates: np.ndarray,
    covariance: np.ndarray,
    strengths: np.ndarray,
    floor: float,
) -> np.ndarray:
    """For each echo, in nats: minus the posterior's entropy, and its log at the true direction.

    `templates` has the shape (value, direction).
    """
    values = len(templates)
    plain = whiten(covariance, np.arange(values), values)
    whitened = plain @ templates
    silence = _log_posterior(np.full(values, floor), templates, covariance, strengths, floor, plain, whitened, 0)
    out = np.empty((len(echoes), 2))
    for i in numba.prange(len(echoes)):
        posterior = silence
        if _is_heard(echoes[i], floor):
            posterior = _log_posterior(echoes[i], templates, covariance, strengths, floor, plain, whitened, truths[i])
        out[i, 0], out[i, 1] = _mean_log(posterior), posterior[truths[i]]
    return out


@compiled
def _is_heard(echo: np.ndarray, floor: float) -> bool:
    return echo.max() > floor


@compiled
def _mean_log(log_posterior: np.ndarray) -> float:
    total = f32(0)
    for value in log_posterior:
        total += _exp(value) * max(value, f32(-32))
    return float(total)
