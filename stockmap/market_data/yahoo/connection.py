"""Lazy loading and configuration of yfinance, and translation of its errors to `YahooError`."""

import atexit
import logging
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from stockmap.market_data.errors import (
    AccessDeniedError,
    LocalSystemError,
    RateLimitError,
    UnreadableResponseError,
    YahooError,
)
from stockmap.model.messages.download_codes import DownloadCode
from stockmap.utils import error_log
from stockmap.utils.threads import share_between_threads

if TYPE_CHECKING:
    from stockmap.market_data.yahoo.session import RequestTrace, YahooSession


@dataclass(frozen=True)
class YahooConnection:
    """The process-wide objects that a request needs.

    Attributes:
        yfinance: The `yfinance` module.
        internals: The `stockmap.market_data.yahoo.internals` module.
        session: The HTTP session to pass to yfinance.
        cache_directory: The temporary directory for yfinance's SQLite files.
    """

    yfinance: Any
    internals: Any
    session: YahooSession
    cache_directory: str


@contextmanager
def open_connection() -> Iterator[YahooConnection]:
    """Yield the connection for a block of yfinance calls.

    Raises:
        YahooError: In place of any exception from the setup or the block.
    """
    trace = None
    try:
        with _override_yfinance_globals():
            connection = _create_connection()
            trace = connection.session.start_trace()
            yield connection
    except YahooError:
        raise
    except Exception as error:  # yfinance's parsers can raise anything on an unexpected response
        raise _translate_yfinance_error(error, trace) from error


def fetch_json(url: str, params: Mapping[str, str]) -> Any:
    """Return the parsed JSON response of a Yahoo endpoint that yfinance does not wrap."""
    with open_connection() as connection:
        return connection.internals.fetch_raw_json(connection.session, url, dict(params))


@share_between_threads
@contextmanager
def _override_yfinance_globals() -> Iterator[None]:
    """Make yfinance raise errors instead of printing them; restore the host's settings on exit."""
    connection = _create_connection()
    debug_config = connection.yfinance.config.debug
    host_hide_exceptions = debug_config.hide_exceptions
    logger = logging.getLogger("yfinance")
    null_handler = logging.NullHandler()
    debug_config.hide_exceptions = False
    logger.addHandler(null_handler)
    try:
        with connection.internals.isolate_singletons():
            yield
    finally:
        logger.removeHandler(null_handler)
        debug_config.hide_exceptions = host_hide_exceptions


@cache
def _create_connection() -> YahooConnection:
    import yfinance

    from stockmap.market_data.yahoo import internals
    from stockmap.market_data.yahoo.session import YahooSession

    try:
        session = YahooSession()
    except OSError as error:
        raise LocalSystemError(
            DownloadCode.CA_BUNDLE_UNREADABLE(file=str(error.filename))
        ) from error
    try:
        # yfinance's SQLite files become locked or corrupt when processes share them. They store
        # only a cookie here, so each process gets a temporary directory.
        cache_directory = tempfile.mkdtemp(prefix="stockmap-")
    except OSError as error:
        raise LocalSystemError(
            DownloadCode.TEMP_DIRECTORY_UNWRITABLE(cause=error.strerror or "")
        ) from error
    yfinance.set_tz_cache_location(cache_directory)
    # Exit handlers run in reverse order. Setting the location again closes the SQLite files, which
    # Windows cannot delete while they are open.
    atexit.register(shutil.rmtree, cache_directory, ignore_errors=True)
    atexit.register(yfinance.set_tz_cache_location, cache_directory)
    return YahooConnection(yfinance, internals, session, cache_directory)


def _translate_yfinance_error(error: Exception, trace: RequestTrace | None) -> YahooError:
    """Classify `error` by the HTTP trace, because yfinance's exceptions vary between releases."""
    status_code = trace.status_code if trace else None
    if trace and trace.is_access_denied:
        if trace.cookie_blocked:
            return AccessDeniedError(DownloadCode.COOKIE_BLOCKED(), DownloadCode.COOKIE_BLOCKED())
        reason = DownloadCode.UNAUTHORIZED() if status_code == 401 else DownloadCode.FORBIDDEN()
        return AccessDeniedError(reason, DownloadCode.REQUEST_REJECTED(status=status_code))
    if status_code == 429:
        return RateLimitError()
    error_log.log_error(error)
    if isinstance(error.__context__ or error, sqlite3.Error):  # yfinance's ORM wraps SQLite errors
        return LocalSystemError(DownloadCode.COOKIE_WRITE_FAILED(cause=str(error)))
    if status_code:
        return UnreadableResponseError()
    if isinstance(error, OSError):
        return LocalSystemError(DownloadCode.LOCAL_FAILURE(cause=error.strerror or str(error)))
    return LocalSystemError(DownloadCode.BROKEN_YFINANCE(error=type(error).__name__))
