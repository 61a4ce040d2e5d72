"""The notices above the map: errors, and warnings about the open universe and its prices."""

from dataclasses import replace
from functools import partial

import pandas as pd

from stockmap.gui.controllers.open import OpenController
from stockmap.gui.panels.onboarding import SampleBanner
from stockmap.gui.state.app_state import AppState
from stockmap.gui.widgets.notices import NoticeBar
from stockmap.model.messages.causes import summarize_messages
from stockmap.model.messages.download_codes import DownloadCode
from stockmap.model.messages.general_codes import GeneralCode
from stockmap.model.messages.message import Message
from stockmap.model.messages.price_codes import PriceCode
from stockmap.model.universe import Universe
from stockmap.rendering.fonts import find_font_warning
from stockmap.services.load_state import LoadKind, PendingLoad
from stockmap.utils.formatting import join_sentences
from stockmap.utils.translation import tr, tr_noop

STALE_PRICE_AGE = pd.Timedelta(days=7)
PROVISIONAL_NOTICE = tr_noop(
    "Pale dots are provisional: their prices are not yet adjusted for dividends. "
    "They are left out of picks, plans, saved maps and exports until the download is complete."
)

# Notes that are omitted while the notice about provisional prices is shown.
_LOW_PRIORITY_CODES = {
    PriceCode.PARTIAL_DOWNLOAD.code,
    PriceCode.INDEX_MEMBERS_AS_OF.code,
    PriceCode.MEMBERS_AS_OF.code,
}
# Notes that another download may resolve.
_INCOMPLETE_DOWNLOAD_CODES = {
    PriceCode.PARTIAL_DOWNLOAD.code,
    PriceCode.CACHED_PRICES_USED.code,
    PriceCode.CACHED_LIST_USED.code,
    PriceCode.SHORT_CACHED_LIST_USED.code,
    PriceCode.STALE_CACHED_PRICES.code,
    PriceCode.USING_SAVED_PRICES.code,
    PriceCode.STALE_CACHED_UNIVERSE.code,
    PriceCode.STALE_PARTIAL_UNIVERSE.code,
    PriceCode.SECTOR_PENDING.code,
    GeneralCode.VERBATIM.code,  # Every note in a version 1 map file has this code.
}


class MessagesPanel(NoticeBar):
    """A notice bar that tracks the workspace, with the sample's banner as its footer.

    The topics are "error", "font" and "language" (missing glyphs), "data" (notes about the
    universe), "list" (text that a ticker list's parser skipped), "provisional" and
    "failures" (tickers without prices).
    """

    def __init__(self, state: AppState, open_controller: OpenController) -> None:
        super().__init__()
        self._state = state
        self._has_loaded_once = False
        self._was_downloading = False  # As of the last update of the price notices.
        self.sample_banner = SampleBanner(state, open_controller)
        self.set_footer(self.sample_banner)
        state.workspace.error_occurred.connect(self._on_error)
        state.jobs.failed.connect(self._on_error)
        state.editor.changed.connect(partial(self.show_notice, "error", None))
        state.workspace.load_committed.connect(self._on_load_committed)
        state.workspace.open_requested.connect(partial(self.show_notice, "list", None))
        state.workspace.list_parsed.connect(self._on_list_parsed)
        state.jobs.changed.connect(self._on_jobs_changed)

    def _on_error(self, error: object) -> None:
        self.show_notice("error", str(error))

    def _on_list_parsed(self, warnings: tuple[str, ...]) -> None:
        self.show_notice("list", join_sentences(warnings))

    def _on_load_committed(self, pending_load: PendingLoad) -> None:
        dataset = self._state.workspace.dataset
        assert dataset
        # The first load and automatic loads keep the error notice, which may explain why the
        # previous map failed to open or why an edit was rejected.
        if self._has_loaded_once and pending_load.is_user_requested:
            self.show_notice("error", None)
        self._has_loaded_once = True
        if pending_load.kind is not LoadKind.UPDATE:
            self._state.jobs.run_when_idle(partial(self._check_fonts, dataset.listing))
        self._update_price_notices()

    def _check_fonts(self, listing: pd.DataFrame) -> None:
        texts = [*listing["name"].tolist(), *listing["sector"].unique()]
        self.show_unless_dismissed("font", find_font_warning("".join(texts)))

    def _on_jobs_changed(self) -> None:
        # Cancelling a download commits no load, but it changes which notices apply.
        if self._is_downloading() != self._was_downloading:
            self._update_price_notices()

    def _is_downloading(self) -> bool:
        """Return True from the start of a price update until its last prices are on the map."""
        workspace = self._state.workspace
        is_finishing = self._was_downloading and workspace.is_building_map
        return not workspace.is_switching_universe and (workspace.is_downloading or is_finishing)

    def _update_price_notices(self) -> None:
        self._was_downloading = self._is_downloading()
        workspace = self._state.workspace
        dataset = workspace.dataset
        universe = workspace.document.universe
        if not (dataset and universe):
            return
        has_provisional = bool(dataset.before_provisional_merge)
        self._update_data_notice(universe, has_provisional)
        self._update_missing_price_notices(universe, has_provisional)

    def _update_data_notice(self, universe: Universe, has_provisional: bool) -> None:
        workspace = self._state.workspace
        source = workspace.document.source
        last_date = universe.prices.index[-1]
        notes_text = join_sentences(
            _format_note(note, self._was_downloading)
            for note in universe.notes
            if not (has_provisional and note.code in _LOW_PRIORITY_CODES)
        )
        if source.is_sample:
            self.show_notice("data", None)  # `sample_banner` has the warning.
        elif self._was_downloading:
            self.show_unless_dismissed("data", notes_text)
        elif source.is_downloaded and pd.Timestamp.now() - last_date > STALE_PRICE_AGE:
            self.show_unless_dismissed(
                "data",
                join_sentences(
                    [tr("These prices end on {day:yMMMMd}.", day=last_date), notes_text]
                ),
                {tr("Refresh"): partial(workspace.reload_prices, refresh=True)},
            )
        else:
            is_incomplete = source.is_downloaded and any(
                note.code in _INCOMPLETE_DOWNLOAD_CODES for note in universe.notes
            )
            actions = {tr("Resume download"): workspace.reload_prices} if is_incomplete else None
            self.show_unless_dismissed("data", notes_text, actions)

    def _update_missing_price_notices(self, universe: Universe, has_provisional: bool) -> None:
        """Update the notices about tickers that have only provisional prices or no prices."""
        reload_prices = self._state.workspace.reload_prices
        provisional_tickers = (
            universe.provisional.prices.columns if has_provisional and universe.provisional else ()
        )
        if not has_provisional:
            self.show_unless_dismissed("provisional", None)
        elif self._was_downloading:
            self.show_unless_dismissed("provisional", tr(PROVISIONAL_NOTICE))
        else:
            causes = (
                universe.failures[ticker]
                for ticker in provisional_tickers
                if ticker in universe.failures
            )
            cause = next(causes, tr("The download stopped."))
            self.show_unless_dismissed(
                "provisional",
                join_sentences([str(cause), tr(PROVISIONAL_NOTICE)]),
                {tr("Resume download"): reload_prices},
            )

        failures = {
            ticker: message
            for ticker, message in universe.failures.items()
            if ticker not in provisional_tickers
        }
        failures_text = (
            tr(
                "No prices for {tickers_and_reasons}",
                tickers_and_reasons=summarize_messages(failures),
            )
            if failures
            else None
        )
        self.show_unless_dismissed("failures", failures_text, {tr("Retry"): reload_prices})


def _format_note(note: Message, is_downloading: bool) -> str:
    """Format `note`, reporting an update as incomplete if its download is not running.

    A note keeps the cause `UPDATE_IN_PROGRESS` if the download was cancelled, or if the map was
    saved during the download and reopened.
    """
    if not is_downloading and note.arguments.get("cause") == DownloadCode.UPDATE_IN_PROGRESS():
        note = replace(note, arguments=note.arguments | {"cause": DownloadCode.UPDATE_INCOMPLETE()})
    return str(note)
