"""Messages of the journal and of the PDF report."""

from stockmap.model.messages.message import MessageCode, Plural


class JournalCode(MessageCode):
    """Each member is a message code with its English template."""

    JOURNAL_EMPTY = (
        "The journal is empty. “I placed these orders”, in the Plan tab, records a plan here, so "
        "that you can later compare it with having done nothing."
    )
    JOURNAL_NO_LATER_PRICES = (
        "There are no prices after {day} yet. Come back with later prices to compare this plan "
        "with having done nothing."
    )
    JOURNAL_ONE_DAY = "Only one trading day has passed, too few to tell whether the plan helped."
    JOURNAL_TOO_FEW_DAYS = Plural(
        "Only {day_count} trading day has passed, too few to tell whether the plan helped.",
        "Only {day_count} trading days have passed, too few to tell whether the plan helped.",
        "day_count",
    )
    JOURNAL_ORDERS_UNPRICED = (
        "This plan cannot be compared, because it traded {names:and}, for which this map has no "
        "prices on {day}."
    )
    JOURNAL_HOLDINGS_UNPRICED = (
        "This plan cannot be compared, because this map has no prices for the holdings before it."
    )
    JOURNAL_FIRST_INVESTMENT = "No stocks were held before, so doing nothing means keeping cash."
    JOURNAL_LOWER_AS_FORECAST = "Volatility has been lower with the plan, as forecast."
    JOURNAL_LOWER = "Volatility has been lower with the plan, although that was not forecast."
    JOURNAL_HIGHER_AS_FORECAST = "Volatility has been higher with the plan, as forecast."
    JOURNAL_HIGHER = "Volatility has been higher with the plan, although that was not forecast."
    JOURNAL_VOLATILITY_UNCLEAR = Plural(
        "After {day_count} trading day, it is too early to tell the difference in volatility "
        "from chance.",
        "After {day_count} trading days, it is too early to tell the difference in volatility "
        "from chance.",
        "day_count",
    )
    JOURNAL_RETURN_WITHIN_CHANCE = "The difference in return is within the range of chance."
    JOURNAL_RETURN_AHEAD = "The return has been clearly higher, but a plan forecasts only risk."
    JOURNAL_RETURN_BEHIND = "The return has been clearly lower, but a plan forecasts only risk."
    JOURNAL_METHOD = (
        "Both portfolios are held unchanged from the close of {start} to {end}. The plan pays its "
        "fill prices and fees, but not tax on gains."
    )
    JOURNAL_DEPOSIT = "The new money, {amount:amount}, is not counted as a return."
    JOURNAL_EXCLUDED = "Left out of both, for lack of prices: {names}."
    JOURNAL_POSSIBLE_SPLITS = (
        "These figures are wrong if a fall was a split that the prices are not adjusted for: "
        "{events}."
    )
    JOURNAL_NO_RATES = (
        "Exchange rates for {currencies:and} do not cover this period, so their movements against "
        "{currency} are not fully counted."
    )
    # Translators: Shown below the measured volatility.
    JOURNAL_FORECAST = "forecast {volatility:number:.1%}"
    JOURNAL_CRASH_FORECAST = "{loss:number:.0%} in a crash"
    JOURNAL_ENTRY_HEADING = "Orders placed on {day}"
    JOURNAL_PENDING_HINT = (
        "Double-click a fill price to change it. The cost basis and the cash follow it, until a "
        "statement replaces the order."
    )
    JOURNAL_SETTLED_HINT = (
        "Double-click a fill price to change it. This affects the comparison, not your holdings."
    )

    DRAWDOWN_CHART_CAPTION = (
        "Drawdown since {start:y}: the decline from the previous peak, at constant weights. "
        "The benchmark's largest drawdowns are shaded."
    )
    WALK_FORWARD_MEANS_CAPTION = (
        "The table shows the average year. Today's holdings are known with hindsight, which "
        "inflates every return, so compare the columns with each other."
    )
    BACKTEST_CAVEAT = "These tests count no taxes or fees, and past returns predict nothing."

    REPORT_TITLE = "A plan for “{name}”"
    REPORT_CLIENT = "Prepared for {name}"
    REPORT_ADVISER = "Prepared by {name}"
    REPORT_NO_ORDERS = "This plan has no orders."
    REPORT_FRACTION_EXCLUDED = (
        "The risk figures leave out {weight:.0%} of the portfolio. See “What is left out”."
    )
    REPORT_SOME_EXCLUDED = "The risk figures leave out some holdings. See “What is left out”."
    REPORT_EXCLUSIONS = "The risk figures leave out the following."
    REPORT_NOTHING_EXCLUDED = "The risk figures cover all of them."
    REPORT_SCOPE = (
        "The plan does not consider income, debts, property, goals or time horizon, but only the "
        "holdings in this report."
    )
    REPORT_AMOUNTS = "Amounts are in {currency}."
    REPORT_PARTIAL_GAIN = "* Only where the cost basis is known."
    REPORT_LOT = "Lot bought {day}, cost basis {cost:number:,.0f}"
    REPORT_UNDATED_LOT = "Lot of unknown date, cost basis {cost:number:,.0f}"
    REPORT_WEIGHT_CHANGE = "Weight {before:number:.1%} → {after:number:.1%}."
    REPORT_NO_PRICES = "No price history in this analysis."
    REPORT_TAX_PRESET = "Tax is estimated with the {name} preset of {day}."
    REPORT_TAX_PROFILE = "Tax is estimated with the profile “{name}”."
    REPORT_TAX_RATE = "The rate on gains is {long_rate:percent}."
    REPORT_TAX_RATES = (
        "The rates are {long_rate:percent} long term and {short_rate:percent} short term."
    )
    REPORT_TAX_ALLOWANCE = "Each year's first {amount:amount} of gains is not taxed."
    REPORT_TAX_DOMESTIC_EXEMPT = "Gains on domestic stocks are exempt."
    REPORT_PURCHASE_TAX = "Purchases of domestic stocks are taxed at {rate:percent}."
    REPORT_SALE_TAX = "Sales of domestic stocks are taxed at {rate:percent}."
    REPORT_TAX_LIMITATIONS = "{text:term}"
    REPORT_TAX_UNKNOWN = (
        "The tax is unknown, because the cost basis of the shares sold is not known."
    )
    REPORT_IMPORT_NOTE = "From the import: {note}"
    REPORT_TAX_IGNORED = "This plan ignores tax."
    REPORT_NEW_MONEY = "The plan invests {amount:amount} of new money."
    REPORT_DEPOSIT = "Deposit {amount:amount} of new money in this account."
    REPORT_CONTINUED = "{name} (continued)"
    REPORT_CRASH_LOSS_DEFINITION = (
        "Loss in crashes is the average loss that these holdings would have had in the "
        "benchmark's largest drawdowns."
    )
    REPORT_NO_WALK_FORWARD = "The plan could not be checked at past dates."
