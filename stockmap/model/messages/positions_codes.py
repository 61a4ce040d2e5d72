"""Messages about statements of positions."""

from stockmap.model.messages.message import MessageCode


class PositionsCode(MessageCode):
    """Each member is a message code with its English template."""

    # Why a row is ignored
    ROW_IS_NOTE = "It is a title or a note."
    ROW_IS_TOTAL = "It is a total of other rows."
    ROW_IS_LOT_SUMMARY = "It sums tax lots that are counted."
    ROW_IS_LOT_DETAIL = "It details a position that is counted."
    ROW_IS_RESTATED = "It repeats what other rows state."
    ROW_HAS_NO_SIZE = "It has no quantity, value or weight."
    ROW_IS_UNVESTED = "Its shares have not vested."
    ROW_IS_BELOW_TOTAL = "It is below the total, and is not a position."
    ROW_SKIPPED = "You skipped it."
    TABLE_NOT_NEEDED = "Its table is not needed."
    TABLE_OF_OTHER_DATE = "Its table lists the same account on another date."
    HISTORY_NOT_RECONCILED = "Its transactions do not reconcile, so only the positions are read."

    # Why a row is unresolved
    ROW_NOT_A_NUMBER = "{text} is not a number."
    ROW_HAS_NO_QUANTITY = "Its quantity is blank or is not a number."
    ROW_NAMES_NO_SECURITY = "It has a quantity or a value, but names no security."
    ROW_PRICE_CONFLICT = "An earlier row gives {label} another current price."
    ROW_IS_SHORT = "It has fewer cells than the other rows, and it is not clear which is missing."
    ROW_MAY_BE_TOTAL = (
        "Its value equals the sum of the rows beside it. Skip it if it is their total, or else "
        "give it a ticker or a quantity."
    )
    ROW_PRODUCT_MISMATCH = (
        "A quantity of {quantity:quantity} at a price of {price:quantity} does not give the value "
        "of {value:quantity}."
    )
    ROW_TOTAL_MISMATCH = (
        "It states a total of {stated:quantity}, but the rows add up to {computed:quantity}."
    )

    # Checks
    CHECK_POSITION_VALUES = "quantity times price matches the value"
    CHECK_POSITION_GAINS = "cost plus gain matches the value"
    CHECK_POSITION_WEIGHTS = "weights match the values"
    CHECK_POSITION_LOTS = "lots add up to their positions"
    CHECK_POSITION_TOTAL = "total matches the statement"

    # Notes
    VALUE_DIFFERS = (
        "The stated value is not quite the quantity times the price for {labels}. The quantity is "
        "used."
    )
    ROWS_BELOW_TOTAL = "These lines below the total are not counted: {labels}."
    QUANTITY_MISSING = "The quantity is blank for {labels}, so only the stated value is used."
    SHEETS_NOT_READ = "These sheets do not seem to list positions, and are not read: {sheets}."
    PURCHASE_DATES_AMBIGUOUS = (
        "The purchase dates are not used, as they could be day first or month first. Say which."
    )
    COST_COLUMN_AMBIGUOUS = (
        "The column {heading} is not used, as it could be a total or per share. Head it Cost Basis "
        "or Cost Per Share."
    )
