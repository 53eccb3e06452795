"""A dataset at a glance: a contact sheet, and its statistics."""

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure, SubFigure

from twin.plots.figure import legend, new_figure
from twin.plots.signals import compressed_levels

_ROWS, _COLUMNS = 3, 8
_MOST_COUNTED = 2048  # scenes, whose labels are read for the statistics


def plot_dataset(dataset: xr.Dataset) -> Figure:
    counted = dataset.isel(scene=slice(_MOST_COUNTED))
    title = f"{dataset.sizes['scene']:,} scenes: the first as the sensor sees them, over their compressed echoes"
    height = 2.4 * min(-(-dataset.sizes["scene"] // _COLUMNS), _ROWS)
    figure = new_figure(dataset, title, 14, height + 2.9)
    sheet, statistics = figure.subfigures(2, height_ratios=[height, 2.7], squeeze=False).flat
    _draw_sheet(sheet, dataset.isel(scene=slice(_ROWS * _COLUMNS), ping=0))
    _draw_statistics(statistics, counted)
    return figure


def _draw_sheet(figure: SubFigure, first: xr.Dataset) -> None:
    rows = -(-first.sizes["scene"] // _COLUMNS)
    grid, call = figure.subplots(2 * rows, _COLUMNS, height_ratios=[2.2, 1] * rows), first.call.values
    colours = ScalarMappable(Normalize(*first.x.values[[0, -1]]), colormaps["viridis_r"].with_extremes(bad="0.93"))
    levels = compressed_levels(first.pressure.values, call)[..., : first.sizes["time"] - len(call) + 1]
    lowest = np.median(levels) - 5
    for axes in grid.flat:
        axes.set_axis_off()
    for scene, (above, below) in enumerate(zip(grid[::2].flat, grid[1::2].flat, strict=True)):
        if scene < first.sizes["scene"]:
            above.imshow(colours.to_rgba(np.ma.masked_invalid(first.depth[scene].values.T[::-1, ::-1])))
            above.set_title(f"{scene}, {first.split[scene].item()}", fontsize="x-small", pad=2)
            below.plot(levels[scene, :4].T, linewidth=0.4)
            below.set_ylim(lowest, levels.max())
    span = 1e3 * first.time.values[[0, levels.shape[2] - 1]]
    figure.supxlabel(
        f"Echoes: {span[0]:.1f} to {span[1]:.1f} ms, by channel, over {np.ptp([levels.max(), lowest]):.0f} dB",
        fontsize="small",
    )
    figure.colorbar(colours, ax=grid, label="x of the surface (m)", shrink=0.6, aspect=30)


def _draw_statistics(figure: SubFigure, data: xr.Dataset) -> None:
    shapes, counts, filled, energies = figure.subplots(1, 4)
    figure.suptitle(f"Statistics of the first {data.sizes['scene']:,} scenes", fontsize="medium")
    for name, colour in (("drawn", "0.8"), ("kept", "C0")):
        if name in data:
            shapes.bar(data["shape"].values, data[name].sum("scene"), color=colour, label=name)
    shapes.set_ylabel("objects")
    shapes.margins(y=0.3)
    shapes.tick_params("x", labelrotation=35, labelsize="small")
    legend(shapes)
    counts.bar(*np.unique(data.kept.sum("shape"), return_counts=True))
    counts.set(xlabel="objects in a scene", ylabel="scenes")
    counts.locator_params(axis="x", integer=True)
    shares = (
        100
        * (len(data.x) - np.searchsorted(data.x, np.nan_to_num(data.depth, nan=np.inf))).mean(axis=(1, 2))
        / len(data.x)
    )
    filled.hist(shares, 30)
    filled.set_xlabel(f"voxels occupied (%)\nmean {shares.mean():.1f}")
    if "energy" not in data:
        energies.set_axis_off()
        return
    weakest = data.energy.values.min(axis=1)
    energies.hist(weakest[weakest > -200], 30)
    energies.set_xlabel("weakest channel\n(dB re the scene sphere)")
