"""Messages about benchmarks, backtests and stress tests."""

from stockmap.model.messages.message import MessageCode


class BacktestCode(MessageCode):
    """Each member is a message code with its English template."""

    # Benchmarks
    INDEX_BENCHMARK = "{index:term} ({ticker})"
    UNIVERSE_AVERAGE = "the list's average", "LIST_AVERAGE"
    SECTOR_AVERAGE = "the list's {sector:term} stocks"
    INDEX_WITHOUT_DIVIDENDS = "{ticker} is an index, without dividends."
    BENCHMARK_BACKFILLED = "Before {day:yMMM}, the list's average is the proxy for {index:term}."

    # Backtest and stress test
    REVERSE_SPLITS_EXCLUDED = "Price jumps that look like reverse splits are excluded: {events}."
    POSSIBLE_SPLITS_INCLUDED = "Price drops that may be splits count as losses: {events}."
    PRICE_EVENT = "{name} on {day}"
    PROXIES_USED = "Proxies for missing price history: {proxies:list:6}."
    STOCK_PROXY = "{proxy} for {name} until {day:yMMM}"
    AVERAGE_PROXY = "the list's average for {name} until {day:yMMM}"
    HELD_AT_LAST_PRICE = "Held at its last price once it stops trading: {names}."
    EXCLUDED_FROM_BACKTEST = "Left out, with no prices or no position size: {tickers}."
    MIXED_CURRENCIES = "Each portfolio is counted in its own currency."
    HINDSIGHT_BIAS = (
        "Anything chosen today flatters the past: the plan was fitted to these very prices, and "
        "the list may hold only what survived."
    )
    CRISIS = "{name:term}"
    EXTENDED_CRISIS = "{name:term}, and the slide before"
    SELL_OFF = "Sell-off to {month:yMMMM}"
    STRESS_TEST_EXPLANATION = (
        "The falls are those of {benchmark}. Each loss is for today's mix, bought at the peak and "
        "held to the low. Held for years, as in the last row, a mix drifts towards its winners."
    )
    DRAWDOWN_HEADER = "{name}\n{peak:yMMM} to {trough:yMMM}"
    MAX_DRAWDOWN_HEADER = "Maximum drawdown\nheld since {start:yMMM}"
    PORTFOLIO_HEADER = "{name}\non {value}"
