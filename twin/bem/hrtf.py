"""`twin hrtf`: a head's directivity."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from twin.bem.surface import Surface
from twin.bem.sweep import Sweep
from twin.core.directions import parse_directions
from twin.core.directivity import make_directivity
from twin.core.errors import InputError, require_choice, require_range
from twin.core.export import check_export, save
from twin.core.geometry import unit_vectors
from twin.core.head import Head
from twin.core.output import resumable, whole_file
from twin.core.progress import announce, progress, say
from twin.core.ranges import parse_frequencies
from twin.core.results import PathLike, digests, provenance, variable
from twin.meshes.head import prepare_head
from twin.scenes import Source, load_head


def hrtf(
    head: Source | Head,
    out: PathLike | None = None,
    *,
    freq: str | ArrayLike,
    directions: PathLike | ArrayLike | None = None,
    distance: float | None = None,
    solver: str = "auto",
    tolerance: float = 1e-3,
    edge: float | None = None,
    force: bool = False,
) -> xr.Dataset:
    """Solve how a rigid head hears and emits. The same call resumes an interrupted one, if it has an `out`.

    Parameters
    ----------
    head
        A built-in name, a TOML file, its table or a `Head`.
    out
        A `.nc` or `.sofa` file to write; `force` replaces one that exists.
    freq
        Frequencies in Hz, or text such as `55k:150k:1k`.
    directions
        A CSV file, or an array (n, 2), of azimuth and elevation in degrees; by default 4,704 over the sphere.
    distance
        From the head's origin, in m; by default the far field.
    solver
        `auto` or `bem` for ours, `bempp` for bempp-cl.
    tolerance
        The relative residual at which a solve ends.

    Returns
    -------
    xarray.Dataset
        A directivity: complex `ears(ear, frequency, direction)` and `emitter(frequency, direction)`, with the
        `residual` and `power_balance` of each solve.
    """
    require_choice("--solver", solver, ("auto", "bem", "bempp"))
    require_range("--tolerance", tolerance, 1e-5, 1e-2)
    check_export("directivity", out, force)
    frequencies, angles, head = parse_frequencies(freq), parse_directions(directions), load_head(head)
    mesh = prepare_head(head, head.medium.speed / frequencies[-1], edge)
    if not mesh.patches:
        raise InputError(f"{head.mesh} has no patch to solve; add [ears.NAME] or [emitter] to its head file.")
    for repair in mesh.repairs:
        say(f"Mesh: {repair}.")
    surface = Surface.of(mesh.mesh, mesh.patches)
    sweep = Sweep(
        surface,
        head.medium.speed,
        frequencies[-1],
        unit_vectors(*angles.T),
        _checked_distance(distance, surface),
        "bempp" if solver == "bempp" else "bem",
        tolerance,
    )
    inputs = {"head": head.model_dump(mode="json"), "files": digests(head), "tolerance": tolerance}
    job = provenance("directivity", inputs) | {"solver": sweep.solver, "distance": distance}
    with _store(out, job | {"frequencies": frequencies.tolist(), "directions": angles.tolist()}, force) as store:
        solved = _solve_missing(sweep, frequencies, store, out)
        result = _label(solved, sweep, frequencies, angles, inputs).assign_attrs(repairs="\n".join(mesh.repairs))
        return save(result, out, force=force)


def _checked_distance(distance: float | None, surface: Surface) -> float:
    least = np.linalg.norm(surface.mesh.vertices, axis=1).max() + surface.edge
    if distance is not None and not distance >= least:
        raise InputError(f"--distance is {distance:g} m; give at least {least:.3g} m, which clears the head.")
    return np.inf if distance is None else distance


@contextmanager
def _store(out: PathLike | None, job: Mapping[str, Any], force: bool) -> Iterator[Path]:
    """A folder for the frequencies that are done, which outlasts a failure only if there is an `out` to resume."""
    if out is None:
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder)
        return
    with resumable(Path(out), job, force) as partial:
        yield partial
        shutil.rmtree(partial)


def _solve_missing(sweep: Sweep, frequencies: np.ndarray, store: Path, out: PathLike | None) -> dict[str, np.ndarray]:
    """The results of `Sweep.solve`, stacked as (source, frequency, ...)."""
    files = {frequency: store / f"{index}.npz" for index, frequency in enumerate(frequencies)}
    missing = [frequency for frequency, file in files.items() if not file.exists()]
    faces, done = len(sweep.surface.mesh.faces), len(files) - len(missing)
    announce(
        f"Solving {len(missing)} frequencies on {faces:,} faces" + (f" ({done} are done)" if done else ""),
        seconds=faces * 1e-4 * (len(missing) + 2),
        memory=5e8 + faces * 2e4,
        disk=16 * len(files) * len(sweep.surface.names) * len(sweep.directions),
        out=out,
        remedy="lower the highest frequency",
    )
    with progress("Frequencies", len(files), done) as advance:
        for frequency in missing:
            solved = sweep.solve(frequency)
            with whole_file(files[frequency]) as draft:
                np.savez(draft, allow_pickle=False, **solved)
            advance(1)
    stored = [dict(np.load(file)) for file in files.values()]
    return {name: np.stack([each[name] for each in stored], axis=1) for name in stored[0]}


def _label(
    solved: dict[str, np.ndarray], sweep: Sweep, frequencies: np.ndarray, angles: np.ndarray, inputs: Mapping[str, Any]
) -> xr.Dataset:
    names = sweep.surface.names
    emits = names[-1] == "emitter"
    result = make_directivity(
        frequencies,
        angles,
        ear_names=names[: len(names) - emits],
        ears=solved["field"][: len(names) - emits],
        emitter=solved["field"][-1] if emits else None,
        emitter_power=solved["power"][-1] if emits else None,
        inputs=inputs,
    )
    result.coords["source"] = variable("source", np.array(names, object))
    result["position"] = variable(("source", "xyz"), sweep.surface.positions, "m")
    for name, units in (("residual", "1"), ("power_balance", "dB"), ("iterations", "1")):
        result[name] = variable(("source", "frequency"), solved[name], units)
    return result.assign_attrs(
        solver=sweep.solver,
        origin="simulated",
        sound_speed=sweep.speed,
        distance=sweep.distance,
        faces=len(sweep.surface.mesh.faces),
    )
