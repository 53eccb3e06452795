"""From sound files to the pings of one sensor: its channels, its rate, and each from the start of its call."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import xarray as xr

from twin.core.errors import InputError, require_choice, require_range
from twin.core.progress import counted, require_memory, say
from twin.core.recording import has_call, make_recording
from twin.core.sensor import Sensor
from twin.hw.channels import by_name, channel_numbers
from twin.hw.direct import DirectSound
from twin.hw.pulses import cut, resampled, snapped
from twin.hw.scale import Scale
from twin.hw.sounds import Sound, read_sound

ALIGNMENTS = ("auto", "direct", "start")
_LIMITS = {"rate": (1e3, 1e8), "expansion": (1, 1e3), "interval": (1e-4, 1e3), "duration": (1e-4, 1e3)}
_LONGEST_ECHO = 0.1  # s that a ping cut from a long recording lasts, beyond its call
_CLIPPED = 0.002  # the share of a channel's samples at its very peak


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
    _said: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        require_choice("--align", self.align, ALIGNMENTS)
        for name, (low, high) in _LIMITS.items():
            if (value := getattr(self, name)) is not None:
                require_range(f"--{name}", value, low, high)
        if self.rate and self.expansion:
            raise InputError("Give the true --rate, or the --expansion of the file's; not both.")
        if self.interval and self.align == "direct":
            raise InputError("Give --interval, or --align direct to find the calls; not both.")

    def __call__(self, groups: Sequence[Sequence[Path]]) -> xr.Dataset:
        """A recording of the pings in every group of files. Within a group, mono files are the channels of a take."""
        pings, kinds = list[tuple[str, np.ndarray]](), list[tuple[Scale, str, float]]()
        for name, sound in (take for paths in groups for take in self._takes(paths)):
            rate, scale = self._true_rate(sound, name), self._scale(sound, name)
            require_memory(
                f"Importing {name}", 40 * sound.samples.size * self.sensor.sample_rate / rate, "cut it shorter"
            )
            self._check_levels(sound.samples, name)
            for take in resampled(sound.samples, rate, self.sensor.sample_rate) * np.float32(scale.factor):
                is_cut = sound.recording is not None and self.align == "auto" and not self.interval
                pings += [(name, ping) for ping in ([take] if is_cut else self._cut(take, name, sound))]
            kinds.append((scale, sound.origin, rate))
        scales, origins, rates = zip(*kinds, strict=True)
        if len({scale.units for scale in scales}) > 1:
            raise InputError(f"Of {pings[0][0]} and the files with it, only some are in Pa; give --pascals.")
        length = self._length(pings)
        pressure, files = (
            np.stack([cut(ping, 0, length) for _, ping in pings]),
            [path.name for each in groups for path in each],
        )
        recording = make_recording(pressure, self.sensor, {"files": files, **self.options}, 0, units=scales[0].units)
        origin = origins[0] if len(set(origins)) == 1 else "imported"
        return recording.assign_attrs(scales[0].attributes, origin=origin, recorded_rate=min(rates))

    @property
    def options(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in ("channels", "align", "pascals", "variable", *_LIMITS)}

    def _takes(self, paths: Sequence[Path]) -> Iterator[tuple[str, Sound]]:
        """Each has the shape (take, channel, time), with the sensor's channels."""
        sounds = [read_sound(path, self.variable, guano=not (self.rate or self.expansion)) for path in paths]
        count = len(self.sensor.channels)
        if count == 1 or len(paths) == 1 or any(sound.samples.size > sound.samples.shape[-1] for sound in sounds):
            yield from (
                (str(path), self._in_order(sound, str(path))) for path, sound in zip(paths, sounds, strict=True)
            )
            return
        size = count if len(paths) % count == 0 else len(paths)
        for start in range(0, len(paths), size):
            take, name = sounds[start : start + size], f"{paths[start]} with {counted(size - 1, 'other file')}"
            lengths = [sound.samples.size for sound in take]
            if len({sound.rate for sound in take}) > 1 or min(lengths) < 0.9 * max(lengths):
                raise InputError(f"{name}: they differ in their rate or their length; give the files of one take.")
            samples = np.stack([sound.samples.ravel()[: min(lengths)] for sound in take])
            labels = tuple(path.stem for path in paths[start : start + size])
            yield name, self._in_order(replace(take[0], samples=samples, names=labels), name)

    def _in_order(self, sound: Sound, name: str) -> Sound:
        samples, wanted = np.atleast_2d(sound.samples), self.sensor.channels
        order = channel_numbers(self.channels, len(wanted), "--channels") or by_name(sound.names, wanted, name)
        if samples.ndim == 2:  # the rows of an array are channels, or else the pings of a lone microphone
            samples = samples[:, None] if len(wanted) == 1 and not (order or sound.names) else samples[None]
        count = samples.shape[1]
        if (order is None and count != len(wanted)) or max(order or [0]) >= count:
            remedy = "choose with --channels" if count > len(wanted) else "give every channel, or a file for each"
            raise InputError(f"{name} has {counted(count, 'channel')}, and the sensor {len(wanted)}; {remedy}.")
        if order is None and len(sound.names) > 1:
            pairs = ", ".join(map("{} is {}".format, sound.names, wanted))
            self._say_once("order", f"Channels are taken in order: {pairs}. --channels changes that.")
        return replace(sound, samples=samples[:, order or slice(None)])

    def _true_rate(self, sound: Sound, name: str) -> float:
        if not (self.rate or sound.rate):
            self._say_once("rate", f"{name} gives no rate, so it is taken to have the sensor's; --rate changes that.")
        rate = self.rate or (sound.rate or self.sensor.sample_rate) * (self.expansion or 1)
        if not 2 * (top := self.sensor.call.band[1]) < rate <= 1e8:
            raise InputError(
                f"{name} is sampled at {rate:g} Hz, which cannot hold a call that reaches {top:g} Hz; "
                "if it is time-expanded give --expansion, or else its true --rate."
            )
        return rate

    def _scale(self, sound: Sound, name: str) -> Scale:
        if sound.recording is None:
            return Scale.of(self.sensor, self.pascals)
        if not has_call(sound.recording, self.sensor):
            raise InputError(f"{name} was recorded with another call than the sensor's.")
        return Scale.of_recording(sound.recording, self.sensor, self.pascals)

    def _check_levels(self, samples: np.ndarray, name: str) -> None:
        for microphone, sizes in zip(self.sensor.channels, np.abs(samples).swapaxes(0, 1), strict=True):
            if sizes.min() == sizes.max():
                self._say_once(f"dead {microphone}", f"{name}: the channel {microphone} is silent.")
            elif np.count_nonzero(sizes == sizes.max()) > 8 + _CLIPPED * min(sizes.size, 100_000):
                self._say_once(
                    f"clipped {microphone}", f"{name}: the channel {microphone} is clipped, which smears every echo."
                )

    @cached_property
    def _direct(self) -> DirectSound:
        return DirectSound(self.sensor)

    def _cut(self, take: np.ndarray, name: str, sound: Sound) -> list[np.ndarray]:
        rate, length = self.sensor.sample_rate, take.shape[1]
        if self.align == "start" or self.interval or (self.align == "auto" and not self._direct.is_heard):
            starts = np.arange(0, length, self.interval * rate if self.interval else length).tolist()
        elif not (starts := self._direct.starts(take)):
            raise InputError(
                f"{name}: the sensor's call is not in it. Check the call and the rate; "
                "or if the file begins as the call does, give --align start."
            )
        elif not (self.rate or sound.rate) and self._direct.is_stretched(take, starts[0]):
            raise InputError(f"{name} gives no rate, and at the sensor's its call has another band; give --rate.")
        if len(starts) > 1:
            starts = [start for start in starts if start > -16 * self._direct.compress.cell] or starts
            longest = (self.duration or _LONGEST_ECHO) * rate + len(self._direct.call)
            length = round(min(np.diff(starts).min(initial=length), longest))
            is_short = take.shape[1] - starts[-1] < 0.8 * length
            found = f"{name} has {counted(len(starts), 'call')} within 6 dB of its loudest"
            self._say_once("calls", found + ("; it ends within the last, which is left out." if is_short else "."))
            starts = starts[:-1] if is_short else starts
        return [cut(take, start, min(length, round(take.shape[1] - start))) for start in map(snapped, starts)]

    def _length(self, pings: Sequence[tuple[str, np.ndarray]]) -> int:
        lengths, rate = [ping.shape[1] for _, ping in pings], self.sensor.sample_rate
        wanted = round(self.duration * rate) if self.duration else 0.8 * np.median(lengths)
        if min(lengths) + 2 < wanted:
            name, seconds = pings[int(np.argmin(lengths))][0], min(lengths) / rate
            raise InputError(f"A ping of {name} lasts only {seconds:.4g} s; leave it out, or give that --duration.")
        return int(wanted) if self.duration else min(lengths)

    def _say_once(self, subject: str, message: str) -> None:
        if subject not in self._said:
            self._said.add(subject)
            say(message)
