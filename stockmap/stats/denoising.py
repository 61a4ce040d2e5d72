"""Denoising of returns: short factor-loading vectors that position the stocks on the map.

The vectors serve only the layout. Every reported similarity comes from `SimilarityMatrix`.
"""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from stockmap.stats.arrays import (
    BoolArray,
    FloatArray,
    RowSelector,
    count_by_day,
    count_by_row,
    split_into_blocks,
)
from stockmap.stats.similarity import MARGIN_STANDARD_ERRORS, SimilarityMatrix, normalize_rows
from stockmap.utils.threads import limit_blas_threads, parallel_map

_ITERATION_COUNT = 3
_RANDOM_ROW_COUNT = 1021  # Tickers may share a row of random weights, which does no harm.
_OVERSAMPLING_AXES = 8  # Extra axes that speed up the convergence of the requested ones.
_MIN_PROJECTION_COVERAGE = 0.95  # Below this fraction of days, loadings need a regression.
_RIDGE_PENALTY = 0.5  # The assumed residual variance, where each stock's variance is 1.
_MIN_VARIANCE = np.float32(1e-6)


@dataclass(frozen=True)
class DenoisingParameters:
    """The constants of `denoise_returns`. scripts/evaluation/evaluate_map.py selects them.

    Attributes:
        clip_limit: The limit on a standardised return, in standard deviations.
        factor_count: The number of principal components to keep.
        min_exponent: The lower limit on the power to which a factor's variance above the noise is
            raised. A power of 1 keeps the factors' proportions, and 0 weights them all equally.
    """

    clip_limit: float = 2
    factor_count: int = 50
    min_exponent: float = 0.6


@dataclass(frozen=True, eq=False)
class DenoisedReturns:
    """The stocks' directions in factor space.

    Attributes:
        vectors: Unit vectors, shape (n_stocks, n_factors).
        distance_scales: Each stock's factor on its distances, shape (n_stocks,). It is 1 for a
            full history, and larger for a shorter one, whose direction is less certain.
    """

    vectors: FloatArray
    distance_scales: FloatArray

    def compute_distances(self, rows: RowSelector, columns: RowSelector) -> FloatArray:
        """Return a block of cosine distances, each multiplied by both stocks' scales."""
        row_terms, column_terms = self._distance_terms
        distances: FloatArray = row_terms[rows] @ column_terms[columns].T
        return distances

    @cached_property
    def _distance_terms(self) -> tuple[FloatArray, FloatArray]:
        """Two matrices whose product is the distance matrix, so a block takes one operation."""
        scales = self.distance_scales[:, None]
        scaled_vectors = scales * self.vectors
        return np.hstack([scales, scaled_vectors]), np.hstack([scales, -scaled_vectors])


def denoise_returns(
    similarity: SimilarityMatrix,
    tickers: Iterable[str],
    parameters: DenoisingParameters = DenoisingParameters(),
) -> DenoisedReturns:
    """Reduce the returns of `similarity` to weighted loadings on their principal components.

    `tickers` names the rows. The result is deterministic, and independent of the thread count.
    """
    is_observed = similarity.is_observed
    day_counts = count_by_row(is_observed).astype(np.float32)
    with limit_blas_threads():
        blocks = _standardize_returns(similarity, day_counts, parameters.clip_limit)
        # One more factor than is kept, because its variance is the estimate of the noise.
        factors, loadings = _compute_factors(blocks, tickers, parameters.factor_count + 1)
        variances = np.maximum(np.square(loadings).mean(axis=0), _MIN_VARIANCE)
        rows = np.flatnonzero(day_counts < _MIN_PROJECTION_COVERAGE * similarity.day_count)
        loadings[rows] = _regress_on_factors(loadings[rows], is_observed[rows], factors, variances)
    # The weights fall to zero at the last factor, so that a change of rank there moves no stock.
    signal_variances = np.maximum(variances - variances[-1], 0)
    # The exponent keeps the market from outweighing the sectors. It is nearer to 1 if the factors
    # explain most of the variance, as in a list of funds, whose plain cosines have little noise.
    exponent = max(parameters.min_exponent, signal_variances.sum() / day_counts.mean())
    weights = np.sqrt(signal_variances**exponent / variances)
    # This is the error margin of `SimilarityMatrix`, with 1 - s² approximated by 2 (1 - s).
    margins = 2 * MARGIN_STANDARD_ERRORS * (day_counts**-0.5 - similarity.day_count**-0.5)
    return DenoisedReturns(normalize_rows(loadings * weights), 1 + margins)


def _standardize_returns(
    similarity: SimilarityMatrix, day_counts: FloatArray, clip_limit: float
) -> list[FloatArray]:
    """Scale each day and then each stock to unit variance, and clip. Return blocks of rows.

    Otherwise a few days of crisis or of company news would determine the factors. A missing return
    is 0.
    """
    unit_vectors = similarity.unit_vectors
    row_blocks = split_into_blocks(*unit_vectors.shape)

    def sum_squares_by_day(rows: slice) -> FloatArray:
        sums: FloatArray = day_counts[rows] @ np.square(unit_vectors[rows])
        return sums

    day_variances = np.sum(parallel_map(sum_squares_by_day, row_blocks), axis=0)
    day_variances /= np.maximum(count_by_day(similarity.is_observed), 1)
    day_scales = np.maximum(day_variances, _MIN_VARIANCE) ** -0.5

    def standardize_block(rows: slice) -> FloatArray:
        def scale_to_unit_variance() -> None:
            variances = np.einsum("ij,ij->i", block, block) / day_counts[rows]
            np.multiply(block, np.maximum(variances, 1e-30)[:, None] ** -0.5, out=block)

        block: FloatArray = unit_vectors[rows] * day_scales
        scale_to_unit_variance()
        np.clip(block, -clip_limit, clip_limit, out=block)
        scale_to_unit_variance()
        return block

    return parallel_map(standardize_block, row_blocks)


def _compute_factors(
    blocks: list[FloatArray], tickers: Iterable[str], count: int
) -> tuple[FloatArray, FloatArray]:
    """Find the leading principal axes of the stacked `blocks` by subspace iteration.

    The iteration stops before the weakest axes have converged, so they depend on its random start.
    That start is keyed by ticker, and not by row or day, so that a small change of the list or of
    the period changes them little.

    Returns:
        Orthonormal factor returns (n_days, count), and the rows' projections (n_stocks, count).
    """
    shape = _RANDOM_ROW_COUNT, count + _OVERSAMPLING_AXES
    random_rows = np.random.default_rng(0).standard_normal(shape, np.float32)
    keys = [zlib.crc32(ticker.encode()) % _RANDOM_ROW_COUNT for ticker in tickers]
    projections: FloatArray = random_rows[keys]
    boundaries = np.cumsum([len(block) for block in blocks[:-1]], dtype=int)
    for _ in range(_ITERATION_COUNT):
        pairs = zip(blocks, np.split(projections, boundaries), strict=True)
        basis = _orthonormalize(np.sum(parallel_map(lambda pair: pair[0].T @ pair[1], pairs), 0))
        projections = np.vstack(parallel_map(partial(np.dot, b=basis), blocks))
    rotation = np.linalg.eigh(projections.T @ projections).eigenvectors[:, ::-1][:, :count]
    return basis @ rotation, projections @ rotation


def _orthonormalize(columns: FloatArray) -> FloatArray:
    """Return an orthonormal basis by Cholesky QR, which is several times as fast as `linalg.qr`."""
    columns = columns.astype(np.float64)
    gram_matrix = columns.T @ columns
    # The shift keeps the matrix positive definite if the columns are linearly dependent.
    gram_matrix += 1e-14 * (1 + gram_matrix.trace()) * np.eye(len(gram_matrix))
    inverse = np.linalg.inv(np.linalg.cholesky(gram_matrix, upper=True))
    return np.asarray(columns @ inverse, np.float32)


def _regress_on_factors(
    projections: FloatArray, is_observed: BoolArray, factors: FloatArray, variances: FloatArray
) -> FloatArray:
    """Convert the projections of zero-filled returns to ridge loadings on the observed days.

    The factors are not orthogonal over a part of the period, so mere projections would group the
    stocks that lack the same days.
    """
    penalties = _RIDGE_PENALTY / variances
    penalty_matrix = np.diag(penalties)

    def solve_block(rows: slice) -> FloatArray:
        observed_factors = (factors[is_row_observed] for is_row_observed in is_observed[rows])
        gram_matrices = np.array([part.T @ part for part in observed_factors])
        gram_matrices = gram_matrices.reshape(-1, *penalty_matrix.shape) + penalty_matrix
        return np.linalg.solve(gram_matrices, projections[rows, :, None])[..., 0]

    loadings = np.vstack(parallel_map(solve_block, split_into_blocks(*is_observed.shape)))
    return np.asarray(loadings * (1 + penalties))  # Matches the projection for a full history.
