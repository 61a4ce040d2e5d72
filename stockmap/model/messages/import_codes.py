"""Messages about imported rows and their tickers."""

from stockmap.model.messages.message import MessageCode


class ImportCode(MessageCode):
    """Each member is a message code with its English template."""

    # Import warnings
    ASSETS_EXCLUDED = "{kind} are not counted: {names}.", "NOT_COUNTED"
    NO_TICKER = "Left out for having no ticker: {names}."
    NO_AMOUNT = "Left out for having no amount: {names}."
    INVALID_TICKERS = "Left out for not being tickers: {names}.", "NOT_TICKERS"
    OTHER_SHEETS_IGNORED = "Only the sheet {sheet} is read, not {others}.", "ONE_SHEET"
    CASH_AS_TICKER = "{ticker} is taken as a ticker. If it means money, write it as Cash."
    AMOUNT_AS_MONEY = "Amount is taken as money, not as shares."
    NUMBERS_AS_WEIGHTS = (
        "The numbers beside the tickers are taken as weights, not numbers of shares."
    )
    UNUSED_COLUMN = (
        "The column {heading} is not used. To weigh by it, head it Weight, Value or Shares."
    )
    INCOME_WITHOUT_TRADES = (
        "The history has dividends or fees but no trades of {names}. If you still hold any, add "
        "the earlier files.",
        "HELD_BEFORE",
    )
    CLOSED_POSITIONS_EXCLUDED = "Left out as sold: {names}.", "ALREADY_SOLD"
    ROWS_EXCLUDED_BY_USER = "Left out by your choice: {names}.", "YOU_LEFT_OUT"
    INCOMPLETE_TRANSACTIONS = (
        "Earlier trades of {names} are missing, so you may hold more than is counted.",
        "INCOMPLETE",
    )
    UNCERTAIN_ENCODING = (
        "{file} was read as {encoding}, which gives words such as “{example}”. If those letters "
        "are wrong, choose another encoding.",
        "DOUBTFUL_LETTERS",
    )

    # Reasons for excluding an imported row
    UNSUPPORTED_ASSET_CLASS = "{kind} are not counted.", "OTHER_ASSET"
    NO_SECURITY = "It names no security.", "UNNAMED"
    NO_TRADES = "It has dividends or fees, but no trades.", "NEVER_TRADED"
    POSITION_CLOSED = "All of it was sold.", "SOLD"
    NO_POSITIVE_AMOUNT = "It has no amount above zero.", "NOT_HELD"
    EXCLUDED_BY_USER = "You left it out.", "LEFT_OUT_BY_YOU"
    PREVIOUSLY_EXCLUDED = "You left it out last time.", "LEFT_OUT_EARLIER"
    REMOVED_BY_UPDATE = "The update removes it.", "NO_LONGER_HELD"
    LOOKUP_IN_PROGRESS = "Looking it up…", "LOOKING_UP"

    # Import results
    UPDATES_PORTFOLIO = "This updates the portfolio {name}, from the same account.", "UPDATED"
    SAVED_MAPPINGS_APPLIED = "Your earlier answers about this kind of file are used.", "RECALLED"
    UNUSED_OVERRIDES = "Nothing in the file is called {names}.", "UNUSED_ANSWERS"

    # Ticker resolution methods
    BY_SYMBOL = "By its symbol"
    BY_SYMBOL_AND_NAME = "By its symbol and name"
    BY_EXCHANGE = "By its exchange, {exchange}"
    BY_CODE = "By its code"
    BY_CURRENCY = "By its currency, {currency}"
    BY_MARKET = "By the file's market"
    BY_NAME = "By its name"
    BY_PRICE = "By its price"
    BY_YAHOO = "Found on Yahoo"
    BY_USER = "Your choice", "BY_YOU"
    BY_USER_EXCHANGE = "On the exchange that you chose", "BY_YOUR_EXCHANGE"
    BY_SAVED_MAPPING = "Your earlier choice", "BY_YOU_EARLIER"
    BY_PREVIOUS_IMPORT = "From your earlier import", "BY_EARLIER_IMPORT"

    # Ticker resolution warnings
    TICKER_NOT_FOUND = "No ticker is known for it.", "NOT_FOUND"
    AMBIGUOUS_EXCHANGE = "The file does not show which exchange.", "WHICH_EXCHANGE"
    UNKNOWN_EXCHANGE = "The exchange {exchange} is not known."
    PRICE_MISMATCH = "Its price does not fit.", "PRICE_UNFIT"
    NOT_ON_YAHOO = "Yahoo has no prices for {ticker}."
    OVERSOLD = "{shares} more were sold than bought."
    PRICE_DIFFERS = (
        "Your file gives a price of {given:quantity}, against {found} for {ticker}. It may be "
        "another security, or have split since."
    )
    PRICE_DIFFERS_WITH_ALTERNATIVE = (
        "Your file gives a price of {given:quantity}, against {found} for {ticker}. It may be "
        "another security, such as {alternative}, or have split since."
    )
    DATED_PRICE_DIFFERS = (
        "Your file gives a price of {given:quantity} on {day}, against {found} for {ticker}. It "
        "may be another security, or have split since."
    )
    DATED_PRICE_DIFFERS_WITH_ALTERNATIVE = (
        "Your file gives a price of {given:quantity} on {day}, against {found} for {ticker}. It "
        "may be another security, such as {alternative}, or have split since."
    )
    # Translators: Only older maps store this. {when} and {other} are English phrases or empty.
    PRICE_MISMATCH_DETAIL = (
        "Your file gives a price of {given}{when}, against {found} for {ticker}. It may be "
        "another security{other}, or have split since.",
        "WRONG_PRICE",
    )
