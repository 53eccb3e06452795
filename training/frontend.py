"""From pressure to the two spectrograms that Bat-G reads."""

import numpy as np
import torch
import xarray as xr
from scipy.fft import next_fast_len
from torch import Tensor, nn

# Window in s, frequencies, frames. The windows are the paper's; the sizes keep all that each window resolves.
TEMPORAL = (33e-6, 8, 512)
SPECTRAL = (133e-6, 16, 128)
_DYNAMIC_RANGE = 1e-6  # power below the usual peak that stands in for noise, where data has none


class Spectrogram(nn.Module):
    """Power in a Hamming window, at frequencies across the call's band and frames across the signal."""

    basis: Tensor
    taps: Tensor

    def __init__(self, axes: xr.Dataset, samples: int, window: float, frequencies: int, frames: int) -> None:
        super().__init__()
        rate = axes.attrs["sample_rate"]
        length = min(max(4, round(window * rate)), samples)
        low, high = axes.attrs["band"]
        edges = np.linspace(low, high, frequencies + 1)
        phases = np.pi * np.outer(np.arange(length), edges[:-1] + edges[1:]) / rate
        basis = np.hamming(length)[:, None] * np.hstack([np.cos(phases), np.sin(phases)])
        taps = np.linspace(0, samples - length, frames).round().astype(int)[:, None] + np.arange(length)
        self.register_buffer("basis", torch.tensor(basis, dtype=torch.float32), persistent=False)
        self.register_buffer("taps", torch.tensor(taps), persistent=False)

    def forward(self, signal: Tensor) -> Tensor:
        """(..., time) to (..., frequency, frame)."""
        real, imaginary = (signal[..., self.taps] @ self.basis).mT.chunk(2, dim=-2)
        return real**2 + imaginary**2


class FrontEnd(nn.Module):
    """Pulse compression, then a short-window and a long-window spectrogram, as log power over the noise.

    The paper cuts raw echoes to a window shorter than the call. Compressing them first keeps each echo whole.
    """

    compressor: Tensor
    floors: Tensor

    def __init__(self, axes: xr.Dataset) -> None:
        """`axes` is a dataset or a run: it gives the call, its band and the time axis."""
        super().__init__()
        self.size = next_fast_len(axes.sizes["time"], real=True)
        self.delays = axes.sizes["time"] - axes.sizes["call_time"] + 1
        call = np.fft.rfft(axes.call.values, self.size)
        # Flat across the band, so that white noise stays white.
        compressor = call.conj() / np.maximum(np.abs(call), 0.1 * np.abs(call).max())
        self.register_buffer("compressor", torch.tensor(compressor, dtype=torch.complex64), persistent=False)
        self.register_buffer("floors", torch.ones(2))
        self.spectrograms = nn.ModuleList(Spectrogram(axes, self.delays, *shape) for shape in (TEMPORAL, SPECTRAL))

    def set_floors(self, pressure: Tensor) -> None:
        """Measure the noise floor on some training pings."""
        for path, power in enumerate(self._powers(pressure)):
            self.floors[path] = max(power.median().item(), _DYNAMIC_RANGE * power.max().item(), 1e-30)

    def forward(self, pressure: Tensor) -> list[Tensor]:
        """(batch, channel, time) to two of (batch, channel, frequency, frame)."""
        return [
            torch.log1p(power / (4 * floor)) for power, floor in zip(self._powers(pressure), self.floors, strict=True)
        ]

    def _powers(self, pressure: Tensor) -> list[Tensor]:
        compressed = torch.fft.irfft(torch.fft.rfft(pressure, self.size) * self.compressor, self.size)
        return [spectrogram(compressed[..., : self.delays]) for spectrogram in self.spectrograms]
