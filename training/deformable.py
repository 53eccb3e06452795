"""Deformable convolution (Dai et al., 2017), from `grid_sample` and a matrix product."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class DeformableConv2d(nn.Module):
    """A 3 × 3 convolution with "same" padding, whose taps move by offsets that it computes from its input."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Conv2d(inputs, outputs, 3, bias=False).weight
        self.offset_weight = nn.Parameter(torch.zeros(2 * 9, inputs, 3, 3))
        self.offset_bias = nn.Parameter(torch.zeros(2 * 9))

    def forward(self, image: Tensor) -> Tensor:
        batch, _, height, width = image.shape
        offsets = functional.conv2d(image, self.offset_weight, self.offset_bias, padding=1)
        down, across = offsets.reshape(batch, 2, 3, 3, height, width).unbind(1)
        taps, rows, columns = (torch.arange(n, device=image.device) for n in (3, height, width))
        down = down + (taps - 1).view(3, 1, 1, 1) + rows.view(height, 1)
        across = across + (taps - 1).view(3, 1, 1) + columns
        grid = torch.stack([(2 * across + 1) / width - 1, (2 * down + 1) / height - 1], dim=-1)
        sampled = functional.grid_sample(image, grid.view(batch, 9, height * width, 2), align_corners=False)
        return (self.weight.flatten(1) @ sampled.flatten(1, 2)).view(batch, -1, height, width)
