"""Conversion of `RebalanceConstraints` to limits on each stock, holding and account."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from stockmap.model.account import Account, TaxStatus
from stockmap.model.constraints import RebalanceConstraints
from stockmap.model.settings import Objective
from stockmap.portfolio.pricing import ValuedPosition
from stockmap.portfolio.valuation import Valuation
from stockmap.rebalancing.constraints import Budget, is_settlement_cash
from stockmap.rebalancing.problem import WEIGHT_TOLERANCE
from stockmap.rebalancing.safeguards import (
    FundRules,
    HarmLimits,
    build_fund_rules,
    build_harm_limits,
    can_spread_purchases,
    compute_purchase_cap,
)
from stockmap.rebalancing.tradable_universe import (
    PlanInputs,
    TradableUniverse,
    get_tradable_universe,
)
from stockmap.stats.arrays import BoolArray, FloatArray, IndexArray
from stockmap.tax.tax_model import TaxModel, get_tax_model
from stockmap.utils.errors import InputError
from stockmap.utils.formatting import format_quantity
from stockmap.utils.translation import tr

# Fraction of the new cash plus the maximum sales; applies if `min_order_value` is None.
DEFAULT_MIN_ORDER_FRACTION = 1 / 20


class Accounts(NamedTuple):
    """The accounts that can trade. Arrays have shape `(n_accounts,)`."""

    names: list[str]
    cash: FloatArray  # to invest
    is_restricted: BoolArray
    is_sheltered: BoolArray


class Holdings(NamedTuple):
    """The accounts' long positions. Arrays have shape `(n_holdings,)`."""

    positions: list[ValuedPosition]
    accounts: IndexArray
    stocks: IndexArray
    weights: FloatArray


@dataclass(frozen=True, eq=False)
class TradeLimits:
    """What may be traded. Sizes are fractions of the portfolio's value after the new money.

    Attributes:
        universe: The stocks, which all arrays of shape `(n_stocks,)` follow.
        constraints: The constraints, with tickers in the universe's form.
        objective: That of `constraints`, except that a portfolio of funds has "volatility".
        budget: The portfolio's value and the new money.
        tax_model: The tax on each lot, and on transactions.
        accounts: The accounts and their cash.
        holdings: The positions that hold shares.
        weights: The stocks' weights, which include funds that they stand in for.
        share_weights: The cost of one share, which is 1 in a plan of weights.
        lot_minimums: The smallest board lot, or 0 in a plan of weights.
        lot_steps: The increment of an order, or 0 in a plan of weights.
        has_unknown_lot: Whether an order must ask for the board lot.
        is_sellable: Whether the optimizer may sell the stock.
        is_buyable: Whether the filters and safeguards let the optimizer buy the stock.
        max_purchases: The most that may be bought of each stock.
        fixed_changes: The user's own orders.
        max_sales: The largest total of sales.
        min_order: The smallest order.
        purchase_cap: The largest fraction of the purchases that a new single stock may take.
        purchase_tax_rates: The transaction tax on purchases.
        fund_rules: The safeguards for funds.
        harm_limits: The figures that must not get worse.
    """

    universe: TradableUniverse
    constraints: RebalanceConstraints
    objective: Objective
    budget: Budget
    tax_model: TaxModel
    accounts: Accounts
    holdings: Holdings
    weights: FloatArray
    share_weights: FloatArray
    lot_minimums: FloatArray
    lot_steps: FloatArray
    has_unknown_lot: BoolArray
    is_sellable: BoolArray
    is_buyable: BoolArray
    max_purchases: FloatArray
    fixed_changes: FloatArray
    max_sales: float
    min_order: float
    purchase_cap: float
    purchase_tax_rates: FloatArray
    fund_rules: FundRules
    harm_limits: HarmLimits

    @property
    def is_capped(self) -> BoolArray:
        """The mask of the new single stocks, to which `purchase_cap` applies."""
        is_new: BoolArray = (self.weights == 0) & (self.fixed_changes == 0)
        return is_new & ~self.universe.fund_classes.is_fund

    @property
    def has_board_lot(self) -> BoolArray:
        """The mask of the stocks whose smallest order is more than one share."""
        return self.lot_minimums > self.share_weights

    @property
    def max_capped_purchases(self) -> FloatArray:
        """`max_purchases`, limited by `purchase_cap` of all the money that may be spent."""
        max_spend = float(self.accounts.cash.sum()) + self.max_sales
        max_new = max(self.purchase_cap * max_spend, self.constraints.small_position_weight)
        return np.minimum(self.max_purchases, np.where(self.is_capped, max_new, np.inf))

    def with_single_lot_cap(self) -> TradeLimits:
        """Return limits in which a new stock is capped at its smallest order, not by fraction."""
        caps = np.where(self.is_capped, self.min_order + self.lot_minimums, np.inf)
        return replace(self, purchase_cap=1, max_purchases=np.minimum(self.max_purchases, caps))


def build_trade_limits(inputs: PlanInputs, constraints: RebalanceConstraints) -> TradeLimits:
    """Build the limits. Tickers in `constraints` must be in the universe's form.

    Raises:
        InputError: If no stock qualifies, or a fixed order violates another constraint.
        TaxProfileError: If the tax rules matter and are unknown.
    """
    valuation = inputs.valuation
    budget = Budget.from_valuation(valuation, constraints)
    universe = get_tradable_universe(inputs, [t for t, n in constraints.fixed_orders.items() if n])
    tax_model = get_tax_model(valuation, inputs.dataset.universe, constraints.tax_setting)
    scale = budget.value_before / budget.value_after
    has_shares = budget.currency is not None
    weights = np.zeros(len(universe.tickers))
    for valued in valuation.valued_positions:
        if valued.ticker in universe.index_by_ticker and valued.weight > 0:
            weights[universe.index_by_ticker[valued.ticker]] += valued.weight * scale
    accounts = _collect_accounts(valuation, budget, constraints.deposit_account)
    holdings = _collect_holdings(universe, valuation, accounts, scale)
    share_weights = np.where(has_shares, universe.share_costs, 1) / budget.value_after
    is_tradable = ~np.isnan(share_weights) & universe.get_tradable_mask(has_shares)
    max_sales = constraints.max_sell_fraction * scale
    max_spend = float(accounts.cash.sum()) + max_sales

    is_free = is_tradable & ~universe.build_mask(constraints.fixed_orders)
    is_allowed = (
        is_tradable & universe.is_allowed & ~universe.build_mask(tax_model.blocked_purchases)
    )
    fund_rules = build_fund_rules(universe, valuation, constraints, weights, is_allowed, is_free)
    fixed_changes = np.zeros(len(weights))
    held_weights = np.bincount(holdings.stocks, holdings.weights, len(weights))
    for ticker, size in constraints.fixed_orders.items():
        if size:
            index = universe.index_by_ticker[ticker]
            if not is_tradable[index]:
                raise InputError(
                    tr(
                        "{ticker} has no recent price, or no exchange rate, to trade at.",
                        ticker=ticker,
                    )
                )
            fixed_changes[index] = size * share_weights[index]
            max_size = held_weights[index] / share_weights[index]
            weight = weights[index] + fixed_changes[index]
            limit = fund_rules.max_weights[index]
            _validate_fixed_order(ticker, size, max_size, weight, limit, constraints, budget)
    _validate_fixed_order_totals(universe, weights, fixed_changes, max_sales, constraints, budget)

    minimums, steps = universe.board_lots
    if constraints.lot_size != 1 or not has_shares:
        minimums = steps = np.full(len(weights), constraints.lot_size * has_shares)
    has_unknown_lot = np.isnan(minimums)
    lot_minimums, lot_steps = np.nan_to_num([minimums, steps], nan=1) * np.nan_to_num(share_weights)
    min_order = DEFAULT_MIN_ORDER_FRACTION * max_spend
    if constraints.min_order_value is not None:
        min_order = constraints.min_order_value / budget.value_after

    # A fund holds more bets than its prices show, so their number would favour single stocks.
    objective = "volatility" if fund_rules.prefers_core_funds else constraints.objective
    capacities = np.clip(fund_rules.max_weights - weights, 0, max_spend)
    capacities[capacities < np.maximum(lot_minimums, min_order) - WEIGHT_TOLERANCE] = 0
    # As for suggestions, the similarity objective excludes candidates above the median, unless
    # the rest are too similar to each other, or their lots too large, to take the money.
    is_buyable = is_allowed & is_free
    is_dissimilar = is_buyable & (weights == 0) & ~universe.is_too_similar
    if objective == "similarity" and can_spread_purchases(
        universe, constraints, is_dissimilar, capacities > 0
    ):
        is_buyable &= ~universe.is_too_similar
    if (is_buyable & (weights == 0) & ~has_unknown_lot).any():
        is_buyable &= (weights > 0) | ~has_unknown_lot
    return TradeLimits(
        universe=universe,
        constraints=constraints,
        objective=objective,
        budget=budget,
        tax_model=tax_model,
        accounts=accounts,
        holdings=holdings,
        weights=weights,
        share_weights=share_weights,
        lot_minimums=lot_minimums,
        lot_steps=lot_steps,
        has_unknown_lot=has_unknown_lot,
        is_sellable=is_free & ~universe.build_mask(constraints.no_sell) & ~fund_rules.is_protected,
        is_buyable=is_buyable,
        max_purchases=is_buyable * capacities,
        fixed_changes=fixed_changes,
        max_sales=max_sales,
        min_order=min_order,
        purchase_cap=compute_purchase_cap(
            constraints, weights, fixed_changes, is_buyable, max_spend
        ),
        purchase_tax_rates=tax_model.get_purchase_tax_rates(universe.tickers),
        fund_rules=fund_rules,
        harm_limits=build_harm_limits(universe, valuation, budget, weights, fixed_changes),
    )


def _collect_accounts(valuation: Valuation, budget: Budget, preferred_name: str) -> Accounts:
    """Return the accounts, with that for deposits first.

    Existing cash is taken from `preferred_name`, and then from the largest balances.
    """
    records = {budget.deposit_account: Account("")}
    records |= {valued.position.account: Account("") for valued in valuation.account_positions}
    records |= {account.name: account for account in valuation.scope.account_records}
    names = list(records)
    balances = dict.fromkeys(names, 0.0)
    for valued in valuation.account_positions:
        if is_settlement_cash(valued, valuation) and valued.has_weight:
            free_weight = valued.weight - valued.restricted_weight
            balances[valued.position.account] += free_weight * budget.value_before
    cash = np.zeros(len(names))
    cash[0] = budget.deposit
    for name in sorted(
        names, key=lambda n: (n != preferred_name, records[n].is_restricted, -balances[n])
    ):
        cash[names.index(name)] += max(min(balances[name], budget.cash_to_invest - cash.sum()), 0)
    return Accounts(
        names,
        cash / budget.value_after,
        np.array([records[name].is_restricted for name in names]),
        np.array([records[name].tax_status is TaxStatus.SHELTERED for name in names]),
    )


def _collect_holdings(
    universe: TradableUniverse, valuation: Valuation, accounts: Accounts, scale: float
) -> Holdings:
    positions = [
        valued
        for valued in valuation.account_positions
        if valued.ticker in universe.index_by_ticker
        and valued.weight > 0
        and not valued.position.is_other_asset
    ]
    return Holdings(
        positions,
        np.array([accounts.names.index(valued.position.account) for valued in positions], np.intp),
        np.array([universe.index_by_ticker[valued.ticker] for valued in positions], np.intp),
        np.array([valued.weight * scale for valued in positions], float),
    )


def _validate_fixed_order(
    ticker: str,
    size: float,
    held_size: float,
    weight_after: float,
    max_weight: float,
    constraints: RebalanceConstraints,
    budget: Budget,
) -> None:
    if size < 0 and ticker in constraints.no_sell:
        raise InputError(
            tr("You set a sale of {ticker}, which is marked never to be sold.", ticker=ticker)
        )
    if -size > held_size * (1 + WEIGHT_TOLERANCE):
        format_size = budget.format_amount if budget.currency is None else format_quantity
        raise InputError(
            tr(
                "You set a sale of more {ticker} than the {size} that you hold.",
                ticker=ticker,
                size=format_size(held_size),
            )
        )
    if size > 0 and weight_after > max_weight + WEIGHT_TOLERANCE:
        raise InputError(
            tr(
                "Your order would make {ticker} {weight:.1%} of the portfolio, above the "
                "maximum weight of {max_weight:percent}. Order less, or raise that limit.",
                ticker=ticker,
                weight=weight_after,
                max_weight=constraints.max_weight,
            )
        )


def _validate_fixed_order_totals(
    universe: TradableUniverse,
    weights: FloatArray,
    fixed_changes: FloatArray,
    max_sales: float,
    constraints: RebalanceConstraints,
    budget: Budget,
) -> None:
    if (sold := -float(fixed_changes[fixed_changes < 0].sum())) > max_sales + WEIGHT_TOLERANCE:
        raise InputError(
            tr(
                "The sales that you set come to {sold}, and you will sell at most "
                "{max_sales}. Order less, or allow more.",
                sold=budget.format_amount(sold * budget.value_after),
                max_sales=budget.format_amount(max_sales * budget.value_after),
            )
        )
    new_tickers = [
        universe.tickers[i] for i in np.flatnonzero((fixed_changes > 0) & (weights == 0))
    ]
    if len(new_tickers) > constraints.max_new_positions:
        raise InputError(
            tr(
                "You set orders for {tickers}, but the maximum number of new holdings is "
                "{max_count}. Remove an order, or raise that limit.",
                tickers=new_tickers,
                max_count=constraints.max_new_positions,
            )
        )
