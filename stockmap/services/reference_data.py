"""Selection and retrieval of the benchmark prices and fund holdings that a portfolio needs."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from stockmap.broker_import.fund_holdings_parser import read_fund_file
from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.market_data.yahoo.reference_data import are_fund_holdings_fresh, fetch_reference_data
from stockmap.model.progress import JobContext
from stockmap.model.reference_data import FundHoldings, ReferenceData
from stockmap.model.symbols import match_tickers
from stockmap.portfolio.benchmark import find_index_prices, select_market_indices
from stockmap.portfolio.look_through import find_held_funds
from stockmap.portfolio.valuation import Valuation
from stockmap.tabular.input_files import find_single_file
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr_plural

# A market's benchmark, and the index that portfolios in that market most often resemble.
_MAX_INDEX_COUNT = 2
# Each fund takes one request, so only the largest holdings are fetched.
_MAX_FUND_COUNT = 40
_YAHOO_HISTORY_SPAN = pd.DateOffset(years=11)


@dataclass(frozen=True)
class MissingReferenceData:
    """The reference data to fetch. False if there is none.

    Attributes:
        indices: The tickers of the indices or index funds whose prices are missing.
        funds: The tickers of the funds whose holdings are missing or stale.
    """

    indices: tuple[str, ...] = ()
    funds: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.indices or self.funds)

    def fetch(self, job_context: JobContext) -> ReferenceData:
        """Fetch the data from the cache or, unless offline, from Yahoo."""
        if not self:
            return ReferenceData()
        return fetch_reference_data(self.indices, self.funds, job_context)


def find_missing_reference_data(
    dataset: ReturnsDataset, valuation: Valuation, reference_data: ReferenceData
) -> MissingReferenceData:
    """Return the data that `valuation` needs and `reference_data` does not contain.

    The result is empty if `dataset` starts before Yahoo's price history, because current fund
    holdings would not describe that period either.
    """
    if not valuation.tickers or dataset.start < pd.Timestamp.now() - _YAHOO_HISTORY_SPAN:
        return MissingReferenceData()
    index_tickers = []
    missing_indices = []
    for index in select_market_indices(dataset, valuation)[:_MAX_INDEX_COUNT]:
        prices = find_index_prices(index, dataset, reference_data)
        ticker = index.tickers[0] if prices is None else str(prices.name)
        index_tickers.append(ticker)
        if prices is None:
            missing_indices.append(ticker)

    weights = {
        valued_position.key: valued_position.weight
        for valued_position in valuation.valued_positions
        if valued_position.weight > 0
    }
    held_funds = sorted(
        find_held_funds(dataset.universe, valuation), key=lambda fund: -weights.get(fund, 0)
    )
    # The first index is the benchmark, whose holdings are needed too.
    required_funds = dict.fromkeys([*held_funds[:_MAX_FUND_COUNT], *index_tickers[:1]])
    missing_funds = [fund for fund in required_funds if _needs_holdings(fund, reference_data)]
    return MissingReferenceData(tuple(missing_indices), tuple(missing_funds))


def _needs_holdings(ticker: str, reference_data: ReferenceData) -> bool:
    """Return False for an index symbol, and for holdings that are fresh or from a user's file."""
    holdings = reference_data.funds.get(ticker)
    is_from_file = bool(holdings and holdings.file_name)
    return not (ticker.startswith("^") or are_fund_holdings_fresh(holdings) or is_from_file)


def read_fund_files(
    files: Mapping[str, str | Path], valuation: Valuation
) -> dict[str, FundHoldings]:
    """Read fund holdings from `files`, which maps each fund's ticker to a path.

    Returns:
        The holdings, keyed by the form of the ticker that `valuation` uses.

    Raises:
        InputError: If a fund is not held, or its file is invalid.
    """
    held_keys = [valued_position.key for valued_position in valuation.valued_positions]
    resolved_tickers = match_tickers(list(files), held_keys)
    if unmatched_tickers := [ticker for ticker in files if ticker not in resolved_tickers]:
        raise InputError(
            tr_plural(
                "There is a holdings file for {tickers}, which is not held.",
                "There are holdings files for {tickers}, which are not held.",
                len(unmatched_tickers),
                tickers=unmatched_tickers,
            )
        )
    return {
        resolved_tickers[ticker]: read_fund_file(find_single_file(path))
        for ticker, path in files.items()
    }
