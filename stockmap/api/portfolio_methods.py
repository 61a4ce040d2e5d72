"""The methods of `StockMap` that analyse holdings and suggest additions."""

import warnings
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

import pandas as pd

from stockmap.api.holdings import FundFilePaths, HoldingsLike, to_portfolio
from stockmap.mapping.embedding import StockEmbedding
from stockmap.model.fx_rates import FxRateHistory
from stockmap.model.messages.message import format_messages
from stockmap.model.progress import JobContext, run_to_completion
from stockmap.model.settings import (
    DEFAULT_SUGGESTION_COUNT,
    DateLike,
    Objective,
    SuggestionOptions,
    parse_date,
)
from stockmap.portfolio.backtest import backtest_buy_and_hold
from stockmap.portfolio.risk import RiskAnalysis
from stockmap.portfolio.stress_test import StressTestResult, label_valuations
from stockmap.portfolio.summary import PortfolioSummary
from stockmap.portfolio.valuation import Valuation
from stockmap.rebalancing.plan import Plan
from stockmap.services.keywords import (
    EXTRA_PICK_KEYWORDS,
    Keywords,
    apply_suggestion_keywords,
)
from stockmap.services.loading import (
    ensure_fx_rates,
    find_portfolio_currencies,
)
from stockmap.services.portfolio_service import PortfolioService
from stockmap.storage.document import Document, PortfolioCollection
from stockmap.suggestions.suggest import get_exclusion_reasons
from stockmap.suggestions.walk_forward import WalkForwardResult, run_walk_forward
from stockmap.utils.errors import (
    require_keywords,
)
from stockmap.utils.memo import Memo, MemoKey

_LATEST_VALUATION_KEY = MemoKey[Valuation]()


@dataclass(frozen=True, eq=False, repr=False)
class PortfolioMethods(StockEmbedding):
    """A base of `StockMap`, with the state that values a `holdings` argument."""

    offline: bool = False
    previous_end_date: date | None = None
    # Keyed by the required currencies, so that portfolios which share them need only one download.
    _rates_cache: dict[frozenset[str], FxRateHistory] = field(default_factory=dict)
    _memo: Memo = field(default_factory=Memo, init=False)

    def portfolio(self, holdings: HoldingsLike) -> RiskAnalysis:
        """Analyse the risk and the diversification of a portfolio.

        Args:
            holdings: A portfolio, weights by ticker, or tickers.

        Returns:
            A risk analysis with `figures` (`volatility`, `bets` and `similarity`), `currency`,
                `weights` (including cash), `risk_shares` (risk contributions), `groups` (of
                similar holdings), `twins` (highly similar pairs), `missing` (holdings without
                usable prices), `missing_share` (their fraction of the portfolio), `similarities`
                and `warnings`.

        Raises:
            InputError: If `holdings` is invalid or cannot be valued.
        """
        return self._create_service(holdings).analyze_risk()

    def summary(
        self, holdings: HoldingsLike, funds: FundFilePaths = None, ask_yahoo: bool = False
    ) -> PortfolioSummary:
        """Summarize a portfolio's exposures, looking through its funds.

        Args:
            holdings: A portfolio, weights by ticker, or tickers.
            funds: The paths of fund holdings files, by fund ticker.
            ask_yahoo: Whether to download benchmark prices and fund holdings, which sends the
                funds' tickers to Yahoo. Otherwise, or if the map is offline, the cache is used.

        Returns:
            A summary with `sentences`, `sectors`, `benchmark`, `beta`, `exposures` (look-through
                weights), `unknown` (the unknown part of each fund) and `changes` (gains and losses
                since the `previous` map).

        Raises:
            InputError: If `holdings` cannot be valued, or `funds` names an invalid file or a fund
                that is not held.
        """
        service = self._create_service(holdings)
        risk_analysis = service.analyze_risk()
        service = service.with_fund_files(funds or {})
        service = service.ensure_reference_data(JobContext(self.offline), ask_yahoo)
        return service.summarize_portfolio(risk_analysis)

    def suggest(
        self,
        count: int = DEFAULT_SUGGESTION_COUNT,
        holdings: HoldingsLike = None,
        goal: Objective = "similarity",
        **options: Any,
    ) -> pd.DataFrame:
        """Suggest securities that would diversify a portfolio.

        Args:
            count: The maximum number of suggestions.
            holdings: A portfolio, weights by ticker, or tickers. With None, the suggestions form
                an equal-weight basket.
            goal: The quantity to minimize: "similarity" or "volatility".
            **options: Any of these keywords:
                weight: The fraction of the portfolio that one purchase becomes. Default 0.05.
                sectors: The sectors to choose from. Default: all.
                funds: True for stocks and funds, or False for stocks only. Default: inferred
                    from the holdings and the universe.
                niche: Whether to allow narrow funds, single commodities, currencies and notes.
                    Default False.
                lock: Tickers to include whatever the filters say, unless they are held. They
                    count towards `count`, and the others are selected to complement them.
                never: Tickers to exclude.
                screens: Whether to exclude candidates with, for example, stale prices, a short
                    history or very high volatility. Default True.

        Returns:
            A frame indexed by ticker, best first. Its columns include `name`, `sector`,
                `similarity`, `closest`, `volatility`, `yearly_return`, `drawdown` and `caution`,
                and the portfolio's metrics before and after the purchase, such as
                `volatility_before` and `volatility_after`. Its `attrs` has the picks'
                `mean_similarity`, and the `random_similarity` of stocks drawn at random.

        Raises:
            InputError: If a keyword is unknown, a value is invalid, a locked stock is not on the
                map, or no holding is usable.
        """
        require_keywords(options, EXTRA_PICK_KEYWORDS)
        keywords = options | {"count": count, "goal": goal}
        picks = self._create_service(holdings).with_suggestion_keywords(keywords).pick_securities()
        picks.table.attrs.update(
            mean_similarity=picks.mean_similarity, random_similarity=picks.random_similarity
        )
        return picks.table

    def passed_over(self, holdings: HoldingsLike = None, **options: Any) -> dict[str, str]:
        """Explain why the screens exclude stocks from the suggestions.

        Args:
            holdings: A portfolio, weights by ticker, tickers, or None.
            **options: The keyword options of `suggest`.

        Returns:
            The reason for each screened-out ticker. Being held, or being filtered out by
                `options`, is not reported.

        Raises:
            InputError: If a keyword is unknown or a value is invalid.
        """
        require_keywords(options, EXTRA_PICK_KEYWORDS)
        service = self._create_service(holdings).with_suggestion_keywords(options)
        reasons = get_exclusion_reasons(
            self.dataset, service.document.suggestion_options, service.valuation
        )
        return format_messages(reasons)

    def hold_up(
        self,
        count: int = DEFAULT_SUGGESTION_COUNT,
        holdings: HoldingsLike = None,
        goal: Objective = "similarity",
        **options: Any,
    ) -> WalkForwardResult:
        """Run a walk-forward test of `suggest`.

        The selection is repeated at past dates using only earlier prices, and each selection is
        evaluated over the following year.

        Args:
            count: The number of suggestions at each date.
            holdings: A portfolio, weights by ticker, tickers, or None.
            goal: The quantity to minimize: "similarity" or "volatility".
            **options: The keyword options of `suggest`.

        Returns:
            A result with `results` (a table by date), `verdict` (one sentence) and `summary`.

        Raises:
            InputError: If a keyword is unknown, a value is invalid, or the history is too short.
        """
        require_keywords(options, EXTRA_PICK_KEYWORDS)
        keywords = options | {"count": count, "goal": goal}
        service = self._create_service(holdings).with_suggestion_keywords(keywords)
        suggestion_options = service.document.suggestion_options
        steps = run_walk_forward(self.dataset, service.valuation, suggestion_options)
        return run_to_completion(steps, WalkForwardResult)

    def replay(
        self, holdings: HoldingsLike, start: DateLike = None, end: DateLike = None
    ) -> pd.Series:
        """Run a buy-and-hold backtest of a portfolio's current weights.

        Args:
            holdings: A portfolio, weights by ticker, or tickers.
            start: The purchase date, as a date or ISO 8601 text. None means the first price date.
            end: The last date. None means the last price date.

        Returns:
            The portfolio's value by date, starting at 1.0.

        Raises:
            InputError: If a date is invalid, the period has fewer than two days of prices, or no
                holding has both prices and a size.

        Warns:
            UserWarning: For each caveat, such as a proxy that extends a short price history.
        """
        backtest = backtest_buy_and_hold(self.dataset, self._create_service(holdings).valuation)
        values = backtest.compute_values(parse_date(start), parse_date(end, end_of_period=True))
        for message in backtest.iter_warnings(values.index[0], values.index[-1]):
            warnings.warn(str(message), stacklevel=2)
        return values

    def look_back(self, held: HoldingsLike | Plan, other: HoldingsLike = None) -> StressTestResult:
        """Run a historical stress test over the benchmark's deepest drawdowns.

        Args:
            held: Holdings, or a plan. A plan is tested together with the holdings it starts from.
            other: Further holdings to compare with.

        Returns:
            A result with `values` (the backtest of each portfolio and of the benchmark), `worst`
                (the maximum drawdown of each), `falls` (the benchmark's drawdowns), `losses` and
                `money` (the returns in those drawdowns, as fractions and as amounts) and `notes`.

        Raises:
            InputError: If there are no holdings and no orders, or a portfolio has no prices.
        """
        plan = held if isinstance(held, Plan) else None
        service = self._create_service(held)
        other_valuation = self._create_service(other).valuation
        planned_valuation = plan.valuation_if_changed if plan else None
        valuations = label_valuations(service.valuation, planned_valuation, other_valuation)
        # The first non-empty portfolio determines the benchmark.
        first_valuation = next(iter(valuations.values()))
        service = service.ensure_reference_data(JobContext(self.offline), valuation=first_valuation)
        return service.run_stress_test(plan, other_valuation)

    def _create_service(
        self, holdings: HoldingsLike | Plan, suggestion_keywords: Keywords | None = None
    ) -> PortfolioService:
        """Create the service for `holdings`, or for the holdings that a plan starts from."""
        portfolio = (
            holdings.valuation.portfolio if isinstance(holdings, Plan) else to_portfolio(holdings)
        )
        document = Document(
            universe=self.dataset.universe,
            settings=self.settings,
            portfolios=PortfolioCollection((portfolio,)),
            suggestion_options=apply_suggestion_keywords(
                SuggestionOptions(), suggestion_keywords or {}
            ),
            rates=self.dataset.rates,
            previous_end_date=self.previous_end_date,
        )
        if isinstance(holdings, Plan):
            return PortfolioService(document, self.dataset, holdings.valuation)
        currencies = find_portfolio_currencies(document, self.dataset)
        if currencies not in self._rates_cache:
            rates = ensure_fx_rates(document, self.dataset, JobContext(self.offline)).rates
            self._rates_cache[currencies] = rates
        document = replace(document, rates=self._rates_cache[currencies])
        # A series of plans for one portfolio then shares its valuation and its tax model.
        valuation = self._memo.get(_LATEST_VALUATION_KEY)
        if valuation and valuation.portfolio is portfolio:
            return PortfolioService(document, self.dataset, valuation)
        service = PortfolioService.from_document(document, self.dataset)
        self._memo.set(_LATEST_VALUATION_KEY, service.valuation)
        return service
