"""What all pictures share."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure


def new_figure(result: xr.Dataset, title: str, width: float, height: float) -> Figure:
    """A titled figure, in inches, which says so if its data is simulated."""
    figure = Figure((width, height), layout="constrained")
    heading, *notes = title.split("\n")
    origin = f" ({result.attrs['origin']})" if "origin" in result.attrs else ""
    figure.suptitle("\n".join([heading + origin, *notes]), fontsize="medium")
    return figure


def spread(count: int, most: int) -> np.ndarray:
    """Up to `most` indices, evenly spread over `count`."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def legend(axes: Axes) -> None:
    """Its labels stay text, whatever users call their ears and variants."""
    for text in axes.legend(frameon=False, fontsize="small").get_texts():
        text.set_parse_math(False)
