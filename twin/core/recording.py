"""A recording: pressure at each microphone, simulated or measured."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import xarray as xr

from twin.core.results import provenance, variable
from twin.core.sensor import Sensor


def signal_axes(sensor: Sensor, first_sample: int, samples: int, **more: xr.Variable) -> xr.Dataset:
    """What recordings, datasets and runs share: `channel`, `time`, the `call`, and the sensor as JSON."""
    call, rate = sensor.call.waveform(sensor.sample_rate), sensor.sample_rate
    return xr.Dataset(
        {"call": variable("call_time", call.astype(np.float32), "Pa"), **more},
        coords={
            "channel": variable("channel", np.array(sensor.channels, object)),
            "time": variable("time", (first_sample + np.arange(samples)) / rate, "s"),
            "call_time": variable("call_time", np.arange(len(call)) / rate, "s"),
        },
        attrs={"sample_rate": rate, "band": list(sensor.call.band), "sensor": sensor.model_dump_json()},
    )


def sensor_of(signals: xr.Dataset) -> Sensor:
    """That of a recording, a dataset or a run, with the microphones of its channels. Its files need not exist here."""
    sensor = Sensor.model_validate(json.loads(signals.attrs["sensor"]), context={"folder": None})
    used = (sensor.microphones[sensor.channels.index(name)] for name in signals.channel.values.tolist())
    return sensor.model_copy(update={"microphones": tuple(used)})


def make_recording(
    pressure: np.ndarray, sensor: Sensor, inputs: Mapping[str, Any], seed: int, direct: np.ndarray | None = None
) -> xr.Dataset:
    """A recording of `pressure` (ping, channel, time) in Pa, from the call on; `direct` is part of it."""
    signals = {"pressure": variable(("ping", "channel", "time"), np.asarray(pressure, np.float32), "Pa")}
    if direct is not None:
        signals["direct"] = variable(("channel", "time"), direct, "Pa")
    recording = signal_axes(sensor, 0, pressure.shape[-1], **signals)
    recording.attrs.update(provenance("recording", inputs, seed))
    return recording


def without_direct(recording: xr.Dataset) -> xr.DataArray:
    """The pressure, less the direct sound where that is known."""
    return recording.pressure - recording.direct if "direct" in recording else recording.pressure


def write_wav(recording: xr.Dataset, path: Path) -> None:
    """The pings one after another, as 32-bit floats in the recording's units."""
    frames = recording.pressure.transpose("ping", "time", "channel").values.reshape(-1, recording.sizes["channel"])
    soundfile.write(path, frames, int(recording.attrs["sample_rate"]), subtype="FLOAT")
