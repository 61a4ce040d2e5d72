"""Warnings about a portfolio's value and risk."""

from stockmap.model.messages.message import MessageCode, Plural


class ValuationCode(MessageCode):
    """Each member is a message code with its English template."""

    NO_SIZE = "It has no shares, value or weight yet."
    HOLDINGS_EXCLUDED = (
        "These figures leave out {part:.1%} of the portfolio. {causes:sentences}",
        "LEFT_OUT",
    )
    UNKNOWN_FRACTION_EXCLUDED = (
        "These figures leave out an unknown part of the portfolio. {causes:sentences}",
        "LEFT_OUT_UNKNOWN_PART",
    )
    NO_RATE_HISTORY = (
        "Exchange-rate risk is left out: this period's daily rates from {currencies} to "
        "{currency} are not known."
    )
    UNKNOWN_CURRENCY = "Exchange-rate risk is left out for {tickers}, whose currency is not known."
    USER_RATE_USED = "Converted at {rates}, as given, because no market rate is known.", "RATE_USED"
    STALE_RATE_USED = (
        "Converted at {rates}, from {day:numeric}: no rate nearer to the prices is known.",
        "DISTANT_RATE",
    )
    POSSIBLE_SPLIT = (
        "{ticker} moved {move:+,.0%} on {day}, as it would in a split, and its splits are not "
        "known."
    )
    SPLIT_AFFECTS_VOLATILITY = "{cause} Volatility counts that move as real.", "SPLIT_IN_RISK"
    NO_RECENT_TRADING = (
        "No recent trading in {tickers}; the figures use the earlier days.",
        "STOPPED",
    )
    SPLIT_SINCE_ENTRY = (
        Plural(
            "{ticker} has split since you gave its {given:quantity} share, which now counts as "
            "{now:quantity}.",
            "{ticker} has split since you gave its {given:quantity} shares, which now count as "
            "{now:quantity}.",
            "given",
        ),
        "SPLIT_SINCE",
    )
    SPLIT_NOT_IN_FILE = Plural(
        "{ticker} has split, which your file lacks. Its {given:quantity} share counts as "
        "{now:quantity}.",
        "{ticker} has split, which your file lacks. Its {given:quantity} shares count as "
        "{now:quantity}.",
        "given",
    )
    SPLIT_INFERRED = (
        Plural(
            "By its prices, {ticker} seems to have split, which your file lacks. Its "
            "{given:quantity} share counts as {now:quantity}. If that is wrong, type the right "
            "number.",
            "By its prices, {ticker} seems to have split, which your file lacks. Its "
            "{given:quantity} shares count as {now:quantity}. If that is wrong, type the right "
            "number.",
            "given",
        ),
        "SPLIT_BY_PRICES",
    )
    UNDETECTABLE_SPLIT = (
        "Check your shares of {tickers}: a split since you bought would not show in these prices.",
        "MAYBE_SPLIT",
    )
    SOLD_BEFORE_SPLIT = Plural(
        "{ticker} split before you sold it, so you may still hold {shares:quantity} share.",
        "{ticker} split before you sold it, so you may still hold {shares:quantity} shares.",
        "shares",
    )
    LAST_PRICE_REJECTED = (
        "The last price of {tickers} is far from those before it, and is not used.",
        "LAST_PRICE_DOUBTED",
    )
    CURRENCY_FROM_FILE = (
        "By your file, {ticker} is priced in {currency}, where {usual} is usual. If that is "
        "wrong, give its currency with Edit Details or in a listing.",
        "UNIT_FROM_FILE",
    )
    VALUE_MISMATCH = (
        "At this map's prices, {tickers} would be worth under half or over twice what your file "
        "says. Check that the prices are recent and the ticker is right.",
        "FAR_FROM_STATED",
    )
