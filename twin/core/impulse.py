"""Impulse responses from spectra that cover only a band."""

from dataclasses import dataclass

import numpy as np

from twin.core.errors import InputError

_MOST_SAMPLES = 2**16
_WRAPPED = 0.01  # the share of energy that may lie where the responses should not yet have begun


@dataclass(frozen=True)
class Responses:
    """`samples` (..., time) at `rate`, late by `delay` samples so that they are causal."""

    samples: np.ndarray
    rate: float
    delay: int


def impulse_responses(spectra: np.ndarray, frequencies: np.ndarray) -> Responses:
    """Responses whose DFT equals `spectra` (..., frequency) within their band, and fades out beyond it."""
    step = np.ptp(frequencies) / max(len(frequencies) - 1, 1)
    bins = np.round(frequencies / max(step, 1e-9)).astype(int)
    if len(bins) < 8 or not np.allclose(bins * step, frequencies, rtol=1e-9) or 4 * bins[-1] > _MOST_SAMPLES:
        raise InputError("Impulse responses need 8 or more frequencies at multiples of one step, as in 55k:150k:1k.")
    beyond = np.arange(1, max(4, len(bins) // 8) + 1)
    length = 8 * int(np.ceil((bins[-1] + len(beyond) + 1) / 4))
    whole = np.zeros((*spectra.shape[:-1], length // 2 + 1), complex)
    whole[..., bins] = spectra
    for edge, inner, way in ((0, 1, -1), (-1, -2, 1)):
        steps = beyond[bins[edge] + way * beyond >= 0]
        turn = np.angle(spectra[..., edge] * spectra[..., inner].conj())[..., None]  # goes on at the edge's delay
        fade = np.cos(np.pi / 2 * steps / (len(beyond) + 1)) ** 2
        whole[..., bins[edge] + way * steps] = spectra[..., edge, None] * fade * np.exp(1j * turn * steps)
    samples = np.roll(np.fft.irfft(whole), length // 4, axis=-1)
    if np.sum(samples[..., : length // 8] ** 2) > _WRAPPED * np.sum(samples**2):
        raise InputError(
            f"Steps of {step:g} Hz give impulse responses of {1e3 / step:.3g} ms, and this head rings for longer; "
            "solve it in finer steps."
        )
    return Responses(samples, length * step, length // 4)
