"""Sentences that summarize a portfolio."""

from stockmap.model.messages.message import MessageCode


class SummaryCode(MessageCode):
    """Each member is a message code with its English template."""

    # Portfolio summary. A _PARTIAL variant applies when some holdings have no prices.
    EQUAL_WEIGHTS_ASSUMED = "Counting each holding equally, as you gave no sizes: {sentence}"
    DOMINANT_FUND = (
        "{weight:.0%} of your money is in {names}, a fund, which spreads it over all that it holds."
    )
    EXPOSURE_FUNDS = "{names} is {weight:.0%} of your money, all through {funds:and}."
    EXPOSURE_FUNDS_AT_LEAST = (
        "{names} is at least {weight:.0%} of your money, all through {funds:and}."
    )
    EXPOSURE_MIXED = (
        "{names} is {weight:.0%} of your money: {direct_weight:.0%} directly, and the rest "
        "through {funds:and}."
    )
    EXPOSURE_MIXED_AT_LEAST = (
        "{names} is at least {weight:.0%} of your money: {direct_weight:.0%} directly, and the "
        "rest through {funds:and}."
    )
    EXPOSURE_UNPRICED = (
        "{names} is {weight:.0%} of your money, beside your own shares, which have no price here, "
        "through {funds:and}."
    )
    EXPOSURE_UNPRICED_AT_LEAST = (
        "{names} is at least {weight:.0%} of your money, beside your own shares, which have no "
        "price here, through {funds:and}."
    )
    TOP_RISK = "{names} is {weight:.0%} of your money and {risk:number:.0%} of your risk."
    TOP_RISK_BEFORE_FUNDS = (
        "{names} is {weight:.0%} of your money and {risk:number:.0%} of your risk, before any "
        "that your funds hold."
    )
    GROUP_RISK = "{names:and} are largely one bet, which carries {risk:number:.0%} of your risk."
    TOP_RISK_PARTIAL = (
        "{names} is {weight:.0%} of your money and {risk:number:.0%} of the risk that can be "
        "measured."
    )
    TOP_RISK_BEFORE_FUNDS_PARTIAL = (
        "{names} is {weight:.0%} of your money and {risk:number:.0%} of the risk that can be "
        "measured, before any that your funds hold."
    )
    GROUP_RISK_PARTIAL = (
        "{names:and} are largely one bet, which carries {risk:number:.0%} of the risk that can be "
        "measured."
    )
    CLOSE_FIT = "The portfolio moves much like {benchmark}."
    CLOSE_FIT_WITH_BETA = (
        "The portfolio moves much like {benchmark}, with swings {beta:.1f} times as large."
    )
    LOOSE_FIT = "The portfolio moves most like {benchmark}."
    LOOSE_FIT_WITH_BETA = (
        "The portfolio moves most like {benchmark}, with swings {beta:.1f} times as large."
    )
    NO_FIT = "The portfolio follows no index or sector closely."
    CLOSE_FIT_PARTIAL = "The part that has prices moves much like {benchmark}."
    CLOSE_FIT_WITH_BETA_PARTIAL = (
        "The part that has prices moves much like {benchmark}, with swings {beta:.1f} times as "
        "large."
    )
    LOOSE_FIT_PARTIAL = "The part that has prices moves most like {benchmark}."
    LOOSE_FIT_WITH_BETA_PARTIAL = (
        "The part that has prices moves most like {benchmark}, with swings {beta:.1f} times as "
        "large."
    )
    NO_FIT_PARTIAL = "The part that has prices follows no index or sector closely."
    BETA = "That is a beta of {beta:number:.1f}."
    POSITIVE_BETA = "When {benchmark} fell 1%, this mix typically fell {magnitude:number:.1f}%."
    NEGATIVE_BETA = "When {benchmark} fell 1%, this mix typically rose {magnitude:number:.1f}%."
    SECTORS_FROM_BENCHMARK = "The benchmark is {benchmark}."
    SECTORS_BY_MARKET_CAP = "The market here is this list, by market value."
    SECTORS_BY_STOCK_COUNT = "Equal weight is this list, with the same weight for each stock."
    UNKNOWN_HOLDINGS_ONE_FUND = "What {funds} holds is not known."
    UNKNOWN_HOLDINGS = "What {funds:and:8} hold is not known."
    PARTLY_UNKNOWN_HOLDINGS = "The companies are not known for {fractions:and:12}."
    FUND_FRACTION = "{fraction:.0%} of {fund}"

    # Change in value since the previous prices
    GAIN = "Since the prices of {day}, your holdings are up {change:.1%}."
    GAIN_WITH_AMOUNT = "Since the prices of {day}, your holdings are up {change:.1%} ({amount})."
    LOSS = "Since the prices of {day}, your holdings are down {change:.1%}."
    LOSS_WITH_AMOUNT = "Since the prices of {day}, your holdings are down {change:.1%} ({amount})."
    GAIN_PARTIAL = "Since the prices of {day}, the holdings that have prices are up {change:.1%}."
    GAIN_WITH_AMOUNT_PARTIAL = (
        "Since the prices of {day}, the holdings that have prices are up {change:.1%} ({amount})."
    )
    LOSS_PARTIAL = "Since the prices of {day}, the holdings that have prices are down {change:.1%}."
    LOSS_WITH_AMOUNT_PARTIAL = (
        "Since the prices of {day}, the holdings that have prices are down {change:.1%} ({amount})."
    )
    TOP_CONTRIBUTOR = "{name} contributed most: {change:number:+.1%}."
    TOP_CONTRIBUTOR_WITH_DRIFT = (
        "{name} contributed most: {change:number:+.1%}, from {weight_before:.0%} to "
        "{weight_after:.0%} of them."
    )
