"""`twin train`: a network from a dataset."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
import xarray as xr

from twin.core import results
from twin.core.errors import InputError, require_choice, require_range, require_seed
from twin.core.output import whole_folder
from twin.core.progress import announce, progress
from twin.core.results import PathLike, Result, variable
from twin.training.data import BATCH, Pings
from twin.training.learner import Keeper, Learner
from twin.training.metrics import best_constant
from twin.training.run import Reconstructor, Run

_DEFAULT_MINUTES = 10.0
_VALIDATION_INTERVAL = 400  # steps
_SECONDS_PER_STEP = 0.3  # at width 8, on 2 cores


def train(
    dataset: Result,
    out: PathLike,
    *,
    model: str = "batg",
    minutes: float | None = None,
    steps: int | None = None,
    width: int = 8,
    seed: int = 0,
    force: bool = False,
) -> xr.Dataset:
    """Train on a dataset's `train` split, into the run folder `out`. The same call resumes an interrupted one.

    The weights and the threshold that are kept are those with the best F1 on the `validation` split.

    Parameters
    ----------
    minutes, steps
        The budget that the schedule is fitted to; 10 minutes by default. Only `steps` gives repeatable weights.
    width
        Feature maps in the first layer.

    Returns
    -------
    xarray.Dataset
        The run's record, with `loss(step)` and `validation_f1(step)`.
    """
    require_choice("--model", model, ("batg",))
    require_range("--width", width, 1, 128)
    require_seed(seed)
    if minutes is not None and steps is not None:
        raise InputError("Give --minutes or --steps, not both.")
    if steps is None:
        minutes = _DEFAULT_MINUTES if minutes is None else minutes
        require_range("--minutes", minutes, 0.001, 100_000)
    else:
        require_range("--steps", steps, 1, 10**9)
    pings = Pings(results.open_as("dataset", dataset), results.name_of(dataset), seed)
    data = pings.dataset
    origin = results.inputs_of(data) | {"seed": int(data.attrs["seed"]), "scenes": data.sizes["scene"]}
    inputs = {"dataset": origin, "model": model, "width": width, "minutes": minutes, "steps": steps}
    attributes = results.provenance("run", inputs, seed) | {"model": model, "width": width}

    with whole_folder(Path(out), attributes, force) as folder, torch.random.fork_rng(devices=[]):
        announce(
            f"Training on {len(pings.training):,} scenes",
            seconds=60 * (minutes or 0) + (steps or 0) * _SECONDS_PER_STEP * max(1, width / 8) ** 1.5,
            memory=1e9 + BATCH * 24 * data.sizes["x"] ** 3 + 4e7 * width + 1e6 * width**2,
            disk=8e5 * width**2,
            out=out,
            remedy="lower --width",
        )
        torch.manual_seed(seed)
        learner = Learner(Reconstructor(data, width), minutes and 60 * minutes, steps)
        learner.model.front_end.set_floors(pings.batch(0)[0])
        _fit(learner, pings, folder / "last.ckpt")
        learner.model.load_state_dict(learner.best_weights)
        Run(_record(learner, pings, attributes), learner.model).save(folder)
        (folder / "last.ckpt").unlink()
    return results.open(out)


def _fit(learner: Learner, pings: Pings, checkpoint: Path) -> None:
    with _quiet_lightning(), progress("Training", 1) as advance:
        trainer = pl.Trainer(
            accelerator="cpu",
            max_epochs=-1,
            val_check_interval=_VALIDATION_INTERVAL,
            check_val_every_n_epoch=None,
            num_sanity_val_steps=0,
            callbacks=[Keeper(learner, checkpoint, advance)],
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        trainer.fit(learner, pings, ckpt_path=checkpoint if checkpoint.exists() else None, weights_only=True)


def _record(learner: Learner, pings: Pings, attributes: dict[str, Any]) -> xr.Dataset:
    record = pings.dataset.drop_dims("scene").load().assign_attrs(attributes)
    record.coords["channel"] = variable("channel", record.channel.values.astype(object))
    for name in ("step", "loss", "validation_f1"):
        record[name] = variable("step", [entry[name] for entry in learner.history])
    record["constant"] = variable(("x", "y", "z"), best_constant(pings.dataset.occupancy.variable, pings.training))
    return record.assign_attrs(threshold=max(learner.history, key=lambda entry: entry["validation_f1"])["threshold"])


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
