"""Orders and their application to a portfolio valuation."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from stockmap.model.instruments import Instrument
from stockmap.model.portfolio import Portfolio
from stockmap.model.position import Position, Quote
from stockmap.portfolio.pricing import ValuedPosition
from stockmap.portfolio.valuation import Valuation
from stockmap.rebalancing.constraints import Budget, is_settlement_cash
from stockmap.utils.translation import tr_noop

WEIGHT_TOLERANCE = 1e-9  # fraction of the portfolio


@dataclass(frozen=True)
class Order:
    """An order for one stock. `shares` and `amount` are positive to buy and negative to sell."""

    ticker: str
    shares: float  # NaN in a plan of weights
    amount: float  # in the budget's currency, or a fraction in a plan of weights
    quote: Quote | None
    instrument: Instrument
    closes_position: bool = False  # True if it sells the entire holding

    @property
    def size(self) -> float:
        """The value for `RebalanceConstraints.fixed_orders`: shares, or else a fraction."""
        return self.amount if math.isnan(self.shares) else self.shares

    @property
    def side(self) -> str:
        """The English word for the direction, which `tr` translates for display."""
        return tr_noop("Buy") if self.amount > 0 else tr_noop("Sell")


def sum_held_weights(valuation: Valuation) -> defaultdict[str, float]:
    """Return the weight that is held in each ticker's own shares, which is 0 by default."""
    weights = defaultdict[str, float](float)
    for valued in valuation.valued_positions:
        if valued.weight > 0 and not valued.is_proxy:
            weights[valued.ticker] += valued.weight
    return weights


def apply_orders(
    valuation: Valuation, budget: Budget, orders: Sequence[Order], costs: float = 0
) -> Valuation:
    """Return `valuation` with `orders` filled at their quotes, `costs` paid and the rest as cash.

    The result serves the figures only, so its portfolio has just weights, and no accounts or tax
    lots. `record_orders` updates those.
    """
    rows = list(valuation.valued_positions)
    values = [row.weight * budget.value_before for row in rows]
    indices = {row.ticker: n for n, row in enumerate(rows) if row.has_weight and not row.is_proxy}
    tolerance = WEIGHT_TOLERANCE * budget.value_after
    closed_indices = set()
    for order in orders:
        index = indices.get(order.ticker, len(rows))
        if index == len(rows):
            position = Position(order.ticker)
            rows.append(ValuedPosition(position, order.ticker, order.instrument, order.quote, 0))
            values.append(0)
        rows[index] = replace(rows[index], shares=round(rows[index].shares + order.shares, 9))
        values[index] += order.amount
        if values[index] < tolerance:
            closed_indices.add(index)

    cash_change = budget.deposit - sum(order.amount for order in orders) - costs
    total_value = budget.value_after - costs
    if abs(cash_change) > tolerance:
        cash_indices = (n for n, row in enumerate(rows) if is_settlement_cash(row, valuation))
        index = next(cash_indices, len(rows))
        if index == len(rows):
            rows.append(ValuedPosition(Position(currency=valuation.value_currency)))
            values.append(0)
        values[index] += cash_change

    def resize(row: ValuedPosition, value: float) -> ValuedPosition:
        base_value = math.nan if budget.currency is None else value
        return replace(row, weight=value / total_value, base_value=base_value)

    rows = [resize(row, values[n]) for n, row in enumerate(rows) if n not in closed_indices]
    other_assets = (resize(v, v.weight * budget.value_before) for v in valuation.other_assets)
    return replace(
        with_weights_only(replace(valuation, valued_positions=tuple(rows))),
        other_assets=tuple(other_assets),
        total_value=math.nan if budget.currency is None else total_value,
    )


def with_weights_only(valuation: Valuation) -> Valuation:
    """Return `valuation` with a portfolio of only its rows' weights, and no other assets."""
    positions = (
        Position(row.position.ticker, weight=row.weight, currency=row.currency)
        for row in valuation.valued_positions
        if row.has_weight
    )
    portfolio = Portfolio(tuple(positions), valuation.portfolio.name)
    return replace(valuation, portfolio=portfolio, account_positions=(), other_assets=())
