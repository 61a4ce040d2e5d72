"""Messages about suggestions and their walk-forward test."""

from stockmap.model.messages.message import MessageCode


class SuggestionCode(MessageCode):
    """Each member is a message code with its English template."""

    # Reasons for exclusion from suggestions
    NOT_TRADING = "By the prices at hand, it has not moved for {value:.0f} trading days."
    HISTORY_TOO_SHORT = (
        "It is too young to judge: {value} days of returns, not {limit:.0f}.",
        "TOO_YOUNG",
    )
    TOO_MANY_HALTED_DAYS = "It was halted, or had no price, on {value} trading days.", "HALTED"
    VOLATILITY_TOO_LOW = "It moves like cash or a bond: its volatility is {value:.1%}.", "TOO_CALM"
    VOLATILITY_TOO_HIGH = (
        "It is too volatile: {value:.1%} in the period or its last year, over {limit:.0%}.",
        "TOO_WILD",
    )
    DRAWDOWN_TOO_DEEP = "Its price has collapsed, to {value:.0%} below its peak.", "COLLAPSED"
    LIKELY_INVERSE_FUND = (
        "It goes against the market like an inverse fund (similarity {value:.2f}).",
        "MIRRORS",
    )
    LIKELY_LEVERAGED_FUND = (
        "It moves {value:.1f} times as far as what it tracks, like a leveraged fund.",
        "GEARED",
    )
    LIKELY_TAKEOVER_TARGET = (
        "It looks pinned, as by a takeover: lately it moved {value:.0%} as much as usual.",
        "PINNED",
    )
    RECENT_PRICE_JUMP = "It has just leapt {value:.0%} in a day, as on a takeover bid.", "LEAPT"
    ILLIQUID = (
        "It is little traded: {value:,.0f} a day in its currency, under {limit:,.0f}.",
        "LITTLE_TRADED",
    )
    STALE_PRICE = "It looks stale: its price is unchanged on {value:.1%} of days.", "STALE"
    NICHE_FUND = (
        "It is a niche fund: one commodity or currency, a note, or a trading strategy.",
        "NICHE",
    )
    NARROW_FUND = "Broader or more traded funds come first."
    NEAR_DUPLICATE = "It is nearly the same as {other}, which stands for both.", "TWIN"
    NEAR_DUPLICATE_OF_HOLDING = "It is nearly the same as a fund that you hold.", "TWIN_HELD"
    FUND_EXCLUDED = "It is a fund, and only stocks are asked for.", "UNWANTED_FUND"
    POSSIBLE_FUND_EXCLUDED = (
        "By its prices it may be a fund, and only stocks are asked for.",
        "MAY_BE_FUND",
    )
    STOCK_EXCLUDED = "You mostly hold funds, so funds are suggested.", "UNWANTED_STOCK"
    SIMILARITY_TOO_HIGH = (
        "It is more like your portfolio ({value:.2f}) than most of the list ({limit:.2f}).",
        "TOO_ALIKE",
    )
    TYPE_LEVERAGED_FUND = "It looks like an inverse or leveraged fund."
    TYPE_INDEX = "It looks like an index or an exchange rate."
    TYPE_CLOSED_END_FUND = "It looks like a closed-end fund or a trust."
    TYPE_SPAC = "It looks like a shell company (SPAC)."
    TYPE_PARTNERSHIP = "It looks like a partnership's unit."
    TYPE_OTHER = "It looks like a preferred share, note, warrant or the like."

    # How suggestions are ranked
    RANKING_BY_SIMILARITY = (
        "Ranked on an estimate for the coming year, which favours recent months and plays down "
        "freak days and chance patterns. The calmer stock wins a close call. The figures shown "
        "weigh the whole period evenly."
    )
    RANKING_BY_VOLATILITY = (
        "Ranked on an estimate for the coming year, which favours recent months and plays down "
        "freak days and chance patterns. The figures shown weigh the whole period evenly."
    )

    # Walk-forward test of the suggestions
    WALK_FORWARD_BASKET_ONE_DATE = (
        "The choice was repeated at one past date, knowing only the {training_months:months} "
        "before, and the basket was judged on the year after."
    )
    WALK_FORWARD_BASKET = (
        "The choice was repeated at {date_count} past dates, knowing only the "
        "{training_months:months} before, and the basket was judged on the year after."
    )
    WALK_FORWARD_PORTFOLIO_ONE_DATE = (
        "The choice was repeated at one past date, knowing only the {training_months:months} "
        "before, and your portfolio with all the picks bought was judged on the year after."
    )
    WALK_FORWARD_PORTFOLIO = (
        "The choice was repeated at {date_count} past dates, knowing only the "
        "{training_months:months} before, and your portfolio with all the picks bought was judged "
        "on the year after."
    )
    MEAN_SIMILARITY = (
        "Similarity averaged {picks:.2f} for the picks, {random:.2f} for random picks; the picks "
        "beat random ones on {win_count} of the dates."
    )
    MEAN_SIMILARITY_WITH_SECTORS = (
        "Similarity averaged {picks:.2f} for the picks, {random:.2f} for random picks, "
        "{sectors:.2f} for one from each sector; the picks beat random ones on {win_count} of the "
        "dates."
    )
    MEAN_VOLATILITY = (
        "Volatility averaged {picks:.1%} for the picks, {random:.1%} for random picks; the picks "
        "beat random ones on {win_count} of the dates."
    )
    MEAN_VOLATILITY_WITH_SECTORS = (
        "Volatility averaged {picks:.1%} for the picks, {random:.1%} for random picks, "
        "{sectors:.1%} for one from each sector; the picks beat random ones on {win_count} of the "
        "dates."
    )
    CURRENT_WEIGHTS_USED = "Holdings count at today's weights, on the dates when they had prices."
    LOCKS_IGNORED = "The test ignores your locks, because you chose them with hindsight."
    DATES_SKIPPED = "Dates left out for lack of usable prices: {date_count}."
    SIMILARITY_VERDICT = (
        "The picks stayed less alike than random ones in {win_count} of {year_count} years"
    )
    VOLATILITY_VERDICT = (
        "The picks stayed calmer than random ones in {win_count} of {year_count} years"
    )
