"""Answers found without the code under test."""

import numpy as np
from scipy import special, stats


def hankel(order, x, derivative=False):
    """The spherical Hankel function that is outgoing under exp(+iωt)."""
    return special.spherical_jn(order, x, derivative) - 1j * special.spherical_yn(order, x, derivative)


def sphere_patch_field(ka, sources, weights, directions, kr=np.inf):
    """Point sources on a rigid sphere, over a free point source at its centre (Morse and Ingard, section 7.2).

    `sources` and `directions` are unit vectors, and `weights` are the shares of the volume velocity.
    """
    cosines = np.clip(directions @ sources.T, -1, 1)
    field, legendre, previous = 0, np.ones_like(cosines), 0
    for n in range(int(ka + 4 * ka ** (1 / 3)) + 12):
        radial = 1j**n if np.isinf(kr) else hankel(n, kr) / hankel(0, kr)
        field = field + (2 * n + 1) * radial / hankel(n, ka, derivative=True) * (legendre @ weights)
        legendre, previous = ((2 * n + 1) * cosines * legendre - n * previous) / (n + 1), legendre
    return -1j * field / ka**2


def brute_force_bits(echo, truth, templates, covariance, floor=30.0):
    """The censored likelihood of every direction and strength, term by term: (information, lower bound)."""
    up, down = echo > floor, echo <= floor
    means = templates[:, None, :] + np.arange(0, 160.1, 2.5)[:, None]
    residuals = echo[up] - means[..., up]
    inverse = np.linalg.inv(covariance[np.ix_(up, up)])
    log_likelihood = -0.5 * np.sum(residuals @ inverse * residuals, axis=-1)
    regression = covariance[np.ix_(down, up)] @ inverse
    spread = np.sqrt(np.diag(covariance[np.ix_(down, down)] - regression @ covariance[np.ix_(up, down)]))
    log_likelihood += 0.25 * stats.norm.logcdf(floor, means[..., down] + residuals @ regression.T, spread).sum(axis=-1)
    log_posterior = special.log_softmax(special.logsumexp(log_likelihood, axis=1))
    nats = np.array([np.sum(np.exp(log_posterior) * log_posterior), log_posterior[truth]])
    return np.log2(len(templates)) + nats / np.log(2)


def reflector_covariance(frequencies, sigma=10.0):
    """Of two ears, as Reijniers et al. (2010) print it, plus 1 dB of white noise."""
    a = np.exp(-((frequencies[:, None] - frequencies) ** 2) / (2 * 2000.0**2))
    return sigma**2 * np.block([[a, 0.95 * a], [0.95 * a, a]]) + np.eye(2 * len(a))
