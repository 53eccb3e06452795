"""How well predicted voxels match their labels."""

import numpy as np
import torch
import xarray as xr
from torch import Tensor

_LEVELS = 20
THRESHOLDS = np.arange(1, _LEVELS) / _LEVELS
_CONSTANT_SCENES = 2048


def scores(predicted: Tensor, truth: Tensor) -> dict[str, Tensor]:
    """Precision, recall, F1 and IoU of each scene, from boolean voxels (batch, x, y, z)."""
    hits, claimed, present = (voxels.flatten(1).sum(1) for voxels in (predicted & truth, predicted, truth))
    return _scores_of_counts(hits, claimed, present)


def f1_by_threshold(probability: Tensor, truth: Tensor) -> Tensor:
    """The F1 of each scene at each of `THRESHOLDS`, shape (batch, threshold)."""
    classes = (probability * _LEVELS).clamp(max=_LEVELS - 1).to(torch.uint8) + _LEVELS * truth.to(torch.uint8)
    counts = torch.stack([torch.bincount(scene.flatten(), minlength=2 * _LEVELS) for scene in classes])
    at_least = counts.view(-1, 2, _LEVELS).flip(2).cumsum(2).flip(2)
    return _scores_of_counts(at_least[:, 1, 1:], at_least[:, :, 1:].sum(1), at_least[:, 1, :1])["f1"]


def _scores_of_counts(hits: Tensor, claimed: Tensor, present: Tensor) -> dict[str, Tensor]:
    """An empty scene that is predicted empty scores 1; otherwise a share of nothing is 0."""
    both_empty = claimed + present == 0
    wholes = {"precision": claimed, "recall": present, "f1": (claimed + present) / 2, "iou": claimed + present - hits}
    return {name: torch.where(both_empty, 1.0, hits / whole.double().clamp(min=0.5)) for name, whole in wholes.items()}


def best_constant(occupancy: xr.Variable, scenes: np.ndarray) -> np.ndarray:
    """The one set of voxels with the highest mean F1 over `scenes`, or the first 2,048 of them.

    A set of m voxels scores the sum, over its voxels, of the mean of 2 × label / (m + size of that label).
    So for each m the best set is the top m by that worth, and only m is searched.
    """
    scenes, shape = scenes[:_CONSTANT_SCENES], occupancy.shape[1:]
    voxels = int(np.prod(shape))
    sizes = np.unique(np.geomspace(max(1, voxels / 1000), voxels, 64).round().astype(int))
    worth, empty = np.zeros((len(sizes), voxels), np.float32), 0
    for batch in np.array_split(scenes, 1 + len(scenes) // 64):
        labels = np.array([occupancy[scene].values.ravel() for scene in batch], np.float32)
        worth += (2 / (sizes[:, None] + labels.sum(axis=1))).astype(np.float32) @ labels
        empty += int(np.sum(~labels.any(axis=1)))
    totals = [np.partition(row, -size)[-size:].sum() for row, size in zip(worth, sizes, strict=True)]
    best, constant = int(np.argmax(totals)), np.zeros(voxels, np.uint8)
    if totals[best] > empty:  # predicting nothing scores 1 on each empty scene
        constant[np.argpartition(worth[best], -sizes[best])[-sizes[best] :]] = 1
    return constant.reshape(shape)
