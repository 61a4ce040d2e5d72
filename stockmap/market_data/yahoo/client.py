"""Request throttling, retries with backoff, and fail-fast error handling for Yahoo.

Yahoo limits requests by IP address, so all jobs and threads in the process share one throttle.
"""

import math
import statistics
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress

from stockmap.market_data.cache import PriceRecord
from stockmap.market_data.errors import (
    BadResponseError,
    CancelledError,
    OfflineError,
    RateLimitError,
    SymbolError,
    YahooError,
)
from stockmap.market_data.yahoo import endpoints
from stockmap.model.messages.download_codes import DownloadCode
from stockmap.model.progress import Progress
from stockmap.utils.translation import tr, tr_noop

# Yields progress during a backoff, then returns the response or raises a `YahooError`.
type RequestGenerator[T] = Generator[Progress, None, T]

REQUEST_INTERVAL_S = 0.5
BACKOFF_DELAYS_S: tuple[float, ...] = (30, 60, 120, 240)  # after successive rate limit responses
RETRY_DELAY_S = 2.0  # before the single retry after a network error or a bad response

_PROGRESS_INTERVAL_S = 0.5  # between progress updates during a backoff
_POLL_INTERVAL_S = 0.002  # while another thread is at the head of the queue
_ETA_WINDOW_SIZE = 25
_HEALTH_CHECK_SYMBOL = "^GSPC"

_rate_limit_lock = threading.Lock()
_next_request_time = 0.0  # on the `time.monotonic` clock
_request_queue: list[object] = []  # FIFO, so that a long download cannot starve a short one


def delay_requests(seconds: float) -> None:
    """Block the requests of all jobs for at least `seconds` from now."""
    global _next_request_time
    with _rate_limit_lock:
        _next_request_time = max(_next_request_time, time.monotonic() + seconds)


def wait_for_request_slot(cancel: threading.Event) -> Iterator[float]:
    """Block until the caller may send one request. Safe to call from any thread.

    Yields:
        The remaining seconds, periodically, during a backoff. Shorter waits yield nothing.

    Raises:
        CancelledError: If `cancel` is set before a slot is acquired.
    """
    while not cancel.is_set():
        seconds_left = _next_request_time - time.monotonic()
        if _is_backoff(seconds_left):
            yield seconds_left
            cancel.wait(min(seconds_left, _PROGRESS_INTERVAL_S))
        elif _try_acquire_slot(cancel):
            return
    raise CancelledError


def _is_backoff(seconds_left: float) -> bool:
    """Return whether a wait is longer than normal throttling or a retry can cause."""
    return seconds_left > max(REQUEST_INTERVAL_S, RETRY_DELAY_S)


def _try_acquire_slot(cancel: threading.Event) -> bool:
    """Queue for the next slot. Return False if `cancel` is set or a backoff starts first."""
    global _next_request_time
    ticket = object()
    _request_queue.append(ticket)
    try:
        while not cancel.is_set():
            with _rate_limit_lock:
                seconds_left = _next_request_time - time.monotonic()
                if seconds_left <= 0 and _request_queue[0] is ticket:
                    _next_request_time = time.monotonic() + REQUEST_INTERVAL_S
                    return True
            if _is_backoff(seconds_left):
                break
            if seconds_left > 0:
                cancel.wait(min(seconds_left, _PROGRESS_INTERVAL_S))
            else:
                cancel.wait(_POLL_INTERVAL_S)
        return False
    finally:
        _request_queue.remove(ticket)


class EtaEstimator:
    """Estimates remaining time from the median of recent step durations, ignoring rare backoffs."""

    def __init__(self) -> None:
        self._step_durations = deque([REQUEST_INTERVAL_S], maxlen=_ETA_WINDOW_SIZE)
        self._last_sample: tuple[float, int] | None = None

    def estimate_seconds_left(self, steps_left: int) -> float:
        """Record the progress since the last call, and return the time for `steps_left` steps."""
        now = time.monotonic()
        if self._last_sample:
            last_time, last_steps_left = self._last_sample
            if step_count := last_steps_left - steps_left:
                self._step_durations.append((now - last_time) / step_count)
        self._last_sample = now, steps_left
        return statistics.median(self._step_durations) * steps_left


class YahooClient:
    """Sends the requests of one job, and fails fast after an error that affects all requests.

    Attributes:
        cancel_event: Cancels the waiting and later requests when set.
        fatal_error: Once set, every request raises it without being sent. In offline mode it is
            set from the start.
        retry_on_rate_limit: Whether to back off and retry after a rate limit response.
        has_response: Whether Yahoo has accepted any request of this job.
    """

    def __init__(self, offline: bool, cancel: threading.Event | None) -> None:
        self.cancel_event = cancel or threading.Event()
        self.fatal_error: YahooError | None = None
        if offline:
            self.fatal_error = OfflineError(DownloadCode.WORKING_OFFLINE())
        self.retry_on_rate_limit = True
        self.has_response = False

    def fetch_chart(self, symbol: str) -> RequestGenerator[PriceRecord]:
        """Fetch the price record of `symbol` through `send_request`."""
        return self.send_request(lambda: endpoints.fetch_chart(symbol))

    def send_request[T](self, request: Callable[[], T]) -> RequestGenerator[T]:
        """Call `request` with throttling and retries, and return its result.

        Yields:
            Progress updates during a backoff.

        Raises:
            SymbolError: If only this request failed.
            YahooError: If later requests would fail too. The error is stored in `fatal_error`.
        """
        if self.fatal_error:
            raise self.fatal_error.with_traceback(None)
        try:
            try:
                return (yield from self._send_with_retry(request))
            except BadResponseError as error:
                yield from self._check_service_health()
                raise SymbolError(error.symbol_reason) from error
        except SymbolError:
            raise
        except YahooError as error:
            self.fatal_error = error
            raise

    def _check_service_health(self) -> RequestGenerator[None]:
        """Raise if a reference request fails too, to distinguish an outage from one bad symbol."""
        with suppress(SymbolError):
            yield from self._send_with_backoff(lambda: endpoints.fetch_chart(_HEALTH_CHECK_SYMBOL))

    def _send_with_retry[T](self, request: Callable[[], T]) -> RequestGenerator[T]:
        """Send `request`, and retry it once after an error that may be transient."""
        try:
            return (yield from self._send_with_backoff(request))
        except (OfflineError, BadResponseError) as error:
            if isinstance(error, OfflineError) and not self.has_response:
                raise  # the network was down from the start, so the error is not transient
        delay_requests(RETRY_DELAY_S)
        return (yield from self._send_with_backoff(request))

    def _send_with_backoff[T](self, request: Callable[[], T]) -> RequestGenerator[T]:
        """Send `request` in the next slot, and retry it with increasing delays if rate limited."""
        delays = list(BACKOFF_DELAYS_S) if self.retry_on_rate_limit else []
        message_template = tr_noop("Yahoo's rate limit was reached; going on in {seconds} s")
        while True:
            for seconds_left in wait_for_request_slot(self.cancel_event):
                message = tr(message_template, seconds=math.ceil(seconds_left))
                yield Progress(message, seconds_left=seconds_left)
            try:
                response = request()
            except RateLimitError as error:
                if not delays:
                    if self.has_response:
                        raise RateLimitError(DownloadCode.RATE_LIMIT()) from error
                    raise RateLimitError(DownloadCode.RATE_LIMIT_ON_FIRST_REQUEST()) from error
                delay_requests(delays.pop(0))
                # Yahoo also responds with HTTP 429 to clients that it has blocked permanently, so
                # a rate limit on the job's first request is retried only once.
                if not self.has_response:
                    delays.clear()
                    message_template = tr_noop(
                        "Yahoo's rate limit; an update may help. Next try in {seconds} s"
                    )
            except SymbolError:
                self.has_response = True
                raise
            else:
                self.has_response = True
                return response
