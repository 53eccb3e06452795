"""The few figures of a result that a command prints."""

from typing import Any

import numpy as np
import xarray as xr

from twin.core.directivity import decibels
from twin.core.results import origin_of


def summarise(result: xr.Dataset) -> dict[str, Any]:
    kind, sizes = result.attrs["kind"], result.sizes
    figures: dict[str, Any] = {"kind": kind}
    match kind:
        case "directivity":
            figures |= {
                "sources": result.source.values.tolist(),
                "frequencies": sizes["frequency"],
                "directions": sizes["direction"],
                "largest_residual": float(result.residual.max()),
                "largest_power_imbalance_db": float(abs(result.power_balance).max()),
            }
        case "cues":
            beams = result[["directivity_index", "beam_width"]].median("frequency")
            figures["sources"] = result.source.values.tolist()
            figures["median_directivity_index_db"] = _known(beams.directivity_index)
            for plane in result.plane.values:
                figures[f"median_{plane}_width_deg"] = _known(beams.beam_width.sel(plane=plane))
        case "information":
            figures |= {
                "strength_db": result.strength.values.tolist(),
                "mean_bits": result.information.mean("direction").values.round(2).tolist(),
                "ceiling_bits": float(np.log2(sizes["direction"])),
            }
        case "recording":
            peaks = abs(result.pressure).max(["ping", "time"]).values.astype(float)
            figures |= {
                "channels": result.channel.values.tolist(),
                "pings": sizes["ping"],
                "seconds": sizes["time"] / result.attrs["sample_rate"],
                "peak_db_spl": decibels(peaks / 20e-6).round(1).tolist(),
            }
        case "dataset":
            splits, counts = np.unique(result.split.values.tolist(), return_counts=True)
            figures |= dict(zip(splits.tolist(), counts.tolist(), strict=True))
            figures["share_kept"] = sizes["scene"] / int(result.draws.sum())
        case "run":
            figures |= {"steps": int(result.step[-1]), "validation_f1": float(result.validation_f1.max())}
        case "reconstruction":
            occupied = (result.probability > result.attrs["threshold"]).mean(["x", "y", "z"])
            figures["share_occupied"] = occupied.values.tolist()
    return figures | origin_of(result)


def _known(values: xr.DataArray) -> list[float | None]:
    """JSON has no NaN."""
    return [None if np.isnan(value) else round(value, 1) for value in values.values.tolist()]
