"""Messages that several areas share."""

from stockmap.model.messages.message import MessageCode


class GeneralCode(MessageCode):
    """Each member is a message code with its English template."""

    # From a version 1 file, or from the operating system.
    VERBATIM = "{text}"
    TICKERS_WITH_CAUSE = "{tickers}: {cause}"
    DATE_RANGE = "{first} to {last}"
    EXCHANGE_RATE = "1 {source} = {factor:quantity} {target}"

    # Errors of a picture. The API draws in the user's language, but its caller reads English.
    NO_HOLDINGS_TO_SHADE_BY = "Shading by the portfolio takes holdings that are on the map."
    COMPARISON_NOT_ON_MAP = "Nothing in the second portfolio is on the map."

    # Accepted in stored data only. Their placeholders hold parts of sentences.
    LOW_PORTFOLIO_SIMILARITY = "It {how} with the rest of the portfolio.", "GOES_OWN_WAY"
    NEW_SECTOR = "It {how} with your other holdings, and you have nothing in {sector:term}."
    LOW_RELATIVE_VOLATILITY = (
        "It swings {share:.0%} as much as your usual holding, and {how} with them.",
        "CALMER",
    )
    INELIGIBLE_SECURITY_TYPE = "It looks like {kind}.", "ODD_KIND"
