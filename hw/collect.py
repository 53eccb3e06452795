"""`twin collect`: a guided collection of labelled captures."""

import json
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

import xarray as xr

from twin.core.errors import InputError, TwinError, require_range, require_seed
from twin.core.export import save
from twin.core.output import check_output, write_text
from twin.core.progress import counted, say
from twin.core.results import PathLike
from twin.core.scene import MOST_PINGS
from twin.core.sensor import Sensor
from twin.hw.capture import Bench
from twin.hw.importing import import_
from twin.hw.session import MANIFEST_FILE, Arrangements, name_of, write_manifest, write_scene
from twin.plots.arrangement import plot_arrangement
from twin.plots.plot import save_figure
from twin.scenes import Source, load_recipe, load_scene, load_sensor

_SETTINGS_FILE, _NEXT, _DATASET = "collection.json", "next", "dataset.zarr"


def collect(
    recipe: Source,
    out: PathLike,
    *,
    n: int,
    sensor: Source | Sensor | None = None,
    pings: int | None = None,
    seed: int = 0,
    ask: Callable[[str], str] = input,
    **options: Any,
) -> xr.Dataset:
    """Show each of `n` arrangements of a recipe, and capture it once it is built. The same call goes on later.

    The folder `out` gets each scene file and recording, `manifest.csv` and `dataset.zarr`. `options` are those of
    `twin.capture`, and `ask` puts a question to whoever builds.
    """
    require_range("-n", n, 1, 9999)
    require_seed(seed)
    plan, bench, folder = load_recipe(recipe), Bench(**options), Path(out)
    rig, pings = plan.sensor if sensor is None else load_sensor(sensor), plan.pings if pings is None else pings
    require_range("--pings", pings, 1, MOST_PINGS)
    _claim(
        folder,
        {
            "sensor": rig.model_dump(mode="json"),
            "level": bench.level,
            "pascals": bench.pascals,
            "pings": pings,
            "seed": seed,
        },
    )
    arrangements, ending = Arrangements(plan, seed), None
    done = next(index for index in count() if not (folder / f"{name_of(index)}.nc").exists())
    skipped = json.loads((folder / _SETTINGS_FILE).read_text(encoding="utf-8"))["skipped"]
    try:
        with bench.open(rig) as record:
            while done < n:
                write_scene(folder / f"{_NEXT}.toml", objects := arrangements[done + skipped])
                save_figure(
                    plot_arrangement(load_scene({"sensor": rig, "object": objects}), plan.region),
                    folder / f"{_NEXT}.png",
                    force=True,
                )
                say(f"\nArrangement {done + 1} of {n}, in metres and degrees; {folder / _NEXT}.png draws it.")
                for table in objects:
                    say(
                        "  "
                        + "; ".join(
                            f"{key} {value}"
                            for key, value in sorted(table.items(), key=lambda item: item[0] != "shape")
                        )
                    )
                answer = (
                    ask(f"If you build it otherwise, edit {_NEXT}.toml. Enter captures, s skips, q quits: ")
                    .strip()
                    .lower()
                )
                if answer.startswith("q"):
                    break
                if answer:
                    skipped += answer.startswith("s")
                    _note_skipped(folder, skipped)
                    continue
                recording, ending = record(pings)
                if ending:
                    break
                (folder / f"{_NEXT}.toml").replace(folder / f"{name_of(done)}.toml")
                save(recording, folder / f"{name_of(done)}.nc")
                write_manifest(folder, done := done + 1, ".nc")
    except (EOFError, KeyboardInterrupt):
        say("")
    if not done:
        raise TwinError(f"{ending or 'Nothing was captured'}; the same command begins again.")
    write_manifest(folder, done, ".nc")
    dataset = import_(folder / MANIFEST_FILE, folder / _DATASET, sensor=rig, recipe=plan, force=True)
    if ending:
        raise TwinError(f"{ending}. {folder / _DATASET} holds {counted(done, 'scene')}, and the same command goes on.")
    return dataset


def _claim(folder: Path, settings: dict[str, Any]) -> None:
    if not (path := folder / _SETTINGS_FILE).exists():
        check_output(folder, force=False, folder=True)
        write_text(path, json.dumps({**settings, "skipped": 0}))
    stored = json.loads(path.read_text(encoding="utf-8"))
    if differing := [name for name, value in settings.items() if stored[name] != value]:
        raise InputError(
            f"{folder} was collected with another {' and '.join(differing)}; give the same, or another folder."
        )


def _note_skipped(folder: Path, skipped: int) -> None:
    path = folder / _SETTINGS_FILE
    write_text(path, json.dumps(json.loads(path.read_text(encoding="utf-8")) | {"skipped": skipped}))
