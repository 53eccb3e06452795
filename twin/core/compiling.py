"""How our kernels are compiled, on first use and then from disk, and how they share the cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numba
from numba.core import event

from twin.core.progress import say

T = TypeVar("T")
_THREADS = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


def _can_cache() -> bool:
    """numba keeps kernels beside their source, or else in the user's cache; a container may allow neither."""
    try:
        return bool(numba.njit(cache=True)(_can_cache))
    except RuntimeError:
        return False


_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy"}
_CACHED = _can_cache()
compiled = numba.njit(cache=_CACHED, nogil=True, **_OPTIONS)
parallel = numba.njit(cache=_CACHED, nogil=True, parallel=True, **_OPTIONS)
inlined = numba.njit(inline="always", **_OPTIONS)


def side_by_side(jobs: Sequence[Callable[[], T]]) -> list[T]:
    """The results of `jobs`, in order. They run on as many threads as numba may use, since kernels release the GIL."""
    if min(_THREADS, len(jobs)) < 2:
        return [job() for job in jobs]
    with ThreadPoolExecutor(_THREADS) as pool:
        return list(pool.map(lambda job: job(), jobs))


class _Notice(event.Listener):
    """Explains the wait, which no estimate includes."""

    given = False

    def on_start(self, started: event.Event) -> None:
        if not self.given and str(started.data["dispatcher"].py_func.__module__).startswith("twin."):
            self.given = True
            say("Compiling kernels. This takes up to a minute, on first use only.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())
