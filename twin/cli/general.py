"""Commands: the demo, and any result."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import twin
from twin.cli.options import Force, Json, Out, Seed, Workers, cores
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
    """Run the whole flow, small, on built-in inputs, and draw its results."""
    show(twin.demo(out, scenes=scenes, minutes=minutes, workers=cores(workers), seed=seed, force=force), as_json)


def plot(result: Annotated[Path, Argument(help="Any result, or a SOFA file.")], out: Out, force: Force = False) -> None:
    """Draw a result (.png, .svg or .pdf)."""
    twin.plot(result, out, force=force)
    show({"output": str(out)}, as_json=False)


def export(
    result: Annotated[Path, Argument(help="A directivity (.nc or .sofa), or a recording.")],
    out: Out,
    convention: Annotated[str | None, Option(help="Of a .sofa output: hrtf, hrir or emitter. [default: hrtf]")] = None,
    force: Force = False,
) -> None:
    """Convert a directivity between .nc and .sofa, or a recording to .wav."""
    twin.export(result, out, convention=convention, force=force)
    show({"output": str(out)}, as_json=False)


COMMANDS = demo, plot, export
