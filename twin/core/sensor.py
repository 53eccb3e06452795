"""A sonar: one emitter with its call, and microphones."""

from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from twin.core.call import Call, Level
from twin.core.geometry import Placed
from twin.core.model import FalseIsNone, File, Lowercase, Model, Positive, kind_of


class Piston(Model):
    """A circular piston in a baffle; `piston` is its radius in m."""

    piston: Annotated[Positive, Field(le=1)]


class DirectivityFile(Model):
    """The emitter of a stored directivity, or its `ear` of that name."""

    file: File
    ear: str | None = None


def _directivity_form(value: Any) -> str:
    return "name" if isinstance(value, str) else "formula" if kind_of(value, "piston") is not None else "stored"


class Transducer(Placed):
    directivity: Annotated[
        Annotated[Literal["omni"], Lowercase, Tag("name")]
        | Annotated[Piston, Tag("formula")]
        | Annotated[DirectivityFile, Tag("stored")],
        Discriminator(_directivity_form),
    ] = "omni"


class Microphone(Transducer):
    name: Annotated[str, Field(min_length=1)]


class Sensor(Placed):
    """Emitter and microphones are placed in the sensor's frame. `noise` is white, in dB SPL rms per channel."""

    sample_rate: Annotated[int, Field(ge=1000, le=20_000_000)]
    noise: Annotated[Level | None, FalseIsNone] = None
    call: Call
    emitter: Transducer = Transducer()
    microphones: tuple[Microphone, ...] = Field(alias="microphone", min_length=1, max_length=256)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(set(self.channels)) < len(self.channels):
            raise ValueError("two microphones share a name; give each its own")
        if (highest := self.call.band[1]) >= self.sample_rate / 2:
            raise ValueError(f"the call reaches {highest:g} Hz; sample_rate must be more than twice that")
        return self

    @property
    def channels(self) -> list[str]:
        return [microphone.name for microphone in self.microphones]
