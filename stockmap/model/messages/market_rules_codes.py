"""Messages about board lots and stale prices."""

from stockmap.model.messages.message import MessageCode


class MarketRulesCode(MessageCode):
    """Each member is a message code with its English template."""

    STALE_PRICES_QUESTION = (
        "Your statement of {statement_date} is newer than the prices, which end on {price_date}. "
        "Update the prices, or allow stale prices to plan anyway."
    )
    STALE_PRICES_IN_PLAN = (
        "The prices end on {price_date}, before your statement of {statement_date}. Check each "
        "order's price before placing it."
    )
    STATEMENT_PRICES_USED = (
        "{tickers}: valued at the prices in your statement of {day}, which are newer than the "
        "market's."
    )
