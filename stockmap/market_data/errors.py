"""Exceptions for failed requests to Yahoo."""

from stockmap.model.messages.download_codes import DownloadCode
from stockmap.model.messages.message import Message
from stockmap.utils.errors import InputError


class YahooError(InputError):
    """A failed request. Unless a subclass states otherwise, later requests would fail too.

    Attributes:
        reason: The cause, as a message for the user.
    """

    def __init__(self, reason: Message) -> None:
        super().__init__(reason)
        self.reason = reason


class SymbolError(YahooError):
    """Yahoo is available but has no usable data for this request. Other requests may succeed."""


class UnknownSymbolError(SymbolError):
    """Yahoo does not recognise the symbol."""

    def __init__(self) -> None:
        super().__init__(DownloadCode.UNKNOWN_SYMBOL())


class RateLimitError(YahooError):
    """Yahoo responded with HTTP 429."""

    def __init__(self, reason: Message | None = None) -> None:
        super().__init__(reason or DownloadCode.RATE_LIMIT())


class OfflineError(YahooError):
    """Yahoo is unreachable, or offline mode is on."""

    def __init__(self, reason: Message | None = None) -> None:
        super().__init__(reason or DownloadCode.UNREACHABLE())


class LocalSystemError(YahooError):
    """A failure on this computer, such as an unwritable directory or a broken installation."""


class BadResponseError(YahooError):
    """A failure that may affect either every request or only this one.

    Attributes:
        reason: The message to report if every request is affected.
        symbol_reason: The message to report if only this request is affected.
    """

    def __init__(self, reason: Message, symbol_reason: Message) -> None:
        super().__init__(reason)
        self.symbol_reason = symbol_reason


class AccessDeniedError(BadResponseError):
    """Yahoo responded with HTTP 401 or 403."""


class OutageError(BadResponseError):
    """A server error, a read timeout or a broken connection."""

    def __init__(self, detail: Message) -> None:
        super().__init__(
            DownloadCode.OUTAGE(detail=detail), DownloadCode.REQUEST_FAILED(detail=detail)
        )


class UnreadableResponseError(BadResponseError):
    """The response could not be parsed."""

    def __init__(self) -> None:
        super().__init__(
            DownloadCode.MALFORMED_RESPONSE(),
            DownloadCode.REQUEST_FAILED(detail=DownloadCode.DETAIL_UNREADABLE_RESPONSE()),
        )


class CancelledError(YahooError):
    """The job was cancelled before the request was sent."""

    def __init__(self) -> None:
        super().__init__(DownloadCode.CANCELLED())
