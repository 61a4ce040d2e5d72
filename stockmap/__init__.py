"""Map which stocks move together, analyse portfolios, and plan diversifying orders.

Read data with `read_prices`, `read_listing`, `read_volume` and `read_holdings`, then call
`build_map`. The methods of the resulting `StockMap` suggest stocks, plan orders and export images
and reports. Invalid input raises `InputError`.

Example:
    import stockmap

    prices = stockmap.read_prices("prices.csv")
    holdings = stockmap.read_holdings("broker.csv")
    stock_map = stockmap.build_map(prices)
    plan = stock_map.plan(holdings, invest=20_000, sell=0.1)
    stock_map.export(plan, "report.pdf")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stockmap.model.settings import Settings
from stockmap.model.tax_profile import TaxProfile
from stockmap.utils.errors import (
    AmbiguousAccountError,
    AmbiguousSplitError,
    BoardLotError,
    DateOrderError,
    EditConflictError,
    IncompleteHistoryError,
    InputError,
    MissingRateError,
    MissingTickerError,
    SimilarTradesError,
    StalePricesError,
    TaxProfileError,
    UnknownActionError,
    UnresolvedRowError,
    ValueCurrencyError,
)

if TYPE_CHECKING:
    from stockmap import tsne
    from stockmap.api import StockMap, build_map, look_up_holdings
    from stockmap.broker_import.reader import read_holdings
    from stockmap.model.portfolio import Portfolio
    from stockmap.price_import.reader import read_prices, read_volume
    from stockmap.price_import.security_metadata import read_listing

__all__ = [
    "AmbiguousAccountError",
    "AmbiguousSplitError",
    "BoardLotError",
    "DateOrderError",
    "EditConflictError",
    "IncompleteHistoryError",
    "InputError",
    "MissingRateError",
    "MissingTickerError",
    "Portfolio",
    "Settings",
    "SimilarTradesError",
    "StalePricesError",
    "StockMap",
    "TaxProfile",
    "TaxProfileError",
    "UnknownActionError",
    "UnresolvedRowError",
    "ValueCurrencyError",
    "build_map",
    "look_up_holdings",
    "read_holdings",
    "read_listing",
    "read_prices",
    "read_volume",
    "tsne",
]


_LAZY_MODULE_BY_NAME = {
    "Portfolio": "stockmap.model.portfolio",
    "StockMap": "stockmap.api",
    "build_map": "stockmap.api",
    "look_up_holdings": "stockmap.api",
    "read_holdings": "stockmap.broker_import.reader",
    "read_listing": "stockmap.price_import.security_metadata",
    "read_prices": "stockmap.price_import.reader",
    "read_volume": "stockmap.price_import.reader",
}


def __getattr__(name: str) -> Any:
    """Import a public name on first use, so that `stockmap --help` does not load pandas."""
    if name == "tsne":
        return import_module("stockmap.tsne")
    if name not in _LAZY_MODULE_BY_NAME:
        raise AttributeError(f"module 'stockmap' has no attribute {name!r}")
    return getattr(import_module(_LAZY_MODULE_BY_NAME[name]), name)
