"""All uses of yfinance's private interface, which any release of yfinance may change."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from yfinance.data import YfData

_private_singletons: dict[type, object] = {}


@contextmanager
def isolate_singletons() -> Iterator[None]:
    """Swap in a private `YfData` singleton, so that the host's keeps its session and cookie.

    If a release moves the singleton registry, downloads still work and share the host's instance.
    """
    metaclass: Any = type(YfData)
    if not hasattr(metaclass, "_instances"):
        yield
        return
    host_singletons = metaclass._instances
    metaclass._instances = _private_singletons
    try:
        yield
    finally:
        metaclass._instances = host_singletons


def clear_response_cache() -> None:
    """Clear yfinance's response cache, which keeps search responses forever, even failed ones."""
    YfData.cache_get.cache_clear()


def skip_timezone_request(yfinance_ticker: Any) -> None:
    """Preset a `Ticker`'s time zone, which saves one of the two requests for a price history.

    yfinance uses this time zone only to interpret the start date, and still dates the bars in the
    exchange's time zone. If a release ignores the attribute, downloads are slower but correct.
    """
    yfinance_ticker._tz = "UTC"


def fetch_raw_json(session: object, url: str, params: dict[str, str]) -> Any:
    """Fetch `url` with Yahoo's cookie and crumb, which no public yfinance function can do."""
    return YfData(session=session).get_raw_json(url, params)
