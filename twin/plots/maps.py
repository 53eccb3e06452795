"""Equal-area maps of the frontal hemisphere: directivities and information."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from scipy.spatial import KDTree

from twin.core.directivity import decibels, directions_of, sources_of
from twin.core.geometry import unit_vectors
from twin.plots.figure import new_figure, spread

_PIXELS = 240
_RIM = np.sqrt(2)  # of the hemisphere in Lambert's projection
_VIEW = "frontal hemisphere as the head sees it, equal-area, lines every 30°"


def plot_directivity(directivity: xr.Dataset) -> Figure:
    sources = sources_of(directivity)
    chosen = spread(directivity.sizes["frequency"], 5)
    figure = new_figure(directivity, f"Directivity\n{_VIEW}", max(7, 1.4 + 2.1 * len(chosen)), 1 + 2.1 * len(sources))
    grid, directions = figure.subplots(len(sources), len(chosen), squeeze=False), directions_of(directivity)
    for row, (name, gain) in zip(grid, sources.items(), strict=True):
        levels = decibels(gain[chosen])
        top = levels.max() if name == "emitter" else decibels(directivity.ears.values[:, chosen]).max()
        colours = ScalarMappable(Normalize(top - 35, top), "viridis")
        for axes, level, frequency in zip(row, levels, directivity.frequency.values[chosen], strict=True):
            draw_map(axes, directions, level, colours)
            axes.set_title(f"{name}, {frequency / 1e3:.4g} kHz", fontsize="medium", parse_math=False)
        figure.colorbar(colours, ax=row, label="dB re point source", shrink=0.85, aspect=12)
    return figure


def plot_information(result: xr.Dataset) -> Figure:
    bits, ceiling = result.information, np.log2(result.sizes["direction"])
    mean = bits.mean("direction").values
    # The maps worth seeing lie between silence and saturation.
    first = int(np.argmax(mean >= 0.03 * mean.max()))
    chosen = first + spread(int(np.argmax(mean >= 0.99 * mean.max())) + 1 - first, 4)
    emitter = "a point source" if result.attrs["emitter"] == "omni" else "the head's emitter"
    figure = new_figure(result, f"Localization information with {emitter}\n{_VIEW}", 5.2 + 2.1 * len(chosen), 3.3)
    *maps, curve = figure.subplots(1, len(chosen) + 1, width_ratios=[1] * len(chosen) + [1.5])
    colours = ScalarMappable(Normalize(0, max(ceiling, 1)), "magma")
    for axes, index in zip(maps, chosen, strict=True):
        draw_map(axes, directions_of(result), bits.values[index], colours)
        axes.set_title(f"strength {bits.strength.values[index]:g} dB", fontsize="medium")
    figure.colorbar(colours, ax=maps, label="bits", shrink=0.8, aspect=12)
    curve.plot(bits.strength, mean, "o-", markersize=4, label="mean")
    curve.axhline(ceiling, color="grey", linestyle="--", label="ceiling")
    curve.axvline(result.attrs["noise_floor"], color="grey", linestyle=":", label="noise floor")
    curve.set(xlabel="reflector strength (dB)", ylabel="bits", ylim=(0, 1.06 * max(ceiling, 1)))
    curve.legend(loc="lower right", frameon=False)
    return figure


def draw_map(axes: Axes, directions: np.ndarray, values: np.ndarray, colours: ScalarMappable) -> None:
    """Each pixel takes its nearest direction's value, and stays blank where none is near."""
    across, up = np.meshgrid(*[np.linspace(-_RIM, _RIM, _PIXELS)] * 2)
    squared = across**2 + up**2
    stretch = np.sqrt(np.maximum(1 - squared / 4, 0))
    tree = KDTree(directions)
    gaps, nearest = tree.query(np.stack([1 - squared / 2, -across * stretch, up * stretch], axis=-1))
    reach = np.clip(1.5 * np.median(tree.query(directions, 2)[0][:, 1]), 0.03, 0.4)
    image = np.ma.masked_where((squared > _RIM**2) | (gaps > reach), values[nearest])
    axes.imshow(colours.to_rgba(image), origin="lower", extent=(-_RIM, _RIM, -_RIM, _RIM))
    along = np.linspace(-90, 90, 61)
    for fixed in range(-90, 91, 30):
        for x, y, z in (unit_vectors(*pair).T for pair in ((0 * along + fixed, along), (along, 0 * along + fixed))):
            axes.plot(-y * np.sqrt(2 / (1 + x)), z * np.sqrt(2 / (1 + x)), color="0.7", linewidth=0.4)
    for side, word in ((-1, "left"), (1, "right")):
        axes.text(side * _RIM, -_RIM, word, ha=word, va="bottom", color="0.4", fontsize="small")
    axes.set_axis_off()
