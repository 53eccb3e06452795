"""The loss, the optimizer and the schedule, under Lightning."""

import copy
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor
from torch.nn import functional

from twin.training.metrics import THRESHOLDS, f1_by_threshold
from twin.training.run import Reconstructor

_PEAK_RATE = 3e-3
_WARM_UP = 0.03  # of the budget
_WEIGHT_DECAY = 0.05


class Learner(pl.LightningModule):
    """Trains `model` for a budget of `seconds` or of `steps`, and keeps the weights that validate best."""

    def __init__(self, model: Reconstructor, seconds: float | None, steps: int | None) -> None:
        super().__init__()
        self.model = model
        self.seconds, self.steps = seconds or math.inf, steps or math.inf
        self.history: list[dict[str, float]] = []
        self.best_weights: dict[str, Tensor] = {}
        self._elapsed = self._started = 0.0
        self._losses: list[float] = []
        self._f1: list[Tensor] = []

    @property
    def spent(self) -> float:
        """The share of the budget that is used."""
        return min(1.0, max(self._elapsed / self.seconds, self.global_step / self.steps))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), _PEAK_RATE, weight_decay=_WEIGHT_DECAY, fused=True)

    def on_train_start(self) -> None:
        self._started = time.monotonic() - self._elapsed

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        rate = _PEAK_RATE * min(0.1 + self.spent / _WARM_UP, 1, 2 * (1 - self.spent))
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = rate
        pressure, filled = batch
        loss = functional.binary_cross_entropy_with_logits(self.model(pressure), filled)
        self._losses.append(loss.item())
        return loss

    def on_train_batch_end(self, *_: Any) -> None:
        self._elapsed = time.monotonic() - self._started
        self.trainer.should_stop |= self.spent >= 1  # Lightning validates once more, then stops

    def validation_step(self, batch: tuple[Tensor, Tensor]) -> None:
        pressure, occupancy = batch
        self._f1.append(f1_by_threshold(self.model(pressure).sigmoid(), occupancy))

    def on_validation_epoch_end(self) -> None:
        f1, level = torch.cat(self._f1).mean(0).max(0)
        if self._losses:  # a resumed run first repeats the validation that it stopped after
            if all(f1 > earlier["validation_f1"] for earlier in self.history):
                self.best_weights = copy.deepcopy(self.model.state_dict())
            loss, threshold = sum(self._losses) / len(self._losses), float(THRESHOLDS[level])
            self.history.append(
                {"step": self.global_step, "loss": loss, "validation_f1": f1.item(), "threshold": threshold}
            )
        self._f1, self._losses = [], []

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["learner"] = self.history, self.best_weights, self._elapsed

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.history, self.best_weights, self._elapsed = checkpoint["learner"]


class Keeper(pl.Callback):
    """Reports progress, and saves a checkpoint after each validation."""

    def __init__(self, learner: Learner, checkpoint: Path, advance: Callable[[float], None]) -> None:
        self._learner, self._checkpoint, self._advance = learner, checkpoint, advance
        self._reported = 0.0

    def on_train_batch_end(self, *_: Any) -> None:
        self._advance(self._learner.spent - self._reported)
        self._reported = self._learner.spent

    def on_validation_end(self, trainer: pl.Trainer, _: pl.LightningModule) -> None:
        trainer.save_checkpoint(self._checkpoint)
