"""Choose the columns of a history's quantity, price and amount.

Scores approximate log-likelihood ratios, as those of `Product` do.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import permutations
from typing import NamedTuple

import numpy as np
import pandas as pd

from stockmap.broker_import.action_words import is_fee_heading, is_trade_word, propose_meaning
from stockmap.broker_import.column_evidence import (
    MAX_PRICE_STEP,
    ColumnProfile,
    Product,
    compute_fraction,
    compute_log_steps,
    score_continuity,
)
from stockmap.broker_import.histories.numeric_columns import PAIR_ROLES, SIZE_ROLES, NumericColumns
from stockmap.tabular.grid import IndexArray
from stockmap.tabular.numbers import FloatArray

_MIN_SCORE_MARGIN = 2
_HEADING_SCORE = 5
_PAIR_COST = 3
_MAX_UNKNOWN_COLUMN_COUNT = 12


class _Sizes(NamedTuple):
    """Candidate columns for the quantity, the price and the amount."""

    quantity: int
    price: int | None
    amount: int | None
    product: Product | None = None


class SizeSelector(NumericColumns):
    """The choice of the quantity, the price and the amount among a table's numeric columns.

    Attributes:
        is_ambiguous: Whether `select_roles` found candidates for the quantity, but none decisive.
        is_confirmed: Whether a heading or a product supports the quantity that it chose.
    """

    is_ambiguous = is_confirmed = False

    def select_roles(self, identifier: ColumnProfile | None) -> dict[str, int]:
        """Return the roles that fit best. There is no quantity if two columns fit equally well."""
        no_groups = np.zeros(len(self._columns[0].texts), np.intp)
        groups = identifier.codes if identifier else no_groups
        self._demote_share_balance(groups)
        proposed = list(map(self._find_proposed_column, SIZE_ROLES))
        candidates = {
            sizes[:3]: sizes
            for sizes in self._list_candidates(proposed)
            if self._is_allowed(sizes) and not self._has_idle_side(sizes, groups)
        }
        quantity_scores = {
            column: self._score_quantity(column, groups)
            for column in {key[0] for key in candidates}
        }
        scored = [
            (self._score_sizes(sizes, groups) + quantity_scores[sizes.quantity], sizes)
            for sizes in candidates.values()
        ]
        scored.sort(key=lambda item: -item[0])
        self.is_ambiguous = bool(scored) and not self._is_decisive(scored, proposed[0])
        if self.is_ambiguous or not scored:
            return self._name_columns([None, *proposed[1:]])
        best = self._select_net_amount(scored[0][1], [sizes for _, sizes in scored])
        best = self._drop_unconfirmed_columns(best, groups)
        self.is_confirmed = bool(best.product or self._proposals[best.quantity])
        columns = [
            proposal if column is None and proposal not in best[:3] else column
            for column, proposal in zip(best[:3], proposed, strict=True)
        ]
        if self._is_market_value(columns, groups):
            return self._name_columns([*columns[:2], None])
        # A lone figure that may be either the price or the amount gives no cost.
        rivals = [sizes[:3] for score, sizes in scored if score > scored[0][0] - _HEADING_SCORE]
        is_unheaded = best.amount is not None and not self._proposals[best.amount]
        if is_unheaded and best.price is None and (best.quantity, best.amount, None) in rivals:
            return self._name_columns([best.quantity, None, None])
        roles = self._name_columns(columns)
        terms = {"rate": best.product.rate, "fee": best.product.fee} if best.product else {}
        used = {*self._pairs, *roles.values()}
        return roles | {
            role: column
            for role, column in terms.items()
            if column is not None and column not in used
        }

    @cached_property
    def _directions(self) -> FloatArray:
        """-1 for each row that a column of trade words calls a sale, and 1 for the others."""
        sides = (item for item in self._columns if compute_fraction(item, is_trade_word) > 0.5)
        texts = next((item.texts for item in sides), [""])
        return np.array([propose_meaning(text).direction or 1.0 for text in texts])

    def _demote_share_balance(self, groups: IndexArray) -> None:
        """Withdraw the proposed quantity if it is the running sum of another candidate."""
        column = self._find_proposed_column(SIZE_ROLES[0])
        if column is None or column in self._user_roles:
            return
        for item in self._candidates:
            is_pair = item.index in self._pairs
            if self._proposals[item.index] in (PAIR_ROLES[0] if is_pair else ("", "quantity")):
                row_count, balance = self._find_running_sum(item.index, groups)
                if balance == column and (is_pair or row_count > max(len(groups) / 2, 4)):
                    self._roles["quantity"] = item.index
                    self._proposals[item.index], self._proposals[column] = "quantity", ""
                    return

    def _drop_unconfirmed_columns(self, sizes: _Sizes, groups: IndexArray) -> _Sizes:
        """Return `sizes` without an unheaded price or amount that no arithmetic supports."""
        quantities = self._columns[sizes.quantity].numbers
        for name, column in (("price", sizes.price), ("amount", sizes.amount)):
            if sizes.product or column is None or self._proposals[column]:
                continue
            profile = self._columns[column]
            prices = profile.numbers / (quantities if name == "amount" else 1)
            is_cash = name == "amount" and (self._cash_sums[column][0] or (prices < 0).any())
            is_continuous = score_continuity(prices, groups) > 0
            if is_fee_heading(profile.heading) or not (is_cash or is_continuous):
                sizes = (
                    sizes._replace(amount=None) if name == "amount" else sizes._replace(price=None)
                )
        return sizes

    def _is_market_value(self, columns: list[int | None], groups: IndexArray) -> bool:
        """Return whether the amount per share is constant in each group while the price varies."""
        numbers = [self._columns[column].numbers for column in columns if column is not None]
        if len(numbers) < 3 or columns[2] in self._user_roles:
            return False
        quantities, prices, amounts = np.where((np.abs(numbers) > 0).all(axis=0), numbers, np.nan)
        has_price_change = (compute_log_steps(prices, groups) > 0.05).any()
        return bool(
            has_price_change and compute_log_steps(amounts / quantities, groups).max() < 1e-3
        )

    def _is_decisive(self, scored: list[tuple[float, _Sizes]], proposed: int | None) -> bool:
        best_score, best = scored[0]
        quantities = abs(self._columns[best.quantity].numbers)
        # The more columns there are, the likelier one resembles quantities by chance.
        margin = max(_MIN_SCORE_MARGIN, 0 if best.product else len(self.numeric) / 2)
        has_rival = any(
            best_score - score < margin
            and (abs(abs(self._columns[sizes.quantity].numbers) - quantities) > 0).any()
            for score, sizes in scored
        )
        if best.quantity not in self._user_roles and self._is_contradicted(best.quantity):
            return False
        return best.quantity == proposed or (best_score > -_MIN_SCORE_MARGIN and not has_rival)

    def _is_contradicted(self, column: int) -> bool:
        """Return whether the headings say that `column` is no quantity, or only one side's."""
        if column in self._pairs:
            return False
        heading, proposal = self._columns[column].heading, self._proposals[column]
        directions = {propose_meaning(item.heading).direction for item in self.numeric}
        is_one_side = proposal in PAIR_ROLES[0] and {1, -1} <= directions
        is_fee = proposal not in SIZE_ROLES[0] and is_fee_heading(heading)
        return is_one_side or is_fee or proposal == "rate"

    def _find_proposed_column(self, names: tuple[str, ...]) -> int | None:
        columns = [
            index
            for index, pair in self._pairs.items()
            if {self._proposals[item.index] for item in pair} <= {*names}
        ]
        paired = {part for column in columns for part in self._list_parts(column)}
        columns = [
            self._roles[name] for name in names[:1] if self._roles.get(name) not in {None, *paired}
        ] + columns
        columns += [self._roles[name] for name in names if name in self._roles]
        columns += [item.index for item in self.numeric if self._proposals[item.index] in names]
        return min(columns, key=lambda column: column not in self._user_roles, default=None)

    def _list_candidates(self, proposed: list[int | None]) -> Iterator[_Sizes]:
        quantity, price, amount = proposed
        if quantity is not None:
            yield _Sizes(quantity, price, amount)
        unknown = [item.index for item in self._candidates if not self._proposals[item.index]]
        unknown = unknown[:_MAX_UNKNOWN_COLUMN_COUNT]
        for first in unknown if quantity is None else [quantity]:
            prices, amounts = (
                unknown if column is None else [column] for column in (price, amount)
            )
            yield from (_Sizes(first, second, None) for second in prices)
            yield from (_Sizes(first, None, second) for second in amounts)
        for product in self.products:
            for first, second in permutations(product.factors):
                yield _Sizes(first, second, product.result, product)

    def _is_allowed(self, sizes: _Sizes) -> bool:
        """Return whether `sizes` uses no column twice, and has each that the user chose."""
        parts = list(map(self._list_parts, sizes[:3]))
        return sum(map(len, parts)) == len({*parts[0], *parts[1], *parts[2]}) and all(
            column in selected
            for names, selected in zip(SIZE_ROLES, parts, strict=True)
            for column, role in self._user_roles.items()
            if role in names[:3] and role != "current price"
        )

    def _has_idle_side(self, sizes: _Sizes, groups: IndexArray) -> bool:
        """Return whether an unheaded debit or credit has neither a trade nor a cash movement."""
        if not sizes.product or sizes.amount not in self._pairs:
            return False
        is_evidence = sizes.product.matches | (groups < 0)
        return any(
            not (self._proposals[side.index] or side.is_filled[is_evidence].any())
            for side in self._pairs[sizes.amount]
        )

    def _score_sizes(self, sizes: _Sizes, groups: IndexArray) -> float:
        quantity = self._columns[sizes.quantity]
        is_trade = sizes.product.matches if sizes.product else quantity.is_filled
        quantities = np.where(quantity.is_filled, quantity.numbers, np.nan)
        score = sizes.product.score if sizes.product else 0
        # A flat commission times a proportional tax is also a multiple of the amount, so a factor
        # with few distinct values does not overrule a heading.
        if not self._proposals[sizes.quantity] and {*self._proposals} & {*SIZE_ROLES[0]}:
            for factor in sizes.product.factors if sizes.product else ():
                score *= 2 * len({*self._columns[factor].numbers[is_trade]}) > int(is_trade.sum())
        for names, column in zip(SIZE_ROLES, sizes[:3], strict=True):
            if column is not None and self._proposals[column]:
                score += _HEADING_SCORE * (1 if self._proposals[column] in names else -1)
                score += 0.5 * (column == self._roles.get(names[0]))
            elif column is not None:
                score -= _PAIR_COST * (column in self._pairs) + 1
        prices = np.full(len(quantities), np.nan)
        if sizes.price is not None:
            prices = self._columns[sizes.price].numbers
            score -= _HEADING_SCORE * bool((prices < 0).any())
            score -= 2 * int(np.sum((abs(prices) > 0) & ~quantity.is_filled & (groups >= 0)))
        elif sizes.amount is not None:
            prices = self._columns[sizes.amount].numbers / quantities
        continuity = max(score_continuity(np.where(is_trade, prices, np.nan), groups), 0)
        score += continuity * (0.5 if sizes.product else 1)
        score += min(self._cash_sums.get(sizes.amount, (0, None))[0], 6)
        is_cash_balance = any(sizes.quantity == column for _, column in self._cash_sums.values())
        return float(score - 4 * _HEADING_SCORE * (is_cash_balance and not sizes.product))

    def _score_quantity(self, column: int, groups: IndexArray) -> float:
        """Return the evidence, whatever the price and amount, that `column` holds quantities."""
        profile = self._columns[column]
        quantities = np.where(profile.is_filled, profile.numbers, np.nan)
        # A quantity is often whole, and is absent from the rows that have no security.
        score = 3 * np.sum(quantities % 1 == 0) / max(profile.is_filled.sum(), 1)
        score -= 2 * min(int(np.sum(profile.is_filled & (groups < 0))), 3)
        score -= _HEADING_SCORE * any(column == item.result for item in self.products[:1])
        score += 2 * self._find_running_sum(column, groups)[0]
        if not self._proposals[column]:
            # Unlike a price or a rate, it seldom changes just a little, or never.
            steps = compute_log_steps(quantities, groups)
            score -= 2 * max(np.sum((steps > 0) & (steps < MAX_PRICE_STEP)) - 0.4 * len(steps), 0)
            score -= 8 * (len(steps) > 2 and not steps.any())
            changes = quantities if (quantities < 0).any() else quantities * self._directions
            score += 3 * max(  # Positions close at zero.
                pd.Series(changes[order]).groupby(groups[order]).cumsum().abs().lt(1e-6).sum()
                for order in (slice(None), slice(None, None, -1))
            )
        return float(score)

    def _select_net_amount(self, best: _Sizes, ranked: list[_Sizes]) -> _Sizes:
        """Return the variant of `best` whose amount is signed and includes fees, if any does."""
        if not best.product:
            return best
        variants = [sizes for sizes in ranked if sizes.product and sizes[:2] == best[:2]]
        is_trade = np.any([item.product.matches for item in variants if item.product], axis=0)
        gross = abs(
            np.prod([self._columns[index].numbers for index in best.product.factors], axis=0)
        )

        def rank_amount(sizes: _Sizes) -> tuple[int | np.bool_, ...]:
            assert sizes.product and sizes.amount is not None
            profile = self._columns[sizes.amount]
            return (
                # A sale's basis is not its proceeds.
                self._proposals[sizes.amount] != "cost" or sizes.amount in self._pairs,
                bool(profile.is_filled[is_trade].all()),
                sizes.product.matches[is_trade].sum() > 0.6 * is_trade.sum(),
                bool((profile.numbers < 0).any()) or sizes.amount in self._pairs,
                (abs(profile.numbers[np.isnan(gross)]) > 0).any(),
                self.has_filled_quantity * int(sizes.product.matches.sum()),
                sizes.product.fee is not None,
                np.count_nonzero(
                    abs(abs(profile.numbers) - gross)[is_trade] > 0.011 + 1e-4 * gross[is_trade]
                )
                > is_trade.sum() / 2,
                self._roles.get("amount") == sizes.amount,
            )

        return max(variants, key=rank_amount)

    def _name_columns(self, columns: list[int | None]) -> dict[str, int]:
        """Return the roles of the columns of the quantity, the price and the amount."""
        roles: dict[str, int] = {}
        factors = [abs(self._columns[index].numbers) for index in columns[:2] if index is not None]
        weights = np.nan_to_num(np.prod(factors, axis=0))
        for column, names, pair_names in zip(columns, SIZE_ROLES, PAIR_ROLES, strict=True):
            if column in self._pairs:
                # Without headings, the column of the purchases is that with the larger total.
                pair = sorted(
                    self._pairs[column],
                    key=lambda item: (
                        self._proposals[item.index] == pair_names[1],
                        self._proposals[item.index] != pair_names[0],
                        -np.sum(weights * item.is_filled),
                    ),
                )
                roles |= {name: item.index for name, item in zip(pair_names, pair, strict=True)}
                weights = weights * pair[0].is_filled
            elif column is not None:
                roles[names[0]] = column
        return roles
