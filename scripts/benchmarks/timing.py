"""Wall-clock timing, shared by the benchmarks."""

import time
from collections.abc import Callable


def time_call(function: Callable[[], object]) -> float:
    """Call `function` once and return the elapsed seconds."""
    start = time.perf_counter()
    function()
    return time.perf_counter() - start
