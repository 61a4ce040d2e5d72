"""Pairwise-complete cosine similarity of returns, over a full period or a rolling window.

Log returns have shape (n_stocks, n_days), with NaN for a missing value.
"""

from functools import cached_property

import numpy as np

from stockmap.stats.arrays import (
    FloatArray,
    RowSelector,
    count_by_day,
    count_by_row,
    fill_nan_with_zero,
    split_into_blocks,
)

ALL_ROWS = slice(None)
# Among thousands of pairs with few shared days, sampling errors of this size are expected.
MARGIN_STANDARD_ERRORS = 3


def compute_min_overlap(days: int) -> int:
    """Return the minimum number of shared days for a known similarity in a period of `days`."""
    return int(np.clip(days // 2, 10, 60))


class SimilarityMatrix:
    """Cosine similarity matrix of (n_stocks, n_days) log returns, computed in blocks on demand.

    Each pair is compared on the days that both stocks have, and is NaN if they share fewer than
    `min_overlap`. Blocks have shape (n_rows, n_columns).
    """

    def __init__(self, log_returns: FloatArray, min_overlap: int | None = None) -> None:
        self.is_observed = ~np.isnan(log_returns)
        self.min_overlap = (
            compute_min_overlap(log_returns.shape[1]) if min_overlap is None else min_overlap
        )
        # Zeros exclude a day from dot products; `_compute_cosines` also excludes it from norms.
        self.unit_vectors = fill_nan_with_zero(log_returns).astype(np.float32, copy=False)
        self._sum_squares = np.einsum("ij,ij->i", self.unit_vectors, self.unit_vectors)
        self.unit_vectors /= np.maximum(np.sqrt(self._sum_squares), np.float32(1e-30))[:, None]
        self._observation_counts = count_by_row(self.is_observed).astype(np.float32)
        # The maximum number of days that a pair can share.
        self.day_count = int(self.is_observed.any(axis=0).sum())
        self.has_gaps = self._observation_counts < self.day_count  # Rows without gaps are faster.

    def __len__(self) -> int:
        return len(self.unit_vectors)

    def compute_block(
        self, rows: RowSelector = ALL_ROWS, columns: RowSelector = ALL_ROWS
    ) -> FloatArray:
        """Return the similarities of `rows` to `columns`; NaN where unknown."""
        return self._compute_cosines(rows, columns, self._count_shared_days_compact(rows, columns))

    def compute_block_with_margin(
        self, rows: RowSelector, columns: RowSelector
    ) -> tuple[FloatArray, FloatArray]:
        """Return the similarities and their error margins in excess of a full-period pair's."""
        days = self._count_shared_days_compact(rows, columns)
        cosine = self._compute_cosines(rows, columns, days)
        return cosine, self._compute_error_margin(cosine, days)

    def compute_cosine_distances(self, rows: RowSelector, columns: RowSelector) -> FloatArray:
        """Return 1 - (similarity - error margin), which penalises pairs with few shared days."""
        days = self._count_shared_days_compact(rows, columns)
        cosine = self._compute_cosines(rows, columns, days)
        if (days < self.day_count).any():
            cosine -= self._compute_error_margin(cosine, days)
        return np.subtract(1, cosine, out=cosine)

    def compute_euclidean_distances(self, rows: RowSelector, columns: RowSelector) -> FloatArray:
        """Return mean squared return differences on shared days, increased by the error margin."""
        row_squares = self._sum_shared_squares(rows, columns)
        column_squares = self._sum_shared_squares(columns, rows).T
        cosine, margin = self.compute_block_with_margin(rows, columns)
        squares = (
            row_squares
            + column_squares
            - 2 * np.sqrt(row_squares * column_squares) * (cosine - margin)
        )
        distances: FloatArray = np.maximum(squares, 0) / np.maximum(
            self.count_shared_days(rows, columns), 1
        )
        return distances

    def count_shared_days(self, rows: RowSelector, columns: RowSelector) -> FloatArray:
        """Return the number of days on which both stocks of each pair have a return."""
        shape = len(self._observation_counts[rows]), len(self._observation_counts[columns])
        return np.broadcast_to(self._count_shared_days_compact(rows, columns), shape)

    def _count_shared_days_compact(self, rows: RowSelector, columns: RowSelector) -> FloatArray:
        """Return broadcastable shared-day counts; an axis without gaps has length 1."""
        row_gaps, column_gaps = self._find_rows_with_gaps(rows), self._find_rows_with_gaps(columns)
        full_day_count = np.full(1, self.day_count, np.float32)
        days: FloatArray = np.minimum(
            (full_day_count if row_gaps is None else self._observation_counts[rows])[:, None],
            full_day_count if column_gaps is None else self._observation_counts[columns],
        )
        if row_gaps is not None and column_gaps is not None:
            row_selector = (
                row_gaps
                if isinstance(row_gaps, slice) or isinstance(column_gaps, slice)
                else row_gaps[:, None]
            )
            days[row_selector, column_gaps] = self._sum_masked_squares(
                columns, column_gaps, self.is_observed[rows][row_gaps]
            ).T
        return days

    def _compute_cosines(
        self, rows: RowSelector, columns: RowSelector, days: FloatArray
    ) -> FloatArray:
        unit_vectors = self.unit_vectors[rows]
        # NumPy multiplies a matrix by its own transpose in half the time.
        cosine: FloatArray = (
            unit_vectors @ (unit_vectors if rows is columns else self.unit_vectors[columns]).T
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            self._rescale_to_shared_days(cosine, rows, columns)
        unknown = days < self.min_overlap
        if unknown.any():
            np.copyto(cosine, np.nan, where=unknown)
        cosine[self._sum_squares[rows] == 0] = cosine[:, self._sum_squares[columns] == 0] = np.nan
        return np.clip(cosine, -1, 1, out=cosine)

    def _rescale_to_shared_days(
        self, cosine: FloatArray, rows: RowSelector, columns: RowSelector
    ) -> None:
        """Renormalise `cosine` in place, so that each norm covers only the pair's shared days."""
        row_gaps, column_gaps = self._find_rows_with_gaps(rows), self._find_rows_with_gaps(columns)
        if column_gaps is not None:
            column_fractions = self._compute_shared_square_fraction(columns, column_gaps, rows).T
        if row_gaps is not None:
            row_fractions = (
                column_fractions.T.copy()
                if rows is columns
                else self._compute_shared_square_fraction(rows, row_gaps, columns)
            )
            if column_gaps is not None:  # A single product keeps the rounding symmetric.
                row_fractions[:, column_gaps] *= column_fractions[row_gaps]
                column_fractions[row_gaps] = 1
            cosine[row_gaps] /= np.sqrt(row_fractions, out=row_fractions)
        if column_gaps is not None:
            cosine[:, column_gaps] /= np.sqrt(column_fractions, out=column_fractions)

    def _compute_error_margin(self, cosine: FloatArray, days: FloatArray) -> FloatArray:
        with np.errstate(divide="ignore"):
            errors = MARGIN_STANDARD_ERRORS / np.sqrt(days) - MARGIN_STANDARD_ERRORS / np.sqrt(
                np.float32(self.day_count)
            )
        margin: FloatArray = np.square(cosine)
        np.subtract(1, margin, out=margin)
        margin *= errors
        return margin

    def _sum_shared_squares(self, rows: RowSelector, columns: RowSelector) -> FloatArray:
        """Return each row's sum of squares over each column's observed days."""
        sum_squares: FloatArray = (
            self._compute_shared_square_fraction(columns, ALL_ROWS, rows).T
            * self._sum_squares[rows, None]
        )
        return sum_squares

    def _compute_shared_square_fraction(
        self, rows: RowSelector, subset: RowSelector, columns: RowSelector
    ) -> FloatArray:
        """Return the fraction of each column's sum of squares on each row's observed days."""
        return self._sum_masked_squares(rows, subset, self.unit_vectors[columns])

    def _sum_masked_squares(
        self, rows: RowSelector, subset: RowSelector, values: np.ndarray
    ) -> FloatArray:
        """Sum the squares of each row of `values` over the observed days of `rows[subset]`."""
        row_indices = np.arange(len(self))[rows][subset]
        sums = np.empty((len(row_indices), len(values)), np.float32)
        for row_block in split_into_blocks(len(row_indices), values.shape[1]):
            mask = self.is_observed[row_indices[row_block]].astype(np.float32)
            for column_block in split_into_blocks(*values.shape):
                np.matmul(
                    mask,
                    np.square(values[column_block], dtype="f4").T,
                    out=sums[row_block, column_block],
                )
        return sums

    def _find_rows_with_gaps(self, rows: RowSelector) -> RowSelector | None:
        """Return the indices within `rows` that have gaps, or None; a prefix is a no-copy slice."""
        indices = np.flatnonzero(self.has_gaps[rows])
        if not len(indices):
            return None
        return slice(len(indices)) if indices[-1] < len(indices) else indices

    @property
    def rms_returns(self) -> FloatArray:
        """The root mean square return of each stock, shape (n_stocks,)."""
        rms: FloatArray = np.sqrt(self._sum_squares / np.maximum(self._observation_counts, 1))
        return rms

    @cached_property
    def imputed_vectors(self) -> FloatArray:
        """Unit vectors (n_stocks, n_days) for methods that need complete data, not for reporting.

        A missing day is imputed as beta times the market return, so that recently listed stocks do
        not cluster merely because they lack the same days.
        """
        vectors = self.unit_vectors.copy()
        if self.has_gaps.any():
            has_gaps = self.has_gaps
            market = _compute_daily_mean(vectors, self.is_observed)
            expected = (
                _compute_betas(vectors[has_gaps], self.is_observed[has_gaps], market)[:, None]
                * market
            )
            vectors[has_gaps] = normalize_rows(
                np.where(self.is_observed[has_gaps], vectors[has_gaps], expected)
            )
        return vectors


def compute_market_returns(log_returns: FloatArray) -> FloatArray:
    """Return the equal-weighted mean of each day's available returns, shape (n_days,)."""
    return _compute_daily_mean(fill_nan_with_zero(log_returns), ~np.isnan(log_returns))


def _compute_daily_mean(filled: FloatArray, is_observed: np.ndarray) -> FloatArray:
    mean: FloatArray = filled.sum(axis=0) / np.maximum(count_by_day(is_observed), 1)
    return mean.astype(np.float32)


def remove_market_factor(log_returns: FloatArray) -> FloatArray:
    """Return the residuals of each stock's no-intercept regression on the market return."""
    filled = fill_nan_with_zero(log_returns)
    is_observed = ~np.isnan(log_returns)
    market = _compute_daily_mean(filled, is_observed)
    residuals: FloatArray = (
        log_returns - _compute_betas(filled, is_observed, market)[:, None] * market
    )
    return residuals


def _compute_betas(filled: FloatArray, is_observed: np.ndarray, market: FloatArray) -> FloatArray:
    # Avoid BLAS, whose rounding depends on the thread count: these values initialise the map.
    sum_squares = np.einsum("ij,j->i", is_observed.astype(np.float32), np.square(market))
    betas: FloatArray = np.einsum("ij,j->i", filled, market) / np.maximum(
        sum_squares, np.float32(1e-30)
    )
    return betas


def normalize_rows(log_returns: FloatArray) -> FloatArray:
    lengths = np.sqrt(np.einsum("ij,ij->i", log_returns, log_returns))
    unit_vectors: FloatArray = log_returns / np.maximum(lengths, np.float32(1e-30))[:, None]
    return unit_vectors


def compute_rolling_similarity(first: FloatArray, second: FloatArray, days: int) -> FloatArray:
    """Return the cosine similarity of two (n_days,) series in trailing windows of `days`.

    The result is NaN before the first full window, and where a window has too few shared days.
    """
    shared = ~np.isnan(first + second)
    a, b = np.where(shared, [first, second], 0).astype(float)
    window = np.ones(days)
    dot, left, right, count = (
        np.convolve(x, window, "valid") for x in (a * b, a * a, b * b, shared)
    )
    similarity = np.full(len(first), np.nan)
    is_observed = (count >= compute_min_overlap(days)) & (left * right > 0)
    np.divide(dot, np.sqrt(left * right), out=similarity[days - 1 :], where=is_observed)
    return similarity


def compute_mean_similarity(log_returns: FloatArray) -> float:
    """Return the mean of the known off-diagonal similarities, or NaN if there are none."""
    matrix = SimilarityMatrix(log_returns).compute_block()
    np.fill_diagonal(matrix, np.nan)
    known_similarities = matrix[~np.isnan(matrix)]
    return float(known_similarities.mean()) if len(known_similarities) else np.nan
