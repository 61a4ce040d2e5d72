"""The immutable document: a price source, its market data, and the user's portfolios and settings.

This module also defines the example portfolio, which the window shows on the sample until the user
has a portfolio.
"""

from dataclasses import dataclass, field, replace
from datetime import date
from typing import Annotated, Any

import pandas as pd

from stockmap.model.default_names import EXAMPLE_NAME
from stockmap.model.fx_rates import FxRateHistory
from stockmap.model.portfolio import Portfolio
from stockmap.model.position import Position
from stockmap.model.reference_data import FundHoldings, ReferenceData
from stockmap.model.settings import Settings, SuggestionOptions
from stockmap.model.universe import ListingEdits, Universe
from stockmap.tabular.parse_options import ParseOptions
from stockmap.utils.errors import InputError
from stockmap.utils.formatting import make_unique_name
from stockmap.utils.serialization import Stored
from stockmap.utils.translation import tr

# A typical first portfolio: well-known companies that are less diversified than they appear.
_EXAMPLE_QUANTITIES = {
    "AAPL": 80,
    "MSFT": 120,
    "CSCO": 200,
    "JPM": 120,
    "BAC": 350,
    "C": 130,
    "GS": 30,
    "XOM": 120,
    "CVX": 70,
    "DIS": 50,
}
_EXAMPLE_POSITIONS = tuple(
    Position(ticker, shares=float(quantity), shares_as_of=date(2018, 2, 27))
    for ticker, quantity in _EXAMPLE_QUANTITIES.items()
)
EXAMPLE_PORTFOLIO = Portfolio(
    _EXAMPLE_POSITIONS, EXAMPLE_NAME, example_positions=_EXAMPLE_POSITIONS
)


@dataclass(frozen=True)
class PriceSource:
    """The origin of a document's prices, kept for reloading them. The default is the sample.

    Attributes:
        files: Paths of price files or directories.
        lists: Names of built-in lists to download.
        tickers: Additional tickers to download.
        listing_path: Path of a file of names and sectors.
        volume_path: Path of a table of shares traded.
        title: The title for the universe.
        parse_options: The user's overrides for parsing `files`.
    """

    files: Annotated[tuple[str, ...], Stored("files")] = ()
    lists: Annotated[tuple[str, ...], Stored("lists")] = ()
    tickers: Annotated[tuple[str, ...], Stored("tickers")] = ()
    listing_path: Annotated[str | None, Stored("listing")] = None
    volume_path: Annotated[str | None, Stored("volume")] = None
    title: Annotated[str, Stored("title")] = ""
    parse_options: Annotated[ParseOptions, Stored("answers")] = field(default_factory=ParseOptions)

    @property
    def is_downloaded(self) -> bool:
        return bool(self.lists or self.tickers) and not self.files

    @property
    def is_sample(self) -> bool:
        return not (self.files or self.is_downloaded)

    @property
    def paths(self) -> list[str]:
        """The paths of all price, listing and volume files."""
        return [*self.files, *filter(None, [self.listing_path, self.volume_path])]


@dataclass(frozen=True)
class PortfolioCollection:
    """A document's portfolios and the index of the current one.

    There is always at least one portfolio, which may be empty.
    """

    items: Annotated[tuple[Portfolio, ...], Stored("each")] = (Portfolio(),)
    current_index: Annotated[int, Stored("shown")] = 0

    def __post_init__(self) -> None:
        if not 0 <= self.current_index < len(self.items):
            raise InputError(f"There is no portfolio number {self.current_index}.")

    @property
    def current(self) -> Portfolio:
        return self.items[self.current_index]

    @property
    def tickers(self) -> list[str]:
        """The unique tickers of all portfolios and journals, the current portfolio's first."""
        portfolios = (self.current, *self.items)
        ticker_lists = (
            *(portfolio.priced_tickers for portfolio in portfolios),
            *(entry.tickers for portfolio in portfolios for entry in portfolio.journal),
        )
        return list(dict.fromkeys(ticker for tickers in ticker_lists for ticker in tickers))

    @property
    def has_example(self) -> bool:
        return any(portfolio.example_positions for portfolio in self.items)

    def without_example(self) -> PortfolioCollection:
        """Return a copy without example positions. An unedited example is dropped entirely."""
        if not self.has_example:
            return self
        retained: tuple[Portfolio, ...] = ()
        current_index = 0
        for index, portfolio in enumerate(self.items):
            user_portfolio = portfolio.without_example()
            if portfolio.example_positions and user_portfolio == Portfolio():
                continue
            if index <= self.current_index:
                current_index = len(retained)
            name = _make_unique_name(user_portfolio.name, retained)
            retained = (*retained, replace(user_portfolio, name=name))
        return PortfolioCollection(retained or (Portfolio(),), current_index)

    def with_current(self, portfolio: Portfolio) -> PortfolioCollection:
        """Return a copy in which `portfolio` replaces the current portfolio."""
        index = self.current_index
        return replace(self, items=(*self.items[:index], portfolio, *self.items[index + 1 :]))

    def with_added(self, portfolio: Portfolio) -> PortfolioCollection:
        """Return a copy with `portfolio` added and made current.

        A user's portfolio replaces the example. If an existing portfolio has the same positions, it
        is made current instead. An empty current portfolio is replaced and passes on its custom
        name, but a portfolio with positions is never replaced.
        """
        if self.has_example and not portfolio.example_positions:
            return self.without_example().with_added(portfolio)
        portfolio = portfolio.with_shares_as_of(date.today())
        for index, existing in enumerate(self.items):
            if existing.all_positions and _strip_share_dates(existing) == _strip_share_dates(
                portfolio
            ):
                return replace(self, current_index=index)
        current = self.current
        if current.journal and not (current.all_positions or portfolio.journal):
            portfolio = portfolio.with_journal_of(current)
        is_named_placeholder = not current.all_positions and current.name != Portfolio.name
        if is_named_placeholder and portfolio.all_positions:
            return self.with_current(replace(portfolio, name=current.name))
        if current.all_positions or is_named_placeholder:
            retained = self.items
        else:
            retained = self._get_other_portfolios()
        portfolio = replace(portfolio, name=_make_unique_name(portfolio.name, retained))
        return PortfolioCollection((*retained, portfolio), len(retained))

    def with_imported(self, portfolio: Portfolio, update_existing: bool) -> PortfolioCollection:
        """Return a copy with the imported `portfolio` as the current portfolio.

        If `update_existing` is true, `portfolio` is an update of the portfolio with its name, and
        replaces that. Otherwise see `with_added`.
        """
        for index, existing in enumerate(self.items if update_existing else ()):
            if existing.name == portfolio.name:
                return replace(self, current_index=index).with_current(portfolio)
        return self.with_added(portfolio)

    def without_current(self) -> PortfolioCollection:
        """Return a copy without the current portfolio, in which its predecessor is current."""
        return PortfolioCollection(
            self._get_other_portfolios() or (Portfolio(),), max(self.current_index - 1, 0)
        )

    def with_current_renamed(self, name: str) -> PortfolioCollection:
        """Return a copy whose current portfolio is called `name`, numbered if that is taken.

        Raises:
            InputError: If `name` is blank.
        """
        name = name.strip()
        if not name:
            raise InputError(tr("Give the portfolio a name."))
        unique_name = _make_unique_name(name, self._get_other_portfolios())
        return self.with_current(replace(self.current, name=unique_name))

    def merge_with(self, other: PortfolioCollection) -> PortfolioCollection:
        """Return a copy with the non-empty portfolios of `other` added."""
        merged = self
        # Adding `other.current` a second time makes it current without duplicating it.
        for portfolio in (*other.items, other.current):
            if portfolio.all_positions:
                merged = merged.with_added(portfolio)
        return merged

    def _get_other_portfolios(self) -> tuple[Portfolio, ...]:
        return self.items[: self.current_index] + self.items[self.current_index + 1 :]


def _make_unique_name(name: str, portfolios: tuple[Portfolio, ...]) -> str:
    return make_unique_name(name, {portfolio.name for portfolio in portfolios})


def _strip_share_dates(portfolio: Portfolio) -> list[Position]:
    return [replace(position, shares_as_of=None) for position in portfolio.all_positions]


@dataclass(frozen=True, eq=False)
class Document:
    """The contents of a window or a saved map.

    Attributes:
        source: The origin of the prices.
        universe: The prices and listing, or None until they are loaded.
        settings: The settings of the analysis and the layout.
        portfolios: The user's portfolios.
        suggestion_options: The objective and the filters for suggestions.
        listing_edits: The user's edits to the listing.
        removed_tickers: The tickers that the user removed from the universe.
        rates: Exchange rates.
        user_fund_holdings: Fund holdings read from the user's files, by fund ticker.
        fetched_reference_data: Benchmark prices and fund holdings from Yahoo.
        previous_end_date: The last price date before the most recent price update.
        coordinates: The finished layout for `universe` and `settings`, with columns `x` and `y`.
        view_state: The window's display state, as JSON values.
    """

    source: PriceSource = field(default_factory=PriceSource)
    universe: Universe | None = None
    settings: Settings = field(default_factory=Settings)
    portfolios: PortfolioCollection = field(default_factory=PortfolioCollection)
    suggestion_options: SuggestionOptions = field(default_factory=SuggestionOptions)
    listing_edits: ListingEdits = field(default_factory=dict)
    removed_tickers: tuple[str, ...] = ()
    rates: FxRateHistory = field(default_factory=FxRateHistory)
    user_fund_holdings: dict[str, FundHoldings] = field(default_factory=dict)
    fetched_reference_data: ReferenceData = field(default_factory=ReferenceData)
    previous_end_date: date | None = None
    coordinates: pd.DataFrame | None = None
    view_state: dict[str, Any] = field(default_factory=dict)

    @property
    def portfolio(self) -> Portfolio:
        """The current portfolio."""
        return self.portfolios.current

    @property
    def reference_data(self) -> ReferenceData:
        """The fetched reference data, overridden by the user's fund holdings."""
        return self.fetched_reference_data.with_funds(self.user_fund_holdings)

    def with_portfolio(self, portfolio: Portfolio, update_existing: bool = False) -> Document:
        """Return a copy with `portfolio` imported. See `PortfolioCollection.with_imported`."""
        return replace(self, portfolios=self.portfolios.with_imported(portfolio, update_existing))

    def with_user_data_from(self, other: Document) -> Document:
        """Return a copy with the portfolios, edits, suggestion options and fund files of `other`.

        Exchange rates and fetched reference data are merged, and this document's take precedence.
        """
        return replace(
            self,
            suggestion_options=other.suggestion_options,
            listing_edits=other.listing_edits,
            removed_tickers=other.removed_tickers,
            user_fund_holdings=other.user_fund_holdings,
            portfolios=self.filter_example_portfolio(other.portfolios),
            rates=other.rates.merge_newer(self.rates),
            fetched_reference_data=other.fetched_reference_data.merge_newer(
                self.fetched_reference_data
            ),
            previous_end_date=self._compute_previous_end_date(other),
        )

    def filter_example_portfolio(self, portfolios: PortfolioCollection) -> PortfolioCollection:
        """Return `portfolios` without the example, unless this document's source is the sample.

        This keeps the example from being downloaded or valued as if it were a real portfolio.
        """
        return portfolios if self.source.is_sample else portfolios.without_example()

    def _compute_previous_end_date(self, previous: Document) -> date | None:
        """Return `previous_end_date` after a reload of `previous`, or None for another source."""
        has_same_source = (
            self.source.files == previous.source.files
            and self.source.lists == previous.source.lists
            and self.source.is_sample == previous.source.is_sample
        )
        if not (has_same_source and self.universe and previous.universe):
            return None
        if self.universe.last_date > previous.universe.last_date:
            return previous.universe.last_date
        return previous.previous_end_date

    def merge_previous_document(self, previous: Document) -> Document:
        """Return a copy with the user data of `previous`, and the portfolios of both documents."""
        portfolios = previous.portfolios.without_example().merge_with(self.portfolios)
        return replace(self.with_user_data_from(previous), portfolios=portfolios)


def add_example_if_empty(portfolios: PortfolioCollection) -> PortfolioCollection:
    """Return `portfolios` with the example added and made current, unless any has positions."""
    if any(portfolio.all_positions for portfolio in portfolios.items):
        return portfolios
    retained = tuple(portfolio for portfolio in portfolios.items if portfolio != Portfolio())
    return PortfolioCollection((*retained, EXAMPLE_PORTFOLIO), len(retained))
