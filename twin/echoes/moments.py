"""Where everything stands for one call, or for one stretch of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from twin.echoes.bodies import Body
from twin.echoes.sonar import Sonar


class Stretch(NamedTuple):
    """Of a call: it fades in and out over `hop` seconds on each side of `middle`, and all stretches add up to 1."""

    middle: float = 0.0
    hop: float = float("inf")


WHOLE_CALL = Stretch()


@dataclass(frozen=True)
class Moment:
    """Where things move, the emitter stands as it sends the `stretch`, and each body as that reaches it.

    Each body then has its `listeners` entry, whose microphones stand as its echo returns.
    """

    sonar: Sonar
    bodies: Sequence[Body]
    listeners: Sequence[Sonar] = ()
    stretch: Stretch = WHOLE_CALL

    @property
    def moves(self) -> bool:
        return bool(self.listeners)

    def listener(self, body: int) -> Sonar:
        return self.listeners[body] if self.listeners else self.sonar
