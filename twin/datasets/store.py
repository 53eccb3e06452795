"""The zarr store of a dataset."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask.array
import numpy as np
import xarray as xr
import zarr
from zarr.codecs import BloscCodec

from twin.core.recording import signal_axes
from twin.core.results import variable
from twin.core.sensor import DirectivityFile, Sensor
from twin.core.sofa import open_directivity
from twin.datasets.generator import Example, Generator

BLOCK = 16  # scenes in one file; each ping and each label can still be read alone


def create_store(folder: Path, generator: Generator, count: int, attributes: dict[str, Any]) -> None:
    """Lay out an empty dataset of `count` scenes."""
    recipe, span = generator.recipe, generator.span
    pings = (recipe.pings, len(recipe.sensor.channels), len(span))
    voxels = (recipe.region.voxels,) * 3
    layout = signal_axes(recipe.sensor, span.start, len(span)).assign_attrs(attributes)
    layout["pressure"] = variable(("scene", "ping", "channel", "time"), _unwritten(count, pings, np.float32), "Pa")
    layout["occupancy"] = variable(("scene", "x", "y", "z"), _unwritten(count, voxels, np.uint8))
    layout["split"] = variable("scene", generator.splits(count))
    layout["objects"] = variable("scene", np.full(count, "", object))
    layout["draws"] = variable("scene", np.zeros(count, np.int32))
    for axis, centres in zip("xyz", recipe.region.voxel_centres, strict=True):
        layout.coords[axis] = variable(axis, centres, "m")
    compressors = [BloscCodec(cname="zstd", clevel=3, shuffle="shuffle")]
    encoding: dict[str, dict[str, Any]] = {
        "pressure": {"chunks": (1, 1, *pings[1:]), "shards": (BLOCK, *pings), "compressors": compressors},
        "occupancy": {"chunks": (1, *voxels), "shards": (BLOCK, *voxels), "compressors": compressors},
        "objects": {"chunks": (16 * BLOCK,)},
        "draws": {"chunks": (16 * BLOCK,)},
    }
    with _quiet_about_layout():
        layout.to_zarr(folder, mode="a", encoding=encoding, compute=False, zarr_format=3, consolidated=False)
        for name, directivity in _directivities(recipe.sensor):
            directivity.drop_encoding().to_zarr(folder, group=f"directivities/{name}", mode="a", consolidated=False)
        zarr.consolidate_metadata(folder)


def write_block(folder: Path, start: int, examples: Sequence[Example]) -> None:
    """`draws` goes last, so a scene that has it is whole."""
    for name in ("pressure", "occupancy", "objects", "draws"):
        array = zarr.open_array(folder / name, mode="r+")
        array[start : start + len(examples)] = np.array([getattr(example, name) for example in examples], array.dtype)


def scenes_written(folder: Path) -> int:
    """How many scenes an unfinished store holds, in whole blocks."""
    if not (folder / "draws" / "zarr.json").exists():
        return 0
    return int(np.count_nonzero(zarr.open_array(folder / "draws", mode="r")[:])) // BLOCK * BLOCK


def _unwritten(count: int, shape: tuple[int, ...], dtype: type) -> dask.array.Array:
    return dask.array.empty((count, *shape), dtype=dtype, chunks=(64 * BLOCK, *shape))


def _directivities(sensor: Sensor) -> Iterator[tuple[str, xr.Dataset]]:
    """Each file that the sensor names, numbered in order of first use, so that the store stands alone."""
    forms = [transducer.directivity for transducer in (sensor.emitter, *sensor.microphones)]
    for number, file in enumerate(dict.fromkeys(form.file for form in forms if isinstance(form, DirectivityFile))):
        yield str(number), open_directivity(file).assign_attrs(file=str(file))


@contextmanager
def _quiet_about_layout() -> Iterator[None]:
    """xarray expects consolidated metadata, which zarr warns about, as it does about our job file."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata is currently not part")
        warnings.filterwarnings("ignore", "Object at .* is not recognized as a component")
        yield
