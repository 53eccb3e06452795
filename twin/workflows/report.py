"""`twin report`: one page for any results."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from twin.core import results
from twin.core.errors import InputError, require_range
from twin.core.output import check_file, write_text
from twin.core.progress import progress, say
from twin.core.recipe import Region
from twin.core.recording import sensor_of
from twin.core.scene import MeshObject, Scene
from twin.core.sensor import Sensor
from twin.core.summary import summarise
from twin.datasets.labels import depth_map, occupancy
from twin.echoes.bodies import DRAWING_WAVELENGTH, Body, make_body
from twin.pages.directions import directivity_panels, information_panels, strength_panels
from twin.pages.echoes import comparison_panels, recording_panels, scene_panel
from twin.pages.page import Page
from twin.pages.panels import Panel
from twin.pages.report import Section, report_page
from twin.pages.shapes import MOST_SHAPES, dataset_panel, reconstruction_panel
from twin.plots.figure import spread
from twin.plots.plot import Drawable, open_drawable, plot

MOST_RESULTS = 50
_MOST_RUNS = 3  # beside one dataset
_SHOWN_ELSEWHERE = ("kind", "origin", "inputs", "sensor", "files", "held_out")  # attributes
_PANELS = {
    "directivity": directivity_panels,
    "information": information_panels,
    "study": information_panels,
    "strength": strength_panels,
    "recording": recording_panels,
    "comparison": comparison_panels,
}


def report(
    sources: Drawable | Sequence[Drawable] | Mapping[str, Drawable],
    out: results.PathLike | None = None,
    *,
    title: str = "echotwin report",
    notes: Sequence[str] = (),
    force: bool = False,
) -> Page:
    """One HTML page that works offline, with the views, figures and inputs of each result. A notebook shows it.

    Parameters
    ----------
    sources
        Results or their files, SOFA files and sensor files; as a mapping, by the names to show. The folder of a run
        that is given with a dataset reconstructs some of its test scenes, beside the truth.
    out
        A `.html` file to write; `force` replaces one that exists.
    notes
        Paragraphs to put under the title.
    """
    check_file(out, (".html", ".htm"), force)
    named = _named(sources)
    require_range("The number of results", len(named), 1, MOST_RESULTS)
    opened = [(name, source, open_drawable(source)) for name, source in named]
    runs = {
        name: source for name, source, result in opened if _kind(result) == "run" and isinstance(source, str | Path)
    }
    sections = []
    with progress("Results", len(opened)) as advance:
        for name, _, result in opened:
            sections.append(Section(name, summarise(result), _panels(result, runs), plot(result), _inputs(result)))
            advance(1)
    page = report_page(title, [notes] if isinstance(notes, str) else notes, sections, results.VERSION)
    if out is not None:
        write_text(Path(out), page.html)
    return page


def _named(sources: Any) -> list[tuple[str, Drawable]]:
    """Files of one name are told apart by their folders."""
    if isinstance(sources, Mapping) and not isinstance(sources, xr.Dataset):
        return [(str(name), source) for name, source in sources.items()]
    given = [sources] if isinstance(sources, Drawable) else list(sources)
    paths = [Path(each).resolve() if isinstance(each, str | Path) else Path(_kind(each)) for each in given]
    names = [path.name for path in paths]
    return [
        (Path(path.parent.name, path.name).as_posix() if names.count(path.name) > 1 else path.name, source)
        for path, source in zip(paths, given, strict=True)
    ]


def _kind(result: xr.Dataset | Sensor) -> str:
    return "sensor" if isinstance(result, Sensor) else result.attrs.get("kind", "data")


def _inputs(result: xr.Dataset | Sensor) -> dict[str, Any]:
    if isinstance(result, Sensor):
        return result.model_dump(mode="json", exclude_defaults=True)
    inputs = results.inputs_of(result)
    if "sensor" in result.attrs and not inputs.keys() & {"scene", "recipe", "dataset"}:
        inputs["sensor"] = _inputs(sensor_of(result))
    return inputs | {
        name: np.asarray(value).tolist() for name, value in result.attrs.items() if name not in _SHOWN_ELSEWHERE
    }


def _panels(result: xr.Dataset | Sensor, runs: Mapping[str, results.PathLike]) -> list[Panel]:
    if isinstance(result, Sensor):
        return []
    inputs, kind = results.inputs_of(result), _kind(result)
    if kind == "dataset":
        tested = np.flatnonzero(result.split.values == "test") if runs else np.empty(0, int)
        scenes = (tested if len(tested) else np.arange(result.sizes["scene"]))[:MOST_SHAPES]
        return [dataset_panel(result, scenes, _reconstructed(result, scenes, runs))]
    if kind == "reconstruction":
        pings = spread(result.sizes["ping"], MOST_SHAPES)
        return [reconstruction_panel(result, pings, _truth(result, pings + (inputs.get("ping") or 0)))]
    panels = _PANELS[kind](result) if kind in _PANELS else []
    if kind == "recording" and "scene" in inputs:
        scene = Scene.from_record(inputs["scene"])
        panels.append(scene_panel(scene, _bodies(scene)))
    return panels


def _bodies(scene: Scene) -> list[Body]:
    at_hand = (thing for thing in scene.objects if not isinstance(thing, MeshObject) or thing.mesh.is_file())
    return [make_body(thing, DRAWING_WAVELENGTH) for thing in at_hand]


def _truth(reconstruction: xr.Dataset, pings: np.ndarray) -> np.ndarray | None:
    """The label of each ping, if its recording was simulated from a scene that can still be built."""
    if (table := results.inputs_of(reconstruction)["recording"].get("scene")) is None:
        return None
    scene, region = Scene.from_record(table), Region.of(reconstruction)
    if len(bodies := _bodies(scene)) < len(scene.objects):
        return None
    labels = []
    for ping in pings.tolist():
        time = ping * scene.call_interval
        frame = scene.sensor.pose_at(time, ping)
        moved = (body.at(time, ping) for body in bodies if not (body.thing.room or body.looks_inward))
        labels.append(
            occupancy(depth_map([replace(body, pose=frame.seeing(body.pose)) for body in moved], region), region)
        )
    return np.array(labels)


def _reconstructed(
    dataset: xr.Dataset, scenes: np.ndarray, runs: Mapping[str, results.PathLike]
) -> dict[str, np.ndarray]:
    margins = dict[str, np.ndarray]()
    for name, folder in runs.items():
        try:
            from twin.training.evaluate import adapted  # needs the extra `training`
            from twin.training.run import load_run

            run, examples = adapted(load_run(folder), dataset)
        except InputError as error:
            say(f"{name} is not shown beside the dataset. {error}")
        else:
            margins[name] = run.probability(examples.pressure(scenes, 0)).numpy() - run.threshold
        if len(margins) == _MOST_RUNS:
            break
    return margins
