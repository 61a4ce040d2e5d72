"""Messages about OFX and Flex statements."""

from stockmap.model.messages.message import MessageCode


class FormatCode(MessageCode):
    """Each member is a message code with its English template."""

    # Why a record of an OFX or Flex file is ignored or unresolved
    RECORD_MOVES_NO_SHARES = "It moves no shares."
    RECORD_CLOSED_POSITION = "The position has no shares and no value."
    RECORD_CANCELLED = "The transaction was cancelled."
    RECORD_REPEATED = "Other records in the file state the same in more or less detail."
    RECORD_SUPERSEDED = "The file has a later statement of this account."
    RECORD_NOTIONAL = "The stated value of a future or a CFD is notional, and is not counted."
    RECORD_CASH_IS_FUND = "This cash is counted as the money market fund that holds it."
    RECORD_REVERSES_UNKNOWN = "It reverses a transaction that is not in the file."
    RECORD_UNKNOWN_EFFECT = "It is not clear what this {tag} record does to the shares."

    # Checks and warnings
    RECORD_TOTALS_MATCH = "quantity times price matches each stated amount"
    RECORD_TOTALS_DIFFER = (
        "In {file}, quantity times price differs from the stated amount for {securities}. "
        "The quantities were read as stated, so check them."
    )
