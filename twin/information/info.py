"""`twin info`: the localization information of a directivity."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from twin.core.directivity import decibels, directions_of
from twin.core.errors import InputError, require_choice, require_range, require_seed
from twin.core.export import check_export, save
from twin.core.geometry import is_frontal
from twin.core.progress import announce, progress
from twin.core.ranges import parse_frequencies, parse_values
from twin.core.results import PathLike, Result, inputs_of, name_of, origin_of, provenance, variable
from twin.core.sofa import open_directivity
from twin.information.channel import NOISE_FLOOR, STRENGTH_HYPOTHESES, Channel
from twin.information.estimate import LEAST_DRAWS, estimate

MOST_VALUES = 2048  # ears × frequencies
_SECONDS_PER_PRODUCT = 2e-9  # of one echo's value with one template's, on 2 cores


def info(
    directivity: Result,
    out: PathLike | None = None,
    *,
    freq: str | ArrayLike | None = None,
    emitter: str = "own",
    strength: str | ArrayLike = "0:100:10",
    sigma: float = 10.0,
    seed: int = 0,
    force: bool = False,
) -> xr.Dataset:
    """How many bits an echo tells about its direction, among the frontal directions of a directivity.

    Parameters
    ----------
    directivity
        A result of `hrtf`, its file, or a SOFA file.
    out
        A `.nc` file to write; `force` replaces one that exists.
    freq
        Which of the directivity's frequencies to use, in Hz; by default all.
    emitter
        `own` for the head's, where it has one, with its power equal at all frequencies; `omni` for a point source.
    strength
        Reflector strengths in dB, from 0 to 160. The noise floor is at 30 dB.
    sigma
        The spread of a reflector's unknown filter, in dB.

    Returns
    -------
    xarray.Dataset
        `information(strength, direction)` in bits, with its `standard_error` and a `lower_bound`.
    """
    require_choice("--emitter", emitter, ("own", "omni"))
    require_range("--sigma", sigma, 0, 100)
    require_seed(seed)
    check_export("information", out, force)
    strengths = parse_values(strength, "--strength")
    for value in strengths[[0, -1]]:
        require_range("--strength, in dB,", value, *STRENGTH_HYPOTHESES[[0, -1]])
    frequencies = None if freq is None else parse_frequencies(freq)
    head = _selected(open_directivity(directivity, frequencies), frequencies, name_of(directivity))
    emitter = emitter if "emitter" in head else "omni"
    channel = Channel(_templates(head, emitter, name_of(directivity)), head.frequency.values, sigma)

    count, values = channel.vectors.shape
    announce(
        f"Scoring echoes from {count:,} directions at {len(strengths)} strengths",
        seconds=len(strengths) * LEAST_DRAWS * count**2 * values * _SECONDS_PER_PRODUCT,
        memory=3e8 + 40 * LEAST_DRAWS * count * values,
        disk=28 * len(strengths) * count,
        out=out,
        remedy="use fewer directions or frequencies",
    )
    estimates = []
    with progress("Strengths", len(strengths)) as advance:
        for value in strengths:
            estimates.append(estimate(channel, value, np.random.default_rng([seed, round(1000 * value)])))
            advance(1)

    settings = {"emitter": emitter, "sigma": sigma, "noise_floor": NOISE_FLOOR}
    inputs = {"directivity": inputs_of(head), "frequencies": head.frequency.values.tolist(), **settings}
    result = xr.Dataset(
        coords={
            "strength": variable("strength", strengths, "dB"),
            "azimuth": head.azimuth,
            "elevation": head.elevation,
        },
        attrs=provenance("information", inputs, seed) | settings | origin_of(head),
    )
    for name in estimates[0]:
        units = "1" if name == "draws" else "bit"
        result[name] = variable(("strength", "direction"), np.array([each[name] for each in estimates]), units)
    return save(result, out, force=force)


def _selected(directivity: xr.Dataset, frequencies: np.ndarray | None, name: str) -> xr.Dataset:
    """The frontal directions, at `frequencies`. These are never interpolated: its error would count as a cue."""
    if "ears" not in directivity:
        raise InputError(f"{name} has no ears; add [ears.NAME] to the head file and solve it again.")
    if not (frontal := is_frontal(directions_of(directivity))).any():
        raise InputError(f"{name} has no frontal direction; solve it with azimuths within ±90°.")
    if frequencies is not None:
        stored = directivity.frequency.values
        nearest = np.abs(np.subtract.outer(frequencies, stored)).argmin(axis=1)
        if len(lacking := frequencies[~np.isclose(stored[nearest], frequencies, rtol=1e-6)]):
            raise InputError(
                f"--freq: {name} lacks {lacking[0]:g} Hz; it has {len(stored)} frequencies from {stored[0]:g} to "
                f"{stored[-1]:g} Hz. Choose among them, or solve the head there."
            )
        directivity = directivity.isel(frequency=nearest)
    if (values := directivity.sizes["ear"] * directivity.sizes["frequency"]) > MOST_VALUES:
        raise InputError(f"{name} has {values:,} ears × frequencies, and the limit is {MOST_VALUES:,}; give --freq.")
    return directivity.isel(direction=frontal)


def _templates(head: xr.Dataset, emitter: str, name: str) -> np.ndarray:
    """In dB, shape (direction, ear, frequency)."""
    gain = head.ears if emitter == "omni" else head.ears * head.emitter / np.sqrt(head.emitter_power)
    templates = decibels(gain.transpose("direction", "ear", "frequency").values)
    if not np.isfinite(templates).all():
        raise InputError(f"{name} holds values that are not finite numbers.")
    return templates
