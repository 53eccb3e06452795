"""Samples from the files that recorders and scripts write: WAV, FLAC, NPY, MAT, CSV, and our own recordings."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
from scipy import io

from twin.core import results
from twin.core.errors import InputError, suggest
from twin.core.model import read_text
from twin.core.progress import require_memory
from twin.core.sample_rate import true_rate

SUFFIXES = (".wav", ".flac", ".npy", ".mat", ".csv", ".txt", ".nc")
_RATE_NAMES = ("fs", "rate", "sr", "samplerate", "sample_rate", "sampling_rate")
_TIME = re.compile(r"(?:t|time|zeit)?[\s_]*[(\[]?(s|sec|seconds|ms|us|µs)?[)\]]?")
_SECONDS = {"ms": 1e-3, "us": 1e-6, "µs": 1e-6}
_NUMBER = r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?"
_LONGEST_AXIS = 16  # samples at least, which tells a signal from a setting


@dataclass(frozen=True)
class Sound:
    """`samples` has up to three axes, of which time is the last. `names` are those of its channels, if it has any."""

    samples: np.ndarray
    rate: float | None = None
    names: tuple[str, ...] = ()


def read_sound(path: Path, variable: str | None = None) -> Sound:
    """`variable` chooses among the arrays of a MAT file."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such file.")
    require_memory(f"Reading {path}", 12 * path.stat().st_size, "cut it into shorter files")
    match path.suffix.lower():
        case ".wav" | ".flac":
            sound = _read_audio(path)
        case ".npy":
            sound = Sound(_as_samples(_read_npy(path), path))
        case ".mat":
            sound = _read_mat(path, variable)
        case ".csv" | ".txt":
            sound = _read_csv(path)
        case ".nc":
            recording = results.open_as("recording", path)
            sound = Sound(recording.pressure.values, recording.sample_rate, tuple(recording.channel.values.tolist()))
        case _:
            raise InputError(f"{path}: a recording's name ends in {', '.join(SUFFIXES)}; save it as one of those.")
    if sound.samples.shape[-1] < _LONGEST_AXIS:
        raise InputError(f"{path} holds {sound.samples.shape[-1]} samples; it may be empty or cut short.")
    if not np.isfinite(sound.samples).all():
        raise InputError(f"{path} holds samples that are not finite numbers.")
    return sound


def _read_audio(path: Path) -> Sound:
    try:
        with soundfile.SoundFile(path) as file:
            require_memory(f"Reading {path}", 24 * file.frames * file.channels, "cut it into shorter files")
            return Sound(file.read(dtype="float32", always_2d=True).T[None], true_rate(path, file.samplerate))
    except soundfile.LibsndfileError as error:
        raise InputError(f"{path} cannot be read as sound: {error.error_string}") from None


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
    numbers = {
        name: np.asarray(value) for name, value in content.items() if isinstance(value, np.ndarray | float | int)
    }
    arrays = [name for name, value in numbers.items() if value.size >= _LONGEST_AXIS and not _is_time(name)]
    if variable is None and len(arrays) != 1:
        raise InputError(f"{path} holds these arrays: {', '.join(arrays) or 'none'}; name the samples with --variable.")
    if variable is not None and variable not in arrays:
        raise InputError(f"{path} has no array '{variable}'; {suggest(variable, arrays)}")
    rates = [
        each.item() for name, each in numbers.items() if name.split(".")[-1].lower() in _RATE_NAMES and each.size == 1
    ]
    rates += [
        _rate_of(each.ravel(), path) for name, each in numbers.items() if _is_time(name) and each.size >= _LONGEST_AXIS
    ]
    return Sound(_as_samples(numbers[variable or arrays[0]], path), rates[0] if rates else None)


def _as_samples(array: np.ndarray, path: Path) -> np.ndarray:
    """Time is the longest axis. Integers of a converter are scaled as those of a WAV file are."""
    if not 1 <= array.ndim <= 3 or array.dtype.kind not in "fi":
        raise InputError(
            f"{path} holds {array.ndim} axes of {array.dtype}; give real samples by ping, channel and time."
        )
    scale = 2.0 ** (1 - 8 * array.itemsize) if array.dtype.kind == "i" and array.itemsize <= 4 else 1
    return np.moveaxis(array, np.argmax(array.shape), -1).astype(np.float32) * np.float32(scale)


def _read_csv(path: Path) -> Sound:
    """Rows of numbers, perhaps under a title and a header. A first column of times gives the rate."""
    lines = [
        (number, line.replace('"', "").replace("−", "-").strip())
        for number, line in enumerate(read_text(path).splitlines(), 1)
    ]
    lines = [(number, line.rstrip(",;\t ")) for number, line in lines if line.strip(",;\t ") and line[0] != "#"]
    if not lines:
        raise InputError(f"{path} is empty.")
    last = [line for _, line in lines[-200:]]
    separator = next((each for each in ";\t|" if each in last[-1]), "," if _commas_separate(last) else None)
    rows = [[cell.strip() for cell in line.split(separator)] for _, line in lines]
    is_numeric = (len(row) == len(rows[-1]) and all(re.fullmatch(_NUMBER, cell) for cell in row) for row in rows)
    start = next((index for index, numeric in enumerate(is_numeric) if numeric), len(rows) - 1)
    if start > 100:
        raise InputError(f"{path}, line {lines[-1][0]}: the last row is not like those before it; it may be cut short.")
    table = np.empty((len(rows) - start, len(rows[-1])))
    for index, row in enumerate(rows[start:]):
        try:
            table[index] = np.reshape([float(cell.replace(",", ".")) for cell in row], table.shape[1])
        except ValueError:
            raise InputError(
                f"{path}, line {lines[start + index][0]}: give {table.shape[1]} numbers, as the other rows have."
            ) from None
    names = rows[start - 1] if start and len(rows[start - 1]) == table.shape[1] else []
    if table.shape[1] > len(table):
        return Sound(table.astype(np.float32))
    if table.shape[1] > 1 and ((names and _is_time(names[0])) or (len(table) > 2 and (np.diff(table[:, 0]) > 0).all())):
        unit = _SECONDS.get(found[1], 1) if names and (found := _TIME.fullmatch(names[0].lower())) else 1
        is_count = np.allclose(np.diff(table[:, 0]) * unit, 1)
        return Sound(
            table.T[None, 1:].astype(np.float32),
            None if is_count else _rate_of(unit * table[:, 0], path),
            tuple(names[1:]),
        )
    return Sound(table.T[None].astype(np.float32), None, tuple(names))


def _commas_separate(lines: list[str]) -> bool:
    """Not if they are decimal commas: `0,0012` is no pair of whole numbers."""
    return "," in lines[-1] and ("." in lines[-1] or not any(re.search(r",0\d|,\d+[eE]", line) for line in lines))


def _is_time(name: str) -> bool:
    return bool(name and _TIME.fullmatch(name.split(".")[-1].lower())) and name.lower() != "s"


def _rate_of(times: np.ndarray, path: Path) -> float:
    if not times[-1] > times[0] or np.abs(times - np.linspace(times[0], times[-1], len(times))).max() > 2 * np.ptp(
        times
    ) / len(times):
        raise InputError(f"{path}: its times do not rise evenly; remove them, and give the rate with --rate.")
    rate = 1 / np.polyfit(np.arange(len(times)), times, 1)[0]
    return round(rate, -1) if abs(round(rate, -1) / rate - 1) < 1e-4 else rate
