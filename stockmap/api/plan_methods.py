"""The methods of `StockMap` that compute and evaluate a plan."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from stockmap.api.holdings import HoldingsLike, to_portfolio
from stockmap.api.portfolio_methods import PortfolioMethods
from stockmap.broker_import.reader import add_keyword_hint
from stockmap.model.constraints import SweepParameter
from stockmap.model.progress import JobContext, run_to_completion
from stockmap.model.settings import (
    Objective,
)
from stockmap.model.tax_profile import TaxSetting
from stockmap.rebalancing.constraints import require_total_value
from stockmap.rebalancing.plan import Plan
from stockmap.rebalancing.planner import compute_risk_curve, compute_tax_curve
from stockmap.rebalancing.walk_forward import run_plan_walk_forward
from stockmap.services.account_edits import restrict_accounts
from stockmap.services.journal import build_journal_table
from stockmap.services.keywords import (
    EXTRA_PLAN_KEYWORDS,
    EXTRA_SUGGESTION_KEYWORDS,
)
from stockmap.suggestions.walk_forward import WalkForwardResult
from stockmap.utils.errors import (
    require_choice,
    require_keywords,
)

# For a portfolio of weights, amounts are multiples of its value. A larger one must mean money.
_MAX_INVEST_WEIGHT = 10
_MAX_FEE_WEIGHT = 0.01


class PlanMethods(PortfolioMethods):
    """A base of `StockMap`."""

    def plan(
        self,
        holdings: HoldingsLike,
        invest: float = 0,
        sell: float = 0,
        count: int = 5,
        goal: Objective = "similarity",
        keep: Iterable[str] = (),
        largest: float | None = None,
        *,
        tax: TaxSetting = None,
        max_tax: float | None = None,
        fee: float = 0,
        **options: Any,
    ) -> Plan:
        """Compute the orders that best diversify a portfolio within the given constraints.

        Amounts are in the portfolio's currency. If `holdings` has only weights and no total value,
        amounts and `pinned` orders are fractions of the portfolio instead.

        Args:
            holdings: A portfolio, weights by ticker, or tickers. With None, the plan builds a new
                portfolio from `invest`.
            invest: The amount of new money.
            sell: The maximum fraction of the portfolio's value to sell.
            count: The maximum number of new positions.
            goal: "similarity" maximizes the number of independent bets (the squared
                diversification ratio), and "volatility" minimizes volatility.
            keep: The tickers of holdings that must not be sold.
            largest: The maximum weight to which a purchase may raise a position. None means 0.10,
                or 0.30 if there are no holdings.
            tax: "US", "UK", "DE", "CA", "JP", "KR", a `TaxProfile`, False to ignore tax, or None
                for the portfolio's own rules, which default to those of its accounts' currency.
            max_tax: The maximum estimated tax. None selects the cheapest plan that keeps nine
                tenths of the improvement of a plan that ignores tax.
            fee: The broker's fee for each order.
            **options: The candidate filters of `suggest`, and any of these keywords:
                smallest: The minimum value of an order. Default: 5% of the amount that may be
                    traded.
                lot: The number of shares of which every order is a multiple. Default: 1, or the
                    exchange's board lot.
                fractions: Whether to trade in multiples of 0.0001 shares. It overrides `lot`.
                from_cash: Whether `invest` comes from the portfolio's cash. Default False.
                pinned: Fixed orders, as shares by ticker. A positive number buys, a negative
                    number sells, and 0 excludes the stock. They override the safeguards.
                deposit_to: The name of the account that receives `invest`.
                restricted: Whether an account may buy only what it holds, by account name.
                allow_stale_prices: Whether to plan although a statement is newer than the prices.
                safeguards: False lifts each of the following that is not given.
                max_purchase: One new stock's maximum fraction of the purchases. Default 0.35.
                small_position: A weight that is exempt from `max_purchase`. Default 0.02.
                max_similarity: The similarity that two new purchases stay below. Default 0.7.
                max_commodities: The maximum weight of commodities and gold. Default 0.05.
                min_benefit: The minimum relative reduction of risk per fraction sold. Default 0.25.
                allow_harm: Whether volatility and the loss in past crashes may rise.
                fill_classes: Whether a fund holder buys the missing asset classes. Default True.
                protect_funds: Whether broad index funds are never sold. Default True.
                release: The tickers of broad index funds that may be sold nevertheless.

        Returns:
            A plan with `orders` (by account and ticker), `trades` (by ticker), `lot_sales`,
                `estimated_tax` (NaN if unknown), `holdings` (the resulting portfolio), `cash_left`,
                the risk metrics `before`, `after` and `in_cash`, `notes` (the constraints that left
                money unspent) and `warnings`.

        Raises:
            InputError: If a keyword is unknown, a value is out of range, `keep` names a stock that
                is not held, a `pinned` order violates a constraint, or an amount of money is given
                for holdings that have no total value.
            TaxProfileError: If `tax` is needed because the accounts' currency does not settle it.
            BoardLotError: If an order needs a board lot that the listing does not give.
            StalePricesError: If a statement is newer than the prices.
        """
        require_keywords(options, (*EXTRA_PLAN_KEYWORDS, "restricted", *EXTRA_SUGGESTION_KEYWORDS))
        portfolio = to_portfolio(holdings)
        portfolio = restrict_accounts(portfolio, options.get("restricted") or {})
        service = self._create_service(portfolio, options)
        keywords = options | {
            "invest": invest,
            "sell": sell,
            "count": count,
            "goal": goal,
            "keep": keep,
            "largest": largest,
            "tax": tax,
            "max_tax": max_tax,
            "fee": fee,
        }
        service = service.ensure_reference_data(JobContext(self.offline))  # for the crashes
        constraints = service.resolve_constraints(keywords)
        amount = max(constraints.cash_to_invest, constraints.min_order_value or 0)
        if amount > _MAX_INVEST_WEIGHT or constraints.fee > _MAX_FEE_WEIGHT:
            require_total_value(service.valuation)
        with add_keyword_hint():
            return service.create_plan(constraints)

    def risk_curve(
        self, plan: Plan, lever: SweepParameter = "sell", most: float = 0.5
    ) -> pd.DataFrame:
        """Compute the portfolio's volatility as one parameter of a plan varies.

        Args:
            plan: A result of `plan`, whose other constraints are held fixed.
            lever: The parameter to vary: "sell" or "invest".
            most: The parameter's largest value, in the same unit as in `plan`. It starts at 0.

        Returns:
            A frame indexed by the parameter's value, with the columns `plan` (the volatility with
                the plan) and `cash` (with the money left in cash). Infeasible values are omitted.

        Raises:
            InputError: If `lever` is unknown or `most` is out of range.
        """
        require_choice("lever", lever, SweepParameter)
        # This validates `most`. The curve itself would silently omit invalid values.
        plan.constraints.with_parameter(lever, most)
        steps = compute_risk_curve(plan, lever, most)
        return run_to_completion(steps, pd.DataFrame)

    def tax_curve(self, plan: Plan) -> pd.DataFrame:
        """Compute the portfolio's risk as the `max_tax` of a plan varies.

        Args:
            plan: A result of `plan`, whose other constraints are held fixed.

        Returns:
            A frame indexed by `max_tax`, with the columns `tax`, `volatility` and `bets`. It is
                empty if paying tax would not improve the plan.
        """
        return run_to_completion(compute_tax_curve(plan), pd.DataFrame)

    def plan_hold_up(self, plan: Plan) -> WalkForwardResult:
        """Run a walk-forward test of a plan against leaving the holdings unchanged.

        The plan is recomputed at past dates with the same constraints, and each result is
        evaluated over the following year.

        Args:
            plan: A result of `plan`.

        Returns:
            A result with `results` (a table by date), `verdict` (one sentence) and `summary`.

        Raises:
            InputError: If `plan` has no holdings or no orders, or no past date can be evaluated.
        """
        return run_to_completion(run_plan_walk_forward(plan), WalkForwardResult)

    def journal(self, holdings: HoldingsLike) -> pd.DataFrame:
        """Compare each plan that was placed with having done nothing.

        Args:
            holdings: A portfolio with a journal, such as the `holdings` of a plan.

        Returns:
            A frame by the date on which a plan was placed, with the return, volatility and
                drawdown since then, with and without the plan, and the forecasts of that date.
        """
        return build_journal_table(self._create_service(holdings))
