"""The command line. Each command is a thin call of the function of the same name in `twin`."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import twin
from twin.core.errors import InputError, TwinError

app = typer.Typer(
    help="A digital twin for bat-like sonar.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Out = Annotated[Path, Option("--out", "-o", help="Where to write the result.", show_default=False)]
Force = Annotated[bool, Option("--force", help="Replace an existing output.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Seed = Annotated[int, Option(help="Of every random step.")]
Workers = Annotated[int | None, Option(help="Processes. [default: one for each core]")]
Scheduler = Annotated[str | None, Option(help="Address of a Dask scheduler to use instead.")]
Edge = Annotated[float | None, Option(help="Remesh to this edge length, in m. [default: as the band needs]")]
EchoSolver = Annotated[str, Option(help="fast: asymptotic; bem: the wave equation; auto: by object and frequency.")]
Directivity = Annotated[Path, Argument(help="A result of `twin hrtf`, or a SOFA file.")]
Run = Annotated[Path, Argument(help="A folder made by `twin train`, or the built-in `bat-i`.")]
Minutes = Annotated[float | None, Option(help="Training time of a run. [default: 10, unless --steps is given]")]
Steps = Annotated[int | None, Option(help="Train for this many batches instead, repeatably.")]
Accelerator = Annotated[str, Option(help="For Lightning: auto, cpu, gpu, cuda or mps.")]
Dataset = Annotated[Path, Argument(help="A store made by `twin dataset`.")]
_LIST = "a value, a comma list or start:stop:step, as in 55k:150k:1k"

Hearer = Annotated[str, Argument(help="A result of `twin hrtf`, a SOFA file, or a sensor.")]
Band = Annotated[str | None, Option(help=f"Frequencies to use: {_LIST}. [default: all]")]
Emitter = Annotated[str, Option(help="own: the head's, where it has one; omni: a point source.")]
Prior = Annotated[str, Option(help="frontal, all, or a CSV of azimuth, elevation and weight.")]
Likelihood = Annotated[str, Option(help="Of values at the floor: censored, or paper for its Eq. 9.")]
Sigma = Annotated[float, Option(help="Spread of a reflector's filter, in dB.")]
SigmaF = Annotated[float, Option(help="Its correlation length, in Hz.")]
Gamma = Annotated[float, Option(help="Its correlation between ears.")]
White = Annotated[float, Option(help="Independent error on each level, in dB.")]
NoiseFloor = Annotated[float, Option(help="In dB, on the scale of the strength.")]
Timing = Annotated[float | None, Option(help="Also use arrival times, each good to this many seconds.")]
Config = Annotated[Path | None, Option(help="A TOML file of settings, which the other options override.")]

SensorName = Annotated[str, Argument(help="A sensor file, or a built-in name such as `bat-i`.")]
Device = Annotated[str | None, Option(help="Its number or name in `twin devices`. [default: the system's]")]
OutputDevice = Annotated[str | None, Option(help="If the call goes out of another; both need one clock.")]
DeviceRate = Annotated[int | None, Option(help="The device's, to convert from. [default: the sensor's]")]
Inputs = Annotated[str | None, Option(help="The input of each microphone, as in 3,4,1,2. [default: in order]")]
Output = Annotated[int, Option(help="The output of the emitter.")]
Loopback = Annotated[str | None, Option(help="An output wired to an input, as in 2,5, to time the call by.")]
Level = Annotated[float, Option(help="The call's peak in dB re full scale, up to -3.")]
Average = Annotated[int, Option(help="Each ping is the mean of so many.")]
Duration = Annotated[float | None, Option(help="Seconds to keep of each ping.")]
Pascals = Annotated[float | None, Option(help="The pressure that full scale stands for. [default: uncalibrated]")]


def _version(asked: bool) -> None:
    if asked:
        typer.echo(twin.__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, Option("--version", help="Print the version.", callback=_version)] = False,
) -> None:
    pass


@app.command()
def demo(
    out: Out = Path("demo-output"),
    scenes: Annotated[int, Option(help="Size of the dataset.")] = 1000,
    minutes: Annotated[float, Option(help="Training time.")] = 1.0,
    workers: Workers = None,
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Run the whole flow, small, on built-in inputs, and draw its results."""
    _show(twin.demo(out, scenes=scenes, minutes=minutes, workers=_cores(workers), seed=seed, force=force), as_json)


@app.command()
def inspect(
    head: Annotated[str, Argument(help="A head file, the built-in `bat`, or a mesh (.stl, .ply, .obj).")],
    out: Annotated[Path | None, Option("--out", "-o", help="A picture (.png), or a page to click (.html).")] = None,
    units: Annotated[str | None, Option(help="Of a bare mesh: m, cm, mm, um or in.")] = None,
    freq: Annotated[str | None, Option(help=f"Frequencies to give the cost of: {_LIST}.")] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Show a head's size, quality and patches, and what solving it would take."""
    _show(twin.inspect(head, out, units=units, freq=freq, force=force), as_json)


@app.command()
def hrtf(
    head: Annotated[str, Argument(help="A head file, or the built-in `bat`.")],
    freq: Annotated[str, Option(help=f"Frequencies in Hz: {_LIST}.")],
    out: Out,
    directions: Annotated[Path | None, Option(help="CSV of azimuth and elevation. [default: 4,704 all round]")] = None,
    distance: Annotated[float | None, Option(help="From the origin, in m. [default: the far field]")] = None,
    solver: Annotated[str, Option(help="auto or bem: ours; bempp: bempp-cl.")] = "auto",
    tolerance: Annotated[float, Option(help="Relative residual at which a solve ends.")] = 1e-3,
    edge: Edge = None,
    accelerator: Annotated[str, Option(help="cpu or cuda.")] = "cpu",
    workers: Annotated[int, Option(help="Processes that share the bands. One already uses every core.")] = 1,
    scheduler: Scheduler = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Solve how a head hears and emits; write a directivity (.nc or .sofa)."""
    options = {"directions": directions, "distance": distance, "solver": solver, "tolerance": tolerance}
    machines = {"accelerator": accelerator, "workers": workers, "scheduler": scheduler}
    _report(twin.hrtf(head, out, freq=freq, edge=edge, force=force, **options, **machines), out, as_json)


@app.command()
def cues(directivity: Directivity, out: Out, force: Force = False, as_json: Json = False) -> None:
    """Compute beam widths, directivity indices, level and time differences between the ears, and notches."""
    _report(twin.cues(directivity, out, force=force), out, as_json)


@app.command()
def info(
    directivity: Hearer,
    out: Out,
    freq: Band = None,
    strength: Annotated[str, Option(help=f"Reflector strengths in dB: {_LIST}.")] = "0:100:10",
    emitter: Emitter = "own",
    prior: Prior = "frontal",
    bands: Annotated[int | None, Option(help="Also give the share of each ear, and of this many bands.")] = None,
    standard_error: Annotated[float, Option(help="Of each direction's information, in bits.")] = 0.5,
    model: Likelihood = "censored",
    sigma: Sigma = 10.0,
    sigma_f: SigmaF = 2000.0,
    gamma: Gamma = 0.95,
    white: White = 1.0,
    noise_floor: NoiseFloor = 30.0,
    timing: Timing = None,
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Compute how many bits an echo tells about its direction."""
    options = _without(locals(), "as_json")
    _report(twin.info(**options), out, as_json)


@app.command()
def posterior(
    directivity: Hearer,
    out: Out,
    azimuth: Annotated[float, Option(help="Of the reflector, in degrees.")] = 0.0,
    elevation: Annotated[float, Option(help="Of the reflector, in degrees.")] = 0.0,
    strength: Annotated[float, Option(help="Of the reflector, in dB.")] = 40.0,
    freq: Band = None,
    emitter: Emitter = "own",
    prior: Prior = "frontal",
    model: Likelihood = "censored",
    sigma: Sigma = 10.0,
    sigma_f: SigmaF = 2000.0,
    gamma: Gamma = 0.95,
    white: White = 1.0,
    noise_floor: NoiseFloor = 30.0,
    timing: Timing = None,
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Draw one echo, and compute how likely each direction then is."""
    options = _without(locals(), "as_json")
    _report(twin.posterior(**options), out, as_json)


@app.command()
def study(
    study: Annotated[Path, Argument(help="A study file.")],
    out: Annotated[Path | None, Option("--out", "-o", help="A folder. [default: the file's name + -results]")] = None,
    cache: Annotated[Path | None, Option(help="Where solves are kept. [default: twin-cache, beside OUT]")] = None,
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Solve, analyse and compare variants of a head or a sensor; write a table and a figure."""
    out = out or Path(f"{study.stem}-results")
    _report(twin.study(study, out, cache=cache, seed=seed, force=force), out, as_json)


@app.command()
def hear(
    recording: Annotated[Path, Argument(help="A recording (.nc).")],
    out: Annotated[Path | None, Option("--out", "-o", help="The result (.nc), or its picture (.png).")] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Hear a recording as a bat would: a cochleagram, ranges and glint spacing. Prints those of the first ping."""
    _report(twin.hear(recording, out, force=force), out, as_json)


@app.command()
def echo(
    scene: Annotated[str, Argument(help="A scene file, or the built-in `sphere`.")],
    out: Out,
    freq: Annotated[str | None, Option(help=f"Also store the transfer function: {_LIST}.")] = None,
    sensor: Annotated[str | None, Option(help="A sensor in place of the scene's.")] = None,
    pings: Annotated[int | None, Option(help="Each with its own noise. [default: the scene's, or 1]")] = None,
    duration: Annotated[float | None, Option(help="Seconds to record. [default: all echoes, and 3 m]")] = None,
    solver: EchoSolver = "auto",
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Simulate a scene's echoes at each microphone; write a recording (.nc or .wav)."""
    options = _without(locals(), "as_json")
    _report(twin.echo(**options), out, as_json)


@app.command()
def strength(
    mesh: Annotated[Path, Argument(help="A mesh file (.stl, .ply, .obj).")],
    units: Annotated[str, Option(help="Of the mesh: m, cm, mm, um or in.")],
    freq: Annotated[str, Option(help=f"Frequencies in Hz: {_LIST}.")],
    out: Out,
    directions: Annotated[Path | None, Option(help="CSV of azimuth and elevation. [default: the horizon]")] = None,
    sound_speed: Annotated[float | None, Option(help="In m/s. [default: air at 20 °C]")] = None,
    solver: EchoSolver = "auto",
    smooth: Annotated[bool, Option("--smooth/--facets", help="What facets at under 25° stand for.")] = True,
    diffraction: Annotated[bool, Option(help="Of the fast engine's edges.")] = True,
    bounces: Annotated[int, Option(help="The most reflections in the fast engine.")] = 3,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Compute the backscatter of one object, with the sonar lying in each direction."""
    options = _without(locals(), "as_json")
    _report(twin.strength(**options), out, as_json)


@app.command()
def budget(
    sensor: SensorName,
    strength: Annotated[float, Option(help="Of the target, in dB re 1 m²; a large sphere has a²/4.")],
    distance: Annotated[float, Option(help="To the target, in m.")],
    azimuth: Annotated[float, Option(help="Of the target, in degrees.")] = 0.0,
    elevation: Annotated[float, Option(help="Of the target, in degrees.")] = 0.0,
    threshold: Annotated[float, Option(help="The ratio in dB, after a matched filter, that detects it.")] = 13.0,
    temperature: Annotated[float, Option(help="In °C.")] = 20.0,
    humidity: Annotated[float, Option(help="In %.")] = 50.0,
    as_json: Json = False,
) -> None:
    """Add up the sonar equation for a small target: its echo's level, its margin and its greatest range."""
    options = _without(locals(), "as_json")
    _show(twin.budget(**options), as_json)


@app.command()
def dataset(
    recipe: Annotated[str, Argument(help="A recipe file, or `echo-4ch` or `echo-4ch-varied`.")],
    n: Annotated[int, Option("-n", help="Scenes to keep.")],
    out: Out,
    sensor: Annotated[str | None, Option(help="A sensor in place of the recipe's.")] = None,
    pings: Annotated[int | None, Option(help="Pings for each scene. [default: the recipe's]")] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    solver: EchoSolver = "auto",
    seed: Seed = 0,
    append: Annotated[bool, Option("--append", help="Add the next N scenes to the existing output.")] = False,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Simulate random scenes with voxel labels; write a zarr store."""
    options = _without(locals(), "as_json") | {"workers": _cores(workers)}
    _report(twin.dataset(**options), out, as_json)


@app.command()
def train(
    dataset: Dataset,
    out: Out,
    model: Annotated[str | None, Option(help="beamnet, batg or sae. [default: beamnet]")] = None,
    config: Config = None,
    minutes: Minutes = None,
    steps: Steps = None,
    width: Annotated[
        int | None, Option(help="The network's size. [default: 64; for batg 4, and 64 in its paper]")
    ] = None,
    precision: Annotated[str | None, Option(help="32, bf16-mixed or 16-mixed. [default: 32]")] = None,
    accelerator: Accelerator = "auto",
    devices: Annotated[int, Option(help="GPUs, or processes on the CPU, that share each batch.")] = 1,
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Train a network that turns one ping into voxels; write a run folder."""
    options = _without(locals(), "as_json")
    _report(twin.train(**options), out, as_json)


@app.command()
def evaluate(
    run: Run,
    dataset: Dataset,
    out: Annotated[Path | None, Option("--out", "-o", help="Also write each scene's scores (.csv).")] = None,
    split: Annotated[str, Option(help="train, validation, test or all.")] = "test",
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Score a run, as means over scenes, beside the best constant prediction and a beamformer."""
    options = _without(locals(), "as_json")
    _show(twin.evaluate(**options), as_json)


@app.command()
def ablate(
    dataset: Dataset,
    out: Out,
    minutes: Minutes = None,
    steps: Steps = None,
    width: Annotated[int | None, Option(help="Of batg; 64 in its paper. [default: 4]")] = None,
    accelerator: Accelerator = "auto",
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Train and test batg, the variants that its paper compares, and beamnet, each at one budget; write a table."""
    options = _without(locals(), "as_json")
    table = twin.ablate(**options)
    typer.echo(json.dumps(table) if as_json else (out / "table.md").read_text(encoding="utf-8"))


@app.command()
def reconstruct(
    run: Run,
    recording: Annotated[Path, Argument(help="A recording (.nc) by the sensor that the run was trained for.")],
    out: Annotated[Path | None, Option("--out", "-o", help="Where to write the voxels (.nc).")] = None,
    ping: Annotated[int | None, Option(help="Only this one, counted from 0. [default: all]")] = None,
    mesh: Annotated[Path | None, Option(help="Also write the shape, in m (.stl, .ply, .obj).")] = None,
    picture: Annotated[Path | None, Option(help="Also draw it, in 3D and from three sides (.png, .svg, .pdf).")] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Turn each ping of a recording into the probability of each voxel."""
    options = _without(locals(), "as_json")
    _report(twin.reconstruct(**options), out, as_json)


@app.command()
def finetune(
    run: Run,
    dataset: Annotated[Path, Argument(help="Labelled pings of the rig, from `twin import` or `twin collect`.")],
    out: Out,
    config: Config = None,
    minutes: Annotated[float | None, Option(help="Training time, of each fold too.")] = None,
    steps: Annotated[
        int | None, Option(help="Batches; 0 only adopts the rig's sensor. [default: by the scenes]")
    ] = None,
    folds: Annotated[int, Option(help="Of the cross-validation, if there are under 30 test scenes; 0 skips it.")] = 4,
    accelerator: Accelerator = "auto",
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Adapt a run to a rig, and score it before and after on scenes held out; write a run folder."""
    options = _without(locals(), "as_json")
    _report(twin.finetune(**options), out, as_json)


@app.command()
def devices(as_json: Json = False) -> None:
    """List the audio devices, with their channels and rates."""
    found = twin.devices()
    by_number = {str(device["number"]): _as_text(_without(device, "number")) for device in found}
    _show({"devices": found} if as_json else by_number or {"devices": None}, as_json)


@app.command()
def capture(
    sensor: SensorName,
    out: Out,
    pings: Annotated[int, Option(help="To record.")] = 1,
    background: Annotated[Path | None, Option(help="A capture of the empty scene, to subtract.")] = None,
    device: Device = None,
    output_device: OutputDevice = None,
    rate: DeviceRate = None,
    inputs: Inputs = None,
    output: Output = 1,
    loopback: Loopback = None,
    level: Level = -20.0,
    average: Average = 1,
    duration: Duration = None,
    pascals: Pascals = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Play the sensor's call and record its echoes; write a recording. No physical device has been tried."""
    options = _without(locals(), "as_json")
    _report(twin.capture(**options), out, as_json)


@app.command()
def collect(
    recipe: Annotated[str, Argument(help="A recipe file, or `echo-4ch` or `calibration`.")],
    n: Annotated[int, Option("-n", help="Arrangements in all.")],
    out: Annotated[Path, Option("--out", "-o", help="A folder for the captures and their dataset.")],
    sensor: Annotated[str | None, Option(help="A sensor in place of the recipe's.")] = None,
    pings: Annotated[int | None, Option(help="Of each arrangement. [default: the recipe's]")] = None,
    device: Device = None,
    output_device: OutputDevice = None,
    rate: DeviceRate = None,
    inputs: Inputs = None,
    output: Output = 1,
    loopback: Loopback = None,
    level: Level = -20.0,
    average: Average = 1,
    duration: Duration = None,
    pascals: Pascals = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Show each arrangement to build, capture it, and make a labelled dataset. The same command goes on later."""
    options = _without(locals(), "as_json")
    _report(twin.collect(**options), out / "dataset.zarr", as_json)


@app.command("import")
def import_(
    files: Annotated[list[Path], Argument(help="WAV, FLAC, NPY, MAT or CSV files; or a manifest, for a .zarr output.")],
    sensor: Annotated[str, Option(help="A sensor file, or a built-in name such as `bat-i`.")],
    out: Out,
    channels: Annotated[str | None, Option(help="The file's channel for each microphone, as in 2,1,4,3.")] = None,
    rate: Annotated[float | None, Option(help="The true rate. [default: the file's, or else the sensor's]")] = None,
    expansion: Annotated[float | None, Option(help="The factor by which the file is slowed, such as 10.")] = None,
    align: Annotated[str, Option(help="direct: find each call; start: the file begins with one; auto.")] = "auto",
    interval: Annotated[float | None, Option(help="Seconds between calls, from the file's start on.")] = None,
    duration: Duration = None,
    background: Annotated[list[Path] | None, Option(help="Files of the empty scene, to subtract.")] = None,
    pascals: Pascals = None,
    variable: Annotated[str | None, Option(help="The array of a MAT file.")] = None,
    recipe: Annotated[str, Option(help="Gives a dataset its region.")] = "echo-4ch",
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Read sound files as a recording, or a manifest of labelled ones as a dataset."""
    options = _without(locals(), "as_json")
    _report(twin.import_(**options), out, as_json)


@app.command()
def calibrate(
    dataset: Annotated[Path, Argument(help="Pings of known scenes, from `twin import` or `twin collect`.")],
    out: Out,
    sensor: Annotated[str | None, Option(help="What is believed of the rig. [default: the dataset's sensor]")] = None,
    fit: Annotated[
        str | None, Option(help="Some of latency,speed,positions,gains,response,aperture,noise. [default: all]")
    ] = None,
    pose_error: Annotated[float, Option(help="Of each object's position, in m rms along each axis.")] = 0.001,
    after: Annotated[float, Option(help="Pass over echoes before this delay, in s.")] = 0.0,
    solver: EchoSolver = "auto",
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Fit the twin to a rig; write a sensor file (.toml) with uncertainties."""
    options = _without(locals(), "as_json")
    _report(twin.calibrate(**options), out, as_json)


@app.command()
def compare(
    a: Annotated[Path, Argument(help="A recording, or a labelled dataset.")],
    b: Annotated[str | None, Argument(help="Another recording, or the scene of the first.")] = None,
    out: Annotated[Path | None, Option("--out", "-o", help="Every ping's measures (.nc), or a picture (.png).")] = None,
    sensor: Annotated[str | None, Option(help="Hears the scene, in place of its own.")] = None,
    after: Annotated[
        float | None, Option(help="The first delay to compare, in s. [default: past the direct sound]")
    ] = None,
    before: Annotated[float | None, Option(help="The last delay to compare, in s.")] = None,
    solver: EchoSolver = "auto",
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Say how much later (s) and louder (dB) the echoes of A are than those of B, and how alike; medians over pings."""
    options = _without(locals(), "as_json")
    _report(twin.compare(**options), out, as_json)


@app.command()
def rig(
    source: Annotated[str, Argument(help="A scene to serve; or with -n and -o, a recipe to record.")] = "sphere",
    n: Annotated[int | None, Option("-n", help="Arrangements to record.")] = None,
    out: Annotated[Path | None, Option("--out", "-o", help="A folder for WAV files, scenes and a manifest.")] = None,
    pings: Annotated[int, Option(help="In each WAV file.")] = 1,
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Be a simulated rig that differs from the twin: the JACK device `twin-rig`, or a folder of its WAV files."""
    options = _without(locals(), "as_json")
    _show(twin.rig(**options), as_json)


@app.command()
def plot(result: Annotated[Path, Argument(help="Any result, or a SOFA file.")], out: Out, force: Force = False) -> None:
    """Draw a result (.png, .svg or .pdf)."""
    twin.plot(result, out, force=force)
    _show({"output": str(out)}, as_json=False)


@app.command()
def export(
    result: Annotated[Path, Argument(help="A directivity (.nc or .sofa), or a recording.")],
    out: Out,
    convention: Annotated[str | None, Option(help="Of a .sofa output: hrtf, hrir or emitter. [default: hrtf]")] = None,
    force: Force = False,
) -> None:
    """Convert a directivity between .nc and .sofa, or a recording to .wav."""
    twin.export(result, out, convention=convention, force=force)
    _show({"output": str(out)}, as_json=False)


def main() -> None:
    try:
        app()
    except (TwinError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)


def _cores(workers: int | None) -> int:
    from twin.core.workers import CORES

    return CORES if workers is None else workers


def _without(options: dict[str, Any], name: str) -> dict[str, Any]:
    return {key: value for key, value in options.items() if key != name}


def _report(result: Any, out: Path | None, as_json: bool) -> None:
    from twin.core.summary import summarise

    _show(({"output": str(out)} if out else {}) | summarise(result), as_json)


def _show(figures: dict[str, Any], as_json: bool) -> None:
    if as_json:
        typer.echo(json.dumps(figures))
        return
    width = max(map(len, figures))
    for name, value in figures.items():
        lines = [f"{key}: {_as_text(part)}" for key, part in value.items()] if isinstance(value, dict) else [value]
        typer.echo(f"{name:<{width}}  " + f"\n{'':<{width}}  ".join(map(_as_text, lines or [None])))


def _as_text(value: Any) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{key} {_as_text(part)}" for key, part in value.items())
    if isinstance(value, list):
        return ", ".join(map(_as_text, value)) or "none"
    if isinstance(value, float):
        return f"{value:.5g}" if abs(value) < 1e4 else f"{value:.0f}"
    return "none" if value is None else str(value)
