"""Benchmark prices and fund holdings, which are used in analysis but not mapped."""

from dataclasses import dataclass, field, replace
from datetime import date
from typing import Annotated

import pandas as pd

from stockmap.utils.serialization import Stored

BONDS = "Bonds"


@dataclass(frozen=True)
class FundHoldings:
    """A fund's known constituents. Weights are fractions of the fund and may sum to under 1."""

    # Keyed by ticker, or by name if there is no ticker.
    weights: Annotated[dict[str, float], Stored("holdings")] = field(default_factory=dict)
    names: Annotated[dict[str, str], Stored("names")] = field(default_factory=dict)
    # Includes bonds and cash.
    sector_weights: Annotated[dict[str, float], Stored("sectors")] = field(default_factory=dict)
    file_name: Annotated[str, Stored("file")] = ""  # "" if the source is Yahoo
    retrieved_on: Annotated[date | None, Stored("day")] = None  # download or import date


@dataclass(frozen=True, eq=False)
class ReferenceData:
    """Index prices and fund holdings, by ticker."""

    index_prices: dict[str, pd.Series] = field(default_factory=dict)  # closes of index funds
    funds: dict[str, FundHoldings] = field(default_factory=dict)

    def merge_newer(self, newer: ReferenceData) -> ReferenceData:
        """Return the union with `newer`, whose entries take precedence."""
        if newer is self or not (newer.index_prices or newer.funds):
            return self
        if not (self.index_prices or self.funds):
            return newer
        return ReferenceData(self.index_prices | newer.index_prices, self.funds | newer.funds)

    def with_funds(self, user_funds: dict[str, FundHoldings]) -> ReferenceData:
        """Return a copy in which `user_funds` override the holdings from Yahoo."""
        return replace(self, funds=self.funds | user_funds)
