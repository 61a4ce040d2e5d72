"""Measure how well a choice of transaction types agrees with a history's own arithmetic.

Costs approximate negative log-likelihoods, so that different kinds of evidence can be added.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from stockmap.broker_import.column_evidence import compute_differences, estimate_rounding
from stockmap.broker_import.histories.row_evidence import RowKind
from stockmap.broker_import.histories.transaction_type import TransactionType
from stockmap.tabular.grid import IndexArray
from stockmap.tabular.numbers import BoolArray, FloatArray

_EVIDENCE = 3  # of one coincidence, such as a position that closes at exactly zero
_BALANCE_MISMATCH_COST = 9
_MAX_PRICE_JUMP_COST = 12
_UNLISTED_RATIO_COST = 9
_TYPICAL_DAILY_MOVE = 0.012  # the median size of a log return, which a file's own prices refine
COMMON_SPLIT_RATIOS = (1.5, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50, 100)
# The cost of each split ratio above 1. Later entries replace earlier ones.
_COST_BY_RATIO = (
    {new / old: 6 for old in range(1, 21) for new in range(old + 1, 22)}
    | {1 + percent / 100: 6 for percent in range(1, 25)}
    | dict.fromkeys((21 / 20, 11 / 10, 6 / 5, 5 / 4, 4 / 3, 5 / 3, 5 / 2, 35, 60, 80, 200), 2)
    | dict.fromkeys(COMMON_SPLIT_RATIOS, 0)
)
_LOG_RATIOS = np.log(list(_COST_BY_RATIO))
_RATIO_COSTS = np.array(list(_COST_BY_RATIO.values()))
_MAX_SCORED_EVENT_COUNT = 2_000


class LedgerFit(NamedTuple):
    """The ledger that a choice of types implies. Arrays have one element per row, unless noted."""

    cost: float
    final_shares: FloatArray  # one element per position
    change: FloatArray  # in the shares held
    held: FloatArray  # after the row, including `opening_shares`
    opening_shares: FloatArray  # held before the position's first row
    stated_ratio: FloatArray  # the ratio that the row states, if it is read as a split ratio
    is_split: BoolArray
    may_be_split: BoolArray  # whether a split fits the row about as well as a transfer does
    is_closing: BoolArray  # whether the row is a sale of all the shares held
    is_mismatch: BoolArray  # whether the row contradicts the running share balance


class LedgerModel:
    """Rows sorted by position and time, and their partition into classes that share a type."""

    def __init__(self, frame: pd.DataFrame, class_rows: Sequence[IndexArray]) -> None:
        self.row_count = len(frame)
        self._class_rows = class_rows
        self._positions = positions = pd.factorize(frame["position"])[0]
        self._starts = np.flatnonzero(np.diff(positions, prepend=-1))
        self._days = frame["day"].to_numpy()
        self._is_day_end = (np.diff(positions, append=-1) | np.diff(self._days, append=0)) != 0
        self._day_ids = np.cumsum(self._is_day_end) - self._is_day_end
        self._sizes = sizes = np.nan_to_num(abs(frame["quantity"].to_numpy()))
        self._kinds = kinds = frame["kind"].to_numpy()
        self._is_paid = (abs(frame["cash"]) > 0).to_numpy() | (kinds == RowKind.PAYMENT)
        # An order may state its amount although it was not executed.
        self._is_paid &= ~(frame["has_status"] & frame["is_trade"]).to_numpy()
        is_income = frame["is_income"] & frame["direction"].eq(0)
        may_repeat_shares = is_income | frame["is_distribution"] | frame["moves_nothing"]
        self._may_repeat_shares = may_repeat_shares.to_numpy()
        self._is_split_word = frame["is_split"].to_numpy()
        self._is_transfer_word = frame["is_transfer"].to_numpy()
        self._is_expiry = (frame["is_expiry"] & frame["is_option"]).to_numpy()
        unit = estimate_rounding(sizes)
        self._tolerance = 2 * unit if 1e-6 < unit < 0.01 else 1e-6
        # Some brokers write 0 as the balance of each row that moves no shares.
        balances = frame["share_balance"].to_numpy()
        self._balances = np.where((balances == 0) & (kinds == RowKind.PAYMENT), np.nan, balances)
        self._has_balances = bool(np.isfinite(self._balances).any())
        self._balance_tolerance = min(1.5 * estimate_rounding(self._balances), 0.02)
        self._add_events(frame)
        by_sign, by_cash = frame["by_sign"].to_numpy(), frame["by_cash"].to_numpy()
        by_cash = by_cash * (kinds != RowKind.MOVE)
        signed = sizes * np.where(by_sign < 0, -1, 1)
        # A row reverses its word if its quantity has the opposite sign and its cash agrees.
        inbound = np.where((by_sign < 0) & (by_cash <= 0), -sizes, sizes)
        outbound = np.where((by_sign > 0) & (by_cash > 0), sizes, -sizes)
        self._changes_by_type = {
            TransactionType.BUY: inbound,
            TransactionType.TRANSFER_IN: inbound,
            TransactionType.SELL: outbound,
            TransactionType.TRANSFER_OUT: outbound,
            TransactionType.SIGNED_TRADE: signed,
            TransactionType.SIGNED_TRANSFER: signed,
            TransactionType.BY_CASH_FLOW: sizes * frame["by_cash"].to_numpy(),
            TransactionType.BY_BALANCE: self._compute_balance_changes(
                np.sign(2 * (by_sign + by_cash) + frame["direction"].to_numpy())
            ),
        }

    def _compute_balance_changes(self, directions: FloatArray) -> FloatArray:
        """Return the changes that the balances show. `directions` orient the opening rows."""
        sizes, balances = self._sizes, self._balances
        steps = compute_differences(balances, self._positions)
        # A first row's balance shows its direction only if it is less than the quantity.
        signs = np.where(directions == 0, np.where(balances < sizes, -1, 1), directions)
        signs *= ~((signs > 0) & (balances == 0))  # a purchase that was not executed
        signs = np.where(np.isnan(steps), signs, np.sign(steps))
        # The quantity is exact, whereas the balances may be rounded.
        is_quantity = np.isnan(steps) | (abs(abs(steps) - sizes) <= self._balance_tolerance)
        return np.asarray(np.where(is_quantity, signs * sizes, steps * (balances == sizes)))

    def _add_events(self, frame: pd.DataFrame) -> None:
        """Group the possible splits by position and day, and find the prices around them."""
        rows = np.flatnonzero(self._kinds >= RowKind.MOVE)
        _, first_indices, self._event_ids = np.unique(self._day_ids[rows], True, True)
        self._event_rows, self._event_starts = rows, rows[first_indices]
        is_trade = frame["is_quote"].to_numpy()
        quotes = frame[["unit", "day"]].where(np.c_[is_trade, is_trade]).groupby(self._positions)
        before, after = (part.iloc[rows] for part in (quotes.ffill(), quotes.bfill()))
        # The price on a split's own row is usually the new one, even if it is called a transfer.
        own = frame[["price", "day"]].iloc[rows].set_axis(["unit", "day"], axis=1)
        is_alone = np.bincount(self._event_ids)[self._event_ids] == 1
        after = after.mask(own["unit"].notna() & (is_alone | after["unit"].isna()), own, axis=0)
        jumps = np.log(before["unit"] / after["unit"]).to_numpy()
        self._jumps = jumps[first_indices]
        self._gap_ids = np.cumsum(is_trade)[self._event_starts]  # equal between two prices
        units = 10.0 ** np.arange(-8, 4)
        multiples = self._sizes[self._event_starts, None] / units
        self._event_units = (units * (abs(multiples - np.rint(multiples)) < 1e-6)).max(
            axis=1, initial=1e-8
        )
        day_counts = (after["day"] - before["day"]).to_numpy()[first_indices]
        steps = quotes.ffill().groupby(self._positions).diff()[is_trade]
        moves = abs(np.log1p(steps["unit"] / (frame["unit"] - steps["unit"]))) / np.sqrt(
            steps["day"]
        )
        moves = np.append(moves[np.isfinite(moves)], [_TYPICAL_DAILY_MOVE] * 5)
        self._deviations = 0.04 + 1.5 * np.median(moves) * np.sqrt(abs(day_counts))
        stated = frame["ratio"].to_numpy()[rows]
        self._is_reverse = frame["is_reverse_split"].to_numpy()[rows]
        logs = np.log(abs(np.where(np.isnan(stated), self._sizes[rows], stated)))
        # "1:10" is a forward split in some countries and a reverse one in others.
        signs = np.select(
            [self._is_reverse, ~(stated < 0), abs(jumps) > abs(logs) / 2, logs > 0],
            [-1, np.sign(logs), np.sign(jumps), 1],
            np.nan,
        )
        self._ratios = np.full(self.row_count, np.nan)
        self._ratios[rows] = np.exp(abs(logs) * signs)
        self._stated_logs = np.where(np.isnan(stated), np.nan, abs(logs))[first_indices]
        self._is_reverse = self._is_reverse[first_indices]

    def fit_types(self, types: Sequence[TransactionType]) -> LedgerFit:
        """Return the ledger in which each class has its element of `types`."""
        changes = np.zeros(self.row_count)
        is_total, is_ratio = np.zeros((2, self.row_count), bool)
        for rows, transaction_type in zip(self._class_rows, types, strict=True):
            if transaction_type in self._changes_by_type:
                changes[rows] = self._changes_by_type[transaction_type][rows]
            is_total[rows] = transaction_type is TransactionType.SPLIT_TOTAL
            is_ratio[rows] = transaction_type is TransactionType.SPLIT_RATIO
        ratios = np.where(is_ratio, self._ratios, np.nan)
        held = self._accumulate(changes)
        if (is_restated := is_total | (ratios > 0)).any():
            self._restate_changes(changes, held, np.flatnonzero(is_restated), ratios)
            held = self._accumulate(changes)
        cost, opening_shares, is_mismatch = self._compare_balances(changes, held)
        held += opening_shares
        before = held - changes
        is_traded = self._kinds <= RowKind.PAYMENT
        is_closing = is_traded & (changes < 0) & (abs(held) <= self._tolerance)
        # Two equal round lots are a weak coincidence.
        is_second = np.roll(abs(before) <= self._tolerance, 1)
        cost -= _EVIDENCE * (is_closing.sum() - (is_closing & is_second).sum() / 2)
        if not self._has_balances:
            is_oversold = (held < -self._tolerance) & self._is_day_end
            # Once one position is oversold, earlier trades are missing and more are no surprise.
            cost += _EVIDENCE * np.sqrt(
                np.add.reduceat(is_oversold, self._starts, dtype=bool).sum()
            )
        is_ignored = (changes == 0) & ~is_restated
        # A first row's quantity is no repetition of the opening shares that its balance implies.
        is_ignored[self._starts] &= opening_shares[self._starts] == 0
        cost += self._score_payments(before, is_ignored)
        split_cost, is_split, may_be_split = self._score_splits(
            changes, before, is_restated & ~self._is_expiry
        )
        final_shares = held[self._starts - 1]
        return LedgerFit(
            cost + split_cost,
            final_shares,
            changes,
            held,
            opening_shares,
            ratios,
            is_split,
            may_be_split,
            is_closing,
            is_mismatch,
        )

    def _accumulate(self, changes: FloatArray) -> FloatArray:
        sums = np.cumsum(changes)
        return np.asarray(sums - (sums - changes)[self._starts][self._positions])

    def _restate_changes(
        self, changes: FloatArray, held: FloatArray, rows: IndexArray, ratios: FloatArray
    ) -> None:
        """Set the changes of `rows`, which give the new total or the ratio instead."""
        totals = self._sizes[rows] * ~self._is_expiry[rows]
        offsets = dict.fromkeys(self._positions[rows].tolist(), 0.0)
        columns = (rows, self._positions[rows], held[rows], totals, ratios[rows])
        for row, position, shares, total, ratio in zip(
            *(item.tolist() for item in columns), strict=True
        ):
            shares += offsets[position]
            changes[row] = change = (
                shares * ratio if 0 < ratio < 1e4 and abs(shares) < 1e15 else total
            ) - shares
            offsets[position] += change

    def _compare_balances(
        self, changes: FloatArray, held: FloatArray
    ) -> tuple[float, FloatArray, BoolArray]:
        """Return the cost, the opening shares and the mismatches that the stated balances give."""
        is_mismatch = np.zeros(self.row_count, bool)
        openings = np.zeros(len(self._starts))
        if not self._has_balances:
            return 0, openings[self._positions], is_mismatch
        is_placeholder = (self._balances == 0) & (changes == 0)
        rows = np.flatnonzero(np.isfinite(self._balances) & ~is_placeholder)
        residuals = self._balances[rows] - held[rows]
        is_first = np.diff(self._positions[rows], prepend=-1) != 0
        is_jump = (
            abs(np.where(is_first, residuals, np.diff(residuals, prepend=0)))
            > self._balance_tolerance
        )
        openings[self._positions[rows[is_first]]] = (residuals * is_jump)[is_first]
        is_mismatch[rows] = is_jump & ~is_first
        mismatch_count = is_mismatch.sum()
        # The rows of one day may be in any order, so one of them must give the closing balance.
        closing = (held + openings[self._positions])[self._is_day_end][self._day_ids]
        is_confirmed = abs(self._balances - closing) <= self._balance_tolerance
        is_mismatch &= np.bincount(self._day_ids, is_confirmed)[self._day_ids] == 0
        is_false_zero = is_placeholder & (
            abs(held + openings[self._positions]) > self._balance_tolerance
        )
        cost = _BALANCE_MISMATCH_COST * mismatch_count + _EVIDENCE * is_false_zero.sum()
        cost += _EVIDENCE * (np.sqrt(np.count_nonzero(openings)) + np.sum(openings < 0))
        return float(cost), openings[self._positions], is_mismatch

    def _score_payments(self, before: FloatArray, is_ignored: BoolArray) -> float:
        """Reward the ignored payments that repeat the quantity held, and charge for the others."""
        rows = np.flatnonzero(is_ignored & (self._is_paid | self._may_repeat_shares))
        sizes, shares = self._sizes[rows], before[rows]
        is_repeat = abs(sizes - shares) <= np.maximum(1e-3 * sizes, self._tolerance)
        # Shares bought before the file begins show as consecutive payments on one quantity.
        is_pair = (
            (np.diff(rows) == 1) & (np.diff(sizes) == 0) & (np.diff(self._positions[rows]) == 0)
        )
        is_repeat[1:] |= is_pair & (shares[1:] == 0)
        is_paid = self._is_paid[rows]
        is_repeat |= is_paid & (sizes == 1) & (self._kinds[rows] != RowKind.TRADE)
        is_unexplained = is_paid & (shares > 0) & (sizes != 1) & ~is_repeat
        return float(_EVIDENCE * (is_unexplained.sum() - is_repeat.sum()))

    def _score_splits(
        self, changes: FloatArray, before: FloatArray, is_restated: BoolArray
    ) -> tuple[float, BoolArray, BoolArray]:
        """Return the cost of the rows that are not trades, `is_split` and `may_be_split`."""
        rows, events = self._event_rows, self._event_ids
        is_split, may_be_split = np.zeros((2, self.row_count), bool)
        if not rows.size:
            return 0, is_split, may_be_split
        old = before[self._event_starts].round(7)
        new = (old + np.bincount(events, changes[rows])).round(7)
        is_word = np.bincount(events, self._is_split_word[rows]) > 0
        has_total = np.bincount(events, is_restated[rows]) > 0
        is_stated = is_word | has_total
        # A small holding may stay the same, if the added fraction of a share is paid out in cash.
        is_valid = (old * new > 0) & (has_total | (abs(new - old) > self._tolerance))
        logs = np.log(np.divide(new, old, np.ones(len(old)), where=is_valid))
        costs = np.full(len(old), float(_UNLISTED_RATIO_COST))
        scored = np.flatnonzero(is_valid)[:_MAX_SCORED_EVENT_COUNT]
        errors = abs(abs(logs[scored, None]) - _LOG_RATIOS)
        # A fraction of a share may have been paid out in cash.
        slack = np.where(new[scored] % 1 == 0, 1 / abs(new[scored]), 0)[:, None]
        options = np.select([errors < 3e-4, errors < slack], [0, _EVIDENCE], np.inf) + _RATIO_COSTS
        costs[scored] = np.minimum(options.min(axis=1), _UNLISTED_RATIO_COST)
        # Shares that replace all those held continue their lots, if the ratio is a usual one.
        is_replaced = np.bincount(events, np.isclose(changes[rows], -old[events])) * old * new > 0
        is_replaced &= (costs < 2 * _EVIDENCE) | (old == new)
        # An odd quantity is unlikely to give a simple ratio by chance. Half may be transferred.
        is_exact = errors.min(axis=1) * abs(new[scored]) < 2 * self._event_units[scored]
        is_exact &= abs(abs(logs[scored]) - np.log(2)) > 1e-3
        digits = np.log(self._sizes[self._event_starts] / self._event_units)[scored]
        costs[scored] -= is_exact * np.clip(digits - 2.5, 0, 2 * _EVIDENCE)
        # Brokers seldom transfer a fraction of a share to a holding of whole ones.
        costs[scored] -= _EVIDENCE * (is_exact & (new[scored] % 1 > 0) & (old[scored] % 1 == 0))
        is_confirmed = abs(abs(logs) - self._stated_logs) < np.maximum(
            1 / np.maximum(abs(new), 1), 1e-3
        )
        costs = np.where(
            np.isnan(self._stated_logs),
            costs,
            np.where(is_confirmed, -_EVIDENCE, _UNLISTED_RATIO_COST),
        )
        costs += 4 * is_word * ((logs < 0) != self._is_reverse) * np.isnan(self._stated_logs)
        costs += _EVIDENCE * (self._is_transfer_word[self._event_starts] & ~is_stated)
        hidden_logs = np.zeros(len(old))  # the part of the ratio that the paid fraction may hide
        hidden_logs[scored] = np.log1p(slack[:, 0]) * (logs[scored] == 0)
        residuals = self._jumps - np.clip(self._jumps, logs, logs + hidden_logs)
        jump_costs = self._score_jumps(residuals) - self._score_jumps(self._jumps)
        costs += jump_costs
        # The ratio of a stated split is unknown if the shares were bought before the file begins.
        costs[(is_word | ~np.isnan(self._stated_logs)) & (old <= 0)] = 0
        # Without prices on both sides, the ratio alone must be more of a coincidence.
        is_event_split = is_stated | is_replaced | (is_valid & (costs < -1 - np.isnan(self._jumps)))
        # Of the events between two prices, only the likeliest explains their difference.
        best_costs = np.full(self._gap_ids.max() + 1, np.inf)
        np.minimum.at(best_costs, self._gap_ids, costs)
        is_likeliest = (costs <= best_costs[self._gap_ids]) | np.isnan(self._jumps)
        is_event_split &= is_stated | is_replaced | is_likeliest
        is_split[rows] = is_event_split[events]
        is_plausible = (costs < -1) | ((jump_costs < 0) & (costs < _EVIDENCE))
        may_be_split[rows] = (~is_event_split & is_plausible)[events]
        costs = np.where(is_stated, costs, np.minimum(costs + 1, 0) * is_valid)
        return float(costs.sum()), is_split, may_be_split

    def _score_jumps(self, jumps: FloatArray) -> FloatArray:
        """Return the cost of price changes, on a log scale, given the time between the prices."""
        deviations = np.nan_to_num(jumps / self._deviations)
        return np.asarray(np.minimum(3 * np.log1p(deviations**2 / 3), _MAX_PRICE_JUMP_COST))
