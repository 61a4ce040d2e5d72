"""Greedy selection with swap refinement of the candidates that best diversify a portfolio."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from stockmap.model.settings import Objective
from stockmap.stats.arrays import BoolArray, FloatArray, IndexArray
from stockmap.stats.covariance import CovarianceEstimator
from stockmap.stats.returns import Returns
from stockmap.stats.risk_measures import NEAR_DUPLICATE_SIMILARITY

DUPLICATE_SIMILARITY = 0.95
# Two stocks with the same company name are share classes only from this similarity upwards.
MIN_SHARE_CLASS_SIMILARITY = 0.5
# Breaks near ties in favour of low volatility: doubling it costs 0.007 of similarity.
VOLATILITY_PENALTY = 0.01
# For similarity, returns are clipped at this many standard deviations, since outliers predict
# little about the next year. Tuned by scripts/evaluation/tune_screens.py.
WINSORIZE_SIGMAS = 1.5
MAX_SWAP_ROUNDS = 5

# Penalties far above any real cost; finite so that they can be subtracted from a total.
FALLBACK_COST = 1e3
INFEASIBLE_COST = 1e7


@dataclass(frozen=True, eq=False)
class SelectionProblem:
    """Inputs of the selection, with one row per holding followed by one per candidate."""

    returns: Returns
    weekly: bool
    company_ids: IndexArray  # share classes of one company have the same ID
    holding_weights: FloatArray  # (n_holdings,)
    is_fallback: BoolArray  # selected only when no other candidate remains
    locked_rows: Sequence[int] = ()  # always selected, in the order in which they were locked


def compute_selected_weight(count: int, weight: float) -> float:
    """Return the total weight of `count` successive purchases, each of `weight`."""
    return 1 - (1 - weight) ** count


def select_candidates(
    problem: SelectionProblem,
    objective: Objective,
    count: int,
    weight: float,
    winsorize_sigmas: float = WINSORIZE_SIGMAS,
) -> IndexArray:
    """Return the rows of up to `count` candidates that jointly minimize `objective`, best first."""
    holding_rows = np.arange(len(problem.holding_weights))
    count = min(count, len(problem.company_ids) - len(holding_rows))
    if not count:
        return np.array([], dtype=int)
    returns = problem.returns
    estimator = CovarianceEstimator(
        returns if objective == "volatility" else _winsorize_returns(returns, winsorize_sigmas),
        problem.weekly,
    )
    if objective == "volatility":
        selected_weight = compute_selected_weight(count, weight) if len(holding_rows) else 1
        scale = estimator.volatilities
        volatility_costs = selected_weight / count * scale**2 / 2
    else:
        # At their actual small weights, the similarity among the selected would barely count.
        selected_weight = 0.5 if len(holding_rows) else 1
        scale = np.ones_like(estimator.volatilities)
        volatility_costs = VOLATILITY_PENALTY * np.log(estimator.volatilities)

    def compute_pair_costs(rows: IndexArray, weights: FloatArray) -> FloatArray:
        similarities = estimator.compute_sample_similarity(rows)
        closest = np.fmax.reduce(similarities, axis=1, initial=-1)
        is_share_class = (problem.company_ids[:, None] == problem.company_ids[rows]) & (
            similarities >= MIN_SHARE_CLASS_SIMILARITY
        )
        is_duplicate = (closest >= DUPLICATE_SIMILARITY) | is_share_class.any(axis=1)
        is_duplicate[rows] = True
        overlap = scale * (
            estimator.shrink_similarity(similarities, rows) @ (weights * scale[rows])
        )
        costs: FloatArray = (
            overlap
            + FALLBACK_COST * (closest >= NEAR_DUPLICATE_SIMILARITY)
            + INFEASIBLE_COST * is_duplicate
        )
        return costs

    row_costs = (
        volatility_costs
        + FALLBACK_COST * problem.is_fallback
        + compute_pair_costs(holding_rows, problem.holding_weights * (1 - selected_weight))
    )
    return find_min_cost_subset(
        row_costs,
        lambda row: compute_pair_costs(np.array([row]), np.array([selected_weight / count])),
        count,
        problem.locked_rows,
    )


def find_min_cost_subset(
    row_costs: FloatArray,
    get_pair_costs: Callable[[int], FloatArray],
    count: int,
    locked_rows: Sequence[int] = (),
) -> IndexArray:
    """Return up to `count` rows of low total cost, best first, by greedy selection and swaps.

    Args:
        row_costs: The cost of each row alone, of shape `(n_rows,)`.
        get_pair_costs: Returns the `(n_rows,)` costs of pairing a row with every row, and
            `INFEASIBLE_COST` for itself. It is called only for rows that get selected.
        count: The maximum number of rows.
        locked_rows: At most `count` rows that are selected at any cost.
    """
    get_pair_costs = cache(get_pair_costs)
    # The search is local, so its result depends on the rows that it starts from. A lock is enforced
    # only once the result violates it, so that locking a selected row changes no other row.
    enforced_rows: list[int] = []
    while True:
        costs = sum(map(get_pair_costs, enforced_rows), row_costs)
        free_rows = _select_greedily(costs, get_pair_costs, count - len(enforced_rows))
        _refine_by_swaps(free_rows, costs, get_pair_costs)
        selected = [*enforced_rows, *free_rows]
        missing_rows = [row for row in locked_rows if row not in selected]
        if not missing_rows:
            return _sort_by_marginal_cost(selected, row_costs, get_pair_costs)
        enforced_rows.append(missing_rows[0])


def _sort_by_marginal_cost(
    rows: list[int], costs: FloatArray, get_pair_costs: Callable[[int], FloatArray]
) -> IndexArray:
    """Order `rows` so that each has the lowest cost given the rows before it."""
    remaining_rows = sorted(rows)
    sorted_rows = []
    while remaining_rows:
        sorted_rows.append(remaining_rows.pop(costs[remaining_rows].argmin()))
        costs = costs + get_pair_costs(sorted_rows[-1])
    return np.array(sorted_rows, dtype=int)


def _winsorize_returns(returns: Returns, sigmas: float) -> Returns:
    squares = np.fmax(np.square(returns.daily), 0).sum(axis=1)  # which turns NaN into 0
    max_abs_return = (
        sigmas
        * np.sqrt(squares / np.maximum(returns.observation_counts, 1), dtype=np.float32)[:, None]
    )
    return replace(returns, daily=np.clip(returns.daily, -max_abs_return, max_abs_return))


def _select_greedily(
    costs: FloatArray, get_pair_costs: Callable[[int], FloatArray], count: int
) -> list[int]:
    selected: list[int] = []
    while len(selected) < count and costs.min() < INFEASIBLE_COST / 2:
        selected.append(int(costs.argmin()))
        costs = costs + get_pair_costs(selected[-1])
    return selected


def _refine_by_swaps(
    selected: list[int], row_costs: FloatArray, get_pair_costs: Callable[[int], FloatArray]
) -> None:
    """Re-select each entry of `selected` in place, given all the other entries."""
    costs = sum(map(get_pair_costs, selected), row_costs)
    for _ in range(MAX_SWAP_ROUNDS):
        previous = list(selected)
        for index, row in enumerate(previous):
            costs = costs - get_pair_costs(row)
            selected[index] = int(costs.argmin())
            costs = costs + get_pair_costs(selected[index])
        if selected == previous:
            return
