"""Parsers for the amounts, quantities, dates and rates that the user types.

Invalid text raises `InputError` with a message for display.
"""

import math
import re
import unicodedata
from contextlib import suppress
from datetime import date

from stockmap.model.money import FxRate, Money, compute_fx_factor, get_major_currency
from stockmap.portfolio.valuation import Valuation
from stockmap.rebalancing.constraints import require_total_value
from stockmap.services.typed_numbers import TypedNumber, describe_reading, read_typed_number
from stockmap.tabular.currency_symbols import (
    is_plausible_rate,
    parse_currency,
    resolve_currency_sign,
)
from stockmap.utils.errors import InputError
from stockmap.utils.formatting import format_date
from stockmap.utils.locales import SOURCE_LANGUAGE, get_language
from stockmap.utils.translation import tr


def parse_plan_amount(text: str, valuation: Valuation) -> float:
    """Parse an amount of money, or a percentage of the portfolio, for `RebalanceConstraints`.

    Returns:
        An amount in `valuation.value_currency`, or a fraction if the portfolio has no total value.

    Raises:
        InputError: If `text` is invalid, has a currency with no known rate, or is an amount of
            money for a portfolio without a total value.
    """
    if _require_number(text).unit == "%":
        total_value = valuation.total_value if valuation.total_value > 0 else 1
        return parse_typed_number(text) / 100 * total_value
    money = parse_money(text, valuation.value_currency)
    if money.amount:
        require_total_value(valuation)
    target_currency = valuation.value_currency or money.currency
    factor = compute_fx_factor(money.currency, target_currency, valuation.rates)
    if math.isnan(factor):
        raise InputError(
            tr(
                "No rate is known for {currency}. Give the amount in {value_currency}.",
                currency=money.currency,
                value_currency=valuation.value_currency,
            )
        )
    return money.amount * factor


def parse_order_size(
    text: str, valuation: Valuation, share_cost: float = math.nan, lot_size: float = 1
) -> float:
    """Parse the signed size of a fixed order.

    Args:
        text: A number of shares, or a percentage if the portfolio has no total value.
        valuation: The valued portfolio.
        share_cost: The cost of one share in `valuation.value_currency`. Unless it is NaN, `text`
            may also be an amount, which is converted to shares and truncated to whole lots.
        lot_size: The number of shares per lot.

    Returns:
        A number of shares, or a fraction if the portfolio has no total value.
    """
    has_total_value = valuation.total_value >= 0  # False for NaN
    if not valuation.is_empty and not has_total_value:
        return parse_typed_number(text) / 100
    number = read_typed_number(text)
    if number and not number.unit:
        return number.value
    if math.isnan(share_cost):
        raise InputError(
            tr("An order is a number of shares, such as 120 or -120, not {text!r}.", text=text)
        )
    lot_count = math.trunc(parse_plan_amount(text, valuation) / share_cost / lot_size)
    return round(lot_count * lot_size, 9)


def parse_rate(text: str, source: str, target: str) -> FxRate:
    """Parse an exchange rate, in units of `target` per unit of `source`.

    The locale's group separator, as in "1,125", may also be meant as a decimal mark. The value
    that is plausible for the currency pair is used.

    Raises:
        InputError: If `text` is not a plain number, or remains ambiguous.
    """
    number = read_typed_number(text)
    factors = [] if not number or number.unit else [number.value]
    if number and factors and abs(number.other_value) < abs(number.value):
        factors = [
            factor
            for factor in (number.value, number.other_value)
            if is_plausible_rate(factor, source, target)
        ]
    if len(factors) != 1:
        raise InputError(
            tr("Write the rate as in {small:g} or 1450, not {text!r}.", small=1.125, text=text)
        )
    return FxRate(source, target, factors[0])


def describe_rate_reading(text: str, pair: tuple[str, str]) -> str:
    """Like `describe_reading`, for the rate that `parse_rate` makes of `text`."""
    with suppress(InputError):
        return describe_reading(text, parse_rate(text, *pair).factor)
    return ""


def parse_typed_number(text: str) -> float:
    """Parse a number, preferring the active locale's decimal mark."""
    return _require_number(text).value


def parse_money(text: str, default_currency: str) -> Money:
    """Parse an amount, in `default_currency` unless `text` has a currency code or symbol."""
    number = _require_number(text)
    if not number.unit:
        return Money(number.value, default_currency)
    currency = resolve_currency_sign(parse_currency(number.unit), [default_currency])
    if not _is_currency(get_major_currency(currency), default_currency):
        raise InputError(
            tr("Write the currency of {text!r} as a code, such as USD or EUR.", text=text)
        )
    return Money(number.value, currency)


def parse_percentage(text: str) -> float:
    """Parse a percentage from 0 to 100, with or without "%", and return it as a fraction."""
    number = read_typed_number(text)
    if number and number.unit in ("", "%") and 0 <= number.value <= 100:
        return number.value / 100
    raise InputError(
        tr(
            "Write a percentage from 0 to 100, such as {example:g}, not {text!r}.",
            example=12.5,
            text=text,
        )
    )


def format_typed_date(day: date) -> str:
    """Format `day` for an editable field, in a notation that `parse_past_date` accepts."""
    return day.isoformat() if get_language() == SOURCE_LANGUAGE else format_date(day)


def parse_past_date(text: str) -> date:
    """Parse a date up to today, with a four-digit year.

    The year comes first, or last if the language writes the day first. English has two orders,
    so "03/04/2024" is rejected.
    """
    fields = re.findall(r"\d+", unicodedata.normalize("NFKC", text))
    is_day_first = format_typed_date(date(2024, 3, 15)).startswith("15")
    if is_day_first and fields and len(fields[0]) < 4:
        fields.reverse()
    with suppress(ValueError):
        day = date.strptime("-".join(fields), "%Y-%m-%d")
        if day <= date.today() and not re.search("[A-Za-z]", text):
            return day
    example = format_typed_date(date(2024, 3, 15))
    raise InputError(
        tr(
            "Write a date that is not in the future as in {example}, not {text!r}.",
            example=example,
            text=text,
        )
    )


def parse_share_quantity(text: str) -> float:
    """Parse a number of shares, which may be followed by the word "shares"."""
    number = _require_number(text)
    if number.unit:
        raise InputError(
            tr("{text!r} is no number of shares. Type it under Value or Weight.", text=text)
        )
    return number.value


def parse_board_lot(text: str) -> float:
    """Parse the number of shares in a board lot, which is a positive whole number."""
    share_count = parse_typed_number(text)
    if share_count < 1 or share_count % 1:
        raise InputError(
            tr("A board lot is a whole number of shares, such as 500, not {text!r}.", text=text)
        )
    return share_count


def _is_currency(code: str, default_currency: str) -> bool:
    """Return whether `code` is `default_currency` or an ISO 4217 code, unlike the unit "mil"."""
    from babel.numbers import is_currency

    return bool(code) and (code == default_currency or is_currency(code))


def _require_number(text: str) -> TypedNumber:
    number = read_typed_number(text)
    if not number:
        raise InputError(
            tr(
                "Write a number such as {large:,} or {small:g}, not {text!r}.",
                large=1500,
                small=12.5,
                text=text,
            )
        )
    return number
