"""`twin demo`: the whole flow, small, on built-in inputs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from twin.bem.hrtf import hrtf
from twin.core import results
from twin.core.directivity import over_directions
from twin.core.errors import MissingExtra, require_range, require_seed
from twin.core.output import whole_folder, write_text
from twin.core.progress import duration, say
from twin.datasets.dataset import dataset
from twin.echoes.echo import echo
from twin.information.info import info
from twin.plots.plot import plot, save_figure
from twin.plots.voxels import plot_shapes

_BAND = "40k:100k:5k"
_SHOWN_SCENES = 6
_CAPTIONS = {
    "directivity": "How the built-in bat's head hears and emits, by boundary elements.",
    "information": "How many bits an echo tells that head about its direction.",
    "echo": "The Bat-I sensor hears a sphere of radius 9 cm at 1.48 m.",
    "shapes": "Test scenes, and what a briefly trained network makes of one ping of each.",
}


def demo(
    out: results.PathLike,
    *,
    scenes: int = 1000,
    minutes: float = 1.0,
    workers: int = 1,
    seed: int = 0,
    force: bool = False,
) -> dict[str, Any]:
    """Fill the folder `out` with a result and a picture of each stage, and `report.md`; return the main figures.

    Without the extra `training`, the dataset and the network are left out.
    """
    require_range("--scenes", scenes, 40, 100_000)
    require_range("--minutes", minutes, 0.001, 600)
    require_seed(seed)
    job = results.provenance("demo", {"scenes": scenes, "minutes": minutes}, seed)
    with whole_folder(Path(out), job, force) as folder:
        seconds = 180 + 0.05 * scenes / max(workers, 1) + 60 * minutes
        say(f"The demo takes about {duration(seconds)}. All of it is simulated.")
        head = _stage("1/5 Solving the bat's head", folder / "bat.nc", lambda to: hrtf("bat", to, freq=_BAND))
        bits = _stage("2/5 Localization information", folder / "info.nc", lambda to: info(head, to, seed=seed))
        ping = _stage("3/5 The echo of a sphere", folder / "sphere.nc", lambda to: echo("sphere", to, seed=seed))
        for name, result in (("directivity", head), ("information", bits), ("echo", ping)):
            plot(result, folder / f"{name}.png", force=True)
        figures = {"most_bits": float(over_directions(bits, "information").max())}
        try:
            figures |= _learn(folder, scenes, minutes, workers, seed)
        except MissingExtra as missing:
            say(f"Learning is skipped. {missing}")
        _write_report(folder, figures)
    return {"report": str(Path(out) / "report.md"), **figures, "origin": "simulated"}


def _stage(title: str, path: Path, make: Callable[[Path], xr.Dataset]) -> xr.Dataset:
    """The result at `path`, made now unless an interrupted demo left it whole."""
    say(f"\n{title}")
    return results.open(path) if path.exists() else make(path)


def _learn(folder: Path, scenes: int, minutes: float, workers: int, seed: int) -> dict[str, float]:
    from twin.training.evaluate import adapted, score_scenes
    from twin.training.run import load_run
    from twin.training.train import train

    data = _stage(
        "4/5 A labelled dataset",
        folder / "scenes.zarr",
        lambda to: dataset("echo-4ch", to, n=scenes, workers=workers, seed=seed),
    )
    _stage("5/5 Training beamnet", folder / "run", lambda to: train(data, to, minutes=minutes, seed=seed))
    run, examples = adapted(load_run(folder / "run"), data)
    tested = examples.scenes("test")
    shown, scores = tested[:_SHOWN_SCENES], score_scenes(run, examples, tested).mean()
    rows = {
        "true": data.occupancy[shown].values > 0,
        "reconstructed": np.asarray(run.probability(examples.pressure(shown, 0)) > run.threshold),
    }
    save_figure(plot_shapes(data, rows, "Scenes that the network never saw"), folder / "shapes.png", force=True)
    return {"f1": float(scores.f1), "baseline_f1": float(scores.baseline_f1)}


def _write_report(folder: Path, figures: dict[str, float]) -> None:
    labels = {
        "most_bits": "Mean information of a strong echo, in bits",
        "f1": "F1 of the network on the test scenes",
        "baseline_f1": "F1 of the best constant prediction",
    }
    lines = ["# echotwin demo", "", "Everything here is simulated, and scores on simulated data are optimistic.", ""]
    lines += [f"- {labels[name]}: {value:.3f}" for name, value in figures.items()]
    for name, caption in _CAPTIONS.items():
        if (folder / f"{name}.png").exists():
            lines += ["", caption, "", f"![{name}]({name}.png)"]
    write_text(folder / "report.md", "\n".join(lines) + "\n")
