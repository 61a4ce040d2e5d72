"""Portfolio analysis, suggestions and planning, shared by the GUI, the commands and the API."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import pandas as pd

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.model.constraints import RebalanceConstraints
from stockmap.model.portfolio import Portfolio
from stockmap.model.progress import JobContext
from stockmap.portfolio.risk import RiskAnalysis, analyze_risk
from stockmap.portfolio.stale_prices import require_current_prices
from stockmap.portfolio.stress_test import StressTestResult, label_valuations, run_stress_test
from stockmap.portfolio.summary import PortfolioSummary, summarize_portfolio
from stockmap.portfolio.valuation import Valuation
from stockmap.rebalancing.plan import Plan
from stockmap.rebalancing.planner import create_plan, require_held_tickers
from stockmap.services.keywords import (
    Keywords,
    apply_plan_keywords,
    apply_suggestion_keywords,
    to_string_list,
)
from stockmap.services.loading import ensure_fx_rates, value_current_portfolio
from stockmap.services.reference_data import find_missing_reference_data, read_fund_files
from stockmap.storage.document import Document
from stockmap.suggestions.picks import Picks, pick_securities
from stockmap.suggestions.suggest import suggest_securities

# With the default maximum weight, five new stocks would take only half of a first investment.
FIRST_PORTFOLIO_MAX_WEIGHT = 0.3
# The sales that the window offers while a plan has no budget.
PROPOSED_SELL_FRACTION = 0.1


def get_default_constraints(valuation: Valuation) -> RebalanceConstraints:
    """Return the plan constraints for a portfolio that has no saved constraints."""
    if valuation.tickers:
        return RebalanceConstraints()
    return RebalanceConstraints(max_weight=FIRST_PORTFOLIO_MAX_WEIGHT)


@dataclass(frozen=True, eq=False)
class PortfolioService:
    """An immutable snapshot of a document's current portfolio, which any thread may use.

    Attributes:
        document: The portfolios, suggestion options, exchange rates and reference data.
        dataset: The cleaned returns for the document's prices and settings.
        valuation: The document's current portfolio, valued at the latest prices.
    """

    document: Document
    dataset: ReturnsDataset
    valuation: Valuation

    @classmethod
    def from_document(cls, document: Document, dataset: ReturnsDataset) -> Self:
        """Value the current portfolio with the exchange rates that `document` already has."""
        return cls(document, dataset, value_current_portfolio(document))

    @property
    def pick_valuation(self) -> Valuation:
        """The holdings that picks diversify: the portfolio's, or none for a standalone basket."""
        document = self.document
        if not document.suggestion_options.ignores_holdings:
            return self.valuation
        portfolios = document.portfolios.with_current(Portfolio())
        return value_current_portfolio(replace(document, portfolios=portfolios))

    def value_portfolio(self, portfolio: Portfolio, job_context: JobContext) -> Valuation:
        """Value a portfolio for comparison, fetching any exchange rates that it needs."""
        portfolios = self.document.portfolios.with_current(portfolio)
        document = replace(self.document, portfolios=portfolios)
        return value_current_portfolio(ensure_fx_rates(document, self.dataset, job_context))

    def with_fund_files(self, paths: Mapping[str, str | Path]) -> Self:
        """Return a copy with funds' holdings read from `paths`, which is keyed by fund ticker."""
        fund_holdings = self.document.user_fund_holdings | read_fund_files(paths, self.valuation)
        return replace(self, document=replace(self.document, user_fund_holdings=fund_holdings))

    def ensure_reference_data(
        self, job_context: JobContext, ask_yahoo: bool = False, valuation: Valuation | None = None
    ) -> Self:
        """Return a copy with the benchmark prices and fund holdings that can be obtained.

        Args:
            job_context: Supplies offline mode and cancellation.
            ask_yahoo: Whether to download even if the prices come from a file. A request reveals
                which funds are held, so by default only the cache is read in that case.
            valuation: The holdings that need the data. Defaults to the current portfolio.
        """
        document = self.document
        may_download = ask_yahoo or document.source.is_downloaded
        if document.portfolio.is_example or not may_download:
            job_context = replace(job_context, offline=True)
        missing = find_missing_reference_data(
            self.dataset.without_provisional, valuation or self.valuation, document.reference_data
        )
        fetched = document.fetched_reference_data.merge_newer(missing.fetch(job_context))
        return replace(self, document=replace(document, fetched_reference_data=fetched))

    def is_reference_data_missing(self) -> bool:
        """Return whether Yahoo may have benchmark prices or fund holdings that are not loaded."""
        missing = find_missing_reference_data(
            self.dataset.without_provisional, self.valuation, self.document.reference_data
        )
        return bool(missing)

    def analyze_risk(self) -> RiskAnalysis:
        """Compute the portfolio's volatility, risk contributions and similarity."""
        return analyze_risk(self.dataset, self.valuation)

    def summarize_portfolio(self, risk_analysis: RiskAnalysis) -> PortfolioSummary:
        """Compute the portfolio's exposures, given the result of `analyze_risk`."""
        return summarize_portfolio(
            self.dataset,
            self.valuation,
            risk_analysis,
            self.document.reference_data,
            self.document.previous_end_date,
        )

    def suggest_securities(self, count: int | None = None) -> pd.DataFrame:
        """Select stocks to add, best first. `count` overrides that of the suggestion options."""
        options = self.document.suggestion_options
        if count is not None:
            options = replace(options, count=count)
        return suggest_securities(self.dataset, self.pick_valuation, options)

    def pick_securities(self) -> Picks:
        """Select stocks as `suggest_securities` does, and compare them with random stocks."""
        return pick_securities(self.dataset, self.pick_valuation, self.document.suggestion_options)

    def with_suggestion_keywords(self, keywords: Keywords) -> Self:
        """Return a copy with suggestion `keywords` applied to the document's options.

        Raises:
            InputError: If a value is out of range, or `lock` names a stock that is not on the map.
        """
        dataset = self.dataset.unfiltered
        resolved_keywords = dict(keywords)
        for keyword in ("lock", "never"):  # Saved locks and exclusions have the list's spelling.
            tickers = to_string_list(() if keywords.get(keyword) is None else keywords[keyword])
            matches = dataset.resolve_tickers(tickers)
            resolved_keywords[keyword] = [matches.get(ticker, ticker) for ticker in tickers]
        # Saved locks may name a stock of another list, so they are not checked.
        dataset.get_rows(resolved_keywords["lock"])
        options = apply_suggestion_keywords(self.document.suggestion_options, resolved_keywords)
        return replace(self, document=replace(self.document, suggestion_options=options))

    def resolve_constraints(self, keywords: Keywords) -> RebalanceConstraints:
        """Apply plan `keywords` to the portfolio's saved constraints, or else to the defaults.

        Raises:
            InputError: If a value is out of range, `keep` or `release` names a stock that is not
                held, or `deposit_to` is not an account.
        """
        base = self.valuation.portfolio.constraints or get_default_constraints(self.valuation)
        constraints = apply_plan_keywords(base, keywords)
        # Saved constraints may name a stock that has since been sold, so they are not checked.
        tickers_by_keyword = {"keep": constraints.no_sell, "release": constraints.released_funds}
        for keyword, tickers in tickers_by_keyword.items():
            if keywords.get(keyword) is not None:
                require_held_tickers(self.dataset, self.valuation, tickers, keyword)
        if account_name := keywords.get("deposit_to"):
            self.valuation.scope.get_account(account_name)
        return constraints

    def create_plan(self, constraints: RebalanceConstraints) -> Plan:
        """Compute the orders that satisfy `constraints` and the document's suggestion filters.

        Raises:
            StalePricesError: If a statement is newer than the prices, unless that is allowed.
            InputError: As `create_plan` does.
        """
        if not constraints.allows_stale_prices:
            require_current_prices(self.valuation)
        document = self.document
        return create_plan(
            self.dataset,
            self.valuation,
            constraints,
            document.suggestion_options,
            document.reference_data,
        )

    def run_stress_test(
        self, plan: Plan | None, other: Valuation | None = None
    ) -> StressTestResult:
        """Backtest the portfolio, the outcome of `plan` and `other` through market drawdowns."""
        planned_valuation = plan.valuation_if_changed if plan else None
        valuations = label_valuations(self.valuation, planned_valuation, other)
        return run_stress_test(self.dataset, valuations, self.document.reference_data)
