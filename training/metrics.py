"""How well predicted voxels match their labels."""

import numpy as np
import torch
from scipy import stats
from torch import Tensor

_LEVELS = 20
THRESHOLDS = np.arange(1, _LEVELS) / _LEVELS


def filled(first: Tensor, voxels: int, stride: int = 1) -> Tensor:
    """Every `stride`th voxel (batch, x, y, z) of labels that are given as each ray's `first` filled one."""
    some = slice(stride // 2, None, stride)
    return torch.arange(voxels, dtype=first.dtype, device=first.device)[some, None, None] >= first[:, None, some, some]


def scores(predicted: Tensor, truth: Tensor) -> dict[str, Tensor]:
    """Precision, recall, F1 and IoU of each scene, from boolean voxels (batch, x, y, z)."""
    counts = (
        np.array([np.count_nonzero(each) for each in voxels.numpy()])
        for voxels in (predicted & truth, predicted, truth)
    )
    return _scores_of_counts(*map(torch.from_numpy, counts))


def depth_errors(predicted: Tensor, first: Tensor) -> np.ndarray:
    """Of each scene, in voxels: the mean distance between the two surfaces on the rays that meet both, or NaN."""
    found, both = predicted.numpy().argmax(axis=1), predicted.numpy().any(axis=1) & (first.numpy() < predicted.shape[1])
    return np.ma.masked_array(np.abs(found - first.numpy()), ~both).mean(axis=(1, 2)).filled(np.nan)


def f1_by_threshold(probability: Tensor, truth: Tensor) -> Tensor:
    """The F1 of each scene at each of `THRESHOLDS`, shape (batch, threshold)."""
    classes = (probability * _LEVELS).clamp(max=_LEVELS - 1).to(torch.uint8) + _LEVELS * truth.to(torch.uint8)
    counts = torch.stack([torch.bincount(scene.flatten(), minlength=2 * _LEVELS) for scene in classes]).cpu()
    at_least = counts.view(-1, 2, _LEVELS).flip(2).cumsum(2).flip(2)
    return _scores_of_counts(at_least[:, 1, 1:], at_least[:, :, 1:].sum(1), at_least[:, 1, :1])["f1"]


def _scores_of_counts(hits: Tensor, claimed: Tensor, present: Tensor) -> dict[str, Tensor]:
    """An empty scene that is predicted empty scores 1; otherwise a share of nothing is 0."""
    both_empty = claimed + present == 0
    wholes = {"precision": claimed, "recall": present, "f1": (claimed + present) / 2, "iou": claimed + present - hits}
    return {name: torch.where(both_empty, 1.0, hits / whole.double().clamp(min=0.5)) for name, whole in wholes.items()}


def margin(values: np.ndarray) -> float | None:
    """Half the width of the 95 % confidence interval of their mean."""
    return float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)) if len(values) > 1 else None
