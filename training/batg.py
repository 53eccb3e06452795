"""A narrow Bat-G (Hwang et al., 2019): an encoder after the bat's auditory pathway, and a 3D decoder."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from twin.training.deformable import DeformableConv2d

_RANGE_BINS = 32  # of the maps that the integrating layer receives
_LAGS = 8  # frames each way, between the microphones of a pair
DECODED_VOXELS = 16  # along each axis


def _normalised(layer: nn.Module, outputs: int) -> nn.Sequential:
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU())


def _nucleus(inputs: int, outputs: int, *, deformable: bool) -> nn.Sequential:
    """Two convolutions, of which the first halves both axes."""
    second = DeformableConv2d(outputs, outputs) if deformable else nn.Conv2d(outputs, outputs, 3, padding=1, bias=False)
    first = nn.Conv2d(inputs, outputs, 3, stride=2, padding=1, bias=False)
    return nn.Sequential(_normalised(first, outputs), _normalised(second, outputs))


def _coincidences(first: Tensor, second: Tensor) -> Tensor:
    """Jeffress's delay line between two envelopes (..., frame): how each lag stands out, (..., lag, range).

    The delay between microphones is a few frames, which convolutions are very slow to discover.
    """
    delayed = functional.pad(second, (_LAGS, _LAGS)).unfold(-1, first.shape[-1], 1)
    products = (first.unsqueeze(-2) * delayed).unflatten(-1, (_RANGE_BINS, -1)).amax(dim=-1).sqrt()
    return products - products.mean(dim=-2, keepdim=True)


class Pathway(nn.Module):
    """One spectrogram of each microphone: heard alone, then in pairs, then all together."""

    def __init__(self, microphones: int, width: int) -> None:
        super().__init__()
        pairs = (microphones + 1) // 2
        self.paired = [index % microphones for index in range(2 * pairs)]  # an odd one out pairs with the first
        self.monaural = _nucleus(1, width, deformable=False)
        self.binaural = _nucleus(2 * width, 3 * width, deformable=True)
        self.joint = _nucleus(pairs * 3 * width, 8 * width, deformable=True)
        self.outputs = width * (microphones + 3 * pairs + 8)

    def forward(self, spectrograms: Tensor) -> Tensor:
        """(batch, microphone, frequency, frame) to the maps of all three layers, (batch, outputs, 1, range)."""
        batch = len(spectrograms)
        alone = self.monaural(spectrograms.flatten(0, 1).unsqueeze(1)).unflatten(0, (batch, -1))
        pairs = self.binaural(alone[:, self.paired].unflatten(1, (-1, 2)).flatten(2, 3).flatten(0, 1))
        pairs = pairs.unflatten(0, (batch, -1)).flatten(1, 2)
        layers = alone.flatten(1, 2), pairs, self.joint(pairs)
        return torch.cat([functional.adaptive_max_pool2d(maps, (1, _RANGE_BINS)) for maps in layers], dim=1)


def _expansion(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.ConvTranspose3d(inputs, outputs, 2, stride=2),
        nn.ReLU(),
        nn.Conv3d(outputs, outputs, 3, padding=1, bias=False),
        nn.BatchNorm3d(outputs),
        nn.ReLU(),
    )


class BatG(nn.Module):
    """`width` is the number of feature maps in the first layer; all other layers scale with it."""

    def __init__(self, microphones: int, voxels: int, width: int) -> None:
        super().__init__()
        self.voxels = voxels
        self.temporal, self.spectral = Pathway(microphones, width), Pathway(microphones, width)
        maps, lags = 12 * width, len(self.temporal.paired) // 2 * (2 * _LAGS + 1)
        self.binaural = _normalised(nn.Conv2d(lags, 6 * width, 1, bias=False), 6 * width)
        self.integrate = nn.Sequential(
            _normalised(nn.Conv2d(2 * self.temporal.outputs, maps, (1, 3), padding=(0, 1), bias=False), maps),
            _normalised(nn.Conv2d(maps, maps, (1, 3), stride=(1, 2), padding=(0, 1), bias=False), maps),
        )
        self.project = nn.Sequential(
            nn.Flatten(),
            nn.Dropout(0.2),
            nn.Linear((maps + 6 * width) * _RANGE_BINS // 4, 48 * width, bias=False),
            nn.BatchNorm1d(48 * width),
            nn.ReLU(),
            nn.Linear(48 * width, 8 * width * 4**3),
            nn.ReLU(),
            nn.Unflatten(1, (8 * width, 4, 4, 4)),
        )
        self.expand = nn.Sequential(_expansion(8 * width, 4 * width), _expansion(4 * width, 2 * width))
        self.classify = nn.Conv3d(2 * width, 1, 1)

    def forward(self, temporal: Tensor, spectral: Tensor) -> Tensor:
        """The logit of each voxel, shape (batch, x, y, z); in training, of the decoder's own coarse voxels."""
        code = self.integrate(torch.cat([self.temporal(temporal), self.spectral(spectral)], dim=1))
        envelopes = temporal.mean(dim=2)[:, self.temporal.paired]
        lags = self.binaural(_coincidences(envelopes[:, ::2], envelopes[:, 1::2]).flatten(1, 2).unsqueeze(2))
        code = torch.cat([functional.adaptive_max_pool2d(maps, (1, _RANGE_BINS // 4)) for maps in (code, lags)], dim=1)
        code = code.cummax(dim=-1).values  # a label is filled behind each object
        logits = self.classify(self.expand(self.project(code))).squeeze(1)
        return logits if self.training else functional.interpolate(logits[:, None], self.voxels, mode="trilinear")[:, 0]
