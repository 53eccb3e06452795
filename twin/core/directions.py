"""Lists of directions, as users give them."""

import csv
import re
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from twin.core.errors import InputError
from twin.core.geometry import angles, equal_area_directions
from twin.core.model import read_text

DEFAULT_DIRECTIONS, MOST_DIRECTIONS = 4704, 200_000
_LIMITS = {"azimuth": 360.0, "elevation": 90.0}
_WEIGHT = "weight"
_COMMENT = re.compile(r"\s*#(?![A-Z/0]+[!?]|N/A)")  # but not a spreadsheet's error, such as #DIV/0!


def parse_directions(directions: str | Path | ArrayLike | None) -> np.ndarray:
    """Azimuth and elevation in degrees, shape (n, 2), from a file or an array; by default, all round in equal areas."""
    if directions is None:
        return np.column_stack(angles(equal_area_directions(DEFAULT_DIRECTIONS)))
    if isinstance(directions, str | Path):
        return read_directions(Path(directions))
    given = np.atleast_2d(np.asarray(directions, float))
    if given.shape[1:] != (2,) or not len(given) or not (np.abs(given) <= list(_LIMITS.values())).all():
        raise InputError("directions: give rows of azimuth within ±360° and elevation within ±90°.")
    return given


def read_directions(path: Path, *, weighted: bool = False) -> np.ndarray:
    """The columns `azimuth` and `elevation` of a table, in degrees, and perhaps `weight`; a row for each line."""
    columns = [*_LIMITS, *[_WEIGHT] * weighted]
    lines = read_text(path).splitlines()
    start, separator, header = _find_header(lines, columns, path)
    directions = []
    for number, line in enumerate(lines[start:], start + 1):
        cells = _cells(line, separator)
        if not any(cells) or _COMMENT.match(line):
            continue
        where = f"{path}, line {number}"
        if any(cells[len(header) :]):
            raise InputError(f"{where} has more values than the header; with decimal commas, separate columns by ;")
        row = dict(zip(header, cells, strict=False))
        directions.append([_number(row.get(column, ""), column, where) for column in columns])
    if not 0 < len(directions) <= MOST_DIRECTIONS:
        raise InputError(f"{path} lists {len(directions):,} directions; give from 1 to {MOST_DIRECTIONS:,}.")
    return np.array(directions)


def _find_header(lines: list[str], columns: list[str], path: Path) -> tuple[int, str, list[str]]:
    """The line after the header, the separator and the column names. Titles above the header are passed over."""
    for number, line in enumerate(lines[:100], 1):
        for separator in ",;\t| ":
            names = [
                re.sub(r"[\s_]*[(\[]?(deg|degrees?|°)[)\]]?$", "", cell) for cell in _cells(line.lower(), separator)
            ]
            if all(names.count(column) == 1 for column in columns) and (separator != " " or len(names) == len(columns)):
                return number, separator, names
    raise InputError(
        f"{path}: no header names the columns {', '.join(columns)} once each; add one. Angles are in degrees."
    )


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        return line.split()
    return [cell.strip() for cell in next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True))]


def _number(cell: str, column: str, where: str) -> float:
    try:
        value = float(cell.replace(",", ".").replace("−", "-").removesuffix("°"))
    except ValueError:
        raise InputError(f"{where}: {column} is '{cell:.40}'; give a number.") from None
    if column == _WEIGHT and not 0 <= value < np.inf:
        raise InputError(f"{where}: {column} is {cell}; give 0 or more.")
    if column != _WEIGHT and not abs(value) <= _LIMITS[column]:
        raise InputError(f"{where}: {column} is {cell}; give degrees within ±{_LIMITS[column]:.0f}.")
    return value
