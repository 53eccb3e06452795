"""What long work tells its user, on standard error: the expected cost first, then progress."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
from rich.console import Console
from rich.filesize import decimal
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn, TimeRemainingColumn

from twin.core.errors import InputError

_LITTLE = 1e8  # bytes, which are taken to be free
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    console.print(message)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * int(count != 1)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def require_memory(work: str, memory: float, remedy: str) -> None:
    if memory > _LITTLE and memory > (free := _free_memory()):
        raise InputError(f"{work} needs about {decimal(int(memory))} of memory, and {decimal(free)} is free; {remedy}.")


def _free_memory() -> int:
    """Within a container's limit, and that of `ulimit -v`."""
    from distributed.system import MEMORY_LIMIT  # takes half a second to import

    process = psutil.Process()
    used, free = process.memory_info(), [psutil.virtual_memory().available]
    if hasattr(process, "rlimit") and (most := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        free.append(most - used.vms)
    return max(0, min(MEMORY_LIMIT - used.rss, *free))


def announce(work: str, *, seconds: float, memory: float, disk: float, out: str | Path | None, remedy: str) -> None:
    """State the expected cost of `work`, in seconds and bytes, and refuse it if it will not fit."""
    require_memory(work, memory, remedy)
    cost = f"about {duration(seconds)}, {decimal(int(memory))} of memory"
    if out is not None:
        free = shutil.disk_usage(next(path for path in Path(out).absolute().parents if path.exists())).free
        if disk > free:
            raise InputError(f"{work} needs about {decimal(int(disk))} of disk, and {decimal(free)} is free; {remedy}.")
        cost += f", {decimal(int(disk))} of disk"
    say(f"{work}: {cost}.")


@contextmanager
def progress(label: str, total: float, done: float = 0) -> Iterator[Callable[[float], None]]:
    """A function to call with each further amount done. Terminals get a bar, and logs a line at each tenth."""
    columns = TextColumn(label, markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    interactive = console.is_terminal or console.is_jupyter
    with Progress(*columns, TimeRemainingColumn(), console=console, disable=not interactive) as bar:
        bar.add_task(label, total=total, completed=int(done))
        (task,) = bar.tasks

        def advance(amount: float) -> None:
            tenths = task.percentage // 10
            bar.advance(task.id, amount)
            if not interactive and task.percentage // 10 > tenths and (task.elapsed or 0) > 2:
                say(f"{label}: {task.percentage:.0f} % after {duration(task.elapsed or 0)}")

        yield advance
