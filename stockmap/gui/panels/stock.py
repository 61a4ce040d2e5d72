"""The Stock panel: details of the selected stock or region."""

import math

import numpy as np
import pandas as pd
from PySide6.QtWidgets import QCheckBox, QMenu, QWidget

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.gui.panels.base import SidePanel
from stockmap.gui.panels.region import RegionDetails
from stockmap.gui.state.app_state import AppState
from stockmap.gui.widgets.factories import (
    create_button,
    create_container,
    create_hbox,
    create_label,
    create_menu_button,
    create_vbox,
    format_tooltip,
    set_text_or_hide,
)
from stockmap.gui.widgets.metric_grid import MetricGrid
from stockmap.gui.widgets.row_list import ListRow, RowList
from stockmap.mapping.data_report import describe_method, find_possible_splits, format_overlap_note
from stockmap.mapping.size_rank import compute_traded_values
from stockmap.model.industries import format_industry
from stockmap.model.money import Money, get_major_currency, get_units_per_major
from stockmap.model.sectors import format_sector
from stockmap.stats.features import count_unchanged_days
from stockmap.utils.formatting import format_number, join_sentences
from stockmap.utils.translation import tr, tr_noop, tr_plural

MOST_SIMILAR_COUNT = 8
LEAST_SIMILAR_COUNT = 5
WELCOME_TITLE = tr_noop("How to read the map")
WELCOME_TEXT = tr_noop(
    "Each dot is a stock. Stocks whose prices move together are close together. "
    "Directions and long distances have no meaning.\n\n"
    "Click a dot to see the stocks that are most and least similar to it, or a region's name to "
    "list its stocks. Scroll to zoom, and drag to pan."
)
PROVISIONAL_NOTICE = tr_noop(
    "Its prices are provisional. They are not adjusted for dividends, so its return and "
    "maximum drawdown appear when the download is complete."
)
SIMILARITY_TOOLTIP = tr_noop(
    "Similarity is the cosine of two stocks' log returns, on the days both have: "
    "1 is lockstep, 0 unrelated, and below 0 opposite. A value that is based on few days "
    "ranks lower."
)
# A stock is labelled as stale if its price is unchanged on more than this fraction of days.
_MAX_UNCHANGED_FRACTION = 0.2
_TRADED_VALUE_WINDOW_DAYS = 63  # Three months of trading days.


class StockPanel(SidePanel):
    """The selected stock's metrics and its most and least similar stocks.

    The panel shows `RegionDetails` if a region is selected, and an introduction if nothing is.

    Args:
        state: The window's state.
        stock_menu: The menu of the "More" button.
        start_links: The widget to show below the introduction.
    """

    def __init__(self, state: AppState, stock_menu: QMenu, start_links: QWidget) -> None:
        super().__init__(state)
        view_state = state.view_state
        self.title_label = create_label(tr(WELCOME_TITLE), "title")
        self.description_label = create_label(tr(WELCOME_TEXT), "muted")
        self.metric_grid = MetricGrid(
            {
                tr("Volatility"): tr("The annualised standard deviation of its returns."),
                tr("Cumulative return"): tr(
                    "The gain or loss over the whole period, not annualised."
                ),
                tr("Max drawdown"): tr("The largest decline from a peak in the period."),
            }
        )
        self.split_warning_label = create_label(role="small")
        self.provisional_label = create_label(tr(PROVISIONAL_NOTICE), "notice")
        self.holding_button = create_button("", self._toggle_holding)
        more_button = create_menu_button(tr("More"), stock_menu)
        self.similarity_checkbox = QCheckBox(tr("Colour the map by similarity to this stock"))
        self.similarity_checkbox.clicked.connect(self._on_similarity_toggled)
        self.neighbour_count_label = create_label(role="muted")
        self._basis_label = create_label(role="muted")

        self.most_similar_list = RowList(view_state, tr("Most similar"))
        self.least_similar_list = RowList(view_state, tr("Least similar"))
        most_similar_heading = create_label(tr("Most similar"), "heading")
        self._least_similar_heading = create_label(tr("Least similar"), "heading")
        for heading in (most_similar_heading, self._least_similar_heading):
            heading.setToolTip(format_tooltip(tr(SIMILARITY_TOOLTIP)))
        for row_list in (self.most_similar_list, self.least_similar_list):
            row_list.row_selected.connect(view_state.select_ticker)

        self._details_section = create_container(
            create_vbox(
                self.provisional_label,
                self.metric_grid,
                self.split_warning_label,
                create_hbox(self.holding_button, more_button, None),
                self.similarity_checkbox,
                most_similar_heading,
                self.most_similar_list,
                self._least_similar_heading,
                self.least_similar_list,
                self._basis_label,
                self.neighbour_count_label,
            )
        )
        self._details_section.hide()
        self.region_details = RegionDetails(state, self.build_stock_row)
        self.region_details.hide()
        self._start_section = create_container(create_vbox(start_links))
        self.set_content(
            self.title_label,
            self.description_label,
            self._start_section,
            self._details_section,
            self.region_details,
        )
        self.invalidate_on(
            state.workspace.edited, view_state.selection_changed, view_state.colours_changed
        )

    def refresh(self, dataset: ReturnsDataset) -> None:
        """Show the current selection, or the reason why a selected stock is not on the map."""
        view_state = self.state.view_state
        ticker = view_state.options.selected
        row = view_state.selected_row
        region = view_state.selected_region
        self._details_section.setVisible(row is not None)
        self.region_details.setVisible(bool(region))
        self._start_section.setVisible(not (ticker or region))
        if region:
            self.title_label.setText(region.display_name)
            self.description_label.setText(
                tr(
                    "{count:,} stocks that move together. The name describes most of them.",
                    count=len(region.rows),
                )
            )
            self.region_details.show_region(dataset, region)
            return

        self.title_label.setText(ticker or tr(WELCOME_TITLE))
        if ticker is not None and row is not None:
            self._show_stock(dataset, ticker, row)
        elif ticker:
            reason = dataset.get_exclusion_reason(ticker)
            self.description_label.setText(join_sentences([tr("Not on the map."), str(reason)]))
        else:
            self.description_label.setText(tr(WELCOME_TEXT))

    def _show_stock(self, dataset: ReturnsDataset, ticker: str, row: int) -> None:
        metadata = dataset.listing.iloc[row]
        subtitle = self.state.view_state.get_name(ticker)
        if ticker[:1].isdigit() and subtitle:  # A name is more recognisable than a numeric ticker.
            self.title_label.setText(subtitle)
            subtitle = ticker
        classification = " · ".join(
            filter(None, [format_sector(metadata["sector"]), format_industry(metadata["industry"])])
        )
        set_text_or_hide(
            self.description_label, "\n".join(filter(None, [subtitle, classification]))
        )
        self._show_metrics(dataset, ticker, row)

        is_held = ticker in self.state.workspace.valuation.held_tickers
        self.holding_button.setText(
            tr("Remove from portfolio") if is_held else tr("Add to portfolio")
        )
        self.similarity_checkbox.setChecked(self.state.view_state.options.colour_by == "similarity")
        self._show_similar_stocks(dataset, ticker, row)
        self.neighbour_count_label.setText(self._describe_preserved_neighbours(row))

    def _show_metrics(self, dataset: ReturnsDataset, ticker: str, row: int) -> None:
        """Show the volatility, return and drawdown, with "?" if a split may distort them."""
        returns = dataset.returns
        rows = np.array([row])
        is_provisional = bool(dataset.is_provisional[row])
        self.provisional_label.setVisible(is_provisional)
        split_warning = None if is_provisional else find_possible_splits(dataset, rows).get(ticker)
        suffix = "?" if split_warning else ""

        volatility_text = format_number(returns.volatility[row], ".0%") + suffix
        if is_provisional:
            return_text = drawdown_text = "…"
        else:
            return_text = format_number(returns.compute_total_return(rows)[0], "+,.0%") + suffix
            drawdown_text = format_number(returns.compute_max_drawdown(rows)[0], ".0%") + suffix
        self.metric_grid.show_values(volatility_text, return_text, drawdown_text)
        set_text_or_hide(
            self.split_warning_label,
            join_sentences([str(split_warning), tr("These figures count that move as real.")])
            if split_warning
            else "",
        )

    def _show_similar_stocks(self, dataset: ReturnsDataset, ticker: str, row: int) -> None:
        """Fill the two disjoint similarity lists, and describe the data that they are based on."""
        ranked_rows, similarities = dataset.rank_by_similarity(row)
        top_count = min(MOST_SIMILAR_COUNT, math.ceil(len(ranked_rows) / 2))
        bottom_count = min(LEAST_SIMILAR_COUNT, len(ranked_rows) - top_count)
        top_rows = ranked_rows[:top_count]
        self.most_similar_list.show_rows(
            self._build_similarity_rows(dataset, row, top_rows, similarities[:top_count])
        )

        # Each ranking penalises short overlaps, so one is not the reverse of the other.
        ascending_rows, ascending_similarities = dataset.rank_by_similarity(row, ascending=True)
        bottom_indices = np.flatnonzero(~np.isin(ascending_rows, top_rows))[:bottom_count]
        self.least_similar_list.show_rows(
            self._build_similarity_rows(
                dataset, row, ascending_rows[bottom_indices], ascending_similarities[bottom_indices]
            )
        )
        self._least_similar_heading.setVisible(bottom_count > 0)

        day_count = dataset.returns.observation_counts[row]
        method = describe_method(dataset)
        sentences = [tr("From {count:,} days: {method:commas}.", count=day_count, method=method)]
        if unknown_count := len(dataset.tickers) - 1 - len(ranked_rows):
            sentences.append(
                tr_plural(
                    "{count:,} stock has too few days in common to be compared.",
                    "{count:,} stocks have too few days in common to be compared.",
                    unknown_count,
                )
            )
        sentences.append(_describe_daily_traded_value(dataset.without_provisional, ticker))
        self._basis_label.setText(join_sentences(sentences))

    def _build_similarity_rows(
        self, dataset: ReturnsDataset, row: int, other_rows: np.ndarray, similarities: np.ndarray
    ) -> list[ListRow]:
        """Build a list row for each of `other_rows`, flagging short overlaps and stale prices."""
        shared_days = dataset.view_similarity.count_shared_days(np.array([row]), other_rows)[0]
        _, unchanged_fractions = count_unchanged_days(dataset.local_returns.select_rows(other_rows))
        stale_mask = unchanged_fractions > _MAX_UNCHANGED_FRACTION
        list_rows = []
        for other_row, similarity, shared_day_count, is_stale in zip(
            other_rows, similarities, shared_days, stale_mask, strict=True
        ):
            caveat = format_overlap_note(dataset, shared_day_count)
            if not caveat and is_stale:
                caveat = tr("(stale)")
            value_text = f"{caveat}  {format_number(similarity)}".strip()
            list_rows.append(self.build_stock_row(dataset, dataset.tickers[other_row], value_text))
        return list_rows

    def _describe_preserved_neighbours(self, row: int) -> str:
        """Report how many nearest neighbours the map preserves, with a warning below one third."""
        embedding = self.state.workspace.request_neighbours()
        if not embedding:
            return ""
        preserved_count = embedding.neighbours_kept.iloc[row]
        neighbour_count = (embedding.neighbour_indices[row] >= 0).sum()
        text = tr(
            "Most similar stocks that are also its nearest dots: {count} of {total}.",
            count=preserved_count,
            total=neighbour_count,
        )
        if 3 * preserved_count < neighbour_count:
            return join_sentences([text, tr("Rely on the list above, not on its position.")])
        return text

    def _toggle_holding(self) -> None:
        if ticker := self.state.view_state.options.selected:
            self.state.editor.toggle_holding(ticker)

    def _on_similarity_toggled(self, checked: bool) -> None:
        self.state.view_state.set_options(colour_by="similarity" if checked else "sector")


def _describe_daily_traded_value(dataset: ReturnsDataset, ticker: str) -> str:
    """Report the recent median daily traded value to two digits, or return "" without volume."""
    traded_values = compute_traded_values(dataset, pd.Index([ticker]), slice(None))
    recent_values = traded_values[ticker].dropna().tail(_TRADED_VALUE_WINDOW_DAYS)
    if recent_values.empty:
        return ""
    currency = dataset.universe.instruments[ticker].currency
    median_value = float(f"{recent_values.median() / get_units_per_major(currency):.2g}")
    traded_value = Money(median_value, get_major_currency(currency))
    return tr("Median daily traded value: {value}.", value=traded_value)
