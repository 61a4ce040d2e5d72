"""Parsing of currency signs and codes, and plausibility checks of exchange rates."""

import math
import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache

from stockmap.model.money import parse_currency_code

# Approximate USD per unit. Used only to recognise an exchange rate, never to convert amounts.
APPROXIMATE_USD_RATES = {
    "USD": 1.0, "EUR": 1.12, "GBP": 1.3, "CHF": 1.1, "CAD": 0.74, "AUD": 0.67, "NZD": 0.6,
    "SGD": 0.75, "JPY": 0.007, "CNY": 0.14, "CNH": 0.14, "HKD": 0.128, "KRW": 0.00075,
    "TWD": 0.031, "INR": 0.012, "SEK": 0.1, "NOK": 0.095, "DKK": 0.15, "PLN": 0.25,
    "CZK": 0.044, "HUF": 0.0028, "TRY": 0.03, "RUB": 0.011, "BRL": 0.19, "MXN": 0.055,
    "ZAR": 0.055, "ILS": 0.28, "THB": 0.029, "IDR": 0.000063, "MYR": 0.22, "SAR": 0.27,
    "AED": 0.27, "VND": 0.00004, "GBX": 0.013,
}  # fmt: skip
CURRENCY_CODE_REGEX = "|".join(APPROXIMATE_USD_RATES)
# 」 is the pound sign of a Western file that was decoded as Japanese.
CURRENCY_SIGN_REGEX = (
    rf"{CURRENCY_CODE_REGEX}|[A-Z]{{0,2}}\$|[€£」¥₩₹₺₽₪฿₫원円元]"
    r"|GBp|pence|p|kr\.?|zł|Kč|Rs\.?|Fr\.|TL|Rp|RM|Ft|lei|R(?= ?\d)"
)
AMBIGUOUS_SIGNS = {
    "$": ("USD", "CAD", "AUD", "NZD", "SGD", "HKD", "TWD", "MXN", "ARS", "CLP", "COP"),
    "¥": ("JPY", "CNY"),
    "元": ("CNY", "TWD"),
    "KR": ("SEK", "NOK", "DKK"),
}

_CURRENCY_BY_SIGN = {
    "US$": "USD", "C$": "CAD", "CA$": "CAD", "A$": "AUD", "AU$": "AUD", "HK$": "HKD",
    "NZ$": "NZD", "S$": "SGD", "NT$": "TWD", "MX$": "MXN", "R$": "BRL", "€": "EUR", "£": "GBP",
    "P": "GBp", "₩": "KRW", "원": "KRW", "円": "JPY", "」": "GBP", "₹": "INR", "RS": "INR",
    "₺": "TRY", "TL": "TRY", "₽": "RUB", "₪": "ILS", "ZŁ": "PLN", "KČ": "CZK", "FR": "CHF",
    "CNH": "CNY", "RMB": "CNY", "PENCE": "GBp", "CAN": "CAD",
    "AR$": "ARS", "U$S": "USD", "U$": "USD", "฿": "THB", "₫": "VND",
    "RP": "IDR", "RM": "MYR", "FT": "HUF", "LEI": "RON",
    "R": "ZAR", "人民币": "CNY", "台幣": "TWD", "臺幣": "TWD",
    "新台幣": "TWD", "港币": "HKD", "港幣": "HKD", "港元": "HKD", "美元": "USD", "米ドル": "USD",
    "米国ドル": "USD", "日本円": "JPY",
}  # fmt: skip


@lru_cache(maxsize=1 << 12)
def parse_currency(text: str) -> str:
    """Return the currency code for a sign or code, or "" if `text` is neither.

    A sign that several currencies share is returned as its key in `AMBIGUOUS_SIGNS`.
    """
    sign = unicodedata.normalize("NFKC", text).upper().strip(".")
    if sign in AMBIGUOUS_SIGNS or sign in _CURRENCY_BY_SIGN:
        return _CURRENCY_BY_SIGN.get(sign, sign)
    return parse_currency_code(text) if re.fullmatch("[A-Za-z]{3}", text) else ""


def resolve_currency_sign(sign: str, candidate_codes: Collection[str]) -> str:
    """Resolve an ambiguous `sign` to the only one of `candidate_codes` that uses it.

    If there is no unique match, return "", except that "$" without any match means USD. An
    unambiguous `sign` is returned unchanged.
    """
    if sign not in AMBIGUOUS_SIGNS:
        return sign
    matches = [code for code in AMBIGUOUS_SIGNS[sign] if code in candidate_codes]
    if len(matches) == 1:
        return matches[0]
    return "USD" if sign == "$" and not matches else ""


def is_plausible_rate(
    rate: float, currency: str, base: str, reject_near_parity: bool = False
) -> bool:
    """Return whether `rate` (`base` per `currency`) is within a factor of 1.5 of the typical rate.

    With `reject_near_parity`, `rate` must also be closer to the typical rate than to 1. The result
    is False for equal or unknown currencies.
    """
    typical_rate = APPROXIMATE_USD_RATES.get(currency, math.nan) / APPROXIMATE_USD_RATES.get(
        base, math.nan
    )
    if currency == base or not typical_rate / 1.5 < rate < typical_rate * 1.5:
        return False
    return not reject_near_parity or abs(math.log(rate / typical_rate)) < abs(math.log(rate))
