"""The scenes of a recipe. Scene i depends only on the recipe, the seed and i."""

import json
from dataclasses import dataclass
from itertools import product

import numpy as np

from twin.core.call import pascals
from twin.core.errors import InputError
from twin.core.geometry import GOLDEN
from twin.core.recipe import Recipe
from twin.datasets.arrangements import draw_objects
from twin.datasets.labels import occupancy
from twin.echoes.bodies import make_body
from twin.echoes.signals import echo_pressure, echo_span, noisy_pings
from twin.echoes.sonar import Sonar
from twin.scenes import load_scene

SPLITS = ("train", "validation", "test")
_MOST_DRAWS = 500


@dataclass(frozen=True)
class Example:
    """One kept scene. `objects` is the JSON of its `[[object]]` tables; `draws` counts the scenes drawn to find it."""

    pressure: np.ndarray
    occupancy: np.ndarray
    objects: str
    draws: int


class Generator:
    def __init__(self, recipe: Recipe, seed: int) -> None:
        self.recipe, self.seed = recipe, seed
        # The region is given in the sensor's frame, so where the sensor stands plays no part.
        self.sensor = recipe.sensor.model_copy(update={"position": (0.0, 0.0, 0.0), "rotation": (0.0, 0.0, 0.0)})
        self.sonar = Sonar.of(self.sensor, recipe.medium, self.sensor.call.band)
        self.span = self._region_span()
        self._least_energy = None if recipe.threshold is None else self._sphere_energy() * 10 ** (recipe.threshold / 10)

    def examples(self, indices: range) -> list[Example]:
        return [self._example(index) for index in indices]

    def splits(self, count: int) -> np.ndarray:
        """Golden-ratio steps give each split its share even of few scenes, whatever their number."""
        places = (np.random.default_rng(self.seed).random() + GOLDEN * np.arange(count)) % 1
        return np.array(SPLITS, object)[np.searchsorted(np.cumsum(self.recipe.split[:2]), places, side="right")]

    def _example(self, index: int) -> Example:
        rng = np.random.default_rng([self.seed, index])
        for draws in range(1, _MOST_DRAWS + 1):
            objects = draw_objects(self.recipe, rng)
            bodies = [make_body(thing, self.sonar.wavelength) for thing in objects]
            pressure = echo_pressure(self.sensor, self.sonar, bodies, self.span)
            if self._least_energy is None or (np.sum(pressure**2, axis=1) > self._least_energy).all():
                return Example(
                    self._rounded(noisy_pings(pressure, self.sensor, self.recipe.pings, rng)),
                    occupancy(bodies, self.recipe.region),
                    json.dumps([thing.model_dump(mode="json") for thing in objects]),
                    draws,
                )
        raise InputError(f"None of {_MOST_DRAWS} scenes in a row passed the recipe's `threshold`; lower it.")

    def _rounded(self, pressure: np.ndarray) -> np.ndarray:
        """Steps of at most a quarter of the noise add under 0.03 dB to it, and let the samples compress."""
        if self.sensor.noise is None:
            return pressure
        step = np.float32(2 ** np.floor(np.log2(pascals(self.sensor.noise) / 4)))
        return np.round(pressure / step) * step

    def _region_span(self) -> range:
        centre, half = np.array(self.recipe.region.centre), self.recipe.region.size / 2
        positions = self.sonar.positions
        gaps = np.linalg.norm(positions - np.clip(positions, centre - half, centre + half), axis=1)
        if gaps.min() == 0:
            raise InputError("The recipe's region holds the sensor; move region.centre away from it.")
        corners = centre + half * np.array(list(product([-1, 1], repeat=3)))
        return echo_span(self.sensor, self.sonar, gaps[0] + gaps[1:].min(), self.sonar.path_range(corners)[1])

    def _sphere_energy(self) -> np.ndarray:
        """Of the reference echo on each channel, for Eq. 6 of Hwang et al. (2019)."""
        sphere = make_body(load_scene("sphere").objects[0], self.sonar.wavelength)
        span = echo_span(self.sensor, self.sonar, *self.sonar.path_range(sphere.vertices))
        return np.sum(echo_pressure(self.sensor, self.sonar, [sphere], span) ** 2, axis=1)
