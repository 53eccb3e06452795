"""Real echoes of a pole at three distances, against their twin: python examples/pole.py POLE_FOLDER OUT_FOLDER

The data was published by Dieter Vanderelst; see docs/validation.md. Its units, its latency and the pole's width are not
known, so only the steps from one distance to the next can be compared.
"""

import sys
from pathlib import Path

import twin

RADIUS = 0.04  # m: assumed, and it hardly changes the steps
SENSOR = {
    "sample_rate": 300_000,
    "direct": False,
    "call": {"kind": "tone", "start": 40_500.0, "duration": 0.0005, "ramp": 0.0002, "level": 100.0},
    "microphone": [{"name": "only"}],
}


def compared(data: Path, out: Path, distance: float, sensor: dict) -> tuple[float, float]:
    """How much louder, in dB, and later, in s, the real echo is."""
    pings = twin.import_(data / f"pole-{distance}m.npy", sensor=SENSOR, rate=300_000).assign_attrs(origin="measured")
    pole = {"shape": "cylinder", "radius": RADIUS, "height": 2.0, "position": [distance + RADIUS, 0, 0]}
    options = {"sensor": sensor, "after": 0.0018, "before": 0.012, "force": True}
    twin.compare(pings.isel(ping=[0]), {"object": [pole]}, out / f"pole-{distance}.png", **options)
    result = twin.compare(pings, {"object": [pole]}, **options)
    return float(result.level.median()), float(result.delay.median())


def main(data: Path, out: Path) -> dict[float, tuple[float, float]]:
    """The twin's errors in level and range, with its gain and latency set at the nearest distance."""
    gain, latency = compared(data, out, 0.5, SENSOR)
    sensor = SENSOR | {"latency": latency, "microphone": [{"name": "only", "gain": gain}]}
    errors = {distance: compared(data, out, distance, sensor) for distance in (0.5, 0.75, 1)}
    return {distance: (level, delay * twin.Medium().speed / 2) for distance, (level, delay) in errors.items()}


if __name__ == "__main__":
    for metres, (decibels, error) in main(Path(sys.argv[1]), Path(sys.argv[2])).items():
        print(f"{metres} m: the step differs by {decibels:+.2f} dB and {1e3 * error:+.0f} mm")
