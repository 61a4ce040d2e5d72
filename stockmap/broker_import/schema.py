"""The inferred, user-editable schema of a broker file, and the statement parsed with it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from stockmap.broker_import.histories.transaction_type import TransactionType
from stockmap.tabular.table_detection import Table
from stockmap.utils.errors import ColumnDetectionError, InputError
from stockmap.utils.formatting import fold_text, join_truncated
from stockmap.utils.translation import tr, tr_noop

_HEADER_SAMPLE_ROW_COUNT = 50  # rows examined to find the number of columns

SIZE_ROLES = ("quantity", "current value", "value", "base value", "amount", "weight")
# The roles that the user can assign to a column, with their display labels.
ROLE_LABELS = {
    "ticker": tr_noop("Ticker"),
    "name": tr_noop("Name"),
    "isin": tr_noop("ISIN or other code"),
    "exchange": tr_noop("Exchange"),
    "quantity": tr_noop("Shares"),
    "current price": tr_noop("Price now"),
    "price": tr_noop("Price of the trade"),
    "current value": tr_noop("Value now"),
    "amount": tr_noop("Money paid or received"),
    "weight": tr_noop("Weight"),
    "currency": tr_noop("Currency"),
    "date": tr_noop("Date"),
    "side": tr_noop("Buy or sell"),
    "type": tr_noop("Kind of asset"),
    "status": tr_noop("Order status"),
    "account": tr_noop("Account"),
    "account type": tr_noop("Account type"),
    "bought": tr_noop("Purchase date"),
    "unit cost": tr_noop("Cost per share"),
    "cost": tr_noop("Cost basis"),
    "ignore": tr_noop("Not used"),
}


class NoHoldingsError(ColumnDetectionError):
    """The file is not a portfolio, as opposed to being a malformed one."""


@dataclass(frozen=True, eq=False)
class TableSchema:
    """The tables to parse, their column roles, and the meaning of their transaction keywords."""

    tables: Sequence[Table]  # with column roles; the first is displayed to the user
    is_transactions: bool = False
    # The type of each keyword, or None if the keyword is unrecognized.
    transaction_types: dict[str, TransactionType | None] = field(default_factory=dict)
    day_first: bool | None = None

    @property
    def primary_table(self) -> Table:
        return self.tables[0]


def get_column_labels(table: Table) -> list[str]:
    """Return each column's heading, or "column N" if the heading is blank or duplicated."""
    header = table.get_padded_header(_HEADER_SAMPLE_ROW_COUNT)
    return [
        text if text and header.count(text) == 1 else f"column {number}"
        for number, text in enumerate(header, 1)
    ]


def resolve_user_roles(table: Table, columns: dict[str, str]) -> dict[int, str]:
    """Convert the user's roles from a mapping by column label to one by column index.

    Raises InputError for an unknown role and ColumnDetectionError for an unknown label.
    """
    index_by_label = {
        fold_text(label): index for index, label in enumerate(get_column_labels(table))
    }
    index_by_label |= {f"column {index + 1}": index for index in index_by_label.values()}
    valid_roles = {*ROLE_LABELS, *table.columns, "value", "shares"}
    if invalid_roles := [role for role in columns.values() if role not in valid_roles]:
        raise InputError(
            tr(
                "Unknown role '{role}'. Choose from {roles}.",
                role=invalid_roles[0],
                roles=", ".join(ROLE_LABELS),
            )
        )
    if missing_labels := [label for label in columns if fold_text(label) not in index_by_label]:
        raise ColumnDetectionError(
            tr(
                "{file_name} has no column {labels}.",
                file_name=table.grid.name,
                labels=join_truncated(missing_labels),
            )
        )
    return {
        index_by_label[fold_text(label)]: role.replace("shares", "quantity")
        for label, role in columns.items()
    }
