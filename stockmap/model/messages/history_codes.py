"""Messages about transaction histories."""

from stockmap.model.messages.message import MessageCode


class HistoryCode(MessageCode):
    """Each member is a message code with its English template."""

    # Why a row is ignored
    HISTORY_NO_SHARES = "It moves no shares."
    HISTORY_NO_HOLDING = "It is about no security."
    HISTORY_NOT_EXECUTED = "The order was not executed."
    HISTORY_NOT_NEEDED = "It details other rows, or its table has no quantities."

    # Why a row is unresolved
    HISTORY_NOT_A_NUMBER = "{text} is not a number."
    HISTORY_NOT_A_DATE = "{text} is not a date."
    HISTORY_CELL_COUNT = "It has more or fewer cells than the other rows."
    HISTORY_NO_QUANTITY = "It should move shares, but does not say how many."
    HISTORY_UNCLEAR_RATIO = "Its ratio could be that of a split or of a reverse split."
    HISTORY_NO_SECURITY = "It is a trade, but names no security."
    HISTORY_PRODUCT_MISMATCH = "Quantity times price does not give its amount, as in other rows."
    HISTORY_SIGN_MISMATCH = "The sign of its amount is the opposite of that in similar rows."
    HISTORY_CASH_MISMATCH = "It is a trade, but the running cash balance does not change."
    HISTORY_BALANCE_MISMATCH = "Its running share balance does not follow from the earlier rows."

    # Checks
    CHECK_TRADE_AMOUNTS = "quantity times price matches the amount"
    CHECK_SHARE_BALANCE = "shares match the running balance"
    CHECK_CASH_BALANCE = "amounts match the running cash balance"
    CHECK_CLOSED_POSITIONS = "sales close positions at exactly zero"
