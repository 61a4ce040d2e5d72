"""The meanings that a history's keywords can have. The values are public and stored."""

from enum import StrEnum

from stockmap.utils.errors import InputError
from stockmap.utils.formatting import join_items
from stockmap.utils.translation import tr


class TransactionType(StrEnum):
    """The effect of a transaction on the quantity held."""

    BUY = "buy"
    SELL = "sell"
    # The three transfer types change the quantity without a trade, as a transfer or split does.
    TRANSFER_IN = "in"
    TRANSFER_OUT = "out"
    SIGNED_TRANSFER = "move"  # in or out, by the quantity's sign
    SIGNED_TRADE = "signed"  # a purchase or a sale, by the quantity's sign
    BY_CASH_FLOW = "cash"  # a purchase if the cash flow is negative, else a sale
    BY_BALANCE = "balance"  # the change in a running share balance column
    SPLIT_TOTAL = "total"  # a split, with the shares held afterwards as its quantity
    SPLIT_RATIO = "ratio"  # a split, with its ratio as its quantity or in its text
    IGNORE = "ignore"


def parse_transaction_type(text: str) -> TransactionType:
    """Return the type whose value is `text`, ignoring case, or raise InputError."""
    if text.lower() not in list(TransactionType):
        raise InputError(
            tr(
                "Unknown action {text}. Choose from {choices}.",
                text=repr(text),
                choices=join_items(TransactionType),
            )
        )
    return TransactionType(text.lower())
