"""`twin devices`: the audio devices that PortAudio offers."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from types import ModuleType
from typing import Any

from twin.core.errors import InputError, MissingExtra
from twin.core.progress import counted

_RATES = (48_000, 96_000, 192_000, 250_000, 384_000, 500_000, 750_000, 768_000)


def portaudio() -> ModuleType:
    try:
        import sounddevice
    except OSError as error:  # and not an ImportError, since only the library is missing
        raise MissingExtra(
            f"Devices need PortAudio ({error}). On Debian or Ubuntu: apt install libportaudio2"
        ) from None
    return sounddevice


def devices() -> list[dict[str, Any]]:
    """Each one's `number`, `name` and `api`, its `inputs` and `outputs`, and which of the usual `rates` it takes."""
    audio = portaudio()
    return [
        {
            "number": device["index"],
            "name": device["name"],
            "api": audio.query_hostapis(device["hostapi"])["name"],
            "inputs": device["max_input_channels"],
            "outputs": device["max_output_channels"],
            "rates": _rates(
                audio.check_input_settings if device["max_input_channels"] else audio.check_output_settings, device
            ),
        }
        for device in audio.query_devices()
    ]


def usable_device(name: str | int | None, kind: str, channels: Sequence[int], rate: int, top: float) -> dict[str, Any]:
    """By its number or by words of its name, or else the default one. `kind` is input or output.

    It is refused unless it has those `channels` and that `rate`. `top` is the call's highest frequency.
    """
    audio = portaudio()
    try:
        device = audio.query_devices(int(name) if isinstance(name, str) and name.isdecimal() else name, kind)
    except (ValueError, audio.PortAudioError):
        wanted = f"no default {kind} device" if name is None else f"not exactly one {kind} device '{name}'"
        raise InputError(f"There is {wanted}; `twin devices` lists them, and --device takes a number.") from None
    if max(channels) >= (most := device[f"max_{kind}_channels"]):
        raise InputError(f"'{device['name']}' has {counted(most, kind)}, and number {max(channels) + 1} is needed.")
    if rate not in (rates := _rates(getattr(audio, f"check_{kind}_settings"), device, rate)):
        remedy = "none of its rates covers the call"
        if max(rates, default=0) > 2 * top:
            remedy = f"--rate {max(rates)} covers the call, and converts the pings to the sensor's rate"
        raise InputError(f"'{device['name']}' cannot run at {rate} samples a second; {remedy}.")
    return device


def _rates(check: Callable[..., None], device: dict[str, Any], *more: int) -> list[int]:
    rates = []
    for rate in sorted({*_RATES, *more, round(device["default_samplerate"])}):
        with suppress(portaudio().PortAudioError):
            check(device["index"], channels=1, samplerate=rate)
            rates.append(rate)
    return rates
