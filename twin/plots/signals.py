"""Pictures of recordings and of training curves."""

import numpy as np
import scipy  # which imports its slow `signal` only when that is used
import xarray as xr
from matplotlib.figure import Figure

from twin.core.levels import REFERENCE_PRESSURE, decibels
from twin.core.recording import sensor_of, without_direct
from twin.plots.figure import new_figure, spread

_WINDOW_CYCLES = 32  # of the call's highest frequency


def plot_recording(recording: xr.Dataset) -> Figure:
    """The first ping: a spectrogram of each channel, and its envelope after the matched filter."""
    ping = without_direct(recording).isel(ping=0, channel=spread(recording.sizes["channel"], 6))
    rate, highest, start = recording.attrs["sample_rate"], recording.attrs["band"][1], float(ping.time[0])
    figure = new_figure(
        recording,
        f"Ping {recording.ping.values[0]}" + ", without the direct sound" * ("direct" in recording),
        11,
        1 + 1.6 * len(ping),
    )
    grid = figure.subplots(len(ping), 2, sharex=True, sharey="col", squeeze=False)
    length = min(int(_WINDOW_CYCLES * rate / highest), ping.sizes["time"])
    frequencies, times, amplitudes = scipy.signal.spectrogram(
        ping.values, rate, "hann", length, 3 * length // 4, 2 * length, scaling="spectrum", mode="magnitude"
    )
    shown = frequencies <= 1.25 * highest
    unit, reference = ("dB SPL", REFERENCE_PRESSURE) if recording.pressure.units == "Pa" else ("dB, uncalibrated", 1)
    levels, call = decibels(np.sqrt(2) * amplitudes[:, shown] / reference), recording.call.values
    later = (
        start + times > 1.1 * len(call) / rate + sensor_of(recording).latency
    )  # so that the direct sound hides no echo
    loudest = levels[..., later].max() if later.any() and "direct" not in recording else levels.max()
    extent = 1e3 * (start + times[0]), 1e3 * (start + times[-1]), 0, frequencies[shown][-1] / 1e3
    for (left, right), name, pressure, level in zip(grid, ping.channel.values, ping.values, levels, strict=True):
        image = left.imshow(level, "magma", aspect="auto", origin="lower", extent=extent)
        image.set_clim(loudest - 35, loudest)
        left.set_ylabel(f"{name}\nkHz", parse_math=False)
        right.plot(1e3 * ping.time, compressed_levels(pressure, call), linewidth=0.6)
        right.set_ylabel("dB re call at 1 m")
    top = max(axes.dataLim.ymax for axes in grid[:, 1])
    floor = np.median(grid[0, 1].lines[0].get_ydata())
    grid[0, 1].set(xlim=extent[:2], ylim=(np.clip(floor - 10, top - 100, top - 60), top + 5))
    figure.colorbar(image, ax=grid[:, 0], label=unit, aspect=30)
    for column, title in zip(grid.T, ("spectrogram", "matched filter"), strict=True):
        column[0].set_title(title, fontsize="medium")
        column[-1].set_xlabel("time since the call began (ms)")
    return figure


def compressed_levels(pressure: np.ndarray, call: np.ndarray) -> np.ndarray:
    """The envelope after the matched filter, in dB re the call, by delay along the last axis."""
    backward = np.reshape(call[::-1], (1,) * (pressure.ndim - 1) + (-1,)) / np.sum(call**2)
    return decibels(scipy.signal.hilbert(scipy.signal.fftconvolve(pressure, backward, axes=-1))[..., len(call) - 1 :])


def plot_run(run: xr.Dataset) -> Figure:
    figure = new_figure(run, "Training", 8, 3.2)
    for axes, name, label in zip(
        figure.subplots(1, 2), ("loss", "validation_f1"), ("loss", "validation F1"), strict=True
    ):
        axes.plot(run.step, run[name], "o-", markersize=3)
        axes.set(xlabel="step", ylabel=label)
    return figure
