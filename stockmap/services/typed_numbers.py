"""Reading of a typed number by the active locale's conventions.

Files are read by `tabular.numbers` alone, so they never depend on the locale.
"""

import math
import re
import unicodedata
from functools import cache
from typing import NamedTuple

from stockmap.tabular.currency_symbols import APPROXIMATE_USD_RATES
from stockmap.tabular.myriads import MYRIAD_REGEX, expand_myriads
from stockmap.tabular.numbers import parse_number
from stockmap.utils.formatting import add_currency, localize_number
from stockmap.utils.locales import get_locale, use_locale
from stockmap.utils.translation import tr

_MAX_TEXT_LENGTH = 50


class TypedNumber(NamedTuple):
    """A typed number, as it was understood."""

    value: float
    unit: str  # a currency's sign or code, "%" or ""
    other_value: float  # the value with the other decimal mark; `value` if only one is valid


def read_typed_number(text: str) -> TypedNumber | None:
    """Parse `text`, or return None if it is not a number.

    The locale's decimal mark decides where both are valid, as in "1,500". "12,5" and "12.5" are
    the same in every locale.
    """
    if len(text) > _MAX_TEXT_LENGTH:
        return None
    text = unicodedata.normalize("NFKC", text).strip()
    text = re.sub(r"(?i)\s*(shares?|stück|aktien?|주|株)$", "", text)
    text, currency = _split_currency(re.sub(MYRIAD_REGEX, expand_myriads, text))
    number = parse_number(text)
    if not number or (currency and number.unit):
        return None
    values = [value for value in number[:2] if not math.isnan(value)]
    if localize_number(".") == ",":
        values.reverse()
    return TypedNumber(values[0], currency or number.unit, values[-1])


def describe_reading(text: str, chosen_value: float | None = None) -> str:
    """Return a sentence that shows how `text` is understood, or "" if that is evident.

    `chosen_value` is the reading of a caller that has better evidence than the locale.
    """
    number = read_typed_number(text)
    if number and number.other_value == chosen_value:
        number = TypedNumber(number.other_value, number.unit, number.value)
    if number and number.other_value != number.value:
        # Without group separators, neither value can be misread.
        return tr(
            "Read as {value:.15g}, not {other_value:.15g}.",
            value=number.value,
            other_value=number.other_value,
        )
    if number and re.search(MYRIAD_REGEX, text):
        return tr("Read as {value:quantity}.", value=number.value)
    return ""


def _split_currency(text: str) -> tuple[str, str]:
    """Return `text` without a currency code or one of the locale's symbols, and that currency."""
    match = re.fullmatch(r"([-+−]?) ?([^\d\s.,+−-]*) ?([-+−]?[\d.,].*?) ?([^\d\s.,]*)", text)
    if not match:
        return text, ""
    sign, prefix, digits, suffix = match.groups()
    currency_by_symbol = _get_currency_by_symbol(get_locale())
    if prefix in currency_by_symbol or re.fullmatch("[A-Za-z]{3}", prefix):
        return f"{sign}{digits}{suffix}", currency_by_symbol.get(prefix, prefix)
    if suffix in currency_by_symbol or (re.fullmatch("[A-Za-z]{3}", suffix) and suffix != "Mio"):
        return f"{sign}{prefix}{digits}", currency_by_symbol.get(suffix, suffix)
    return text, ""


@cache
def _get_currency_by_symbol(locale_identifier: str) -> dict[str, str]:
    """Return the symbols that amounts are displayed with, so that an edit keeps its currency."""
    with use_locale(locale_identifier):
        return {
            unicodedata.normalize("NFKC", add_currency("0", currency)).strip("0 "): currency
            for currency in APPROXIMATE_USD_RATES
        }
