"""The location of numba's compilation cache in the frozen application."""

import hashlib
from pathlib import Path

import numba
from numba.core.caching import UserWideCacheLocator

from stockmap.utils.filesystem import get_cache_directory


class KernelCacheLocator(UserWideCacheLocator):
    """Caches kernels in the user's cache directory, so the installation is never written to."""

    def get_cache_path(self) -> str:
        return str(get_cache_directory() / "compiled" / numba.__version__)

    def get_source_stamp(self) -> str:
        # In a frozen application numba stamps the cache with the executable. The GUI and console
        # executables would then invalidate each other's entries, and an upgrade that changes
        # neither executable would run stale kernels.
        return hashlib.sha256(Path(self._py_file).read_bytes()).hexdigest()
