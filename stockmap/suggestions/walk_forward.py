"""Walk-forward test of suggestions: select at past dates and evaluate on the following year."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from stockmap.dataset.returns_dataset import ReturnsDataset, build_dataset
from stockmap.model.messages.message import Message, format_sentences
from stockmap.model.messages.suggestion_codes import SuggestionCode
from stockmap.model.progress import Progress
from stockmap.model.settings import Objective, SuggestionOptions
from stockmap.model.universe import PriceHistory, Universe
from stockmap.portfolio.risk import PortfolioRiskModel
from stockmap.portfolio.valuation import Valuation
from stockmap.stats.arrays import IndexArray
from stockmap.stats.risk_measures import (
    compute_portfolio_volatility,
    compute_weighted_mean_similarity,
)
from stockmap.suggestions.selection import compute_selected_weight
from stockmap.suggestions.suggest import (
    compute_holding_weights,
    find_candidate_rows,
    select_suggestions,
)
from stockmap.utils.errors import InputError
from stockmap.utils.threads import create_thread_pool, limit_blas_threads
from stockmap.utils.translation import tr

RANDOM_DRAW_COUNT = 100
MARKET_SAMPLE_SIZE = 500  # stocks
METRIC_NAMES = ("similarity", "volatility")
# With a short history, the lookback shrinks down to this minimum to leave years for testing.
MIN_LOOKBACK_MONTHS = 11
TARGET_FOLD_COUNT = 3
_DAYS_PER_MONTH = 30.44
# By measure, and whether the results include the "sectors" method.
_MEAN_CODES = {
    ("similarity", False): SuggestionCode.MEAN_SIMILARITY,
    ("similarity", True): SuggestionCode.MEAN_SIMILARITY_WITH_SECTORS,
    ("volatility", False): SuggestionCode.MEAN_VOLATILITY,
    ("volatility", True): SuggestionCode.MEAN_VOLATILITY_WITH_SECTORS,
}


@dataclass(frozen=True, eq=False)
class WalkForwardResult:
    """Out-of-sample results of repeating a selection or a plan at past dates.

    Attributes:
        results: One row per as-of date, measured over the following year, with `(measure, method)`
            columns. Suggestions have the measures "similarity" and "volatility", and the methods
            "picks", "random" and, given several sectors, "sectors". Plans have "return",
            "volatility" and "worst_fall", and "nothing", "plan" and "cash".
        summary_messages: The description of the test, and its warnings.
        verdict_message: In how many years the selection or plan beat the baseline.
    """

    results: pd.DataFrame
    summary_messages: tuple[Message, ...]
    verdict_message: Message

    @property
    def summary(self) -> str:
        """`summary_messages` as a paragraph."""
        return format_sentences(self.summary_messages)

    @property
    def verdict(self) -> str:
        """`verdict_message` as text."""
        return str(self.verdict_message)


def run_walk_forward(
    dataset: ReturnsDataset, valuation: Valuation, options: SuggestionOptions
) -> Iterator[Progress | WalkForwardResult]:
    """Yield progress, then the result. With holdings, the whole portfolio is evaluated."""
    has_holdings = not compute_holding_weights(dataset, valuation).empty

    def evaluate_date(training_dataset: ReturnsDataset, day: pd.Timestamp) -> pd.Series:
        portfolios = build_method_portfolios(training_dataset, valuation, options)
        drawn_tickers = {key for weights in portfolios.values() for key in weights.columns.tolist()}
        return _evaluate_fold(
            _build_test_dataset(dataset, day, drawn_tickers), valuation, portfolios
        )

    results, training_months, warnings = yield from run_folds(dataset, evaluate_date)
    if options.locked_tickers:
        warnings.append(SuggestionCode.LOCKS_IGNORED())
    summary = (*_format_summary(results, training_months, has_holdings), *warnings)
    yield WalkForwardResult(results, summary, _format_verdict(results, options.objective))


def run_folds(
    dataset: ReturnsDataset, evaluate: Callable[[ReturnsDataset, pd.Timestamp], pd.Series]
) -> Generator[Progress, None, tuple[pd.DataFrame, int, list[Message]]]:
    """Call `evaluate` with each fold's training dataset and date in a thread pool.

    Yields:
        Progress, once per fold.

    Returns:
        The results by date, the training period in months, and a warning if dates were skipped.

    Raises:
        InputError: If the history is too short, or `evaluate` raises it for every fold.
    """
    months, dates = compute_fold_dates(dataset)
    results_by_date = {}
    last_error = ""

    def run_fold(day: pd.Timestamp) -> pd.Series:
        with limit_blas_threads():  # BLAS threads would compete with the pool
            return evaluate(build_dataset_as_of(dataset, day, months), day)

    pool = create_thread_pool()
    try:
        jobs = [pool.submit(run_fold, day) for day in dates]
        for fold_index, (day, job) in enumerate(zip(dates, jobs, strict=True)):
            yield Progress(tr("Choosing as of {day:yMMM}", day=day), fold_index, len(dates))
            try:
                results_by_date[day] = job.result()
            except InputError as error:  # the holdings or the universe may start later
                last_error = tr("As of {day:yMMM}: {error}", day=day, error=str(error))
    finally:
        pool.shutdown(cancel_futures=True)
    if not results_by_date:
        raise InputError(
            tr("This choice could not be repeated at any past date. {error}", error=last_error)
        )
    skipped = len(dates) - len(results_by_date)
    return (
        pd.DataFrame(results_by_date).T.rename_axis(index="as_of", columns=["measure", "method"]),
        months,
        [SuggestionCode.DATES_SKIPPED(date_count=skipped)] if skipped else [],
    )


def compute_fold_dates(dataset: ReturnsDataset) -> tuple[int, list[pd.Timestamp]]:
    """Return the lookback in months, and the yearly dates preceded by that much history.

    Raises:
        InputError: If the history is too short for one fold.
    """
    prices = dataset.universe.prices.loc[: dataset.end].to_numpy().T
    has_price = ~np.isnan(prices[np.isnan(prices[:, 0])])  # only series that start late
    first_days = [0] * (len(prices) - len(has_price)) + has_price.argmax(1)[
        has_price.any(1)
    ].tolist()
    history_start = dataset.universe.prices.index[int(np.median(first_days))]
    history_months = _count_months(history_start, dataset.end)
    requested_months = max(_count_months(dataset.start, dataset.end), 1)
    months = min(
        requested_months,
        max((history_months // 12 - TARGET_FOLD_COUNT) * 12, 12),
        history_months - 12,
    )
    if months < min(requested_months, MIN_LOOKBACK_MONTHS):
        raise InputError(
            tr(
                "The history is too short: it begins on {day:numeric}. Checking a "
                "choice needs about two years, one to choose on and one to judge.",
                day=history_start,
            )
        )
    years = range((history_months - months) // 12, 0, -1)
    return months, [dataset.end - pd.DateOffset(years=years_back) for years_back in years]


def build_dataset_as_of(dataset: ReturnsDataset, day: pd.Timestamp, months: int) -> ReturnsDataset:
    """Build the dataset of the `months` up to `day`.

    Selection never uses market capitalization, which would leak later growth.
    """
    return _rebuild_dataset(
        dataset, dataset.universe, start=None, end=day.date(), years=months / 12
    )


def build_method_portfolios(
    dataset: ReturnsDataset, valuation: Valuation, options: SuggestionOptions
) -> dict[str, pd.DataFrame]:
    """Return each method's weights after its purchases, as an `(n_draws, n_tickers)` table.

    The random baselines draw from the same screened candidates, so only the ranking differs.
    """
    weights = compute_holding_weights(dataset, valuation)
    candidate_rows = find_candidate_rows(dataset, weights, options)
    selected = select_suggestions(dataset, valuation, weights, candidate_rows, options)
    if not len(selected):
        raise InputError(tr("No stock qualifies as a suggestion."))
    rng = np.random.default_rng([dataset.settings.seed, dataset.end.toordinal()])
    shuffled = rng.permuted(np.tile(candidate_rows, (RANDOM_DRAW_COUNT, 1)), axis=1)
    draws = {"picks": selected[None], "random": shuffled}
    sectors = dataset.sector_codes
    if len(set(sectors[candidate_rows].tolist()) - {-1}) > 1:
        draws["sectors"] = _sample_sectors_round_robin(
            shuffled, sectors[shuffled], len(selected), rng
        )

    selected_weight = (
        1.0 if weights.empty else compute_selected_weight(len(selected), options.weight)
    )

    def build_weight_table(rows: IndexArray) -> pd.DataFrame:
        drawn_rows = np.unique(rows)
        table = np.zeros((len(rows), len(weights) + len(drawn_rows)))
        table[:, : len(weights)] = weights * (1 - selected_weight)
        np.put_along_axis(
            table, len(weights) + drawn_rows.searchsorted(rows), selected_weight / len(selected), 1
        )
        return pd.DataFrame(table, columns=[*weights.index, *dataset.tickers[drawn_rows].tolist()])

    return {name: build_weight_table(rows[:, : len(selected)]) for name, rows in draws.items()}


def _sample_sectors_round_robin(
    draws: IndexArray, sectors: IndexArray, count: int, rng: np.random.Generator
) -> IndexArray:
    """Return at least `count` rows per draw, cycling through sectors; unknown sectors last."""
    order = np.argsort(sectors.astype(np.int16), kind="stable")
    sorted_sectors = np.sort(sectors[0])
    round_indices = (
        np.arange(len(sorted_sectors))
        - sorted_sectors.searchsorted(sorted_sectors)
        + len(sorted_sectors) * (sorted_sectors < 0)
    )
    eligible_indices = np.flatnonzero(round_indices <= np.sort(round_indices)[count - 1])
    indices = eligible_indices[
        np.argsort(
            round_indices[eligible_indices] + rng.random((len(draws), len(eligible_indices)))
        )
    ]
    return np.take_along_axis(draws, np.take_along_axis(order, indices, axis=1), axis=1)


def _build_test_dataset(
    dataset: ReturnsDataset, day: pd.Timestamp, drawn_tickers: set[str]
) -> ReturnsDataset:
    """Build the next year's dataset, with a market sample to detect holidays and extreme days."""
    universe = dataset.universe
    end = day + pd.DateOffset(years=1)
    tickers = universe.prices.columns
    is_included = np.array([ticker in drawn_tickers for ticker in tickers.tolist()])
    is_included[:: max(len(tickers) // MARKET_SAMPLE_SIZE, 1)] = True
    start = universe.prices.loc[:day].index[-1]
    year_prices = universe.prices.loc[start:end]
    history = PriceHistory(
        pd.DataFrame(
            year_prices.to_numpy()[:, is_included], year_prices.index, tickers[is_included]
        )
    )
    sampled_universe = replace(universe, history=history, listing=universe.listing[is_included])
    frequency = "weekly" if dataset.weekly else "daily"
    return _rebuild_dataset(
        dataset, sampled_universe, start=start.date(), end=end.date(), frequency=frequency
    )


def _rebuild_dataset(dataset: ReturnsDataset, universe: Universe, **period: Any) -> ReturnsDataset:
    settings = replace(dataset.settings, falling_days=False, **period)
    return build_dataset(universe, settings, dataset.rates)


def _evaluate_fold(
    test_dataset: ReturnsDataset, valuation: Valuation, portfolios: dict[str, pd.DataFrame]
) -> pd.Series:
    means = {}
    cash = [
        valued_position.key
        for valued_position in valuation.valued_positions
        if not valued_position.position.ticker
    ]
    available_keys = {*test_dataset.tickers.tolist(), *cash}
    for method, weights in portfolios.items():
        is_available = np.array([key in available_keys for key in weights.columns.tolist()], bool)
        weight_matrix = weights.to_numpy(np.float32)[:, is_available]
        totals = weight_matrix.sum(axis=1, keepdims=True)
        weight_matrix = weight_matrix / np.where(totals, totals, np.nan)
        risk_model = PortfolioRiskModel(
            test_dataset, weights.columns[is_available].tolist(), valuation
        )
        risk = (
            part.astype(np.float32, copy=False) for part in risk_model.correlations_and_volatilities
        )
        metrics = (
            compute_weighted_mean_similarity(weight_matrix, risk_model.similarities),
            compute_portfolio_volatility(weight_matrix, *risk),
        )
        means[method] = pd.DataFrame(
            np.transpose(metrics), columns=METRIC_NAMES, dtype=float
        ).mean()
    return pd.Series(
        {(metric, name): means[name][metric] for metric in METRIC_NAMES for name in means}
    )


def _count_wins(results: pd.DataFrame, measure: str) -> tuple[int, int]:
    """Return the number of years in which the selection beat random, and the number evaluated."""
    selected, baseline = (results[measure, method] for method in ("picks", "random"))
    return int((selected < baseline - 1e-6).sum()), int(selected.notna().sum())


def _format_verdict(results: pd.DataFrame, objective: Objective) -> Message:
    # A single stock has no similarity, only a volatility.
    measure = objective if _count_wins(results, objective)[1] else "volatility"
    wins, years = _count_wins(results, measure)
    code = (
        SuggestionCode.SIMILARITY_VERDICT
        if measure == "similarity"
        else SuggestionCode.VOLATILITY_VERDICT
    )
    return code(win_count=wins, year_count=years)


def _count_months(start: pd.Timestamp, end: pd.Timestamp) -> int:
    return round((end - start).days / _DAYS_PER_MONTH)


def _format_summary(
    results: pd.DataFrame, training_months: int, has_holdings: bool
) -> Iterator[Message]:
    if len(results) == 1:
        code = (
            SuggestionCode.WALK_FORWARD_PORTFOLIO_ONE_DATE
            if has_holdings
            else SuggestionCode.WALK_FORWARD_BASKET_ONE_DATE
        )
    else:
        code = (
            SuggestionCode.WALK_FORWARD_PORTFOLIO
            if has_holdings
            else SuggestionCode.WALK_FORWARD_BASKET
        )
    yield code(date_count=len(results), training_months=training_months)
    for measure in METRIC_NAMES:
        outcomes = pd.DataFrame(results[measure]).dropna(subset="picks")
        if len(outcomes):
            means = {str(method): mean for method, mean in outcomes.mean().items()}
            code = _MEAN_CODES[measure, "sectors" in means]
            yield code(**means, win_count=_count_wins(results, measure)[0])
    if has_holdings:
        yield SuggestionCode.CURRENT_WEIGHTS_USED()
