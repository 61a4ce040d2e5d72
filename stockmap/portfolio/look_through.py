"""Fund look-through: a portfolio's exposure to companies and sectors, including through funds."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

import pandas as pd

from stockmap.catalog.funds import BROAD_FUNDS
from stockmap.catalog.nested_funds import is_nested_fund
from stockmap.model.asset_class import AssetClass
from stockmap.model.benchmarks import INDEX_FUND_TICKERS
from stockmap.model.instruments import are_names_similar, is_same_company, normalize_company_name
from stockmap.model.messages.message import Message
from stockmap.model.messages.summary_codes import SummaryCode
from stockmap.model.position import CASH
from stockmap.model.reference_data import BONDS, FundHoldings
from stockmap.model.sectors import format_sector
from stockmap.model.security_type import FUND_TYPES, SecurityType, classify_security
from stockmap.model.symbols import has_exchange_qualifier, match_tickers, strip_exchange_suffix
from stockmap.model.universe import Universe
from stockmap.portfolio.valuation import Valuation
from stockmap.utils.translation import tr

UNKNOWN_SECTOR = "Not known"
FUND_ROW_PREFIX = "The fund "
PSEUDO_SECTORS = (BONDS, CASH, UNKNOWN_SECTOR)
_MIN_REPORTED_FRACTION = 0.005
# Sectors are weighted by market cap if it is known for more than this fraction of the stocks.
_MIN_MARKET_CAP_COVERAGE = 0.9


def classify_tickers(universe: Universe, tickers: Iterable[str]) -> dict[str, SecurityType]:
    """Return the security type of each of `tickers` that is in `universe`."""
    return {
        ticker: classify_security(ticker, *universe.get_description(ticker))
        for ticker in tickers
        if ticker in universe.instruments
    }


def find_held_funds(universe: Universe, valuation: Valuation) -> dict[str, str]:
    """Return the names of the portfolio's funds, by ticker.

    The listing determines the security type. Where it does not, the built-in fund tickers and the
    name in the broker's file do.
    """
    security_types = classify_tickers(universe, valuation.tickers)
    fund_names = {}
    for valued in valuation.valued_positions:
        if not valued.position.ticker or valued.price_mismatch:
            continue
        broker_name = valued.position.security.name if valued.position.security else ""
        security_type = security_types.get(valued.key, SecurityType.UNKNOWN)
        if security_type is SecurityType.UNKNOWN:
            if valued.key in INDEX_FUND_TICKERS or valued.key in BROAD_FUNDS:
                security_type = SecurityType.FUND
            else:
                security_type = classify_security(valued.key, broker_name, "", "", "")
        if security_type in FUND_TYPES:
            fund_names[valued.key] = universe.get_description(valued.key).name or broker_name
    return fund_names


@dataclass(frozen=True, eq=False)
class LookThrough:
    """A portfolio with its funds replaced by their holdings, as far as those are known.

    All values except `unknown_fractions` are fractions of the whole portfolio.

    Attributes:
        exposures: Table by company ticker, largest first, with the columns `name`, `total`,
            `direct` and one per fund.
        sector_weights: Weight by sector, largest first, followed by bonds and cash and then by
            `UNKNOWN_SECTOR`.
        fund_weights: Weight of each fund, by ticker.
        unknown_fractions: Fraction of each fund that may be invested in any company, by ticker.
    """

    exposures: pd.DataFrame
    sector_weights: pd.Series
    fund_weights: pd.Series
    unknown_fractions: pd.Series

    def find_funds_holding(self, ticker: str) -> list[str]:
        """Return the funds that hold `ticker`, by descending contribution to its exposure."""
        exposures = self.exposures[self.fund_weights.index].T[ticker]
        return [str(fund) for fund in exposures[exposures > 0].sort_values(ascending=False).index]

    def compute_sectors_with_fund_rows(self, funds: Collection[str]) -> pd.Series:
        """Return `sector_weights` with a row for each of `funds` whose holdings are all unknown.

        The weight of those funds is subtracted from `UNKNOWN_SECTOR`.
        """
        unknown_funds = self.fund_weights[
            self.fund_weights.index.isin(funds) & (self.unknown_fractions == 1)
        ]
        sectors = self.sector_weights.sub(
            pd.Series({UNKNOWN_SECTOR: unknown_funds.sum()}), fill_value=0
        )
        return pd.Series(sectors.to_dict() | unknown_funds.add_prefix(FUND_ROW_PREFIX).to_dict())

    def describe_unknown(self, universe: Universe, valuation: Valuation) -> Iterator[Message]:
        """Yield messages that name the funds whose holdings are wholly or partly unknown."""
        fractions = {
            valuation.get_label(str(fund), universe): fraction
            for fund, fraction in self.unknown_fractions.items()
        }
        unknown_funds = [
            fund for fund, fraction in fractions.items() if fraction > 1 - _MIN_REPORTED_FRACTION
        ]
        fraction_messages = [
            SummaryCode.FUND_FRACTION(fraction=fraction, fund=fund)
            for fund, fraction in fractions.items()
            if fraction > _MIN_REPORTED_FRACTION and fund not in unknown_funds
        ]
        if len(unknown_funds) > 1:
            yield SummaryCode.UNKNOWN_HOLDINGS(funds=unknown_funds)
        elif unknown_funds:
            yield SummaryCode.UNKNOWN_HOLDINGS_ONE_FUND(funds=unknown_funds)
        if fraction_messages:
            yield SummaryCode.PARTLY_UNKNOWN_HOLDINGS(fractions=fraction_messages)


def compute_look_through(
    universe: Universe, valuation: Valuation, holdings_by_fund: Mapping[str, FundHoldings]
) -> LookThrough:
    """Compute the portfolio's exposure to each company and sector, direct and through funds.

    A position counts as a fund if it is classified as one, or if `holdings_by_fund` has holdings
    for it that come from a user's file.

    Raises:
        InputError: If `valuation` is invalid.
    """
    positions = [
        valued for valued in valuation.require_valid().valued_positions if abs(valued.weight) > 0
    ]
    fund_names = find_held_funds(universe, valuation)
    fund_weights: dict[str, float] = defaultdict(float)
    direct_weights: dict[str, float] = defaultdict(float)
    sector_weights: dict[str, float] = defaultdict(float)
    names = {}
    for valued in positions:
        key = valued.key
        if not valued.position.ticker:
            sector_weights[CASH] += valued.weight
        elif key in fund_names or (key in holdings_by_fund and holdings_by_fund[key].file_name):
            fund_weights[key] += valued.weight
        else:
            description = universe.get_description(key)
            direct_weights[key] += valued.weight
            sector_weights[description.sector or UNKNOWN_SECTOR] += valued.weight
            broker_name = valued.position.security.name if valued.position.security else ""
            names[key] = description.name or broker_name

    for valued in (valued for valued in valuation.excluded_assets if valued.weight > 0):
        is_bond = valued.position.asset_class is AssetClass.BOND
        sector_weights[BONDS if is_bond else UNKNOWN_SECTOR] += valued.weight

    columns = {"direct": dict(direct_weights)}
    unknown_fractions = {}
    for fund, weight in fund_weights.items():
        holdings = _expand_nested_funds(fund, holdings_by_fund)
        if has_exchange_qualifier(fund):
            holdings = _restore_exchange_suffixes(holdings, names)
        holdings = _resolve_holding_tickers(holdings, names)
        if any(key == holdings.names.get(key) for key in holdings.weights):
            listed_names = dict(zip(universe.listing.index, universe.listing["name"], strict=True))
            holdings = _resolve_holding_tickers(holdings, listed_names)
        columns[fund] = {ticker: weight * fraction for ticker, fraction in holdings.weights.items()}
        names = holdings.names | {ticker: name for ticker, name in names.items() if name}
        non_equity = holdings.sector_weights.get(BONDS, 0) + holdings.sector_weights.get(CASH, 0)
        unknown_fractions[fund] = max(1 - sum(holdings.weights.values()) - non_equity, 0)
        for sector, fraction in compute_fund_sector_weights(holdings, universe).items():
            sector_weights[sector] += weight * fraction

    exposures = pd.DataFrame(columns, dtype=float).fillna(0).rename_axis("ticker")
    exposures.insert(0, "total", exposures.sum(axis=1))
    names |= valuation.get_holding_names(universe)
    exposures.insert(0, "name", [names.get(ticker, "") for ticker in exposures.index])
    sector_order = sorted(
        sector_weights,
        key=lambda name: (name == UNKNOWN_SECTOR, name in PSEUDO_SECTORS, -sector_weights[name]),
    )
    return LookThrough(
        exposures=exposures.sort_values("total", ascending=False, kind="stable"),
        sector_weights=pd.Series(sector_weights, dtype=float)[sector_order],
        fund_weights=pd.Series(fund_weights, dtype=float),
        unknown_fractions=pd.Series(unknown_fractions, dtype=float),
    )


def format_sector_row(name: str) -> str:
    """Return a label of `LookThrough.sector_weights` for display."""
    if name.startswith(FUND_ROW_PREFIX):
        return tr("The fund {ticker}", ticker=name.removeprefix(FUND_ROW_PREFIX))
    labels = {BONDS: tr("Bonds"), CASH: tr("Cash"), UNKNOWN_SECTOR: tr("Not known")}
    return labels.get(name) or format_sector(name)


def compute_fund_sector_weights(fund: FundHoldings, universe: Universe) -> dict[str, float]:
    """Compute the sector weights of `fund`, which sum to 1 including `UNKNOWN_SECTOR`.

    If the fund's data names no equity sector, the sectors of its holdings in `universe` are used.
    """
    weights = defaultdict(float, fund.sector_weights)
    if weights.keys() <= {BONDS, CASH}:
        for ticker, weight in fund.weights.items():
            weights[universe.get_description(ticker).sector or UNKNOWN_SECTOR] += weight
    weights[UNKNOWN_SECTOR] += max(1 - sum(weights.values()), 0)
    total_weight = sum(weights.values())
    return {sector: weight / total_weight for sector, weight in weights.items() if weight > 0}


def compute_universe_sector_weights(universe: Universe) -> tuple[dict[str, float], Message | None]:
    """Compute the sector weights of the universe's stocks, by market cap or by stock count.

    Returns:
        The weights and a message that names the weighting, or `({}, None)` if at most half of the
        universe consists of stocks with a sector.
    """
    security_types = classify_tickers(universe, universe.instruments)
    is_stock = [security_type is SecurityType.STOCK for security_type in security_types.values()]
    stocks = universe.listing[is_stock]
    stocks = stocks[stocks["sector"] != ""]
    if 2 * len(stocks) <= len(security_types):
        return {}, None
    use_market_cap = (
        len(universe.currencies) == 1
        and stocks["market_cap"].notna().mean() > _MIN_MARKET_CAP_COVERAGE
    )
    groups = stocks.groupby("sector")["market_cap"]
    sizes = groups.sum() if use_market_cap else groups.size()
    weights = {str(sector): float(size / sizes.sum()) for sector, size in sizes.items()}
    if use_market_cap:
        return weights, SummaryCode.SECTORS_BY_MARKET_CAP()
    return weights, SummaryCode.SECTORS_BY_STOCK_COUNT()


def _expand_nested_funds(fund: str, holdings_by_fund: Mapping[str, FundHoldings]) -> FundHoldings:
    """Return the company holdings of `fund`, expanding nested funds recursively.

    A nested fund without data is dropped, so that its weight counts as unknown.
    """
    holdings = holdings_by_fund.get(fund, FundHoldings())
    other_funds = {ticker: other for ticker, other in holdings_by_fund.items() if ticker != fund}
    weights: dict[str, float] = defaultdict(float)
    names = dict(holdings.names)
    for ticker, weight in holdings.weights.items():
        nested = other_funds.get(ticker)
        name = holdings.names.get(ticker, "")
        if nested and (nested.weights or nested.sector_weights):
            expanded = _expand_nested_funds(ticker, other_funds)
            names |= expanded.names
            for company, nested_weight in expanded.weights.items():
                weights[company] += weight * nested_weight
        elif not is_nested_fund(ticker, name):
            weights[ticker] += weight
    # An issuer's file assigns nested funds to an arbitrary sector, such as Financials.
    file_lists_funds = holdings.file_name and holdings.weights.keys() - weights.keys()
    sector_weights = {
        sector: weight
        for sector, weight in holdings.sector_weights.items()
        if sector in PSEUDO_SECTORS or not file_lists_funds
    }
    return FundHoldings(dict(weights), names, sector_weights)


def _restore_exchange_suffixes(
    fund: FundHoldings, name_by_ticker: Mapping[str, str]
) -> FundHoldings:
    """Return `fund` with each bare symbol keyed by the known ticker that has its root and name.

    A fund outside the US may list Telus as T. If T is known as another company, the holding is
    keyed by its name instead.
    """
    tickers_by_root = defaultdict(list)
    for ticker in sorted(filter(name_by_ticker.get, name_by_ticker), key=len):
        tickers_by_root[strip_exchange_suffix(ticker)].append(ticker)
    weights: dict[str, float] = defaultdict(float)
    names = {}
    for key, weight in fund.weights.items():
        name = fund.names.get(key, "")
        if name and (tickers := tickers_by_root.get(key)):
            matches = (item for item in tickers if are_names_similar(name, name_by_ticker[item]))
            key = next(matches, name if key in tickers else key)
        weights[key] += weight
        names[key] = name
    return FundHoldings(dict(weights), names, fund.sector_weights)


def _resolve_holding_tickers(fund: FundHoldings, name_by_ticker: Mapping[str, str]) -> FundHoldings:
    """Return `fund` with its holdings keyed by the matching tickers of `name_by_ticker`.

    A holding matches another form of its ticker or, if it has no ticker, a unique company name.
    """
    if not fund.weights:  # saves indexing the names for each fund whose holdings are unknown
        return fund
    resolved = match_tickers(list(fund.weights), list(name_by_ticker))
    tickers_by_name = defaultdict(list)
    for ticker, name in name_by_ticker.items():
        tickers_by_name[normalize_company_name(name)].append(ticker)
    weights: dict[str, float] = defaultdict(float)
    names = {}
    for key, weight in fund.weights.items():
        is_keyed_by_name = key == fund.names.get(key)
        candidates = tickers_by_name[normalize_company_name(key)] if is_keyed_by_name else []
        matches = [ticker for ticker in candidates if is_same_company(key, name_by_ticker[ticker])]
        fallback_key = matches[0] if len(matches) == 1 else key
        new_key = resolved.get(key) or fallback_key
        weights[new_key] += weight
        names[new_key] = fund.names.get(key, "")
    return FundHoldings(dict(weights), names, fund.sector_weights)
