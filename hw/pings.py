"""From sound files to the pings of one sensor: its channels, its rate, and each from the start of its call."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from twin.core import results
from twin.core.errors import InputError, require_choice, require_range
from twin.core.progress import counted, require_memory, say
from twin.core.sensor import Sensor
from twin.hw.pulses import DirectSound, cut, resampled, snapped
from twin.hw.sounds import Sound, read_sound

ALIGNMENTS = ("auto", "direct", "start")
_LONGEST_ECHO = 0.1  # s that a ping cut from a long recording lasts, beyond its call


def channel_numbers(text: str | Sequence[int] | None, count: int, option: str) -> list[int] | None:
    """Indices from 0, of a list that counts from 1."""
    if text is None:
        return None
    cells = re.split(r"[,;\s]+", text.strip()) if isinstance(text, str) else list(map(str, text))
    if len(set(cells)) != count or len(cells) != count or not all(cell.isdecimal() and int(cell) for cell in cells):
        raise InputError(f"{option}: give {counted(count, 'different number')}, counted from 1, in the sensor's order.")
    return [int(cell) - 1 for cell in cells]


@dataclass(frozen=True)
class Reader:
    """The options of `twin.import_`, which describes them."""

    sensor: Sensor
    channels: str | Sequence[int] | None = None
    rate: float | None = None
    expansion: float | None = None
    align: str = "auto"
    interval: float | None = None
    duration: float | None = None
    pascals: float | None = None
    variable: str | None = None

    def __post_init__(self) -> None:
        require_choice("--align", self.align, ALIGNMENTS)
        limits = {"rate": (1e3, 1e8), "expansion": (1, 1e3), "interval": (1e-4, 1e3), "duration": (1e-4, 1e3)}
        for name, (low, high) in (limits | {"pascals": (1e-12, 1e12)}).items():
            if (value := getattr(self, name)) is not None:
                require_range(f"--{name}", value, low, high)
        if self.rate and self.expansion:
            raise InputError("Give the true --rate, or the --expansion of the file's; not both.")

    def __call__(self, paths: Sequence[Path]) -> tuple[np.ndarray, dict[str, Any]]:
        """Pings (ping, channel, time), and the attributes `units`, `origin` and `recorded_rate`."""
        pings, rates = list[np.ndarray](), list[float]()
        for name, sound in self._takes(paths):
            rates.append(rate := self._true_rate(sound, name))
            require_memory(
                f"Importing {name}", 40 * sound.samples.size * self.sensor.sample_rate / rate, "cut it shorter"
            )
            takes = resampled(sound.samples, rate, self.sensor.sample_rate)
            is_cut = name.lower().endswith(".nc") and self.align == "auto"
            pings += list(takes) if is_cut else [ping for take in takes for ping in self._cut(take, name)]
        length = (
            round(self.duration * self.sensor.sample_rate) if self.duration else min(each.shape[1] for each in pings)
        )
        if length > (shortest := min(each.shape[1] for each in pings)) + 2:
            raise InputError(f"--duration: a ping of {paths[0]} lasts only {shortest / self.sensor.sample_rate:.4g} s.")
        ours = [results.open(path) for path in paths if path.suffix.lower() == ".nc"]
        origins = {each.attrs.get("origin") for each in ours} if len(ours) == len(paths) else set()
        calibrated = self.pascals or (origins and all(each.pressure.units == "Pa" for each in ours))
        about = {"units": "Pa" if calibrated else "1", "origin": origins.pop() if len(origins) == 1 else "imported"}
        pressure = np.stack([cut(each, 0, length) for each in pings]) * np.float32(self.pascals or 1)
        return pressure, {**about, "recorded_rate": min(rates)}

    def _takes(self, paths: Sequence[Path]) -> list[tuple[str, Sound]]:
        """Each has the shape (take, channel, time), with the sensor's channels."""
        sounds, names = [read_sound(path, self.variable) for path in paths], self.sensor.channels
        are_mono = all(sound.samples.size == sound.samples.shape[-1] for sound in sounds)
        if not (are_mono and len(names) > 1 and len(paths) > 1):
            return [(str(path), self._in_order(sound, str(path))) for path, sound in zip(paths, sounds, strict=True)]
        if len({sound.rate for sound in sounds}) > 1:
            raise InputError(f"{paths[0]} and the files of the other channels differ in their rate; give one take.")
        length = min(sound.samples.size for sound in sounds)
        words = [set(re.split(r"[\W_]+", path.stem.lower())) | {path.stem.lower()} for path in paths]
        labels = tuple(next((name for name in names if name.lower() in each), "") for each in words)
        whole = Sound(np.stack([sound.samples.ravel()[:length] for sound in sounds])[None], sounds[0].rate, labels)
        return [(name := f"{paths[0]} with {counted(len(paths) - 1, 'other file')}", self._in_order(whole, name))]

    def _in_order(self, sound: Sound, name: str) -> Sound:
        samples, wanted = sound.samples, [each.lower() for each in self.sensor.channels]
        order, own = channel_numbers(self.channels, len(wanted), "--channels"), [each.lower() for each in sound.names]
        if samples.ndim < 3:  # the rows of a table are channels, or else the pings of a lone microphone
            samples = (
                np.atleast_2d(samples)[:, None] if len(wanted) == 1 and not order else np.atleast_2d(samples)[None]
            )
        elif samples.shape[0] == len(wanted) != samples.shape[1] and not (order or own or samples.shape[0] == 1):
            samples = samples.swapaxes(0, 1)
        count = samples.shape[1]
        if order is None and all(own.count(each) == 1 for each in wanted):
            order = list(map(own.index, wanted))
        if (order is None and count != len(wanted)) or max(order or [0]) >= count:
            remedy = (
                "choose among them with --channels"
                if count > len(wanted)
                else "give every channel, or one file for each"
            )
            raise InputError(f"{name} has {counted(count, 'channel')}, and the sensor {len(wanted)}; {remedy}.")
        return Sound(samples[:, order or slice(None)], sound.rate)

    def _true_rate(self, sound: Sound, name: str) -> float:
        rate = self.rate or (sound.rate or self.sensor.sample_rate) * (self.expansion or 1)
        if not 2 * (top := self.sensor.call.band[1]) < rate <= 1e8:
            raise InputError(
                f"{name} is sampled at {rate:g} Hz, which cannot hold a call that reaches {top:g} Hz; "
                "if it is time-expanded give --expansion, or else its true --rate."
            )
        return rate

    @cached_property
    def _direct(self) -> DirectSound:
        return DirectSound(self.sensor)

    def _cut(self, take: np.ndarray, name: str) -> list[np.ndarray]:
        rate, length = self.sensor.sample_rate, take.shape[1]
        if self.align == "start" or (self.align == "auto" and (self.interval or not self._direct.is_heard)):
            starts = np.arange(0, length, self.interval * rate if self.interval else length).tolist()
        elif not (starts := self._direct.starts(take)):
            raise InputError(
                f"{name}: the sensor's call is not in it. Check the call and the rate; "
                "or if the file begins as the call does, give --align start."
            )
        if len(starts) > 1:
            starts = [start for start in starts if start > -16 * self._direct.compress.cell] or starts
            longest = (self.duration or _LONGEST_ECHO) * rate + len(self._direct.call)
            length = int(min(np.diff(starts).min(initial=length), longest) + 0.5)
            if take.shape[1] - starts[-1] < 0.8 * length:
                say(f"{name} ends within its last ping, which is left out.")
                starts.pop()
        return [cut(take, start, min(length, round(take.shape[1] - start))) for start in map(snapped, starts)]
