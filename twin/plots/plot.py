"""`twin plot`: a picture of any result."""

from pathlib import Path

import xarray as xr
from matplotlib.figure import Figure

from twin.core import results
from twin.core.errors import InputError
from twin.core.output import check_output, whole_file
from twin.core.sofa import is_sofa, open_directivity
from twin.plots.maps import plot_directivity, plot_information
from twin.plots.signals import plot_recording, plot_run
from twin.plots.voxels import plot_dataset, plot_reconstruction

_PLOTS = {
    "directivity": plot_directivity,
    "information": plot_information,
    "recording": plot_recording,
    "dataset": plot_dataset,
    "run": plot_run,
    "reconstruction": plot_reconstruction,
}


def plot(result: results.Result, out: results.PathLike | None = None, *, force: bool = False) -> Figure:
    """Draw a result, its file or a SOFA file; `out` is a `.png`, `.svg` or `.pdf` file to write."""
    if not isinstance(result, xr.Dataset):
        result = open_directivity(result) if is_sofa(result) else results.open(result)
    figure = _PLOTS[result.attrs["kind"]](result)
    if out is not None:
        save_figure(figure, Path(out), force=force)
    return figure


def save_figure(figure: Figure, out: Path, *, force: bool) -> None:
    if out.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{out}: the name of a picture must end in .png, .svg or .pdf.")
    check_output(out, force)
    with whole_file(out) as draft:
        figure.savefig(draft, dpi=110)
