"""`twin devices`: the audio devices that PortAudio offers."""

from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import Any

from twin.core.errors import InputError, MissingExtra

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


def find_device(name: str | int | None, kind: str) -> dict[str, Any]:
    """By its number or by words of its name, or else the default one. `kind` is input or output."""
    audio = portaudio()
    try:
        return audio.query_devices(int(name) if isinstance(name, str) and name.isdecimal() else name, kind)
    except (ValueError, audio.PortAudioError):
        wanted = f"no default {kind} device" if name is None else f"not exactly one {kind} device '{name}'"
        raise InputError(f"There is {wanted}; `twin devices` lists them, and --device takes a number.") from None


def require_rate(rate: int, device: dict[str, Any], kind: str, least: float) -> None:
    """`least` is the lowest rate that would hold the call."""
    check = getattr(portaudio(), f"check_{kind}_settings")
    if rate not in (rates := _rates(check, device, rate)):
        enough = [each for each in rates if each > least]
        remedy = (
            f"--rate {enough[-1]} covers the call, and converts the pings to the sensor's rate"
            if enough
            else "none of its rates covers the call"
        )
        raise InputError(f"The device '{device['name']}' cannot run at {rate} samples a second; {remedy}.")


def _rates(check: Callable[..., None], device: dict[str, Any], *more: int) -> list[int]:
    rates = []
    for rate in sorted({*_RATES, *more, round(device["default_samplerate"])}):
        with suppress(portaudio().PortAudioError):
            check(device["index"], channels=1, samplerate=rate)
            rates.append(rate)
    return rates
