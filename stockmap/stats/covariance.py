"""One-year-ahead covariance estimation by exponential weighting, winsorising and shrinkage."""

import numpy as np

from stockmap.stats.arrays import TRADING_DAYS_PER_YEAR, FloatArray, IndexArray
from stockmap.stats.features import compute_market_similarity
from stockmap.stats.returns import Returns
from stockmap.stats.risk_measures import fill_unknown_similarities
from stockmap.stats.similarity import ALL_ROWS, SimilarityMatrix

HALF_LIVES_DAYS = (TRADING_DAYS_PER_YEAR / 4, TRADING_DAYS_PER_YEAR, np.inf)
WINSORIZE_SIGMAS = 3
SHRINKAGE = 1 / 3


def compute_decay_weights(days: int) -> FloatArray:
    """Return (days,) weights summing to 1: the mean of one exponential decay per half-life."""
    ages = np.arange(days)[::-1]
    decay = 0.5 ** (ages / np.array(HALF_LIVES_DAYS)[:, None])
    weights: FloatArray = (decay / decay.sum(axis=1, keepdims=True)).mean(axis=0, dtype=np.float32)
    return weights


class CovarianceEstimator:
    """Exponentially weighted, winsorised estimator, shrunk towards a one-factor market model.

    Attributes:
        volatilities: Expected annualised volatilities, shape (n_stocks,).
    """

    def __init__(self, returns: Returns, weekly: bool) -> None:
        weights = compute_decay_weights(len(returns.dates))
        # Volatility is not winsorised, because a crash is real risk.
        scaled_returns, sessions, sessions_per_year = returns.compute_session_scaling()
        returns_per_year = (
            sessions_per_year * np.count_nonzero(~np.isnan(scaled_returns), axis=1) / sessions
        )
        self.volatilities = _compute_weighted_rms(scaled_returns, weights) * np.sqrt(
            returns_per_year, dtype=np.float32
        )
        # Winsorise: a few non-recurring, company-specific returns would mask a stock's similarity.
        clip_limits = (
            WINSORIZE_SIGMAS * _compute_weighted_rms(returns.daily, np.ones_like(weights))[:, None]
        )
        log_returns = np.clip(returns.daily, -clip_limits, clip_limits)
        log_returns = returns.sum_five_day_windows(log_returns) if weekly else log_returns
        self._similarity = SimilarityMatrix(log_returns * np.sqrt(weights))
        self._market_similarity = compute_market_similarity(self._similarity.imputed_vectors)

    def compute_sample_similarity(self, columns: IndexArray) -> FloatArray:
        """Return unshrunk similarities of shape (n_stocks, len(columns)); NaN where unknown."""
        return self._similarity.compute_block(ALL_ROWS, columns)

    def shrink_similarity(self, sample_similarity: FloatArray, columns: IndexArray) -> FloatArray:
        """Shrink (n_stocks, len(columns)) similarities towards the market model; NaN becomes 1.

        The lowest of thousands of similarities are partly sampling error, which an optimiser would
        select.
        """
        market_model = np.outer(self._market_similarity, self._market_similarity[columns])
        return fill_unknown_similarities(
            (1 - SHRINKAGE) * sample_similarity + SHRINKAGE * market_model
        )

    @property
    def factors(self) -> FloatArray:
        """Factors (n_stocks, n_days + 1) whose row dot products are the shrunk similarities.

        The last column is the market factor. Missing days are imputed from the market, because
        pairwise estimates on different days can be inconsistent, which an optimiser would exploit.
        """
        sample_factors = np.sqrt(1 - SHRINKAGE, dtype=np.float32) * self._similarity.imputed_vectors
        return np.column_stack(
            [sample_factors, np.sqrt(SHRINKAGE, dtype=np.float32) * self._market_similarity]
        )


def _compute_weighted_rms(log_returns: FloatArray, weights: FloatArray) -> FloatArray:
    """Return each row's weighted root mean square, ignoring NaN."""
    is_observed = ~np.isnan(log_returns)
    squares = np.fmax(np.square(log_returns), 0)  # Replaces NaN with 0.
    rms: FloatArray = np.sqrt(squares @ weights / (is_observed.astype(np.float32) @ weights))
    return rms
