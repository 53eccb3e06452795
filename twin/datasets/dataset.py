"""`twin dataset`: many labelled scenes."""

from pathlib import Path

import xarray as xr

from twin.core import results
from twin.core.errors import require_choice, require_range, require_seed
from twin.core.output import whole_folder
from twin.core.progress import announce, progress
from twin.core.recipe import MOST_PINGS, Recipe
from twin.core.sensor import Sensor
from twin.core.workers import map_in_order
from twin.datasets.generator import Generator
from twin.datasets.store import BLOCK, create_store, scenes_written, write_block
from twin.scenes import Source, load_recipe, load_sensor

MOST_SCENES = 10_000_000
_SECONDS_PER_SCENE = 0.2  # echo-4ch on one core
_PROCESS_MEMORY = 400e6


def dataset(
    recipe: Source | Recipe,
    out: results.PathLike,
    *,
    n: int,
    sensor: Source | Sensor | None = None,
    pings: int | None = None,
    workers: int = 1,
    solver: str = "auto",
    seed: int = 0,
    force: bool = False,
) -> xr.Dataset:
    """Simulate `n` kept scenes of a recipe into the zarr store `out`. The same call resumes an interrupted one.

    Parameters
    ----------
    recipe
        A built-in name, a TOML file, its table or a `Recipe`.
    sensor, pings
        Replace the recipe's own.
    workers
        Processes, which do not change the data. With more than one, a script needs `if __name__ == "__main__":`.

    Returns
    -------
    xarray.Dataset
        The store, opened lazily: `pressure(scene, ping, channel, time)`, `occupancy(scene, x, y, z)`, `split(scene)`.
    """
    require_range("-n", n, 1, MOST_SCENES)
    require_range("--workers", workers, 1, 1024)
    require_choice("--solver", solver, ("auto", "fast"))
    require_seed(seed)
    recipe = load_recipe(recipe)
    if sensor is not None:
        recipe = recipe.model_copy(update={"sensor": load_sensor(sensor)})
    if pings is not None:
        require_range("--pings", pings, 1, MOST_PINGS)
        recipe = recipe.model_copy(update={"pings": pings})
    inputs = {"recipe": recipe.model_dump(mode="json"), "files": results.digests(recipe)}
    attributes = results.provenance("dataset", inputs, seed) | {"solver": "fast", "origin": "simulated"}

    with whole_folder(Path(out), {**attributes, "n": n}, force) as folder:
        generator = Generator(recipe, seed)
        done = scenes_written(folder)
        blocks = [range(start, min(start + BLOCK, n)) for start in range(done, n, BLOCK)]
        workers = max(1, min(workers, len(blocks) // 4))  # a process takes longer to start than a few blocks
        samples = recipe.pings * len(recipe.sensor.channels) * len(generator.span)
        announce(
            f"Simulating {n - done:,} scenes" + (f" ({done:,} are done)" if done else ""),
            seconds=(n - done) * _SECONDS_PER_SCENE / workers,
            memory=(workers + 1) * (_PROCESS_MEMORY + 4 * min(n, BLOCK) * (4 * samples + recipe.region.voxels**3)),
            disk=(n - done) * samples * (4 if recipe.sensor.noise is None else 1.3),
            out=out,
            remedy="ask for fewer scenes, pings or workers",
        )
        with progress("Scenes", n, done) as advance:
            simulated = map_in_order(generator.examples, blocks, workers)
            for examples, block in zip(simulated, blocks, strict=True):
                if block.start == 0:
                    create_store(folder, generator, n, attributes)
                write_block(folder, block.start, examples)
                advance(len(block))
    return results.open(out)
