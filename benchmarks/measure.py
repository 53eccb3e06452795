"""What the benchmarks share: timing a whole process, using every core, and printing a table."""

import os
import re
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import psutil


@dataclass(frozen=True)
class Usage:
    seconds: float
    gigabytes: float


def run_twin(*arguments: object) -> Usage:
    """The wall time and the peak resident memory of one `twin` command and its workers, on Linux."""
    started = time.perf_counter()
    process = subprocess.Popen([Path(sys.executable).with_name("twin"), *map(str, arguments)], stdout=sys.stderr)
    peaks, family = {}, psutil.Process(process.pid)
    while process.poll() is None:  # the figure that wait4 gives would include this process's own peak
        with suppress(OSError, psutil.Error):  # one may just have ended
            for member in (family, *family.children(recursive=True)):
                if peak := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{member.pid}/status").read_text()):
                    peaks[member.pid] = int(peak[1])
        time.sleep(0.2)
    if process.returncode:
        sys.exit(f"twin {arguments[0]} failed.")
    return Usage(time.perf_counter() - started, sum(peaks.values()) * 1024 / 1e9)


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The least."""
    return min(timeit.repeat(work, number=1, repeat=repeats))


def in_processes(work: Callable[..., Any], arguments: list[tuple[Any, ...]]) -> Iterator[Any]:
    """The results in order, from one process of one thread on each core."""
    os.environ.update(NUMBA_NUM_THREADS="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        yield from pool.map(work, *zip(*arguments, strict=True))


def print_header(*titles: str) -> None:
    print_row(*titles)
    print("|" + "---|" * len(titles))


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
