"""Compiled scoring of echoes against every direction and strength."""

from typing import NamedTuple

import numpy as np

from twin.core.compiling import compiled
from twin.information._censored import SCRATCH_ROWS, fit_heard, knot_stride, sum_censored
from twin.information._clipped import sum_clipped
from twin.information._lanes import IMPOSSIBLE, LANES, NEGLIGIBLE, f32, largest
from twin.information._whitening import STRETCH, Whitener, sort_values, whiten_floor, whiten_heard, whiten_ones


class Tables(NamedTuple):
    """`blocks` (block, value, lane) holds the templates, and sets the precision.

    Values more than `band` apart are uncorrelated, and those more than `reach` apart nearly so. `quiet` is the
    `quiet_table`, which the `clipped` likelihood does without.
    """

    blocks: np.ndarray
    quiet: np.ndarray
    covariance: np.ndarray
    band: int
    reach: int
    hypotheses: np.ndarray
    floor: float
    floor_weight: float
    clipped: bool


@compiled
def log_evidence(
    echoes: np.ndarray, log_prior: np.ndarray, truths: np.ndarray, likely: int, tables: Tables
) -> np.ndarray:
    """The log of prior × likelihood, up to a constant for each echo; like `log_prior`, (echo, block, lane).

    The search begins at the direction in `truths` and the hypothesis `likely`. They gain nothing by that, but a good
    start rules out the rest sooner, and the true direction's evidence is right however small it is.
    """
    blocks, quiet, covariance, band, reach, hypotheses, floor, weight, clipped = tables
    values, real = blocks.shape[1], blocks.dtype
    places, numbers = np.empty((3, values), np.intp), np.empty((3, values), real)
    weights, stretches = np.empty((values, values), real), np.empty(-(-values // STRETCH), np.bool_)
    whitener, echo = Whitener(places[0], numbers[0], weights, places[1], places[2], numbers[1], stretches), numbers[2]
    factor, strengths = np.empty((values, values)), np.empty(len(hypotheses), real)
    rows, scratch, sums = np.empty((values, LANES), real), np.empty((SCRATCH_ROWS, LANES), real), np.empty(LANES, real)
    out = np.full(log_prior.shape, IMPOSSIBLE, real)
    level = hypotheses[likely]  # taken off everything alike, to keep single precision's digits
    for i in range(len(strengths)):
        strengths[i] = hypotheses[i] - level
    for e in range(len(echoes)):
        for i in range(values):
            echo[i] = echoes[e, i] - level
        heard, near = counts = sort_values(echoes[e], floor, reach, whitener)
        whiten_heard(heard, covariance, band, factor, whitener)
        start, best, stride, variances = likely, IMPOSSIBLE, 1, (covariance[0, 0], 0.0)
        if clipped:
            variances = covariance[0, 0], _variance_of_sum(covariance, whitener.order, whitener.first, heard)
        else:
            whiten_floor(heard, near, covariance, rows, whitener)
            whiten_ones(near, whitener)
            stride = knot_stride(
                whitener.ones, heard, near, np.sqrt(covariance[0, 0]), weight, hypotheses[1] - hypotheses[0]
            )
        for turn in range(len(blocks)):
            b, truth = (truths[e] // LANES + turn) % len(blocks), truths[e] % LANES if turn == 0 else -1
            block, prior, peaks, least = blocks[b], log_prior[e, b], out[e, b], best - NEGLIGIBLE
            sums.fill(0)
            if clipped:
                winner = sum_clipped(
                    echo, block, prior, heard, whitener, variances, rows, scratch, strengths, f32(floor - level),
                    start, best, truth, peaks, sums,
                )  # fmt: skip
            elif fit_heard(echo, block, prior, whitener, heard, rows, scratch, least):
                winner = sum_censored(
                    echo,
                    block,
                    quiet[b],
                    weight,
                    whitener,
                    counts,
                    rows,
                    scratch,
                    strengths,
                    stride,
                    start,
                    least,
                    peaks,
                    sums,
                )
            else:
                continue
            top = f32(largest(peaks))
            if top > best:
                best, start = top, winner
            for lane in range(LANES):
                peaks[lane] += np.log(max(sums[lane], f32(1)))
    return out


@compiled
def _variance_of_sum(covariance: np.ndarray, order: np.ndarray, first: np.ndarray, heard: int) -> float:
    total = 1e-12
    for i in range(heard):
        total += covariance[order[i], order[i]]
        for j in range(first[i], i):
            total += 2 * covariance[order[i], order[j]]
    return total
