"""Sentences of the PDF report."""

from stockmap.model.messages.message import MessageCode, Plural


class ReportCode(MessageCode):
    """Each member is a message code with its English template."""

    HOLDING_COUNT = Plural("{holding_count} holding", "{holding_count} holdings", "holding_count")
    PORTFOLIO_VALUE = "{value:amount} at prices of {day}"
    DAILY_RETURNS = "The figures come from daily returns, {start:yMMM} to {end:yMMM}."
    DAILY_RETURNS_IN_CURRENCY = (
        "The figures come from daily returns, {start:yMMM} to {end:yMMM}, in {currency}."
    )
    WEEKLY_RETURNS = "The figures come from five-day returns, {start:yMMM} to {end:yMMM}."
    WEEKLY_RETURNS_IN_CURRENCY = (
        "The figures come from five-day returns, {start:yMMM} to {end:yMMM}, in {currency}."
    )
    OBJECTIVE_SIMILARITY = "Sales and purchases were chosen together for the most independent bets."
    OBJECTIVE_VOLATILITY = "Sales and purchases were chosen together for the lowest volatility."
    ESTIMATE_CAVEAT = (
        "The choice rests on an estimate for the coming year, which favours recent months and "
        "plays down chance patterns. Stocks tend to move together more in a crash, and prices "
        "will have moved since."
    )
    VOLATILITY_DEFINITION = (
        "Volatility is the annualised standard deviation of the portfolio's returns."
    )
    BETS_DEFINITION = "Independent bets is how many unrelated stocks would spread the risk as well."
    SIMILARITY_DEFINITION = (
        "Similarity is how closely two holdings move together: 1 is in lockstep."
    )
    CASH_SCENARIO_DEFINITION = (
        "“Left in cash” is the same sales and new money, with nothing bought."
    )
    CASH_SCENARIO_LEGEND = "Left in cash: the same sales and new money, with nothing bought."
