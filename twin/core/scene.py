"""Rigid objects in front of a sensor. Lengths are in metres."""

from typing import Annotated, Any, Literal

from pydantic import Discriminator, Field, Tag

from twin.core.geometry import Placed
from twin.core.medium import Medium
from twin.core.model import File, Lowercase, Model, Number, Units, kind_of
from twin.core.sensor import Sensor

Length = Annotated[Number, Field(ge=1e-6, le=100)]
Shape = Annotated[Literal["sphere", "box", "cylinder", "cone", "pyramid"], Lowercase]


class Sphere(Placed):
    shape: Shape = "sphere"
    radius: Length

    @property
    def extents(self) -> tuple[float, float, float]:
        return 2 * self.radius, 2 * self.radius, 2 * self.radius


class Box(Placed):
    shape: Shape = "box"
    size: tuple[Length, Length, Length]

    @property
    def extents(self) -> tuple[float, float, float]:
        return self.size


class Round(Placed):
    """A cylinder or a cone. Its height lies along z, and a cone's tip points to +z."""

    shape: Shape
    radius: Length
    height: Length

    @property
    def extents(self) -> tuple[float, float, float]:
        return 2 * self.radius, 2 * self.radius, self.height


class Pyramid(Placed):
    """A square base with its edges along x and y, and a tip toward +z."""

    shape: Shape = "pyramid"
    side: Length
    height: Length

    @property
    def extents(self) -> tuple[float, float, float]:
        return self.side, self.side, self.height


class MeshObject(Placed):
    """A mesh file, whose origin lies at `position`."""

    mesh: File
    units: Units


def _object_form(table: Any) -> Any:
    shape = kind_of(table, "shape")
    return "file" if shape is None and kind_of(table, "mesh") is not None else shape


Primitive = Sphere | Box | Round | Pyramid
SceneObject = Annotated[
    Annotated[Sphere, Tag("sphere")]
    | Annotated[Box, Tag("box")]
    | Annotated[Round, Tag("cylinder")]
    | Annotated[Round, Tag("cone")]
    | Annotated[Pyramid, Tag("pyramid")]
    | Annotated[MeshObject, Tag("file")],
    Discriminator(
        _object_form,
        custom_error_type="shape",
        custom_error_message="give a `shape` (sphere, box, cylinder, cone or pyramid), or a `mesh` and its `units`",
    ),
]


class Scene(Model):
    sensor: Sensor
    medium: Medium = Medium()
    objects: tuple[SceneObject, ...] = Field((), alias="object", max_length=1000)
