"""The Portfolio panel's exposures: look-through holdings, sector weights and market beta."""

from collections.abc import Callable
from functools import partial

import pandas as pd
from PySide6.QtWidgets import QWidget

from stockmap.gui.state.app_state import AppState
from stockmap.gui.widgets.chart import ChartWidget
from stockmap.gui.widgets.dataframe_table import FrameTable
from stockmap.gui.widgets.factories import (
    create_button,
    create_container,
    create_label,
    create_vbox,
    set_text_or_hide,
)
from stockmap.model.messages.message import format_sentences
from stockmap.model.messages.summary_codes import SummaryCode
from stockmap.portfolio.summary import PortfolioSummary
from stockmap.rendering.portfolio_charts import build_sector_chart
from stockmap.utils.formatting import format_number, strip_name_suffix
from stockmap.utils.translation import tr

MAX_COMPANY_COUNT = 100
VISIBLE_COMPANY_COUNT = 6


class ExposuresWidget(QWidget):
    """A portfolio's exposure to companies (including through funds), sectors and the market.

    Args:
        state: The window's state.
        open_fund_file: Prompts for a file of a fund's holdings and imports it.
    """

    def __init__(self, state: AppState, open_fund_file: Callable[[], object]) -> None:
        super().__init__()
        self.company_table = FrameTable(tr("Companies, through your funds"), stretch_columns=0)
        self.unknown_holdings_label = create_label(role="small")
        self._sector_note_label = create_label(role="small")
        self.beta_label = create_label()
        self.sector_chart = ChartWidget(state, tr("Sectors"))
        self._funds_section = create_container(
            create_vbox(
                create_label(tr("Through your funds"), "heading"),
                self.company_table,
                self.unknown_holdings_label,
                create_button(tr("Open a fund's holdings file…"), open_fund_file, "link"),
            )
        )
        self._sectors_section = create_container(
            create_vbox(
                create_label(tr("Sectors"), "heading"), self.sector_chart, self._sector_note_label
            )
        )
        self.setLayout(
            create_vbox(
                self._funds_section,
                self._sectors_section,
                create_label(tr("Beta"), "heading"),
                self.beta_label,
            )
        )

    def show_summary(self, summary: PortfolioSummary) -> None:
        """Show the exposures in `summary`, and hide the sections that have no data."""
        self._show_companies(summary)
        self._show_sectors(summary)
        self.beta_label.setText(
            format_sentences([summary.beta_message, SummaryCode.BETA(beta=summary.beta)])
        )

    def _show_companies(self, summary: PortfolioSummary) -> None:
        exposures = summary.exposures.head(MAX_COMPANY_COUNT)
        company_labels = [
            f"{key}  {strip_name_suffix(name)}" if key != name else strip_name_suffix(name)
            for key, name in exposures["name"].items()
        ]
        weight_columns = {tr("Direct"): exposures["direct"], tr("Total"): exposures["total"]}
        self.company_table.show_frame(
            pd.DataFrame({tr("Company"): company_labels} | weight_columns),
            dict.fromkeys(weight_columns, _format_weight),
        )
        self.company_table.fit_height(VISIBLE_COMPANY_COUNT)
        self.company_table.setVisible(summary.has_fund_holdings)
        set_text_or_hide(self.unknown_holdings_label, format_sentences(summary.unknown_messages))
        self._funds_section.setVisible(len(summary.look_through.fund_weights) > 0)

    def _show_sectors(self, summary: PortfolioSummary) -> None:
        weights = summary.labelled_sectors
        self.sector_chart.show_chart(partial(build_sector_chart, weights))
        self._sectors_section.setVisible(summary.has_sector_data)
        set_text_or_hide(self._sector_note_label, format_sentences([summary.sectors_source]))


def _format_weight(weight: float) -> str:
    return format_number(weight, ".1%") if weight else "–"
