"""What the benchmarks share: timing a whole process, and printing a table."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Usage:
    seconds: float
    gigabytes: float


def run_twin(*arguments: object) -> Usage:
    """The wall time and the peak resident memory of one `twin` command, on Linux."""
    started = time.perf_counter()
    process = subprocess.Popen([Path(sys.executable).with_name("twin"), *map(str, arguments)], stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"twin {arguments[0]} failed.")
    return Usage(time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9)


def print_header(*titles: str) -> None:
    print_row(*titles)
    print("|" + "---|" * len(titles))


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
