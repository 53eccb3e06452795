"""A run folder: trained weights, with all that is needed to use them."""

import json
import pickle
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import xarray as xr
from torch import Tensor, nn

from twin.core.errors import InputError
from twin.core.results import RUN_FILE, PathLike, open_as, write_netcdf
from twin.training.batg import BatG
from twin.training.frontend import FrontEnd

WEIGHTS_FILE = "weights.pt"
_POSITION_TOLERANCE = 1e-3  # m


class Reconstructor(nn.Module):
    """Pressure (batch, channel, time) to the logit of each voxel."""

    def __init__(self, axes: xr.Dataset, width: int) -> None:
        super().__init__()
        self.front_end = FrontEnd(axes)
        self.network = BatG(axes.sizes["channel"], axes.sizes["x"], width)

    def forward(self, pressure: Tensor) -> Tensor:
        return self.network(*self.front_end(pressure))


@dataclass(frozen=True)
class Run:
    """`record` holds the training data's axes and sensor, the curves, the threshold and the constant prediction."""

    record: xr.Dataset
    model: Reconstructor

    @classmethod
    def load(cls, folder: PathLike) -> "Run":
        record = open_as("run", folder)
        model = Reconstructor(record, int(record.attrs["width"]))
        try:
            model.load_state_dict(torch.load(Path(folder) / WEIGHTS_FILE, map_location="cpu", weights_only=True))
        except (OSError, EOFError, RuntimeError, pickle.UnpicklingError):
            raise InputError(f"{folder}: {WEIGHTS_FILE} is missing or damaged; give the whole run folder.") from None
        return cls(record, model.eval())

    def save(self, folder: Path) -> None:
        torch.save(self.model.state_dict(), folder / WEIGHTS_FILE)
        write_netcdf(self.record, folder / RUN_FILE)

    @torch.inference_mode()
    def probability(self, pressure: np.ndarray) -> Tensor:
        """Of each voxel, for pings (batch, channel, time) that `fit` has prepared."""
        return self.model(torch.tensor(pressure, dtype=torch.float32)).sigmoid()

    def fit(self, signals: xr.Dataset, name: str) -> xr.Dataset:
        """A recording or dataset, cut to the run's channels and time span; refused if its sensor is another."""
        if difference := self._difference(signals):
            raise InputError(f"{name} does not fit the run: {difference}.")
        first = round(float(self.record.time[0] - signals.time[0]) * self.record.attrs["sample_rate"])
        if first < 0 or first + self.record.sizes["time"] > signals.sizes["time"]:
            spans = ["{:.2f} to {:.2f} ms".format(*1e3 * data.time.values[[0, -1]]) for data in (signals, self.record)]
            raise InputError(
                f"{name} covers {spans[0]}, and the run needs {spans[1]}; record with a longer --duration."
            )
        order = [signals.channel.values.tolist().index(channel) for channel in self.record.channel.values]
        return signals.isel(channel=order, time=slice(first, first + self.record.sizes["time"]))

    def _difference(self, signals: xr.Dataset) -> str | None:
        theirs, ours = _positions(signals), _positions(self.record)
        if missing := [name for name in ours if name not in theirs]:
            return f"it lacks the channels {', '.join(missing)}"
        if (rate := signals.attrs["sample_rate"]) != (trained := self.record.attrs["sample_rate"]):
            return f"it is sampled at {rate} Hz, and the run at {trained} Hz"
        if moved := [name for name in ours if np.linalg.norm(ours[name] - theirs[name]) > _POSITION_TOLERANCE]:
            return f"these stand elsewhere on its sensor: {', '.join(moved)}"
        call, known = signals.call.values, self.record.call.values
        if call.shape != known.shape or np.linalg.norm(call - known) > 0.05 * np.linalg.norm(known):
            return "its call differs in sweep, duration or level"
        return None


def _positions(signals: xr.Dataset) -> dict[str, np.ndarray]:
    sensor, channels = json.loads(signals.attrs["sensor"]), signals.channel.values.tolist()
    microphones = {
        part["name"]: np.array(part["position"]) for part in sensor["microphone"] if part["name"] in channels
    }
    return microphones | {"the emitter": np.array(sensor["emitter"]["position"])}
