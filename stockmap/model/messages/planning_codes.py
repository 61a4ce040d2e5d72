"""Messages about planning."""

from stockmap.model.messages.message import MessageCode, Plural


class PlanningCode(MessageCode):
    """Each member is a message code with its English template."""

    # Why a plan has no orders
    NO_TRADES_SMALL_GAIN = (
        "No trades are worth making: the portfolio is about as diversified as these limits allow, "
        "and no trade would lower its risk by enough to repay the cost."
    )
    NO_TRADES_CLASSES_MISSING = (
        "No trades are worth making: broad index funds ({funds}) are not sold unless you release "
        "them. New money would go to the broad asset classes that you lack."
    )
    NO_TRADES_INDEX_FUNDS = (
        "No trades are worth making: broad index funds ({funds}) are already well diversified, "
        "and are not sold unless you release them."
    )
    NO_TRADES_BESIDES_INDEX_FUNDS = (
        "No trades are worth making: broad index funds ({funds}) are not sold unless you release "
        "them, and no other sale would lower the risk by enough to be worth its cost."
    )
    NO_TRADES_HARM = (
        "No trades are worth making: those that might help would raise the volatility shown, or "
        "the loss in past crashes."
    )
    NO_TRADES_RESTRICTED = (
        "No trades are worth making: {account} may buy only what it already holds, up to the "
        "maximum weight of {max_weight:percent}. Raise that limit, or let it buy other stocks."
    )
    NO_TRADES_LOT_SIZE = "No trades are worth making in whole lots of at least the minimum order."
    NO_TRADES_FEES = "No trades are worth making: the fees would outweigh the gain."
    NO_TRADES_TAX = "No trades are worth making within the limit on tax."
    LOT_ABOVE_SALES_LIMIT = (
        "No board lot fits the {max_sales:amount} that may be sold: the smallest possible sale, of "
        "{ticker}, is {amount:amount}. Allow at least {fraction:.0%} to be sold, or add money."
    )
    LOT_ABOVE_BUDGET = (
        "No board lot fits the {budget:amount} available: the cheapest, of {ticker}, costs "
        "{cost:amount}. Add money, or allow more to be sold."
    )
    LOT_ABOVE_MAX_WEIGHT = (
        "No board lot fits the maximum weight of {max_weight:percent}: even one lot of {ticker} "
        "would bring it to {weight:.1%} of the portfolio. Raise that limit."
    )
    USEFUL_LOTS_ABOVE_MAX_WEIGHT = (
        "The board lots that are worth buying exceed the maximum weight of {max_weight:percent}. "
        "Raise that limit."
    )

    # Why money stays in cash
    CASH_LEFT_RESTRICTED = (
        "{cash:amount} stays in cash: {account} may buy only what it already holds, up to the "
        "maximum weight of {max_weight:percent}, and can take no more."
    )
    CASH_LEFT_TAX = "{cash:amount} stays in cash: investing it would exceed the limit on tax."
    CASH_LEFT_HARM = (
        "{cash:amount} stays in cash: investing it would raise the volatility shown, or the loss "
        "in past crashes. Lift that safeguard to invest it."
    )
    CASH_LEFT_SAFEGUARDS = (
        "{cash:amount} stays in cash: the safeguards on new purchases allow no more. Lift them, or "
        "allow a larger weight, to invest it."
    )

    # Notes on a plan
    HARM_FROM_FIXED_ORDERS = "Your own orders make this plan riskier than the portfolio is now."
    FIXED_ORDER_ODD_LOT = Plural(
        "Your order for {tickers} is not in whole board lots, so your broker may reject it.",
        "Your orders for {tickers} are not in whole board lots, so your broker may reject them.",
        "tickers",
    )
    PURCHASE_CAP_EXCEEDED = (
        "The limit on one new stock's share of the purchases is lifted for {tickers:and}, because "
        "board lots are too large to spread the money further."
    )
    HARM_FROM_CASH = "The risk rises only because cash that you hold is invested."

    # Order rationales
    ADDS_HOME_STOCKS = "You hold little or no home-market equity, and this is a broad fund of it."
    ADDS_FOREIGN_STOCKS = "You hold little or no foreign equity, and this is a broad fund of it."
    ADDS_BONDS = "You hold few or no bonds, and this is a broad fund of them."
    KEEPS_MIX = "It adds to a broad fund that you hold, which keeps your mix about as it is."
    LOSS_OFFSETS_GAINS = "Its loss offsets the gains on other sales, which lowers the tax."
    HIGH_MEASURED_RISK_CONTRIBUTION = (
        "Of the holdings that can be measured, it is {weight:.0%} of the money and {risk:.0%} of "
        "the risk."
    )
    PAYS_FOR_PURCHASES = "Its proceeds pay for the purchases."
    BEST_WITH_OTHER_ORDERS = "Together with the other orders, it does most within the limits."

    # Totals and method
    FEES_TOTAL = "Fees come to {fees:amount}."
    LIMIT_TAX = "Maximum tax: {max_tax:amount}."
    CHEAPEST_PLAN = (
        "Of the plans that keep nine tenths of the best plan's improvement, this has the least tax."
    )
    TAX_IGNORED_CAVEAT = "Taxes are not counted, and none of this predicts returns."
    TAX_ESTIMATE_CAVEAT = "Any tax is an estimate, and none of this predicts returns."
