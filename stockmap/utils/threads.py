"""Deterministic parallelism, and cooperative pausing of workers during painting.

Results do not depend on the core count. Worker loops pause while the map is painted, because GIL
contention makes painting several times as slow. Without a GUI, nothing pauses.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache, wraps
from typing import cast

from threadpoolctl import OpenBLASController, ThreadpoolController

_PAUSE_TIMEOUT_S = 0.05  # bounded, because the GUI thread may need a lock that the worker holds

_resume_event: threading.Event | None = None

MAX_WORKER_THREADS = 4  # more would mostly wait for the GIL
_WORKER_NAME_PREFIX = "stockmap worker"


@contextmanager
def pause_workers() -> Iterator[None]:
    """Pause cooperating worker threads within the context. Call only on the main thread."""
    global _resume_event
    _resume_event = resume_event = threading.Event()
    try:
        yield
    finally:
        _resume_event = None
        resume_event.set()


def share_between_threads[Factory: Callable[[], AbstractContextManager[None]]](
    create_context: Factory,
) -> Factory:
    """Make a context manager that overrides process-wide state safe for overlapping use.

    Args:
        create_context: Returns the context manager that applies and restores the override.

    Returns:
        A reference-counted replacement: the first caller in enters the wrapped context, and the
        last caller out exits it, possibly on another thread.
    """
    lock = threading.Lock()
    exit_stack = ExitStack()
    holder_count = 0

    @contextmanager
    @wraps(create_context)
    def hold_context() -> Iterator[None]:
        nonlocal holder_count
        with lock:
            if holder_count == 0:
                exit_stack.enter_context(create_context())
            holder_count += 1
        try:
            yield
        finally:
            with lock:
                holder_count -= 1
                if holder_count == 0:
                    exit_stack.close()

    return cast(Factory, hold_context)


def yield_to_gui[T](steps: Iterable[T]) -> Iterator[T]:
    """Yield `steps`. On a worker thread, wait for any repaint before each (50 ms timeout)."""
    is_worker = _is_worker_thread()
    for step in steps:
        if is_worker:
            _wait_for_resume()
        yield step


def make_pausable[T, Result](function: Callable[[T], Result]) -> Callable[[T], Result]:
    """Wrap `function` for a thread pool, to wait for any repaint before each call.

    On the main thread, return it unchanged, because the pool then works for the GUI.
    """

    def call_after_resume(item: T) -> Result:
        _wait_for_resume()
        return function(item)

    return call_after_resume if _is_worker_thread() else function


def _is_worker_thread() -> bool:
    return threading.current_thread() is not threading.main_thread()


def _wait_for_resume() -> None:
    if resume_event := _resume_event:
        resume_event.wait(_PAUSE_TIMEOUT_S)


def get_core_count() -> int:
    """Return the number of cores available to this process."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def create_thread_pool() -> ThreadPoolExecutor:
    """Create a pool with one thread more than there are cores, up to `MAX_WORKER_THREADS`.

    The extra thread lets three equal jobs on two cores finish together.
    """
    return ThreadPoolExecutor(min(get_core_count() + 1, MAX_WORKER_THREADS), _WORKER_NAME_PREFIX)


def split_evenly(row_count: int, slice_count: int) -> list[slice]:
    """Split `row_count` rows into about `slice_count` equal slices, to balance the load."""
    slice_length = -(-row_count // max(slice_count, 1)) or 1
    return [
        slice(start, start + slice_length) for start in range(0, max(row_count, 1), slice_length)
    ]


def parallel_map[T, Result](function: Callable[[T], Result], items: Iterable[T]) -> list[Result]:
    """Apply `function` to `items` in a thread pool and return the results in order.

    A call from a pool worker runs serially, because the other cores are already busy.
    """
    item_list = list(items)
    if len(item_list) < 2 or threading.current_thread().name.startswith(_WORKER_NAME_PREFIX):
        return list(map(function, yield_to_gui(item_list)))
    with create_thread_pool() as pool:
        return list(pool.map(make_pausable(function), item_list))


def submit_with_fallback[Result](
    function: Callable[[], Result], executor: Executor | None
) -> Callable[[], Result]:
    """Submit `function` to `executor` and return a callable that gets the result.

    The callable runs `function` inline if there is no executor or the job has not started.
    """
    future = executor.submit(function) if executor else None
    # On a busy machine the thread may not have started yet, and running inline is faster.
    return lambda: future.result() if future and not future.cancel() else function()


@share_between_threads
@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread, and restore the original limit on exit.

    BLAS rounds differently on different numbers of threads, and t-SNE amplifies a
    last-digit difference into a different layout.
    """
    # Not entered as a context, which threadpoolctl expects the same thread to leave.
    limiter = _get_threadpool_controller().limit(limits=1, user_api="blas")
    OpenBLASController.clear_controlling_thread()  # otherwise only this thread could change it
    try:
        yield
    finally:
        limiter.restore_original_limits()
        OpenBLASController.clear_controlling_thread()


@cache
def _get_threadpool_controller() -> ThreadpoolController:
    return ThreadpoolController()
