"""The currency of a table's column, from its cells, its heading or a currency column."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from stockmap.tabular.currency_symbols import AMBIGUOUS_SIGNS, APPROXIMATE_USD_RATES, parse_currency
from stockmap.tabular.headers import HOLDING_HEADINGS
from stockmap.tabular.numbers import BoolArray, FloatArray, parse_number
from stockmap.tabular.table_detection import Table
from stockmap.utils.formatting import fold_text

_CURRENCIES = {*APPROXIMATE_USD_RATES, *AMBIGUOUS_SIGNS}


def infer_row_currencies(table: Table, role: str) -> list[str]:
    """Return each row's currency for `role`, from its sign, a currency column or the heading."""
    table = replace(table, columns=table.columns | _find_own_currency_column(table, role))
    signs = [parse_currency(sign) for sign in parse_cell_units(table, role)]
    codes = map(parse_currency, table.get_texts("currency"))
    heading = get_heading_currency(table, role)
    return [
        code if code and sign in AMBIGUOUS_SIGNS else sign or code or heading
        for sign, code in zip(signs, codes, strict=True)
    ]


def _find_own_currency_column(table: Table, role: str) -> dict[str, int]:
    """Return {"currency": column} if the next column, or one that it names, is that of `role`."""
    heading = fold_text(table.get_heading(role))
    for column, text in enumerate(map(fold_text, table.header) if heading else ()):
        is_named = text in (
            f"{heading} currency",
            f"currency ({heading})",
            heading.partition(" in ")[2],
        )
        is_next = column == table.columns[role] + 1
        if (is_named and "currency" in text) or (
            is_next and HOLDING_HEADINGS.get_role(text) == "currency"
        ):
            return {"currency": column}
    return {}


def estimate_fee_rates(table: Table, has_amount: BoolArray) -> FloatArray:
    """Return the approximate rate from the currency of each row's fee to that of its trade.

    It is 1 unless the table gives both. A fee is so small that a rough rate changes a cost little.
    """

    def list_usd_rates(role: str, has_default: bool) -> FloatArray:
        columns = (table.columns if has_default else {}) | _find_own_currency_column(table, role)
        texts, codes = replace(table, columns=columns).factorize_column("currency")
        currencies = (get_heading_currency(table, role) or parse_currency(text) for text in texts)
        return np.array([APPROXIMATE_USD_RATES.get(code, math.nan) for code in currencies])[codes]

    trade_rates = np.where(has_amount, *(list_usd_rates(x, True) for x in ("amount", "price")))
    return np.asarray(np.nan_to_num(list_usd_rates("fee", False) / trade_rates, nan=1))


def find_price_currency_column(table: Table) -> dict[str, int]:
    """Return {"currency": column} for the trading currency or the codes after the prices."""
    if " in " in table.get_heading("price") and (
        named := _find_own_currency_column(table, "price")
    ):
        return named
    if table.has_any_role("trading currency"):
        return {"currency": table.columns["trading currency"]}
    for role in filter(table.has_any_role, ("price", "current price")):
        next_column = table.columns[role] + 1
        codes = set(table.grid.get_cells(table.rows[:50], [next_column]).to_pylist()) - {""}
        if codes and all(parse_currency(code) in _CURRENCIES for code in codes):
            return {"currency": next_column}
    return {}


def get_heading_currency(table: Table, role: str) -> str:
    """Return the currency named in the heading of the `role` column, or "" if there is none."""
    return parse_currency(HOLDING_HEADINGS.match_heading(table.get_heading(role)).currency)


def find_heading_currencies(header: Iterable[str]) -> set[str]:
    """Return the currencies, or their ambiguous signs, that any heading names."""
    return {parse_currency(HOLDING_HEADINGS.match_heading(text).currency) for text in header} - {""}


def parse_cell_units(table: Table, role: str) -> list[str]:
    """Return the unit, such as a currency or percent sign, of each cell in the `role` column."""
    numbers = (
        parse_number(text) if text.strip("-.,0123456789") else None
        for text in table.get_texts(role)
    )
    return [number.unit if number else "" for number in numbers]


def find_value_currency(table: Table, role: str, values: FloatArray) -> str:
    """Return the currency of the base values, or else one that all `values` are shown to be in."""
    if table.has_any_role("base value"):
        return get_heading_currency(table, "base value")
    if (currency := get_heading_currency(table, role)) or table.has_any_role(
        "current price", "price"
    ):
        return currency
    # Without prices, a value may be far closer to its cost in a currency that a heading names.
    stated = find_heading_currencies(table.header) & APPROXIMATE_USD_RATES.keys()
    if len(stated) != 1 or not table.has_any_role("unit cost"):
        return ""
    (currency,) = stated
    usd_rates = [APPROXIMATE_USD_RATES.get(code, math.nan) for code in table.get_texts("currency")]
    costs = math.prod(table.parse_numbers(key, strict=False) for key in ("quantity", "unit cost"))
    with np.errstate(all="ignore"):
        gains = np.log(values / costs)
    rates = np.log(usd_rates) - math.log(APPROXIMATE_USD_RATES[currency])
    return currency if np.nansum(abs(gains) - abs(gains - rates)) > 1 else ""
