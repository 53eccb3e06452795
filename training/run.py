"""A run folder: trained weights, with all that is needed to use them."""

import copy
import pickle
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
import xarray as xr
from torch import Tensor

from twin.core.errors import InputError
from twin.core.output import PARTIAL
from twin.core.progress import say
from twin.core.public import public
from twin.core.recording import is_calibrated, sensor_of, with_channels
from twin.core.results import RUN_FILE, Result, inputs_of, open_as, write_netcdf
from twin.core.sensor import DirectivityFile, Sensor
from twin.scenes import find_run
from twin.training.models import Network, front_end_of, network_of
from twin.training.rig import Rig
from twin.training.settings import load_settings

WEIGHTS_FILE = "weights.pt"
_POSITION_TOLERANCE = 1e-3  # m
_TOLERANCE = 0.05  # of the call's waveform, and of the speed of sound
_VOXELS_AT_ONCE = 2**19  # so that the work stays in the cache


class Run:
    """`record` holds the training data's axes and sensor, the curves, the threshold and the constant prediction."""

    def __init__(self, record: xr.Dataset, weights: dict[str, Tensor]) -> None:
        self.record, self.rig, self.threshold = record, Rig.of(record), float(record.attrs["threshold"])
        self.settings = load_settings(inputs_of(record)["settings"])
        self._front_ends = lru_cache(4)(
            lambda sensor, speed: front_end_of(replace(self.rig, sensor=sensor, speed=speed), self.settings)
        )
        self.front_end = self._front_ends(self.rig.sensor, self.rig.speed)
        self.network: Network = network_of(self.rig, self.settings).eval()
        self.network.load_state_dict(weights)

    def save(self, folder: Path) -> None:
        torch.save(self.network.state_dict(), folder / WEIGHTS_FILE)
        write_netcdf(self.record, folder / RUN_FILE)

    @torch.inference_mode()
    def probability(self, pressure: np.ndarray) -> Tensor:
        """Of each voxel, for pings (batch, channel, time) that are cut as `adapted` cuts them."""
        heard = torch.tensor(self.front_end(pressure)).split(max(1, _VOXELS_AT_ONCE // self.rig.voxels**3))
        return torch.cat([self.network(some) for some in heard])

    def adapted(self, signals: xr.Dataset, name: str) -> tuple["Run", xr.Dataset]:
        """The run with the gains, responses and air of a recording or dataset, and that cut to what the run hears.

        It is refused if its sensor is another.
        """
        channels, wanted = signals.channel.values.tolist(), self.record.channel.values.tolist()
        if missing := [channel for channel in wanted if channel not in channels]:
            raise InputError(f"{name} does not fit the run: it lacks the channels {', '.join(missing)}.")
        signals = with_channels(signals, wanted)
        if difference := self._difference(signals):
            raise InputError(f"{name} does not fit the run: {difference}. `twin finetune` adapts a run to a rig.")
        theirs, ours = sensor_of(signals), self.rig.sensor
        if not is_calibrated(signals) and self.record.attrs.get("calibrated", 1):
            say(f"{name} is not in Pa, and the run reads size from level; import it with --pascals, or calibrate.")
        if _beams(theirs) != _beams(ours):
            say(f"{name} has other directivities than the run learned, which distorts its shapes; see `twin finetune`.")
        needed = self.record.time.values[[0, -1]] + theirs.latency - ours.latency
        first = round((needed[0] - float(signals.time[0])) * self.rig.rate)
        if first < 0 or first + self.rig.samples > signals.sizes["time"]:
            spans = ["{:.2f} to {:.2f} ms".format(*1e3 * ends) for ends in (signals.time.values[[0, -1]], needed)]
            raise InputError(f"{name} covers {spans[0]}, and the run needs {spans[1]}; record all of that time.")
        chain = ours if ours.calibration and not theirs.calibration else theirs
        sensor = ours.model_copy(update={"emitter": chain.emitter, "microphones": chain.microphones})
        run = copy.copy(self)
        run.front_end = self._front_ends(sensor, float(signals.attrs.get("sound_speed", self.rig.speed)))
        return run, signals.isel(time=slice(first, first + self.rig.samples))

    def require_region(self, dataset: xr.Dataset, name: str) -> None:
        if not all(dataset[a].shape == self.record[a].shape and np.allclose(dataset[a], self.record[a]) for a in "xyz"):
            raise InputError(
                f"{name} does not fit the run: its region or voxels differ; make it with the run's recipe."
            )

    def _difference(self, signals: xr.Dataset) -> str | None:
        if (rate := signals.attrs["sample_rate"]) != self.rig.rate:
            return f"it is sampled at {rate} Hz, and the run at {self.rig.rate} Hz"
        gaps = np.linalg.norm(sensor_of(signals).positions - self.rig.sensor.positions, axis=1)
        names = np.array(["the emitter", *signals.channel.values])
        if len(moved := names[gaps > _POSITION_TOLERANCE]):
            return f"these stand elsewhere on its sensor: {', '.join(moved)}"
        call, known = signals.call.values, self.rig.call
        if call.shape != known.shape or np.linalg.norm(call - known) > _TOLERANCE * np.linalg.norm(known):
            return "its call differs in sweep, duration or level"
        if abs((speed := signals.attrs.get("sound_speed", self.rig.speed)) / self.rig.speed - 1) > _TOLERANCE:
            return f"its sound travels at {speed:.0f} m/s, and the run's at {self.rig.speed:.0f} m/s"
        return None


def _beams(sensor: Sensor) -> list[Any]:
    """What each transducer's pattern is, but for the path of its file."""
    parts = (sensor.emitter, *sensor.microphones)
    forms = [
        (type(form), form.ear) if isinstance(form := part.directivity, DirectivityFile) else form for part in parts
    ]
    return [form if form == "omni" else (form, part.rotation) for form, part in zip(forms, parts, strict=True)]


@public
def load_run(run: Result | Run) -> Run:
    """From its folder, what `twin.train` returns, or the name of a built-in one. No code in the folder is run."""
    if isinstance(run, Run):
        return run
    if isinstance(run, xr.Dataset):
        if "source" not in open_as("run", run).encoding:
            raise InputError("This record of a run no longer knows where its weights are; give the run's folder.")
        run = Path(run.encoding["source"]).parent
    if not (folder := find_run(run)).exists() and not Path(f"{folder}{PARTIAL}").exists():
        raise InputError(f"'{run}' is neither a run's folder nor the built-in run bat-i.")
    record = open_as("run", folder)
    try:
        with torch.random.fork_rng(devices=[]):
            return Run(record, torch.load(folder / WEIGHTS_FILE, map_location="cpu", weights_only=True))
    except (OSError, EOFError, KeyError, RuntimeError, TypeError, pickle.UnpicklingError):
        raise InputError(
            f"{folder}: {WEIGHTS_FILE} is missing, damaged or of another network; give the whole run folder."
        ) from None
