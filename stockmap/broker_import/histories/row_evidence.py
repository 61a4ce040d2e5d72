"""What a row's own numbers show: whether it is a trade, and in which direction shares move."""

from enum import IntEnum

import numpy as np
import pandas as pd

from stockmap.broker_import.column_evidence import estimate_rounding
from stockmap.tabular.numbers import BoolArray, FloatArray

# Cash per share below this fraction of the security's highest price may be a dividend or a fee.
_MAX_PAYMENT_FRACTION = 0.12
_NEAR_PRICE_RATIOS = (0.5, 2)  # between neighbouring trades
_PRICE_WINDOW_ROW_COUNT = 50
_MAX_UNLISTED_FEE_FRACTION = 0.05


class RowKind(IntEnum):
    """What a row's numbers alone show."""

    TRADE = 0  # cash for shares, at about the security's other prices
    PAYMENT = 1  # far less cash per share than that
    MOVE = 2  # a quantity that is not traded
    RATIO = 3  # no quantity, but a ratio in the text


def add_kinds(frame: pd.DataFrame) -> None:
    """Add these columns to `frame`, whose rows are sorted by position.

    - `kind`: a `RowKind`.
    - `unit`: the price, or else the cash per share on the scale of the position's prices.
    - `price_fraction`: `unit` over the highest one among the position's nearby rows.
    - `is_quote`: whether `unit` is a market price.
    - `is_isolated`: whether all of the position's rows have this row's keyword.
    - `lacks_price`: whether the row has no price although others in its table have one.
    """
    sizes, cash, prices = abs(frame["quantity"]), abs(frame["cash"]), frame["price"]
    is_paid, positions, keywords = cash > 0, frame["position"], frame["keyword"]
    scales = (prices * sizes / cash).where(is_paid).groupby(positions).transform("median")
    units = prices.fillna((cash / sizes * scales.fillna(1)).where(is_paid))
    has_prices = prices.notna().groupby(frame["table"]).transform("any")
    has_amounts = (is_paid & prices.notna()).groupby(frame["table"]).transform("any")
    # A trade has whichever of a price and an amount the table gives.
    is_priced = prices.notna() & (is_paid | ~has_amounts)
    is_priced |= is_paid & (~has_prices | frame["is_trade"] | frame["is_reinvested"])
    # Cash that buys shares at about the price of the position's trades is reinvested income.
    quotes = prices.where(is_priced & frame["is_trade"]).groupby(positions)
    is_spent = frame["cash"].lt(0) & frame["quantity"].gt(0) & ~frame["is_transfer"]
    nearest = quotes.ffill().fillna(quotes.bfill())
    is_priced |= is_spent & (units / nearest).between(*_NEAR_PRICE_RATIOS)
    if not is_paid.any():
        is_priced |= ~(has_prices | frame["is_transfer"] | frame["is_split"])
    windows = [positions, positions.groupby(positions).cumcount() // _PRICE_WINDOW_ROW_COUNT]
    fractions = units / units.groupby(windows).transform("max")
    is_comparable = keywords.where(is_priced).groupby(windows).transform("nunique") > is_priced
    # A word that pays out the highest price is a purchase, whose other rows may follow a split.
    is_highest_debit = is_comparable & fractions.eq(1) & frame["cash"].lt(0)
    is_purchase_word = is_highest_debit.groupby(keywords).transform("any")
    # Its prices show the scale of the rows around them, on either side of the split.
    purchases = units.where(is_purchase_word & is_priced & frame["cash"].lt(0)).groupby(positions)
    is_near = (units / purchases.ffill()).between(*_NEAR_PRICE_RATIOS)
    is_near |= (units / purchases.bfill()).between(*_NEAR_PRICE_RATIOS)
    is_small = (fractions < _MAX_PAYMENT_FRACTION) & (is_purchase_word | ~is_near)
    is_payment_word = is_small.where(is_comparable).groupby(keywords).transform("mean") > 0.5
    is_payment_word &= ~is_purchase_word
    is_payment_word |= frame["is_payment"] & frame["direction"].eq(0) & ~frame["is_reinvested"]
    has_trades = (is_priced & ~is_payment_word).groupby(positions).transform("any")
    is_payment = (is_small | (is_payment_word & ~has_trades)) & (is_paid | is_priced | prices.eq(1))
    # A reinvested dividend has a word of each kind, but it pays cash out.
    is_purchase = frame["direction"].gt(0) & frame["cash"].lt(0) & ~frame["is_cost"]
    is_payment &= ~(frame["is_trade"] & (is_purchase | ~frame["is_payment"]) & prices.notna())
    frame["kind"] = np.select(
        [~(sizes > 0), frame["is_split"] | _find_exchanges(frame), is_payment, is_priced],
        [RowKind.RATIO, RowKind.MOVE, RowKind.PAYMENT, RowKind.TRADE],
        RowKind.MOVE,
    )
    # An option that was traded and then moves without a word or a price has expired.
    is_unexplained = frame["kind"].eq(RowKind.MOVE) & ~(frame["is_transfer"] | frame["is_split"])
    is_unexplained &= frame["direction"].eq(0) & is_priced.groupby(positions).cummax()
    frame["is_expiry"] |= frame["is_option"] & is_unexplained
    frame["unit"], frame["price_fraction"] = units, fractions
    frame["is_quote"] = is_priced & ~(is_payment & is_payment_word) & ~frame["is_split"]
    frame["is_isolated"] = keywords.groupby(positions).transform("nunique").eq(1)
    frame["lacks_price"] = has_prices & prices.isna()


def _find_exchanges(frame: pd.DataFrame) -> pd.Series[bool]:
    """Return a mask of the rows that replace shares with others of the same value, on one day.

    Unlike a trade's cash, such a value has the sign of the quantity.
    """
    values = frame["cash"].where((frame["cash"] * frame["quantity"] > 0) & ~frame["is_trade"])
    days = values.groupby([frame["keyword"], frame["day"]])
    is_pair = days.transform("count").eq(2) & (abs(days.transform("sum") / values) < 1e-4)
    is_usual = is_pair.groupby(frame["keyword"]).transform("mean").ge(0.5)
    return pd.Series(is_pair & is_usual & (frame["keyword"].nunique() > 1))


def add_directions(frame: pd.DataFrame) -> None:
    """Add `by_sign`, `by_cash` and `by_fee`: 1 if that shows shares in, -1 if out, or else 0.

    Also add `has_old_leg`: whether a split or a merger removes the old shares on the row's day.
    """
    quantities, cash = (frame[name].fillna(0).to_numpy() for name in ("quantity", "cash"))
    trades = frame["kind"].eq(RowKind.TRADE) & ~(frame["is_income"] | frame["is_reversal"])
    if {1, -1} <= set(frame["direction"][trades & frame["is_trade"]]):
        trades &= frame["is_trade"] | ~frame["is_transfer"]
    is_trade = trades.to_numpy()
    by_word = (frame["direction"] * (trades & ~frame["is_cost"])).to_numpy()
    by_fee, by_listed_fee = _find_fee_directions(frame, by_word, is_trade)
    changes = frame["cash_change"].fillna(0).to_numpy()
    by_balance = -np.sign(changes) * np.isclose(abs(changes), abs(cash), rtol=0.03)
    by_balance *= _orient_signs(by_balance * is_trade, by_word) or 1
    by_sign = np.sign(quantities)
    if not (quantities < 0).any():
        by_sign[frame["is_debit"]] = -1
    is_signed = (by_sign[is_trade & (frame["is_trade"] | ~frame["is_transfer"])] < 0).any()

    reference = _coalesce_signs(by_word, by_balance, by_listed_fee, by_sign * is_signed)
    by_cash = -np.sign(cash) * (cash[is_trade | frame["is_reinvested"]] < 0).any()
    by_cash *= _orient_signs(by_cash * is_trade, reference)
    by_cash = _coalesce_signs(by_cash, by_balance, by_listed_fee)
    reference = _coalesce_signs(by_word, by_cash) * is_trade
    if is_signed and (orientation := _orient_signs(by_sign * is_trade, reference)):
        by_sign *= orientation
    else:
        # A positive quantity means nothing, unless there are negative ones and no trade that may
        # be an unsigned sale.
        may_be_sale = is_trade & (reference <= 0) & (by_sign > 0)
        has_signed_moves = (by_sign < 0).any() and not may_be_sale.any()
        is_signed_word = frame["quantity"].lt(0).groupby(frame["keyword"]).transform("any")
        is_signed_word &= frame["direction"].eq(0)
        by_sign *= (by_sign < 0) | (~is_trade & (is_signed_word.to_numpy() | has_signed_moves))
    frame["by_sign"], frame["by_cash"], frame["by_fee"] = by_sign, by_cash, by_fee
    is_old_leg = frame["is_split"] & (frame["by_sign"].lt(0) | frame["direction"].lt(0))
    frame["has_old_leg"] = is_old_leg.groupby([frame["position"], frame["day"]]).transform("any")
    is_merged = frame["is_merger"] & frame["by_sign"].lt(0)
    frame["has_old_leg"] |= frame["is_merger"] & is_merged.groupby(frame["day"]).transform("any")


def _find_fee_directions(
    frame: pd.DataFrame, by_word: FloatArray, is_trade: BoolArray
) -> tuple[FloatArray, FloatArray]:
    """Return the directions that fees show, and the subset that a fee column confirms.

    A purchase costs more than quantity times price, and a sale brings in less.
    """
    cash, gross, prices, fees = frame[["cash", "gross", "price", "fee"]].to_numpy().T
    excess = np.nan_to_num(abs(cash) - gross)
    rounding = 0.011 + gross / prices * estimate_rounding(prices) / 2
    is_listed = abs(abs(excess) - fees) < np.minimum(rounding, fees / 2)
    is_fee = (abs(excess) > rounding) & (abs(excess) < _MAX_UNLISTED_FEE_FRACTION * gross)
    signs = np.sign(excess) * (is_listed | is_fee)
    signs *= np.sum(signs * by_word < 0) <= 0.1 * np.count_nonzero(by_word)
    listed_signs = signs * is_listed * is_trade
    return signs, listed_signs * ({1, -1} <= set(listed_signs))


def _coalesce_signs(*candidates: FloatArray) -> FloatArray:
    """Return, for each row, the first of `candidates` that is not zero."""
    return np.select([signs != 0 for signs in candidates], candidates, 0.0)


def _orient_signs(signs: FloatArray, reference: FloatArray) -> int:
    """Return 1 if `signs` are the trades' directions, -1 if their opposites, and 0 if neither.

    They are taken at face value unless `reference` contradicts them. Only a `reference` with both
    purchases and sales can show that they are the opposites.
    """
    agreements = [
        np.sign(signs[reference == direction].sum()) * direction
        for direction in (1, -1)
        if signs[reference == direction].any()
    ]
    return int(sum(agreements) / 2) if len(agreements) == 2 else int(-1 not in agreements)
