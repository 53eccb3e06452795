"""Reading labelled pings from a dataset. A label is held as each ray's first filled voxel, shape (y, z)."""

from typing import Any

import numpy as np
import xarray as xr

from twin.core import results
from twin.core.errors import InputError, suggest
from twin.core.medium import Medium
from twin.core.recipe import Region
from twin.core.recording import sensor_of, span_of, with_channels
from twin.core.results import require_finite
from twin.datasets.generator import SPLITS
from twin.datasets.store import BLOCK


class Examples:
    """A dataset, read by blocks of neighbouring scenes, which share a file."""

    def __init__(self, data: xr.Dataset, name: str) -> None:
        self.data, self.name = data, name
        labels = np.array(data.split.values.tolist())
        self._splits = {split: np.flatnonzero(labels == split) for split in SPLITS}

    @classmethod
    def open(cls, dataset: results.Result, channels: tuple[str, ...] | None = None) -> "Examples":
        data, name = results.open_as("dataset", dataset), results.name_of(dataset)
        present = data.channel.values.tolist()
        for unknown in set(channels or ()) - set(present):
            raise InputError(f"{name} has no channel '{unknown}'; {suggest(unknown, present)}")
        speed = data.attrs.get("sound_speed") or Medium(**results.inputs_of(data)["recipe"]["medium"]).speed
        data = data.assign_attrs(sound_speed=speed)
        return cls(with_channels(data, channels) if channels else data, name)

    def in_region(self) -> "Examples":
        """Cut to the time of the region's echoes, as a simulated dataset already is."""
        if "draws" in self.data:
            return self
        sensor, region = sensor_of(self.data), Region(**results.inputs_of(self.data)["recipe"]["region"])
        span = span_of(sensor, self.data.sizes["call_time"], region.paths(sensor.positions) / self.data.sound_speed)
        if span.stop > self.data.sizes["time"]:
            raise InputError(
                f"The pings of {self.name} end before the region's echoes, at {span.stop / sensor.sample_rate:.4f} s; "
                "record for longer, or import them with a --recipe whose region is nearer."
            )
        return Examples(self.data.isel(time=slice(span.start, span.stop)), self.name)

    def split_as(self, **splits: np.ndarray) -> "Examples":
        """With these scenes in each split, which may overlap."""
        other = Examples(self.data, self.name)
        other._splits = splits
        return other

    @property
    def identity(self) -> dict[str, Any]:
        """What tells this dataset from another."""
        return results.inputs_of(self.data) | {"seed": int(self.data.attrs["seed"]), "scenes": self.data.sizes["scene"]}

    def scenes(self, split: str, required: bool = True) -> np.ndarray:
        """The indices of the scenes in `split`, or of `all`."""
        scenes = np.arange(self.data.sizes["scene"]) if split == "all" else self._splits[split]
        if required and not len(scenes):
            raise InputError(
                f"{self.name} has no scene in the split '{split}'; make it with more scenes, or another `split`."
            )
        return scenes

    def pressure(self, scenes: np.ndarray, ping: int) -> np.ndarray:
        """Shape (scene, channel, time)."""
        pressure = _read(self.data.pressure.variable.isel(ping=ping).transpose("scene", "channel", "time"), scenes)
        require_finite(pressure, self.name)
        return pressure.astype(np.float32)

    def labels(self, scenes: np.ndarray) -> np.ndarray:
        occupancy = _read(self.data.occupancy.variable, scenes)
        return occupancy.shape[1] - occupancy.sum(axis=1, dtype=np.int16)

    @property
    def noise(self) -> np.ndarray:
        """The sensor's own, in Pa rms, shape (channel, 1)."""
        return sensor_of(self.data).noise_levels[:, None]

    def noisier(self, pressure: np.ndarray, decibels: np.ndarray | float, rng: np.random.Generator) -> np.ndarray:
        """With white noise added, so that each ping's rises by that many `decibels`."""
        added = np.sqrt(10 ** (np.reshape(decibels, (-1, 1, 1)) / 10) - 1) * self.noise
        return pressure + added.astype(np.float32) * rng.standard_normal(pressure.shape, np.float32)


def in_blocks(scenes: np.ndarray) -> list[np.ndarray]:
    """Ascending `scenes`, in groups of up to a block's."""
    return np.array_split(scenes, -(-len(scenes) // BLOCK))


def _read(variable: xr.Variable, scenes: np.ndarray) -> np.ndarray:
    """By one slice if they lie close, or else one by one: given a list of indices, zarr takes twenty times longer."""
    if np.ptp(scenes) < 3 * len(scenes):
        return variable[scenes.min() : scenes.max() + 1].values[scenes - scenes.min()]
    return np.stack([variable[scene].values for scene in scenes])
