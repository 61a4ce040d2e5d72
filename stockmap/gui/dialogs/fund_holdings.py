"""Import of a fund's holdings file.

Such a file has the same layout as a portfolio, so the user confirms which fund it describes.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtWidgets import QWidget

from stockmap.broker_import.fund_holdings_parser import identify_fund, read_fund_file
from stockmap.gui.state.app_state import AppState
from stockmap.gui.widgets.dialogs import TABLE_FILE_PATTERNS, FormDialog, choose_input_file
from stockmap.gui.widgets.factories import create_combo_box, set_combo_value
from stockmap.portfolio.look_through import find_held_funds
from stockmap.rendering.scene import to_single_line
from stockmap.tabular.input_files import InputFile, find_single_file
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr

_PORTFOLIO_CHOICE = 0  # A combo box value that cannot equal a ticker.


class FundHoldingsImporter:
    """Reads a holdings file in the background and assigns it to a fund in the portfolio."""

    def __init__(self, window: QWidget, state: AppState) -> None:
        self._window = window
        self._state = state
        self._workspace = state.workspace

    def choose_file(self) -> None:
        """Prompt for a holdings file and open it."""
        path = choose_input_file(
            self._window, tr("Import Fund Holdings"), f"{tr('Holdings')} ({TABLE_FILE_PATTERNS})"
        )
        if path:
            self.open_file(path)

    def open_file(self, path: str) -> None:
        """Prompt for the fund that the file at `path` describes, preselecting the detected one."""
        funds = self._get_held_funds()

        def identify_file() -> tuple[InputFile, str]:
            file = find_single_file(path)
            return file, identify_fund(file, funds) or ""

        def on_identified(result: tuple[InputFile, str]) -> None:
            file, fund_ticker = result
            self._prompt_for_fund(file, fund_ticker, None)

        self._run_job(identify_file, on_identified)

    def detect_fund_file(self, files: list[InputFile], fallback: Callable[[], object]) -> None:
        """Prompt for a fund if `files` is a single file that appears to describe a held fund.

        Args:
            files: The dropped files.
            fallback: Called if no fund is detected, or if the user says that the file is a
                portfolio.
        """

        def on_identified(fund_ticker: str | None) -> None:
            if fund_ticker is None:
                fallback()
            else:
                self._prompt_for_fund(files[0], fund_ticker, fallback)

        if len(files) == 1 and (funds := self._get_held_funds()):
            self._state.jobs.submit_call(
                "open", partial(identify_fund, files[0], funds), on_identified, lambda _: fallback()
            )
        else:
            fallback()

    def _get_held_funds(self) -> dict[str, str]:
        """Return the names of the portfolio's funds by ticker."""
        dataset = self._workspace.dataset
        return find_held_funds(dataset.universe, self._workspace.valuation) if dataset else {}

    def _prompt_for_fund(
        self, file: InputFile, default_ticker: str, import_as_portfolio: Callable[[], object] | None
    ) -> None:
        funds = self._get_held_funds()
        options: dict[object, str] = {"": tr("Choose a fund")}
        for ticker in dict.fromkeys([*funds, *self._workspace.valuation.tickers]):
            options[ticker] = to_single_line(f"{ticker}  {funds.get(ticker, '')}", 50)
        if import_as_portfolio:
            options[_PORTFOLIO_CHOICE] = tr("No fund: it is a portfolio")
        fund_combo = create_combo_box(options)
        set_combo_value(fund_combo, default_ticker)

        def import_file() -> None:
            selection = fund_combo.currentData()
            if selection == "":
                raise InputError(tr("Say which fund the file describes."))
            if selection == _PORTFOLIO_CHOICE and import_as_portfolio:
                import_as_portfolio()
            else:
                self._run_job(
                    partial(read_fund_file, file),
                    partial(self._state.editor.set_fund_holdings, selection),
                )

        text = tr("What {file} lists will count as held through that fund.", file=file.name)
        fields = {tr("Fund"): fund_combo}
        FormDialog(self._window, tr("A Fund's Holdings"), text, fields, import_file)

    def _run_job(self, task: Callable[[], Any], on_result: Callable[[Any], object]) -> None:
        self._state.jobs.submit_call("open", task, on_result, self._workspace.error_occurred.emit)
