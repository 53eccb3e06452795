"""From a transfer function to sampled pressure."""

from collections.abc import Sequence

import numpy as np
from scipy import fft

from twin.core.call import pascals
from twin.core.sensor import Sensor
from twin.echoes.bodies import Body
from twin.echoes.kirchhoff import Spectrum, transfer
from twin.echoes.sonar import Sonar

_RINGING = 0.5e-3  # s allowed for directivity and absorption to spread an echo


def echo_span(sensor: Sensor, sonar: Sonar, shortest: float, longest: float) -> range:
    """The samples, counted from the call's start, that hold all echoes with paths in this range."""
    rate, speed = sensor.sample_rate, sonar.medium.speed
    first = max(0, int((shortest / speed - _RINGING / 4) * rate))
    return range(first, int((longest / speed + _RINGING) * rate) + len(sensor.call.waveform(rate)))


def echo_pressure(sensor: Sensor, sonar: Sonar, bodies: Sequence[Body], span: range) -> np.ndarray:
    """Noise-free pressure in Pa, shape (channel, time), over a `span` of samples that holds every echo."""
    rate = sensor.sample_rate
    # A body's response is laid out over its bounding sphere, which must fit in the transform too.
    padding = int((_RINGING + 4 * max((body.radius for body in bodies), default=0) / sonar.medium.speed) * rate)
    size = fft.next_fast_len(len(span) + padding, real=True)
    frequencies = fft.rfftfreq(size, 1 / rate)
    call = fft.rfft(sensor.call.waveform(rate), size) * np.exp(2j * np.pi * frequencies * span.start / rate)
    return fft.irfft(transfer(sonar, bodies, Spectrum(frequencies, size / rate)) * call, size)[:, : len(span)]


def noisy_pings(pressure: np.ndarray, sensor: Sensor, pings: int, rng: np.random.Generator) -> np.ndarray:
    """`pings` repeats of `pressure`, each with its own noise; shape (ping, channel, time)."""
    level = 0.0 if sensor.noise is None else pascals(sensor.noise)
    return pressure.astype(np.float32) + np.float32(level) * rng.standard_normal((pings, *pressure.shape), np.float32)
