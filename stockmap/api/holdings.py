"""The API's `holdings` arguments, and the import of holdings with online lookups."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stockmap.broker_import.online_lookup import import_portfolio
from stockmap.broker_import.reader import add_keyword_hint, parse_api_arguments
from stockmap.model.portfolio import Portfolio
from stockmap.model.position import CASH, Position
from stockmap.model.progress import JobContext
from stockmap.services.keywords import (
    to_string_list,
)
from stockmap.tabular.input_files import Paths
from stockmap.utils.errors import (
    InputError,
)

HoldingsLike = Portfolio | Mapping[str, float] | pd.Series | Iterable[str] | None
FundFilePaths = Mapping[str, str | Path] | None

# Matches "Cash" or a key such as "Cash EUR", and captures the currency code.
_CASH_KEY_PATTERN = re.compile(f"{CASH} ?((?<= )[A-Z]{{3}})?")


def look_up_holdings(
    paths: Paths = (),
    previous: Portfolio | Mapping[str, str] | None = None,
    account_types: Mapping[str, str] | None = None,
    *,
    listing: pd.DataFrame | None = None,
    offline: bool = False,
    **parse_options: Any,
) -> Portfolio:
    """Read a portfolio like `read_holdings`, and look up unresolved ISINs, names and splits.

    The lookups use Yahoo, and each match is validated against Yahoo's prices. A name is sent only
    if the import cannot be completed without its ticker. The matches and the given overrides are
    saved for later imports.

    Args:
        paths: Files or directories, of one or several accounts. `path` is another name for it.
        previous: The portfolio to update. A mapping in this position is taken as `tickers`.
        account_types: "taxable", "sheltered" or "unknown", keyed by account name.
        listing: Security metadata in which ISINs and names are also looked up.
        offline: Whether to use only cached data, and send no requests.
        **parse_options: The overrides of `read_holdings`: `tickers`, `proxies`, `exchange`,
            `confirm`, `accounts`, `edits`, `actions`, `partial`, `short_sales`, `skip_lines`,
            `columns`, `header_line`, `kind`, `day_first`, `decimal`, `encoding`, `values_in`,
            `cash_in` and `forget`.

    Returns:
        The portfolio. Its `reconciliation` has the outcome of each row.

    Raises:
        InputError: If a file is invalid or ambiguous. If a keyword resolves the error, the message
            names it.
    """
    files, options, context, previous = parse_api_arguments(
        paths, previous, account_types, listing, parse_options
    )
    with add_keyword_hint():
        return import_portfolio(
            files, options, context, JobContext(offline), validate_all=True, previous=previous
        )


def to_portfolio(holdings: HoldingsLike) -> Portfolio:
    """Convert `holdings` to a portfolio. The weights of repeated keys are summed."""
    if isinstance(holdings, Portfolio):
        return holdings
    if not isinstance(holdings, Mapping | pd.Series):
        return Portfolio.from_tickers(to_string_list(() if holdings is None else holdings))
    positions: dict[str, Position] = {}
    for key, value in holdings.items():
        cash_match = _CASH_KEY_PATTERN.fullmatch(str(key))
        position = Position(currency=cash_match[1] or "") if cash_match else Position(str(key))
        previous_weight = positions.get(position.key, position).weight or 0
        weight = _parse_weight(key, value, allow_negative=bool(cash_match))
        positions[position.key] = replace(position, weight=previous_weight + weight)
    return Portfolio(tuple(positions.values()))


def _parse_weight(key: object, value: Any, allow_negative: bool) -> float:
    weight = float(pd.to_numeric(value, errors="coerce"))
    if not (np.isfinite(weight) and (weight >= 0 or allow_negative)):
        requirement = "a finite number" if allow_negative else "a finite number >= 0"
        raise InputError(f"The weight of {key} must be {requirement}, got {value!r}.")
    return weight
