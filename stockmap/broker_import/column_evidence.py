"""Evidence of the roles of a table's columns that does not depend on their headings."""

import math
import re
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from stockmap.model.instruments import ISIN_PATTERN
from stockmap.tabular.currency_symbols import APPROXIMATE_USD_RATES
from stockmap.tabular.dates import is_date
from stockmap.tabular.grid import IndexArray
from stockmap.tabular.numbers import BoolArray, FloatArray, is_missing_value, parse_number
from stockmap.tabular.table_detection import Table

_SAMPLE_ROW_COUNT = 300
_MAX_COLUMN_COUNT = 100
_MIN_KIND_FRACTION = 0.7  # of a column's filled cells
# Bounds of the search for products, which is quartic in the number of columns.
_MAX_SEARCH_COLUMN_COUNT = 20
_SEARCH_ROW_COUNT = 40
_MAX_PRODUCT_COUNT = 40
# Scores approximate log-likelihood ratios. Each optional term of a product must earn its cost.
_MAX_ROW_SCORE = 6
_MIN_ROW_SCORE = -2
_TERM_COST = 4
_LOG_100 = math.log(100)
MAX_PRICE_STEP = 0.15  # the usual bound on a log return between two trades


class ColumnKind(Enum):
    """The form of most of a column's filled cells."""

    EMPTY = auto()
    NUMBER = auto()
    DATE = auto()
    ISIN = auto()
    CURRENCY = auto()
    TEXT = auto()


@dataclass(frozen=True, eq=False)
class ColumnProfile:
    """A column's cells in the sampled rows.

    Attributes:
        index: The column's index in its table.
        heading: Its heading, or "".
        kind: The form of its cells.
        texts: The cells, with "" for a missing-value marker.
        numbers: The cells' values, or NaN.
        is_derived: Whether most of `texts` are only a part of their cells.
    """

    index: int
    heading: str
    kind: ColumnKind
    texts: list[str]
    numbers: FloatArray
    is_derived: bool = False

    @cached_property
    def codes(self) -> IndexArray:
        """An integer per cell that is equal for equal texts, and -1 for an empty cell."""
        return pd.factorize(np.array([text or None for text in self.texts], object))[0]

    @property
    def distinct_count(self) -> int:
        return int(self.codes.max(initial=-1)) + 1

    @property
    def is_filled(self) -> BoolArray:
        """A mask of the cells that are neither empty nor zero."""
        return np.asarray((self.codes >= 0) & (self.numbers != 0))


class Product(NamedTuple):
    """Columns for which `factors[0] * factors[1]` is about `result`, ignoring signs.

    Attributes:
        factors: Two column indices. Their order is arbitrary.
        result: A column index. It may differ from the product by a factor of 100 in any row.
        rate: A column that multiplies or divides the product, or None.
        fee: A column that is added to or subtracted from the product, or None.
        score: The evidence: up to 6 for each row that fits, and -2 for each that does not.
        matches: A mask of the sampled rows that fit.
    """

    factors: tuple[int, int]
    result: int
    rate: int | None
    fee: int | None
    score: float
    matches: BoolArray


def sample_rows(table: Table) -> Table:
    """Return `table` with its first and last rows only, which keeps running sums intact."""
    if len(table.rows) <= _SAMPLE_ROW_COUNT:
        return table
    half = _SAMPLE_ROW_COUNT // 2
    return table.select_rows(np.r_[:half, -half:0])


def profile_columns(table: Table) -> list[ColumnProfile]:
    """Return a profile of each of the first 100 columns, over the rows of `sample_rows`."""
    sample = sample_rows(table)
    header = sample.get_padded_header(_SAMPLE_ROW_COUNT)[:_MAX_COLUMN_COUNT]
    cells = table.grid.get_cells(sample.rows, np.arange(len(header))).to_pylist()
    cells = ["" if is_missing_value(cell) and cell != "NA" else cell for cell in cells]
    # A note below a short table would outvote the numbers of the column that it starts in.
    for start in range(0, len(cells) * (len(header) > 3), len(header) or 1):
        if cells[start].count(" ") > 3 and not any(cells[start + 1 : start + len(header)]):
            cells[start] = ""
    table_vote = sum(number.decimal_vote for number in map(parse_number, cells) if number)
    vote = {".": 1, ",": -1}.get(table.grid.decimal_mark, 0)
    return [
        build_profile(index, heading, cells[index :: len(header)], vote, table_vote)
        for index, heading in enumerate(header)
    ]


def build_profile(
    index: int, heading: str, texts: list[str], stated_vote: int = 0, default_vote: int = 0
) -> ColumnProfile:
    """Profile `texts`. The decimal votes apply before and after that of the texts themselves."""
    parsed = list(map(parse_number, texts))
    vote = stated_vote or sum(number.decimal_vote for number in parsed if number) or default_vote
    values = np.array([number[:2] if number else (np.nan,) * 2 for number in parsed], float)
    preferred, other = values.reshape(-1, 2).T[:: -1 if vote < 0 else 1]
    numbers = np.asarray(np.where(np.isnan(preferred), other, preferred), float)
    return ColumnProfile(index, heading, _classify_cells(texts), texts, numbers)


def _classify_cells(texts: list[str]) -> ColumnKind:
    counts = Counter(filter(None, texts))
    if not counts:
        return ColumnKind.EMPTY
    predicates: dict[ColumnKind, Callable[[str], object]] = {
        ColumnKind.DATE: _starts_with_date,
        ColumnKind.NUMBER: parse_number,
        ColumnKind.ISIN: ISIN_PATTERN.fullmatch,
        ColumnKind.CURRENCY: lambda text: text.upper() in APPROXIMATE_USD_RATES,
    }
    common = counts.most_common(40)
    min_count = _MIN_KIND_FRACTION * sum(count for _, count in common)
    for kind, predicate in predicates.items():
        if sum(count for text, count in common if predicate(text)) >= min_count:
            return kind
    return ColumnKind.TEXT


def _starts_with_date(text: str) -> bool:
    if text.isdecimal():
        return len(text) == len("YYYYMMDD") and is_date(text, allow_numeric=True)
    prefix = re.split(r"[;\s]", text, maxsplit=1)[0]
    return not parse_number(text) and (is_date(text) or is_date(prefix))


def find_products(profiles: Sequence[ColumnProfile]) -> list[Product]:
    """Return the products among the numeric columns of `profiles`, best first."""
    columns = [
        profile
        for profile in profiles
        if profile.kind is ColumnKind.NUMBER and profile.is_filled.any()
    ][:_MAX_SEARCH_COLUMN_COUNT]
    if len(columns) < 3:
        return []
    sizes = abs(np.array([column.numbers for column in columns]))
    sizes[sizes == 0] = np.nan
    # Rows are taken in turn from each pattern of filled cells, so that rare kinds of row count.
    patterns = pd.Series(2 ** np.arange(len(columns)) @ np.isnan(sizes))
    rows = np.argsort(patterns.groupby(patterns).cumcount(), kind="stable")[:_SEARCH_ROW_COUNT]
    logs = np.log(sizes[:, rows]).astype(np.float32)
    first, second = np.triu_indices(len(columns), 1)
    # A result that equals one factor shows nothing about the other.
    is_equal = abs(logs[:, None] - logs) < 1e-3
    residuals = (logs[first] + logs[second])[:, None] - logs
    residuals[is_equal[first] | is_equal[second]] = np.nan
    # The last rate is 1. The axes of `scores` are the pair of factors, the result and the rate.
    log_rates = np.nan_to_num(np.vstack([logs, np.zeros_like(logs[0])]))
    scores = np.stack(
        [_score_errors(_compute_log_errors(residuals, rate) / 3).sum(-1) for rate in log_rates], -1
    )
    rate_costs = np.array(list(map(_compute_rate_cost, sizes)))
    is_too_varied = rate_costs > np.maximum(rate_costs[:, None], 2 * _TERM_COST)
    scores[..., :-1] -= np.where(is_too_varied, np.inf, rate_costs)
    pairs, results = np.arange(len(first)), np.arange(len(columns))
    scores[:, results, results] = -np.inf
    cancels_factor = (abs(logs[:, None] - logs) < 0.01).sum(-1) > np.isfinite(logs).sum(-1) / 2
    scores[..., :-1] -= np.where(cancels_factor, np.inf, 0)  # The rate is the result.
    is_product = (abs(residuals) < 0.01).sum(-1) > np.isfinite(residuals).sum(-1) / 2
    scores[..., :-1] -= np.where(is_product, np.inf, 0)[:, None]  # The rate is the true result.
    for factor in (first, second):
        scores[pairs, factor] = -np.inf
        scores[..., :-1] -= np.where(cancels_factor[factor], np.inf, 0)[:, None]
    best_scores = scores.max(-1)
    products = []
    for flat_index in np.argsort(-best_scores, axis=None)[:_MAX_PRODUCT_COUNT]:
        pair, result = np.unravel_index(flat_index, best_scores.shape)
        if best_scores[pair, result] > 0:
            terms = (first[pair], second[pair], result, scores[pair, result].argmax())
            products.append(_fit_product(columns, sizes, *map(int, terms)))
    return sorted((item for item in products if item.score > 0), key=lambda item: -item.score)


def _fit_product(
    columns: list[ColumnProfile], sizes: FloatArray, first: int, second: int, result: int, rate: int
) -> Product:
    """Score one product on all sampled rows, with the fee column that improves it most."""
    has_rate = rate < len(columns)
    gross = convert_product(
        sizes[first] * sizes[second], sizes[result], sizes[rate] if has_rate else np.nan
    )
    fees = np.nan_to_num(np.vstack([sizes, np.zeros_like(gross)]))
    fees[[first, second, result]] = 0
    differences = abs(sizes[result] - gross)
    errors = abs(differences - np.where(fees < gross / 2, fees, 0)) / gross
    is_trivial = (sizes[first] == 1) | (sizes[second] == 1)
    scores = _score_errors(errors[:, ~is_trivial]).sum(-1)
    scores -= _compute_rate_cost(sizes[rate]) if has_rate else 0
    scores[:-1] -= _TERM_COST
    fee = int(scores.argmax())
    return Product(
        (columns[first].index, columns[second].index),
        columns[result].index,
        columns[rate].index if has_rate else None,
        columns[fee].index if fee < len(columns) else None,
        float(scores[fee]),
        errors[fee] < 0.05,
    )


def _compute_rate_cost(rates: FloatArray) -> float:
    """Return the cost of a rate column, which has few orders of magnitude: one per currency."""
    return _TERM_COST * len(np.unique(np.rint(np.log(rates[rates > 0]))))


def convert_product(
    products: FloatArray, results: FloatArray, rates: FloatArray | float
) -> FloatArray:
    """Return `products` in the unit of `results`. All arguments are positive or NaN.

    Each is multiplied or divided by its rate and by 100, or not, whichever brings it closest.
    """
    with np.errstate(all="ignore"):
        residuals = np.log(results / products)
        log_rates = np.nan_to_num(np.log(rates), neginf=0)
    best = np.zeros(len(products))
    for log_rate in (0, log_rates, -log_rates):
        shift = log_rate + _LOG_100 * np.clip(np.rint((residuals - log_rate) / _LOG_100), -1, 1)
        best = np.where(abs(residuals - shift) < abs(residuals - best), shift, best)
    return np.asarray(products * np.exp(best))


def _compute_log_errors(residuals: FloatArray, log_rates: FloatArray) -> FloatArray:
    errors = [abs(residuals + log_rates), abs(residuals - log_rates)]
    errors += [abs(error - np.float32(_LOG_100)) for error in errors]
    return np.asarray(np.minimum.reduce(errors))


def _score_errors(errors: FloatArray) -> FloatArray:
    """Return the score of each relative error: 6 for 0.03%, 0 for 13%, and 0 for NaN."""
    scores = np.clip(-np.log(errors + 1e-9) - 2, _MIN_ROW_SCORE, _MAX_ROW_SCORE)
    return np.where(np.isnan(scores), 0, scores)


def compute_differences(balances: FloatArray, groups: IndexArray) -> FloatArray:
    """Return each balance minus the previous stated one of its group, or NaN if there is none."""
    rows = np.flatnonzero(~np.isnan(balances))
    rows = rows[np.argsort(groups[rows], kind="stable")]
    differences = np.full(len(balances), np.nan)
    differences[rows[1:]] = np.where(np.diff(groups[rows]), np.nan, np.diff(balances[rows]))
    return differences


def estimate_rounding(values: FloatArray) -> float:
    """Return the unit of the last decimal place that `values` use, from 1 down to 1e-8."""
    finite = values[np.isfinite(values)][:10_000]
    units = (10.0**-decimal_count for decimal_count in range(8))
    return next(
        (unit for unit in units if (abs(finite / unit - np.rint(finite / unit)) < 1e-4).all()), 1e-8
    )


def match_running_sum(balances: FloatArray, changes: FloatArray, groups: IndexArray) -> BoolArray:
    """Return a mask of the rows whose balance moves by the size of their change, up or down.

    The rows are in chronological order, and each of `groups` has its own balance. Fractional
    balances may be off by rounding.
    """
    steps = abs(compute_differences(balances, groups))
    tolerance = min(1.5 * estimate_rounding(balances), 0.02)
    return np.asarray((abs(steps - abs(changes)) <= tolerance) & (steps > tolerance))


def mask_texts(profile: ColumnProfile, mask: BoolArray) -> ColumnProfile:
    """Return `profile` with the cells outside `mask` empty."""
    return replace(profile, texts=np.where(mask, profile.texts, "").tolist())


def is_one_to_one(first: ColumnProfile, second: ColumnProfile) -> bool:
    """Return whether the columns' texts determine each other, as a ticker and a name do.

    Rows in which either is empty are skipped. One text in five may have a second spelling.
    """
    pairs = {pair for pair in zip(first.texts, second.texts, strict=True) if all(pair)}
    counts = [len(set(texts)) for texts in zip(*pairs, strict=True)]
    return bool(pairs) and len(pairs) <= 1.2 * min(counts)


def score_partition(columns: Sequence[ColumnProfile], shapes: Sequence[Hashable]) -> float:
    """Return the log-likelihood of predicting each shape from earlier rows with the same texts."""
    totals = Counter(shapes)
    counts: Counter[Hashable] = Counter()
    score = 0.0
    for row, shape in enumerate(shapes):
        key = tuple(column.texts[row] for column in columns)
        score += math.log((counts[key, shape] + totals[shape] / len(shapes)) / (counts[key] + 1))
        counts.update((key, (key, shape)))
    return score


def compute_fraction(profile: ColumnProfile, predicate: Callable[[str], object]) -> float:
    """Return the fraction of the filled cells, among the 30 commonest texts, that match."""
    counts = Counter(filter(None, profile.texts)).most_common(30)
    total = sum(count for _, count in counts)
    return sum(count for text, count in counts if predicate(text[:200])) / (total or 1)


def compute_log_steps(values: FloatArray, groups: IndexArray) -> FloatArray:
    """Return the sizes of the changes between consecutive values of a group, on a log scale."""
    sizes = np.where((abs(values) > 0) & (groups >= 0), abs(values), np.nan)
    steps = abs(compute_differences(np.log(sizes), groups))
    return steps[np.isfinite(steps)]


def score_continuity(prices: FloatArray, groups: IndexArray) -> float:
    """Return the evidence that `prices` differ less within `groups` than between them."""
    steps = compute_log_steps(prices, groups)
    logs = np.sort(np.log(abs(prices[(abs(prices) > 0) & np.isfinite(prices) & (groups >= 0)])))
    # The base rate of small steps is that between all pairs of rows, smoothed.
    pair_count = 2 * (np.searchsorted(logs, logs + MAX_PRICE_STEP) - np.arange(len(logs)) - 1).sum()
    base_rate = min((pair_count + 2) / (len(logs) * (len(logs) - 1) + 12), 0.7)
    ratios = np.where(steps < MAX_PRICE_STEP, 0.7 / base_rate, 0.3 / (1 - base_rate))
    return float(np.log(ratios).sum())


def is_row_numbering(profile: ColumnProfile) -> bool:
    """Return whether the numbers of a column count from 1."""
    numbers = profile.numbers[np.isfinite(profile.numbers)]
    return len(numbers) > 1 and np.array_equal(numbers, np.arange(len(numbers)) + 1)
