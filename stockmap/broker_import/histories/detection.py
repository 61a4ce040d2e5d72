"""Tell a table of transactions from one of positions or prices."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from stockmap.broker_import.action_words import propose_meaning
from stockmap.broker_import.column_evidence import ColumnProfile, is_one_to_one, sample_rows
from stockmap.broker_import.histories.dates import TIME_OF_DAY_REGEX
from stockmap.broker_import.histories.keywords import find_action_columns, has_trade_words
from stockmap.broker_import.histories.roles import RoleInferrer
from stockmap.tabular.headers import IDENTIFIER_ROLES, propose_role
from stockmap.tabular.table_detection import Table

_MONEY_ROLES = ("amount", "value", "debit")
_MAX_SCANNED_COLUMN_COUNT = 100


@np.errstate(all="ignore")
def detect_history(table: Table, user_roles: Mapping[int, str]) -> bool:
    """Return whether the rows of `table` are transactions."""
    sample = sample_rows(table)
    columns = np.arange(min(table.grid.width, _MAX_SCANNED_COLUMN_COUNT))
    text = "".join(table.grid.get_cells(sample.rows[::10], columns).to_pylist())
    if not (table.has_any_role(*IDENTIFIER_ROLES) or re.search(r"[^\W\d]", text)):
        return False  # such as a wide table of prices
    sides = {side.lower() for side in sample.get_texts("side")} - {"", "long", "short"}
    if "l" in sides and sides <= {"l", "s"}:  # long and short positions; S is not a sale
        return False
    inferrer = RoleInferrer(table, user_roles)
    inferred = inferrer.table
    profiles = {role: inferrer.profiles[column] for role, column in inferred.columns.items()}
    identifier = next((profiles[role] for role in IDENTIFIER_ROLES if role in profiles), None)
    side = profiles.get("side")
    if identifier and side and len(sides) > 2 and is_one_to_one(side, identifier):
        sides = set()  # "Action" is French for a share.
    dates = [
        re.sub(TIME_OF_DAY_REGEX, "", cell) for cell in sample_rows(inferred).get_texts("date")
    ]
    rows = pd.DataFrame({"security": identifier.codes if identifier else 0, "date": dates})
    rows = rows[rows["date"].ne("") & rows["security"].ge(0)]
    date_count = rows["date"].nunique()
    has_repeats = len(rows.drop_duplicates()) > rows["security"].nunique()
    has_quantity = inferred.has_any_role("quantity", "sold quantity", "described")
    has_money = table.has_any_role(*_MONEY_ROLES)
    has_current_price = table.has_any_role("current price")
    has_current_values = table.has_any_role("current price", "current value", "weight", "gain")
    actions = [inferrer.profiles[column] for column in find_action_columns(inferrer).phrases]
    if any(has_trade_words(profile, min_fraction=1e-3) for profile in actions):
        # A portfolio may label its lots as bought or sold, but gives only their current price.
        if has_current_price and not (has_money or table.has_any_role("price")):
            return False
        if table.has_any_role("current value") and inferrer.sizes.has_two_prices:
            return False
        # Without a quantity or a dated amount, "Buy" may be an analyst rating.
        if date_count == 0:
            is_labelled = any(propose_role(item.heading) not in ("", "remark") for item in actions)
            # A security has one rating, but may have both purchases and sales.
            has_both_sides = identifier is not None and any(
                (_count_directions(item, identifier) > 1).any() for item in actions
            )
            return has_quantity and is_labelled and (has_both_sides or not has_current_values)
        has_size = has_quantity or has_money or has_repeats or bool(inferrer.sizes.products)
        return has_size and (date_count > 1 or not has_current_values)

    for item in actions:  # Only a column of transaction types has both income and transfers.
        meanings = list(map(propose_meaning, set(item.texts)))
        has_income = any(meaning.is_income for meaning in meanings)
        has_transfers = any(meaning.is_transfer and not meaning.is_income for meaning in meanings)
        if has_income and has_transfers and has_quantity and date_count > 1:
            return not has_current_values

    if date_count > 0 and not has_current_values and _has_cash_flows(inferrer):
        return True
    lists_lots = inferrer.sizes.has_two_prices or "bought" in map(propose_role, table.header)
    if lists_lots or not (identifier and has_quantity):
        # As a history it is a question, whereas a list of its tickers would drop the quantities.
        is_unclear = inferrer.sizes.is_ambiguous and has_repeats and bool(actions)
        return is_unclear and not (lists_lots or has_money or has_current_values)
    is_signed = inferred.has_any_role("debit", "sold quantity") or any(
        (profiles[role].numbers < 0).any() for role in ("quantity", "amount") if role in profiles
    )
    if not (is_signed or actions or "amount" in profiles or table.has_any_role("quantity")):
        return False  # such as prices and volumes
    if (
        has_repeats
        and is_signed
        and actions
        and not (has_current_price or table.has_any_role("weight"))
    ):
        return True  # Its "market value" is that of each transaction.
    return not has_current_values and bool(
        sides
        or has_repeats
        or (date_count > 0 and table.has_any_role("fee"))
        or (date_count > 1 and (is_signed or table.has_any_role("amount", "debit")))
    )


def _has_cash_flows(inferrer: RoleInferrer) -> bool:
    """Return whether a column is minus the quantity times a price, which no position's value is."""
    numbers = {item.index: item.numbers for item in inferrer.profiles}
    return any(
        (np.prod([numbers[index] for index in columns], axis=0)[product.matches] < 0).all()
        for product in inferrer.sizes.products
        for columns in [{*product.factors, product.result}]
        if columns <= numbers.keys() and product.matches.mean() > 0.5
        if inferrer.table.columns.get("quantity") in product.factors
        if inferrer.table.columns.get("price") in product.factors
    )


def _count_directions(action: ColumnProfile, identifier: ColumnProfile) -> pd.Series[int]:
    """Return the number of distinct directions in `action` for each value of `identifier`."""
    directions = pd.Series([propose_meaning(text).direction or np.nan for text in action.texts])
    return directions.where(identifier.is_filled).groupby(identifier.codes).nunique()
