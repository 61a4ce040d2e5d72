"""The entry point of the frozen executables, which prepares the process and runs the CLI."""

import ctypes
import io
import os
import sys

from stockmap.cli import main

ERROR_PREFIX = "stockmap: "
MB_ICONERROR = 0x10


class MessageBoxStream(io.TextIOBase):
    """A stderr replacement that shows stockmap's errors in a message box and discards the rest."""

    def write(self, text: str) -> int:
        if text.startswith(ERROR_PREFIX):
            message = text.removeprefix(ERROR_PREFIX)
            ctypes.windll.user32.MessageBoxW(None, message, "stockmap", MB_ICONERROR)
        return len(text)


if sys.platform == "win32" and sys.stderr is None:
    # The GUI executable has no console, so a start-up error would otherwise be invisible.
    sys.stdout = open(os.devnull, "w", encoding="utf-8")  # noqa: PTH123, SIM115
    sys.stderr = MessageBoxStream()
if sys.platform == "linux":
    # The dynamic loader has already read the path that PyInstaller set. Restoring the original
    # keeps child processes, such as a browser or an editor, from loading the bundled libraries.
    os.environ.pop("LD_LIBRARY_PATH", None)
    if "LD_LIBRARY_PATH_ORIG" in os.environ:
        os.environ["LD_LIBRARY_PATH"] = os.environ.pop("LD_LIBRARY_PATH_ORIG")
os.environ["NUMBA_CACHE_LOCATOR_CLASSES"] = "kernel_cache.KernelCacheLocator"

main()
