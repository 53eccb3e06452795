"""The cochlea: a bank of band-passes, each followed by a half-wave rectifier and a low-pass."""

import math

import numpy as np
from scipy import signal

CENTRES = 1 / np.linspace(1 / 20e3, 1 / 100e3, 81)  # Hz
WIDTH = 4e3  # Hz
_SMOOTHING = 7e3  # Hz: passes the envelope of a channel, and stops the lowest carrier
_LEAST_RATE = 700e3  # Hz, so that the rectifier's harmonics do not fold back into the envelope
_ENVELOPE_RATE = 100e3  # Hz, or a little more
_RINGING = 1.5e-3  # s


class Cochlea:
    """For sound sampled at `rate`. Its output has a sample every `step` seconds."""

    def __init__(self, rate: float) -> None:
        self._upsampling, self._tail = math.ceil(_LEAST_RATE / rate), round(_RINGING * rate)
        inner = rate * self._upsampling
        self._decimation = int(inner / _ENVELOPE_RATE)
        self.step = self._decimation / inner
        bands = CENTRES[:, None] + [-WIDTH / 2, WIDTH / 2]
        self._band_passes = [signal.butter(5, band, "bandpass", output="sos", fs=inner) for band in bands]  # order 10
        self._low_pass = signal.butter(6, _SMOOTHING, output="sos", fs=inner)

    def __call__(self, pressure: np.ndarray) -> np.ndarray:
        """The amplitude in each channel, shape (frequency, time), until the filters have rung out."""
        sound = signal.resample_poly(np.pad(pressure.astype(float), (0, self._tail)), self._upsampling, 1)
        sound += 1e-30 * np.cos(np.arange(len(sound)) ** 2)  # in silence the filters would slow on subnormal numbers
        rectified = (np.maximum(signal.sosfilt(band_pass, sound), 0) for band_pass in self._band_passes)
        return np.pi * np.array([signal.sosfilt(self._low_pass, each)[:: self._decimation] for each in rectified])
