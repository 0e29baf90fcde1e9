"""How kernels are compiled, and the threads that run them."""

import ctypes
import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache, cached_property
from numbers import Integral
from typing import Any

import joblib
import numba
from threadpoolctl import LibController, ThreadpoolController

from viashap.kernels.cache import keep_compiled
from viashap.notices import InputError

# Waking a thread costs about as much as this many multiply-adds.
_WORK_PER_THREAD = 2_000_000

_NO_WRAPPERS = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}  # Python never calls a helper

_budget: ContextVar[int | None] = ContextVar("threads", default=None)


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile on first use, without the GIL, and keep the code for later processes."""
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled = numba.njit(function, **options)
    keep_compiled(compiled)
    return compiled


def kernel_in_place(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that makes no array. It then counts no references, and compiles much sooner."""
    return kernel(function, _nrt=False)


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a helper into the kernels that call it."""
    return numba.njit(function, error_model="numpy", forceinline=True, _nrt=False, **_NO_WRAPPERS)  # type: ignore[call-overload]


def thread_count(n_jobs: int | None) -> int:
    """None follows torch where it is loaded, else `OMP_NUM_THREADS`, which joblib sets too; -1 is every core."""
    if n_jobs is not None:
        if not isinstance(n_jobs, Integral) or n_jobs == 0:
            raise InputError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}.", parameter="n_jobs")
        return joblib.effective_n_jobs(n_jobs)
    return _budget.get() or (torch.get_num_threads() if (torch := _loaded_torch()) else _allowed_threads())


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Limit torch in the calling thread alone; `torch.set_num_threads` would reach other threads too."""
    if not (torch := _loaded_torch()):
        yield
        return
    torch.get_num_threads()  # torch sets each thread's limit on first use, which would undo ours
    # Threadpoolctl's own `limit` takes a lock, which the child of a fork would wait on for ever if a thread held it.
    openmp_before = [(library, library.get_num_threads()) for library in _openmp()]
    mkl_before = _limit_mkl()(count)
    try:
        for library in _openmp():
            library.set_num_threads(count)
        yield
    finally:
        for library, threads in openmp_before:
            library.set_num_threads(threads)
        _limit_mkl()(mkl_before)


@contextmanager
def kernel_threads(n_jobs: int | None, may_use_torch: bool = True) -> Iterator[None]:
    """Give the cores to the kernels and one to torch.

    Torch's idle threads spin, and would take cores from ours. With one, results also do not depend on `n_jobs`.
    Work that cannot use torch says so, since limiting it takes a fifth of the time of explaining one row.
    """
    token = _budget.set(thread_count(n_jobs))
    try:
        with torch_threads(1) if may_use_torch else nullcontext():
            yield
    finally:
        _budget.reset(token)


def in_parallel(task: Callable[..., Any], count: int, *arguments: Any, work: float) -> None:
    """Call `task(start, stop, *arguments)` on slices of `range(count)`. `work` is about its multiply-adds."""
    threads = min(thread_count(None), count, int(work // _WORK_PER_THREAD))
    if threads <= 1:
        task(0, count, *arguments)
        return
    edges = [count * thread // threads for thread in range(threads + 1)]
    others = [_pool().submit(_alone, task, edges[t], edges[t + 1], *arguments) for t in range(1, threads)]
    token = _budget.set(1)
    try:
        task(0, edges[1], *arguments)
    finally:
        _budget.reset(token)
        wait(others)
    for other in others:
        other.result()


def _alone(task: Callable[..., Any], *arguments: Any) -> None:
    with kernel_threads(1):
        task(*arguments)


def _loaded_torch() -> Any:
    """An exact model scores without torch, so it is never imported here."""
    return torch if hasattr(torch := sys.modules.get("torch"), "get_num_threads") else None


@cache
def _allowed_threads() -> int:
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(limit)) if limit.isdecimal() else joblib.cpu_count()


@cache
def _limit_mkl() -> Callable[[int], int]:
    """Sets the calling thread's limit, and gives the last. Torch's MKL is built in, unseen by threadpoolctl."""
    return getattr(ctypes.CDLL(_loaded_torch()._C.__file__), "MKL_Set_Num_Threads_Local", lambda _: 0)


@cache
def _openmp() -> list[LibController]:
    return ThreadpoolController().select(user_api="openmp").lib_controllers


@cache
def _pool() -> ThreadPoolExecutor:
    # Numba's own `parallel=True` aborts under several callers or dies after a fork, depending on its layer.
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="viashap")


def _after_fork() -> None:
    # Neither our threads nor torch's exist in the child, and waiting for them would hang.
    _pool.cache_clear()
    if torch := _loaded_torch():
        torch.set_num_threads(1)
    # Before Python 3.12 each cached property has one lock for all objects, which such a thread may have held.
    for each in _cached_properties() if sys.version_info < (3, 12) else ():
        vars(each)["lock"] = threading.RLock()


def _cached_properties() -> list[cached_property]:
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("viashap.")]
    classes = {each for module in modules for each in vars(module).values() if isinstance(each, type)}
    return [each for kind in classes for each in vars(kind).values() if isinstance(each, cached_property)]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
