"""Messages about a plan's orders, totals and constraints."""

from stockmap.model.messages.message import MessageCode, Plural


class OrderCode(MessageCode):
    """Each member is a message code with its English template."""

    # Order rationales
    FIXED_ORDER = "You set this order, and the others allow for it.", "YOUR_ORDER"
    HIGH_RISK_CONTRIBUTION = (
        "It carries {risk:.0%} of your risk on {weight:.0%} of your money.",
        "HEAVY_RISK",
    )
    LARGEST_RISK_CONTRIBUTION = "It is your largest risk: {risk:.0%} of the whole.", "LARGEST_RISK"
    SIMILAR_TO_HOLDING = "It moves much like {other}, which you keep.", "DOUBLES"
    HIGH_RELATIVE_VOLATILITY = (
        "It is {times:.1f} times as volatile as your average holding.",
        "WILDER",
    )
    HIGH_PORTFOLIO_SIMILARITY = (
        "It moves with the rest more than most of your holdings do.",
        "FOLLOWS_THE_REST",
    )
    LOW_DIVERSIFICATION_BENEFIT = (
        "It diversifies less than what is bought instead.",
        "ADDS_LITTLE",
    )
    LOW_RISK_CONTRIBUTION = (
        "It carries only {risk:.0%} of your risk on {weight:.0%} of your money.",
        "LIGHT_RISK",
    )
    NEGATIVE_PORTFOLIO_SIMILARITY = (
        "It has tended to rise when your other holdings fall.",
        "OFFSETS",
    )
    BEST_FEASIBLE_CANDIDATE = ("Of what the limits allow, it diversifies most.", "BEST_LEFT")
    MINIMAL_SIMILARITY = "It hardly moves with the rest of the portfolio."
    MINIMAL_SIMILARITY_NEW_SECTOR = (
        "It hardly moves with your other holdings, and you have nothing in {sector:term}."
    )
    MINIMAL_SIMILARITY_LOW_VOLATILITY = (
        "It is {share:.0%} as volatile as your average holding, and hardly moves with the rest."
    )
    LOW_SIMILARITY = "It moves only loosely with the rest of the portfolio."
    LOW_SIMILARITY_NEW_SECTOR = (
        "It moves only loosely with your other holdings, and you have nothing in {sector:term}."
    )
    LOW_SIMILARITY_LOW_VOLATILITY = (
        "It is {share:.0%} as volatile as your average holding, and moves only loosely with "
        "the rest."
    )
    MODERATE_SIMILARITY = "It moves only partly with the rest of the portfolio."
    MODERATE_SIMILARITY_NEW_SECTOR = (
        "It moves only partly with your other holdings, and you have nothing in {sector:term}."
    )
    MODERATE_SIMILARITY_LOW_VOLATILITY = (
        "It is {share:.0%} as volatile as your average holding, and moves only partly with "
        "the rest."
    )

    # Constraints that bind a plan
    BUDGET_REQUIRED = "Say how much there is to invest."
    NO_TRADING_ALLOWED = "Nothing may be invested or sold, so there are no orders."
    NO_RECENT_PRICE = "No recent price for {tickers}, so no order either."
    UNPRICED_STOCKS = Plural(
        "{stock_count:,} stock cannot be priced in {currency} and is not considered, because "
        "its currency or exchange rate is unknown.",
        "{stock_count:,} stocks cannot be priced in {currency} and are not considered, "
        "because their currency or exchange rate is unknown.",
        "stock_count",
    )
    UNPRICED_STOCKS_UNKNOWN_CURRENCY = Plural(
        "{stock_count:,} stock cannot be priced in this currency and is not considered, "
        "because its currency or exchange rate is unknown.",
        "{stock_count:,} stocks cannot be priced in this currency and are not considered, "
        "because their currency or exchange rate is unknown.",
        "stock_count",
    )
    NO_ORDERS_BUDGET = "No orders: there is no new money, and no holding may be sold."
    NO_ORDERS_FILTERS = "No orders: no stock passes the filters and is under the maximum weight."
    NO_ORDERS_CAPACITY = Plural(
        "No orders: {max_new_positions} new holding at up to {max_weight:percent} can take no "
        "more. Allow more stocks or a larger weight.",
        "No orders: {max_new_positions} new holdings at up to {max_weight:percent} each can "
        "take no more. Allow more stocks or a larger weight.",
        "max_new_positions",
    )
    NO_ORDERS_LOT_SIZE = (
        "No orders: no more fits in whole lots, between the minimum order and the maximum weight."
    )
    CASH_LEFT_FILTERS = (
        "{cash:amount} stays in cash: no stock passes the filters and is under the maximum weight."
    )
    CASH_LEFT_CAPACITY = Plural(
        "{cash:amount} stays in cash: {max_new_positions} new holding at up to "
        "{max_weight:percent} can take no more. Allow more stocks or a larger weight.",
        "{cash:amount} stays in cash: {max_new_positions} new holdings at up to "
        "{max_weight:percent} each can take no more. Allow more stocks or a larger weight.",
        "max_new_positions",
    )
    CASH_LEFT_LOT_SIZE = (
        "{cash:amount} stays in cash: no more fits in whole lots, between the minimum order and "
        "the maximum weight."
    )

    # A plan's totals and orders
    SELL_TOTAL = "Sell {sold:amount}, at prices of {price_date}."
    SELL_FRACTION = "Sell {sold:amount} of today's portfolio."
    BUY_TOTAL = "Buy {bought:amount}, at prices of {price_date}."
    BUY_FRACTION = "Buy {bought:amount} of today's portfolio."
    SELL_AND_BUY_TOTAL = "Sell {sold:amount} and buy {bought:amount}, at prices of {price_date}."
    SELL_AND_BUY_FRACTION = "Sell {sold:amount} and buy {bought:amount} of today's portfolio."
    CASH_REMAINING = "{cash:amount} is left over."
    VOLATILITY_NOT_REDUCED = "This plan diversifies, but it does not lower volatility."
    CASH_REDUCES_AS_MUCH = (
        "Cash would lower volatility at least as much. Buying keeps the money invested."
    )
    CASH_REDUCES_MOST = (
        "Cash would give most of this reduction in volatility. Buying adds the rest."
    )
    PURCHASES_REDUCE_MOST = "The purchases lower volatility far more than cash would."
    ORDER_SIZE = "{shares:quantity} at {price}"
    CLOSING_ORDER_SIZE = "all {shares:quantity} at {price}"
    # Translators: Shown below the field with the order's number of shares.
    ORDER_PRICE = "shares at {price}"
    CLOSING_ORDER_PRICE = "all, at {price}"

    # A plan's constraints and filters
    LIMIT_INVEST = "Amount to invest: {invest:amount}."
    LIMIT_SELL = "Maximum sales: {max_sell_fraction:percent} of the portfolio."
    LIMIT_NEW_POSITIONS = "Maximum new holdings: {max_new_positions}."
    LIMIT_WEIGHT = "Maximum weight after a purchase: {max_weight:percent}."
    LIMIT_NO_SELL = "Never sold: {tickers}."
    FILTER_SECTORS = "Purchases are limited to {sectors:terms}."
    FILTER_STOCKS_ONLY = "Funds are not bought."
    FILTER_WITH_FUNDS = "Funds may be bought."
    FILTER_WITH_NICHE_FUNDS = "Niche funds may be bought."
    FILTER_EXCLUDED = "Never bought: {tickers}."
    FILTER_NO_SCREENS = "The screens are off."

    # Walk-forward test of a plan
    WALK_FORWARD_PLAN_ONE_DATE = (
        "A plan with these limits was made in {first:yMMMM}, knowing only the "
        "{training_months:months} before, and held for a year. It started from today's weights, "
        "less any holding that had no prices yet."
    )
    WALK_FORWARD_PLAN = (
        "A plan with these limits was made each {first:MMMM} from {first:y} to {last:y}, knowing "
        "only the {training_months:months} before, and held for a year. It started from today's "
        "weights, less any holding that had no prices yet."
    )
    FIXED_ORDERS_EXCLUDED = "Your own orders are left out."
    PLAN_VERDICT = Plural(
        "The plan had lower volatility than doing nothing in {volatility_win_count} of "
        "{year_count} year, and a smaller drawdown in {drawdown_win_count}",
        "The plan had lower volatility than doing nothing in {volatility_win_count} of "
        "{year_count} years, and a smaller drawdown in {drawdown_win_count}",
        "year_count",
    )
