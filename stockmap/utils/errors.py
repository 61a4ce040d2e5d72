"""Exceptions for invalid or ambiguous input, and argument validators that raise them."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from datetime import date
from functools import reduce
from pathlib import Path
from typing import Any, get_args

from stockmap.utils.translation import tr


class InputError(ValueError):
    """Invalid input. The message states the cause and is suitable for display to the user.

    The message is translated text, or a `Message` if a note may store it.
    """


class MissingTickerError(InputError):
    """A file does not identify its securities. Retry with `tickers`.

    Attributes:
        unnamed: File names or holding names, to use as the keys of `tickers`.
    """

    def __init__(self, message: str, unnamed: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.unnamed = unnamed


class DateOrderError(InputError):
    """A file's dates are valid both day first and month first. Retry with the order specified.

    Attributes:
        path: The file with the ambiguous dates, if known.
    """

    def __init__(self, message: str, path: Path | None = None) -> None:
        super().__init__(message)
        self.path = path


class EncodingError(InputError):
    """A file cannot be decoded with the attempted encoding. Retry with another one."""


class DecimalMarkError(InputError):
    """The decimal mark is ambiguous, as in 1.234. Retry with the mark specified."""


class ColumnDetectionError(InputError):
    """A table's header or columns were not recognized. Retry with them specified."""


class UnknownActionError(InputError):
    """Transactions change a share count with an unknown action. Retry with `actions`.

    Attributes:
        keywords: The unrecognized action labels, to use as the keys of `actions`.
    """

    def __init__(self, message: str, keywords: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.keywords = keywords


class UnresolvedRowError(InputError):
    """Rows contradict the file's arithmetic or cannot be read. Retry with `skip_lines`.

    Attributes:
        lines: The one-based line numbers of the rows.
    """

    def __init__(self, message: str, lines: tuple[int, ...] = ()) -> None:
        super().__init__(message)
        self.lines = lines


class IncompleteHistoryError(InputError):
    """A transaction history sells more shares than it buys.

    Add the earlier files, or accept the incomplete history.

    Attributes:
        stocks: The oversold securities.
    """

    def __init__(self, message: str, stocks: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.stocks = stocks


class AmbiguousAccountError(InputError):
    """A file may belong to a known account or to another one. Retry with `accounts`.

    Attributes:
        file_name: The file's name, to use as the key of `accounts`.
        account_names: The known accounts that it may belong to.
    """

    def __init__(
        self, message: str, file_name: str = "", account_names: tuple[str, ...] = ()
    ) -> None:
        super().__init__(message)
        self.file_name = file_name
        self.account_names = account_names


class EditConflictError(InputError):
    """Typed share counts may or may not include a history's new trades. Retry with `edits`.

    Attributes:
        tickers: The holdings concerned.
    """

    def __init__(self, message: str, tickers: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.tickers = tickers


class SimilarTradesError(InputError):
    """Two histories may list one trade at two prices, or two trades. Retry with `similar_trades`.

    Attributes:
        tickers: The holdings concerned.
    """

    def __init__(self, message: str, tickers: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.tickers = tickers


class AmbiguousSplitError(InputError):
    """A listed split may be a stock dividend or a spin-off. Use `Portfolio.with_split_answer`.

    Attributes:
        ticker: The holding, as the portfolio spells it.
        ex_dates: The dates of its ambiguous splits.
    """

    def __init__(self, message: str, ticker: str = "", ex_dates: tuple[date, ...] = ()) -> None:
        super().__init__(message)
        self.ticker = ticker
        self.ex_dates = ex_dates


class ValueCurrencyError(InputError):
    """A portfolio's values may be in one currency or several. Retry with the currency specified.

    Attributes:
        candidate_currencies: The currencies of the holdings' exchanges.
    """

    def __init__(self, message: str, candidate_currencies: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.candidate_currencies = candidate_currencies


class CashCurrencyError(ValueCurrencyError):
    """A `ValueCurrencyError` in which only the currency of the cash is ambiguous."""


class MissingRateError(InputError):
    """Weights cannot be computed without an exchange rate. Supply it with `Portfolio.with_rate`.

    Attributes:
        pairs: The currency pairs that have no rate.
    """

    def __init__(self, message: str, pairs: tuple[tuple[str, str], ...] = ()) -> None:
        super().__init__(message)
        self.pairs = pairs


class TaxProfileError(InputError):
    """The accounts' currency does not determine the tax rules. Retry with `tax`."""


class BoardLotError(InputError):
    """Board lots vary on the exchange and are unknown. Supply them in the listing's `lot` column.

    Attributes:
        tickers: The securities concerned.
    """

    def __init__(self, message: str, tickers: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.tickers = tickers


class StalePricesError(InputError):
    """A statement is newer than the prices. Update them, or retry with `allow_stale_prices`.

    Attributes:
        statement_date: The date of the latest statement.
        price_date: The date of the latest prices.
    """

    def __init__(
        self, message: str, statement_date: date | None = None, price_date: date | None = None
    ) -> None:
        super().__init__(message)
        self.statement_date = statement_date
        self.price_date = price_date


def require_choice(name: str, value: object, choices: object) -> None:
    """Raise `InputError` if `value` is not a member of the `Literal` type `choices`."""
    if value not in get_args(choices):
        raise InputError(
            tr(
                "Unknown {name} {value!r}. Choose from {choices:commas}.",
                name=name,
                value=value,
                choices=get_args(choices),
            )
        )


def require_keywords(keywords: Iterable[str], allowed: Sequence[str]) -> None:
    """Raise `InputError` if any of `keywords` is not in `allowed`."""
    for keyword in keywords:
        if keyword not in allowed:
            raise InputError(
                tr(
                    "Unexpected keyword argument {keyword!r}. Choose from {choices:commas}.",
                    keyword=keyword,
                    choices=list(allowed),
                )
            )


def require_known_fields(keywords: Iterable[str], dataclass_type: Any) -> None:
    """Raise `InputError` if any of `keywords` is not a field of `dataclass_type`."""
    require_keywords(keywords, [field.name for field in fields(dataclass_type)])


def require_file_extension(path: Path, *extensions: str) -> str:
    """Return the lowercase extension of `path`. Raise `InputError` if not in `extensions`."""
    if path.suffix.lower() not in extensions:
        choices = reduce(
            lambda first, second: tr("{first} or {second}", first=first, second=second), extensions
        )
        raise InputError(
            tr(
                "Cannot write {file}: its name must end in {extensions}.",
                file=path.name,
                extensions=choices,
            )
        )
    return path.suffix.lower()
