"""Mirrors and quarter turns about x that map a sensor onto itself. Each turns a labelled ping into another."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import xarray as xr
from torch import Tensor


@dataclass(frozen=True)
class Symmetry:
    """Exchange y and z if `swapped`, then reverse the `mirrored` axes. Channel i then hears what `channels`[i] did."""

    swapped: bool
    mirrored: tuple[int, ...]
    channels: list[int]

    def __call__(self, pressure: Tensor, voxels: Tensor) -> tuple[Tensor, Tensor]:
        """Of one ping (channel, time) and its label (x, y, z)."""
        return pressure[self.channels], (voxels.mT if self.swapped else voxels).flip(self.mirrored)


def symmetries(dataset: xr.Dataset) -> Iterator[Symmetry]:
    """The identity comes first. A real rig, or one with patterns or unlike channels, is taken to have no other."""
    sensor = json.loads(dataset.attrs["sensor"])
    places = {part["name"]: part["position"] for part in sensor["microphone"]}
    microphones = np.array([places[name] for name in dataset.channel.values.tolist()])
    yield Symmetry(False, (), list(range(len(microphones))))
    patterned = any(part["directivity"] != "omni" for part in (sensor["emitter"], *sensor["microphone"]))
    chains = {json.dumps([part.get(key) for key in ("response", "gain", "noise")]) for part in sensor["microphone"]}
    if patterned or len(chains) > 1 or dataset.attrs.get("origin") != "simulated":
        return
    fixed = np.array([sensor["emitter"]["position"], [dataset[axis].values.mean() for axis in "xyz"]])
    for swapped, mirrored in list(product((False, True), ((), (1,), (2,), (1, 2))))[1:]:
        matrix = np.eye(3)[:, [0, 2, 1] if swapped else [0, 1, 2]] * [
            -1 if axis in mirrored else 1 for axis in range(3)
        ]
        gaps = np.linalg.norm(microphones[:, None] - microphones @ matrix, axis=2)
        if np.allclose(fixed @ matrix, fixed) and gaps.min(axis=1).max() < 1e-9:
            yield Symmetry(swapped, mirrored, gaps.argmin(axis=1).tolist())
