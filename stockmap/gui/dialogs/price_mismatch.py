"""The form that corrects an imported position whose market prices disagree with its file."""

# Launch does not need the search.
__lazy_modules__ = ["stockmap.broker_import.listing_search", "stockmap.gui.dialogs.security_search"]

from PySide6.QtWidgets import QWidget

from stockmap.broker_import.listing_search import build_search_queries
from stockmap.broker_import.saved_mappings import save_chosen_tickers
from stockmap.gui.dialogs.security_search import SecuritySearchWidget
from stockmap.gui.state.app_state import AppState
from stockmap.gui.widgets.dialogs import FormDialog
from stockmap.utils.translation import tr


def prompt_for_price_mismatch(window: QWidget, state: AppState) -> None:
    """Open a form to confirm, replace or exclude the first position with a price mismatch."""
    valued_positions = state.workspace.valuation.account_positions
    mismatched = next((position for position in valued_positions if position.price_mismatch), None)
    if not mismatched:
        return
    security = mismatched.position.security
    if not security:
        return
    search_widget = SecuritySearchWidget(state)
    accounts = state.editor.portfolio.account_records
    fingerprints = [
        f for a in accounts if a.name == mismatched.position.account for f in a.fingerprints
    ]
    account = fingerprints[-1] if fingerprints else None

    def resolve_mismatch(ticker: str | None = None) -> None:
        form.reject()
        state.editor.rematch_position(mismatched.position, ticker)
        if account and mismatched.position not in state.editor.portfolio.all_positions:
            chosen_tickers = {security: ticker} if ticker else {}
            confirmed_tickers = {security: mismatched.key} if ticker is None else {}
            save_chosen_tickers(account, chosen_tickers, confirmed_tickers)
        if ticker and state.workspace.document.source.is_downloaded:
            state.workspace.reload_prices()

    form = FormDialog(
        window, tr("Which Stock?"), str(mismatched.price_mismatch), {"": search_widget}, None
    )
    form.setMinimumWidth(640)
    form.finished.connect(search_widget.cancel_search)
    search_widget.ticker_selected.connect(resolve_mismatch)
    search_widget.match_confirmed.connect(resolve_mismatch)
    search_widget.set_security("", security, (), can_confirm=True)
    search_widget.search_for(next(iter(build_search_queries(security).identifiers), ""))
