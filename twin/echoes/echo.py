"""`twin echo`: the pings of one scene."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from twin.core.errors import InputError, require_choice, require_range, require_seed
from twin.core.export import check_export, save
from twin.core.progress import require_memory
from twin.core.ranges import parse_frequencies
from twin.core.recipe import MOST_PINGS
from twin.core.recording import make_recording
from twin.core.results import PathLike, variable
from twin.core.scene import Scene
from twin.echoes.bodies import Body, make_body
from twin.echoes.kirchhoff import Spectrum, transfer
from twin.echoes.signals import echo_pressure, echo_span, noisy_pings
from twin.echoes.sonar import Sonar
from twin.scenes import Source, load_scene

LONGEST_PATH = 200.0  # m
_LEAST_PATH = 6.0  # m


def echo(
    scene: Source | Scene,
    out: PathLike | None = None,
    *,
    freq: str | ArrayLike | None = None,
    pings: int = 1,
    duration: float | None = None,
    solver: str = "auto",
    seed: int = 0,
    force: bool = False,
) -> xr.Dataset:
    """Simulate what each microphone hears of a scene's objects. The direct sound is not included.

    Parameters
    ----------
    scene
        A built-in name, a TOML file, its table or a `Scene`.
    out
        A `.nc` or `.wav` file to write; `force` replaces one that exists.
    freq
        Frequencies in Hz at which to give `transfer(channel, frequency)` too.
    pings
        Repeats, which differ in their noise, drawn from `seed`.
    duration
        Seconds to record. By default every echo is heard to its end, and so is anything within 3 m.
    solver
        `auto` or `fast`: both are the Kirchhoff approximation with one bounce.

    Returns
    -------
    xarray.Dataset
        A recording: `pressure(ping, channel, time)` in Pa, from the call's start.
    """
    require_choice("--solver", solver, ("auto", "fast"))
    require_range("--pings", pings, 1, MOST_PINGS)
    require_seed(seed)
    if duration is not None:
        require_range("--duration, in seconds,", duration, 0.001, 10)
    check_export("recording", out, force)
    frequencies = None if freq is None else parse_frequencies(freq)
    scene = load_scene(scene)
    sensor = scene.sensor

    sonar, bodies = _stage(scene, sensor.call.band)
    span = echo_span(sensor, sonar, 0.0, max(_longest_path(sonar, bodies), _LEAST_PATH))
    samples = len(span) if duration is None else round(duration * sensor.sample_rate)
    span = range(max(len(span), samples))
    require_memory("This recording", (12 * pings + 100) * len(sensor.channels) * len(span), "ask for fewer pings")
    echoes = echo_pressure(sensor, sonar, bodies, span)[:, :samples]
    pressure = noisy_pings(echoes, sensor, pings, np.random.default_rng(seed))
    recording = make_recording(pressure, sensor, {"scene": scene.model_dump(mode="json")}, seed)
    recording.attrs.update(solver="fast", origin="simulated", sound_speed=scene.medium.speed)

    if frequencies is not None:
        values = transfer(*_stage(scene, (frequencies[0], frequencies[-1])), Spectrum(frequencies))
        recording.coords["frequency"] = variable("frequency", frequencies, "Hz")
        recording["transfer"] = variable(("channel", "frequency"), values)
    return save(recording, out, force=force)


def _stage(scene: Scene, band: tuple[float, float]) -> tuple[Sonar, list[Body]]:
    sonar = Sonar.of(scene.sensor, scene.medium, band)
    bodies = [make_body(thing, sonar.wavelength) for thing in scene.objects]
    for number, body in enumerate(bodies, 1):
        if any(map(body.encloses, sonar.positions)):
            raise InputError(f"object[{number}] encloses the sensor; check its position and size, which are in metres.")
    return sonar, bodies


def _longest_path(sonar: Sonar, bodies: Sequence[Body]) -> float:
    longest = max((sonar.path_range(body.vertices)[1] for body in bodies), default=0.0)
    if longest > LONGEST_PATH:
        raise InputError(
            f"An object reaches {longest / 2:,.0f} m from the sensor, and the limit is {LONGEST_PATH / 2:.0f} m; "
            "positions are in metres, and a mesh needs the right `units`."
        )
    return longest
