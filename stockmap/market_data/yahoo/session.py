"""The HTTP session for yfinance, which records the network details that yfinance's errors omit."""

import re
import threading
from dataclasses import dataclass
from typing import Any

from curl_cffi import CurlECode
from curl_cffi.requests import Response, exceptions

from stockmap.market_data.errors import (
    LocalSystemError,
    OfflineError,
    OutageError,
    UnknownSymbolError,
    YahooError,
)
from stockmap.market_data.http import SystemSession, get_proxy
from stockmap.model.messages.download_codes import DownloadCode

# Timeouts are (connect, read). Prices are available without a cookie, so the two cookie hosts get
# short timeouts that do not delay the detection of a network failure.
REQUEST_TIMEOUT_S = (5.0, 10.0)
COOKIE_TIMEOUT_S = (2.0, 2.0)
_COOKIE_HOST = "//fc.yahoo.com"
# Matches the body of an HTTP 404 response from Yahoo, but not of one from a proxy.
_YAHOO_NOT_FOUND_PATTERN = re.compile(b'"(chart|quoteSummary|spark)"')


@dataclass
class RequestTrace:
    """The network outcome of one yfinance call.

    Attributes:
        status_code: The HTTP status of the last data response, excluding cookie and crumb requests.
        cookie_blocked: Whether the cookie host was unreachable and no other host gave a cookie.
    """

    status_code: int | None = None
    cookie_blocked: bool = False

    @property
    def is_access_denied(self) -> bool:
        return self.status_code in (401, 403)


class YahooSession(SystemSession):
    """A session that sets timeouts, raises `YahooError` and keeps a `RequestTrace` per thread."""

    def __init__(self) -> None:
        super().__init__()
        self._thread_local = threading.local()

    @property
    def request_trace(self) -> RequestTrace:
        """The current thread's trace since its last call to `start_trace`."""
        if not hasattr(self._thread_local, "trace"):
            return self.start_trace()
        trace: RequestTrace = self._thread_local.trace
        return trace

    def start_trace(self) -> RequestTrace:
        """Start and return a new trace for the current thread."""
        trace = RequestTrace()
        self._thread_local.trace = trace
        return trace

    def request(self, method: Any, url: str, *args: Any, **options: Any) -> Response:
        """Send a request and update the current thread's trace.

        Raises:
            YahooError: If a data request has a network error, a server error or an unknown symbol.
        """
        trace = self.request_trace
        is_finance_host = ".finance.yahoo.com/" in url
        is_data_request = is_finance_host and not url.endswith("/getcrumb")
        options["timeout"] = REQUEST_TIMEOUT_S if is_finance_host else COOKIE_TIMEOUT_S
        try:
            response = super().request(method, url, *args, **options)
        except exceptions.RequestException as error:
            if is_data_request:
                raise _translate_network_error(error, url) from error
            if _COOKIE_HOST in url:
                trace.cookie_blocked = True
            raise  # yfinance catches this and continues without a cookie
        if is_data_request:
            trace.status_code = response.status_code
            if "crumb" in (options.get("params") or ()):  # the fallback cookie host succeeded
                trace.cookie_blocked = False
            if response.status_code == 404 and _YAHOO_NOT_FOUND_PATTERN.search(response.content):
                raise UnknownSymbolError
            if response.status_code >= 500:  # yfinance would report this as a delisting
                raise OutageError(DownloadCode.DETAIL_HTTP_ERROR(status=response.status_code))
        return response


def _translate_network_error(error: exceptions.RequestException, url: str) -> YahooError:
    if error.code == CurlECode.SSL_CACERT_BADFILE:
        return LocalSystemError(DownloadCode.CA_BUNDLE_CORRUPT())
    if isinstance(error, exceptions.SSLError):
        return OfflineError(DownloadCode.TLS_ERROR(code=int(error.code)))
    # Only the text of curl's error has a proxy's status code, and distinguishes a read timeout
    # from a connect timeout.
    if tunnel_match := re.search(r"CONNECT tunnel failed, response (\d+)", str(error)):
        proxy_status = tunnel_match[1]
        if proxy_status == "407":
            return OfflineError(DownloadCode.PROXY_AUTH_REQUIRED())
        return OfflineError(DownloadCode.PROXY_REJECTED(code=proxy_status))
    if isinstance(error, exceptions.Timeout) and "Operation timed out" in str(error):
        return OutageError(DownloadCode.DETAIL_TIMEOUT())
    if isinstance(error, exceptions.ProxyError):
        return OfflineError(DownloadCode.PROXY_UNREACHABLE())
    if isinstance(error, exceptions.DNSError):
        return OfflineError()
    if error.code in (CurlECode.COULDNT_CONNECT, CurlECode.OPERATION_TIMEDOUT):
        return OfflineError(DownloadCode.PROXY_UNREACHABLE() if get_proxy(url) else None)
    return OutageError(DownloadCode.DETAIL_CONNECTION_LOST())
