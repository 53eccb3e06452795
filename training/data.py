"""Batches of labelled pings from a dataset."""

from collections.abc import Iterator

import numpy as np
import pytorch_lightning as pl
import torch
import xarray as xr
from torch import Tensor

from twin.core.errors import InputError

BATCH = 16
_VALIDATION_SCENES = 384


def scenes_in(dataset: xr.Dataset, split: str, name: str) -> np.ndarray:
    """The indices of the scenes in `split`, or of `all`."""
    scenes = np.flatnonzero([split in ("all", own) for own in dataset.split.values])
    if not len(scenes):
        raise InputError(f"{name} has no scene in the split '{split}'; make it with more scenes, or another `split`.")
    return scenes


def in_batches(scenes: np.ndarray) -> list[np.ndarray]:
    return [scenes[start : start + BATCH] for start in range(0, len(scenes), BATCH)]


def read_batch(dataset: xr.Dataset, scenes: np.ndarray, ping: int) -> tuple[Tensor, Tensor]:
    """Pressure (batch, channel, time) and boolean occupancy (batch, x, y, z)."""
    # Scene by scene: given a list of indices, zarr takes twenty times longer.
    pressure = np.stack([dataset.pressure.variable[scene, ping].values for scene in scenes])
    occupancy = np.stack([dataset.occupancy.variable[scene].values for scene in scenes])
    return torch.from_numpy(pressure), torch.from_numpy(occupancy).bool()


class Pings(pl.LightningDataModule):
    """Training batch i depends only on the seed and i, so a resumed run goes on where it stopped."""

    def __init__(self, dataset: xr.Dataset, name: str, seed: int) -> None:
        super().__init__()
        self.dataset, self.seed = dataset, seed
        self.training = scenes_in(dataset, "train", name)
        self.validation = scenes_in(dataset, "validation", name)[:_VALIDATION_SCENES]

    def batch(self, step: int) -> tuple[Tensor, Tensor]:
        epoch, place = divmod(step, max(1, len(self.training) // BATCH))
        scenes = np.random.default_rng([self.seed, epoch]).permutation(self.training)[place * BATCH :][:BATCH]
        return read_batch(self.dataset, scenes, epoch % self.dataset.sizes["ping"])

    def train_dataloader(self) -> Iterator[tuple[Tensor, Tensor]]:
        assert self.trainer is not None
        step = self.trainer.global_step
        while True:
            yield self.batch(step)
            step += 1

    def val_dataloader(self) -> torch.utils.data.DataLoader:
        return torch.utils.data.DataLoader(
            in_batches(self.validation),  # type: ignore[arg-type]
            batch_size=None,
            collate_fn=lambda scenes: read_batch(self.dataset, scenes, 0),
        )
