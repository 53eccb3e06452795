"""Commands: the demo, starting files, and any result."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import twin
from twin.cli.options import Force, Json, Out, Seed, Workers, cores, without
from twin.cli.printing import show


def demo(
    out: Out = Path("demo-output"),
    scenes: Annotated[int, Option(help="Size of the dataset.")] = 1000,
    minutes: Annotated[float, Option(help="Training time.")] = 1.0,
    workers: Workers = None,
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Run the whole flow, small, on built-in inputs, and make a report of it."""
    show(twin.demo(out, scenes=scenes, minutes=minutes, workers=cores(workers), seed=seed, force=force), as_json)


def new(
    kind: Annotated[str, Argument(help="head, scene, sensor, recipe or study.")],
    out: Annotated[Path | None, Option("--out", "-o", help="Where to write it. [default: KIND.toml]")] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Write a commented starting file, which works as it is."""
    show({"output": str(twin.new(kind, out, force=force))}, as_json)


def report(
    results: Annotated[list[Path], Argument(help="Any results, SOFA files or sensor files.")],
    out: Out,
    title: Annotated[str, Option(help="Of the page.")] = "echotwin report",
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Make one page (.html) of results, with 3D views, sliders and their inputs. It works offline."""
    twin.report(results, out, title=title, force=force)
    show({"output": str(out)}, as_json)


def plot(
    result: Annotated[Path, Argument(help="Any result, a SOFA file or a sensor file.")],
    out: Out,
    freq: Annotated[str | None, Option(help="Of a directivity: up to five to draw, as in 40k,80k.")] = None,
    ping: Annotated[int | None, Option(help="The one to draw, counted from 0.")] = None,
    title: Annotated[str | None, Option(help='In place of its own; "" for none.')] = None,
    width: Annotated[float | None, Option(help="On paper, in mm, with text in 7 points.")] = None,
    dpi: Annotated[int, Option(help="Dots per inch.")] = 300,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Draw a result as a figure for a paper (.png, .svg or .pdf)."""
    twin.plot(**without(locals(), "as_json"))
    show({"output": str(out)}, as_json)


def export(
    result: Annotated[Path, Argument(help="A directivity (.nc or .sofa), or a recording.")],
    out: Out,
    convention: Annotated[str | None, Option(help="Of a .sofa output: hrtf, hrir or emitter. [default: hrtf]")] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Convert a directivity between .nc and .sofa, or a recording to .wav."""
    twin.export(result, out, convention=convention, force=force)
    show({"output": str(out)}, as_json)


COMMANDS = demo, new, report, plot, export
