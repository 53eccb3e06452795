"""The mean information of echoes from each direction, by Monte Carlo (Eq. 10)."""

import numpy as np
from threadpoolctl import threadpool_limits

from twin.information import _kernels
from twin.information.channel import NOISE_FLOOR, STRENGTH_HYPOTHESES, Channel

LEAST_DRAWS = 8
STANDARD_ERROR = 0.5  # bits, as in the paper


def score(channel: Channel, echoes: np.ndarray, truths: np.ndarray) -> np.ndarray:
    """For each echo, in bits: its information (Eq. 6), and log₂ (n × the posterior of its true direction).

    The mean of the second is a lower bound on the information, which it meets if the likelihood is right.
    """
    templates = np.ascontiguousarray(channel.vectors.T, np.float32)
    with threadpool_limits(1, "blas"):  # numba's threads share out the work
        nats = _kernels.score_echoes(echoes, truths, templates, channel.covariance, STRENGTH_HYPOTHESES, NOISE_FLOOR)
    return np.log2(len(channel.templates)) + nats / np.log(2)


def estimate(channel: Channel, strength: float, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """By direction: `information`, its `standard_error`, the `lower_bound`, and the number of `draws`."""
    count = len(channel.templates)
    draws, totals, squares = np.zeros(count, np.int32), np.zeros((count, 2)), np.zeros(count)
    pending, errors = np.arange(count), np.zeros(count)
    while len(pending):
        # In random order, so that the threads get equal shares of the dearer echoes near the floor.
        truths = rng.permutation(np.repeat(pending, LEAST_DRAWS))
        bits = score(channel, channel.draw(truths, strength, rng), truths)
        np.add.at(totals, truths, bits)
        np.add.at(squares, truths, bits[:, 0] ** 2)
        draws[pending] += LEAST_DRAWS
        errors = np.sqrt(np.maximum(squares / draws - (totals[:, 0] / draws) ** 2, 0) / (draws - 1))
        pending = np.flatnonzero(errors >= STANDARD_ERROR)
    information, bound = totals.T / draws
    return {"information": information.clip(0), "standard_error": errors, "lower_bound": bound, "draws": draws}
