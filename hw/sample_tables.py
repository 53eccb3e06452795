"""Samples in a CSV file: rows of numbers, perhaps under a title, a header and a row of units."""

import re
from pathlib import Path

import numpy as np

from twin.core.errors import InputError
from twin.core.model import read_text
from twin.core.tables import COMMENT

_TIME = re.compile(r"(t|times?|zeit|seconds)[\s_]*[(\[]?(?P<unit>s|sec|seconds|ms|us|µs)?[)\]]?")
_SECONDS = {"ms": 1e-3, "us": 1e-6, "µs": 1e-6}
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_MOST_HEADINGS = 100  # lines


def read_samples(path: Path) -> tuple[np.ndarray, float | None, list[str]]:
    """The samples (row, channel), the rate if a column holds times, and the channels' headings if they have any."""
    lines = [line.replace('"', "").replace("−", "-").rstrip(",;\t ") for line in read_text(path).splitlines()]
    filled = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    separator = _separator([line for _, line in filled[-200:] if not COMMENT.match(line)], path)
    rows = [(number, [cell.strip() for cell in line.lstrip("#").split(separator)]) for number, line in filled]
    data = [row for row, (_, line) in zip(rows, filled, strict=True) if not COMMENT.match(line)]
    width = int(np.median([len(cells) for _, cells in data[-200:]]))
    start = next((number for number, cells in data[:_MOST_HEADINGS] if _is_data(cells, width)), None)
    if start is None:
        raise InputError(f"{path} has no rows of numbers. If it is a manifest, give an output that ends in .zarr.")
    table = np.array([_numbers(cells, width, f"{path}, line {number}") for number, cells in data if number >= start])
    headings = [cells for number, cells in rows[: 2 * _MOST_HEADINGS] if number < start and len(cells) == width][-2:]
    names = [" ".join(column) for column in zip(*headings, strict=True)]  # a name, and perhaps its unit
    if width > len(table):
        return table.T, None, []

    rising = [index for index in range(width) if width > 1 and len(table) > 2 and (np.diff(table[:, index]) > 0).all()]
    times = [index for index in range(width) if (names and is_time(names[index])) or index in rising]
    rates = [rate_of(table[:, index] * _unit(names[index] if names else ""), path) for index in times]
    kept = [index for index in range(width) if index not in times]
    return table[:, kept], next((rate for rate in rates if rate > 1.5), None), [names[index] for index in kept if names]


def is_time(name: str) -> bool:
    return bool(_TIME.fullmatch(name.lower()))


def rate_of(times: np.ndarray, path: Path) -> float:
    step = np.ptp(times) / len(times)
    if not times[-1] > times[0] or np.abs(times - np.linspace(times[0], times[-1], len(times))).max() > 2 * step:
        raise InputError(f"{path}: its times do not rise evenly; remove them, and give the rate with --rate.")
    rate = 1 / np.polyfit(np.arange(len(times)), times, 1)[0]
    return round(rate, -1) if abs(round(rate, -1) / rate - 1) < 1e-4 else rate


def _separator(lines: list[str], path: Path) -> str | None:
    """None stands for spaces. Commas that are followed by `0012` or `5e-3` are decimal ones."""
    if not lines:
        raise InputError(f"{path} is empty.")
    are_decimal = "." not in lines[-1] and any(re.search(r",0\d|,\d+[eE]", line) for line in lines)
    return next((each for each in (";\t|" if are_decimal else ";\t|,") if each in lines[-1]), None)


def _is_data(cells: list[str], width: int) -> bool:
    is_numbered = not any(cells[:1]) and all(map(str.isdecimal, cells[1:]))  # the header that pandas writes
    return len(cells) == width and not is_numbered and 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) > width


def _numbers(cells: list[str], width: int, where: str) -> list[float]:
    if len(cells) != width or not all(map(_NUMBER.fullmatch, cells)):
        raise InputError(f"{where}: give {width} numbers, as the other rows have.")
    return [float(cell.replace(",", ".")) for cell in cells]


def _unit(name: str) -> float:
    return _SECONDS.get(found["unit"], 1) if (found := _TIME.fullmatch(name.lower())) else 1
