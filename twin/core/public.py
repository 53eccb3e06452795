"""What every public function does with its arguments, as a script or a notebook has them."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import numpy as np

P = ParamSpec("P")
R = TypeVar("R")


def public(function: Callable[P, R]) -> Callable[P, R]:
    """NumPy's numbers become Python's, and `~` becomes the home folder, as it would in a shell."""

    @wraps(function)
    def with_plain_arguments(*args: Any, **kwargs: Any) -> R:
        return function(*map(_plain, args), **{name: _plain(value) for name, value in kwargs.items()})

    return with_plain_arguments


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, str | Path) and str(value).startswith(("~/", "~\\")):
        return Path(value).expanduser()
    if type(value) is dict:
        return {key: _plain(each) for key, each in value.items()}
    return type(value)(map(_plain, value)) if type(value) in (list, tuple) else value
