"""Good pings from a stream: each starts as its call does, and none is clipped or broken."""

import numpy as np

from twin.core.errors import InputError, TwinError
from twin.core.sensor import Sensor
from twin.hw.pulses import DirectSound, cut
from twin.hw.stream import Stream

_RAMP = (-18.0, -12.0, -6.0)  # dB under the level asked for: the calls before the first
_LONGEST_LATENCY = 0.5  # s
_CLIPPED = 0.98  # of full scale
_GAP = 64  # samples that are all the same on every channel
_TRIES = 6
_DIFFERENT = 0.2  # how far the direct sound may stray from the last ping's, relative to it


class Pinger:
    """`sensor` has the stream's rate, and `amplitude` is the call's peak, of full scale.

    If there is a `loopback`, it is the stream's last input, and times the call in place of the direct sound.
    """

    def __init__(self, stream: Stream, sensor: Sensor, amplitude: float, samples: int, loopback: bool) -> None:
        self._stream, self._samples, self._microphones = stream, samples, len(sensor.channels)
        wire = {
            "emitter": type(sensor.emitter)(),
            "latency": 0.0,
            "microphones": (type(sensor.microphones[0])(name="wire"),),
        }
        self._finder, self._timed = (
            DirectSound(sensor.model_copy(update=wire) if loopback else sensor),
            slice(-1 if loopback else 0, None),
        )
        self._call, self._rate = amplitude * self._finder.call / np.abs(self._finder.call).max(), sensor.sample_rate
        self.latency, self.retaken, self._known = _LONGEST_LATENCY * self._rate, 0, np.zeros(0)
        for decibels in _RAMP:
            peak = np.abs(stream.exchange(self._call * 10 ** (decibels / 20), self._frames // 2)[0]).max()
            if peak > _CLIPPED:
                raise InputError(
                    f"An input clips {-decibels:.0f} dB under the level asked for; lower --level, or the gain."
                )

    @property
    def _frames(self) -> int:
        return round(1.2 * self.latency + 0.005 * self._rate) + self._samples

    def ping(self) -> np.ndarray:
        """Shape (channel, time). A ping counts if its latency and direct sound are those of the one before."""
        for attempt in range(_TRIES + (not len(self._known))):
            heard, flagged = self._stream.exchange(self._call, self._frames)
            fault = self._fault(heard) or ("the driver reports dropouts" if flagged and attempt < 2 else None)
            if fault is None:  # a flag that keeps coming with sound data is a false one
                start = round(self.latency) if abs(self.latency - round(self.latency)) < 0.1 else self.latency
                return cut(heard[: self._microphones], start, self._samples)
            self.retaken += fault != "it is the first"
        raise TwinError(f"{_TRIES} pings in a row failed, the last because {fault}")

    def _fault(self, heard: np.ndarray) -> str | None:
        if np.abs(heard).max() > _CLIPPED:
            return "an input clips; lower --level, or the gain"
        if len(starts := self._finder.starts(heard[self._timed])) != 1 or starts[0] + self._samples > heard.shape[1]:
            self.latency = _LONGEST_LATENCY * self._rate
            return "the call was not heard once and whole; check --outputs, --inputs and --level, or use --loopback"
        had_moved, known = abs(starts[0] - self.latency) > 0.5, self._known
        self.latency = starts[0] if had_moved else self.latency
        self._known = cut(heard[self._timed], round(self.latency + self._finder.delays.min()), len(self._call))
        still = np.diff(heard[: self._microphones, max(int(self.latency), 0) :][:, : self._samples]).any(axis=0)
        if not known.size:
            return "it is the first"
        if had_moved:
            return "the latency changes, so samples are being lost"
        noise = np.sqrt(2 * known.size) * heard[self._timed, -len(self._call) // 4 :].std()
        if np.linalg.norm(self._known - known) > _DIFFERENT * np.linalg.norm(known) + 1.2 * noise:
            return "the direct sound changes, so samples are being lost"
        if np.diff(np.flatnonzero(np.r_[True, still, True])).max() > _GAP:
            return "the recording has gaps"
        return None
