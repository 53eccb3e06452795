"""How soon a command answers, beside what Python takes to import its libraries: python benchmarks/startup.py"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from measure import print_header, print_row

TWIN = str(Path(sys.executable).with_name("twin"))
COMMANDS = {
    "--help": "typer",
    "echo sphere -o ping.nc --force": "typer, numba, scipy.signal, trimesh, xarray, netCDF4, pydantic",
}


def seconds(*arguments: str) -> float:
    """The median of five runs, after one that fills the caches."""
    times = []
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(6):
            started = time.perf_counter()
            subprocess.run(arguments, cwd=folder, check=True, capture_output=True)
            times.append(time.perf_counter() - started)
    return median(times[1:])


if __name__ == "__main__":
    print_header("command", "whole process", "importing its libraries alone", "ratio")
    for command, libraries in COMMANDS.items():
        ours, theirs = seconds(TWIN, *command.split()), seconds(sys.executable, "-c", f"import {libraries}")
        print_row(f"`twin {command}`", f"{ours:.2f} s", f"{theirs:.2f} s", f"{ours / theirs:.1f}")
