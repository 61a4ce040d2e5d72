"""Messages about accounts."""

from stockmap.model.messages.message import MessageCode, Plural


class AccountCode(MessageCode):
    """Each member is a message code with its English template."""

    ACCOUNT_ADDED = "{account} is a new account."
    ACCOUNT_NOT_LISTED = (
        "{name} is no longer in the file, and keeps its holdings. Remove it if it was closed, "
        "or they may count twice."
    )
    # Translators: Keep "{account}: " at the start. It is removed if there is only one account.
    HOLDING_ADDED = "{account}: {name} is new."
    HOLDING_REMOVED = "{account}: {name} is no longer held."
    SHARES_CHANGED = Plural(
        "{account}: {name} goes from {old:quantity} to {new:quantity} share.",
        "{account}: {name} goes from {old:quantity} to {new:quantity} shares.",
        "new",
    )
    CASH_CHANGED = "{account}: cash goes from {old} to {new}."
    EDITS_CONFIRMED = "{account}: the file confirms your changes to {names}."
    EDITS_REPLACED = "{account}: the file replaces your changes to {names}."
    EDITS_KEPT = "{account}: your changes to {names} are not in the file, and are kept."
    OLDER_STATEMENT = (
        "{account}: the statement of {day} is not used, because the account has one of {latest}."
    )
    NEW_MONEY_SPENT = "The account shows purchases, so the plan's new money is set to zero."
    FIXED_ORDERS_RESET = "The holdings changed, so the plan no longer fixes the orders for {names}."
    PURCHASE_DATES_LOST = (
        "{account}: the tax lots of {name} do not agree with the statement, so their purchase "
        "dates are now unknown."
    )
    PRICE_CORRECTED = (
        "{account}: two files give different prices for the trade in {name} on {day}. "
        "The later file's price is used."
    )
    SIMILAR_TRADES_COUNTED = (
        "{account}: one file ends and the next begins on {day}, each with a trade of the same size "
        "in {name} at its own price. Both count."
    )
    ROW_ALREADY_IMPORTED = "The account already has this transaction."
    ROW_SUPERSEDED = "The account has a later statement."
    SHORT_SALES_COVERED = Plural(
        "{names} was sold and then bought back in full, which is read as short selling.",
        "{names} were sold and then bought back in full, which is read as short selling.",
        "names",
    )
    OTHER_ASSETS_HELD = "Held, but not as stocks or funds on the map: {names}."
    SPIN_OFF_ASSUMED = (
        "{ticker} has a price adjustment of {ratio:quantity} on {day}, which is taken to be a "
        "spin-off. If you received more {ticker} shares, type the right number."
    )
