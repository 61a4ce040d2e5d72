"""Board lots: the share counts in which exchanges accept orders. docs/tax.md has the sources."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stockmap.model.security_type import FUND_TYPES, classify_security
from stockmap.model.universe import Universe
from stockmap.utils.errors import BoardLotError
from stockmap.utils.memo import memoize
from stockmap.utils.translation import tr

_VARIES = math.nan
# The lot of a stock and of a fund, by Yahoo's suffix. Other exchanges accept single shares.
_LOTS_BY_SUFFIX = {
    "T": (100, _VARIES),
    "SS": (100, 100),
    "SZ": (100, 100),
    "HK": (_VARIES, _VARIES),
    "SI": (100, 1),
    "KL": (100, 100),
    "JK": (100, 100),
    "BK": (100, 100),
    "VN": (100, 100),
    "PS": (_VARIES, _VARIES),
}
_STAR_MARKET_PREFIX = "688"
_STAR_MARKET_LOT = 200, 1
_MUTUAL_FUND_PREFIX = "0P"  # Yahoo's symbols for funds that trade on no exchange
_FUND_NAME_PATTERN = re.compile(
    r"\bREIT\b|Investment Corp|投資法人|上場投信|ＥＴＦ|ETF", re.IGNORECASE
)


class BoardLots(NamedTuple):
    """An order is `minimum + k * step` shares, or a whole holding. Both are NaN if unknown."""

    minimums: NDArray[np.float64]
    steps: NDArray[np.float64]


def get_board_lots(universe: Universe, tickers: Sequence[str]) -> BoardLots:
    """Return the board lots of `tickers`, from the listing or else from their exchanges."""
    lots = _find_board_lots(universe)
    minimums, steps = np.reshape([lots.get(ticker, (1, 1)) for ticker in tickers], (-1, 2)).T
    return BoardLots(minimums.astype(float), steps.astype(float))


def require_board_lots(universe: Universe, tickers: Sequence[str]) -> None:
    """Raise `BoardLotError` if the board lot of any of `tickers` is unknown."""
    minimums = get_board_lots(universe, tickers).minimums
    if unknown := tuple(t for t, lot in zip(tickers, minimums, strict=True) if math.isnan(lot)):
        raise BoardLotError(
            tr(
                "The board lot of {tickers} is not known, and lots vary on that exchange. "
                "Give it in a listing's lot column or with Edit Details, or set one lot size "
                "for all orders.",
                tickers=unknown,
            ),
            unknown,
        )


@memoize
def _find_board_lots(universe: Universe) -> dict[str, tuple[float, float]]:
    """Return the minimum and the step of each ticker that may not trade in single shares."""
    lots = {}
    for (ticker, instrument), listed_lot in zip(
        universe.instruments.items(), universe.listing["lot"].tolist(), strict=True
    ):
        suffix = instrument.exchange.suffix
        if suffix in _LOTS_BY_SUFFIX and not ticker.startswith(_MUTUAL_FUND_PREFIX):
            lots[ticker] = _get_exchange_lot(universe, ticker, suffix)
        # A listing gives one number. If that is the exchange's minimum, its step still applies.
        if listed_lot > 0 and listed_lot != lots.get(ticker, (1, 1))[0]:
            lots[ticker] = listed_lot, listed_lot
    return lots


def _get_exchange_lot(universe: Universe, ticker: str, suffix: str) -> tuple[float, float]:
    if suffix == "SS" and ticker.startswith(_STAR_MARKET_PREFIX):
        return _STAR_MARKET_LOT
    stock_lot, fund_lot = _LOTS_BY_SUFFIX[suffix]
    description = universe.get_description(ticker)
    is_fund = classify_security(ticker, *description) in FUND_TYPES or (
        suffix == "T" and _FUND_NAME_PATTERN.search(description.name)  # its REITs' lots vary too
    )
    lot = fund_lot if is_fund else stock_lot
    return lot, lot
