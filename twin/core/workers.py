"""Spreading independent pieces of work over processes, with Dask."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

from dask.system import CPU_COUNT

CORES: int = CPU_COUNT
T = TypeVar("T")
R = TypeVar("R")


def map_in_order(function: Callable[[T], R], items: Iterable[T], workers: int) -> Iterator[R]:
    """The results of `function` on `items`, in order, with few of them in memory. One worker is this process."""
    if workers == 1:
        yield from map(function, items)
        return
    from distributed import Client, LocalCluster  # takes a second to import

    cluster = LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        dashboard_address=None,
        memory_limit=None,
        silence_logs=logging.CRITICAL,
    )
    with cluster, Client(cluster, set_as_default=False) as client:
        submitted = (client.submit(function, item, pure=False) for item in items)
        running = deque(islice(submitted, 3 * workers))
        while running:
            result = running.popleft().result()
            running.extend(islice(submitted, 1))
            yield result
