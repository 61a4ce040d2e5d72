"""The result of rebalancing: orders, and the risk metrics before and after them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.model.constraints import RebalanceConstraints
from stockmap.model.messages.message import Message
from stockmap.model.messages.planning_codes import PlanningCode
from stockmap.model.portfolio import Portfolio
from stockmap.model.settings import SuggestionOptions
from stockmap.model.tax_profile import TaxProfile
from stockmap.portfolio.look_through import find_held_funds
from stockmap.portfolio.risk import (
    NEGLIGIBLE_WEIGHT,
    PortfolioRiskModel,
    RiskMetrics,
    build_fx_risk_warning,
    is_bet_count_meaningful,
)
from stockmap.portfolio.stale_prices import build_stale_price_warnings
from stockmap.portfolio.usable_weights import build_exclusion_warning, compute_usable_weights
from stockmap.portfolio.valuation import Valuation
from stockmap.rebalancing.allocation import AccountOrder, sum_orders_by_ticker
from stockmap.rebalancing.constraints import Budget
from stockmap.rebalancing.crash_returns import sum_crash_returns
from stockmap.rebalancing.journal_entry import build_journal_entry
from stockmap.rebalancing.order_rationale import OrderExplainer
from stockmap.rebalancing.order_records import record_orders
from stockmap.rebalancing.order_tables import build_lot_sale_table, build_order_table
from stockmap.rebalancing.orders import Order, apply_orders, sum_held_weights
from stockmap.rebalancing.tradable_universe import PlanInputs
from stockmap.utils.locales import SOURCE_LANGUAGE, use_locale
from stockmap.utils.threads import limit_blas_threads

ROUNDING_TOLERANCE = 1e-9  # fraction of the portfolio


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """Jointly optimized sales and purchases, and their effect on the portfolio's risk.

    Amounts are in `currency` or, for a portfolio of weights, fractions of its value. Risk metrics
    are computed on first access.

    Attributes:
        inputs: The returns, the portfolio before the orders, and the filters.
        constraints: The constraints, with tickers resolved to the universe's form.
        budget: The portfolio value before and after, and the new cash.
        account_orders: Sales and then purchases, each by descending amount of the stock.
        messages: The constraints that kept the plan from doing all that was requested.
        prefers_core_funds: Whether the portfolio is mostly funds, so that the plan buys broad
            ones and minimises volatility.
        tax_profile: The rules behind the tax, or None if it is ignored or they are unknown.
        tax_notes: Assumptions behind the tax, and lots that soon turn long term.
        offsetting_tickers: The sales whose losses lower the tax on the others.
        protected_funds: The broad index funds that are held and have not been released.
        class_reasons: The reason to buy each fund that supplies a broad asset class.
        crash_return_by_key: The mean return of each position in the benchmark's worst drawdowns.
    """

    inputs: PlanInputs
    constraints: RebalanceConstraints
    budget: Budget
    account_orders: tuple[AccountOrder, ...] = ()
    messages: tuple[Message, ...] = ()
    prefers_core_funds: bool = False
    tax_profile: TaxProfile | None = None
    tax_notes: tuple[Message, ...] = ()
    offsetting_tickers: tuple[str, ...] = ()
    protected_funds: tuple[str, ...] = ()
    class_reasons: Mapping[str, Message] = field(default_factory=dict)
    crash_return_by_key: Mapping[str, float] = field(default_factory=dict)

    def __repr__(self) -> str:
        cash_left = self.budget.format_amount(self.cash_left)
        return f"<Plan of {len(self.ticker_orders)} orders, leaving {cash_left}>"

    @property
    def dataset(self) -> ReturnsDataset:
        """The returns on which the plan was optimized."""
        return self.inputs.dataset

    @property
    def valuation(self) -> Valuation:
        """The portfolio before the orders."""
        return self.inputs.valuation

    @property
    def suggestion_options(self) -> SuggestionOptions:
        """The filters that determine what may be bought."""
        return self.inputs.options

    @property
    def deposit_account(self) -> str:
        """The account that receives the new money, or "" in a portfolio without accounts."""
        return self.budget.deposit_account

    @cached_property
    def ticker_orders(self) -> tuple[Order, ...]:
        """The orders, summed over the accounts."""
        return sum_orders_by_ticker(self.account_orders, self.valuation.holdings)

    @property
    def total_bought(self) -> float:
        """The total amount of the purchases."""
        return sum(order.amount for order in self.ticker_orders if order.amount > 0)

    @property
    def total_sold(self) -> float:
        """The total amount of the sales, as a positive number."""
        return -sum(order.amount for order in self.ticker_orders if order.amount < 0)

    @property
    def cash_left(self) -> float:
        """The new cash and sale proceeds that remain after fees and taxes on transactions."""
        remainder = self.budget.cash_to_invest - sum(
            part.order.amount + part.cost for part in self.account_orders
        )
        return remainder if remainder > ROUNDING_TOLERANCE * self.budget.value_after else 0.0

    @property
    def currency(self) -> str:
        """The currency of the amounts; empty in a plan of weights or if it is unknown."""
        return self.budget.currency or ""

    @cached_property
    def valuation_after(self) -> Valuation:
        """The valuation of the portfolio after the orders."""
        costs = sum(part.cost for part in self.account_orders)
        return apply_orders(self.valuation, self.budget, self.ticker_orders, costs)

    @property
    def valuation_if_changed(self) -> Valuation | None:
        """`valuation_after`, or None if there are no orders."""
        return self.valuation_after if self.ticker_orders else None

    @property
    def report_valuation(self) -> Valuation:
        """The valuation for reports: `valuation`, or `valuation_after` if no stock is held."""
        return self.valuation if self.valuation.tickers else self.valuation_after

    @cached_property
    def sales_only_valuation(self) -> Valuation:
        """The valuation after the sales alone, with the proceeds and new cash uninvested."""
        return apply_orders(
            self.valuation, self.budget, [order for order in self.ticker_orders if order.amount < 0]
        )

    @cached_property
    def orders(self) -> pd.DataFrame:
        """A row for each account and ticker, sales first.

        The columns are `account`, `ticker`, `shares`, `price` (as quoted), `amount`,
        `realized_gain`, `tax` and `fee`. `shares` and `amount` are negative for a sale.
        """
        return build_order_table(self.account_orders)

    @cached_property
    def lot_sales(self) -> pd.DataFrame:
        """The `account`, `ticker`, `acquired`, `shares`, `cost_basis` and `realized_gain` sold."""
        return build_lot_sale_table(self.account_orders)

    @property
    def estimated_tax(self) -> float:
        """The tax on gains and on transactions, or NaN if it is unknown."""
        return math.fsum(part.tax for part in self.account_orders)

    @property
    def total_fees(self) -> float:
        """The broker's fees for all orders."""
        return math.fsum(part.fee for part in self.account_orders)

    @cached_property
    def holdings(self) -> Portfolio:
        """The portfolio with the orders in its accounts and journal, and without constraints."""
        portfolio = record_orders(self.valuation, self.budget, self.account_orders)
        journal = portfolio.journal
        if self.account_orders:
            volatilities = self.before.volatility, self.after.volatility
            entry = build_journal_entry(
                self.valuation, self.budget, self.account_orders, volatilities, self.crash_losses
            )
            journal = (*journal, entry)
        return replace(portfolio, constraints=None, journal=journal)

    @property
    def before(self) -> RiskMetrics:
        """The risk metrics before the orders."""
        return self._risk_metrics[0]

    @property
    def after(self) -> RiskMetrics:
        """The risk metrics after the orders."""
        return self._risk_metrics[1]

    @property
    def in_cash(self) -> RiskMetrics:
        """The risk metrics after the sales alone, with the proceeds and new cash uninvested."""
        return self._risk_metrics[2]

    @cached_property
    def crash_losses(self) -> tuple[float, ...]:
        """The mean return in the benchmark's worst drawdowns: before, after and with sales only.

        -0.2 is a loss of 20%. Each is NaN if there is no drawdown or no position.
        """
        valuations = self.valuation, self.valuation_after, self.sales_only_valuation
        sums = (sum_crash_returns(state, self.crash_return_by_key) for state in valuations)
        return tuple(
            total / weight if weight > 0 and self.crash_return_by_key else math.nan
            for total, weight in sums
        )

    @property
    def has_meaningful_bets(self) -> bool:
        """Whether the effective number of bets is meaningful for the current holdings."""
        risk_model, weight_table = self._risk_model_and_weights
        stock_weights = weight_table.iloc[0][risk_model.is_stock] if risk_model else pd.Series()
        return is_bet_count_meaningful(stock_weights, self._fund_names)

    @cached_property
    def order_rationales(self) -> list[Message]:
        """The main reason for each of `ticker_orders`, in the same order."""
        risk_model, weight_table = self._risk_model_and_weights
        if risk_model is None or not self.account_orders:
            return []
        explainer = OrderExplainer(
            self.ticker_orders,
            self.offsetting_tickers,
            self.constraints,
            self.dataset.universe,
            self.valuation,
            self._fund_names,
            self.class_reasons,
            risk_model,
            weight_table,
            covers_portfolio=self._exclusions[1] < NEGLIGIBLE_WEIGHT,
        )
        return list(map(explainer.explain_order, self.ticker_orders))

    @property
    def price_dates(self) -> list[date]:
        """The distinct dates of the orders' prices, ascending; empty for a plan in weights."""
        if self.budget.currency is None:
            return []
        return sorted({order.quote.price_date for order in self.ticker_orders if order.quote})

    @property
    def exclusion_warning(self) -> Message | None:
        """A warning if the risk metrics exclude some holdings, else None."""
        return build_exclusion_warning(*self._exclusions, self.valuation.imported_names)

    @cached_property
    def _exclusions(self) -> tuple[dict[str, Message], float]:
        return compute_usable_weights(self.dataset, self.valuation)[1:]

    @cached_property
    def caveats(self) -> tuple[Message, ...]:
        """Warnings about the tax, any rise in risk, and the data behind the figures."""
        risk_model = self._risk_model_and_weights[0]
        optional_warnings = (
            *build_stale_price_warnings(self.valuation),
            self._describe_harm(),
            *self.tax_notes,
            self.exclusion_warning,
            build_fx_risk_warning(risk_model, self.valuation_after) if risk_model else None,
        )
        return (*filter(None, optional_warnings), *self.valuation.warnings)

    @property
    def notes(self) -> tuple[str, ...]:
        """`messages` as text."""
        return tuple(map(str, self.messages))

    @property
    def warnings(self) -> list[str]:
        """`messages` and `caveats` as text, to display with the orders."""
        return [str(message) for message in (*self.messages, *self.caveats)]

    def format_rationales(self) -> dict[str, str]:
        """Return the main reason for each order in the active language, by ticker."""
        pairs = zip(self.ticker_orders, self.order_rationales, strict=True)
        return {order.ticker: str(rationale) for order, rationale in pairs}

    @cached_property
    @use_locale(SOURCE_LANGUAGE)  # the API returns this table, and the orders' CSV file has it
    def trades(self) -> pd.DataFrame:
        """The orders as a table indexed by ticker.

        The columns are `shares`, `price` (in `currency`), `amount` (in `amount_currency`),
        `weight_before`, `weight_after`, `action`, `name`, `currency`, `amount_currency`,
        `price_date` and `why`. `shares` and `amount` are negative for a sale.
        """
        tickers = pd.Index([order.ticker for order in self.ticker_orders], dtype=str, name="ticker")
        quotes = [order.quote for order in self.ticker_orders]

        def get_weights(valuation: Valuation) -> list[float]:
            weights = sum_held_weights(valuation)
            return [weights[order.ticker] for order in self.ticker_orders]

        numeric_columns = {
            "shares": [order.shares for order in self.ticker_orders],
            "price": [quote.price.amount if quote else math.nan for quote in quotes],
            "amount": [order.amount for order in self.ticker_orders],
            "weight_before": get_weights(self.valuation),
            "weight_after": get_weights(self.valuation_after),
        }
        text_columns = {
            "action": [order.side for order in self.ticker_orders],
            "name": [
                self.valuation.get_name(order.ticker, self.dataset.universe)
                for order in self.ticker_orders
            ],
            "currency": [quote.price.currency if quote else "" for quote in quotes],
            "amount_currency": [self.currency] * len(tickers),
            "price_date": [str(quote.price_date) if quote else "" for quote in quotes],
            "why": list(map(str, self.order_rationales)),
        }
        columns = {name: np.array(values, float) for name, values in numeric_columns.items()}
        return pd.DataFrame(
            columns | {n: np.array(v, str) for n, v in text_columns.items()}, tickers
        )

    def populate_caches(self) -> Plan:
        """Compute the cached metrics and return `self`. Call this off the GUI thread."""
        _ = self.after, self.order_rationales, self.caveats, self.crash_losses
        return self

    def _describe_harm(self) -> Message | None:
        """Return why a figure gets worse although the safeguard is on, if one does."""
        before, after = self.crash_losses[:2]
        is_worse = self.after.volatility > self.before.volatility or after < min(before, 0)
        if not (is_worse and self.constraints.prevents_harm and self.account_orders):
            return None
        if any(self.constraints.fixed_orders.values()):
            return PlanningCode.HARM_FROM_FIXED_ORDERS()
        is_from_cash = self.constraints.uses_existing_cash and self.valuation.tickers
        return PlanningCode.HARM_FROM_CASH() if is_from_cash else None

    @cached_property
    def _risk_model_and_weights(self) -> tuple[PortfolioRiskModel | None, pd.DataFrame]:
        """The risk model and its `(3, n_positions)` weights: before, after and with sales only."""
        valuations = self.valuation, self.valuation_after, self.sales_only_valuation
        weights = [
            compute_usable_weights(self.dataset, valuation)[0].to_dict() for valuation in valuations
        ]
        weight_table = pd.DataFrame(weights).fillna(0)
        if weight_table.empty:
            return None, weight_table
        keys = weight_table.columns.tolist()
        return PortfolioRiskModel(self.dataset, keys, self.combined_valuation), weight_table

    @cached_property
    def _fund_names(self) -> dict[str, str]:
        return find_held_funds(self.dataset.universe, self.combined_valuation)

    @cached_property
    def combined_valuation(self) -> Valuation:
        """The positions before, after and with sales only, concatenated; sizes are not valid."""
        valued_positions = (
            self.valuation.valued_positions
            + self.valuation_after.valued_positions
            + self.sales_only_valuation.valued_positions
        )
        return replace(self.valuation_after, valued_positions=valued_positions)

    @cached_property
    @limit_blas_threads()  # thread start-up outweighs the work on matrices this small
    def _risk_metrics(self) -> list[RiskMetrics]:
        risk_model, weight_table = self._risk_model_and_weights
        if risk_model is None:
            return [RiskMetrics()] * 3
        rows = np.column_stack(
            list(risk_model.compute_metrics(weight_table.to_numpy()).values())
        ).tolist()
        return [
            RiskMetrics(*row) if has_weights else RiskMetrics()
            for row, has_weights in zip(rows, weight_table.any(axis=1), strict=True)
        ]
