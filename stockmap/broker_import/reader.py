"""Offline entry points that convert brokers' files or typed text to a portfolio.

The stages are schema inference, parsing to `Statement`s, ticker matching and account updates.
`pipeline` adds price validation, and `online_lookup` adds Yahoo's search.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import pandas as pd

from stockmap.broker_import.pipeline import ImportContext, start_import
from stockmap.catalog.security_index import SecurityIndex
from stockmap.model.portfolio import Portfolio
from stockmap.price_import.security_metadata import normalize_listing
from stockmap.tabular import size_limits
from stockmap.tabular.input_files import InputFile, Paths, find_input_files
from stockmap.tabular.parse_options import ParseOptions
from stockmap.utils import errors
from stockmap.utils.translation import tr_noop

TYPED_LIST_NAME = tr_noop("The list")


class ImportArguments(NamedTuple):
    """The leading arguments of `start_import`."""

    files: Sequence[InputFile]
    parse_options: ParseOptions
    context: ImportContext
    previous: Portfolio | None = None


def read_holdings(
    paths: Paths = (),
    previous: Portfolio | Mapping[str, str] | None = None,
    account_types: Mapping[str, str] | None = None,
    *,
    listing: pd.DataFrame | None = None,
    **parse_options: Any,
) -> Portfolio:
    """Read a portfolio from statements of positions, transaction histories or a ticker list.

    Makes no network requests.

    Args:
        paths: Files or directories, of one or several accounts. `path` is another name for it.
        previous: The portfolio to update. Files of other accounts add those accounts to it. A
            mapping in this position is taken as `tickers`.
        account_types: "taxable", "sheltered" or "unknown", keyed by account name.
        listing: Security metadata in which ISINs and names are also looked up.
        **parse_options: Fields of `ParseOptions`, such as `tickers`, which has ticker overrides
            keyed by ISIN, name or symbol.

    Raises:
        InputError: If a file is invalid or ambiguous. If a keyword resolves the error, the message
            names it.
    """
    arguments = parse_api_arguments(paths, previous, account_types, listing, parse_options)
    with add_keyword_hint():
        return _read_portfolio(arguments)


def parse_tickers(text: str, values_in: str | None = None, cash_in: str | None = None) -> Portfolio:
    """Parse typed or pasted tickers, with or without position sizes, into a portfolio."""
    parse_options = ParseOptions(values_in=values_in, cash_in=cash_in)
    return _read_portfolio(ImportArguments([make_text_input(text)], parse_options, ImportContext()))


def make_text_input(text: str) -> InputFile:
    """Wrap `text` in an `InputFile`, after checking its size limit."""
    size_limits.LIST_CELL_LIMIT.check(len(text) / 10, TYPED_LIST_NAME)
    return InputFile.from_text(TYPED_LIST_NAME, text)


def parse_api_arguments(
    paths: Paths,
    previous: Portfolio | Mapping[str, str] | None,
    account_types: Mapping[str, str] | None,
    listing: pd.DataFrame | None,
    keywords: Mapping[str, Any],
) -> ImportArguments:
    """Validate and convert the arguments of `read_holdings`. A value of None counts as omitted."""
    values = {**keywords, "account_types": account_types}
    paths = values.pop("path", paths)
    errors.require_known_fields(values, ParseOptions)
    if isinstance(previous, Mapping):
        values["tickers"] = {**previous, **(values.get("tickers") or {})}
        previous = None
    if not isinstance(previous, Portfolio | None):
        raise errors.InputError(f"previous must be a Portfolio, not {type(previous).__name__}.")
    values = {name: value for name, value in values.items() if value is not None}
    for name in values.keys() & {"tickers", "proxies", "accounts", "account_types"}:
        if not isinstance(values[name], Mapping):
            raise errors.InputError(f"{name} must be a mapping, not {values[name]!r}.")
        values[name] = {str(key): text or "" for key, text in values[name].items()}
    for name in values.keys() & {"confirm", "skip_lines"}:
        is_single = isinstance(values[name], str | int)
        values[name] = (values[name],) if is_single else tuple(values[name])
    security_index = SecurityIndex.from_listing(
        None if listing is None else normalize_listing(listing)
    )
    context = ImportContext(security_index=security_index)
    return ImportArguments(find_input_files(paths), ParseOptions(**values), context, previous)


@contextmanager
def add_keyword_hint() -> Iterator[None]:
    """Append the keyword that resolves an `InputError`, if there is one, to its message."""
    try:
        yield
    except errors.InputError as error:
        if hint := _get_keyword_hint(error):
            error.args = (f"{error} Pass {hint}.",)
        raise


def _get_keyword_hint(error: errors.InputError) -> str:
    match error:
        case errors.UnresolvedRowError():
            return f"columns= to correct the reading, or skip_lines={list(error.lines[:10])}"
        case errors.AmbiguousAccountError():
            return f"accounts={{{error.file_name!r}: NAME}}, with one of those names or a new one"
        case errors.TaxProfileError():
            return "tax= with a preset's name, a TaxProfile or False"
        case errors.StalePricesError():
            return "newer prices to build_map, or allow_stale_prices=True"
        case errors.BoardLotError():
            return "a listing with a lot column to build_map, or lot="
        case errors.EditConflictError():
            return "edits='keep' or edits='replace'"
        case errors.SimilarTradesError():
            return "similar_trades='both' or similar_trades='one'"
        case errors.IncompleteHistoryError():
            return "the earlier files too, partial=True or short_sales=True"
        case errors.MissingTickerError():
            return "tickers={NAME: TICKER} or exchange=, or proxies={NAME: ''} for an unlisted fund"
        case errors.UnknownActionError():
            return "actions={WORD: 'buy'}, or 'sell', 'in', 'out' or 'ignore'"
        case errors.ColumnDetectionError():
            return "columns={HEADING: ROLE}, header_line= or kind="
        case errors.DateOrderError():
            return "day_first=True or day_first=False"
        case errors.DecimalMarkError():
            return "decimal='.' or decimal=','"
        case errors.EncodingError():
            return "its encoding, as in encoding='cp1250'"
        case errors.CashCurrencyError():
            return "cash_in= with a currency"
        case errors.ValueCurrencyError():
            return "values_in= with a currency, or 'local' for each stock's own"
    return ""


def _read_portfolio(arguments: ImportArguments) -> Portfolio:
    result = start_import(*arguments).result
    if isinstance(result, errors.InputError):
        raise result
    return result
