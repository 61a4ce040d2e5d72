"""Monetary amounts, currency codes and conversion at fixed exchange rates."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from stockmap.utils.errors import InputError
from stockmap.utils.formatting import add_currency, format_exact_amount, format_number
from stockmap.utils.serialization import Stored
from stockmap.utils.translation import tr

COMMON_CURRENCIES = (
    "USD",
    "EUR",
    "GBP",
    "JPY",
    "KRW",
    "CHF",
    "CAD",
    "AUD",
    "HKD",
    "CNY",
    "INR",
    "SEK",
)
# Letter case matters: GBp is pence and GBP is pounds.
_SUBUNITS = {
    "GBp": ("GBP", 100),
    "ZAc": ("ZAR", 100),
    "ILA": ("ILS", 100),
    "USX": ("USD", 100),
    "KWF": ("KWD", 1000),
}
_CURRENCY_ALIASES = {"GBp": "GBp", "GBX": "GBp", "ZAC": "ZAc"}


@dataclass(frozen=True)
class Money:
    """A finite amount in a currency."""

    amount: Annotated[float, Stored("amount")]
    # Empty only if no source specifies a currency.
    currency: Annotated[str, Stored("currency")] = ""

    def __post_init__(self) -> None:
        if not math.isfinite(self.amount):
            raise InputError(
                tr("An amount of money must be a number, not {amount}.", amount=self.amount)
            )

    def __str__(self) -> str:
        if abs(self.amount) < 1_000 and self.amount % 1:
            return add_currency(format_exact_amount(self.amount, self.currency), self.currency)
        return add_currency(format_number(self.amount, ",.0f"), self.currency)


@dataclass(frozen=True)
class FxRate:
    """An exchange rate: `factor` units of `target` per unit of `source`."""

    source: Annotated[str, Stored("source")]
    target: Annotated[str, Stored("target")]
    factor: Annotated[float, Stored("factor")]

    def __post_init__(self) -> None:
        if not 0 < self.factor < math.inf:
            raise InputError(
                tr("An exchange rate must be above zero, not {rate}.", rate=self.factor)
            )


def parse_currency_code(text: str) -> str:
    """Return Yahoo's code for a currency or subunit. Raise `InputError` if `text` is not one."""
    if isinstance(text, str):
        text = text.strip()
    if not (isinstance(text, str) and re.fullmatch("[A-Za-z]{3}", text)):
        raise InputError(tr("{text!r} is not a currency code such as USD, EUR or KRW.", text=text))
    return _CURRENCY_ALIASES.get(text) or _CURRENCY_ALIASES.get(text.upper(), text.upper())


def get_major_currency(currency: str) -> str:
    """Return the major unit of `currency`, such as GBP for both GBp and GBP."""
    return _SUBUNITS.get(currency, (currency,))[0]


def get_units_per_major(currency: str) -> int:
    """Return the units of `currency` per major unit, such as 100 for GBp."""
    return _SUBUNITS.get(currency, ("", 1))[1]


def compute_fx_factor(source: str, target: str, rates: Sequence[FxRate] = ()) -> float:
    """Return the units of `target` per unit of `source`, or NaN if `rates` do not link them.

    Rates are chained as needed, and earlier ones take precedence.
    """
    unit_values = {get_major_currency(target): 1.0}
    while get_major_currency(source) not in unit_values:
        linking_rate = next(
            (
                rate
                for rate in rates
                if (rate.source in unit_values) != (rate.target in unit_values)
            ),
            None,
        )
        if linking_rate is None:
            return math.nan
        if linking_rate.target in unit_values:
            unit_values[linking_rate.source] = (
                unit_values[linking_rate.target] * linking_rate.factor
            )
        else:
            unit_values[linking_rate.target] = (
                unit_values[linking_rate.source] / linking_rate.factor
            )
    return (
        unit_values[get_major_currency(source)]
        * get_units_per_major(target)
        / get_units_per_major(source)
    )
