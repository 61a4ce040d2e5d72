"""The Pick panel: the stocks that move least alike, as a basket or as additions to a portfolio."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
from PySide6.QtCore import QSignalBlocker
from PySide6.QtGui import QHideEvent, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QSpinBox

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.gui.controllers.save_export import SaveController
from stockmap.gui.panels.base import SidePanel
from stockmap.gui.panels.pick_filters import FiltersMenu, count_active_filters
from stockmap.gui.panels.pick_text import (
    format_count_message,
    format_data_warnings,
    format_pick_details,
)
from stockmap.gui.state.app_state import AppState
from stockmap.gui.widgets.factories import (
    create_button,
    create_combo_box,
    create_container,
    create_hbox,
    create_label,
    create_menu_button,
    create_vbox,
    format_tooltip,
    set_combo_value,
    set_text_or_hide,
    with_properties,
)
from stockmap.gui.widgets.form_fields import DecimalSpinBox
from stockmap.gui.widgets.panel_footer import PanelFooter
from stockmap.gui.widgets.pick_list import PickList
from stockmap.gui.widgets.row_list import ListRow, RowList
from stockmap.gui.widgets.search_box import SearchBox
from stockmap.gui.widgets.similarity_bars import SimilarityBars
from stockmap.mapping.data_report import format_raw_similarity_note
from stockmap.model.sectors import format_sector
from stockmap.model.settings import SuggestionOptions
from stockmap.suggestions.picks import Picks
from stockmap.suggestions.suggest import format_ranking_note, get_exclusion_reasons
from stockmap.utils.errors import InputError
from stockmap.utils.formatting import format_number, join_sentences
from stockmap.utils.translation import tr, tr_plural

_FOOTER_HEIGHT_PX = 74


class SuggestionsPanel(SidePanel):
    """The picks, which are computed in the background, with their options and exports.

    Args:
        state: The window's state.
        save_controller: Exports the map and the picks.
        open_walk_forward: Opens the walk-forward test window.
        open_exclusions: Opens the window that lists the excluded candidates.

    Attributes:
        picks: The displayed picks, or None while they are stale or unavailable.
        filters_menu: The menu of candidate filters.
        override_list: The rejected stocks, and the locked ones that are not on the map.
    """

    def __init__(
        self,
        state: AppState,
        save_controller: SaveController,
        open_walk_forward: Callable[[], object],
        open_exclusions: Callable[[], object],
    ) -> None:
        super().__init__(state)
        self.picks: Picks | None = None
        self._ranking_inputs: object = None  # The rows are ranked again only if these change.
        self._create_option_controls()
        self._create_lists()
        self._create_footer(save_controller)

        self.similarity_bars = SimilarityBars()
        self.similarity_bars.hide()
        self.message_label = create_label(role="muted")
        self.warning_label = create_label(role="notice")
        self.stock_warnings_label = create_label(role="notice")
        self.stock_warnings_label.hide()
        self._note_label = create_label(role="small")
        self._column_label = create_label(role="small", wrap=False)
        self._hint_label = create_label(tr("Lock or reject any stock"), "small")
        list_header = create_hbox(self._hint_label, self._column_label)
        list_header.setStretch(0, 1)
        list_header.setContentsMargins(6, 4, 6, 0)
        self._list_header = create_container(list_header)

        self.exclusions_button = create_button("", open_exclusions, "small_link")
        self._show_exclusion_count(0)
        undo_stack = state.editor.undo_stack
        undo_button = create_button(tr("Undo"), undo_stack.undo, "small_link")
        undo_button.hide()
        undo_stack.canUndoChanged.connect(undo_button.setVisible)
        undo_stack.undoTextChanged.connect(undo_button.setToolTip)

        options_layout = create_hbox(
            self.count_spin_box, self.objective_combo, self._filters_button
        )
        options_layout.setStretch(1, 1)
        self.set_content(
            self._portfolio_controls,
            options_layout,
            self.warning_label,
            self.message_label,
            self.similarity_bars,
            self.stock_warnings_label,
            create_vbox(self._list_header, self.suggestion_list, spacing=2),
            self.search_box,
            self.override_list,
            create_hbox(
                create_button(tr("Walk-forward test"), open_walk_forward, "small_link"),
                self.exclusions_button,
                None,
                undo_button,
                margin=6,
                spacing=14,
            ),
            self._note_label,
        )
        self._set_has_dataset(False)
        self.invalidate_on(state.workspace.dataset_changed, state.workspace.edited)
        state.workspace.dataset_changed.connect(self._reset_ranking)
        state.view_state.colours_changed.connect(self._show_rows)

    def _set_has_dataset(self, has_dataset: bool) -> None:
        """Show the controls only with a map, as they have no values without one."""
        for widget in (self.widget(), self._footer):
            assert widget
            widget.setVisible(has_dataset)

    def _create_option_controls(self) -> None:
        update_options = self.state.workspace.update_suggestion_options
        self.count_spin_box = with_properties(
            QSpinBox(), minimum=1, maximum=100, keyboardTracking=False
        )
        self.count_spin_box.setAccessibleName(tr("Number of picks"))
        self.count_spin_box.valueChanged.connect(lambda count: update_options(count=count))
        self.objective_combo = create_combo_box(
            {"similarity": tr("Least similar"), "volatility": tr("Lowest volatility")},
            lambda objective: update_options(objective=objective),
        )
        self.objective_combo.setAccessibleName(tr("Objective"))
        self.filters_menu = FiltersMenu(self, self.state)
        self._filters_button = create_menu_button(tr("Filters"), self.filters_menu)

        self.scope_combo = create_combo_box(
            {False: tr("Additions to my portfolio"), True: tr("A standalone basket")},
            lambda ignores_holdings: update_options(ignores_holdings=ignores_holdings),
        )
        self.scope_combo.setAccessibleName(tr("What to pick"))
        self.weight_spin_box = with_properties(
            DecimalSpinBox(), minimum=0.1, maximum=99, decimals=1, keyboardTracking=False
        )
        # Translators: follows a number, as in "5.0% each".
        self.weight_spin_box.setSuffix(tr("% each"))
        self.weight_spin_box.setToolTip(
            format_tooltip(
                tr(
                    "The share of the portfolio that a purchase becomes. "
                    "It is bought with new money, so nothing that you hold changes."
                )
            )
        )
        self.weight_spin_box.valueChanged.connect(
            lambda percent: update_options(weight=percent / 100)
        )
        portfolio_layout = create_hbox(self.scope_combo, self.weight_spin_box)
        portfolio_layout.setStretch(0, 1)
        self._portfolio_controls = create_container(portfolio_layout)

    def _create_lists(self) -> None:
        editor, view_state = self.state.editor, self.state.view_state
        self.suggestion_list = PickList(view_state)
        self.suggestion_list.row_selected.connect(view_state.select_ticker)
        self.suggestion_list.row_navigated.connect(view_state.select_ticker)
        self.suggestion_list.action_triggered.connect(editor.add_suggestion)
        self.suggestion_list.lock_toggled.connect(editor.toggle_locked_ticker)
        self.suggestion_list.row_rejected.connect(editor.exclude_ticker)
        self.setFocusProxy(self.suggestion_list)

        self.search_box = SearchBox(self.state.workspace, tr("Lock another stock…"))
        self.search_box.ticker_selected.connect(editor.lock_ticker)
        self.override_list = RowList(view_state, tr("Rejected and unavailable stocks"))
        self.override_list.padding_px = PickList.padding_px
        self.override_list.action_triggered.connect(editor.restore_ticker)

    def _create_footer(self, save_controller: SaveController) -> None:
        self.image_button = create_button(
            tr("Export map (PNG)"), save_controller.prompt_default_image_export
        )
        self.csv_button = create_button(
            tr("Export picks (CSV)"), partial(save_controller.prompt_table_export, "picks")
        )
        self.ticker_list_button = create_button(
            tr("Save as ticker list…"), save_controller.save_pick_tickers, "link"
        )
        self.hold_button = create_button(tr("Hold this basket"), self._hold_basket, "link")
        self.hold_button.setToolTip(
            format_tooltip(tr("Create a portfolio of these stocks, with equal weights."))
        )
        layout = create_vbox(
            create_hbox(self.image_button, self.csv_button),
            create_hbox(self.ticker_list_button, None, self.hold_button),
            spacing=4,
        )
        layout.setContentsMargins(12, 9, 12, 5)
        self._footer = PanelFooter(self, layout, _FOOTER_HEIGHT_PX)

    @property
    def suggestion_options(self) -> SuggestionOptions:
        return self.state.workspace.document.suggestion_options

    @property
    def suggestions(self) -> pd.DataFrame | None:
        """The table of `picks`, indexed by ticker."""
        return self.picks.table if self.picks else None

    @property
    def _is_for_portfolio(self) -> bool:
        has_positions = bool(self.state.workspace.valuation.valued_positions)
        return has_positions and not self.suggestion_options.ignores_holdings

    def invalidate(self) -> None:
        """Discard the picks, cancel their job, and schedule a refresh."""
        self.state.jobs.cancel("suggest")
        self.state.jobs.cancel("count exclusions")
        self.picks = None
        self.suggestion_list.mark_stale()
        super().invalidate()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._update_map_overlay()

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():  # Minimising the window is a spontaneous event.
            self.state.view_state.overlay_model.set_suggestions(())

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._footer.update_geometry()

    def _update_map_overlay(self) -> None:
        tickers = self.picks.tickers if self.picks and self.isVisible() else []
        self.state.view_state.overlay_model.set_suggestions(tickers)

    def refresh(self, dataset: ReturnsDataset) -> None:
        """Update the controls from the document, and start computing the picks."""
        workspace = self.state.workspace
        options = self.suggestion_options
        service = workspace.service
        self._set_has_dataset(True)

        with QSignalBlocker(self.count_spin_box), QSignalBlocker(self.weight_spin_box):
            self.count_spin_box.setValue(options.count)
            self.weight_spin_box.setValue(100 * options.weight)
        # Translators: follows a number in a spin box, as in "8 picks".
        self.count_spin_box.setSuffix(tr_plural(" pick", " picks", options.count))
        set_combo_value(self.objective_combo, options.objective)
        self.objective_combo.setToolTip(format_tooltip(str(format_ranking_note(options.objective))))
        set_combo_value(self.scope_combo, options.ignores_holdings)
        self._portfolio_controls.setVisible(bool(workspace.valuation.valued_positions))
        self.weight_spin_box.setVisible(self._is_for_portfolio)
        self.hold_button.setVisible(not self._is_for_portfolio)
        filter_count = count_active_filters(options)
        self._filters_button.setText(
            tr("Filters ({count})", count=filter_count) if filter_count else tr("Filters")
        )
        set_text_or_hide(self.warning_label, format_data_warnings(dataset, service.pick_valuation))
        set_text_or_hide(self._note_label, format_raw_similarity_note(dataset))
        self.override_list.show_rows(self._build_override_rows(dataset))
        self.override_list.setVisible(bool(self.override_list.rows))

        if self._is_for_portfolio and workspace.fetcher.is_awaiting_rates:
            set_text_or_hide(self.message_label, tr("Getting exchange rates…"))
            return
        if not self.suggestion_list.rows:
            set_text_or_hide(self.message_label, tr("Picking stocks…"))
        self.state.jobs.submit_call(
            "suggest", service.pick_securities, self._on_result, self._on_error
        )

    def _reset_ranking(self) -> None:
        self._ranking_inputs = None

    def _order_rows(self, picks: Picks) -> Picks:
        """Return `picks` in display order. A lock or a rejection moves no remaining row."""
        view_state = self.state.view_state
        ranking_inputs = (
            self.state.workspace.document.portfolio,
            replace(self.suggestion_options, locked_tickers=(), excluded_tickers=frozenset()),
        )
        if ranking_inputs == self._ranking_inputs:
            picks = picks.with_stable_order(view_state.pick_order)
        self._ranking_inputs = ranking_inputs
        view_state.pick_order = picks.tickers
        return picks

    def _on_result(self, picks: Picks) -> None:
        self.picks = self._order_rows(picks)
        self._update_map_overlay()
        dataset = self.state.workspace.dataset
        assert dataset
        message = format_count_message(dataset, len(picks.table), self.suggestion_options.count)
        set_text_or_hide(self.message_label, message)
        self.similarity_bars.show_picks(picks)
        unique_warnings = dict.fromkeys(picks.table["caution"])
        set_text_or_hide(self.stock_warnings_label, join_sentences(unique_warnings))
        self._show_rows()
        valuation = self.state.workspace.service.pick_valuation
        get_reasons = partial(get_exclusion_reasons, dataset, self.suggestion_options, valuation)
        self.state.jobs.submit_call(
            "count exclusions", lambda: len(get_reasons()), self._show_exclusion_count
        )

    def _show_exclusion_count(self, count: int) -> None:
        self.exclusions_button.setText(
            tr("Screened-out stocks ({count:,})", count=count)
            if count
            else tr("Screened-out stocks")
        )

    def _on_error(self, error: InputError) -> None:
        self._show_exclusion_count(0)
        self._update_map_overlay()
        set_text_or_hide(self.message_label, str(error))
        self.stock_warnings_label.hide()
        self.similarity_bars.hide()
        self._list_header.hide()
        self.suggestion_list.show_picks([], ())

    def _show_rows(self) -> None:
        dataset = self.state.workspace.dataset
        if dataset is None or self.picks is None:
            return
        tickers = self.picks.tickers
        if len(dataset.unfiltered.get_present_rows(tickers)) < len(tickers):
            return  # The colours changed for a new dataset, whose picks are still pending.
        options = self.suggestion_options
        rows = [
            self._build_pick_row(dataset, str(ticker), pick)
            for ticker, pick in self.picks.table.to_dict("index").items()
        ]
        locked_tickers = dataset.resolve_tickers(list(options.locked_tickers)).values()
        self.suggestion_list.show_picks(rows, locked_tickers)
        self._list_header.setVisible(bool(rows))
        is_by_similarity = options.objective == "similarity"
        self._column_label.setText(tr("Similarity") if is_by_similarity else tr("Volatility"))
        if rows:
            self._column_label.setContentsMargins(0, 0, self.suggestion_list.get_inset(rows[0]), 0)

    def _build_pick_row(
        self, dataset: ReturnsDataset, ticker: str, pick: dict[Any, Any]
    ) -> ListRow:
        """Build the list row for `pick`, a row of `suggestions` keyed by column name."""
        if self.suggestion_options.objective == "similarity":
            value = format_number(pick["similarity"])
        else:
            value = format_number(pick["volatility"], ".0%")
        get_label = self.state.view_state.get_label
        return replace(
            self.build_stock_row(dataset, ticker, value),
            expanded_details=format_pick_details(pick, get_label, self._is_for_portfolio),
            # A basket can only be held in full: a single stock would become the entire portfolio.
            action_text=tr("Add") if self._is_for_portfolio else "",
            tooltip=" · ".join(filter(None, [pick["name"], format_sector(pick["sector"])])),
        )

    def _build_override_rows(self, dataset: ReturnsDataset) -> list[ListRow]:
        """Build a row for each lock that cannot apply, and each rejection that applies."""
        options = self.suggestion_options
        dataset = dataset.unfiltered
        matches = dataset.resolve_tickers([*options.locked_tickers, *options.excluded_tickers])
        rows = [
            ListRow(
                ticker,
                ticker,
                tr("Locked, but not on this map"),
                action_text=tr("Unlock"),
                tooltip=str(dataset.get_exclusion_reason(matches.get(ticker, ticker))),
            )
            for ticker in options.locked_tickers
            if matches.get(ticker) not in dataset.tickers
        ]
        return rows + [
            replace(
                self.build_stock_row(dataset, matches[ticker]),
                key=ticker,
                value=tr("Rejected"),
                legend_entry=None,
                action_text=tr("Restore"),
            )
            for ticker in sorted(options.excluded_tickers)
            if matches.get(ticker) in dataset.tickers
        ]

    def _hold_basket(self) -> None:
        if self.picks and self.picks.tickers:
            self.state.editor.hold_basket(self.picks.tickers)
