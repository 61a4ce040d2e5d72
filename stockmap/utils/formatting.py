"""Formatting of numbers, dates, names and lists for display, in the active locale.

Babel is imported on first use, so that `--help` responds immediately.
"""

import math
import re
import unicodedata
from collections.abc import Container, Iterable
from datetime import date
from functools import cache
from itertools import chain, count
from typing import TYPE_CHECKING

from stockmap.utils.locales import (
    SOURCE_LANGUAGE,
    get_language,
    get_locale,
    get_locale_data,
    get_translation,
)

if TYPE_CHECKING:
    import babel
    import pandas as pd

_LAST_LATIN_CHARACTER = "\u024f"  # the end of the Unicode block Latin Extended-B
_NAME_SUFFIX_PATTERN = re.compile(
    r"(?i)(,? (& )?(inc|corp|corporation|co|ltd|limited|plc|n\.v|s\.a|ag|se)\.?)*"
    r"( (common stock|common shares|ordinary shares|american depositary shares).*)?$"
)


def fold_text(text: str) -> str:
    """Return `text` case-folded and without accents."""
    if text.isascii():
        return text.lower()
    decomposed = unicodedata.normalize("NFKD", text.casefold())
    unaccented = "".join(char for char in decomposed if not unicodedata.combining(char))
    return unicodedata.normalize("NFC", unaccented).replace("ı", "i")


def get_unknown_text() -> str:
    """Return the word that stands for an unknown value."""
    return get_translation("unknown")


def join_items(items: Iterable[str]) -> str:
    """Join `items` as "A, B, C"."""
    return get_translation(", ", "between list items").join(items)


def join_sentences(sentences: Iterable[str]) -> str:
    """Join the non-empty `sentences` into a paragraph."""
    separator = "" if get_language() == "ja" else " "  # a Japanese full stop includes its space
    return separator.join(filter(None, sentences))


def join_truncated(names: Iterable[str], max_count: int = 4) -> str:
    """Join the distinct `names`, truncating a long list: "A, B, C, D and 12 more"."""
    unique_names = [name[:60] for name in dict.fromkeys(names)]
    if len(unique_names) <= max_count + 1:
        return join_items(unique_names)
    return get_translation("{items} and {count} more").format(
        items=join_items(unique_names[:max_count]),
        count=format_number(len(unique_names) - max_count, ",.0f"),
    )


def localize_number(text: str) -> str:
    """Replace the separators and percent sign in the result of `format` with the locale's."""
    if get_locale() == SOURCE_LANGUAGE:
        return text
    return text.translate(_get_number_symbols(get_locale_data()))


@cache
def _get_number_symbols(locale: babel.Locale) -> dict[int, str]:
    symbols = locale.number_symbols["latn"]
    percent_suffix = locale.percent_formats[None].suffix[0]
    return str.maketrans({".": symbols["decimal"], ",": symbols["group"], "%": percent_suffix})


def format_number(value: float, format_spec: str = ".2f") -> str:
    """Format `value` with a typographic minus sign and no negative zero. NaN is "unknown"."""
    coerced_zero_spec = "+z" + format_spec[1:] if format_spec.startswith("+") else "z" + format_spec
    if math.isnan(value):
        return get_unknown_text()
    return localize_number(format(value, coerced_zero_spec)).replace("-", "−")


def format_quantity(value: float) -> str:
    """Format a count, price or rate without trailing zeros, such as 1,500 or 40.125."""
    max_decimal_count = max(4, 3 - math.floor(math.log10(abs(value) or 1)))
    decimals = f"{value:.{max_decimal_count}f}".partition(".")[2].rstrip("0")
    return format_number(value, f",.{len(decimals)}f")


def strip_name_suffix(name: str) -> str:
    """Remove the legal form and share type: "Apple Inc. Common Stock" becomes "Apple"."""
    return _NAME_SUFFIX_PATTERN.sub("", name[:200], count=1)


def select_short_name(name: str, alternative: str) -> str:
    """Return the shorter of two names of a company, after `strip_name_suffix`.

    `alternative` is used only if both are in the Latin script, so a name never changes its script.
    """
    name, alternative = strip_name_suffix(name), strip_name_suffix(alternative)
    is_latin = all(character <= _LAST_LATIN_CHARACTER for character in name + alternative)
    return alternative if is_latin and 0 < len(alternative) <= len(name) else name


def strip_name_suffixes(names: pd.Series[str]) -> pd.Series[str]:
    """Vectorized `strip_name_suffix`, several times as fast as a loop."""
    return names.str.slice(0, 200).str.replace(_NAME_SUFFIX_PATTERN.pattern, "", regex=True)


def get_numeric_date_pattern() -> str:
    """Return the locale's pattern for a date in digits, which both Babel and Qt accept."""
    locale = get_locale_data()
    if locale.language == SOURCE_LANGUAGE:
        return "yyyy-MM-dd"  # ISO 8601 is unambiguous in every territory.
    return re.sub("y+", "yyyy", locale.date_formats["short"].pattern)


def format_date(day: date, skeleton: str = "") -> str:
    """Format `day` as in "3 Jul 2026", or by `skeleton`: "numeric", or CLDR's, such as "yMMM"."""
    from babel import dates

    locale = get_locale_data()
    if not skeleton:
        # This English pattern is unambiguous in every territory.
        pattern = "d MMM y" if locale.language == SOURCE_LANGUAGE else "medium"
    elif skeleton == "numeric":
        pattern = get_numeric_date_pattern()
    elif skeleton in locale.datetime_skeletons:
        pattern = locale.datetime_skeletons[skeleton].pattern
    else:
        # CLDR omits a skeleton that differs from another only in the width of the month.
        short_pattern = locale.datetime_skeletons[skeleton.replace("MMMM", "MMM")].pattern
        pattern = short_pattern.replace("MMM", "MMMM").replace("LLL", "LLLL")
    return dates.format_date(day, pattern, locale)


def join_with_and(names: list[str], max_count: int = 4) -> str:
    """Join `names` as "A, B and C", or with `join_truncated` if the list is long."""
    if 1 < len(names) <= max_count + 1:
        template = get_translation("{items} and {last_item}")
        return template.format(items=join_items(names[:-1]), last_item=names[-1])
    return join_truncated(names, max_count)


def format_exact_amount(amount: float, currency: str, sign: str = "") -> str:
    """Format `amount` with the decimals of `currency`, but without its symbol.

    The won and the yen have no decimals, and an unknown currency has two. `sign` is "+" or empty.
    """
    from babel.numbers import get_currency_precision

    return format_number(amount, f"{sign},.{get_currency_precision(currency)}f")


def format_unit_price(price: float, currency: str) -> str:
    """Format a price per share, which may have more decimals than `currency`, as 152.5 JPY does."""
    if price < 1:
        return format_quantity(price)
    return (
        format_number(price, ",.2f")
        if round(price, 2) % 1
        else format_exact_amount(price, currency)
    )


def format_price(currency: str, default_currency: str, price: float) -> str:
    """Format `price`, appending `currency` unless it is `default_currency`."""
    digits = format_number(price, ",.0f") if price >= 1_000 else format_unit_price(price, currency)
    return digits if currency == default_currency else add_currency(digits, currency)


def add_currency(digits: str, currency: str) -> str:
    """Combine a formatted number with `currency`: "1,500 USD" in English, "1.500 $" in German."""
    if not currency or get_language() == SOURCE_LANGUAGE:
        return f"{digits} {currency}".strip()
    locale = get_locale_data()
    pattern = locale.currency_formats["standard"]
    symbol = locale.currency_symbols.get(currency, currency)
    # CLDR separates a symbol that ends in a letter from the digits.
    prefix = pattern.prefix[0] + "\xa0" * (pattern.prefix[0][-1:] == "¤" and symbol[-1].isalpha())
    sign = digits[0] if digits[0] in "+−" else ""
    return sign + f"{prefix}{digits.removeprefix(sign)}{pattern.suffix[0]}".replace("¤", symbol)


def format_compact_number(value: float) -> str:
    """Format an axis label with a magnitude suffix, such as 50K, 1.5M or 500만."""
    from babel.numbers import format_compact_decimal

    return format_compact_decimal(value, locale=get_locale_data(), fraction_digits=2)


def make_unique_name(name: str, used_names: Container[str]) -> str:
    """Return the first of "name", "name (2)", "name (3)" and so on that is not in `used_names`."""
    names = chain([name], (f"{name} ({number})" for number in count(2)))
    return next(candidate for candidate in names if candidate not in used_names)
