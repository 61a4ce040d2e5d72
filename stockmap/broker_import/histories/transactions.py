"""Parse the rows of a history's tables into one chronological frame."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from stockmap.accounts.tax_status import infer_tax_status
from stockmap.broker_import.action_words import propose_meaning
from stockmap.broker_import.column_evidence import ColumnKind, convert_product
from stockmap.broker_import.context import ACCOUNT_ROLES
from stockmap.broker_import.currency_columns import estimate_fee_rates
from stockmap.broker_import.descriptions import parse_description
from stockmap.broker_import.histories.balances import sort_and_add_balances
from stockmap.broker_import.histories.dates import TIME_OF_DAY_REGEX, add_dates
from stockmap.broker_import.histories.keywords import (
    ActionColumns,
    Keyword,
    describe_keywords,
    extract_keywords,
    has_trade_words,
)
from stockmap.broker_import.histories.ledger_fit import COMMON_SPLIT_RATIOS
from stockmap.broker_import.histories.malformed_rows import flag_malformed_rows, flag_rows
from stockmap.broker_import.histories.roles import RoleInferrer
from stockmap.broker_import.histories.securities import (
    Asset,
    describe_assets,
    extract_assets,
    group_assets,
)
from stockmap.broker_import.identifier_roles import is_description
from stockmap.model.account import TaxStatus
from stockmap.model.messages.history_codes import HistoryCode
from stockmap.tabular.grid import Grid, IndexArray, factorize_strings, quote_cell
from stockmap.tabular.numbers import BoolArray, FloatArray, read_numbers
from stockmap.tabular.table_detection import Table
from stockmap.utils.errors import ColumnDetectionError
from stockmap.utils.translation import tr

_RATIO_REGEX = (
    r"(?i)(?:^|[^\d:.,/])(?P<new>\d{1,4}(?:\.\d+)?)"
    r"(?:(?P<word>[ -](?:for|für|por|pour|per)[ -])| ?: ?)"
    r"(?P<old>[1-9]\d{0,3}(?:\.\d+)?)(?:$|[^\d:/])"
)


@dataclass(frozen=True, eq=False)
class Transactions:
    """The rows of a file's history tables.

    Attributes:
        assets: The distinct assets.
        keywords: The distinct keywords.
        frame: The rows in chronological order; one that both buys and sells appears twice. Its
            columns are `row_id`, `table`, `grid_row`, `day`, `is_dated`, `account`
            (text), `asset` and `keyword` (indices), `position` (an ID per account and security, or
            -1), `reference`, `problem` (a `Message` or None) and these numbers, which are NaN if
            absent and signed as in the file: `quantity`, `price`, `cash`, `day_cash` (its sum by
            position and day), `fee`, `gross` (quantity times price in the unit of `cash`), `ratio`
            (a split ratio in the text, negative if its order is uncertain), `share_balance`,
            `cash_balance`, `cash_change`, and the IDs `currency_id` (of `cash`) and `ledger` (of
            `cash_balance`). It also has the columns of `describe_assets` and `describe_keywords`,
            and its index as `sequence`.
    """

    assets: list[Asset]
    keywords: list[Keyword]
    frame: pd.DataFrame


def parse_transactions(
    inferrers: Sequence[RoleInferrer],
    action_columns: Sequence[ActionColumns],
    row_ids: Sequence[IndexArray],
    day_first: bool | None,
) -> Transactions:
    """Parse the table of each of `inferrers`. Raises InputError if one cannot be read at all."""
    assets: list[Asset] = []
    keyword_indices: dict[Keyword, int] = {}
    frames = []
    for index, inferrer in enumerate(inferrers):
        table, frame = _parse_sizes(inferrer)
        is_described = "name" in table.columns and is_description(
            inferrer.profiles[table.columns["name"]]
        )
        table = _without_action_type(table, inferrer)
        table_assets, asset_indices = extract_assets(table, frame, is_described)
        securities = [asset.security for asset in table_assets]
        keywords, indices = extract_keywords(
            table, action_columns[index], securities, asset_indices
        )
        global_indices = [
            keyword_indices.setdefault(item, len(keyword_indices)) for item in keywords
        ]
        is_holding = np.array([asset.is_holding for asset in table_assets])[asset_indices]
        currencies = [asset.amount_currency for asset in table_assets]
        frame = frame.assign(
            row_id=row_ids[index][frame.index],
            table=index,
            reference=_digest_references(table),
            grid_row=table.rows,
            account=pd.Series(_join_account_cells(table), frame.index, object),
            asset=asset_indices + len(assets),
            currency_id=pd.factorize(np.array(currencies))[0][asset_indices],
            keyword=np.array(global_indices)[indices],
            position=np.where(is_holding, group_assets(table_assets)[asset_indices], -1),
            ratio=_parse_ratios(inferrer, table, is_holding & ~(abs(frame["cash"]) > 0).to_numpy()),
        ).reset_index(drop=True)
        assets += table_assets
        add_dates(frame, table, inferrer, day_first)
        flag_malformed_rows(frame, table)
        frames.append(sort_and_add_balances(frame, table.grid, inferrer.list_balance_columns()))
    frame = pd.concat(frames).sort_values("day", kind="stable", ignore_index=True)
    groups = group_assets(assets)[frame["asset"]] + len(assets) * pd.factorize(frame["account"])[0]
    frame = frame.assign(position=np.where(frame["position"] < 0, -1, groups), sequence=frame.index)
    frame["day_cash"] = frame.groupby(["position", "day"])["cash"].transform("sum")
    keywords = list(keyword_indices)
    frame = frame.join(describe_assets(assets), "asset").join(
        describe_keywords(keywords), "keyword"
    )
    flag_rows(frame, frame["is_cancelled"], None)
    _add_sole_number_ratios(frame)
    return Transactions(assets, keywords, frame)


def _without_action_type(table: Table, inferrer: RoleInferrer) -> Table:
    """Return `table` without its asset types, if they are actions such as "Cash merger"."""
    roles = dict(table.columns)
    column = roles.pop("type", None)
    is_action = column is not None and has_trade_words(inferrer.profiles[column], 0.2)
    return replace(table, columns=roles) if is_action else table


def _add_sole_number_ratios(frame: pd.DataFrame) -> None:
    """Take the price or the amount of a split that has no quantity in any row for its ratio."""
    numbers = frame["price"].fillna(frame["cash"])
    is_stated = frame["is_split"] & (frame["ratio"].notna() | (abs(frame["quantity"]) > 0))
    is_ratio = frame["is_split"] & ~is_stated.groupby(frame["position"]).transform("any")
    is_ratio &= numbers.clip(lower=1 / numbers).round(3).isin(COMMON_SPLIT_RATIOS)
    frame.loc[is_ratio, "ratio"] = -numbers
    frame.loc[is_ratio, ["price", "cash"]] = np.nan


def _parse_sizes(inferrer: RoleInferrer) -> tuple[Table, pd.DataFrame]:
    """Return the numbers of each row, and the table with rows that buy and sell repeated."""
    table = inferrer.table
    numbers = {
        role: table.parse_numbers(role, strict=False)
        for role in ("price", "amount", "debit", "credit", "rate", "sold price")
    }
    problems = np.full(len(table.rows), None)
    debits, credits = (abs(np.nan_to_num(numbers[role])) for role in ("debit", "credit"))
    cash = numbers["amount"]
    if not table.has_any_role("amount"):
        cash = np.where(debits + credits > 0, credits - debits, np.nan)
    prices = numbers["price"]
    if table.has_any_role("described"):
        quantities, described_prices = _parse_descriptions(table).T
        prices = np.where(np.isnan(prices), described_prices, prices)
    elif table.has_any_role("quantity", "bought quantity"):
        role = "quantity" if table.has_any_role("quantity") else "bought quantity"
        quantities = _parse_quantities(table, role, problems)
    else:
        raise ColumnDetectionError(
            tr("{file} lists trades, but no column has their quantities.", file=table.grid.name)
        )
    if re.fullmatch("(?i)lots?|[手張张]数?", table.get_heading("quantity")):
        # The amounts show how many shares a board lot has.
        scale = pd.Series(abs(cash / quantities / prices)).median()
        quantities *= next((size for size in (100, 1000) if abs(scale / size - 1) < 0.02), 1)
    fees = np.zeros(len(table.rows))
    for column in inferrer.list_fee_columns():
        fee_table = replace(table, columns=table.columns | {"fee": column})
        amounts = abs(fee_table.parse_numbers("fee", strict=False))
        fees += np.nan_to_num(amounts * estimate_fee_rates(fee_table, abs(cash) > 0))
    frame = pd.DataFrame(
        {
            "quantity": quantities,
            "price": prices,
            "cash": cash,
            "fee": fees,
            "rate": numbers["rate"],
        }
    ).assign(problem=pd.Series(problems, dtype=object))
    if table.has_any_role("bought quantity") and table.has_any_role("sold quantity"):
        sold = abs(_parse_quantities(table, "sold quantity", problems))
        has_pair = (abs(quantities) > 0) & (sold > 0)
        frame = frame.assign(quantity=abs(quantities), problem=pd.Series(problems, dtype=object))
        sales = frame.assign(quantity=-sold)
        if table.has_any_role("sold price"):
            sales["price"] = numbers["sold price"]
        frame.loc[has_pair, "cash"] = np.where(debits > 0, -debits, np.nan)[has_pair]
        sales.loc[has_pair, "cash"] = np.where(credits > 0, credits, np.nan)[has_pair]
        parts = [frame[has_pair | ~(sold > 0)], sales[sold > 0]]
        frame = pd.concat(parts).sort_index(kind="stable")
        table = table.select_rows(frame.index.to_numpy())
    frame["price"] = abs(frame["price"]).where(frame["price"] != 0)
    products = abs(frame["quantity"] * frame["price"]).to_numpy()
    frame["gross"] = convert_product(
        products, abs(frame["cash"]).to_numpy(), abs(frame["rate"]).to_numpy()
    )
    return table, frame


def _parse_quantities(table: Table, role: str, problems: NDArray[np.object_]) -> FloatArray:
    """Parse the `role` column, and record in `problems` the cells that are not numbers."""
    column = table.columns[role]
    values, is_unreadable = read_numbers(table.grid, table.rows, [column])
    indices = np.flatnonzero(is_unreadable)
    texts, codes = factorize_strings(table.grid.get_cells(table.rows[indices], [column]))
    # The suffix S marks surrendered shares.
    surrendered = [
        -float(text[:-1]) if re.fullmatch(r"\d+\.?\d*S", text) else np.nan for text in texts
    ]
    messages = [
        HistoryCode.HISTORY_NOT_A_NUMBER(text=quote_cell(text))
        if np.isnan(number) and not re.search(_RATIO_REGEX, text)
        else None
        for text, number in zip(texts, surrendered, strict=True)
    ]
    values[indices, 0] = np.array(surrendered)[codes]
    problems[indices] = np.array(messages, object)[codes]
    return values[:, 0]


def _parse_descriptions(table: Table) -> FloatArray:
    """Return the quantity and the price in each row's description, with shape (n_rows, 2)."""
    texts, codes = table.factorize_column("described")
    # The amounts show the decimal mark.
    amounts = cycle(table.select_rows(slice(100)).get_texts("amount"))
    rows = (
        [item.quantity or "-", item.price, amount]
        for item, amount in zip(map(parse_description, texts), amounts, strict=False)
    )
    cells = Grid.from_rows(table.grid.name, rows, table.grid.separator)
    cells = replace(cells, decimal_mark=table.grid.decimal_mark)
    return read_numbers(cells, np.arange(len(cells)), [0, 1])[0][codes]


def _parse_ratios(inferrer: RoleInferrer, table: Table, is_candidate: BoolArray) -> FloatArray:
    """Return the ratio in the text of each candidate row, negated unless it reads "4 for 1"."""
    ratios = np.full(len(table.rows), np.nan)
    indices = np.flatnonzero(is_candidate)
    for profile in inferrer.profiles:
        is_text = profile.kind is ColumnKind.TEXT or profile.index == table.columns.get("quantity")
        has_times = sum(bool(re.match(r"\d\d?:\d\d", text)) for text in profile.texts) > 0.5 * len(
            profile.texts
        )
        if profile.kind is ColumnKind.NUMBER and propose_meaning(profile.heading).is_split:
            values = read_numbers(table.grid, table.rows, [profile.index])[0][:, 0]
            ratios = np.where(is_candidate & (values > 0) & (values != 1), values, ratios)
        elif indices.size and is_text and not has_times:
            cells = table.grid.get_cells(table.rows[indices], [profile.index])
            matches = pc.extract_regex(cells, _RATIO_REGEX)
            is_match = np.asarray(matches.is_valid())
            new, word, old = matches.filter(is_match).flatten()
            values = np.asarray(new.cast(pa.float64())) / np.asarray(old.cast(pa.float64()))
            ratios[indices[is_match]] = np.where(pc.equal(word, ""), -values, values)
    return ratios


def _join_account_cells(table: Table) -> NDArray[np.object_]:
    """Return the account's number, name and type in each row, as one text with a line for each."""
    columns = []
    for role in ACCOUNT_ROLES:
        texts, codes = table.factorize_column(role)
        # A type such as Cash or Margin describes the trade.
        if role == "account type" and infer_tax_status(texts) is TaxStatus.UNKNOWN:
            texts = [""] * len(texts)
        columns.append(np.array([text.replace("\n", " ") + "\n" for text in texts], object)[codes])
    joined = np.sum(columns, axis=0)
    # A typed history may name the account only in the first row of each group.
    is_named = joined != "\n" * len(ACCOUNT_ROLES)
    return np.asarray(joined[np.maximum.accumulate(np.arange(len(joined)) * is_named)])


def _digest_references(table: Table) -> NDArray[np.uint64]:
    """Return a stable digest of each row's ID or else its time of day, or 0 if it has neither."""
    cells, codes = table.encode_column("reference")
    sample = table.select_rows(slice(100)).get_texts("reference")
    # A row number is no ID.
    if all(not text or (text.isdecimal() and int(text[:18]) <= len(table.grid)) for text in sample):
        role = "order date" if table.has_any_role("order date") else "date"
        cells, codes = table.encode_column(role)
        cells = pc.struct_field(pc.extract_regex(cells, TIME_OF_DAY_REGEX), "time").fill_null("")
    texts = cells.to_numpy(zero_copy_only=False)
    return np.asarray(pd.util.hash_array(texts) * (texts != ""))[codes]
