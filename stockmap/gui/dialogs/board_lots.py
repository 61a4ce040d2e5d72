"""The form that asks for board lots that neither the exchange nor the listing gives."""

from collections.abc import Sequence

from PySide6.QtWidgets import QLineEdit, QWidget

from stockmap.gui.state.app_state import AppState
from stockmap.gui.widgets.dialogs import FormDialog
from stockmap.model.universe import ListingEdits
from stockmap.services.typed_input import parse_board_lot
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr, tr_noop

_MAX_FIELD_COUNT = 12  # More would not fit on a small screen. The plan then asks again.
_MAX_NAME_LENGTH = 30
_TEXT = tr_noop(
    "This exchange takes orders only in board lots, whose size varies by stock. Your broker's "
    "order form shows it. The answers are saved with the map, and Edit Details changes them."
)


def prompt_for_board_lots(parent: QWidget, state: AppState, tickers: Sequence[str]) -> None:
    """Open a form for the board lots of `tickers`. A field may be left blank."""
    if (dataset := state.workspace.dataset) is None:
        return
    edits = {
        ticker: QLineEdit(placeholderText=tr("Shares per lot"))
        for ticker in tickers[:_MAX_FIELD_COUNT]
    }

    def apply_board_lots() -> None:
        changes: ListingEdits = {
            ticker: {"lot": parse_board_lot(edit.text())}
            for ticker, edit in edits.items()
            if edit.text().strip()
        }
        if not changes:
            raise InputError(tr("Enter at least one board lot."))
        state.editor.edit_listing(changes)

    fields = {}
    for ticker, edit in edits.items():
        name = state.workspace.valuation.get_short_name(ticker, dataset.universe)
        fields[f"{ticker}  {name[:_MAX_NAME_LENGTH]}".strip()] = edit
    FormDialog(parent, tr("Board Lots"), tr(_TEXT), fields, apply_board_lots)
