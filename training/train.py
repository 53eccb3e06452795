"""`twin train`: a network from a dataset."""

import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
import xarray as xr
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from twin.core import results
from twin.core.errors import InputError, require_choice, require_range, require_seed
from twin.core.output import check_output, whole_folder
from twin.core.progress import announce, counted
from twin.core.results import PathLike, Result, variable
from twin.training.baselines import best_constant
from twin.training.data import Pings
from twin.training.examples import Examples, in_blocks
from twin.training.learner import LAST_FILE, Keeper, Learner
from twin.training.models import cost_of, front_end_of, network_of
from twin.training.rig import Rig
from twin.training.run import Run
from twin.training.settings import Settings, load_settings

_ACCELERATORS = ("auto", "cpu", "gpu", "cuda", "mps")
_CONSTANT_SCENES = 2048
_LEAST_VALIDATIONS = 8


def train(
    dataset: Result,
    out: PathLike,
    *,
    config: PathLike | Mapping[str, Any] | None = None,
    model: str | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    width: int | None = None,
    precision: str | None = None,
    accelerator: str = "auto",
    devices: int = 1,
    seed: int = 0,
    force: bool = False,
) -> xr.Dataset:
    """Train on a dataset's `train` split, into the run folder `out`. The same call resumes an interrupted one.

    The weights and the threshold that are kept are those with the best F1 on the `validation` split.

    Parameters
    ----------
    config
        A TOML file of settings, or its table. `model`, `minutes`, `steps`, `width` and `precision` replace its values.
    model
        `beamnet`, the default; `batg`; or `sae`, the baseline of the Bat-G paper.
    minutes, steps
        The budget that the schedule is fitted to; 10 minutes by default. Only `steps` gives repeatable weights.
    accelerator, devices
        Lightning's. Several devices share each batch, and a script then needs `if __name__ == "__main__":`.

    Returns
    -------
    xarray.Dataset
        The run's record, with `loss(step)` and `validation_f1(step)`.
    """
    settings = load_settings(config, model=model, minutes=minutes, steps=steps, width=width, precision=precision)
    require_choice("--accelerator", accelerator, _ACCELERATORS)
    require_range("--devices", devices, 1, 64)
    require_seed(seed)
    check_output(Path(out), force, folder=True)
    examples = Examples.open(dataset, settings.channels)
    rig = Rig.of(examples.data)
    pings = Pings(examples, front_end_of(rig, settings), settings, seed)
    inputs = {"dataset": examples.identity, "settings": settings.model_dump(mode="json"), "devices": devices}
    attributes = results.provenance("run", inputs, seed) | {"model": settings.model}

    with whole_folder(Path(out), attributes, force) as folder, torch.random.fork_rng(devices=[]), _quiet_lightning():
        trainer = _trainer(settings, accelerator, devices, folder)
        _announce(pings, rig, devices, out)
        torch.manual_seed(seed)
        learner = Learner(network_of(rig, settings), settings, seed)
        learner.network.set_floor(torch.tensor(pings.front_end(examples.pressure(pings.blocks[0], 0))))
        last = folder / LAST_FILE
        if not (last.exists() and _is_finished(learner, last)):
            trainer.fit(learner, pings, ckpt_path=last if last.exists() else None, weights_only=True)
        history, weights, _ = torch.load(last, map_location="cpu", weights_only=True)["learner"]
        Run(_record(history, pings, attributes), weights).save(folder)
    return results.open(out)


def _trainer(settings: Settings, accelerator: str, devices: int, folder: Path) -> pl.Trainer:
    try:
        return pl.Trainer(
            accelerator=accelerator,
            devices=devices,
            strategy="ddp_spawn" if devices > 1 else "auto",
            precision=settings.precision,
            gradient_clip_val=1.0 if settings.model == "beamnet" else None,
            max_epochs=-1,
            val_check_interval=min(settings.validate_every, -(-(settings.steps or 10**9) // _LEAST_VALIDATIONS)),
            check_val_every_n_epoch=None,
            num_sanity_val_steps=0,
            use_distributed_sampler=False,
            callbacks=[Keeper(folder)],
            default_root_dir=folder,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
    except MisconfigurationException:
        raise InputError(
            f"This machine lacks {counted(devices, accelerator + ' device')}; try --accelerator cpu."
        ) from None


def _announce(pings: Pings, rig: Rig, devices: int, out: PathLike) -> None:
    settings, (weights, seconds, memory) = pings.settings, cost_of(rig, pings.settings)
    kept = min(pings.room, pings.example_bytes * len(pings.training) * pings.examples.data.sizes["ping"])
    announce(
        f"Training {settings.model}, {weights:,} weights, on {counted(len(pings.training), 'scene')}",
        seconds=60 * (settings.minutes or 0) + (settings.steps or 0) * settings.batch * seconds,
        memory=devices * (7e8 + 24 * weights) + settings.batch * memory + kept,
        disk=40 * weights + 2 * rig.voxels**3,
        out=out,
        remedy="lower --width, or `batch` in --config",
    )


def _is_finished(learner: Learner, last: Path) -> bool:
    """Whether an earlier call was interrupted only after its last step."""
    final, settings = torch.load(last, map_location="cpu", weights_only=True)["learner"][0][-1], learner.settings
    return final["step"] >= settings.steps if settings.steps else final["seconds"] >= 60 * (settings.minutes or 0)


def _record(history: list[dict[str, float]], pings: Pings, attributes: dict[str, Any]) -> xr.Dataset:
    examples = pings.examples
    record = examples.data.drop_dims(["scene", "shape"], errors="ignore").load().assign_attrs(attributes)
    record.attrs.pop("files", None)
    record.coords["channel"] = variable("channel", record.channel.values.astype(object))
    for name, units in (
        ("step", "1"),
        ("seconds", "s"),
        ("loading_seconds", "s"),
        ("loss", "1"),
        ("validation_f1", "1"),
    ):
        record[name] = variable("step", [entry[name] for entry in history], units)
    labels = np.concatenate([examples.labels(scenes) for scenes in in_blocks(pings.training[:_CONSTANT_SCENES])])
    record["constant"] = variable(("x", "y", "z"), best_constant(labels, record.sizes["x"]))
    return record.assign_attrs(threshold=max(history, key=lambda entry: entry["validation_f1"])["threshold"])


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    """Its banners and tips are about choices that are made here, and not by the user."""
    logger = logging.getLogger("pytorch_lightning")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="pytorch_lightning")
            yield
    finally:
        logger.setLevel(level)
