"""A transducer's gain at any frequency and direction, from a formula or a stored directivity."""

from collections.abc import Callable
from functools import partial

import numpy as np
import xarray as xr
from scipy import special
from scipy.interpolate import make_interp_spline

from twin.core.coverage import Triangulation
from twin.core.directivity import directions_of
from twin.core.errors import InputError, suggest
from twin.core.geometry import angles
from twin.core.sensor import DirectivityFile, Microphone, Piston, Transducer
from twin.core.sofa import open_directivity

Pattern = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Maps unit vectors (n, 3) in the transducer's frame, and frequencies (m,) in Hz, to gains (n, m)."""

_AXIS = np.array([[1.0, 0.0, 0.0]])


def pattern_of(transducer: Transducer, band: tuple[float, float], speed: float) -> Pattern | None:
    """The pattern of `transducer` for use over `band`; None if omnidirectional. An emitter's is 1 on its axis."""
    form = transducer.directivity
    if isinstance(form, str):
        return None
    if isinstance(form, Piston):
        return partial(_piston, form.piston / speed)
    stored, name = open_directivity(form.file), str(form.file)
    lowest, highest = stored.frequency.values[[0, -1]]
    if band[0] < lowest * (1 - 1e-9) or band[1] > highest * (1 + 1e-9):
        raise InputError(
            f"{name} covers {lowest:g} to {highest:g} Hz, but {band[0]:g} to {band[1]:g} Hz are needed; "
            "solve the head over that band, or narrow the call."
        )
    hears = isinstance(transducer, Microphone)
    table = Table(stored, _source_name(stored, form.ear, hears, name), name)
    return table if hears else partial(_relative_to_axis, table)


def source_offset(microphone: Microphone) -> np.ndarray:
    """Where the ear of a stored directivity lies from that file's origin, if the file says so."""
    form = microphone.directivity
    if not isinstance(form, DirectivityFile) or "position" not in (stored := open_directivity(form.file)):
        return np.zeros(3)
    return stored.position.sel(source=_source_name(stored, form.ear, True, str(form.file))).values


def _piston(transit_time: float, directions: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    off_axis = np.hypot(directions[:, 1], directions[:, 2])
    argument = np.maximum(2 * np.pi * transit_time * np.outer(off_axis, frequencies), 1e-9)
    return 2 * special.j1(argument) / argument * (directions[:, :1] >= 0)


def _relative_to_axis(pattern: Pattern, directions: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    return pattern(directions, frequencies) / pattern(_AXIS, frequencies)


def _source_name(stored: xr.Dataset, ear: str | None, hears: bool, name: str) -> str:
    ears = list(stored.ear.values) if "ears" in stored else []
    if ear is None and hears and len(ears) == 1:
        return ears[0]
    if ear is None and "emitter" in stored and not (hears and ears):
        return "emitter"
    if ear not in ears:
        remedy = suggest(ear or "", ears) if ears else "it has only an emitter, so remove `ear`."
        raise InputError(f"{name}: `ear` must name one of its ears; {remedy}")
    return str(ear)


class Table:
    """One source of a stored directivity, interpolated: linearly over direction, by a cubic over frequency.

    The phase that comes only from the source's offset from the origin is taken out first and put back after,
    since it turns much faster than the rest. Beyond the band, where a call only splatters, the edge values hold.
    """

    def __init__(self, stored: xr.Dataset, source: str, name: str) -> None:
        self._name = name
        self._frequencies = stored.frequency.values
        self._lead = np.zeros(3)
        if "position" in stored:
            self._lead = stored.position.sel(source=source).values / stored.attrs["sound_speed"]
        self._nodes = directions_of(stored)
        values = stored.emitter if source == "emitter" else stored.ears.sel(ear=source)
        self._values = values.values.T / self._travel_phase(self._nodes, self._frequencies)
        self._triangulation = Triangulation(self._nodes)
        if not len(self._triangulation.triangles):
            raise InputError(f"{name} has too few directions, or all in a plane; solve it over more.")

    def __call__(self, directions: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
        corners, weights = self._locate(directions)
        used, corners = np.unique(corners, return_inverse=True)
        degree = min(3, len(self._frequencies) - 1)
        spline = make_interp_spline(self._frequencies, self._values[used], degree, axis=1)
        values = spline(np.clip(frequencies, self._frequencies[0], self._frequencies[-1]))
        return np.einsum("nc,ncf->nf", weights, values[corners]) * self._travel_phase(directions, frequencies)

    def _travel_phase(self, directions: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
        return np.exp(2j * np.pi * np.outer(directions @ self._lead, frequencies))

    def _locate(self, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        corners, weights = self._triangulation.locate(directions)
        if (lost := np.isnan(weights[:, 0])).any():
            azimuth, elevation = angles(directions[lost][0])
            raise InputError(
                f"{self._name} does not cover azimuth {azimuth:.0f}°, elevation {elevation:.0f}°, which the scene "
                "needs; solve the head without --directions."
            )
        return corners, weights
