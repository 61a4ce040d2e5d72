"""Read a file's history tables into holdings, and give each row an outcome."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from stockmap.accounts.cash import CashMovements
from stockmap.broker_import.currency_columns import get_heading_currency
from stockmap.broker_import.histories.cash_movements import sum_cash_movements
from stockmap.broker_import.histories.checks import check_arithmetic, flag_incomplete_rows
from stockmap.broker_import.histories.cost_adjustments import (
    add_separate_fees,
    find_capital_returns,
    with_capital_returns,
)
from stockmap.broker_import.histories.holdings import (
    build_entry_frame,
    build_holdings,
    build_untraded_holdings,
)
from stockmap.broker_import.histories.identifier_changes import link_changed_identifiers
from stockmap.broker_import.histories.keywords import NO_KEYWORD, find_action_columns
from stockmap.broker_import.histories.meanings import solve_types
from stockmap.broker_import.histories.roles import RoleInferrer
from stockmap.broker_import.histories.row_evidence import RowKind
from stockmap.broker_import.histories.transaction_type import (
    TransactionType,
    parse_transaction_type,
)
from stockmap.broker_import.histories.transactions import Transactions, parse_transactions
from stockmap.broker_import.statement import StatementHolding
from stockmap.model.messages.history_codes import HistoryCode
from stockmap.model.messages.message import Message
from stockmap.model.reconciliation import RowStatus
from stockmap.tabular.grid import IndexArray
from stockmap.tabular.headers import IDENTIFIER_ROLES, propose_role
from stockmap.tabular.parse_options import ParseOptions
from stockmap.tabular.table_detection import Table
from stockmap.utils.errors import ColumnDetectionError, InputError, UnknownActionError
from stockmap.utils.formatting import join_truncated
from stockmap.utils.translation import tr


class AccountHistory(NamedTuple):
    """The fields of one account's `Statement`."""

    holdings: tuple[StatementHolding, ...]
    date_range: tuple[int, int]
    transaction_count: int
    currency: str
    cash_movements: CashMovements


@dataclass
class History:
    """The reading of some history tables, as far as it got if there is an error.

    Attributes:
        tables: The tables, with their final roles.
        rows: The `status` and `reason` of each row, indexed by row ID.
        transaction_types: The meaning of each keyword that has quantities, or None if unclear.
        accounts: The accounts, by their number, name and type, each followed by a newline.
        checks: The arithmetic that the reading satisfies.
        error: The question that prevented the reading. Unresolved rows are not an error.
    """

    tables: list[Table]
    rows: pd.DataFrame
    transaction_types: dict[str, TransactionType | None] = field(default_factory=dict)
    accounts: dict[str, AccountHistory] = field(default_factory=dict)
    checks: list[Message] = field(default_factory=list)
    error: InputError | None = None


@np.errstate(all="ignore")  # Absent numbers are NaN, and propagate.
def read_history(
    tables: Sequence[Table],
    row_ids: Sequence[IndexArray],
    user_roles: Sequence[Mapping[int, str]],
    parse_options: ParseOptions,
) -> History:
    """Read `tables` together. `row_ids` and `user_roles` have one element for each."""
    # Tables that repeat a header share their roles, so their rows are evidence together.
    groups: dict[object, list[int]] = {}
    for index, table in enumerate(tables):
        groups.setdefault((table.grid, *table.header), []).append(index)
    parts = []
    for indices in groups.values():
        rows = np.concatenate([tables[index].rows for index in indices])
        table = replace(tables[indices[0]], rows=np.sort(rows))
        ids = np.sort(np.concatenate([row_ids[index] for index in indices]))
        is_summary = _find_summary_rows(table)
        parts.append(
            (RoleInferrer(table.select_rows(is_summary), user_roles[indices[0]]), ids[is_summary])
        )
    # A table of cash movements may describe the trades that another table lists.
    for roles in (("quantity", "sold quantity"), ("described",)):
        parts = [part for part in parts if part[0].table.has_any_role(*roles)] or parts
    inferrers, ids_by_table = zip(*parts, strict=True)
    action_columns = list(map(find_action_columns, inferrers))
    history = History(
        [
            replace(
                item.table,
                columns=item.table.columns | dict(zip(["side"], columns.phrases, strict=False)),
            )
            for item, columns in zip(inferrers, action_columns, strict=True)
        ],
        pd.DataFrame(
            {"status": RowStatus.IGNORED, "reason": HistoryCode.HISTORY_NOT_NEEDED()},
            np.concatenate(row_ids),
            dtype=object,
        ),
    )
    try:
        if not _identifies_securities(history.tables[0], tables[0]):
            raise ColumnDetectionError(
                tr(
                    "{file}: say which column holds the tickers, names or ISINs.",
                    file=tables[0].grid.name,
                )
            )
        transactions = parse_transactions(
            inferrers, action_columns, ids_by_table, parse_options.day_first
        )
        _reconcile_rows(history, transactions, parse_options.actions)
    except InputError as error:
        history.error = error
    return history


def _identifies_securities(inferred: Table, stated: Table) -> bool:
    """Return whether a heading names the identifier column, or prices or amounts support it."""
    has_evidence = inferred.has_any_role("price", "amount", "debit", "described", "isin") or any(
        propose_role(heading) in IDENTIFIER_ROLES for heading in inferred.header
    )
    return inferred.has_any_role(*IDENTIFIER_ROLES) and (
        has_evidence or stated.has_any_role(*IDENTIFIER_ROLES)
    )


def _find_summary_rows(table: Table) -> IndexArray:
    """Return the indices of all rows but the lots and fills that repeat an order's row."""
    details, codes = table.factorize_column("detail")
    is_summary = [bool(re.fullmatch("summary|order", text, re.I)) for text in details]
    if not any(is_summary):
        is_summary = [not re.search("lot$", text, re.I) for text in details]
    return np.flatnonzero(np.array(is_summary)[codes] | (not any(is_summary)))


def _reconcile_rows(
    history: History, transactions: Transactions, actions: Mapping[str, str]
) -> None:
    """Fill in `history`. Raises UnknownActionError if a keyword's meaning is unclear."""
    frame = transactions.frame
    is_candidate = frame["position"].ge(0) & frame["problem"].isna() & ~frame["is_cancelled"]
    is_candidate &= abs(frame["quantity"]).gt(0) | (frame["ratio"].notna() & ~frame["is_payment"])
    # A sweep into a money market fund that costs next to nothing stays in the cash balance.
    is_free = abs(frame["cash"]) < 0.01 * abs(frame["quantity"]) * frame["price"]
    is_candidate &= ~(frame["is_cash"] & is_free & frame["cash_balance"].notna())
    # A payment may be written as units of a pseudo-security, whose quantity is its amount.
    is_money = abs(frame["quantity"]).eq(abs(frame["cash"])) & frame["direction"].eq(0)
    is_candidate &= frame["is_identified"] | ~is_money.groupby(frame["position"]).transform("all")
    link_changed_identifiers(frame, is_candidate, transactions.assets)
    frame["is_reinvested"] = _find_reinvestments(frame)
    user_types = {key.casefold(): parse_transaction_type(name) for key, name in actions.items()}
    rows, types = solve_types(frame[is_candidate], transactions.keywords, user_types)
    history.transaction_types = types
    _require_known_types(history, rows, transactions)
    # A running balance also shows the shares of a position that no row moves.
    is_idle = rows["change"].eq(0).groupby(rows["position"]).transform("all")
    is_opening = is_idle & rows["opening_shares"].gt(0) & ~rows["position"].duplicated()
    rows.loc[is_opening, "change"] = rows["opening_shares"]
    rows.loc[is_opening, ["opening_shares", "kind"]] = 0, RowKind.MOVE
    is_ratio = rows["type"].eq(TransactionType.SPLIT_RATIO)
    rows = rows[rows["change"].ne(0) | rows["is_split"] | rows["is_mismatch"] | is_ratio]
    history.checks = check_arithmetic(rows)
    flag_incomplete_rows(frame, frame["sequence"].isin(rows["sequence"]))
    frame.loc[rows["sequence"], "problem"] = rows["problem"].to_numpy()
    rows = rows[rows["problem"].isna()]
    frame["is_counted"] = frame["sequence"].isin(rows["sequence"])
    entries = build_entry_frame(rows)
    add_separate_fees(entries, frame)
    outcomes = pd.concat([history.rows, _list_outcomes(frame)])
    history.rows = outcomes[~outcomes.index.duplicated("last")]
    entry_indices = entries.groupby("account").indices
    currency = get_heading_currency(history.tables[0], "amount")
    for account, group in frame[frame["is_dated"] | frame["is_counted"]].groupby(
        "account", sort=False
    ):
        account_entries = entries.iloc[entry_indices.get(account, [])]
        holdings = build_holdings(with_capital_returns(account_entries, group), transactions.assets)
        holdings += build_untraded_holdings(group, account_entries, transactions.assets)
        date_range = int(group["day"].min()), int(group["day"].max())
        count = int(group["sequence"].isin(rows["sequence"]).sum())
        movements = sum_cash_movements(group, account_entries, transactions)
        history.accounts[str(account)] = AccountHistory(
            tuple(holdings), date_range, count, currency, movements
        )
    # An account without holdings, such as a linked bank account, is kept only if all are so.
    history.accounts = {
        key: item for key, item in history.accounts.items() if item.holdings
    } or history.accounts


def _list_outcomes(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the `status` and `reason` of each row by row ID, with the gravest statuses last."""
    outcomes = [
        (RowStatus.IGNORED, HistoryCode.HISTORY_NO_SHARES()),
        (RowStatus.IGNORED, HistoryCode.HISTORY_NO_HOLDING()),
        (RowStatus.IGNORED, HistoryCode.HISTORY_NOT_EXECUTED()),
        (RowStatus.COUNTED, None),
        (RowStatus.UNRESOLVED, None),
    ]
    is_unresolved = frame["problem"].notna()
    is_counted = frame["is_counted"] | find_capital_returns(frame)
    conditions = [is_unresolved, is_counted, frame["is_cancelled"], frame["position"] < 0]
    ranks = np.select(conditions, [4, 3, 2, 1])
    values = np.array(outcomes, object)[ranks]
    values[is_unresolved, 1] = frame["problem"][is_unresolved]
    result = pd.DataFrame(values, frame["row_id"], ["status", "reason"], dtype=object)
    return result.iloc[np.argsort(ranks, stable=True)]


def _find_reinvestments(frame: pd.DataFrame) -> pd.Series[bool]:
    """Return a mask of the income rows that spend, on a quantity, what another row brings in."""
    is_income = frame["is_income"] & ~frame["is_cost"]
    has_quantity = frame["quantity"].gt(0)
    is_receipt = is_income & frame["cash"].gt(0) & ~has_quantity
    has_receipt = is_receipt.groupby([frame["position"], frame["day"], abs(frame["cash"])])
    return is_income & frame["cash"].lt(0) & has_quantity & has_receipt.transform("any").eq(True)


def _require_known_types(history: History, rows: pd.DataFrame, transactions: Transactions) -> None:
    if labels := [label for label, value in history.transaction_types.items() if value is None]:
        row = rows[rows["label"] == labels[0]].iloc[0]
        name = transactions.assets[row["asset"]].security.label
        if labels == [NO_KEYWORD]:
            cause = tr("it is not clear what this row does to the shares of {name}.", name=name)
        else:
            cause = tr(
                "it is not clear what {actions} does to the shares of {name}.",
                actions=join_truncated(map(repr, labels)),
                name=name,
            )
        error = history.tables[row["table"]].grid.make_error(cause, row["grid_row"])
        raise UnknownActionError(str(error), tuple(labels))
