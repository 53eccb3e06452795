"""How our kernels are compiled: on first use, and then kept on disk."""

import numba
from numba.core import event

from twin.core.progress import say

compiled = numba.njit(cache=True, fastmath=True, error_model="numpy", nogil=True)
parallel = numba.njit(cache=True, fastmath=True, error_model="numpy", nogil=True, parallel=True)
inlined = numba.njit(inline="always", fastmath=True, error_model="numpy")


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
