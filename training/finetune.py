"""`twin finetune`: a pretrained run, adapted to a rig by a few of its labelled pings."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
import xarray as xr
from torch import Tensor

from twin.core import results
from twin.core.errors import InputError, require_range, require_seed
from twin.core.model import read_toml
from twin.core.output import check_output, whole_folder
from twin.core.progress import counted
from twin.core.public import public
from twin.core.recording import is_calibrated
from twin.core.results import PathLike, Result
from twin.training.evaluate import score_scenes
from twin.training.examples import Examples, in_blocks
from twin.training.fitting import Machines, fit, record_of
from twin.training.metrics import margin
from twin.training.models import front_end_of
from twin.training.rig import Rig
from twin.training.run import Run, load_run
from twin.training.settings import Settings, load_settings

_ENOUGH_TO_TEST, _ENOUGH_TO_VALIDATE = 30, 20  # scenes
_CHECKED = 64  # scenes
_STEPS = (100, 2, 1500)  # to begin with, for each scene, and at most
_GENTLER = {"beamnet": {"batch": 32, "learning_rate": 1e-3}, "batg": {"learning_rate": 2e-4}}
_FIXED = {"model", "width", "depth", "glints", "bands", "paths", "connections", "raw"}


@public
def finetune(
    run: Result | Run,
    dataset: Result,
    out: PathLike,
    *,
    config: PathLike | Mapping[str, Any] | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    folds: int = 4,
    accelerator: str = "auto",
    seed: int = 0,
    force: bool = False,
) -> xr.Dataset:
    """Give `run` the sensor of `dataset` and train it further, into the run folder `out`. The same call resumes.

    The rig may differ in its positions, call, rate and responses. It needs as many microphones, and the same region.

    Parameters
    ----------
    config, minutes, steps
        As for `twin.train`. By default there are 100 steps and two for each scene; 0 steps only adopt the sensor.
    folds
        With under 30 test scenes, the scores come from so many folds of cross-validation, and the run learns from every
        scene. 0 gives no scores.

    Returns
    -------
    xarray.Dataset
        The run's record. Its attribute `held_out` is JSON, with `f1_before`, which already has the rig's sensor,
        and `f1_after`.
    """
    require_seed(seed)
    require_range("--folds", folds, 0, 20)
    check_output(Path(out), force, folder=True)
    old, machines = load_run(run), Machines(accelerator)
    examples = _with_the_channels_of(old, dataset).in_region()
    old.require_region(examples.data, examples.name)
    everything, tested = examples.scenes("all"), examples.scenes("test", required=False)
    if "kept" in examples.data and (unseen := _outside_the_region(examples)) > min(len(everything), _CHECKED) / 2:
        raise InputError(f"In {unseen} scenes of {examples.name}, no object is in the run's region; build them there.")
    has_test = len(tested) >= _ENOUGH_TO_TEST
    learned = np.setdiff1d(everything, tested) if has_test else everything
    settings = _settings(old, config, minutes, steps or None, len(learned))
    inputs = {
        "dataset": examples.identity,
        "settings": settings.model_dump(mode="json"),
        "steps": steps,
        "folds": folds,
    }
    attributes = results.provenance("run", inputs | {"pretrained": results.inputs_of(old.record)}, seed)
    start, known = _adopted_weights(old, examples), {"model": settings.model, "threshold": old.threshold}
    curves = old.record[[name for name in old.record if "step" in old.record[name].dims]]
    before = Run(record_of(examples.split_as(train=everything), curves, attributes | known), start)

    def tuned(scenes: np.ndarray, folder: Path) -> Run:
        """With too few to set some aside, it validates on the scenes that it learns from."""
        aside = np.intersect1d(scenes, examples.scenes("validation", required=False))
        is_aside = len(aside) >= _ENOUGH_TO_VALIDATE and len(aside) < len(scenes)
        part = examples.split_as(
            train=np.setdiff1d(scenes, aside) if is_aside else scenes, validation=aside if is_aside else scenes
        )
        folder.mkdir(exist_ok=True)
        return before if steps == 0 else fit(part, settings, machines, folder, attributes, start)

    with whole_folder(Path(out), attributes, force) as folder:
        result, held, after = tuned(learned, folder), tested, None
        if has_test:
            after, method = score_scenes(result, examples, tested).f1.to_numpy(), "the test split"
        elif (folds := min(folds, len(everything))) > 1:
            held, after, method = everything, np.zeros(len(everything)), f"{folds}-fold cross-validation"
            for fold in range(folds):
                own = np.sort(np.random.default_rng(seed).permutation(everything)[fold::folds])
                without = tuned(np.setdiff1d(everything, own), folder / f"fold-{fold}")
                after[own] = score_scenes(without, examples, own).f1
        if after is not None:
            earlier = after if result is before else score_scenes(before, examples, held).f1.to_numpy()
            result.record.attrs["held_out"] = json.dumps(_scores(earlier, after, method))
        result.save(folder)
        for fold_folder in folder.glob("fold-*"):
            shutil.rmtree(fold_folder)
    return results.open(out)


def _outside_the_region(examples: Examples) -> int:
    labels = np.concatenate(
        [examples.labels(block).min(axis=(1, 2)) for block in in_blocks(examples.scenes("all")[:_CHECKED])]
    )
    has_objects = examples.data.kept[:_CHECKED].values.any(axis=1)
    return int(np.sum(has_objects & (labels == examples.data.sizes["x"])))


def _with_the_channels_of(run: Run, dataset: Result) -> Examples:
    """By name if it has them all, or else in order."""
    whole, wanted = Examples.open(dataset), run.record.channel.values.tolist()
    if set(wanted) <= set(whole.data.channel.values.tolist()):
        return Examples.open(dataset, tuple(wanted))
    if whole.data.sizes["channel"] != len(wanted):
        raise InputError(
            f"{whole.name} has {counted(whole.data.sizes['channel'], 'microphone')}, and the run {len(wanted)}; "
            "pretrain on a dataset that is made with the rig's sensor."
        )
    return whole


def _settings(run: Run, config: Any, minutes: float | None, steps: int | None, scenes: int) -> Settings:
    given = read_toml(Path(config)) if isinstance(config, str | Path) else dict(config or {})
    if fixed := given.keys() & (_FIXED | {"channels"}):
        raise InputError(f"--config: `{min(fixed)}` is the pretrained run's own, and cannot change; remove it.")
    budget = {} if given.keys() & {"minutes", "steps"} else {"steps": min(_STEPS[0] + _STEPS[1] * scenes, _STEPS[2])}
    table = (
        run.settings.model_dump(include=_FIXED) | _GENTLER.get(run.settings.model, _GENTLER["batg"]) | budget | given
    )
    if "bands" in table:
        table["bands"] = run.front_end.bands  # type: ignore[union-attr]
    return load_settings(table, minutes=minutes, steps=steps)


def _adopted_weights(run: Run, examples: Examples) -> dict[str, Tensor]:
    """The run's, with its unit of level moved so that a target looks as loud on the rig as on the twin.

    Where levels are unknown, the noise is taken to be as loud.
    """
    rig, weights = Rig.of(examples.data), {name: each.clone() for name, each in run.network.state_dict().items()}
    if is_calibrated(examples.data):
        weights["floor"] *= float(np.linalg.norm(rig.call) / np.linalg.norm(run.rig.call))  # as compression scales it
    else:
        scratch = Run(run.record, weights).network
        scratch.set_floor(
            torch.tensor(front_end_of(rig, run.settings)(examples.pressure(in_blocks(examples.scenes("all"))[0], 0)))
        )
        weights["floor"] = scratch.floor
    return weights


def _scores(before: np.ndarray, after: np.ndarray, method: str) -> dict[str, Any]:
    means = {"f1_before": float(before.mean()), "f1_after": float(after.mean()), "gain_margin": margin(after - before)}
    return means | {"held_out_scenes": len(before), "held_out_by": method}
