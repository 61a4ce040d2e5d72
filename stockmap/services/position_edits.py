"""Edits of a holding's size and price, of cash, and of the total.

Each edit takes the valuation of what is displayed and returns the whole portfolio, in which other
positions and accounts are unchanged. Invalid text raises `InputError` with a message for display.
"""

import math
from dataclasses import replace
from datetime import date
from typing import Literal

from stockmap.model.default_names import format_stored_name
from stockmap.model.instruments import resolve_instrument
from stockmap.model.money import Money, compute_fx_factor, get_major_currency
from stockmap.model.portfolio import Portfolio
from stockmap.model.position import CASH, INVALID_SHARES_TEXT, INVALID_VALUE_TEXT, Position, Quote
from stockmap.portfolio.pricing import ValuedPosition
from stockmap.portfolio.valuation import Valuation
from stockmap.services.typed_input import parse_money, parse_percentage, parse_share_quantity
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr

EditableColumn = Literal["shares", "price", "value", "weight"]

_OVERDRAFT_TOLERANCE = 0.5  # in currency units; allows for a total that was rounded for display
_DERIVED_SHARE_DECIMALS = 4


class AmbiguousEditError(InputError):
    """An edit does not say which of several accounts it applies to.

    Attributes:
        key: The edited row.
        is_cash: Whether it is an edit of cash instead of a security.
    """

    def __init__(self, message: str, key: str, is_cash: bool) -> None:
        super().__init__(message)
        self.key = key
        self.is_cash = is_cash


def require_parts(valuation: Valuation, key: str) -> list[ValuedPosition]:
    """Return each account's position of the row `key`, or raise `InputError` if there is none."""
    if parts := valuation.find_parts(key):
        return parts
    raise InputError(tr("{name} is no longer in the portfolio.", name=key))


def apply_cell_edit(valuation: Valuation, key: str, column: EditableColumn, text: str) -> Portfolio:
    """Return the portfolio after an edit of one cell of the holdings or the other assets.

    Args:
        valuation: The valued portfolio.
        key: The `ValuedPosition.row_key` of the edited row.
        column: The edited column. "price" sets the quote; the others replace the position's size.
        text: The entered text.

    Raises:
        AmbiguousEditError: If a size is edited in a row that covers several accounts.
        InputError: If `text` is invalid for `column`, or no position has that `key`.
    """
    valued, *others = parts = require_parts(valuation, key)
    if column == "price":
        return _apply_price_edit(valuation, parts, text)
    if others:
        accounts = [format_stored_name(part.position.account) for part in parts]
        message = tr(
            "{name} is in {accounts:and}.",
            name=valued.position.display_name if valued.is_cash else key,
            accounts=accounts,
        )
        raise AmbiguousEditError(message, key, valued.is_cash)
    if valued.is_cash:
        return _apply_cash_edit(valuation, valued, column, text)
    if column == "shares":
        shares = apply_position_sign(valued, parse_share_quantity(text), INVALID_SHARES_TEXT)
        position = prepare_share_edit(valuation, valued).with_shares(shares, date.today())
    elif column == "value":
        money = parse_money(text, get_display_currency(valued, valuation))
        value = Money(apply_position_sign(valued, money.amount, INVALID_VALUE_TEXT), money.currency)
        position = _with_value(valuation, valued, value)
    elif _has_lot_details(valued) or valuation.portfolio.is_household:
        value = _compute_value_at_weight(valuation, valued, parse_percentage(text))
        position = _with_value(valuation, valued, value)
    else:
        position = replace(_without_size(valuation, valued), weight=parse_percentage(text))
    return valuation.portfolio.with_positions(position)


def apply_position_sign(valued: ValuedPosition, size: float, error_text: str) -> float:
    """Return `size` as negative for a short position.

    For any other, a negative `size` raises `InputError` with the template `error_text`.
    """
    if valued.position.is_short:
        return -abs(size)
    if size < 0:
        raise InputError(tr(error_text, name=valued.key, size=size))
    return size


def prepare_share_edit(valuation: Valuation, valued: ValuedPosition) -> Position:
    """Return the position of `valued` as `Position.with_shares` and `with_lots` should get it."""
    position = valued.adjusted_position
    unsized = _without_size(valuation, valued)
    return replace(
        position,
        amount=position.amount if position.shares else None,
        weight=unsized.weight,
        currency=unsized.currency,
    )


def _without_size(valuation: Valuation, valued: ValuedPosition) -> Position:
    # A price currency that was inferred from the position's amount must outlast that amount.
    instrument = valued.instrument
    inferred_currency = ""
    if (
        instrument
        and instrument.currency != resolve_instrument(valued.position.ticker).currency
        and not instrument.has_explicit_currency
    ):
        inferred_currency = instrument.currency
    return replace(
        valued.position,
        shares=None,
        amount=None,
        weight=_compute_fraction_of_total(valued, valuation.portfolio.total_value),
        shares_as_of=None,
        currency=inferred_currency,
    )


def _has_lot_details(valued: ValuedPosition) -> bool:
    """Return whether replacing the share count by another kind of size would lose records."""
    position = valued.position
    return position.shares is not None and (
        position.has_transactions
        or position.is_other_asset
        or any(lot.acquired or lot.cost_basis for lot in position.lots)
    )


def _with_value(valuation: Valuation, valued: ValuedPosition, value: Money) -> Position:
    """Return the position resized to `value`, in shares if it has lot details to keep."""
    if not _has_lot_details(valued):
        return replace(_without_size(valuation, valued), amount=value)
    if not valued.quote:
        return replace(valued.position, amount=value)
    price = valued.quote.price
    factor = compute_fx_factor(value.currency, price.currency or value.currency, valuation.rates)
    if math.isnan(factor):
        raise InputError(
            tr(
                "No rate is known for {currency}. Give the amount in {value_currency}.",
                currency=value.currency,
                value_currency=price.currency,
            )
        )
    shares = round(value.amount * factor / price.amount, _DERIVED_SHARE_DECIMALS)
    return prepare_share_edit(valuation, valued).with_shares(shares, date.today())


def _compute_value_at_weight(valuation: Valuation, valued: ValuedPosition, weight: float) -> Money:
    """Return the value at which `valued` has `weight`, if the other positions keep theirs."""
    other_value = valuation.require_valid().total_value
    other_value -= valued.base_value if valued.has_weight else 0
    if weight == 1 or not other_value > 0:
        raise InputError(
            tr(
                "{name} needs other positions with a value to be weighed against.",
                name=valued.position.display_name,
            )
        )
    return Money(round(other_value * weight / (1 - weight), 2), valuation.value_currency)


def _apply_price_edit(valuation: Valuation, parts: list[ValuedPosition], text: str) -> Portfolio:
    """Set the price in every account, including those that are not displayed."""
    valued = parts[0]
    if valued.is_cash:
        raise InputError(tr("Cash has no price. Change its value instead."))
    if valued.quote:
        currency = valued.quote.price.currency
    else:
        currency = resolve_instrument(valued.key).currency or valuation.value_currency
    price = parse_money(text, currency)
    if price.amount <= 0:
        raise InputError(tr("A price must be above zero, not {text!r}.", text=text))
    keys = {part.position.key for part in parts}
    return valuation.portfolio.with_all_positions(
        replace(position, quote=Quote(price, date.today())) if position.key in keys else position
        for position in valuation.portfolio.all_positions
    )


def get_display_currency(valued_position: ValuedPosition, valuation: Valuation) -> str:
    """Return the currency of the position's Value cell, which is also its default for input."""
    position = valued_position.position
    is_unconverted = math.isnan(valued_position.base_value)
    if position.amount and position.shares is None and (not position.is_cash or is_unconverted):
        return position.amount.currency
    if valued_position.local_value and is_unconverted:
        return get_major_currency(valued_position.local_value.currency)
    return valuation.value_currency


def apply_total_edit(valuation: Valuation, text: str) -> Portfolio:
    """Return the portfolio with the displayed total set to the amount in `text`.

    A portfolio of weights stores the amount as `total_value`. In any other portfolio, the cash
    balance absorbs the difference.

    Raises:
        AmbiguousEditError: If the cash of any of several accounts could absorb it.
        InputError: If the amount is invalid, a position has no value, or a lower total would
            require negative cash.
    """
    scope = valuation.require_valid().scope
    currency = valuation.value_currency
    total = parse_money(text, currency)
    if total.amount <= 0:
        raise InputError(tr("The total must be above zero, not {text!r}.", text=text))
    if not scope.has_absolute_sizes:
        return replace(valuation.portfolio, total_value=total)
    if scope.is_household:
        raise AmbiguousEditError(tr("The total covers several accounts."), CASH, is_cash=True)
    if unvalued_keys := [v.key for v in valuation.account_positions if math.isnan(v.base_value)]:
        raise InputError(
            tr("First give {names} a value, or the rest would pass for cash.", names=unvalued_keys)
        )
    target_value = total.amount * compute_fx_factor(total.currency, currency, valuation.rates)
    cash_change = (target_value - valuation.total_value) * (1 - valuation.fixed_weight)
    if math.isnan(cash_change):
        raise InputError(tr("Give the total in {currency}.", currency=currency))
    if cash_change < 0 and scope.cash.get(currency, 0) + cash_change < -_OVERDRAFT_TOLERANCE:
        raise InputError(
            tr(
                "Without any cash in {currency}, the rest is still worth more than {total}. Lower "
                "one of the positions.",
                currency=currency,
                total=total,
            )
        )
    return add_cash(valuation.portfolio, Money(cash_change, currency))


def add_cash(portfolio: Portfolio, cash: Money, account: str = "") -> Portfolio:
    """Return `portfolio` with `cash` added to the balance of `account`, or of the default account.

    Raises:
        InputError: If that balance is specified as a weight.
    """
    empty = Position(amount=Money(0, cash.currency), account=account or portfolio.default_account)
    position = portfolio.find_position(*empty.identity) or empty
    if not position.amount:
        raise InputError(
            tr("{name} is given as a weight. Change that in its row.", name=position.display_name)
        )
    balance = round(position.amount.amount + cash.amount, 2)
    return portfolio.with_positions(replace(empty, amount=Money(balance, cash.currency)))


def _apply_cash_edit(
    valuation: Valuation, valued: ValuedPosition, column: EditableColumn, text: str
) -> Portfolio:
    """Edit a cash row, whose "shares" column is the amount in the cash's currency.

    The entered amount is converted to that currency if a rate is known.
    """
    portfolio = valuation.portfolio
    position = valued.position
    currency = valued.currency or valuation.value_currency
    if column == "weight":
        weight = parse_percentage(text)
        if not position.amount:
            return portfolio.with_positions(replace(position, weight=weight))
        if weight == 1:
            raise InputError(tr("Cash can be the whole only once the holdings are removed."))
        money = _compute_value_at_weight(valuation, valued, weight)
    elif column == "shares":
        money = parse_money(text, currency)
    else:
        money = parse_money(text, get_display_currency(valued, valuation))
    factor = compute_fx_factor(money.currency, currency, valuation.rates)
    if not math.isnan(factor):
        money = Money(money.amount * factor, currency)
    edited = Position(
        amount=Money(round(money.amount, 2), money.currency), account=position.account
    )
    balance_count = sum(p.is_cash and p.account == position.account for p in portfolio.positions)
    if edited != position and balance_count == 1:
        portfolio = portfolio.with_account_fields(position.account, typed_cash_date=date.today())
    if edited.key == position.key:
        return portfolio.with_positions(edited)
    other_positions = tuple(other for other in portfolio.positions if other is not position)
    return add_cash(replace(portfolio, positions=other_positions), money, position.account)


def _compute_fraction_of_total(
    valued_position: ValuedPosition, total: Money | None
) -> float | None:
    """Return the position's fraction of a user-entered `total`, or None if it has none.

    A resized position keeps this as its weight, so that the others' fractions do not grow.
    """
    if not total:
        return None
    position = valued_position.position
    if position.has_absolute_size or position.weight is not None:
        return position.weight
    local_value = valued_position.local_value
    fraction = local_value.amount / total.amount if local_value else valued_position.weight
    return None if math.isnan(fraction) else fraction
