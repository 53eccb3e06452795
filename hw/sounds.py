"""Samples from the files that recorders and scripts write: WAV, FLAC, NPY, MAT, CSV, and our own recordings."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xarray as xr
from scipy import io

from twin.core import results
from twin.core.errors import InputError, suggest
from twin.core.progress import require_memory
from twin.core.recording import SIMULATED
from twin.core.results import require_finite
from twin.core.sound_files import open_sound, true_rate
from twin.hw.sample_tables import is_time, rate_of, read_samples

SUFFIXES = (".wav", ".flac", ".npy", ".mat", ".csv", ".txt", ".nc")
_RATE = re.compile(r"(fs|sr|rate|sampl(e|ing)_?(rate|freq|frequency))(_?hz)?")
_SHORTEST = 16  # samples, which tells a signal from a setting


@dataclass(frozen=True)
class Sound:
    """`samples` has up to three axes, of which time is the last. `names` label its channels, if anything does.

    One of our own `recording`s is already cut into pings.
    """

    samples: np.ndarray
    rate: float | None = None
    names: tuple[str, ...] = ()
    origin: str = "imported"
    recording: xr.Dataset | None = None


def read_sound(path: Path, variable: str | None = None, *, guano: bool = True) -> Sound:
    """`variable` chooses among the arrays of a MAT file. Without `guano`, a WAV file has the rate in its header."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such file.")
    require_memory(f"Reading {path}", 12 * path.stat().st_size, "cut it into shorter files")
    match path.suffix.lower():
        case ".wav" | ".flac":
            sound = _read_audio(path, guano)
        case ".npy":
            sound = Sound(_as_samples(_read_npy(path), path))
        case ".mat":
            sound = _read_mat(path, variable)
        case ".csv" | ".txt":
            table, rate, names = read_samples(path)
            sound = Sound(table.T.astype(np.float32), rate, tuple(names))
        case ".nc":
            sound = _read_recording(results.open_as("recording", path))
        case _:
            raise InputError(f"{path}: a recording's name ends in {', '.join(SUFFIXES)}; save it as one of those.")
    if sound.samples.shape[-1] < _SHORTEST or not sound.samples.size:
        raise InputError(f"{path} holds {sound.samples.size} samples; it may be empty or cut short.")
    require_finite(sound.samples, path)
    return sound


def _read_audio(path: Path, guano: bool) -> Sound:
    with open_sound(path) as file:
        require_memory(f"Reading {path}", 24 * file.frames * file.channels, "cut it into shorter files")
        samples, rate = file.read(dtype="float32", always_2d=True).T[None], file.samplerate
        origin = "simulated" if file.comment == SIMULATED else "imported"
    return Sound(samples, true_rate(path, rate) if guano else rate, origin=origin)


def _read_recording(recording: xr.Dataset) -> Sound:
    """From the start of the call, with silence for the time that it lacks."""
    lead = round(float(recording.time[0]) * recording.sample_rate)
    samples = np.pad(recording.pressure.transpose("ping", "channel", "time").values, ((0, 0), (0, 0), (lead, 0)))
    names, origin = tuple(recording.channel.values.tolist()), recording.attrs.get("origin", "imported")
    return Sound(samples, recording.sample_rate, names, origin, recording)


def _read_npy(path: Path) -> np.ndarray:
    try:
        return np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, EOFError):
        raise InputError(f"{path} is not a whole array of numbers; write it with numpy.save.") from None


def _read_mat(path: Path, variable: str | None) -> Sound:
    try:
        content = io.loadmat(path, simplify_cells=True)
    except NotImplementedError:
        raise InputError(f"{path} is a MAT file of version 7.3; save it with the option '-v7'.") from None
    except Exception as error:  # scipy's parser raises whatever a damaged file leads it into
        raise InputError(f"{path} cannot be read as a MAT file; it may be cut short.") from error
    for name, fields in list(content.items()):
        content |= {f"{name}.{key}": value for key, value in fields.items()} if isinstance(fields, dict) else {}
    arrays, rates = dict[str, np.ndarray](), list[float]()
    for name, value in content.items():
        own_name, is_long = name.split(".")[-1].lower(), isinstance(value, np.ndarray) and value.size >= _SHORTEST
        if isinstance(value, float | int) and _RATE.fullmatch(own_name):
            rates.insert(0, value)
        elif is_long and is_time(own_name):
            rates.append(rate_of(value.ravel(), path))
        elif is_long:
            arrays[name] = _as_samples(value, path) if value.dtype.kind in "fiu" else np.empty(0)
    chosen = [name for name, each in arrays.items() if each.size] if variable is None else variable.split(",")
    for unknown in set(chosen) - arrays.keys():
        raise InputError(f"{path} has no array '{unknown}'; {suggest(unknown, arrays)}")
    if len(chosen) == 1:
        return Sound(arrays[chosen[0]], next(iter(rates), None))
    if variable is None or {arrays[name].shape for name in chosen} != {(arrays[chosen[0]].size,)}:
        raise InputError(
            f"{path} holds these arrays: {', '.join(arrays) or 'none'}. With --variable, name the samples, "
            "or a vector for each microphone, as in ch1,ch2."
        )
    return Sound(np.stack([arrays[name] for name in chosen]), next(iter(rates), None))


def _as_samples(array: np.ndarray, path: Path) -> np.ndarray:
    """Time is the longest axis; if it comes first, all are in MATLAB's order. Integers are scaled to ±1."""
    if not 1 <= array.ndim <= 3 or array.dtype.kind not in "fiu":
        raise InputError(f"{path} holds {array.ndim} axes of {array.dtype}; give numbers by ping, channel and time.")
    samples = np.array(array.T if np.argmax(array.shape) == 0 else np.moveaxis(array, np.argmax(array.shape), -1), "f4")
    if array.dtype.kind != "f" and array.itemsize <= 4:
        samples = samples / np.float32(2 ** (8 * array.itemsize - 1)) - np.float32(array.dtype.kind == "u")
    return samples
