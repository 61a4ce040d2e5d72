"""The Portfolio panel's table of bonds, options, short positions and unlisted funds."""

from collections.abc import Mapping
from functools import partial

import pandas as pd
from PySide6.QtWidgets import QLineEdit, QWidget

from stockmap.gui.state.app_state import AppState
from stockmap.gui.widgets.dataframe_table import FrameTable
from stockmap.gui.widgets.dialogs import FormDialog
from stockmap.gui.widgets.factories import create_button, create_hbox, create_vbox
from stockmap.gui.widgets.money_cells import (
    build_gain_cell,
    build_value_cell,
    format_position_header,
)
from stockmap.model.asset_class import ASSET_CLASS_LABELS, AssetClass
from stockmap.portfolio.gains import UnrealisedGain
from stockmap.portfolio.pricing import ValuedPosition
from stockmap.portfolio.valuation import Valuation
from stockmap.services.holding_edits import set_proxies
from stockmap.utils.translation import tr

MAX_VISIBLE_ROWS = 6


class OtherAssetsTable(QWidget):
    """The other assets with their editable values. It is hidden if there are none."""

    def __init__(self, state: AppState) -> None:
        super().__init__()
        self._state = state
        self.table = FrameTable(
            tr("Other assets"), stretch_columns=0, format_header=format_position_header
        )
        self.table.cell_edited.connect(state.editor.edit_position)
        self.table.delete_requested.connect(state.editor.remove_holdings)
        self.proxy_button = create_button(tr("Set Proxy…"), self._prompt_for_proxy, "link")
        self.setLayout(create_vbox(self.table, create_hbox(self.proxy_button, None), spacing=0))

    def show_valuation(self, valuation: Valuation, gains: Mapping[str, UnrealisedGain]) -> None:
        """Show the other assets of `valuation`, with a gain column unless `gains` is empty."""
        assets = valuation.other_assets
        self.setVisible(bool(assets))
        if not assets:
            return
        columns = {
            "other_asset": [_format_name(valued) for valued in assets],
            "value": [build_value_cell(valued, valuation) for valued in assets],
        }
        if gains:
            columns["gain"] = [build_gain_cell(gains[valued.row_key]) for valued in assets]
        frame = pd.DataFrame(columns, [valued.row_key for valued in assets])
        self.table.show_frame(frame, {"value": str, "gain": str})
        self.table.fit_height(MAX_VISIBLE_ROWS)
        self.proxy_button.setVisible(any(map(_is_unlisted_fund, assets)))

    def _prompt_for_proxy(self) -> None:
        """Open a form for the proxy of the selected fund, or of every fund if none is selected."""
        workspace = self._state.workspace
        funds = list(filter(_is_unlisted_fund, workspace.valuation.other_assets))
        selected_keys = self.table.get_selected_keys()
        funds = [fund for fund in funds if fund.row_key in selected_keys] or funds
        edits = {
            fund.row_key: QLineEdit(fund.proxy, placeholderText=tr("Ticker")) for fund in funds
        }

        def apply_proxies() -> None:
            texts = {key: edit.text() for key, edit in edits.items()}
            self._state.editor.edit_portfolio(tr("Set Proxy"), partial(set_proxies, texts=texts))
            if workspace.document.source.is_downloaded and workspace.get_unpriced_holdings():
                workspace.reload_prices()

        text = tr(
            "A proxy is a listed fund with similar holdings. Your fund keeps its value, counts as "
            "the proxy in every figure, and is never traded. Clear the ticker to use no proxy."
        )
        FormDialog(self, tr("Set Proxy"), text, edits, apply_proxies)


def _is_unlisted_fund(valued: ValuedPosition) -> bool:
    return valued.position.asset_class is AssetClass.STOCK and not valued.position.is_short


def _format_name(valued: ValuedPosition) -> str:
    """Format the name, which may be elided, after what it is."""
    position = valued.position
    if valued.proxy:
        return tr("As {proxy}: {name}", proxy=valued.proxy, name=valued.key)
    if position.asset_class is not AssetClass.STOCK:
        return f"{tr(ASSET_CLASS_LABELS[position.asset_class])}: {valued.key}"
    if position.is_short:
        return tr("Short: {name}", name=valued.key)
    return tr("Unlisted: {name}", name=valued.key)
