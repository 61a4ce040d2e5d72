"""Messages about prices, and about stocks that are not on the map."""

from stockmap.model.messages.message import MessageCode, Plural


class PriceCode(MessageCode):
    """Each member is a message code with its English template."""

    # Reasons for exclusion from the map
    NOT_IN_UNIVERSE = "It is not in this list.", "NOT_IN_LIST"
    PROVISIONAL_PRICES = "Its full prices are not in yet.", "PROVISIONAL"
    REMOVED_BY_USER = "You took it off the list.", "TAKEN_OFF"
    NO_PRICES_IN_PERIOD = "It has no prices in this period."
    NO_POSITIVE_PRICE = "Its prices are all zero or negative."
    CONSTANT_PRICE = "Its price never changes in this period.", "NEVER_MOVES"
    NEARLY_CONSTANT_PRICE = "Its price hardly ever changes in this period.", "HARDLY_MOVES"
    SPARSE_PRICES = "It has a new price too seldom to compare day by day.", "SELDOM_PRICED"
    TOO_FEW_DAYS = Plural(
        "It has {days} day of usable returns, and needs {needed}.",
        "It has {days} days of usable returns, and needs {needed}.",
        "days",
    )
    TOO_FEW_UNHALTED_DAYS = (
        Plural(
            "It has {days} day of usable returns outside its halts, and needs {needed}.",
            "It has {days} days of usable returns outside its halts, and needs {needed}.",
            "days",
        ),
        "TOO_FEW_OPEN_DAYS",
    )
    TOO_FEW_FALLING_DAYS = Plural(
        "It has {days} falling day, and needs {needed}.",
        "It has {days} falling days, and needs {needed}.",
        "days",
    )
    INSUFFICIENT_OVERLAP = "It shares too few days with the other stocks.", "FEW_SHARED_DAYS"

    # Masked price anomalies
    NON_POSITIVE_PRICE = "The price is zero or negative. Counted as missing.", "NOT_POSITIVE"
    HALT = "The price does not change, as in a trading halt. Counted as missing."
    FORWARD_FILLED = (
        "The price is often repeated, as when it is seldom quoted. Set aside for similarity.",
        "FILLED",
    )
    JUMP = "A crash, a leap or an unadjusted split. Set aside for similarity, kept in risk."
    SPIKE = "A spike that soon reverses. Set aside for similarity, kept in risk."
    BAD_TICK = "A wrong price, soon undone. Left out of all figures."
    UNIT_FLIP = "The unit changes 100-fold, as from pence to pounds. Left out of all figures."
    THIN_TRADING_DAY = "Almost nothing traded on this date. Skipped for every stock.", "THIN_DAY"

    # Price data notes
    # With no dates: a saved map may hold an earlier sample.
    SAMPLE_DATA = "This is an old sample of S&P 500 prices, not for investing.", "SAMPLE"
    FUNDS_ADDED = "{title:term} are added to the list, because you mostly hold funds."
    INDEX_MEMBERS_AS_OF = "Index members are as of {month:date:yMMMM}; later changes are missing."
    PARTIAL_DOWNLOAD = (
        Plural(
            "Only {count:,} of {total:,} stocks is in so far.",
            "Only {count:,} of {total:,} stocks are in so far.",
            "count",
        ),
        "PARTLY_IN",
    )
    CACHED_PRICES_USED = "{cause} Using prices cached on {day}, {age}, for {tickers}."
    USING_SAVED_PRICES = (
        "{cause} Using this map's own prices, to {day}, for {tickers}.",
        "OWN_PRICES",
    )
    CACHED_LIST_USED = "{cause} Using the list cached on {day}, {age}."
    SHORT_CACHED_LIST_USED = Plural(
        "{cause} Using the list of only {count} stock cached on {day}, {age}.",
        "{cause} Using the list of only {count} stocks cached on {day}, {age}.",
        "count",
    )
    CACHE_WRITE_FAILED = "Some downloads could not be kept for next time. {cause}", "NOT_CACHED"
    CACHE_UNWRITABLE = "Could not write {path}: {cause:term}."
    NOT_IN_PRICE_FILES = "The price files have no prices for {tickers}."
    SECTOR_PENDING = "No sector yet for {tickers}. {cause}", "NO_SECTOR_YET"
    SPLIT_APPLIED = "{ticker}: the split on {day} was listed but not rightly applied, and now is."
    WEEKLY_FILES = "The prices in {files} are weekly, and a map needs daily ones."
    UNADJUSTED_PRICES = (
        "There is no adjusted close or list of splits for {tickers}, and the price moves in one "
        "day as it would in a split. Use adjusted prices if you can.",
        "UNADJUSTED",
    )
    FILES_WITHOUT_PRICES = "Left out for holding no prices: {files}."
    COMPANY_NAME_AS_TICKER = (
        "{file} gives no ticker, so {company} will not match one in a portfolio.",
        "NAMED_BY_COMPANY",
    )
    DUPLICATE_DATES = (
        "{file} gives {ticker} different prices on {days}; the later row is used.",
        "REPEATED_DAYS",
    )
    VOLUME_IGNORED = "The volume is not used. {cause}", "VOLUME_UNREAD"
    NO_VOLUME_COLUMN = "{file} has no Volume column."
    PRICES_INSTEAD_OF_VOLUME = "{file} seems to hold prices, and has no Volume column."
    NOT_A_VOLUME_TABLE = (
        "{file} is neither a table of volume with dates down and tickers across, nor prices with "
        "a Volume column."
    )

    # Labels: the {age} of cached data, and the {ticker} of a file that names none
    CACHE_AGE_TODAY = "earlier today"
    CACHE_AGE_DAYS = Plural("{count} day old", "{count} days old", "count")
    UNNAMED_STOCK = "a stock"

    # Accepted in stored data only. Their {month} and {age} are English text.
    MEMBERS_AS_OF = "Index members are as of {month}; later changes are missing."
    STALE_CACHED_PRICES = "{cause} Using prices cached {age}, for {tickers}.", "OLD_PRICES"
    STALE_CACHED_UNIVERSE = "{cause} Using the list cached {age}.", "OLD_LIST"
    STALE_PARTIAL_UNIVERSE = (
        "{cause} Using the list of only {count} stocks cached {age}.",
        "OLD_SHORT_LIST",
    )
