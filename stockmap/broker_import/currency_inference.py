"""Decide the currency of each position's value, from its row's currencies and implied rates."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from stockmap.model.instruments import resolve_instrument
from stockmap.model.money import FxRate, Money, get_major_currency, get_units_per_major
from stockmap.tabular.currency_symbols import (
    APPROXIMATE_USD_RATES,
    is_plausible_rate,
    resolve_currency_sign,
)
from stockmap.tabular.parse_options import ParseOptions

LOCAL_CURRENCY = "local"  # `values_in` option: each value is in its exchange's currency
# A rate column's quote direction is inferred only from rates this far from 1, on a log scale.
_MIN_EXPECTED_LOG_RATE = 0.09
_MIN_STATED_LOG_RATE = 0.05


@dataclass(frozen=True)
class PositionRow:
    """A position row. Numbers are NaN if absent, and negative if sold or short."""

    ticker: str = ""  # empty for cash, and until the row is matched
    quantity: float = math.nan
    price: float = math.nan
    value: float = math.nan
    base_value: float = math.nan
    weight: float = math.nan
    currency: str = ""  # as stated in the row; may apply to the price only
    base_currency: str = ""  # the currency of `base_value`, or else of all values
    rate: float = math.nan  # to or from the base currency
    cash_currency: str = ""  # from the label of a cash row

    @property
    def has_size(self) -> bool:
        size = self.quantity if self.ticker else self.cash_amount
        return not all(map(math.isnan, (size, self.value, self.base_value, self.weight)))

    @property
    def cash_amount(self) -> float:
        """The value, or else the product of quantity and price, whichever are present."""
        factors = [number for number in (self.quantity, self.price) if not math.isnan(number)]
        return math.prod(factors) if factors and math.isnan(self.value) else self.value

    @property
    def exchange_currency(self) -> str:
        return resolve_instrument(self.ticker).currency if self.ticker else self.cash_currency

    @property
    def price_currency(self) -> str:
        return self.currency or self.exchange_currency

    @property
    def implied_fx_rate(self) -> float:
        """Value / (quantity * price), adjusted for minor units such as pence; NaN if undefined."""
        product = self.quantity * self.price
        if not (self.ticker and product and self.value / product > 0):
            return math.nan
        units_per_major = max(
            get_units_per_major(self.price_currency), get_units_per_major(self.exchange_currency)
        )
        factor = self.value / product
        is_price_in_minor_units = units_per_major > 1 and 0.1 < factor * units_per_major < 10
        return factor * units_per_major if is_price_in_minor_units else factor


class ResolvedAmounts(NamedTuple):
    """Each row's amount, the account currency, and the FX rates that the file implies."""

    row_amounts: list[Money | None]  # None if the amount or its currency is unknown
    account_currency: str = ""
    rates: tuple[FxRate, ...] = ()


def resolve_amounts(
    entries: Sequence[PositionRow],
    to_base: Mapping[str, float],
    account: str,
    parse_options: ParseOptions,
) -> ResolvedAmounts:
    """Determine the amount and currency of each row.

    `to_base` gives the base currency per unit of each currency, and `account` is the account
    currency that the file declares, or "".
    """
    entries = _resolve_row_currencies(entries, parse_options)
    user_currency = (
        "" if parse_options.values_in == LOCAL_CURRENCY else parse_options.values_in or ""
    )
    factors = {**_infer_factors_from_rate_column(entries), **to_base}
    stocks = [entry for entry in entries if entry.ticker]
    if stocks and not any(math.isnan(entry.base_value) for entry in stocks):
        factors = (
            _compute_implied_factors(
                (entry.currency, entry.value, entry.base_value) for entry in entries
            )
            | factors
        )
        account = account or stocks[0].base_currency or _find_base_currency(factors)
        if account:
            amounts = [_get_account_amount(entry, entry.base_value, account) for entry in entries]
            return ResolvedAmounts(amounts, account, build_rates_from_factors(factors, account))
    account = account or _find_base_currency(factors)

    local_currencies = {
        get_major_currency(entry.price_currency)
        for entry in stocks
        if _is_close(entry.implied_fx_rate, 1)
    }
    converted_rows = [
        entry
        for entry in stocks
        if entry.implied_fx_rate > 0 and not _is_close(entry.implied_fx_rate, 1)
    ]
    is_stated = all(math.isnan(entry.base_value) and entry.base_currency for entry in stocks)
    is_stated &= any(
        get_major_currency(entry.currency) not in ("", entry.base_currency) for entry in stocks
    )
    value_currency = stocks[0].base_currency if is_stated else next(iter(local_currencies), "")
    if is_stated or (
        converted_rows
        and len(local_currencies) < 2
        and _are_values_converted(converted_rows, value_currency)
    ):
        factors = {
            get_major_currency(entry.price_currency): entry.implied_fx_rate
            for entry in converted_rows
        } | factors
        value_currency = value_currency or account or user_currency
        if value_currency:
            user_cash_currency = parse_options.cash_in or (
                parse_options.values_in and user_currency
            )
            amounts = [
                _resolve_converted_amount(entry, value_currency, factors, user_cash_currency)
                for entry in entries
            ]
            return ResolvedAmounts(
                amounts, value_currency, build_rates_from_factors(factors, value_currency)
            )
        amounts = [
            _compute_amount_from_price(entry)
            if entry.ticker
            else _get_stated_amount(entry, entry.currency or None)
            for entry in entries
        ]
        return ResolvedAmounts(amounts, "", build_rates_from_factors(factors))

    if _are_values_in_one_currency(entries):
        # The stated currencies are the trading currencies, not those of the values.
        value_currency = account or user_currency
        return ResolvedAmounts(
            [
                _get_account_amount(entry, entry.value, value_currency) if value_currency else None
                for entry in entries
            ],
            value_currency,
        )

    stated_currencies = {get_major_currency(entry.currency) for entry in stocks}
    account = account or (next(iter(stated_currencies)) if len(stated_currencies) == 1 else "")
    # A value without a currency is in the exchange's currency if it equals quantity * price,
    # and otherwise in the account's currency or the only currency present.
    present_currencies = (
        stated_currencies | {get_major_currency(entry.exchange_currency) for entry in stocks}
    ) - {""}
    sole_currency = next(iter(present_currencies), "") if len(present_currencies) < 2 else None
    default_currency = account or sole_currency
    amounts = []
    for entry in entries:
        if entry.ticker and math.isnan(entry.value):
            amounts.append(_compute_amount_from_price(entry))
        else:
            is_local = _is_close(entry.implied_fx_rate, 1) or not entry.ticker
            row_currency = entry.currency or (
                get_major_currency(entry.exchange_currency) if is_local else ""
            )
            currency = row_currency or default_currency or _match_weight_currency(entry, stocks)
            amounts.append(_get_stated_amount(entry, currency or default_currency))
    return ResolvedAmounts(amounts, account, build_rates_from_factors(factors, account))


def _match_weight_currency(entry: PositionRow, stocks: Sequence[PositionRow]) -> str:
    """Return the only currency whose values relate to their weights as that of `entry` does."""
    factors = _compute_implied_factors(
        (get_major_currency(stock.price_currency), stock.value, stock.weight)
        for stock in stocks
        if _is_close(stock.implied_fx_rate, 1)
    )
    weights = {code: factor * entry.value for code, factor in factors.items()}
    matches = [code for code, weight in weights.items() if _is_close(weight, entry.weight, 0.02)]
    return matches[0] if len(matches) == 1 else ""


def infer_rates_from_weights(
    entries: Sequence[PositionRow], amounts: Sequence[Money | None]
) -> tuple[FxRate, ...]:
    """Return the FX rates implied by weights and values in several currencies."""
    pairs = zip(entries, amounts, strict=True)
    return build_rates_from_factors(
        _compute_implied_factors(
            (money.currency, money.amount, entry.weight) for entry, money in pairs if money
        )
    )


def build_rates_from_factors(factors: Mapping[str, float], base: str = "") -> tuple[FxRate, ...]:
    """Return FX rates to `base` (default: the first currency) from values in a common unit."""
    unit_values = {
        get_major_currency(code): factor * get_units_per_major(code)
        for code, factor in factors.items()
        if code
    }
    base_currency = base or next(iter(unit_values), "")
    base_value = unit_values.get(base_currency, 1)
    return tuple(
        FxRate(code, base_currency, unit_value / base_value)
        for code, unit_value in unit_values.items()
        if code != base_currency
    )


def _resolve_row_currencies(
    entries: Sequence[PositionRow], parse_options: ParseOptions
) -> list[PositionRow]:
    """Resolve ambiguous signs such as $, and fill missing currencies from `parse_options`."""
    present_currencies = {
        get_major_currency(code)
        for entry in entries
        for code in (entry.currency, entry.exchange_currency)
    }
    values_in = parse_options.values_in

    def resolve_row(entry: PositionRow) -> PositionRow:
        user_currency = (
            get_major_currency(entry.exchange_currency)
            if values_in == LOCAL_CURRENCY
            else values_in or ""
        )
        if not entry.ticker:
            user_currency = parse_options.cash_in or user_currency
        currency = resolve_currency_sign(entry.currency, present_currencies) or user_currency
        base_currency = resolve_currency_sign(entry.base_currency, present_currencies) or (
            user_currency if values_in != LOCAL_CURRENCY else ""
        )
        return replace(entry, currency=currency, base_currency=base_currency)

    return list(map(resolve_row, entries))


def _are_values_in_one_currency(entries: Sequence[PositionRow]) -> bool:
    """Return whether the weights imply that differently labelled values share one currency."""
    factors = _compute_implied_factors(
        (get_major_currency(entry.currency), entry.value, entry.weight) for entry in entries
    ).values()
    has_weights = not any(math.isnan(entry.weight) for entry in entries)
    return (
        has_weights and len(factors) > 1 and _is_close(min(factors), max(factors), tolerance=0.02)
    )


def _resolve_converted_amount(
    entry: PositionRow,
    value_currency: str,
    factors: Mapping[str, float],
    user_cash_currency: str | None,
) -> Money | None:
    """Return a row's amount when stock values, but maybe not cash, are in `value_currency`.

    `user_cash_currency` is the currency of foreign cash amounts according to the user: "" for the
    row's currency, None if unspecified.
    """
    row_currency = entry.currency
    if entry.ticker or row_currency in ("", value_currency) or not math.isnan(entry.quantity):
        return _get_account_amount(entry, entry.value, value_currency)
    if (
        user_cash_currency == value_currency
        and row_currency in factors
        and not math.isnan(entry.cash_amount)
    ):
        return Money(round(entry.cash_amount / factors[row_currency], 2), row_currency)
    return _get_stated_amount(
        entry, None if user_cash_currency is None else user_cash_currency or row_currency
    )


def _get_stated_amount(entry: PositionRow, currency: str | None) -> Money | None:
    if entry.cash_currency and entry.cash_currency != currency and not math.isnan(entry.quantity):
        return Money(entry.quantity, entry.cash_currency)
    amount = entry.value if entry.ticker else entry.cash_amount
    if currency is None or math.isnan(amount):
        return None
    # The currency column may state pence for the price while the value is in pounds.
    is_major_unit = abs(entry.quantity * entry.price) > 10 * abs(amount)
    return Money(amount, get_major_currency(currency) if is_major_unit else currency)


def _get_account_amount(entry: PositionRow, value: float, account: str) -> Money | None:
    """Return `value` in `account`, or foreign cash in its currency if that amount is stated."""
    has_local_value = not (entry.ticker or entry.value == value or math.isnan(entry.value))
    if has_local_value and (entry.currency or math.isnan(value)):
        return _get_stated_amount(entry, entry.currency or account)
    return _get_stated_amount(replace(entry, value=value), account)


def _compute_amount_from_price(entry: PositionRow) -> Money | None:
    product = entry.quantity * entry.price
    return Money(product, entry.price_currency) if math.isfinite(product) else None


def _are_values_converted(rows: Sequence[PositionRow], value_currency: str) -> bool:
    """Return whether FX rates, rather than gains, explain value / (quantity * price)."""
    factors = defaultdict(list)
    for entry in rows:
        factors[get_major_currency(entry.price_currency)].append(entry.implied_fx_rate)
    if not all(_is_close(min(rates), max(rates), tolerance=0.01) for rates in factors.values()):
        return False
    if value_currency:
        # With a single row, a rate near 1 may be due to a stale price.
        return all(
            is_plausible_rate(rates[0], code, value_currency, reject_near_parity=len(rows) == 1)
            for code, rates in factors.items()
        )
    (first_currency, first_rates), *other_factors = factors.items()
    cross_rates = [(rates[0] / first_rates[0], code) for code, rates in other_factors]
    exceeds_gains = any(not 0.5 < cross_rate < 2 for cross_rate, _ in cross_rates)
    is_plausible = all(
        is_plausible_rate(cross_rate, code, first_currency) for cross_rate, code in cross_rates
    )
    return is_plausible and (exceeds_gains or len(rows) > len(factors))


def _compute_implied_factors(rows: Iterable[tuple[str, float, float]]) -> dict[str, float]:
    """Return sum(converted) / sum(local) per currency from (currency, local, converted) rows."""
    totals: dict[str, tuple[float, float]] = {}
    for currency, local, converted in rows:
        if currency and local > 0 and converted > 0:
            local_total, converted_total = totals.get(currency, (0, 0))
            totals[currency] = local_total + local, converted_total + converted
    return {currency: converted / local for currency, (local, converted) in totals.items()}


def _find_base_currency(factors: Mapping[str, float]) -> str:
    return next((get_major_currency(code) for code, factor in factors.items() if factor == 1), "")


def _is_close(first: float, second: float, tolerance: float = 0.005) -> bool:
    return math.isclose(first, second, rel_tol=tolerance)


def _infer_factors_from_rate_column(entries: Sequence[PositionRow]) -> dict[str, float]:
    """Convert a rate column to multipliers, if the magnitudes show the quote direction."""
    rates = {entry.currency: entry.rate for entry in entries if entry.rate > 0}
    base_currencies = {
        entry.currency for entry in entries if entry.currency not in rates or entry.rate == 1
    }
    if len(base_currencies) != 1:
        return {}
    base_currency = base_currencies.pop()
    if base_currency not in APPROXIMATE_USD_RATES:
        return {}
    exponents = set()
    for currency, rate in rates.items():
        expected_log_rate = math.log(
            APPROXIMATE_USD_RATES.get(currency, math.nan) / APPROXIMATE_USD_RATES[base_currency]
        )
        if (
            abs(expected_log_rate) > _MIN_EXPECTED_LOG_RATE
            and abs(math.log(rate)) > _MIN_STATED_LOG_RATE
        ):
            if abs(abs(expected_log_rate) - abs(math.log(rate))) > 1:
                return {}  # The rate is not per single unit, or has another base currency.
            exponents.add(math.copysign(1, expected_log_rate * math.log(rate)))
    if len(exponents) != 1:
        return {}
    exponent = exponents.pop()
    return {base_currency: 1.0} | {
        currency: math.pow(rate, exponent) for currency, rate in rates.items()
    }
