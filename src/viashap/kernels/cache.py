"""Where compiled kernels are kept between processes.

Numba's own cache has two gaps. It is keyed on a kernel's own file, so after an upgrade it serves the old code of a
helper that lives in another file. And it reads only from a folder that it can write to, so a read-only image ignores
what its build compiled. Numba has no setting for either, so the classes here stand in for its own.
"""

import hashlib
import inspect
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Self

import numba
from numba.core import caching
from numba.misc.appdirs import AppDirs

_KERNELS = Path(__file__).parent


@cache
def _digest(folder: Path) -> str:
    """A short hash of all the Python sources in a folder."""
    digest = hashlib.sha256()
    for path in sorted(folder.glob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


@cache
def _cache_folder() -> Path | None:
    """The first of Numba's usual places that already holds this version's kernels, or that can be made to."""
    places = [_KERNELS / "__pycache__", Path(AppDirs(appname="numba", appauthor=False).user_cache_dir)]
    if chosen := numba.config.CACHE_DIR:  # type: ignore[attr-defined]
        places.insert(0, Path(chosen))
    for place in places:
        folder = place / f"viashap-{_digest(_KERNELS)}"
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK) or any(folder.iterdir()):
                return folder
    return None


class _Locator(caching._CacheLocator):
    def __init__(self, function: Callable[..., Any]) -> None:
        self._py_file = inspect.getfile(function)
        self._line = function.__code__.co_firstlineno

    @classmethod
    def from_function(cls, py_func: Callable[..., Any], py_file: str) -> Self:
        return cls(py_func)

    def get_cache_path(self) -> str:
        return str(_cache_folder())

    def get_source_stamp(self) -> str:
        """The folder's name covers this package. The stamp also covers a kernel that lives in another one."""
        return _digest(Path(self._py_file).parent)

    def get_disambiguator(self) -> str:
        return str(self._line)


class _Implementation(caching.CompileResultCacheImpl):
    _locator_classes: ClassVar[list[Any]] = [_Locator]  # type: ignore[misc]


class _Cache(caching.FunctionCache):
    _impl_class = _Implementation

    def save_overload(self, sig: Any, data: Any) -> None:
        # A read-only or full disk costs only the time to compile again.
        with suppress(OSError):
            super().save_overload(sig, data)


def keep_compiled(dispatcher: Any) -> None:
    """Make a Numba function store its compiled code, and find it again in later processes."""
    if _cache_folder() is not None and hasattr(dispatcher, "py_func"):
        dispatcher._cache = _Cache(dispatcher.py_func)
