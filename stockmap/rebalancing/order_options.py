"""The orders that the optimizer may choose from, with their allowed sizes and their tax lots."""

from typing import NamedTuple

import numpy as np

from stockmap.rebalancing.problem import WEIGHT_TOLERANCE
from stockmap.rebalancing.trade_limits import TradeLimits
from stockmap.stats.arrays import FloatArray, IndexArray

_SMALLEST_SIZE = 100 * WEIGHT_TOLERANCE
_MIN_REMAINDER = 0.5  # fraction of the minimum order
_LOT_COUNT_TOLERANCE = 1e-7  # makes 2.9999999999 lots round down to 3


class OrderOptions(NamedTuple):
    """Possible sales and then purchases. Arrays have shape `(n_orders,)`.

    Attributes:
        stocks: The index in the tradable universe.
        accounts: The index in `TradeLimits.accounts`.
        holdings: The index in `TradeLimits.holdings`, or -1 if the account lacks the stock.
        signs: -1 for a sale and 1 for a purchase.
        min_sizes: The smallest nonzero size.
        steps: The increment above that size.
        max_partial_sizes: The largest size that does not sell a whole holding, or 0 for none.
        max_sizes: The largest size, which for a whole holding need not be a multiple of the step.
    """

    stocks: IndexArray
    accounts: IndexArray
    holdings: IndexArray
    signs: FloatArray
    min_sizes: FloatArray
    steps: FloatArray
    max_partial_sizes: FloatArray
    max_sizes: FloatArray


class Segments(NamedTuple):
    """The parts of the orders that differ in tax. Arrays have shape `(n_segments,)`.

    Attributes:
        orders: The order, in ascending sequence.
        starts: The size of the order at which the segment begins.
        sizes: The length of the segment.
        transaction_rates: The tax that is paid at the trade, per unit of size.
        gain_rates: The tax on the gain, which is negative for a usable loss.
        netted_rates: That tax if the gain is netted at the long-term rate.
    """

    orders: IndexArray
    starts: FloatArray
    sizes: FloatArray
    transaction_rates: FloatArray
    gain_rates: FloatArray
    netted_rates: FloatArray


def list_order_options(limits: TradeLimits, stocks: IndexArray) -> OrderOptions:
    """List all sales, and purchases of `stocks`."""
    holdings, fixed_changes = limits.holdings, limits.fixed_changes
    holding_table = np.full((len(limits.weights), len(limits.accounts.names)), -1)
    holding_table[holdings.stocks, holdings.accounts] = np.arange(len(holdings.stocks))
    may_buy = (holding_table[stocks] >= 0) | ~limits.accounts.is_restricted
    may_buy[:, 0] |= (fixed_changes[stocks] > 0) & ~may_buy.any(axis=1)
    sold = np.flatnonzero((limits.is_sellable | (fixed_changes < 0))[holdings.stocks])
    has_money = limits.accounts.cash > 0
    has_money[holdings.accounts[sold]] |= limits.max_sales > 0
    bought, buying_accounts = np.nonzero(may_buy & has_money)

    stocks = np.concatenate([holdings.stocks[sold], stocks[bought]])
    accounts = np.concatenate([holdings.accounts[sold], buying_accounts])
    is_sale = np.arange(len(stocks)) < len(sold)
    held_sizes = np.pad(holdings.weights[sold], (0, len(bought)))
    max_purchases = limits.max_capped_purchases
    caps = np.where(is_sale, np.minimum(held_sizes, limits.max_sales), max_purchases[stocks])
    minimums, steps = limits.lot_minimums[stocks], limits.lot_steps[stocks]
    min_orders = np.full(len(stocks), limits.min_order)

    # The user's own orders need not be board lots, but are divided among accounts in whole units.
    fixed_sizes = np.where(is_sale, -1, 1) * fixed_changes[stocks]
    for order in np.flatnonzero(fixed_sizes > 0):
        size, share = fixed_sizes[order], limits.share_weights[stocks[order]]
        units = (steps[order], share) if steps[order] else ()
        steps[order] = minimums[order] = next((u for u in units if _is_multiple(size, u)), 0)
        caps[order] = min(size, held_sizes[order]) if is_sale[order] else size
        min_orders[order] = 0

    min_sizes = minimums - _round_down(np.minimum(minimums - min_orders, 0), steps)
    min_sizes = np.maximum(min_sizes, _SMALLEST_SIZE * (steps == 0))
    is_whole = is_sale & (held_sizes <= caps + WEIGHT_TOLERANCE)
    has_default_minimum = limits.constraints.min_order_value is None
    # By default, no sale leaves a remainder too small to matter, and a holding that is below the
    # minimum order may be sold in full.
    remainders = _MIN_REMAINDER * min_orders * is_sale * has_default_minimum
    partial_caps = np.where(is_sale, np.minimum(caps, held_sizes - remainders), caps)
    partial_sizes = minimums + _round_down(partial_caps - minimums, steps)
    partial_sizes[partial_sizes < min_sizes - WEIGHT_TOLERANCE] = 0
    # A fixed sale of all of a stock has only one size in each account.
    stock_totals = np.bincount(stocks, held_sizes)[stocks]
    partial_sizes[is_whole & (fixed_sizes >= stock_totals - WEIGHT_TOLERANCE)] = 0
    is_whole &= has_default_minimum | (held_sizes >= min_orders - WEIGHT_TOLERANCE)
    max_sizes = np.where(is_whole, held_sizes, partial_sizes)
    min_sizes = np.where(partial_sizes > 0, min_sizes, max_sizes)
    is_possible = max_sizes > 0
    columns: tuple[np.ndarray, ...] = (
        stocks,
        accounts,
        holding_table[stocks, accounts],
        np.where(is_sale, -1.0, 1.0),
        np.minimum(min_sizes, max_sizes),
        steps,
        np.minimum(partial_sizes, max_sizes),
        max_sizes,
    )
    return OrderOptions(*(column[is_possible] for column in columns))


def split_into_segments(limits: TradeLimits, options: OrderOptions, uses_lots: bool) -> Segments:
    """Return a segment for each order or, if `uses_lots`, for each taxable lot that it may sell."""
    lots, profile = limits.tax_model.lots, limits.tax_model.profile
    sales = np.flatnonzero(options.signs < 0)
    positions = [limits.holdings.positions[index] for index in options.holdings[sales].tolist()]
    indices = np.array(
        [lots.index_by_holding[valued.position.account, valued.ticker] for valued in positions],
        np.intp,
    )
    transaction_rates = limits.purchase_tax_rates[options.stocks]
    transaction_rates[sales] = lots.sale_tax_rates[indices]
    has_lots = np.zeros(len(options.stocks), bool)
    has_lots[sales] = uses_lots & ~limits.accounts.is_sheltered[options.accounts[sales]]
    counts, first_lots = np.ones(len(has_lots), np.intp), np.zeros(len(has_lots), np.intp)
    counts[sales] = np.where(has_lots[sales], np.diff(lots.offsets)[indices], 1)
    first_lots[sales] = lots.offsets[indices]

    orders = np.repeat(np.arange(len(counts)), counts)
    first_segments = (counts.cumsum() - counts)[orders]
    is_lot = has_lots[orders]
    lot_rows = (first_lots[orders] + np.arange(len(orders)) - first_segments)[is_lot]
    sizes = options.max_sizes[orders]
    sizes[is_lot] = (
        lots.fractions[lot_rows] * limits.holdings.weights[options.holdings[orders[is_lot]]]
    )
    starts = sizes.cumsum() - sizes
    starts -= starts[first_segments]
    gain_rates = np.zeros(len(orders))
    gain_rates[is_lot] = lots.tax_rates[lot_rows] - transaction_rates[orders[is_lot]]

    # A short-term loss that offsets a long-term gain saves only the long-term rate.
    netted_rates = gain_rates.copy()
    if profile and profile.short_rate > profile.long_rate:
        gains = lots.gains[lot_rows] / limits.budget.value_after / sizes[is_lot]
        long_rates = np.nan_to_num(profile.long_rate * gains, nan=profile.long_rate)
        is_short = np.abs(long_rates) < np.abs(gain_rates[is_lot])
        netted_rates[is_lot] = np.where(is_short, long_rates, gain_rates[is_lot])
    is_reachable = starts < options.max_sizes[orders]
    columns: tuple[np.ndarray, ...] = (
        orders,
        starts,
        sizes,
        transaction_rates[orders],
        gain_rates,
        netted_rates,
    )
    return Segments(*(column[is_reachable] for column in columns))


def _is_multiple(size: float, unit: float) -> bool:
    return abs(size / unit - round(size / unit)) < _LOT_COUNT_TOLERANCE


def _round_down(sizes: FloatArray, steps: FloatArray) -> FloatArray:
    lot_counts = np.floor(sizes / np.where(steps > 0, steps, 1) + _LOT_COUNT_TOLERANCE)
    return np.where(steps > 0, lot_counts * steps, sizes)
