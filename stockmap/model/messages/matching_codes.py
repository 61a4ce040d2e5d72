"""Messages about the matching of securities to tickers."""

from stockmap.model.messages.message import MessageCode


class MatchingCode(MessageCode):
    """Each member is a message code with its English template."""

    CAPITAL_GAIN_COUNTED_ONCE = (
        "{ticker}: the capital gain paid on {day} was counted twice in Yahoo's adjusted prices, "
        "and is now counted once."
    )
