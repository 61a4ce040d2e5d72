"""Choose the quantity, price, value and cost columns that fit a table's own arithmetic."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from stockmap.broker_import.column_evidence import (
    ColumnKind,
    ColumnProfile,
    Product,
    compute_fraction,
    convert_product,
    estimate_rounding,
    find_products,
)
from stockmap.broker_import.schema import SIZE_ROLES
from stockmap.tabular.grid import IndexArray
from stockmap.tabular.numbers import FloatArray, parse_number

_MIN_LEAD = 2  # Evidence is counted in points, and a choice must lead every other by this many.
_MIN_GAIN = 0.1  # A smaller largest gain may be the day's change from the previous close.
_MAX_FREE_COLUMN_COUNT = 10  # bounds the search for gains, which is cubic
_PRICE_ROLES = ("current price", "price", "unit cost")
_COST_ROLES = ("cost", "unit cost")
# How strongly a heading says that its column is at today's prices.
_CURRENT_POINTS = {"current value": 6, "current price": 4, "value": 2, "price": 1, "amount": 1}
_CURRENT_POINTS |= {"cost": -4, "unit cost": -4, "other": -4, "base value": -1}
_NO_COLUMN = -1
_CENTS_PATTERN = re.compile(r"[.,]\d\d(?![\d.,])")


class AmbiguousColumnsError(Exception):
    """Several readings fit. The arguments are a role and the indices of its candidates."""


class Measure(NamedTuple):
    """An amount of money: a column per share, a column of totals, or both if they multiply out."""

    unit: int = _NO_COLUMN
    total: int = _NO_COLUMN


class SizeColumnSolver:
    """The numeric columns of a table of positions, and the relations among them.

    Attributes:
        has_gains: Whether `solve` found a cost and a gain that add up to the value.
        has_weights: Whether `solve` found weights that are proportional to the values.
    """

    def __init__(
        self, profiles: Sequence[ColumnProfile], proposals: Mapping[int, str], groups: IndexArray
    ) -> None:
        """`proposals` are the headings' roles, and `groups` is equal for rows of one security."""
        self._profiles = {
            profile.index: profile
            for profile in profiles
            if profile.kind is ColumnKind.NUMBER and profile.is_filled.any()
        }
        self._numbers = defaultdict[int, FloatArray](lambda: np.full(len(groups), np.nan))
        for index, profile in self._profiles.items():
            self._numbers[index] = np.where(profile.is_filled, profile.numbers, np.nan)
        self._proposals = defaultdict(str, proposals)
        self._groups = groups
        self._sizes = list(filter(self._is_size, self._profiles))
        self.has_gains = self.has_weights = False

    def solve(self, roles: Mapping[str, int], is_quantity_bound: bool) -> dict[str, int]:
        """Return the roles that arithmetic gives, which take precedence over the headings' `roles`.

        Raises AmbiguousColumnsError if two readings fit and differ.
        """
        pairs = self._find_pairs()
        quantity = roles.get("quantity", _NO_COLUMN)
        if not is_quantity_bound:
            quantity = self._choose_quantity(pairs, quantity)
        if quantity not in self._profiles:
            return {}
        products = pairs.get(quantity, [])
        unpaired = set(self._sizes) - {quantity}.union(*products)
        measures = products + [
            Measure(unit=column) if role in _PRICE_ROLES else Measure(total=column)
            for role, column in roles.items()
            if column in unpaired and _CURRENT_POINTS.get(role, 0) > 0
        ]
        gains = self._find_gains(quantity, measures)
        current = self._choose_current(quantity, measures, gains)
        costs = [cost for cost, value in gains if value == current]
        self.has_gains, self.has_weights = bool(costs), self._has_weights(current.total)
        costs += [
            measure
            for measure in products
            if self._is_cost(measure)
            or (self._count_quote_points(measure.unit) < 0 and not self._proposals[measure.total])
        ]
        costs.sort(key=lambda measure: measure not in products)
        cost = next((measure for measure in costs if measure != current), Measure())
        solved = {"quantity": quantity, "unit cost": cost.unit, "cost": cost.total}
        if current in products or self.has_gains:
            solved |= {"current price": current.unit, "current value": current.total}
        return {role: column for role, column in solved.items() if column != _NO_COLUMN}

    def _is_size(self, column: int) -> bool:
        """Return False for a column of percentages, rates, gains or changes."""
        numbers, proposal = self._numbers[column], self._proposals[column]
        return bool(
            proposal not in ("gain", "weight", "rate", "rate to base", "multiplier")
            and self._get_unit(column) != "%"
            and (proposal in SIZE_ROLES or (numbers < 0).sum() < (numbers > 0).sum())
        )

    def _is_cost(self, measure: Measure) -> bool:
        return any(self._proposals[column] in _COST_ROLES for column in measure)

    def _is_proposed(self, measure: Measure) -> bool:
        unit_role, total_role = (self._proposals[column] for column in measure)
        return unit_role in _PRICE_ROLES and total_role in ("current value", "value", "cost")

    def _find_pairs(self) -> dict[int, list[Measure]]:
        """Return the measures that multiply out, by each column that may be the quantity."""
        pairs = defaultdict[int, list[Measure]](list)
        best_scores: dict[frozenset[int], float] = {}
        products = find_products(list(self._profiles.values()))
        for product in sorted(products, key=self._is_percentage):
            columns = (*product.factors, product.result)
            first, second, result = (abs(self._numbers[column]) for column in columns)
            rates = self._numbers[_NO_COLUMN if product.rate is None else product.rate]
            stated_rates = rates[np.isfinite(rates)]
            is_named_rate = self._proposals[product.rate or _NO_COLUMN].startswith(("rate", "mult"))
            if not is_named_rate and 2 * len(set(stated_rates)) > len(stated_rates):
                continue  # An exchange rate repeats in each row of its currency.
            errors = abs(convert_product(first * second, result, abs(rates)) / result - 1)
            # With 100 shares, any price equals itself in hundredths.
            errors[
                ((first == 100) & (second == result)) | ((second == 100) & (first == result))
            ] = 1
            rounding = sum(min(estimate_rounding(x), 0.01) / x for x in (first, second, result))
            is_proposed = sum(bool(self._proposals[column]) for column in columns) > 1
            row_count = np.isfinite(errors).sum()
            min_count = max(0.4 * row_count, 1 if is_proposed and row_count == 1 else 2)
            if (errors < 1e-3 + rounding).sum() < min_count or not set(columns) <= set(self._sizes):
                continue
            has_losses = any((self._numbers[column] < 0).any() for column in product.factors)
            if (pairs or has_losses) and self._is_percentage(product):
                continue
            # Of two products that share two columns, the worse has a similar but wrong column.
            keys = [frozenset(columns) - {column} for column in columns]
            if all(best_scores.get(key, 0) <= product.score for key in keys):
                best_scores |= dict.fromkeys(keys, product.score)
                for quantity, unit in permutations(product.factors):
                    pairs[quantity].append(Measure(unit, product.result))
        return dict(pairs)

    def _is_percentage(self, product: Product) -> bool:
        """Return whether `product` may be a cost times a gain in percent, not a price in pence."""
        first, second = (self._numbers[column] for column in product.factors)
        is_priced = any(self._proposals[column] in _PRICE_ROLES for column in product.factors)
        scales = abs(first * second / self._numbers[product.result])
        return not is_priced and not (abs(np.log10(scales)) < 1).any()

    def _choose_quantity(self, pairs: Mapping[int, list[Measure]], proposed: int) -> int:
        """Return the factor that is most like a number of shares, or `_NO_COLUMN`."""
        totals = {measure.total for measures in pairs.values() for measure in measures}
        points = {}
        has_no_heading = proposed == _NO_COLUMN
        for column in pairs or self._sizes[: _MAX_FREE_COLUMN_COUNT * has_no_heading]:
            profile = self._profiles[column]
            if has_no_heading and (profile.numbers[profile.is_filled] == 1).all():
                continue  # A factor of 1 relates any two prices.
            measures = pairs.get(column, [])
            # A gain shows the quantity if it relates a price to a total, as another product does.
            gains = (
                self._find_gains(column, measures, needs_quantity=True) if has_no_heading else []
            )
            measures = measures + [measure for pair in gains[:1] for measure in pair]
            if units := {measure.unit for measure in measures} - {_NO_COLUMN}:
                points[column] = (
                    {"quantity": 4, "amount": 1, "": 0}.get(self._proposals[column], -4)
                    + 2 * min(len({self._numbers[unit].tobytes() for unit in units}) - 1, 2)
                    - 3 * (column in totals)
                    + max(self._count_factor_points(column, measure) for measure in measures)
                )
        if not has_no_heading:
            # A heading stands unless another column gives a proposed value from a proposed price.
            factors = [
                column
                for column, measures in pairs.items()
                if any(self._is_proposed(measure) for measure in measures)
            ]
            if factors and proposed not in pairs:
                return max(factors, key=points.__getitem__)
            rivals = [
                column
                for column in factors
                if self._proposals[column] == "quantity" and pairs[column] != pairs.get(proposed)
            ]
            if rivals and not {*pairs[proposed]} & {*pairs[rivals[0]]}:
                return self._choose_best(
                    "quantity", {key: points[key] for key in (proposed, *rivals)}
                )
            points[proposed] = max(points.get(proposed, 0), 3 if proposed in totals else 5) + 1
            return max(points, key=lambda column: (points[column], column == proposed))
        points = {column: count for column, count in points.items() if count >= 0}
        return self._choose_best("quantity", points) if points else _NO_COLUMN

    def _count_factor_points(self, quantity: int, measure: Measure) -> int:
        """Return the evidence that `quantity` is the shares and `measure.unit` the price."""
        shares, prices = (self._numbers[column] for column in (quantity, measure.unit))
        share_fraction, price_fraction = (
            (numbers % 1 == 0).sum() / np.isfinite(numbers).sum() for numbers in (shares, prices)
        )
        # Whole yen times fractional units look like whole shares times a price.
        may_be_yen = np.nanmedian(shares) > 300 and estimate_rounding(prices) < 0.01
        # One price in a few may be whole by chance.
        has_whole_shares = len(set(shares[shares % 1 == 0])) > 1 or share_fraction > 0.5
        unit_role = self._proposals[measure.unit]
        return int(
            3 * (unit_role in _PRICE_ROLES)
            + 4 * (self._proposals[measure.total] in ("current value", "value", "cost"))
            + 2 * self._has_weights(measure.total)
            + 2
            * has_whole_shares
            * (price_fraction < 0.3 and share_fraction - price_fraction > 0.15 > may_be_yen)
            + 2 * (self._has_decimals(measure.unit) > self._has_decimals(quantity) >= may_be_yen)
            + 2 * (self._get_unit(measure.unit) > "" == self._get_unit(quantity))
            - 4 * (prices < 0).any()
            - 4 * (unit_role in ("current value", "value") and not self._proposals[measure.total])
            + max(self._count_quote_points(measure.unit), 0)
        )

    def _find_gains(
        self, quantity: int, measures: list[Measure], *, needs_quantity: bool = False
    ) -> list[tuple[Measure, Measure]]:
        """Return each (cost, value) whose difference a column states, largest gain first.

        At least one of the two is in `measures`, if there are any.
        """
        unused = [column for column in self._profiles if column not in {quantity}.union(*measures)]
        free = [
            column
            for column in unused
            if column in self._sizes and self._proposals[column] != "other"
        ][:_MAX_FREE_COLUMN_COUNT]
        shares = np.where(self._numbers[quantity] > 0, self._numbers[quantity], np.nan)
        amounts = {
            measure: self._numbers[measure.total] + 0 * shares
            if measure.total != _NO_COLUMN
            else self._numbers[measure.unit] * shares
            for measure in (*measures, *map(Measure, free), *(Measure(total=x) for x in free))
        }
        stated = np.array([self._numbers[column] for column in unused])
        found = {}
        for cost, value in permutations(amounts, 2) if unused else ():
            is_anchored = not measures or cost in measures or value in measures
            if not is_anchored or max(cost) == max(value) or (amounts[cost] < 0).any():
                continue
            gains = amounts[value] - amounts[cost]
            returns = gains / amounts[cost]
            is_known = abs(returns) > 1e-3
            is_other = np.array([[column not in (*cost, *value)] for column in unused]) & is_known
            min_count = max(0.7 * is_known.sum(), 1 if self._is_cost(cost) else 2)
            has_amount, has_percent = (
                (fits & is_other).sum(1).max() >= min_count
                for fits in (
                    abs(stated - gains) <= 0.02 + 5e-4 * abs(amounts[value]),
                    abs(stated - 100 * returns) <= 0.011 + 2e-3 * abs(stated),
                )
            )
            is_mixed = (cost.total < 0) != (value.total < 0)
            if has_amount or (has_percent and (is_mixed or not needs_quantity)):
                size = np.inf if self._is_cost(cost) else abs(returns[is_known]).max()
                is_cost = has_percent or cost in measures or self._is_cost(cost)
                # A percentage fits prices and totals alike, so an amount decides between them.
                found[cost, value] = round(size, 6), is_cost, has_amount
        # If every gain is positive, the sum alone does not tell it from the cost.
        counts = Counter(value for _, value in found)
        return [
            (cost, value)
            for cost, value in sorted(found, key=found.__getitem__, reverse=True)
            if found[cost, value][0] > _MIN_GAIN and (found[cost, value][1] or counts[value] == 1)
        ]

    def _choose_current(
        self, quantity: int, measures: list[Measure], gains: list[tuple[Measure, Measure]]
    ) -> Measure:
        """Return the measure that is at today's prices, which is empty if all are costs."""
        measures = list(dict.fromkeys([*measures, *(value for _, value in gains)]))
        # Cash has a value, but no quantity and no cost.
        fill_counts = sum(np.isfinite(self._numbers[measure.total]) for measure in measures)
        is_cash = np.isnan(self._numbers[quantity]) & (fill_counts == 1)
        points = {
            measure: sum(_CURRENT_POINTS.get(self._proposals[column], 0) for column in measure)
            + 3 * any(measure == value for _, value in gains)
            - 3 * any(measure == cost for cost, _ in gains)
            + 3 * self._has_weights(measure.total)
            + 2 * bool(np.isfinite(self._numbers[measure.total][is_cash]).any())
            + self._count_quote_points(measure.unit)
            for measure in measures
        }
        best = max(points, key=points.__getitem__, default=Measure())
        if points.get(best, -1) < 0:
            return Measure()
        if not any(self._proposals[column] in _CURRENT_POINTS for column in best):
            ranked = sorted(points, key=points.__getitem__)
            by_column = {
                item.unit if item.total < 0 else item.total: points[item] for item in ranked
            }
            self._choose_best("current value", by_column)
        return best

    def _choose_best(self, role: str, points: Mapping[int, int]) -> int:
        best = max(points, key=points.__getitem__)
        alternatives = [
            column
            for column in points
            if points[column] > points[best] - _MIN_LEAD
            and not np.array_equal(self._numbers[column], self._numbers[best], equal_nan=True)
        ]
        if alternatives:
            raise AmbiguousColumnsError(role, [best, *alternatives])
        return best

    def _has_weights(self, total: int) -> bool:
        """Return whether a column of percentages is proportional to the `total` column."""
        values = self._numbers[total]
        for column in self._profiles.keys() - {total}:
            is_known = (values > 0) & (abs(self._numbers[column] - 50) < 50)
            weights = self._numbers[column][is_known]
            if min(len(set(weights)), len(set(self._groups[is_known]))) > 2:
                errors = values[is_known] * np.median(weights / values[is_known]) - weights
                tolerance = 0.003 * weights + min(estimate_rounding(weights), 0.1)
                if np.mean(abs(errors) <= np.minimum(tolerance, weights.max() / 50)) > 0.8:
                    return True
        return False

    def _count_quote_points(self, unit: int) -> int:
        """Return 2 if each repeated security has one `unit`, as a quote does, and -2 if not."""
        is_known = np.isfinite(self._numbers[unit]) & (self._groups >= 0)
        groups, prices = self._groups[is_known], self._numbers[unit][is_known]
        if len(set(groups)) == len(groups):
            return 0
        return 2 if len(set(zip(groups, prices, strict=True))) == len(set(groups)) else -2

    def _has_decimals(self, column: int) -> bool:
        """Return whether most cells are written with two decimals, as prices are."""
        profile = self._profiles.get(column)
        return bool(profile and compute_fraction(profile, _CENTS_PATTERN.search) > 0.7)

    def _get_unit(self, column: int) -> str:
        texts = self._profiles[column].texts if column in self._profiles else ["0"]
        return next(filter(None, map(parse_number, texts))).unit
