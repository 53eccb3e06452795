"""Pictures of labels and reconstructions."""

from collections.abc import Mapping

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from twin.plots.figure import new_figure, spread

_MOST_SHOWN = 6


def plot_reconstruction(result: xr.Dataset) -> Figure:
    probability = result.probability.isel(ping=spread(result.sizes["ping"], _MOST_SHOWN)).values
    return plot_shapes(result, {"reconstructed": probability > result.attrs["threshold"]}, "A shape from each ping")


def plot_shapes(axes_from: xr.Dataset, rows: Mapping[str, np.ndarray], title: str) -> Figure:
    """Each row's boolean voxels (scene, x, y, z): as the sensor sees them, then from above, coloured by depth."""
    x, y, z = (axes_from[axis].values for axis in "xyz")
    columns = len(next(iter(rows.values())))
    figure = new_figure(axes_from, title, 2.2 + 1.8 * columns, 1 + 3.6 * len(rows))
    grid = figure.subplots(2 * len(rows), columns, squeeze=False, sharex=True, sharey="row")
    views = (("from the sensor", "z", 0, x, z, "viridis_r"), ("from above", "x", 2, z[::-1], x, "cividis"))
    for block, (view, upward, along, depths, heights, colour_map) in zip(np.split(grid, 2), views, strict=True):
        colours = ScalarMappable(Normalize(depths.min(), depths.max()), colormaps[colour_map].with_extremes(bad="0.93"))
        for row, (name, scenes) in zip(block, rows.items(), strict=True):
            for axes, voxels in zip(row, scenes, strict=True):
                ordered = voxels if along == 0 else voxels[:, :, ::-1]
                depth = np.ma.masked_where(~ordered.any(along), depths[ordered.argmax(along)])
                axes.pcolormesh(y, heights, depth.T if along == 0 else depth, cmap=colours.cmap, norm=colours.norm)
                axes.set_aspect("equal")
            row[0].set_ylabel(f"{name}\n{view}\n{upward} (m)")
        figure.colorbar(
            colours, ax=block, label=f"{'xyz'[along]} of the surface (m)", shrink=0.9, aspect=10 * len(rows)
        )
    grid[0, 0].invert_xaxis()  # +y is to the sensor's left
    for axes in grid[-1]:
        axes.set_xlabel("y (m)")
    return figure
