"""Tests of greedy subset selection with swap refinement."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stockmap.suggestions.selection import (
    INFEASIBLE_COST,
    compute_selected_weight,
    find_min_cost_subset,
)


def select_rows(row_costs, pair_costs, count):
    columns = pair_costs + INFEASIBLE_COST * np.eye(len(row_costs))
    return find_min_cost_subset(np.array(row_costs, float), columns.__getitem__, count).tolist()


@given(st.integers(0, 1000), st.integers(1, 5))
def test_no_single_swap_improves_selection(seed, count):
    rng = np.random.default_rng(seed)
    row_costs = rng.random(12)
    upper_triangle = np.triu(rng.random((12, 12)), 1)
    selected = select_rows(row_costs, upper_triangle + upper_triangle.T, count)

    def compute_cost(rows):
        return row_costs[rows].sum() + upper_triangle[np.ix_(rows, rows)].sum()

    assert len(set(selected)) == count
    assert selected[0] == min(selected, key=row_costs.__getitem__)
    for index in range(count):
        for other in set(range(12)) - set(selected):
            assert (
                compute_cost(selected)
                <= compute_cost([*selected[:index], other, *selected[index + 1 :]]) + 1e-6
            )


def test_swap_replaces_suboptimal_greedy_choice():
    pair_costs = np.array([[0, 1, 1], [1, 0, 0], [1, 0, 0]])
    assert select_rows([0, 0.1, 0.2], pair_costs, 2) == [1, 2]


def test_infeasible_rows_are_omitted():
    pair_costs = np.zeros((4, 4))
    pair_costs[0, 1] = pair_costs[1, 0] = INFEASIBLE_COST
    assert select_rows([0.1, 0.2, 0.3, INFEASIBLE_COST], pair_costs, 4) == [0, 2]
    assert select_rows([INFEASIBLE_COST] * 4, pair_costs, 4) == []


def test_pair_costs_are_computed_only_for_selected_rows():
    requested_rows = []

    def get_pair_costs(row):
        requested_rows.append(row)
        return INFEASIBLE_COST * (np.arange(5000) == row)

    assert (
        find_min_cost_subset(np.linspace(0, 1, 5000), get_pair_costs, 3).tolist()
        == requested_rows
        == [0, 1, 2]
    )


def test_later_purchases_dilute_earlier_ones():
    assert compute_selected_weight(2, 0.1) == pytest.approx(0.1 + 0.9 * 0.1)
