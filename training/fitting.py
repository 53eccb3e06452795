"""One training, from scratch or from given weights, as a Lightning trainer runs it."""

import warnings
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
import xarray as xr
from pytorch_lightning.utilities.exceptions import MisconfigurationException
from torch import Tensor

from twin.core.errors import InputError, require_choice, require_range
from twin.core.progress import announce, counted, say
from twin.core.recording import is_calibrated
from twin.core.results import PathLike, variable
from twin.training.baselines import best_constant
from twin.training.cost import REMEDY, Cost
from twin.training.data import Pings
from twin.training.examples import Examples, in_blocks
from twin.training.learner import LAST_FILE, LEAST_VALIDATIONS, Keeper, Learner, quieten_lightning
from twin.training.models import front_end_of, network_of
from twin.training.rig import Rig
from twin.training.run import Run
from twin.training.settings import Settings

_ACCELERATORS = ("auto", "cpu", "gpu", "cuda", "mps")
_CONSTANT_SCENES = 2048
_CURVES = {"step": "1", "seconds": "s", "loading_seconds": "s", "loss": "1", "validation_f1": "1"}


@dataclass(frozen=True)
class Machines:
    accelerator: str = "auto"
    devices: int = 1

    def __post_init__(self) -> None:
        require_choice("--accelerator", self.accelerator, _ACCELERATORS)
        require_range("--devices", self.devices, 1, 64)


def fit(
    examples: Examples,
    settings: Settings,
    machines: Machines,
    folder: Path,
    attributes: dict[str, Any],
    start: dict[str, Tensor] | None = None,
) -> Run:
    """Train from scratch or from the weights `start`, or go on from the checkpoint in `folder`."""
    rig, seed, last = Rig.of(examples.data), attributes["seed"], folder / LAST_FILE
    pings = Pings(examples, front_end_of(rig, settings), settings, seed)
    with torch.random.fork_rng(devices=[]), warnings.catch_warnings():
        quieten_lightning()
        trainer = _trainer(settings, machines.accelerator, machines.devices, folder)
        _announce(pings, rig, machines.devices, folder)
        torch.manual_seed(seed)
        learner = Learner(network_of(rig, settings), settings, seed)
        if start is None:
            learner.network.set_floor(torch.tensor(pings.front_end(examples.pressure(pings.blocks[0], 0))))
        else:
            learner.network.load_state_dict(start)
        if not (last.exists() and _is_finished(learner, last)):
            try:
                trainer.fit(learner, pings, ckpt_path=last if last.exists() else None, weights_only=True)
            except SystemExit:  # which is what Lightning makes of Ctrl-C
                say("Training has stopped. The same command resumes it from its last validation.")
                raise KeyboardInterrupt from None
        history, weights = itemgetter("history", "best_weights")(_read(last))
        curves = xr.Dataset(
            {name: variable("step", [entry[name] for entry in history], units) for name, units in _CURVES.items()}
        )
        threshold = max(history, key=lambda entry: entry["validation_f1"])["threshold"]
        return Run(record_of(examples, curves, attributes | {"model": settings.model, "threshold": threshold}), weights)


def record_of(examples: Examples, curves: xr.Dataset, attributes: dict[str, Any]) -> xr.Dataset:
    record = examples.data[["call", "channel", "time", "x", "y", "z"]].load().assign_attrs(attributes).assign(curves)
    record.attrs.pop("files", None)
    record.attrs["calibrated"] = int(is_calibrated(examples.data))
    record.coords["channel"] = variable("channel", record.channel.values.astype(object))
    labels = [examples.labels(scenes) for scenes in in_blocks(examples.scenes("train")[:_CONSTANT_SCENES])]
    return record.assign(constant=variable(("x", "y", "z"), best_constant(np.concatenate(labels), record.sizes["x"])))


def _trainer(settings: Settings, accelerator: str, devices: int, folder: Path) -> pl.Trainer:
    try:
        return pl.Trainer(
            accelerator=accelerator,
            devices=devices,
            strategy="ddp_spawn" if devices > 1 else "auto",
            precision=settings.precision,
            gradient_clip_val=1.0 if settings.model == "beamnet" else None,
            max_epochs=-1,
            val_check_interval=min(settings.validate_every, -(-(settings.steps or 10**9) // LEAST_VALIDATIONS)),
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
    settings, cost = pings.settings, Cost.of(rig, pings.settings, devices)
    kept = min(pings.room, pings.example_bytes * len(pings.training) * pings.examples.data.sizes["ping"])
    announce(
        f"Training {settings.model}, {cost.weights:,} weights, on {counted(len(pings.training), 'scene')}",
        seconds=cost.seconds,
        memory=cost.memory + kept,
        disk=40 * cost.weights + 2 * rig.voxels**3,
        out=out,
        remedy=REMEDY,
    )


def _read(checkpoint: Path) -> dict[str, Any]:
    return torch.load(checkpoint, map_location="cpu", weights_only=True)


def _is_finished(learner: Learner, last: Path) -> bool:
    """Whether an earlier call was interrupted only after its last step."""
    final, settings = _read(last)["history"][-1], learner.settings
    return final["step"] >= settings.steps if settings.steps else final["seconds"] >= 60 * (settings.minutes or 0)
