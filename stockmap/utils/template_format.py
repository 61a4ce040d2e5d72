"""Substitution of arguments into message templates.

Templates use the syntax of `str.format`, with these additional format specs:

    {names}              A tuple, truncated: "A, B, C, D and 12 more".
    {names:list:6}       The same, truncated after 6 items.
    {names:and}          "A, B and C". Takes an item count, as `list` does.
    {items:commas}       Every item, separated by commas.
    {causes:sentences}   Every item, separated by spaces.
    {sectors:terms}      Like `and`, with each item translated.
    {sector:term}        A string that is itself in the catalogue, translated.
    {day}                A date: "3 Jul 2026".
    {day:yMMM}           A date by a CLDR skeleton: "Jul 2026".
    {day:date:yMMM}      The same for an ISO date string, which a stored message can hold.
    {day:numeric}        A date in digits: "2026-07-03" in English, "03.07.2026" in German.
    {risk:number:.0%}    A number with a typographic minus sign; "unknown" for NaN.
    {shares:quantity}    A number with only the decimals that it needs.
    {weight:percent}     A fraction as a percentage, with only the decimals that it needs.
    {cash:amount}        Money, or a fraction of the portfolio.
    {duration:months}    A month count: "3 years" or "18 months".

Numbers, dates and lists follow the active locale. Except with `term` and `date`, a string
argument is inserted unchanged, whatever the format spec.
"""

from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from numbers import Real
from string import Formatter
from typing import Any

from stockmap.utils.formatting import (
    format_date,
    format_number,
    format_quantity,
    join_items,
    join_sentences,
    join_truncated,
    join_with_and,
    localize_number,
)
from stockmap.utils.locales import get_catalogue, get_translation

_DEFAULT_ITEM_COUNT = 4


def format_template(template: str, arguments: Mapping[str, object]) -> str:
    """Return `template` with each placeholder replaced by its formatted argument."""
    return _MessageFormatter().vformat(template, (), arguments)


def format_amount(amount: object) -> str:
    """Format `Money` with its currency, or a fraction of the portfolio as a percentage."""
    return format_number(float(amount), ".1%") if isinstance(amount, Real) else str(amount)


class _MessageFormatter(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        style, _, option = format_spec.partition(":")
        match value, style:
            case str(), "term":
                return get_translation(value)
            case str(), "date":
                with suppress(ValueError):  # a damaged file may store any text
                    return format_date(date.fromisoformat(value), option)
                return str(value)
            case str(), _:
                return str(value)
            case tuple() | list(), _:
                items = [str(item) for item in value]
                return _format_list(items, style, int(option or _DEFAULT_ITEM_COUNT))
            case date(), _:
                return format_date(value, style)
            case _, "number":
                return format_number(value, option)
            case _, "quantity":
                return format_quantity(value)
            case _, "percent":
                return localize_number(f"{100 * value:g}%")
            case _, "amount":
                return format_amount(value)
            case _, "months":
                return _format_months(value)
            case Real(), _:
                return localize_number(format(value, format_spec))
        return format(value, format_spec)


def _format_list(items: list[str], style: str, max_count: int) -> str:
    match style:
        case "" | "list":
            return join_truncated(items, max_count)
        case "and":
            return join_with_and(items, max_count)
        case "commas":
            return join_items(items)
        case "terms":
            return join_with_and([get_translation(item) for item in items], max_count)
        case "sentences":
            return join_sentences(items)
    raise ValueError(f"Unknown list style {style!r}.")


def _format_months(month_count: int) -> str:
    year_count, remainder = divmod(month_count, 12)
    catalogue = get_catalogue()
    if year_count > 1 and not remainder:
        template = catalogue.ngettext("{count} year", "{count} years", year_count)
        return template.format(count=year_count)
    template = catalogue.ngettext("{count} month", "{count} months", month_count)
    return template.format(count=month_count)
