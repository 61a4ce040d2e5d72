"""Offline lookup of securities by ISIN, name or symbol, in a listing or the bundled indices."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING

from stockmap.catalog.funds import US_FUNDS
from stockmap.catalog.index_members import RENAMED_TICKERS
from stockmap.model.benchmarks import INDEX_FUND_TICKERS
from stockmap.model.exchanges import SUFFIX_BY_COUNTRY, Exchange
from stockmap.model.instruments import (
    Security,
    normalize_company_name,
    resolve_instrument,
    to_isins,
)
from stockmap.model.symbols import strip_exchange_suffix, to_yahoo_symbol

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class ListedSecurity:
    """One security on one exchange."""

    ticker: str
    name: str = ""
    isins: tuple[str, ...] = ()
    market: str = ""
    is_certain: bool = True  # False if the ISINs may belong to another share class.
    is_former_ticker: bool = False  # True if the security has since changed its ticker.

    @property
    def exchange(self) -> Exchange:
        return resolve_instrument(self.ticker, self.market).exchange


class SecurityIndex:
    """A collection of listed securities with lazily built lookup tables."""

    def __init__(self, securities: Iterable[ListedSecurity] = ()) -> None:
        self._securities = list(securities)

    @classmethod
    def from_listing(cls, listing: pd.DataFrame | None) -> SecurityIndex:
        """Build an index from a security metadata table; empty if `listing` is None."""
        if listing is None:
            return cls()
        metadata = listing.reindex(columns=["name", "isin", "market"], fill_value="")
        rows = zip(
            listing.index.tolist(), *(metadata[column].tolist() for column in metadata), strict=True
        )
        return cls(
            ListedSecurity(ticker, name, (*to_isins(code),), market)
            for ticker, name, code, market in rows
        )

    def has_exchange_suffix(self, suffix: str) -> bool:
        """Return whether any ticker has this exchange suffix (given without the dot)."""
        return any(listed.ticker.endswith(f".{suffix}") for listed in self._securities)

    def get_name(self, ticker: str) -> str:
        """Return the name of `ticker`, or "" if it is unknown."""
        return next(
            (
                listed.name
                for listed in self.find_by_symbol(strip_exchange_suffix(ticker))
                if listed.ticker == ticker
            ),
            "",
        )

    def find_by_code(self, security: Security) -> list[ListedSecurity]:
        """Return the listings that have any of the ISINs of `security`."""
        return [listed for isin in security.isins for listed in self._by_isin.get(isin, [])]

    def find_by_name(self, name: str) -> list[ListedSecurity]:
        """Return the listings with the same normalised company name, excluding former tickers."""
        key = normalize_company_name(name)
        return self._by_name.get(key, []) if key else []

    def find_by_first_word(self, word: str) -> list[ListedSecurity]:
        """Return the listings whose company name starts with `word`, ignoring case."""
        return self._by_first_word.get(word.casefold(), [])

    def find_by_symbol(self, symbol: str) -> list[ListedSecurity]:
        """Return the listings of `symbol` on any exchange, ignoring case and punctuation."""
        return self._by_root_symbol.get(_normalize_symbol(symbol), [])

    @cached_property
    def _by_isin(self) -> dict[str, list[ListedSecurity]]:
        return self._build_index(lambda listed: listed.isins)

    @cached_property
    def _by_name(self) -> dict[str, list[ListedSecurity]]:
        return self._build_index(
            lambda listed: [] if listed.is_former_ticker else [normalize_company_name(listed.name)]
        )

    @cached_property
    def _by_first_word(self) -> dict[str, list[ListedSecurity]]:
        return self._build_index(lambda listed: listed.name.casefold().replace(",", "").split()[:1])

    @cached_property
    def _by_root_symbol(self) -> dict[str, list[ListedSecurity]]:
        return self._build_index(
            lambda listed: [_normalize_symbol(strip_exchange_suffix(listed.ticker))]
        )

    def _build_index(
        self, get_keys: Callable[[ListedSecurity], Iterable[str]]
    ) -> dict[str, list[ListedSecurity]]:
        index = defaultdict(list)
        for listed in self._securities:
            for key in get_keys(listed):
                index[key].append(listed)
        return dict(index)


def _normalize_symbol(symbol: str) -> str:
    return re.sub(r"\W", "", symbol.upper())


@cache
def load_index_members() -> SecurityIndex:
    """Load the built-in US funds and all pytickersymbols index members.

    The library does not pair ISINs with symbols, so several ISINs may be several share classes.
    In London they are one class before and after a consolidation.
    """
    from pytickersymbols.indices_data import INDICES  # `PyTickerSymbols` is slow to construct.

    # A fund's name alone is not evidence, as its issuer reuses it for funds in other countries.
    security_by_ticker = {
        ticker: ListedSecurity(ticker, US_FUNDS.get(ticker, ""), is_certain=False)
        for ticker in sorted({*US_FUNDS, *filter(str.isalpha, INDEX_FUND_TICKERS)})
    }
    for index, index_data in INDICES.items():
        stocks = [stock for stock in index_data["companies"] if stock.get("symbol")]
        is_us_index = index.startswith(("S&P", "NASDAQ", "DOW"))
        for stock in stocks:
            # A non-US symbol that lacks its suffix would be mistaken for a US ticker.
            if is_us_index or stock["symbol"].count(".") == 1:
                ticker = to_yahoo_symbol(stock["symbol"])
                isins = stock.get("isins", [])
                suffix = resolve_instrument(ticker).exchange.suffix
                domestic_isins = [
                    isin for isin in isins if SUFFIX_BY_COUNTRY.get(isin[:2]) == suffix
                ]
                isins = domestic_isins or [isin for isin in isins if isin[:2] != "US"]
                if ticker in RENAMED_TICKERS:
                    # A file that states the former ticker still matches that ticker.
                    security_by_ticker[ticker] = ListedSecurity(
                        ticker, stock["name"], is_former_ticker=True
                    )
                    ticker = RENAMED_TICKERS[ticker]
                security_by_ticker[ticker] = ListedSecurity(
                    ticker, stock["name"], (*isins,), is_certain=len(isins) < 2 or suffix == "L"
                )
    return SecurityIndex(security_by_ticker.values())
