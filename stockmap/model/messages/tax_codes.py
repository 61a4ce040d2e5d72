"""Messages about tax."""

from stockmap.model.messages.message import MessageCode, Plural


class TaxCode(MessageCode):
    """Each member is a message code with its English template."""

    TAX_COST_UNKNOWN = "The tax is unknown, because the cost basis of {tickers} is not known."
    TAX_DATE_UNKNOWN = "The tax is unknown, because the purchase date of {tickers} is not known."
    TAX_STATUS_UNKNOWN = (
        "The tax is unknown, because the account that holds {tickers} is not marked as taxable or "
        "sheltered."
    )
    TAX_FUND_UNKNOWN = Plural(
        "The tax is unknown, because the tax rules do not cover the fund {tickers}.",
        "The tax is unknown, because the tax rules do not cover the funds {tickers}.",
        "tickers",
    )
    TAX_UPPER_BOUND = "The tax would be at most {amount:amount}."
    TAX_LOSS_DISALLOWED = Plural(
        "{amount:amount} of the loss on {ticker} is disallowed, because of a purchase within "
        "{day_count} day.",
        "{amount:amount} of the loss on {ticker} is disallowed, because of a purchase within "
        "{day_count} days.",
        "day_count",
    )
    TAX_LOT_TURNS_LONG_TERM = (
        "{shares:quantity} of the {ticker} shares sold turn long term on {day}, which lowers their "
        "rate from {short_rate:percent} to {long_rate:percent}."
    )
    TAX_AVOID_REPURCHASE = (
        "Do not buy {tickers:and:10} in any account until after {day}, or the loss may not count."
    )
    TAX_RECENT_LOSS_AT_RISK = Plural(
        "Buying {tickers:and:10} may disallow a loss that you realised within {day_count} "
        "day. The estimate does not include that.",
        "Buying {tickers:and:10} may disallow a loss that you realised within {day_count} "
        "days. The estimate does not include that.",
        "day_count",
    )
    TAX_PRIOR_GAIN = "The estimate includes {amount:amount} of gains realised since {day}."
    TAX_PRIOR_LOSS = "The estimate includes {amount:amount} of losses realised since {day}."
    TAX_PRIOR_SALES_UNKNOWN = (
        "This tax year's sales of {tickers} are left out, because their gains are not known."
    )
    TAX_COST_AT_CURRENT_RATE = (
        "The cost of {tickers} is converted to {currency} at today's rate, so the gain omits "
        "currency movements."
    )
    TAX_CURRENCY_UNAVAILABLE = (
        "There is no exchange rate to {currency}, so the tax is estimated in {value_currency}, "
        "without any allowance or gains already realised."
    )
