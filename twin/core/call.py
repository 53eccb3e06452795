"""The calls that a sensor emits."""

from typing import Annotated, Any, Literal

import numpy as np
import soundfile
from pydantic import Discriminator, Field, Tag, model_validator
from scipy import fft

from twin.core.errors import InputError
from twin.core.model import File, Lowercase, Model, Number, Positive, kind_of

LONGEST_CALL = 1.0  # s
Level = Annotated[Number, Field(ge=-100, le=200)]
Duration = Annotated[Positive, Field(le=LONGEST_CALL)]


def pascals(level: float) -> float:
    """The rms pressure of a level in dB SPL."""
    return 20e-6 * 10 ** (level / 20)


class Sweep(Model):
    """A hyperbolic or linear sweep from `start` to `stop` Hz, or a tone at `start`, in a rectangular envelope.

    `level` is in dB SPL rms over the call, on the emitter's axis at 1 m.
    """

    kind: Annotated[Literal["hfm", "lfm", "tone"], Lowercase]
    start: Positive
    stop: Positive
    duration: Duration
    level: Level

    @model_validator(mode="before")
    @classmethod
    def _tone_needs_no_stop(cls, table: Any) -> Any:
        if isinstance(table, dict) and kind_of(table, "kind") == "tone" and "start" in table:
            if table.get("stop", table["start"]) != table["start"]:
                raise ValueError("a tone has one frequency, `start`; remove `stop`")
            return {**table, "stop": table["start"]}
        return table

    @property
    def band(self) -> tuple[float, float]:
        return min(self.start, self.stop), max(self.start, self.stop)

    def waveform(self, sample_rate: float) -> np.ndarray:
        """Pressure in Pa. The hyperbolic phase is Eq. 4 of Hwang et al. (2019)."""
        time = np.arange(round(self.duration * sample_rate)) / sample_rate
        if self.kind == "hfm" and self.start != self.stop:
            period_slope = (1 / self.stop - 1 / self.start) / self.duration
            cycles = np.log1p(period_slope * self.start * time) / period_slope
        else:
            cycles = self.start * time + (self.stop - self.start) * time**2 / (2 * self.duration)
        return _at_level(np.sin(2 * np.pi * cycles), self.level)


class RecordedCall(Model):
    """A call from a mono sound file, at the rate in its header, scaled to `level` over the whole file."""

    kind: Annotated[Literal["file"], Lowercase]
    file: File
    level: Level

    @property
    def band(self) -> tuple[float, float]:
        """The frequencies between which 99 % of the energy lies."""
        samples, rate = self._read()
        energy = np.cumsum(np.abs(fft.rfft(samples)) ** 2)
        low, high = np.searchsorted(energy, energy[-1] * np.array([0.005, 0.995])) * rate / len(samples)
        return float(low), float(high)

    def waveform(self, sample_rate: float) -> np.ndarray:
        """Pressure in Pa, resampled to `sample_rate`."""
        samples, rate = self._read()
        return _at_level(fft.irfft(fft.rfft(samples), round(len(samples) * sample_rate / rate)), self.level)

    def _read(self) -> tuple[np.ndarray, int]:
        try:
            with soundfile.SoundFile(self.file) as sound:
                if sound.channels != 1 or sound.frames > LONGEST_CALL * sound.samplerate:
                    raise InputError(f"{self.file}: a call has one channel and lasts up to {LONGEST_CALL:g} s; cut it.")
                samples, rate = sound.read(), sound.samplerate
        except soundfile.LibsndfileError as error:
            raise InputError(f"{self.file} is not a sound file: {error.error_string}") from None
        if not (len(samples) and np.ptp(samples) > 0):
            raise InputError(f"{self.file} is silent; give a file that holds a call.")
        return samples - samples.mean(), rate


def _at_level(samples: np.ndarray, level: float) -> np.ndarray:
    if not samples.any():
        raise InputError("call.duration is shorter than two samples; it is in seconds.")
    return samples * pascals(level) / np.sqrt(np.mean(samples**2))


Call = Annotated[
    Annotated[Sweep, Tag("sweep")] | Annotated[RecordedCall, Tag("recorded")],
    Discriminator(lambda table: "recorded" if kind_of(table, "kind") == "file" else "sweep"),
]
