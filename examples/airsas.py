"""Real echoes of a cut-out on a turntable, against their twin: python examples/airsas.py AIRSAS_FOLDER OUT_FOLDER

The data is by Reed, Blanford, Brown and Jayasuriya (arXiv:2204.10428); see docs/validation.md. The even angles give the
image and the calibration, and the odd ones test the twin.
"""

import sys
import tarfile
from pathlib import Path

import numpy as np
import tomli_w
import trimesh
from manifold3d import CrossSection
from matplotlib.figure import Figure
from scipy import ndimage, signal

import twin

AXIS = np.array([0.8485, 0.0, -0.2575])  # of the turntable, from the speaker
AIR, LATENCY = {"temperature": 21.6}, 62.329e-5  # as the data's own files give them
THICKNESS = 0.012  # m: not known
TABLE = {"shape": "box", "size": [4.0, 4.0, 0.05], "position": (AXIS - [0, 0, 0.0251]).tolist()}
ECHOES = {"after": 0.0045, "before": 0.0065, "solver": "fast"}
SENSOR = {
    "sample_rate": 100_000,
    "call": {"kind": "lfm", "start": 30e3, "stop": 10e3, "duration": 0.001, "ramp": 5e-5, "level": 80.0},
    "microphone": [
        {"name": "mic1", "position": [-0.013, 0, -0.038]},
        {"name": "mic2", "position": [-0.013, 0, -0.069]},
    ],
}


def image_of(scan, grid: np.ndarray) -> np.ndarray:
    """The even pings, projected back onto the turntable's plane; shape (x, y)."""
    matched = signal.hilbert(signal.fftconvolve(scan.pressure, scan.call.values[None, None, ::-1], "valid", axes=2))
    times, carrier = scan.time.values[: matched.shape[2]], 2j * np.pi * 20e3
    plane, image, transducers = grid[:, None] + 1j * grid, 0, twin.load_sensor(SENSOR).positions
    for angle in range(0, 360, 2):
        turned = plane * np.exp(1j * np.radians(angle + 90))
        points = AXIS + np.stack([turned.real, turned.imag, 0 * turned.real], axis=-1)
        out, *backs = (np.linalg.norm(points - each, axis=-1) for each in transducers)
        for back, pulses in zip(backs, matched[angle], strict=True):
            delays = (out + back) / twin.Medium(**AIR).speed + LATENCY
            image += np.interp(delays, times, pulses * np.exp(-carrier * times)) * np.exp(carrier * delays)
    return ndimage.gaussian_filter(np.abs(image), 1.5)


def outline_of(image: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """The brightest point on each side of every row, between the brightest row of each end."""
    middle, rows = len(grid) // 2, (image**2).sum(axis=0)
    span = slice(rows[:middle].argmax(), middle + rows[middle:].argmax() + 1)
    left, right = image[: middle - 8, span].argmax(axis=0), middle + 8 + image[middle + 8 :, span].argmax(axis=0)
    sides = [np.column_stack([ndimage.median_filter(grid[each], 7), grid[span]]) for each in (right, left)]
    return np.vstack([sides[0], sides[1][::-1]])


def main(data: Path, out: Path) -> dict[str, dict[str, float]]:
    with tarfile.open(data / "small_features_cutout_20k.tar.gz") as files:
        files.extractall(out, filter="data")
    # The room changed between the empty scene and this one, so what stays put over the even angles is the background.
    still = out / "small_features_cutout_20k/Flight-*[13579].csv"
    options = {"sensor": SENSOR, "background": still, "rate": 100_000, "align": "start", "force": True}
    scan = twin.import_(out / "small_features_cutout_20k/Flight-*.csv", out / "scan.nc", **options)

    image = image_of(scan, grid := np.linspace(-0.15, 0.15, 151))
    solid = CrossSection([outline := outline_of(image, grid)]).simplify(0.002).extrude(THICKNESS).to_mesh()
    trimesh.Trimesh(solid.vert_properties, solid.tri_verts).export(out / "cut-out.stl")
    axes = (figure := Figure((3.6, 4.6), layout="constrained")).subplots()
    axes.pcolormesh(grid, grid, image.T, cmap="magma")
    axes.fill(*outline.T, fill=False, edgecolor="cyan", linewidth=0.8)
    axes.set(xlim=(-0.09, 0.09), aspect="equal", xlabel="x (m)", ylabel="y (m)", title="Image and traced outline")
    figure.savefig(out / "airsas-image.png", dpi=90)

    def scene(angle: int, turn: int = 0) -> dict:
        pose = {"position": AXIS.tolist(), "rotation": [angle + 90, 0, 0], "turn": [turn, 0, 0]}
        cut_out = {"mesh": str(out.resolve() / "cut-out.stl"), "units": "m", "smooth": False, **pose}
        return {"medium": AIR, "object": [cut_out, TABLE]}

    for angle in (angles := range(0, 360, 10)):
        (out / f"{angle}.toml").write_text(tomli_w.dumps(scene(angle)), encoding="utf-8")
    rows = (f"small_features_cutout_20k/Flight-{angle + 1:06}.csv,{angle}.toml\n" for angle in angles)
    (out / "manifest.csv").write_text("file,scene\n" + "".join(rows), encoding="utf-8")
    known = twin.import_(out / "manifest.csv", out / "known.zarr", **options)
    fitted = twin.calibrate(
        known, out / "airsas.toml", fit="latency,gains,response,noise", after=ECHOES["after"], solver="fast", force=True
    )

    figures, unseen = {}, scan.isel(ping=slice(1, None, 2)).assign_attrs(origin="measured")
    for name, sensor in (
        ("as listed", SENSOR),
        ("with the listed latency", SENSOR | {"latency": LATENCY}),
        ("calibrated", fitted),
    ):
        result = twin.compare(unseen, scene(1, turn=2), out / "airsas.png", sensor=sensor, force=True, **ECHOES)
        ranges = abs(result.first_echo_delay) * twin.Medium(**AIR).speed / 2
        figures[name] = {
            "first echoes within 5 mm": float((ranges < 0.005).mean()),
            "within 5 mm of path": float((ranges < 0.0025).mean()),
            "median range error (mm)": float(1e3 * ranges.median()),
            "envelope correlation": float(result.envelope_correlation.median()),
            "level error (dB)": float(abs(result.level).median()),
        }
    return figures | {"fitted": {"latency (samples)": fitted.latency * 1e5}}


if __name__ == "__main__":
    for label, values in main(Path(sys.argv[1]), Path(sys.argv[2])).items():
        print(f"{label}: " + ", ".join(f"{name} {value:.3g}" for name, value in values.items()))
