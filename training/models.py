"""Each model is a front end without weights, whose output training keeps, and a network that reads it."""

import math

import torch

from twin.training.batg import BatG, count_weights, sizes_of
from twin.training.beamnet import BeamNet
from twin.training.glints import Glints
from twin.training.muon import Muon
from twin.training.rig import Rig
from twin.training.settings import BeamNetSettings, Settings
from twin.training.spectrograms import Echoes

FrontEnd = Glints | Echoes
Network = BeamNet | BatG
_WARM_UP, _COOL_DOWN = 0.03, 0.7  # of the budget
_DECAY, _DECAYS = 0.9, 15


def front_end_of(rig: Rig, settings: Settings) -> FrontEnd:
    if isinstance(settings, BeamNetSettings):
        return Glints(rig, settings.glints, _bands(rig, settings))
    return Echoes(rig, settings.raw)


def network_of(rig: Rig, settings: Settings) -> Network:
    if isinstance(settings, BeamNetSettings):
        return BeamNet(rig, _bands(rig, settings), settings.width, settings.depth)
    return BatG(rig, settings.width, settings.paths, settings.connections, stacked=settings.model == "sae")


def optimizer_of(network: Network, settings: Settings) -> torch.optim.Optimizer:
    if isinstance(network, BatG):  # Eq. 9 adds λ Σ w² to the loss, and so 2 λ w to the gradient
        return torch.optim.Adam(network.parameters(), weight_decay=2 * settings.weight_decay, fused=True)
    matrices = set(network.hidden_matrices())
    groups = [
        {"params": network.hidden_matrices(), "orthogonal": True, "weight_decay": settings.weight_decay},
        {"params": [weight for weight in network.parameters() if weight not in matrices], "weight_decay": 0.0},
    ]
    return Muon(groups, betas=(0.9, 0.98), foreach=True)


def learning_rate(settings: Settings, step: int, spent: float) -> float:
    """`spent` is the share of the budget that is used."""
    if isinstance(settings, BeamNetSettings):
        return settings.learning_rate * min(0.05 + spent / _WARM_UP, 1, (1 - spent) / _COOL_DOWN)
    return settings.learning_rate * _DECAY ** (step / settings.decay_steps if settings.decay_steps else _DECAYS * spent)


def cost_of(rig: Rig, settings: Settings) -> tuple[int, float, float]:
    """The network's weights, and roughly the seconds on two cores and the bytes that one example takes to train."""
    with torch.device("meta"):
        weights = count_weights(network_of(rig, settings))
    if isinstance(settings, BeamNetSettings):
        tokens = settings.glints + 1
        return weights, 1e-3 + 1e-10 * tokens * weights, 2e6 + 80 * tokens * (settings.width + tokens) * settings.depth
    maps = rig.microphones * len(settings.paths) * settings.width * math.prod(sizes_of(settings.width)[0])
    return weights, 5e-3 + 4e-7 * maps, 4e6 + 16 * rig.voxels**3 + 220 * maps


def _bands(rig: Rig, settings: BeamNetSettings) -> int:
    return settings.bands or (12 if rig.has_ears else 4)
