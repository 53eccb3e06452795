"""`twin hear`: a recording as a bat would hear it."""

from pathlib import Path

import xarray as xr

from twin.core.errors import InputError
from twin.core.export import save
from twin.core.output import check_output
from twin.core.results import PathLike, Result
from twin.hearing.listen import listen
from twin.plots.plot import PICTURES, plot


def hear(recording: Result, out: PathLike | None = None, *, force: bool = False) -> xr.Dataset:
    """The `cochleagram` of each ping and channel, the `range` of each glint, and the `glint_spacing` to the next.

    `out` is a `.nc` file, or a picture (`.png`, `.svg`, `.pdf`).
    """
    if out is None:
        return listen(recording)
    if (suffix := Path(out).suffix.lower()) not in (".nc", *PICTURES):
        raise InputError(f"{out}: the name must end in .nc, or in {', '.join(PICTURES)} for a picture.")
    check_output(Path(out), force)
    result = listen(recording)
    (save if suffix == ".nc" else plot)(result, out, force=force)
    return result
