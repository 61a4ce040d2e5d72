"""Suggestions of securities to add to a portfolio, or of an initial basket."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from stockmap.dataset.returns_dataset import ReturnsDataset, compute_comparable_returns
from stockmap.mapping.data_report import find_possible_splits
from stockmap.model.messages.causes import summarize_messages
from stockmap.model.messages.message import Message, format_sentences
from stockmap.model.messages.suggestion_codes import SuggestionCode
from stockmap.model.security_type import get_company_key
from stockmap.model.settings import Objective, SuggestionOptions
from stockmap.portfolio.risk import (
    PortfolioRiskModel,
    build_fx_risk_warning,
    convert_to_portfolio_currency,
)
from stockmap.portfolio.usable_weights import compute_usable_weights
from stockmap.portfolio.valuation import Valuation
from stockmap.stats.arrays import FloatArray, IndexArray
from stockmap.stats.features import compute_annualized_return
from stockmap.stats.risk_measures import compute_similarity_to_portfolio
from stockmap.stats.similarity import ALL_ROWS, SimilarityMatrix
from stockmap.suggestions.candidates import get_candidate_filter
from stockmap.suggestions.selection import WINSORIZE_SIGMAS, SelectionProblem, select_candidates
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr


def suggest_securities(
    dataset: ReturnsDataset, valuation: Valuation, options: SuggestionOptions
) -> pd.DataFrame:
    """Return a table of suggestions indexed by ticker, best first.

    With holdings, the `*_before` and `*_after` columns describe buying that one row at
    `options.weight`. Without holdings, the rows form an equal-weight basket: those columns describe
    the preceding rows without and with the row, and `similarity` and `closest` refer to the rest of
    the basket.
    """
    dataset = dataset.unfiltered
    weights = compute_holding_weights(dataset, valuation)
    options = exclude_unbuyable_tickers(options, valuation)
    selected_rows = select_suggestions(
        dataset,
        valuation,
        weights,
        find_candidate_rows(dataset, weights, options),
        options,
        locked_rows=find_locked_rows(dataset, weights, options),
    )
    return _build_suggestion_table(dataset, valuation, weights, selected_rows, options.weight)


def get_exclusion_reasons(
    dataset: ReturnsDataset, options: SuggestionOptions, valuation: Valuation | None = None
) -> dict[str, Message]:
    """Return the reason per excluded ticker, other than being held or filtered by the user."""
    dataset = dataset.unfiltered
    valuation = valuation if valuation and not valuation.error else Valuation()
    weights = compute_usable_weights(dataset, valuation)[0]
    reasons = get_candidate_filter(dataset).get_exclusion_reasons(dataset, weights, options)
    rows = find_candidate_rows(dataset, weights, options)
    similarities, max_similarity = compute_similarity_screen(dataset, valuation, weights, options)
    for row in rows[similarities[rows] > max_similarity].tolist():
        reasons[row] = SuggestionCode.SIMILARITY_TOO_HIGH(
            value=similarities[row], limit=max_similarity
        )
    for row in find_locked_rows(dataset, weights, options):
        reasons.pop(row, None)
    tickers = dataset.tickers.tolist()
    return {tickers[row]: reason for row, reason in sorted(reasons.items())}


def format_ranking_note(objective: Objective) -> Message:
    """Return the note on how the ranking's estimate differs from the displayed metrics."""
    return (
        SuggestionCode.RANKING_BY_SIMILARITY()
        if objective == "similarity"
        else SuggestionCode.RANKING_BY_VOLATILITY()
    )


def compute_holding_weights(dataset: ReturnsDataset, valuation: Valuation) -> pd.Series:
    """Return the weights of the usable holdings; empty for an empty portfolio.

    Raises:
        InputError: If there are holdings and none is usable.
    """
    weights, exclusions, _ = compute_usable_weights(dataset, valuation)
    has_holdings = any(not (v.is_cash or v.is_proxy) for v in valuation.valued_positions)
    # Other assets and cash are a starting point, like an empty portfolio.
    if weights.empty and (has_holdings or not (valuation.is_empty or valuation.other_assets)):
        causes = summarize_messages(exclusions)
        raise InputError(
            tr(
                "No holding has both usable prices and a weight above zero. {causes}",
                causes=str(causes),
            )
        )
    return weights


def exclude_unbuyable_tickers(
    options: SuggestionOptions, valuation: Valuation
) -> SuggestionOptions:
    """Return `options` with the stocks that are held short, and mere proxies, excluded."""
    tickers = {*valuation.tickers} - {*valuation.held_tickers} | {*valuation.short_tickers}
    return replace(options, excluded_tickers=options.excluded_tickers | tickers)


def find_candidate_rows(
    dataset: ReturnsDataset, weights: pd.Series, options: SuggestionOptions
) -> IndexArray:
    """Return the rows that may be suggested, in ticker order."""
    return get_candidate_filter(dataset).select_rows(dataset, weights, options)


def find_locked_rows(
    dataset: ReturnsDataset, weights: pd.Series, options: SuggestionOptions
) -> list[int]:
    """Return the rows of the locked tickers that are in `dataset` and neither held nor excluded."""
    tickers = dataset.resolve_tickers(list(options.locked_tickers)).values()
    excluded_tickers = dataset.resolve_tickers(list(options.excluded_tickers)).values()
    unavailable_tickers = {*weights.index, *excluded_tickers}
    return dataset.get_present_rows(
        [ticker for ticker in dict.fromkeys(tickers) if ticker not in unavailable_tickers]
    )


def find_buyable_holding_rows(
    dataset: ReturnsDataset, weights: pd.Series, options: SuggestionOptions
) -> IndexArray:
    """Return the rows of the holdings that a plan may increase."""
    held_rows = np.array(sorted(dataset.get_present_rows(weights.index.tolist())), np.intp)
    return held_rows[
        get_candidate_filter(dataset).compute_allowed_mask(dataset, options)[held_rows]
    ]


def select_suggestions(
    dataset: ReturnsDataset,
    valuation: Valuation,
    weights: pd.Series,
    candidate_rows: IndexArray,
    options: SuggestionOptions,
    winsorize_sigmas: float = WINSORIZE_SIGMAS,
    locked_rows: Sequence[int] = (),
) -> IndexArray:
    """Return `locked_rows` and `candidate_rows` up to a total of `options.count`, best first."""
    similarities, max_similarity = compute_similarity_screen(dataset, valuation, weights, options)
    candidate_rows = candidate_rows[~(similarities[candidate_rows] > max_similarity)]
    screened_locked_rows = np.setdiff1d(np.array(locked_rows, np.intp), candidate_rows)
    candidate_rows = np.concatenate([candidate_rows, screened_locked_rows])
    if not len(candidate_rows):
        return candidate_rows
    candidate_filter = get_candidate_filter(dataset)
    stock_weights = weights[[key in dataset.tickers for key in weights.index]]
    if options.objective == "similarity":  # cash lowers volatility, but not similarity
        stock_weights = stock_weights / (stock_weights.sum() or 1)
    rows = np.concatenate([dataset.get_rows(stock_weights.index.tolist()), candidate_rows])
    tickers = dataset.tickers[rows].tolist()
    company_keys = map(
        get_company_key, tickers, dataset.listing["name"].iloc[rows].tolist(), strict=True
    )
    problem = SelectionProblem(
        PortfolioRiskModel(dataset, tickers, valuation).returns,
        dataset.weekly,
        pd.factorize(np.array(list(company_keys)))[0],
        stock_weights.to_numpy(),
        ~candidate_filter.features.is_fund[rows]
        & candidate_filter.should_prefer_funds(dataset, weights, options),
        [rows.tolist().index(row) for row in locked_rows],
    )
    count = max(options.count, len(locked_rows))
    return rows[
        select_candidates(problem, options.objective, count, options.weight, winsorize_sigmas)
    ]


def compute_similarity_screen(
    dataset: ReturnsDataset, valuation: Valuation, weights: pd.Series, options: SuggestionOptions
) -> tuple[FloatArray, float]:
    """Return the `(n_stocks,)` similarities to the portfolio, and the maximum allowed.

    The maximum is the median over the stocks not held, or infinity if the screen does not apply.
    """
    stock_weights = weights[[key in dataset.tickers for key in weights.index]]
    if stock_weights.empty or not options.apply_screens:
        return np.zeros(len(dataset.tickers)), np.inf
    returns, _ = convert_to_portfolio_currency(
        dataset.local_returns, dataset.tickers.tolist(), valuation, dataset
    )
    held_rows = dataset.get_rows(stock_weights.index.tolist())
    is_dataset_returns = returns is dataset.returns
    similarity_matrix = (
        dataset.raw_similarity
        if is_dataset_returns
        else SimilarityMatrix(compute_comparable_returns(returns, dataset.weekly))
    )
    holding_similarities = similarity_matrix.compute_block(ALL_ROWS, held_rows)
    similarities = compute_similarity_to_portfolio(stock_weights.to_numpy(), holding_similarities)
    other_similarities = np.delete(similarities, held_rows)
    other_similarities = other_similarities[~np.isnan(other_similarities)]
    return similarities, float(np.median(other_similarities)) if len(other_similarities) else np.inf


def _build_suggestion_table(
    dataset: ReturnsDataset,
    valuation: Valuation,
    weights: pd.Series,
    selected_rows: IndexArray,
    weight: float,
) -> pd.DataFrame:
    holding_count = len(weights)
    count = len(selected_rows)
    tickers = dataset.tickers[selected_rows]
    keys = pd.Index([*weights.index, *tickers], dtype=str)
    risk_model = PortfolioRiskModel(dataset, keys.tolist(), valuation)
    if holding_count:
        current_weights = np.concatenate([weights, np.zeros(count)])
        scaled_weights = compute_usable_weights(dataset, valuation, weight)[0]
        retained_weights = np.concatenate([scaled_weights, np.zeros(count)])
        weights_after = retained_weights + (1 - scaled_weights.sum()) * np.eye(
            count, len(current_weights), holding_count
        )
        metrics = risk_model.compute_metrics(np.vstack([current_weights, weights_after]))
        before = {name: values[:1].repeat(count) for name, values in metrics.items()}
        after = {name: values[1:] for name, values in metrics.items()}
    else:
        current_weights = np.ones(count)
        after = risk_model.compute_metrics(np.tri(count) / np.arange(1, count + 1)[:, None])
        before = {name: np.append(np.nan, values)[:count] for name, values in after.items()}
    is_comparable = (current_weights > 0) & ~np.eye(
        count, len(current_weights), holding_count, dtype=bool
    )
    similarities = np.where(is_comparable, risk_model.similarities[holding_count:], np.nan)
    closest = np.nan_to_num(similarities, nan=-2).argmax(axis=1) if count else selected_rows
    closest_similarity = similarities[np.arange(count), closest]
    returns = risk_model.returns
    rows = slice(holding_count, None)
    split_warnings = find_possible_splits(dataset, selected_rows)
    nan_if_split = np.where(tickers.isin(split_warnings), np.nan, 1)
    columns = {
        "name": dataset.listing["name"].iloc[selected_rows].to_numpy(),
        "sector": dataset.listing["sector"].iloc[selected_rows].to_numpy(),
        "similarity": compute_similarity_to_portfolio(current_weights, similarities),
        "closest": np.where(np.isnan(closest_similarity), "", keys[closest]),
        "closest_similarity": closest_similarity.astype(float),
        "volatility": returns.volatility[rows],
        "return": returns.compute_total_return(rows) * nan_if_split,
        "drawdown": returns.compute_max_drawdown(rows) * nan_if_split,
        "days": returns.observation_counts[rows],
    }
    for metric in after:
        columns[f"{metric}_before"] = before[metric]
        columns[f"{metric}_after"] = after[metric]
    fx_warning = (
        build_fx_risk_warning(risk_model, valuation) if risk_model.missing_fx_currencies else None
    )
    warnings = [format_sentences([split_warnings.get(ticker), fx_warning]) for ticker in tickers]
    columns["caution"] = np.array(warnings, dtype=str)
    columns["yearly_return"] = compute_annualized_return(returns.select_rows(rows)) * nan_if_split
    return pd.DataFrame(columns, tickers.rename("ticker"))
