"""Batches of labelled pings from a dataset."""

from collections.abc import Iterator
from functools import lru_cache, partial

import numpy as np
import pytorch_lightning as pl
import torch
import xarray as xr
from torch import Tensor
from torch.nn import functional

from twin.core.errors import InputError
from twin.training.batg import DECODED_VOXELS
from twin.training.symmetry import symmetries

BATCH = 16
_VALIDATION_SCENES = 384
_REMEMBERED_LABELS = 20_000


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
    return torch.from_numpy(pressure).float(), torch.from_numpy(occupancy).bool()


class Pings(pl.LightningDataModule):
    """Training batch i depends only on the seed and i, so a resumed run goes on where it stopped."""

    def __init__(self, dataset: xr.Dataset, name: str, seed: int) -> None:
        super().__init__()
        self.dataset, self.seed = dataset, seed
        self.training = scenes_in(dataset, "train", name)
        if len(self.training) < 2:
            raise InputError(f"{name} has one scene in the split 'train'; make it with more scenes.")
        self.validation = scenes_in(dataset, "validation", name)[:_VALIDATION_SCENES]
        self._symmetries, self._label = list(symmetries(dataset)), lru_cache(_REMEMBERED_LABELS)(self._read_label)

    def batch(self, step: int) -> tuple[Tensor, Tensor]:
        """Pressure, and the share of each of the decoder's voxels that is filled; each scene mirrored at random."""
        epoch, place = divmod(step, max(1, len(self.training) // BATCH))
        scenes = np.random.default_rng([self.seed, epoch]).permutation(self.training)[place * BATCH :][:BATCH]
        turns = np.random.default_rng([self.seed, epoch, place]).integers(len(self._symmetries), size=len(scenes))
        pings = self.dataset.pressure.variable[:, epoch % self.dataset.sizes["ping"]]
        examples = [
            self._symmetries[turn](torch.from_numpy(pings[scene].values).float(), self._label(scene))
            for scene, turn in zip(scenes, turns, strict=True)
        ]
        pressure, filled = map(torch.stack, zip(*examples, strict=True))
        return pressure, filled.float()

    def _read_label(self, scene: int) -> Tensor:
        occupancy = torch.from_numpy(self.dataset.occupancy.variable[scene].values).float()
        return functional.adaptive_avg_pool3d(occupancy[None], DECODED_VOXELS)[0].half()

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
            collate_fn=partial(read_batch, self.dataset, ping=0),
        )
