"""How the scenes of a dataset are drawn. Lengths are in metres, in the sensor's frame."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from twin.core.medium import Medium
from twin.core.model import FalseIsNone, Model, Number, Vector
from twin.core.scene import Length, Shape
from twin.core.sensor import Sensor

MOST_PINGS = 1000
Count = Annotated[int, Field(ge=0, le=20)]
Share = Annotated[Number, Field(ge=0, le=1)]


class Region(Model):
    """A cube of edge `size`, cut into `voxels` along each axis."""

    centre: Vector
    size: Length
    voxels: Annotated[int, Field(ge=2, le=256)]

    @property
    def voxel_centres(self) -> np.ndarray:
        """Ascending coordinates along x, y and z, shape (3, voxels)."""
        return np.array(self.centre)[:, None] + self.size * ((np.arange(self.voxels) + 0.5) / self.voxels - 0.5)


class Objects(Model):
    """Ranges from which the number of objects, and each diameter, edge and height, are drawn uniformly."""

    count: tuple[Count, Count]
    shapes: tuple[Shape, ...] = Field(min_length=1)
    size: tuple[Length, Length]

    @model_validator(mode="after")
    def _ascending(self) -> Self:
        if self.count[0] > self.count[1] or self.size[0] > self.size[1]:
            raise ValueError("write `count` and `size` as [least, most]")
        return self


class Recipe(Model):
    """`threshold` keeps the scenes whose echo energy is above that many dB re the scene `sphere`, on every channel."""

    sensor: Sensor
    medium: Medium = Medium()
    pings: Annotated[int, Field(ge=1, le=MOST_PINGS)] = 1
    split: tuple[Share, Share, Share] = (0.9, 0.05, 0.05)
    threshold: Annotated[Number | None, FalseIsNone] = None
    region: Region
    objects: Objects

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if abs(sum(self.split) - 1) > 1e-6:
            raise ValueError("`split` holds the shares of train, validation and test, which must add up to 1")
        if self.objects.size[1] > self.region.size:
            raise ValueError("objects.size reaches beyond region.size; both are in metres")
        return self
