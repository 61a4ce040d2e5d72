"""The constraints of a rebalancing plan."""

import math
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import Annotated, Literal

from stockmap.model.settings import Objective
from stockmap.model.tax_profile import TaxProfile, TaxSetting, parse_tax_setting
from stockmap.utils.errors import InputError, require_choice
from stockmap.utils.formatting import localize_number
from stockmap.utils.serialization import Stored
from stockmap.utils.translation import tr, tr_noop

SweepParameter = Literal["invest", "sell"]
PaperSize = Literal["a4", "letter"]  # of the plan's report

FRACTIONAL_LOT_SIZE = 0.0001  # for brokers that support fractional shares
OBJECTIVE_LABELS: dict[Objective, str] = {
    "similarity": tr_noop("Most independent bets"),
    "volatility": tr_noop("Lowest volatility"),
}


@dataclass(frozen=True)
class RebalanceConstraints:
    """The budget, limits and fixed orders of a plan.

    Amounts are in the portfolio's currency, or fractions of its value if it has only weights.
    """

    cash_to_invest: Annotated[float, Stored("invest")] = 0
    # The maximum fraction of the portfolio's value to sell.
    max_sell_fraction: Annotated[float, Stored("sell")] = 0
    max_new_positions: Annotated[int, Stored("count")] = 5
    objective: Annotated[Objective, Stored("goal")] = "similarity"
    no_sell: Annotated[tuple[str, ...], Stored("keep")] = ()  # tickers
    # Purchases may not raise a position above this weight.
    max_weight: Annotated[float, Stored("largest")] = 0.10
    # Whether the user stated `max_weight`. The default does not bind a fund holder's broad funds.
    has_stated_max_weight: Annotated[bool, Stored("has_stated_largest")] = False
    # None means 5% of the amount that may be traded.
    min_order_value: Annotated[float | None, Stored("smallest")] = None
    lot_size: Annotated[float, Stored("lot")] = 1  # shares; orders are multiples of it
    # Whether `cash_to_invest` comes from the portfolio's cash balance.
    uses_existing_cash: Annotated[bool, Stored("from_cash")] = False
    # User-set orders in shares (or weight): positive buys, negative sells, 0 excludes the stock.
    fixed_orders: Annotated[dict[str, float], Stored("pinned")] = field(default_factory=dict)

    # A new single stock takes at most this fraction of the purchases, or `small_position_weight`
    # of the portfolio if that is larger. 1 lifts the limit.
    max_purchase_fraction: Annotated[float, Stored("max_purchase_fraction")] = 0.35
    small_position_weight: Annotated[float, Stored("small_position_weight")] = 0.02
    # No two new purchases have this similarity or more. 1 lifts the limit.
    max_purchase_similarity: Annotated[float, Stored("max_purchase_similarity")] = 0.7
    # Whether neither the volatility shown nor the mean loss in past crashes may rise.
    prevents_harm: Annotated[bool, Stored("prevents_harm")] = True
    # Whether broad index funds, other than the tickers in `released_funds`, may not be sold.
    protects_index_funds: Annotated[bool, Stored("protects_index_funds")] = True
    released_funds: Annotated[tuple[str, ...], Stored("released_funds")] = ()
    # Purchases may not raise the total weight of commodities and gold above this.
    max_commodity_weight: Annotated[float, Stored("max_commodity_weight")] = 0.05
    # Whether a fund holder buys broad funds, and first those of the asset classes not yet held.
    fills_asset_classes: Annotated[bool, Stored("fills_asset_classes")] = True
    # The relative reduction of risk that a sale must bring, per fraction of the portfolio sold.
    # At 0.25, selling 10% must reduce the objective's risk, and with `prevents_harm` the volatility
    # shown, by 2.5% of itself. 0 accepts any reduction.
    min_benefit: Annotated[float, Stored("min_benefit")] = 0.25

    # None selects the preset of the accounts' currency.
    tax_profile: Annotated[TaxProfile | None, Stored("tax_profile")] = None
    ignores_tax: Annotated[bool, Stored("ignores_tax")] = False
    # None selects the cheapest plan that keeps nine tenths of the tax-blind plan's improvement.
    max_tax: Annotated[float | None, Stored("max_tax")] = None
    fee: Annotated[float, Stored("fee")] = 0  # for each order
    # The account that receives new money. "" selects `Portfolio.default_account`.
    deposit_account: Annotated[str, Stored("deposit_account")] = ""
    # Whether to plan although a statement is newer than the prices.
    allows_stale_prices: Annotated[bool, Stored(None)] = False

    def __post_init__(self) -> None:
        require_choice("goal", self.objective, Objective)
        _require_in_range(
            self.cash_to_invest, tr_noop("The new money must be zero or more, not {value}."), 0
        )
        _require_in_range(
            self.max_sell_fraction,
            tr_noop("The share to sell must be from 0% to 100%, not {value}."),
            0,
            1,
        )
        _require_in_range(
            self.max_weight,
            tr_noop("The maximum weight must be above 0% and at most 100%, not {value}."),
            1e-9,
            1,
        )
        _require_in_range(
            self.min_order_value or 0,
            tr_noop("The minimum order must be zero or more, not {value}."),
            0,
        )
        _require_in_range(
            self.lot_size, tr_noop("lot must be a number of shares > 0, not {value}."), 1e-9
        )
        for fraction, template in (
            (
                self.max_purchase_fraction,
                tr_noop("One stock's share of the purchases must be from 0% to 100%, not {value}."),
            ),
            (
                self.small_position_weight,
                tr_noop("The weight of a small position must be from 0% to 100%, not {value}."),
            ),
            (
                self.max_commodity_weight,
                tr_noop("The maximum weight of commodities must be from 0% to 100%, not {value}."),
            ),
        ):
            _require_in_range(fraction, template, 0, 1)
        _require_in_range(
            self.max_purchase_similarity,
            tr_noop("The maximum similarity must be zero or more, not {value}."),
            0,
        )
        _require_in_range(
            self.min_benefit, tr_noop("The minimum benefit must be zero or more, not {value}."), 0
        )
        _require_in_range(
            self.max_tax or 0, tr_noop("max_tax must be zero or more, not {value}."), 0
        )
        _require_in_range(self.fee, tr_noop("fee must be zero or more, not {value}."), 0)
        for ticker, size in self.fixed_orders.items():
            template = tr_noop("The order for {ticker} must be a number, not {value}.")
            _require_in_range(size, template, -math.inf, ticker=ticker)
        if not isinstance(self.max_new_positions, Integral) or self.max_new_positions < 0:
            raise InputError(
                tr(
                    "count must be an integer >= {minimum}, got {value!r}.",
                    minimum=0,
                    value=self.max_new_positions,
                )
            )

    def __hash__(self) -> int:
        return hash(
            (self.cash_to_invest, self.max_sell_fraction, self.max_new_positions, self.objective)
        )

    @property
    def has_budget(self) -> bool:
        """Whether there is money to invest, or anything may be sold."""
        return bool(self.cash_to_invest or self.max_sell_fraction)

    @property
    def tax_setting(self) -> TaxSetting:
        """The profile, False if tax is ignored, or None for that of the accounts' currency."""
        return False if self.ignores_tax else self.tax_profile

    def with_tax_setting(self, setting: TaxSetting) -> RebalanceConstraints:
        """Return a copy with a preset's name, a profile, False or None as the tax setting."""
        profile = parse_tax_setting(setting)
        if profile is False:
            return replace(self, ignores_tax=True)
        return replace(self, tax_profile=profile, ignores_tax=False)

    def get_parameter(self, parameter: SweepParameter) -> float:
        """Return `cash_to_invest` for "invest", or `max_sell_fraction` for "sell"."""
        return self.cash_to_invest if parameter == "invest" else self.max_sell_fraction

    def with_parameter(self, parameter: SweepParameter, size: float) -> RebalanceConstraints:
        """Return a copy with the sweep parameter set to `size`."""
        if parameter == "invest":
            return replace(self, cash_to_invest=size)
        return replace(self, max_sell_fraction=size)

    def with_fixed_order(self, ticker: str, size: float | None) -> RebalanceConstraints:
        """Return a copy with the order for `ticker` fixed at `size`, or unfixed if it is None."""
        other_orders = {
            other_ticker: other_size
            for other_ticker, other_size in self.fixed_orders.items()
            if other_ticker != ticker
        }
        return replace(
            self, fixed_orders=other_orders if size is None else other_orders | {ticker: size}
        )

    def without_trades(self) -> RebalanceConstraints:
        """Return a copy with no budget or fixed orders, for use after the orders are placed."""
        return replace(self, cash_to_invest=0, max_sell_fraction=0, fixed_orders={}, max_tax=None)

    def without_safeguards(self) -> RebalanceConstraints:
        """Return a copy with every safeguard lifted."""
        return replace(
            self,
            max_purchase_fraction=1,
            max_purchase_similarity=1,
            prevents_harm=False,
            protects_index_funds=False,
            max_commodity_weight=1,
            fills_asset_classes=False,
            min_benefit=0,
        )


def _require_in_range(
    number: object, template: str, minimum: float, maximum: float = math.inf, **arguments: str
) -> None:
    if not isinstance(number, Real):
        raise InputError(tr(template, value=repr(number), **arguments))
    value = float(number)
    if not (math.isfinite(value) and minimum <= value <= maximum):
        value_text = f"{100 * value:g}%" if maximum == 1 else f"{value:g}"
        raise InputError(tr(template, value=localize_number(value_text), **arguments))
