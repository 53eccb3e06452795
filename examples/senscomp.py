"""A real transducer's aperture, from sweeps all round: python examples/senscomp.py SENSCOMP_FOLDER OUT_FOLDER

The data is by Gabriele Baroli; see docs/validation.md. One microphone was moved, so each angle is a channel, and no
channel has a gain of its own. The drive is not known, so the sweep on the axis is the call.
"""

import sys
from pathlib import Path

import numpy as np
import soundfile
from matplotlib.figure import Figure
from scipy import special

import twin

ANGLES = range(0, 100, 10)
BAND = [20e3, 65e3]


def main(data: Path, out: Path) -> twin.Sensor:
    turns = np.radians(ANGLES)
    sensor = {
        "sample_rate": 192_000,
        "call": {"kind": "file", "file": str(data / "0deg.wav"), "passband": BAND, "level": 90.0},
        "microphone": [
            {"name": f"{angle}deg", "position": [np.cos(turn), np.sin(turn), 0]}
            for angle, turn in zip(ANGLES, turns, strict=True)
        ],
    }
    out.mkdir(parents=True, exist_ok=True)
    sweeps = np.array([soundfile.read(data / f"{angle}deg.wav")[0] for angle in ANGLES])
    np.save(out / "sweeps.npy", np.pad(sweeps, ((0, 0), (960, 960))))  # room for the twin's 3 ms of travel
    (out / "empty.toml").write_text("object = []\n", encoding="utf-8")
    (out / "manifest.csv").write_text("file,scene\nsweeps.npy,empty.toml\n", encoding="utf-8")
    dataset = twin.import_(
        out / "manifest.csv", out / "sweeps.zarr", sensor=sensor, rate=192_000, align="start", force=True
    )
    fitted = twin.calibrate(dataset, out / "senscomp.toml", fit="aperture,response", force=True)

    grid = (figure := Figure((9, 3), layout="constrained")).subplots(1, 3, sharey=True)
    powers, fine = np.abs(np.fft.rfft(sweeps)) ** 2, np.linspace(0.01, 90, 300)
    for axes, kilohertz in zip(grid, (25, 40, 55), strict=True):
        measured = powers[:, 10 * kilohertz - 10 : 10 * kilohertz + 11].sum(axis=1)
        across = 2e3 * np.pi * kilohertz / 343 * fitted.emitter.directivity.piston * np.sin(np.radians(fine))
        axes.plot(ANGLES, 10 * np.log10(measured / measured[0]), "o", label="measured")
        axes.plot(fine, 20 * np.log10(np.abs(2 * special.j1(across) / across)), label="fitted piston")
        axes.set(title=f"{kilohertz} kHz", xlabel="angle (°)", ylim=(-45, 3))
    grid[0].set_ylabel("dB re the axis")
    grid[0].legend(frameon=False)
    figure.savefig(out / "senscomp.png", dpi=90)
    return fitted


if __name__ == "__main__":
    result = main(Path(sys.argv[1]), Path(sys.argv[2]))
    radius, error = result.emitter.directivity.piston, result.calibration.uncertainty["aperture"]
    print(f"radius {1e3 * radius:.2f} ± {1e3 * error:.2f} mm")
