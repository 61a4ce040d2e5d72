"""Application directories, portable file names and atomic file writes."""

import os
import re
import shutil
import stat
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path

import platformdirs

from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr, tr_noop

_FORBIDDEN_CHARS_PATTERN = re.compile(r'[<>:"/\\|?*\x00-\x1f]')
_DEVICE_NAME_PATTERN = re.compile(
    r"(CON|PRN|AUX|NUL|(COM|LPT)[0-9¹²³]|CONIN\$|CONOUT\$) *(\.|$)", re.I
)
_RETRY_DELAYS_S = (0.01, 0.03, 0.1, 0.3, 0.5, 1.0)
_FILE_IN_USE_WINERRORS = (5, 32)  # ERROR_ACCESS_DENIED and ERROR_SHARING_VIOLATION
# Python reports these in English, whatever the system's language.
_COMMON_OS_ERRORS = (
    tr_noop("No such file or directory"),
    tr_noop("Permission denied"),
    tr_noop("Is a directory"),
    tr_noop("Not a directory"),
    tr_noop("No space left on device"),
    tr_noop("Read-only file system"),
    tr_noop("File name too long"),
)
_TEMP_FILE_PATTERN = re.compile(r"\.[0-9a-f]{32}\.part")
# A temporary file that is unmodified for this long belongs to a killed process.
_STALE_TEMP_FILE_AGE_S = 600
_MAX_STEM_BYTES = 150  # most file systems limit a name to 255 bytes


def get_cache_directory() -> Path:
    """Return the directory for data that can be downloaded or compiled again."""
    home_directory = os.environ.get("STOCKMAP_HOME")
    return (
        Path(home_directory, "cache")
        if home_directory
        else platformdirs.user_cache_path("stockmap", False)
    )


def get_settings_directory() -> Path:
    """Return the directory for preferences and autosaves."""
    home_directory = os.environ.get("STOCKMAP_HOME")
    return (
        Path(home_directory, "settings")
        if home_directory
        else platformdirs.user_data_path("stockmap", False)
    )


def make_safe_file_name(title: str, extension: str) -> str:
    """Return a file name based on `title` that is valid on every platform."""
    stem = (
        _FORBIDDEN_CHARS_PATTERN.sub("_", title)
        .encode(errors="ignore")[:_MAX_STEM_BYTES]
        .decode(errors="ignore")
    )
    return f"{'_' if _DEVICE_NAME_PATTERN.match(stem) else ''}{stem}.{extension}"


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` when the block exits without an error.

    Raises:
        InputError: If the file cannot be written. An existing file is left intact.
    """
    target = Path(os.path.realpath(path))  # replace a symlink's target, not the symlink
    temp_path = target.parent / f".{uuid.uuid4().hex}.part"
    _remove_stale_temp_files(target.parent, int(time.time() // _STALE_TEMP_FILE_AGE_S))
    try:
        require_replaceable(path)
        temp_path.touch()
        if target.is_file():
            shutil.copymode(target, temp_path)
        yield temp_path
        with _retry_on_permission_error(partial(temp_path.open, "r+b")) as temp_file:
            os.fsync(temp_file.fileno())
        _retry_on_permission_error(partial(temp_path.replace, target))
    except OSError as error:
        template = (
            tr_noop(
                "Could not write {path}: another program is using it. Close it in Excel, or "
                "whatever has it open, and try again."
            )
            if _is_file_in_use_error(error)
            else tr_noop("Could not write {path}: {cause}.")
        )
        raise InputError(tr(template, path=path, cause=describe_os_error(error))) from error
    finally:
        with suppress(OSError):
            temp_path.unlink()


def describe_os_error(error: OSError) -> str:
    """Return the operating system's description of `error`, translated if it is a common one."""
    description = error.strerror or str(error)
    return tr(description) if description in _COMMON_OS_ERRORS else description


def require_replaceable(path: Path) -> None:
    """Raise `InputError` if `path` is a device or a read-only file."""
    try:
        mode = path.stat().st_mode
    except OSError:  # the file is missing, or the write will report the cause
        mode = stat.S_IFREG | stat.S_IWUSR
    # Windows resolves a device name to a path such as \\.\COM3, even if the device is absent.
    if stat.S_ISCHR(mode) or os.path.abspath(path).startswith("\\\\.\\"):  # noqa: PTH100
        raise InputError(
            tr("Could not write {path}: that names a device. Choose another name.", path=path)
        )
    if not mode & stat.S_IWUSR:
        raise InputError(
            tr("Could not write {path}: it is read-only. Choose another name.", path=path)
        )


def _retry_on_permission_error[T](action: Callable[[], T]) -> T:
    """Retry `action` with backoff: on Windows, scanners and indexers briefly lock new files."""
    for delay_s in _RETRY_DELAYS_S:
        try:
            return action()
        except PermissionError:
            time.sleep(delay_s)
    return action()


def _is_file_in_use_error(error: OSError) -> bool:
    """Return whether a rename failed on Windows because either file is open."""
    return bool(error.filename2) and getattr(error, "winerror", None) in _FILE_IN_USE_WINERRORS


@lru_cache(100)
def _remove_stale_temp_files(directory: Path, period: int) -> None:
    """Delete abandoned temporary files in `directory`.

    `period` is only a cache key. It limits the scan rate, as the cache has thousands of files.
    """
    with suppress(OSError):
        for temp_path in directory.glob(".*.part"):
            if (
                _TEMP_FILE_PATTERN.fullmatch(temp_path.name)
                and time.time() - temp_path.stat().st_mtime > _STALE_TEMP_FILE_AGE_S
            ):
                temp_path.unlink()


def write_bytes_atomically(content: bytes, path: Path) -> None:
    """Write `content` to `path` with `atomic_write`."""
    with atomic_write(path) as temp_path:
        temp_path.write_bytes(content)
