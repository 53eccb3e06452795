"""Reading directivities from SOFA files (AES69), whose frame and time factor are ours."""

from pathlib import Path

import numpy as np
import xarray as xr

from twin.core.coverage import solid_angles
from twin.core.directivity import make_directivity
from twin.core.errors import InputError
from twin.core.geometry import angles, unit_vectors
from twin.core.medium import Medium
from twin.core.results import Result, open_as, variable

CONVENTIONS = {"hrtf": "SimpleFreeFieldHRTF", "hrir": "SimpleFreeFieldHRIR", "emitter": "FreeFieldDirectivityTF"}
CREDITS = {
    "DatabaseName": "database",
    "ListenerShortName": "listener",
    "Organization": "organization",
    "AuthorContact": "contact",
    "License": "licence",
}
FAR = 1e3  # m, which stands for the far field


def is_sofa(path: str | Path) -> bool:
    return Path(path).suffix.lower() == ".sofa"


def open_directivity(source: Result, frequencies: np.ndarray | None = None) -> xr.Dataset:
    """One of our directivities, or a SOFA file as one. Impulse responses are transformed at `frequencies`."""
    if isinstance(source, xr.Dataset) or not is_sofa(source):
        return open_as("directivity", source)
    path = Path(source)
    try:
        sofa = xr.load_dataset(path, engine="netcdf4", decode_cf=False)
    except (OSError, ValueError):
        raise InputError(f"{path} is missing, damaged or not a SOFA file.") from None
    if (convention := sofa.attrs.get("SOFAConventions")) not in CONVENTIONS.values():
        raise InputError(f"{path} follows '{convention}'; these can be read: {', '.join(CONVENTIONS.values())}.")
    try:
        found = _emitter(sofa, path) if convention == CONVENTIONS["emitter"] else _ears(sofa, path, frequencies)
    except KeyError as missing:
        raise InputError(f"{path} lacks a variable that {convention} requires: {missing.args[0]:.60}") from None
    found.attrs |= {ours: sofa.attrs[theirs] for theirs, ours in CREDITS.items() if sofa.attrs.get(theirs)}
    return found.assign_attrs({"origin": sofa.attrs["DataOrigin"]} if "DataOrigin" in sofa.attrs else {})


def _ears(sofa: xr.Dataset, path: Path, frequencies: np.ndarray | None) -> xr.Dataset:
    if "Data.IR" in sofa:
        frequencies, spectra = _transformed(sofa, path, frequencies)
    else:
        frequencies, spectra = sofa.variables["N"].values, _complex(sofa, "Data.")
    ears = spectra.transpose(1, 2, 0)
    names = sofa.attrs.get("EarNames", "left\nright").split("\n")  # the conventions put the left ear first
    if len(names) != len(ears):
        names = [str(number + 1) for number in range(len(ears))]
    emits = "EmissionPower" in sofa
    directions, distance = _directions(sofa.variables["SourcePosition"], len(spectra), path)
    found = make_directivity(
        frequencies,
        directions,
        ear_names=names,
        ears=ears,
        emitter=_complex(sofa, "Emission").T if emits else None,
        emitter_power=sofa["EmissionPower"].values if emits else None,
        inputs={"sofa": path.name},
    )
    places = sofa.variables["ReceiverPosition"]
    if places.size == 3 * len(names) and places.values.any() and places.attrs.get("Type", "").lower() == "cartesian":
        found.coords["source"] = variable("source", np.array(names + ["emitter"] * emits, object))
        found["position"] = variable(
            ("source", "xyz"), np.pad(places.values.reshape(-1, 3), [(0, int(emits)), (0, 0)]), "m"
        )
        found.attrs["sound_speed"] = Medium().speed
    return found.assign_attrs(distance=distance)


def _transformed(sofa: xr.Dataset, path: Path, frequencies: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    responses, rate = sofa["Data.IR"].values, sofa.variables["Data.SamplingRate"].values.flat[0]
    low, high = sofa["ValidBand"].values.flat[[0, -1]] if "ValidBand" in sofa else (1e-6, rate / 2)
    low, high = low * (1 - 1e-9), high * (1 + 1e-9)
    if frequencies is None:
        frequencies = np.fft.rfftfreq(responses.shape[-1], 1 / rate)
        frequencies = frequencies[(low <= frequencies) & (frequencies <= high)]
    if frequencies[0] < low or frequencies[-1] > high:
        raise InputError(f"{path} covers {low:.0f} to {high:.0f} Hz; ask for frequencies within that.")
    radians_per_sample = 2 * np.pi * frequencies / rate
    delay = sofa.variables["Data.Delay"].values - (sofa["AddedDelay"].item() if "AddedDelay" in sofa else 0)
    spectra = responses @ np.exp(-1j * np.outer(np.arange(responses.shape[-1]), radians_per_sample))
    return frequencies, spectra * np.exp(-1j * delay[..., None] * radians_per_sample)


def _emitter(sofa: xr.Dataset, path: Path) -> xr.Dataset:
    spectra = _complex(sofa, "Data.")
    if len(spectra) != 1:
        raise InputError(f"{path} holds {len(spectra)} measurements; save the one that you want as a file of its own.")
    for aspect in ("Position", "View", "Up"):
        if not np.allclose(sofa.variables[f"Source{aspect}"].values, sofa.variables[f"Listener{aspect}"].values):
            raise InputError(f"{path}: Source{aspect} differs from Listener{aspect}; centre and align the source.")
    emitter = spectra[0].T
    directions, distance = _directions(sofa.variables["ReceiverPosition"], spectra.shape[1], path)
    if "EmissionPower" in sofa:
        power = sofa["EmissionPower"].values
    else:
        power = np.abs(emitter) ** 2 @ solid_angles(unit_vectors(*directions.T)) / (4 * np.pi)
    frequencies = sofa.variables["N"].values
    found = make_directivity(frequencies, directions, emitter=emitter, emitter_power=power, inputs={"sofa": path.name})
    return found.assign_attrs(distance=distance)


def _complex(sofa: xr.Dataset, prefix: str) -> np.ndarray:
    return sofa.variables[f"{prefix}Real"].values + 1j * sofa.variables[f"{prefix}Imag"].values


def _directions(positions: xr.Variable, count: int, path: Path) -> tuple[np.ndarray, float]:
    """Azimuth and elevation, shape (count, 2), and the median distance."""
    if positions.size != 3 * count:
        raise InputError(f"{path} has {count} responses, but not a position for each.")
    rows = positions.values.reshape(count, 3)
    if positions.attrs.get("Type", "").lower() == "cartesian":
        rows = np.column_stack([*angles(rows), np.linalg.norm(rows, axis=1)])
    distance = float(np.median(rows[:, 2]))
    return rows[:, :2], distance if 0 < distance < FAR else np.inf
