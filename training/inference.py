"""`twin evaluate` and `twin reconstruct`: using a trained run."""

from collections import defaultdict
from typing import Any

import numpy as np
import torch
import xarray as xr

from twin.core import results
from twin.core.errors import InputError, require_choice
from twin.core.export import check_export, save
from twin.core.progress import progress, require_memory
from twin.core.results import PathLike, Result, variable
from twin.datasets.generator import SPLITS
from twin.training.data import in_batches, read_batch, scenes_in
from twin.training.metrics import scores
from twin.training.run import Run


def evaluate(run: PathLike, dataset: Result, *, split: str = "test") -> dict[str, Any]:
    """Score every ping of a `split` (or `all`), as means over scenes.

    Returns `precision`, `recall`, `f1` and `iou`, the standard error of `f1`, and `baseline_f1`: the F1 of the
    one shape that suited the run's training scenes best.
    """
    require_choice("--split", split, (*SPLITS, "all"))
    trained, name = Run.load(run), results.name_of(dataset)
    data = trained.fit(results.open_as("dataset", dataset), name)
    if not all(data[a].shape == trained.record[a].shape and np.allclose(data[a], trained.record[a]) for a in "xyz"):
        raise InputError(f"{name} does not fit the run: its region or voxels differ; make it with the run's recipe.")
    scenes = scenes_in(data, split, name)
    constant = torch.from_numpy(trained.record.constant.values).bool()[None]
    by_scene = defaultdict[str, list[float]](list)
    with progress("Scoring", len(scenes)) as advance:
        for batch in in_batches(scenes):
            by_ping = []
            for ping in range(data.sizes["ping"]):
                pressure, truth = read_batch(data, batch, ping)
                by_ping.append(scores(trained.probability(pressure.numpy()) > trained.record.threshold, truth))
            for score in by_ping[0]:
                by_scene[score] += torch.stack([each[score] for each in by_ping]).mean(0).tolist()
            by_scene["baseline_f1"] += scores(constant, truth)["f1"].tolist()
            advance(len(batch))
    error = float(np.std(by_scene["f1"], ddof=1) / np.sqrt(len(scenes))) if len(scenes) > 1 else None
    means = {score: float(np.mean(values)) for score, values in by_scene.items()}
    return means | {"f1_standard_error": error, "scenes": len(scenes), "split": split, "origin": data.attrs["origin"]}


def reconstruct(run: PathLike, recording: Result, out: PathLike | None = None, *, force: bool = False) -> xr.Dataset:
    """Turn each ping of a recording into `probability(ping, x, y, z)`; above `threshold` a voxel counts as filled."""
    check_export("reconstruction", out, force)
    trained, name = Run.load(run), results.name_of(recording)
    signals = trained.fit(results.open_as("recording", recording), name)
    pressure = signals.pressure.transpose("ping", "channel", "time").values
    if not np.isfinite(pressure).all():
        raise InputError(f"{name} holds samples that are not finite numbers.")
    require_memory("This reconstruction", 8 * len(pressure) * trained.record.constant.size, "use fewer pings")
    probability = torch.cat([trained.probability(pings) for pings in in_batches(pressure)]).numpy()
    inputs = {"run": results.inputs_of(trained.record), "recording": results.inputs_of(signals)}
    result = xr.Dataset(
        {"probability": variable(("ping", "x", "y", "z"), probability)},
        coords={axis: trained.record[axis] for axis in "xyz"},
        attrs=results.provenance("reconstruction", inputs)
        | {"threshold": trained.record.threshold, "origin": signals.attrs["origin"]},
    )
    return save(result, out, force=force)
