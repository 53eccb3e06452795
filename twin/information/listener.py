"""The ideal listener: from an echo's spectrum to a posterior over directions (Eqs. 7 and 8)."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

from twin.core.workers import CORES
from twin.information._censored import quiet_table
from twin.information._lanes import IMPOSSIBLE, LANES
from twin.information._posterior import Tables, log_evidence
from twin.information.channel import STRENGTH_HYPOTHESES, Channel, Echoes

_UNCORRELATED = 1e-4  # of the least variance: smaller covariances are taken as 0
_UNINFORMATIVE = 0.03  # standard deviations by which a value that was heard may move a quiet one
_SINGLE_PRECISION_CONDITION = 2e4
_ECHOES_AT_ONCE = 64
Summary = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From log posteriors (echo, direction) and the true directions, to figures for each echo."""


class Listener:
    """Directions with like templates share a block of the kernel, so that they are ruled out together."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        least, greatest = channel.extreme_variances
        real = np.float32 if greatest < _SINGLE_PRECISION_CONDITION * least else np.float64
        whitened = np.linalg.solve(channel.cholesky, channel.vectors.T).T
        timed = channel.delays / (channel.assumed.timing or np.inf)
        order = _clustered(np.hstack([whitened, timed]), np.arange(len(whitened)))
        self._places, self._order = np.argsort(order), np.pad(order, (0, -len(order) % LANES), "edge")
        self._tables = _tables(channel, np.ascontiguousarray(channel.vectors[self._order.reshape(-1, LANES)].mT, real))
        self._log_prior = np.log(channel.prior[self._order]).astype(real)
        self._log_prior[len(order) :] = IMPOSSIBLE

    def log_posterior(self, echoes: Echoes) -> np.ndarray:
        """In nats, shape (echo, direction). The echoes' true directions and strength only start the search."""
        assumed, count = self.channel.assumed, len(echoes.levels)
        log_prior = np.tile(self._log_prior, (count, 1))
        if assumed.timing:
            log_prior += self._timing_terms(echoes, assumed.timing)
        likely, truths = int(np.abs(STRENGTH_HYPOTHESES - echoes.strength).argmin()), self._places[echoes.truths]
        evidence = log_evidence(echoes.levels, log_prior.reshape(count, -1, LANES), truths, likely, self._tables)
        evidence = evidence.reshape(count, -1).take(self._places, axis=1)
        evidence -= evidence.max(axis=1, keepdims=True)
        return evidence - np.log(probabilities(evidence).sum(axis=1, keepdims=True))

    def summarise(self, echoes: Echoes, summary: Summary) -> np.ndarray:
        """The `summary` of each echo, on all cores."""
        batches = (echoes[first : first + _ECHOES_AT_ONCE] for first in range(0, len(echoes.levels), _ECHOES_AT_ONCE))
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(CORES) as pool:
            return np.concatenate(
                list(pool.map(lambda batch: summary(self.log_posterior(batch), batch.truths), batches))
            )

    def _timing_terms(self, echoes: Echoes, timing: float) -> np.ndarray:
        """The range is unknown, so only the differences count, between the ears that heard something."""
        heard = (echoes.levels > self.channel.assumed.noise_floor).reshape(len(echoes.times), -1, echoes.times.shape[1])
        heard = heard.max(axis=1)[:, None]
        misses = heard * (echoes.times[:, None] - self.channel.delays[self._order]) / timing
        return -0.5 * (np.vecdot(misses, misses) - misses.sum(axis=2) ** 2 / np.maximum(heard.sum(axis=2), 1))


def probabilities(logs: np.ndarray) -> np.ndarray:
    """exp, kept clear of the subnormal numbers, which are slow."""
    return np.exp(np.maximum(logs, -60))


def _tables(channel: Channel, blocks: np.ndarray) -> Tables:
    covariance, (least, _), floor = channel.covariance, channel.extreme_variances, channel.assumed.noise_floor
    spread, clipped = np.sqrt(covariance[0, 0]), channel.assumed.model == "paper"
    band, reach = (
        int(np.subtract(*np.nonzero(covariance >= smallest)).max())
        for smallest in (_UNCORRELATED * least, _UNINFORMATIVE * spread * np.sqrt(least))
    )
    quiet = quiet_table(blocks[:0] if clipped else blocks, spread, floor, STRENGTH_HYPOTHESES)
    return Tables(
        blocks,
        quiet,
        np.triu(np.tril(covariance, band), -band),
        band,
        reach,
        STRENGTH_HYPOTHESES,
        floor,
        channel.floor_weight,
        clipped,
    )


def _clustered(points: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """`indices`, halved again and again across the principal axis of their points, into whole blocks."""
    if len(indices) <= LANES:
        return indices
    centred = points[indices] - points[indices].mean(axis=0)
    along = centred[:, centred.var(axis=0).argmax()]
    for _ in range(8):
        along = centred @ (along @ centred) / (along @ along + 1e-30)
    halves = np.split(indices[np.argsort(along, kind="stable")], [LANES * (-(-len(indices) // LANES) // 2)])
    return np.concatenate([_clustered(points, half) for half in halves])
