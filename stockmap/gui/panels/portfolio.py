"""The Portfolio panel: the holdings, their exposures and the sources of their risk."""

import math
from collections.abc import Iterator
from functools import partial

import pandas as pd
from PySide6.QtWidgets import QMenu

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.gui.actions.registry import ActionRegistry
from stockmap.gui.dialogs.price_mismatch import prompt_for_price_mismatch
from stockmap.gui.dialogs.settings import prompt_for_split
from stockmap.gui.panels.base import SidePanel
from stockmap.gui.panels.exposures import ExposuresWidget
from stockmap.gui.panels.holdings import HoldingsTable
from stockmap.gui.state.app_state import AppState
from stockmap.gui.state.job_runner import GuiIdleEvent
from stockmap.gui.widgets.dataframe_table import FrameTable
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
)
from stockmap.gui.widgets.heat_map import HeatMap
from stockmap.gui.widgets.metric_grid import MetricGrid
from stockmap.gui.widgets.money_cells import format_position_header
from stockmap.gui.widgets.search_box import SearchBox
from stockmap.mapping.data_report import format_raw_similarity_note
from stockmap.model.default_names import format_stored_name
from stockmap.model.messages.account_codes import AccountCode
from stockmap.model.messages.holdings_codes import HoldingsCode
from stockmap.model.messages.valuation_codes import ValuationCode
from stockmap.portfolio.risk import METRIC_HELP, RiskAnalysis
from stockmap.portfolio.summary import PortfolioSummary
from stockmap.portfolio.valuation import Valuation
from stockmap.rendering.scene import to_single_line
from stockmap.services.portfolio_service import PortfolioService
from stockmap.utils.errors import AmbiguousSplitError, InputError, MissingRateError
from stockmap.utils.formatting import format_number, join_with_and
from stockmap.utils.translation import tr, tr_noop, tr_plural

EMPTY_TEXT = tr_noop(
    "Add your holdings to see where your risk is concentrated.\n\n"
    "Drop your broker's file on the window, search above, double-click stocks on the map, "
    "or paste a list from the More menu."
)
METRIC_LABELS = {
    "similarity": tr_noop("Mean similarity"),
    "bets": tr_noop("Independent bets"),
    "volatility": tr_noop("Volatility"),
}
MAX_GROUP_COUNT = 6
MAX_VISIBLE_RISK_ROWS = 6
_MAX_NAMES_PER_GROUP = 8
_MAX_PORTFOLIO_NAME_LENGTH = 60


class PortfolioPanel(SidePanel):
    """The current portfolio's editable holdings, with a risk analysis computed in the background.

    Args:
        state: The window's state.
        portfolio_menu: The menu of the tr("More") button.
        action_registry: Provides the actions that the panel's buttons trigger.

    Attributes:
        risk_analysis: The displayed analysis, or None while it is stale or unavailable.
        summary: The displayed summary, or None while it is stale or unavailable.
    """

    def __init__(
        self, state: AppState, portfolio_menu: QMenu, action_registry: ActionRegistry
    ) -> None:
        super().__init__(state)
        self.risk_analysis: RiskAnalysis | None = None
        self.summary: PortfolioSummary | None = None

        self.portfolio_combo = create_combo_box({}, state.editor.select_portfolio)
        self.portfolio_combo.setAccessibleName(tr("Portfolio"))
        self.portfolio_combo.setMinimumWidth(100)
        self.currency_button = create_button("", action_registry["portfolio.currency"].trigger)
        self.currency_button.setToolTip(
            format_tooltip(tr("The currency that this portfolio is measured in."))
        )
        self.clear_example_button = create_button(
            tr("Clear the example"), state.editor.clear_example, "link"
        )
        self.clear_example_button.setToolTip(
            format_tooltip(tr("Remove the example. Holdings that you entered stay."))
        )
        header_layout = create_hbox(
            self.portfolio_combo,
            self.currency_button,
            create_menu_button(tr("More"), portfolio_menu),
        )
        header_layout.setStretch(0, 1)
        self.account_combo = create_combo_box({}, state.editor.select_account)
        self.account_combo.setAccessibleName(tr("Account"))
        self.account_combo.setMinimumWidth(100)
        self.search_box = SearchBox(state.workspace, tr("Add a holding"))
        self.search_box.ticker_selected.connect(self._add_holding)
        self._empty_label = create_label(tr(EMPTY_TEXT), "muted")

        self.warning_label = create_label(role="notice")
        self._fetch_prices_button = create_button(
            tr("Fetch the missing prices from Yahoo"),
            action_registry["portfolio.fetch_missing"].trigger,
            "link",
        )
        self.enter_rate_button = create_button(
            tr("Enter the rate…"), action_registry["portfolio.exchange_rates"].trigger, "link"
        )
        self.resolve_mismatch_button = create_button(
            tr("Choose the right stock…"), partial(prompt_for_price_mismatch, self, state), "link"
        )
        self.answer_split_button = create_button(
            tr("Say what you received…"), partial(prompt_for_split, self, state), "link"
        )
        self._retry_rates_button = create_button(
            tr("Ask Yahoo for the rates again"),
            partial(state.workspace.fetcher.fetch_rates, force=True),
            "link",
        )

        self.metric_grid = MetricGrid(
            {tr(label): tr(METRIC_HELP[metric]) for metric, label in METRIC_LABELS.items()}
        )
        self.summary_label = create_label(role="lead")
        self.changes_label = create_label(role="muted")
        self.exposures = ExposuresWidget(
            state, action_registry["portfolio.import_fund_holdings"].trigger
        )
        self.fx_risk_label = create_label(role="notice")
        self.basis_label = create_label(role="small")
        self.fetch_reference_button = create_button(
            "", partial(state.workspace.fetcher.fetch_reference_data, force=True), "link"
        )
        self.fetch_reference_button.setToolTip(
            format_tooltip(tr("Only the tickers of funds are sent."))
        )
        self.holdings_table = HoldingsTable(state)

        self.risk_table = FrameTable(
            tr("Share of risk"), stretch_columns=0, format_header=format_position_header
        )
        self.risk_table.row_selected.connect(self._on_risk_row_selected)
        self.groups_label = create_label()
        self._groups_heading = create_label(tr("Largely one bet"), "heading")
        self.heat_map = HeatMap(state.view_state, tr("Similarity between holdings"))
        self.heat_map.setFixedHeight(290)
        self._risk_section = create_container(
            create_vbox(
                create_label(tr("Risk contribution"), "heading"),
                self.risk_table,
                self._groups_heading,
                self.groups_label,
                create_label(tr("Similarity between holdings"), "heading"),
                self.heat_map,
            )
        )

        navigation_layout = create_hbox(
            create_button(tr("Make a plan"), action_registry["view.panel.plan"].trigger, "link"),
            None,
            create_button(
                tr("Stress test"),
                action_registry["portfolio.backtest"].trigger,
                "link",
            ),
        )
        self._main_section = create_container(
            create_vbox(
                self.summary_label,
                self.changes_label,
                self.metric_grid,
                self.fx_risk_label,
                self.basis_label,
                navigation_layout,
                self.holdings_table,
            )
        )
        for widget in (
            self.clear_example_button,
            self.account_combo,
            self.answer_split_button,
            self._main_section,
            self._risk_section,
            self.exposures,
            self.summary_label,
            self.changes_label,
            self.fetch_reference_button,
            self.warning_label,
            self.fx_risk_label,
            self.enter_rate_button,
            self.resolve_mismatch_button,
            self._retry_rates_button,
        ):
            widget.hide()
        self.setFocusProxy(self.search_box)
        self.set_content(
            header_layout,
            self.clear_example_button,
            self.account_combo,
            self.warning_label,
            self.resolve_mismatch_button,
            self.answer_split_button,
            self.enter_rate_button,
            self._retry_rates_button,
            self._fetch_prices_button,
            self._main_section,
            self.search_box,
            self._empty_label,
            self.fetch_reference_button,
            self.exposures,
            self._risk_section,
        )
        self.invalidate_on(state.workspace.dataset_changed, state.workspace.edited)

    def invalidate(self) -> None:
        """Discard the analysis, cancel its job, and schedule a refresh."""
        self.state.jobs.cancel("portfolio")
        self.risk_analysis = None
        self.summary = None
        super().invalidate()

    def refresh(self, dataset: ReturnsDataset) -> None:
        """Show the holdings immediately, and start the risk analysis in the background."""
        workspace = self.state.workspace
        portfolios = self.state.editor.portfolios
        valuation = workspace.valuation
        has_positions = not valuation.is_empty

        self.portfolio_combo.clear()
        for index, portfolio in enumerate(portfolios.items):
            name = to_single_line(format_stored_name(portfolio.name), _MAX_PORTFOLIO_NAME_LENGTH)
            self.portfolio_combo.addItem(name, index)
        set_combo_value(self.portfolio_combo, portfolios.current_index)
        self._show_accounts(valuation)
        self.currency_button.setText(
            tr("In {currency}", currency=valuation.currency)
            if valuation.currency
            else tr("Currency")
        )
        self.currency_button.setVisible(has_positions)
        self.clear_example_button.setVisible(portfolios.current.is_example)
        self._empty_label.setVisible(not has_positions)
        self._fetch_prices_button.setVisible(bool(workspace.get_unpriced_holdings()))
        self.resolve_mismatch_button.setVisible(
            any(position.price_mismatch for position in valuation.account_positions)
        )
        self.answer_split_button.setVisible(isinstance(valuation.error, AmbiguousSplitError))
        self._main_section.setVisible(has_positions)

        # The previous results are greyed out until the job replaces them.
        self.metric_grid.show_values("…", "…", "…")
        for widget in (self._risk_section, self.exposures, self.summary_label):
            widget.setEnabled(False)
        self.holdings_table.show_valuation(valuation)
        if has_positions and workspace.fetcher.is_awaiting_rates:
            self._show_warnings([tr("Getting exchange rates…")])
        else:
            self.state.jobs.submit(
                "portfolio",
                partial(_iter_analysis_results, workspace.service),
                partial(self._on_result, dataset),
                self._on_error,
            )

    def _show_accounts(self, valuation: Valuation) -> None:
        portfolio = valuation.portfolio
        self.account_combo.setVisible(portfolio.is_household)
        self.account_combo.clear()
        account_count = len(portfolio.account_records)
        self.account_combo.addItem(
            tr_plural("All {count} account", "All {count} accounts", account_count), ""
        )
        for account in portfolio.account_records:
            name = to_single_line(format_stored_name(account.name), _MAX_PORTFOLIO_NAME_LENGTH)
            self.account_combo.addItem(name, account.name)
        is_whole = valuation.scope is portfolio
        set_combo_value(self.account_combo, "" if is_whole else portfolio.selected_account)

    def _on_result(
        self, dataset: ReturnsDataset, result: RiskAnalysis | PortfolioSummary | None
    ) -> None:
        if isinstance(result, RiskAnalysis):
            self._show_risk_analysis(dataset, result)
        else:
            self._show_summary(result)

    def _on_error(self, error: InputError) -> None:
        unknown_text = format_number(math.nan)
        self.metric_grid.show_values(*(unknown_text for _ in METRIC_LABELS))
        for widget in (self._risk_section, self.fx_risk_label, self.basis_label):
            widget.hide()
        self._show_summary(None)
        is_rate_missing = isinstance(error, MissingRateError)
        self._show_warnings(
            [str(error)], show_enter_rate=is_rate_missing, show_retry=is_rate_missing
        )

    def _show_warnings(
        self, warnings: list[str], show_enter_rate: bool = False, show_retry: bool = False
    ) -> None:
        """Show `warnings` and the portfolio's notes, with the requested exchange rate buttons."""
        notes = [
            str(note)
            for note in self.state.editor.portfolio.import_warnings
            if note.code != AccountCode.OTHER_ASSETS_HELD.code  # they have their own table
        ]
        set_text_or_hide(self.warning_label, "\n".join([*warnings, *notes]))
        self.enter_rate_button.setVisible(show_enter_rate)
        self._retry_rates_button.setVisible(show_retry)

    def _show_summary(self, summary: PortfolioSummary | None) -> None:
        self.summary = summary
        set_text_or_hide(self.summary_label, "\n".join(summary.sentences) if summary else "")
        set_text_or_hide(self.changes_label, summary.changes if summary else "")
        self.exposures.setVisible(summary is not None)

        self.fetch_reference_button.setVisible(
            summary is not None
            and not self.state.editor.portfolio.is_example
            and self.state.workspace.fetcher.is_missing_reference_data
        )
        has_funds = summary is not None and len(summary.look_through.fund_weights) > 0
        self.fetch_reference_button.setText(
            tr("Ask Yahoo for fund holdings") if has_funds else tr("Ask Yahoo for a benchmark")
        )

        self.exposures.setEnabled(True)
        self.summary_label.setEnabled(True)
        if summary:
            self.exposures.show_summary(summary)

    def _show_risk_analysis(self, dataset: ReturnsDataset, analysis: RiskAnalysis) -> None:
        self.risk_analysis = analysis
        metrics = analysis.figures
        has_multiple_stocks = len(analysis.similarities) > 1
        self.metric_grid.show_values(
            format_number(metrics.similarity),
            format_number(metrics.bets, ".1f"),
            format_number(metrics.volatility, ".1%"),
        )
        show_bets = analysis.has_meaningful_bets
        show_similarity = show_bets or has_multiple_stocks
        self.metric_grid.set_visible_metrics(show_similarity, show_bets, True)

        # The exchange rate warning has its own label, and the combo box names the account.
        fx_warning = analysis.fx_risk_warning
        account = self.state.editor.portfolio.selected_account
        shown_elsewhere = str(fx_warning), str(HoldingsCode.ONE_ACCOUNT_SELECTED(account=account))
        self._show_warnings(
            [warning for warning in analysis.warnings if warning not in shown_elsewhere],
            show_retry=bool(fx_warning and fx_warning.code == ValuationCode.NO_RATE_HISTORY.code),
        )
        set_text_or_hide(self.fx_risk_label, str(fx_warning or ""))
        set_text_or_hide(self.basis_label, format_raw_similarity_note(dataset))

        self._risk_section.setEnabled(True)
        self._risk_section.setVisible(has_multiple_stocks)
        self._show_risk_breakdown(analysis, dataset)

    def _show_risk_breakdown(self, analysis: RiskAnalysis, dataset: ReturnsDataset) -> None:
        """Show the risk contributions by holding and by group, and the similarity matrix."""
        contributions = analysis.risk_shares[analysis.risk_shares != 0].sort_values(ascending=False)
        get_name = partial(self.state.workspace.valuation.get_short_name, universe=dataset.universe)
        holding_labels = [f"{ticker}  {get_name(ticker)}" for ticker in contributions.index]
        self.risk_table.show_frame(
            pd.DataFrame({"holding": holding_labels, "share_of_risk": contributions}),
            {"share_of_risk": partial(format_number, format_spec=".1%")},
        )
        self.risk_table.fit_height(MAX_VISIBLE_RISK_ROWS)

        get_label = self.state.view_state.get_label
        group_lines = []
        for tickers in analysis.groups[:MAX_GROUP_COUNT]:
            members = join_with_and(list(map(get_label, tickers)), _MAX_NAMES_PER_GROUP)
            contribution = contributions.reindex(tickers).sum()
            group_lines.append(
                tr("{names}: {risk:.0%} of your risk", names=members, risk=contribution)
            )
        set_text_or_hide(self.groups_label, "\n".join(group_lines))
        self._groups_heading.setVisible(bool(group_lines))

        self.heat_map.show_matrix(
            analysis.similarities.to_numpy(), list(map(get_label, analysis.similarities.index))
        )

    def _add_holding(self, ticker: str) -> None:
        self.state.editor.add_holdings([ticker])

    def _on_risk_row_selected(self, key: str) -> None:
        if key in self.state.workspace.valuation.tickers:
            self.state.view_state.select_ticker(key)


def _iter_analysis_results(
    service: PortfolioService, _context: object
) -> Iterator[RiskAnalysis | GuiIdleEvent | PortfolioSummary | None]:
    """Yield the risk analysis, then the summary (None without stocks). Runs on a worker thread.

    The analysis is delivered first, because the summary may have to process a long price history.
    """
    analysis = service.analyze_risk()
    yield analysis
    if len(analysis.similarities) > 0:
        yield GuiIdleEvent()
        yield service.summarize_portfolio(analysis)
    else:
        yield None
