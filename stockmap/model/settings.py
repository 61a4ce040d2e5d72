"""Map settings, suggestion options and date argument parsing."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from numbers import Integral
from typing import Annotated, Literal

from stockmap.model.money import parse_currency_code
from stockmap.utils.errors import InputError, require_choice
from stockmap.utils.serialization import Stored
from stockmap.utils.translation import tr

LayoutMethod = Literal["tsne", "pca", "mds", "isomap", "lle", "lda"]
DistanceMetric = Literal["cosine", "euclidean"]
Frequency = Literal["auto", "daily", "weekly"]
InitMethod = Literal["pca", "random"]
Objective = Literal["similarity", "volatility"]
DateLike = date | str | None

# Changing one of these recomputes the layout from scratch. Any other change uses a warm start.
COLD_START_SETTINGS = {"perplexity", "init", "seed", "denoise"}


@dataclass(frozen=True)
class Settings:
    """The immutable parameters that determine the map of a set of prices.

    Attributes:
        start: First date of the period. None means `years` before `end`.
        end: Last date of the period. None means the last date in the data.
        years: Length of the period if `start` is None, in (0, 200].
        frequency: "daily" or "weekly" returns. "auto" is weekly if exchanges close hours apart.
        remove_market: Whether to remove the market factor from the returns.
        falling_days: Whether to use only the days on which the market fell.
        metric: Distance between return series: "cosine" or "euclidean".
        currency: Currency to convert prices to. None leaves each in its local currency.
        layout: Embedding method: "tsne", "pca", "mds", "isomap", "lle" or "lda".
        denoise: Whether t-SNE lays out denoised returns, if the metric is "cosine" and there are
            enough stocks and days. It changes the positions only.
        perplexity: The t-SNE perplexity (effective number of neighbours), at least 1.
        init: The t-SNE initialization: "pca" or "random".
        seed: Random seed, in [0, 2**32).

    Raises:
        InputError: If a value is invalid, or `start` is not before `end`.
    """

    start: Annotated[date | None, Stored("start")] = None
    end: Annotated[date | None, Stored("end")] = None
    years: Annotated[float, Stored("years")] = 5
    frequency: Annotated[Frequency, Stored("frequency")] = "auto"
    remove_market: Annotated[bool, Stored("remove_market")] = False
    falling_days: Annotated[bool, Stored("falling_days")] = False
    metric: Annotated[DistanceMetric, Stored("metric")] = "cosine"
    currency: Annotated[str | None, Stored("currency")] = None
    layout: Annotated[LayoutMethod, Stored("layout")] = "tsne"
    perplexity: Annotated[float, Stored("perplexity")] = 30
    init: Annotated[InitMethod, Stored("init")] = "pca"
    seed: Annotated[int, Stored("seed")] = 0
    denoise: Annotated[bool, Stored("denoise")] = True

    def __post_init__(self) -> None:
        require_choice("layout", self.layout, LayoutMethod)
        require_choice("metric", self.metric, DistanceMetric)
        require_choice("frequency", self.frequency, Frequency)
        require_choice("init", self.init, InitMethod)
        if not 1 <= self.perplexity < math.inf:
            raise InputError(
                tr("perplexity must be a finite number >= 1, got {value}.", value=self.perplexity)
            )
        if not 0 < self.years <= 200:
            raise InputError(tr("years must be > 0 and <= 200, got {value}.", value=self.years))
        if not (isinstance(self.seed, Integral) and 0 <= self.seed < 2**32):
            raise InputError(
                tr(
                    "seed must be an integer from 0 to {maximum}, got {value!r}.",
                    maximum=2**32 - 1,
                    value=self.seed,
                )
            )
        if self.start and self.end and self.start >= self.end:
            raise InputError(
                tr(
                    "The period starts on {start:numeric}, not before its end, {end:numeric}.",
                    start=self.start,
                    end=self.end,
                )
            )
        if self.currency is not None:
            object.__setattr__(self, "currency", parse_currency_code(self.currency))

    def with_period_of(self, other: Settings) -> Settings:
        """Return a copy with the `start`, `end` and `years` of `other`."""
        return replace(self, start=other.start, end=other.end, years=other.years)


DEFAULT_SUGGESTION_COUNT = 10  # of the command and the API; the window's tab has room for eight


@dataclass(frozen=True)
class SuggestionOptions:
    """The objective, count and candidate filters for suggestions."""

    objective: Annotated[Objective, Stored("goal")] = "similarity"
    count: Annotated[int, Stored("count")] = 8
    # The fraction of the portfolio that one purchase becomes.
    weight: Annotated[float, Stored("weight")] = 0.05
    sectors: Annotated[tuple[str, ...], Stored("sectors")] = ()  # empty: all
    # None infers the value from the holdings or the universe.
    include_funds: Annotated[bool | None, Stored("funds")] = None
    excluded_tickers: Annotated[frozenset[str], Stored("never")] = frozenset()
    apply_screens: Annotated[bool, Stored("screens")] = True
    # Whether to allow narrow funds, single commodities, currencies and notes.
    include_niche: Annotated[bool, Stored("niche")] = False
    # The tickers that are always selected, in the order in which the user locked them.
    locked_tickers: Annotated[tuple[str, ...], Stored("locked")] = ()
    # Whether to select a basket as if the portfolio were empty.
    ignores_holdings: Annotated[bool, Stored("standalone")] = False

    def __post_init__(self) -> None:
        require_choice("goal", self.objective, Objective)
        if not isinstance(self.count, Integral) or self.count < 1:
            raise InputError(
                tr(
                    "count must be an integer >= {minimum}, got {value!r}.",
                    minimum=1,
                    value=self.count,
                )
            )
        if not 0 < self.weight < 1:
            raise InputError(
                tr(
                    "weight must be between 0% and 100% exclusive, got {weight:percent}.",
                    weight=self.weight,
                )
            )

    def with_locked(self, tickers: Sequence[str]) -> SuggestionOptions:
        """Return a copy in which `tickers` are locked, and no longer excluded."""
        return replace(
            self,
            locked_tickers=tuple(dict.fromkeys([*self.locked_tickers, *tickers])),
            excluded_tickers=self.excluded_tickers.difference(tickers),
        )

    def with_excluded(self, tickers: Sequence[str]) -> SuggestionOptions:
        """Return a copy in which `tickers` are excluded, and no longer locked."""
        unlocked = self.without_overrides(tickers)
        return replace(unlocked, excluded_tickers=self.excluded_tickers.union(tickers))

    def without_overrides(self, tickers: Sequence[str]) -> SuggestionOptions:
        """Return a copy in which `tickers` are neither locked nor excluded."""
        return replace(
            self,
            locked_tickers=tuple(ticker for ticker in self.locked_tickers if ticker not in tickers),
            excluded_tickers=self.excluded_tickers.difference(tickers),
        )


def parse_date(day: DateLike, end_of_period: bool = False) -> date | None:
    """Convert a date or ISO 8601 text to a date. None is returned unchanged.

    A year or month means its first day, or its last day if `end_of_period` is true.

    Raises:
        InputError: If `day` is not a valid date.
    """
    import pandas as pd  # deferred, because `stockmap --help` imports this module

    if day is None:
        return None
    with suppress(ValueError):
        text = str(day).strip()
        timestamp = pd.to_datetime(text, format="ISO8601")
        if pd.notna(timestamp):
            if end_of_period and len(text) < len("YYYYMMDD"):
                return pd.Period(text).end_time.date()
            return timestamp.date()
    raise InputError(tr("{text!r} is not a date. Write it as YYYY-MM-DD.", text=day))
