"""A log of unexpected errors that is safe to paste into a public bug report.

The log uses an allowlist, because redaction misses unexpected data. It contains only module,
function and exception names and the program's source lines. It has no paths, and includes an
exception's message only if that is a string literal in the code.
"""

import faulthandler
import linecache
import os
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from traceback import print_exception, walk_tb
from typing import Any

from stockmap.utils.errors import InputError
from stockmap.utils.filesystem import describe_os_error, get_settings_directory
from stockmap.utils.formatting import join_sentences
from stockmap.utils.translation import tr

MAX_LOG_BYTES = 100_000  # per file: the current log and one rotated log
_MAX_FRAME_COUNT = 40  # innermost frames logged per exception
_MAX_CHAIN_LENGTH = 8  # exceptions logged per entry
_MAX_CRASH_LINE_COUNT = 200
_REPORTED_LIBRARIES = (
    "PySide6",
    "numpy",
    "scipy",
    "pandas",
    "pyarrow",
    "numba",
    "yfinance",
    "curl_cffi",
)
_CRASH_LINE_PATTERN = re.compile(
    r"^(Fatal Python error: [\w ]+|Windows fatal exception: [\w ]+|Current thread|Thread)"
    r'|^ +File "(?:.*[/\\])?(.*)", (line \d+ in .*)',
    re.MULTILINE,
)

_lock = threading.RLock()
_last_entry: tuple[Path, str] | None = None


def get_log_path() -> Path:
    """Return the path of the error log, which may not exist."""
    return get_settings_directory() / "error-log.txt"


def read_log() -> str:
    """Return the text of the log, or "" if it is missing or unreadable."""
    with suppress(OSError):
        return get_log_path().read_text("utf-8", "replace")
    return ""


def log_error(error: BaseException) -> str:
    """Log `error` and return the message to show to the user."""
    if sys.flags.dev_mode and sys.stderr:
        print_exception(error)
    message = tr(
        "Something went wrong ({error_type}), so the last step may be unfinished.",
        error_type=type(error).__name__,
    )
    try:
        _write_entry(
            "\nwhich followed from\n".join(map(_format_error, _collect_error_chain(error)))
        )
    except OSError as write_error:
        outcome = tr(
            "It could not be logged in {path}: {cause}.",
            path=get_log_path(),
            cause=describe_os_error(write_error),
        )
    else:
        outcome = tr(
            "Help > Error Log has details for a bug report, without your holdings: {path}",
            path=get_log_path(),
        )
    return join_sentences([message, outcome])


def describe_environment() -> str:
    """Return the versions of stockmap, the platform, Python and the loaded libraries."""
    import platform
    from importlib.metadata import distributions

    release = next(
        (distribution.version for distribution in distributions(name="stockmap")),
        "of unknown version",
    )
    install_type = "packaged" if getattr(sys, "frozen", False) else "installed"
    library_versions = {
        name: getattr(sys.modules.get(name), "__version__", None) for name in _REPORTED_LIBRARIES
    }
    return f"stockmap {release} ({install_type}) on {platform.platform()}\n" + ", ".join(
        f"{name} {version}"
        for name, version in ({"Python": platform.python_version()} | library_versions).items()
        if version
    )


def _print_to_stderr(message: str) -> None:
    if sys.stderr:
        print(f"stockmap: {message}", file=sys.stderr)


@contextmanager
def log_uncaught_errors(on_message: Callable[[str], object] = _print_to_stderr) -> Iterator[None]:
    """Log uncaught exceptions and native crashes while the context is active.

    An `InputError` is reported but not logged.

    Args:
        on_message: Receives the user-facing message, on the thread that raised the exception.

    Raises:
        SystemExit: If the body raises. Without stderr, the original exception propagates.
    """

    def handle_exception(_: object, error: BaseException, __: object = None) -> None:
        on_message(str(error) if isinstance(error, InputError) else log_error(error))

    def handle_thread_exception(hook_args: Any) -> None:
        if isinstance(hook_args.exc_value, Exception):
            handle_exception(None, hook_args.exc_value)

    original_hooks = sys.excepthook, threading.excepthook
    sys.excepthook, threading.excepthook = handle_exception, handle_thread_exception
    try:
        with _log_crashes():
            yield
    except Exception as error:
        handle_exception(None, error)
        if not sys.stderr:  # without a console, a packaged app shows the exception in a dialog
            raise
        raise SystemExit(1) from error
    finally:
        sys.excepthook, threading.excepthook = original_hooks


@contextmanager
def _log_crashes() -> Iterator[None]:
    """Enable faulthandler, and log the previous run's crash dump without its paths.

    A crashing process can only write a raw dump, so the next process filters it.
    """
    with ExitStack() as exit_stack:
        with suppress(OSError):
            if not faulthandler.is_enabled():
                get_settings_directory().mkdir(parents=True, exist_ok=True)
                dump = exit_stack.enter_context(
                    (get_settings_directory() / ".crash").open("a+b", 0)
                )
                dump.seek(0)
                if lines := _CRASH_LINE_PATTERN.findall(dump.read().decode("ascii", "replace")):
                    stacks = (
                        header or f"  {file}, {location}"
                        for header, file, location in lines[:_MAX_CRASH_LINE_COUNT]
                    )
                    _write_entry("\n".join(["An earlier run crashed.", *map(str.rstrip, stacks)]))
                    dump.truncate(0)
                faulthandler.enable(dump)
                # Windows also dumps exceptions that its native dialogs then handle.
                exit_stack.callback(dump.truncate, 0)
                exit_stack.callback(faulthandler.disable)
        yield


def _collect_error_chain(error: BaseException) -> list[BaseException]:
    """Return `error` with its causes, contexts and group members, breadth first."""
    chain = [error]
    for exception in chain:
        grouped = exception.exceptions if isinstance(exception, BaseExceptionGroup) else ()
        for cause in (exception.__cause__ or exception.__context__, *grouped):
            if cause is not None and cause not in chain and len(chain) < _MAX_CHAIN_LENGTH:
                chain.append(cause)
    return chain


def _format_error(error: BaseException) -> str:
    frames = list(walk_tb(error.__traceback__))[-_MAX_FRAME_COUNT:]
    lines = [f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins.")]
    if isinstance(error, OSError) and isinstance(error.errno, int):
        lines[0] += f": {os.strerror(error.errno)}"
    elif isinstance(error, ImportError) and error.name:
        lines[0] += f": {error.name}"
    elif frames and len(error.args) == 1:
        literals = (text for text in frames[-1][0].f_code.co_consts if isinstance(text, str))
        message = error.args[0]
        # A single word could be a ticker that also occurs as a literal.
        if isinstance(message, str) and " " in message and message in literals:
            lines[0] += f": {message}"
    for frame, line_number in frames:
        code = frame.f_code
        module = str(frame.f_globals.get("__name__"))
        lines.append(f"  {module}, line {line_number} in {code.co_qualname}")
        source = linecache.getline(code.co_filename, line_number or 0).strip()
        if source and module.startswith("stockmap."):  # a user's script may contain holdings
            lines.append(f"    {source[:120]}")
    return "\n".join(lines)


def _write_entry(text: str) -> None:
    global _last_entry
    with _lock:
        log_path = get_log_path()
        if _last_entry == (log_path, text) and log_path.exists():  # paint errors repeat every frame
            return
        log_path.parent.mkdir(parents=True, exist_ok=True)
        timestamp = time.strftime("%Y-%m-%d %H:%M:%S")
        entry = f"== {timestamp} ==\n{describe_environment()}\n\n{text}\n\n".encode()
        if log_path.exists() and log_path.stat().st_size + len(entry) > MAX_LOG_BYTES:
            log_path.replace(log_path.with_stem("error-log-older"))
        with log_path.open("ab") as file:
            file.write(entry)
        _last_entry = log_path, text
