"""Finding calls in a recording, by the sound that goes straight from the emitter to each microphone."""

import numpy as np
from scipy import fft, signal

from twin.core.medium import Medium
from twin.core.sensor import Sensor
from twin.echoes.moments import Moment
from twin.echoes.signals import Chain
from twin.echoes.sonar import Sonar
from twin.hw.pulses import Compressor, cut, noise_power, peak

_ALIKE, _FAINTEST = 0.5, 0.04  # of the loudest arrival: another call, and a direct sound before a loud echo
_TRIGGERED = 1e-3  # s: a call that begins this near a recording's start is what started it
_OUT_OF_BAND = 0.08  # of a call's energy


class DirectSound:
    """`delays` are those of the twin's, in samples by channel."""

    def __init__(self, sensor: Sensor) -> None:
        rate, medium = sensor.sample_rate, Medium()
        self.call = sensor.call.waveform(rate)
        self.compress = Compressor(self.call, sensor.call.band, rate)
        gaps = np.linalg.norm(sensor.positions[1:] - sensor.positions[0], axis=1)
        self.delays = (gaps / medium.speed + sensor.latency) * rate
        chain = Chain(sensor, sonar := Sonar.of(sensor, medium, sensor.call.band))
        start, sound, _ = chain.joined(chain.direct(Moment(sonar, [])))
        self.is_heard = bool(sound.any())
        for channel in np.flatnonzero(sound.any(axis=1)):  # housings and responses delay it too
            self.delays[channel] = start + peak(np.abs(self.compress(sound[channel])))

    def starts(self, samples: np.ndarray) -> list[float]:
        """When each call began in `samples` (channel, time). Calls are the loudest arrivals, and alike within 6 dB.

        But a clear arrival before a lone loudest one, or at the very start, is the call, and the loud ones are echoes.
        """
        before, reach = int(16 * self.compress.cell), 4 * self.compress.cell + 1e-4 * self.compress.rate
        envelopes = [np.abs(self.compress(channel, before)) for channel in samples]
        total = sum(
            cut(each, round(delay - self.delays.min()), len(each))
            for each, delay in zip(envelopes, self.delays, strict=True)
        )
        found = signal.find_peaks(total, height=_ALIKE * np.max(total) + 1e-30, distance=len(self.call))[0]
        clear = max(_FAINTEST * np.max(total), 10 * np.sqrt(noise_power(np.square(total))))
        earlier = signal.find_peaks(
            np.asarray(total)[: max(0, found[0] - before) if len(found) else 0], height=clear, distance=before
        )[0]
        if len(earlier) and (
            len(found) == 1 or earlier[0] - before - self.delays.min() < _TRIGGERED * self.compress.rate
        ):
            found -= found[0] - earlier[0]
        starts = []
        for near in found.tolist():
            places = [
                peak(each, near + delay - self.delays.min(), reach)
                for each, delay in zip(envelopes, self.delays, strict=True)
            ]
            heights = np.array([each[int(place)] for each, place in zip(envelopes, places, strict=True)])
            loudest = int(heights.argmax())
            if self._resembles_the_call(samples[loudest], places[loudest] - before):
                starts.append(float(np.mean((places - self.delays)[heights > 0.05 * heights.max()])) - before)
        return starts

    def is_stretched(self, samples: np.ndarray, start: float) -> bool:
        """Whether that call reaches out of its band. A hyperbolic sweep still matches itself at a wrong rate."""
        part = cut(samples, round(start + self.delays.min() - len(self.call) / 2), 2 * len(self.call))
        powers, (low, high) = np.sum(np.abs(fft.rfft(part)) ** 2, axis=0), self.compress.band
        frequencies = fft.rfftfreq(part.shape[1], 1 / self.compress.rate)
        powers = np.maximum(powers - 3 * noise_power(powers), 0) * (frequencies > 0.3 * low)
        return bool(powers[(frequencies < 0.9 * low) | (frequencies > 1.1 * high)].sum() > _OUT_OF_BAND * powers.sum())

    def _resembles_the_call(self, samples: np.ndarray, start: float) -> bool:
        part = cut(samples, round(start), len(self.call)).astype(float)
        match = np.abs(signal.hilbert(signal.correlate(part, self.call, "same"))).max()
        return bool(
            match > max(0.25, 4 / np.sqrt(len(part))) * np.linalg.norm(self.call) * part.std() * np.sqrt(len(part))
        )
