"""Spreading independent pieces of work over processes, with Dask."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, TypeVar
from unittest.mock import patch

import dask
from dask.system import CPU_COUNT

CORES: int = CPU_COUNT
T = TypeVar("T")
R = TypeVar("R")


def map_in_order(function: Callable[[T], R], items: Iterable[T], workers: int) -> Iterator[R]:
    """The results of `function` on `items`, in order, with few of them in memory. One worker is this process."""
    if workers == 1:
        yield from map(function, items)
        return
    with _local_client(workers) as client:
        submitted = (client.submit(function, item, pure=False) for item in items)
        running = deque(islice(submitted, 3 * workers))
        while running:
            result = running.popleft().result()
            running.extend(islice(submitted, 1))
            yield result


@contextmanager
def _local_client(workers: int) -> Iterator[Any]:
    from distributed import Client, LocalCluster  # takes a second to import

    # Dask's own setting makes glibc return every freed array to the system, which doubles the time of a scene.
    keep_memory = {"MALLOC_TRIM_THRESHOLD_": 2**28, "MALLOC_MMAP_THRESHOLD_": 2**25}
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), max(1, CORES // workers))
    # Dask passes these on by writing them into our own environment, which is put back afterwards.
    with (
        patch.dict(os.environ),
        dask.config.set({"distributed.nanny.pre-spawn-environ": keep_memory | threads}),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            dashboard_address=None,
            memory_limit=None,
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client
