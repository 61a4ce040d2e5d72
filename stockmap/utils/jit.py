"""Numba compilation settings for numerical kernels."""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np

# A plain 0 or 1 would widen a kernel's arithmetic to float64, and halve its speed.
ZERO = np.float32(0)
ONE = np.float32(1)


def compile_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` on first use, to run without the GIL.

    A kernel may call only kernels in the same file: numba's cache misses changes in other files.
    """
    # Without fastmath and NumPy's division rules, LLVM cannot vectorise the sums.
    options: dict[str, Any] = {"nogil": True, "fastmath": True, "error_model": "numpy"}
    try:
        # numba caches beside the source or, where that is read-only, in the user's cache directory.
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # neither is writable
        return cast(Function, numba.njit(**options)(function))
