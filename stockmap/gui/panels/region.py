"""The Stock panel's details of a map region: its similarity, portfolio weight and members."""

import math
from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.gui.state.app_state import AppState
from stockmap.gui.widgets.factories import create_button, create_label, create_vbox
from stockmap.gui.widgets.metric_grid import MetricGrid
from stockmap.gui.widgets.row_list import ListRow, RowList
from stockmap.mapping.regions import Region, estimate_region_similarity
from stockmap.mapping.size_rank import get_size_ranking
from stockmap.portfolio.map_weights import get_holding_weights_by_row
from stockmap.utils.formatting import format_number
from stockmap.utils.translation import tr

# The number of members that are listed until the user clicks "Show all".
INITIAL_MEMBER_COUNT = 30


class RegionDetails(QWidget):
    """The metrics and the member list of a region.

    Args:
        state: The window's state.
        build_row: Builds a member's list row from the dataset, the ticker and the value text.
    """

    def __init__(
        self, state: AppState, build_row: Callable[[ReturnsDataset, str, str], ListRow]
    ) -> None:
        super().__init__()
        self._state = state
        self._build_row = build_row
        self._expanded_region_name = ""  # The region whose members are all listed.
        self.metric_grid = MetricGrid(
            {
                tr("Similarity"): tr(
                    "How closely two of them move together: 1 is lockstep, 0 unrelated."
                ),
                tr("Whole list"): tr("The same figure for any two stocks on the map."),
                tr("Of my portfolio"): tr(
                    "How much of it is here; unknown while a holding has no value."
                ),
            }
        )
        self.member_list = RowList(state.view_state, tr("Members"))
        self.member_list.row_selected.connect(state.view_state.select_ticker)
        self.show_all_button = create_button("", self._show_all_members, "link")
        self.setLayout(
            create_vbox(
                self.metric_grid,
                create_label(tr("Members"), "heading"),
                self.member_list,
                self.show_all_button,
            )
        )

    def show_region(self, dataset: ReturnsDataset, region: Region) -> None:
        """Show `region`, listing the user's holdings by weight and then the others by size."""
        valuation = self._state.workspace.valuation
        weights_by_row = get_holding_weights_by_row(dataset, valuation)
        rows_by_size = get_size_ranking(dataset).order
        region_rows = set(region.rows.tolist())
        region_weights = {
            row: weight for row, weight in weights_by_row.items() if row in region_rows
        }
        # If any holding has an unknown value, the weights of the others are overstated.
        are_weights_known = bool(valuation.valued_positions) and all(
            math.isfinite(position.weight) for position in valuation.valued_positions
        )
        self.metric_grid.show_values(
            format_number(estimate_region_similarity(dataset, region.rows)),
            format_number(estimate_region_similarity(dataset, rows_by_size)),
            format_number(sum(region_weights.values()), ".0%") if are_weights_known else "–",
        )

        region_rows_by_size = [row for row in rows_by_size.tolist() if row in region_rows]
        member_rows = list(dict.fromkeys([*region_weights, *region_rows_by_size]))
        is_expanded = self._expanded_region_name == region.name
        listed_rows = member_rows if is_expanded else member_rows[:INITIAL_MEMBER_COUNT]
        weight_texts = {
            row: format_number(weight, ".1%") if are_weights_known else tr("held")
            for row, weight in region_weights.items()
        }
        self.member_list.show_rows(
            [
                self._build_row(dataset, dataset.tickers[row], weight_texts.get(row, ""))
                for row in listed_rows
            ]
        )
        self.show_all_button.setText(tr("Show all {count:,}", count=len(member_rows)))
        self.show_all_button.setVisible(len(listed_rows) < len(member_rows))

    def _show_all_members(self) -> None:
        dataset = self._state.workspace.dataset
        region = self._state.view_state.selected_region
        if dataset and region:
            self._expanded_region_name = region.name
            self.show_region(dataset, region)
