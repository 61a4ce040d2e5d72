"""Screens that exclude securities unsuitable as suggestions.

Stale, halted or erratic series correlate with nothing, so they would otherwise rank first. Each
threshold is a constant or a smooth function of the universe's typical member, so that adding or
removing one stock never changes the rules abruptly.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stockmap.model.messages.message import Message, MessageCode
from stockmap.model.messages.suggestion_codes import SuggestionCode
from stockmap.model.security_type import SecurityType
from stockmap.stats import features
from stockmap.stats.arrays import TRADING_DAYS_PER_YEAR, BoolArray, FloatArray
from stockmap.suggestions.security_features import SecurityFeatures

CASH_LIKE_VOLATILITY = 0.025  # annualized
LIQUID_TRADED_VALUE_USD = 5e6  # per day
_MAX_DAYS_WITHOUT_PRICE_CHANGE = 10
_MAX_DRAWDOWN = 0.8  # raised to the universe's median if that is deeper
_MIN_INVERSE_SIMILARITY = -0.7
_MAX_LEVERAGE = 1.7
_MAX_EXCESS_DAILY_GAIN = 0.2  # above the universe's median
GREATER_THAN, LESS_THAN = np.greater, np.less
_EXCLUDED_TYPE_CODES = {
    SecurityType.LEVERAGED: SuggestionCode.TYPE_LEVERAGED_FUND,
    SecurityType.INDEX: SuggestionCode.TYPE_INDEX,
    SecurityType.CLOSED_END: SuggestionCode.TYPE_CLOSED_END_FUND,
    SecurityType.SPAC: SuggestionCode.TYPE_SPAC,
    SecurityType.PARTNERSHIP: SuggestionCode.TYPE_PARTNERSHIP,
    SecurityType.OTHER: SuggestionCode.TYPE_OTHER,
}


@dataclass(frozen=True)
class ScreenThresholds:
    """The thresholds that involve a trade-off, tuned by scripts/evaluation/tune_screens.py."""

    max_volatility: float = 0.5
    max_relative_volatility: float = 1.15  # multiple of the universe's lower quartile
    max_unchanged_fraction: float = 0.03
    max_relative_unchanged: float = 2.5  # multiple of the fraction expected from tick sizes


class ScreenRule(NamedTuple):
    """A row fails if `fails_if(feature, threshold)` and `is_applicable` are both true."""

    feature: ArrayLike
    fails_if: np.ufunc
    threshold: ArrayLike
    message_code: MessageCode
    is_applicable: BoolArray | bool = True


def build_screen_rules(
    security_features: SecurityFeatures, thresholds: ScreenThresholds
) -> list[ScreenRule]:
    """Build the rules, in the order in which failures are reported."""
    day_counts = security_features.returns.observation_counts
    return_ratio, min_return_ratio = security_features.recent_abs_return_ratio
    min_day_count = min(0.6 * np.quantile(day_counts, 0.75), 3 * TRADING_DAYS_PER_YEAR)
    max_halted_days = min(0.1 * len(security_features.returns.dates), TRADING_DAYS_PER_YEAR / 4)
    min_volatility = np.where(
        security_features.is_fund,
        CASH_LIKE_VOLATILITY,
        max(security_features.bond_volatility_threshold, CASH_LIKE_VOLATILITY),
    )
    max_volatility = max(
        thresholds.max_volatility,
        thresholds.max_relative_volatility * np.quantile(security_features.max_volatility, 0.25),
    )
    max_unchanged_fraction = np.maximum(
        thresholds.max_unchanged_fraction * security_features.peer_similarity_score,
        thresholds.max_relative_unchanged * security_features.expected_unchanged_fraction,
    )
    return [
        # Broad funds are exempt: a data source can lag, and bonds move inversely to stocks.
        ScreenRule(
            security_features.days_since_price_change,
            GREATER_THAN,
            _MAX_DAYS_WITHOUT_PRICE_CHANGE,
            SuggestionCode.NOT_TRADING,
            ~security_features.is_broad_fund,
        ),
        ScreenRule(day_counts, LESS_THAN, min_day_count, SuggestionCode.HISTORY_TOO_SHORT),
        ScreenRule(
            security_features.halted_day_counts,
            GREATER_THAN,
            max_halted_days + np.median(security_features.halted_day_counts),
            SuggestionCode.TOO_MANY_HALTED_DAYS,
        ),
        ScreenRule(
            security_features.volatility,
            LESS_THAN,
            min_volatility,
            SuggestionCode.VOLATILITY_TOO_LOW,
        ),
        ScreenRule(
            security_features.max_volatility,
            GREATER_THAN,
            max_volatility,
            SuggestionCode.VOLATILITY_TOO_HIGH,
        ),
        ScreenRule(
            security_features.current_drawdown,
            GREATER_THAN,
            np.maximum(_MAX_DRAWDOWN, np.median(security_features.current_drawdown)),
            SuggestionCode.DRAWDOWN_TOO_DEEP,
        ),
        ScreenRule(
            security_features.peers.inverse_similarity,
            LESS_THAN,
            _MIN_INVERSE_SIMILARITY,
            SuggestionCode.LIKELY_INVERSE_FUND,
            ~security_features.is_broad_fund,
        ),
        ScreenRule(
            features.estimate_leverage(security_features.volatility, security_features.peers),
            GREATER_THAN,
            _MAX_LEVERAGE,
            SuggestionCode.LIKELY_LEVERAGED_FUND,
            ~security_features.is_broad_fund,
        ),
        ScreenRule(
            return_ratio, LESS_THAN, min_return_ratio, SuggestionCode.LIKELY_TAKEOVER_TARGET
        ),
        ScreenRule(
            security_features.max_daily_gain_last_week,
            GREATER_THAN,
            _MAX_EXCESS_DAILY_GAIN + np.median(security_features.max_daily_gain_last_week),
            SuggestionCode.RECENT_PRICE_JUMP,
        ),
        # One exchange shows only a small part of a European fund's trading.
        ScreenRule(
            security_features.daily_traded_value,
            LESS_THAN,
            _compute_min_traded_value(security_features),
            SuggestionCode.ILLIQUID,
            ~security_features.is_european_fund,
        ),
        ScreenRule(
            security_features.unchanged_fraction,
            GREATER_THAN,
            max_unchanged_fraction,
            SuggestionCode.STALE_PRICE,
            np.isnan(security_features.daily_traded_value) & ~security_features.is_broad_fund,
        ),
    ]


class Screens:
    """The screen results for one dataset. `passed` is a mask of shape `(n_stocks,)`."""

    def __init__(self, security_features: SecurityFeatures, thresholds: ScreenThresholds) -> None:
        self.features = security_features
        self._rules = build_screen_rules(security_features, thresholds)
        self._failures = np.array(
            [
                rule.fails_if(rule.feature, rule.threshold) & rule.is_applicable
                for rule in self._rules
            ]
        )
        fails_any_rule = self._failures.any(axis=0)
        self.passed: BoolArray = ~security_features.has_ineligible_type & ~fails_any_rule

    def get_failure_reason(self, row: int) -> Message:
        """Return the message of the first rule that `row` fails. `row` must not have passed."""
        if self.features.has_ineligible_type[row]:
            return _EXCLUDED_TYPE_CODES[self.features.security_types[row]]()
        rule = self._rules[self._failures[:, row].argmax()]
        value = np.asarray(rule.feature)
        limit = np.asarray(rule.threshold)
        return rule.message_code(value=value[row], limit=limit[row] if limit.ndim else limit)


def _compute_min_traded_value(security_features: SecurityFeatures) -> FloatArray:
    """Return the minimum daily traded value in local currency, lowered for a small market."""
    traded_values_usd = security_features.daily_traded_value_usd[
        ~np.isnan(security_features.daily_traded_value)
    ]
    # The market's 75th percentile applies to funds, and its 60th to stocks.
    market_threshold = (
        np.where(security_features.is_fund, *np.quantile(traded_values_usd, [0.75, 0.6]))
        if len(traded_values_usd)
        else np.nan
    )
    min_traded_value: FloatArray = np.fmin(
        LIQUID_TRADED_VALUE_USD / security_features.usd_rates,
        market_threshold / np.nan_to_num(security_features.usd_rates, nan=1),
    )
    return min_traded_value
