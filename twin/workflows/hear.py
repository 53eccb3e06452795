"""`twin hear`: a recording as a bat would hear it."""

import xarray as xr

from twin.core.public import public
from twin.core.results import PathLike, Result
from twin.hearing.listen import listen
from twin.plots.plot import check_result_or_picture, save_or_plot


@public
def hear(recording: Result, out: PathLike | None = None, *, force: bool = False) -> xr.Dataset:
    """The `cochleagram` of each ping and channel, the `range` of each glint, and the `glint_spacing` to the next.

    `out` is a `.nc` file, or a picture (`.png`, `.svg`, `.pdf`).
    """
    check_result_or_picture(out, force)
    return save_or_plot(listen(recording), out, force)
