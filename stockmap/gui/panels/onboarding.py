"""What a new user sees on the sample: one banner, and the other ways to start."""

from PySide6.QtWidgets import QFrame, QWidget

from stockmap.gui.controllers.open import OpenController
from stockmap.gui.state.app_state import AppState
from stockmap.gui.widgets.factories import (
    create_button,
    create_hbox,
    create_label,
    create_vbox,
    with_properties,
)
from stockmap.storage.document import EXAMPLE_PORTFOLIO
from stockmap.utils.translation import tr


class SampleBanner(QFrame):
    """The banner above the sample map, with the button that opens the user's own list."""

    def __init__(self, state: AppState, open_controller: OpenController) -> None:
        super().__init__()
        with_properties(self, objectName="banner")
        self._state = state
        self._title_label = create_label(role="name")
        self.text_label = create_label(role="muted")
        self.open_button = create_button(
            tr("Open my list…"), open_controller.choose_ticker_list, "primary"
        )
        self.open_button.setToolTip(
            tr("A text, CSV or Excel file of tickers, such as AAPL MSFT KO")
        )
        self.cancel_button = create_button(tr("Cancel"), state.workspace.cancel)
        layout = create_hbox(
            create_vbox(self._title_label, self.text_label, spacing=1),
            self.open_button,
            self.cancel_button,
            spacing=14,
        )
        layout.setStretch(0, 1)
        layout.setContentsMargins(16, 10, 16, 10)
        self.setLayout(layout)
        self.hide()
        for signal in (state.workspace.dataset_changed, state.workspace.edited, state.jobs.changed):
            signal.connect(self._update_content)

    def _update_content(self) -> None:
        workspace = self._state.workspace
        document = workspace.document
        self.setVisible(document.source.is_sample and document.universe is not None)
        # The sample stays on screen until the first prices arrive, which can take many seconds.
        is_loading = workspace.is_switching_universe and workspace.is_busy
        self.open_button.setVisible(not is_loading)
        self.cancel_button.setVisible(is_loading)
        title = tr("See which of your stocks move together")
        if is_loading:
            title = tr("Loading your stocks…")
            text = tr("Their map replaces this sample when the first prices are ready.")
        elif document.portfolio.is_example:
            text = tr("This is an example portfolio on an old sample, not for investing.")
        else:
            text = tr("This map is an old sample of the S&P 500, not for investing.")
        self._title_label.setText(title)
        self.text_label.setText(text)


class StartLinks(QWidget):
    """Links to the ways to start other than a ticker list. Visible only on the sample."""

    def __init__(self, state: AppState, open_controller: OpenController) -> None:
        super().__init__()
        self._state = state
        self.example_button = create_button(
            tr("Try an example portfolio"),
            lambda: state.editor.load_portfolio(EXAMPLE_PORTFOLIO),
            "link",
        )
        self.setLayout(
            create_vbox(
                create_label(tr("Other ways to start"), "heading"),
                create_button(
                    tr("Type tickers, or choose an index…"),
                    open_controller.prompt_for_download,
                    "link",
                ),
                create_button(
                    tr("Open a broker's file…"), open_controller.choose_portfolio, "link"
                ),
                self.example_button,
                spacing=2,
            )
        )
        self.hide()
        state.workspace.dataset_changed.connect(self._update_visibility)

    def _update_visibility(self) -> None:
        self.setVisible(self._state.workspace.document.source.is_sample)
