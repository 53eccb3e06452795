"""`twin plot`: a picture of any result."""

from pathlib import Path

from matplotlib.figure import Figure

from twin.core import export, results
from twin.core.errors import InputError
from twin.core.output import check_output, whole_file
from twin.plots.comparison import plot_comparison
from twin.plots.cues import plot_cues
from twin.plots.dataset import plot_dataset
from twin.plots.hearing import plot_hearing
from twin.plots.information import plot_information, plot_posterior, plot_study
from twin.plots.maps import plot_directivity
from twin.plots.signals import plot_recording, plot_run
from twin.plots.strength import plot_strength
from twin.plots.voxels import plot_reconstruction
from twin.scenes import find_run

PICTURES = (".png", ".svg", ".pdf")
_PLOTS = {
    "cues": plot_cues,
    "directivity": plot_directivity,
    "information": plot_information,
    "posterior": plot_posterior,
    "study": plot_study,
    "hearing": plot_hearing,
    "strength": plot_strength,
    "recording": plot_recording,
    "dataset": plot_dataset,
    "comparison": plot_comparison,
    "run": plot_run,
    "reconstruction": plot_reconstruction,
}


def plot(result: results.Result, out: results.PathLike | None = None, *, force: bool = False) -> Figure:
    """Draw a result, its file or a SOFA file; `out` is a `.png`, `.svg` or `.pdf` file to write."""
    result = export.open(find_run(result) if isinstance(result, str | Path) else result)
    figure = _PLOTS[result.attrs["kind"]](result)
    if out is not None:
        save_figure(figure, Path(out), force=force)
    return figure


def check_picture(out: Path, force: bool) -> None:
    if out.suffix.lower() not in PICTURES:
        raise InputError(f"{out}: the name of a picture must end in .png, .svg or .pdf.")
    check_output(out, force)


def save_figure(figure: Figure, out: Path, *, force: bool) -> None:
    check_picture(out, force)
    with whole_file(out) as draft:
        figure.savefig(draft, dpi=110)
