"""Workflows that save the map and export images, reports and tables, with their dialogs."""

# Launch does not need the report.
__lazy_modules__ = ["stockmap.rendering.pdf_report"]

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QLineEdit, QSpinBox, QWidget

from stockmap.dataset.provisional import format_provisional_notice
from stockmap.gui.controllers.export_scene import prepare_export_scene
from stockmap.gui.controllers.table_exports import (
    TABLE_EXPORTS,
    TableName,
    prepare_pick_getter,
    prepare_table_writer,
)
from stockmap.gui.dialogs.report_details import prompt_for_report_details
from stockmap.gui.state.app_state import AppState
from stockmap.gui.widgets.dialogs import FormDialog, choose_output_file
from stockmap.gui.widgets.factories import create_combo_box, with_properties
from stockmap.gui.widgets.line_edit import commit_pending_edit
from stockmap.mapping.embedding import StockEmbedding
from stockmap.market_data.ticker_lists import translate_list_title
from stockmap.model.constraints import PaperSize
from stockmap.model.default_names import format_stored_name
from stockmap.model.progress import Progress
from stockmap.rendering.export import export_plan
from stockmap.rendering.image import build_map_image, write_image
from stockmap.rendering.image_size import DEFAULT_IMAGE_SIZE, SIDE_RANGE_PX, validate_image_size
from stockmap.rendering.pdf_report import get_default_paper_size
from stockmap.services import csv_export
from stockmap.services.holdings_export import write_portfolio
from stockmap.services.open_request import validate_output_paths
from stockmap.utils.errors import InputError
from stockmap.utils.formatting import join_sentences
from stockmap.utils.translation import tr, tr_noop

_PDF_FILE_TYPES: dict[PaperSize, str] = {
    "a4": tr_noop("PDF on A4"),
    "letter": tr_noop("PDF on US Letter"),
}


class SaveController:
    """Prompts for output paths and writes the files in the background. GUI thread only.

    Each export has what the window displays, apart from provisional stocks. It reports an error
    while the window is still waiting for that result.
    """

    def __init__(self, window: QWidget, state: AppState) -> None:
        self._window = window
        self._state = state
        self._workspace = state.workspace
        state.persistence.conflict_detected.connect(self._on_save_conflict)

    def save_map(self, prompt_for_path: bool = False) -> None:
        """Save the map to its file, prompting if it has none or `prompt_for_path` is True."""
        commit_pending_edit(self._window)
        persistence = self._state.persistence
        current_path = persistence.map_file.path if persistence.map_file else None
        if self._workspace.dataset and (prompt_for_path or not current_path):
            selection = choose_output_file(
                self._window,
                tr("Save Map"),
                current_path.stem if current_path else self._get_list_title(),
                "stockmap",
                {"stockmap": tr("Saved map")},
            )
            if selection:  # The dialog has already asked before replacing any other file.
                path, _ = selection
                persistence.save_map(path)
        elif current_path:
            persistence.save_map(current_path)

    def save_ticker_list(self) -> None:
        """Prompt for a path and write the universe's tickers to a text file."""
        if dataset := self._workspace.dataset:
            write = partial(csv_export.write_ticker_list, dataset.universe.prices.columns.tolist())
            file_name = tr("{list_title} - tickers", list_title=self._get_list_title())
            self._choose_path_and_write(
                tr("Save Ticker List"), file_name, "txt", tr("Tickers"), write
            )

    def save_pick_tickers(self) -> None:
        """Prompt for a path and write the tickers of the picks to a text file."""
        title = tr("Save Picks as Ticker List")
        self._confirm_export(title, self._choose_pick_tickers_path, is_advice=True)

    def save_holdings(self) -> None:
        """Prompt for a path and write the current portfolio to a CSV file."""
        commit_pending_edit(self._window)
        valuation = self._workspace.value_all_accounts()
        write = partial(write_portfolio, valuation)
        file_name = tr(
            "{portfolio_name} - holdings",
            portfolio_name=format_stored_name(valuation.portfolio.name),
        )
        self._choose_path_and_write(tr("Save Holdings"), file_name, "csv", tr("Holdings"), write)

    def prompt_default_image_export(self) -> None:
        """Prompt for a path only, and export the map as PNG with the default title and size."""
        choose_path = partial(self._choose_image_path, "png", DEFAULT_IMAGE_SIZE, "")
        self._confirm_export(tr("Export Map"), choose_path)

    def prompt_image_export(self, extension: str) -> None:
        """Prompt for a title, a size and a path, and export the map as "png" or "svg"."""
        embedding = self._get_exportable_embedding()
        if not embedding:
            return
        title_edit = QLineEdit(self._get_list_title())
        default_width, default_height = DEFAULT_IMAGE_SIZE
        width_spin_box = _create_size_spin_box(default_width)
        height_spin_box = _create_size_spin_box(default_height)

        def choose_path_and_export() -> None:
            size = (width_spin_box.value(), height_spin_box.value())
            validate_image_size(size)
            self._choose_image_path(extension, size, title_edit.text())

        description = self._describe_partial_export() or tr(
            "The picture shows what the window does, with a title, the period and a legend."
        )
        FormDialog(
            self._window,
            tr("Export Map as {file_format}", file_format=extension.upper()),
            description,
            {tr("Title"): title_edit, tr("Width"): width_spin_box, tr("Height"): height_spin_box},
            choose_path_and_export,
            tr("Export…"),
        )

    def export_image(self, path: Path, size: tuple[int, int], title: str = "") -> None:
        """Write an image of the final layout, even if its animation is still playing.

        Args:
            path: The output file, whose extension selects the format.
            size: The width and height in pixels.
            title: The title to draw in the image.
        """
        embedding = self._get_exportable_embedding()
        if not embedding:
            return
        theme = self._state.view_state.theme
        build_scene, camera = prepare_export_scene(self._state, embedding)

        def write_file() -> None:
            image = build_map_image(
                embedding.dataset, build_scene(), theme=theme, title=title, camera=camera
            )
            write_image(image, size, path)

        self._write_in_background(path, write_file)

    def prompt_report_export(self) -> None:
        """Prompt for the report's text, a path and a paper size, and export the PDF report."""
        prompt = partial(
            prompt_for_report_details, self._window, self._state, self._choose_report_path
        )
        self._confirm_export(tr("Export Report"), prompt)

    def export_report(self, path: Path, paper: PaperSize) -> None:
        """Compute the plan for the current portfolio and write its PDF report to `path`."""
        embedding = self._get_exportable_embedding()
        if not (embedding and self._check_readiness(is_advice=True)):
            return
        service = self._workspace.service
        constraints = self._state.editor.constraints
        is_displayed = embedding is self._workspace.embedding
        get_region_result = self._state.view_state.region_model.create_result_getter()

        def write_report() -> Iterator[Progress]:
            plan = service.create_plan(constraints)
            regions = get_region_result().regions if is_displayed else None
            for item in export_plan(
                service,
                plan,
                path,
                embedding,
                paper=paper,
                regions=regions,
                call_on_gui_thread=self._state.jobs.call_on_gui_thread,
            ):
                if isinstance(item, Progress):
                    yield item
                elif item.warning:
                    raise InputError(
                        tr(
                            "Wrote {file_name}. {warning}",
                            file_name=path.name,
                            warning=str(item.warning),
                        )
                    )

        self._write_in_background(path, write_report)

    def prompt_table_export(self, table_name: TableName) -> None:
        """Prompt for a path and export the table `table_name`."""
        table_export = TABLE_EXPORTS[table_name]
        choose_path = partial(self._choose_table_path, table_name)
        self._confirm_export(tr(table_export.dialog_title), choose_path, table_export.is_advice)

    def export_table(self, table_name: TableName, path: Path, excel_codes: bool = False) -> None:
        """Compute a table in the background and write it to a CSV file.

        Args:
            table_name: A key of `TABLE_EXPORTS`.
            path: The output file.
            excel_codes: Whether to write numeric tickers so that Excel keeps their leading zeros.
        """
        if self._check_readiness(TABLE_EXPORTS[table_name].is_advice):
            write = prepare_table_writer(self._state, table_name, path, excel_codes)
            self._write_in_background(path, write)

    def _choose_report_path(self) -> None:
        default_paper = get_default_paper_size()
        # The dialog preselects the first file type.
        file_types = {
            paper: tr(_PDF_FILE_TYPES[paper]) for paper in (default_paper, *_PDF_FILE_TYPES)
        }
        file_name = tr(
            "Plan for {portfolio_name}",
            portfolio_name=format_stored_name(self._state.editor.portfolio.name),
        )
        selection = choose_output_file(
            self._window, tr("Export Report"), file_name, "pdf", file_types
        )
        if selection:
            path, paper = selection
            self.export_report(path, paper)

    def _choose_table_path(self, table_name: TableName) -> None:
        dataset = self._workspace.dataset
        if not dataset:
            return
        table_export = TABLE_EXPORTS[table_name]
        file_name = tr(
            table_export.file_name,
            list_title=self._get_list_title(),
            portfolio_name=format_stored_name(self._state.editor.portfolio.name),
        )
        file_types = {"plain": "CSV"}
        if dataset.tickers.str.fullmatch(r"0\d+").any():
            file_types = {
                "excel": tr("CSV for Excel, keeping the zeros of 005930"),
                "plain": tr("Plain CSV"),
            }
        title = tr(table_export.dialog_title)
        if selection := choose_output_file(self._window, title, file_name, "csv", file_types):
            path, file_type = selection
            self.export_table(table_name, path, excel_codes=file_type == "excel")

    def _choose_image_path(self, extension: str, size: tuple[int, int], title: str) -> None:
        file_name = tr("{list_title} - map", list_title=title or self._get_list_title())
        selection = choose_output_file(
            self._window, tr("Export Map"), file_name, extension, {extension: tr("Picture")}
        )
        if selection:
            path, _ = selection
            self.export_image(path, size, title)

    def _choose_pick_tickers_path(self) -> None:
        file_name = tr("{list_title} - picks", list_title=self._get_list_title())
        selection = choose_output_file(
            self._window, tr("Save Picks as Ticker List"), file_name, "txt", {"txt": tr("Tickers")}
        )
        if selection:  # The picks are read afterwards, because a download may have changed them.
            path, _ = selection
            get_picks = prepare_pick_getter(self._state)
            self._write_in_background(
                path, lambda: csv_export.write_ticker_list(get_picks().tickers, path)
            )

    def _choose_path_and_write(
        self,
        title: str,
        file_name: str,
        extension: str,
        type_label: str,
        write: Callable[[Path], None],
    ) -> None:
        file_types = {extension: type_label}
        if selection := choose_output_file(self._window, title, file_name, extension, file_types):
            path, _ = selection
            self._write_in_background(path, partial(write, path))

    def _on_save_conflict(self, error: InputError, path: Path) -> None:
        overwrite_combo = create_combo_box(
            {False: tr("Both: save mine under another name"), True: tr("Mine: replace the file")}
        )

        def resolve_conflict() -> None:
            if overwrite_combo.currentData():
                self._state.persistence.save_map(path, overwrite=True)
            else:
                self.save_map(prompt_for_path=True)

        fields = {tr("Keep"): overwrite_combo}
        FormDialog(
            self._window, tr("Changed on Disk"), str(error), fields, resolve_conflict, tr("Save")
        )

    def _write_in_background(
        self, path: Path, write: Callable[[], Iterable[Progress] | None]
    ) -> None:
        """Call `write` on a worker thread, after checking that `path` is not an input file."""
        input_paths = self._workspace.document.source.paths

        def run_write(_: object) -> Iterator[object]:
            validate_output_paths([path], input_paths)
            yield Progress(tr("Writing {file_name}", file_name=path.name))
            yield from write() or ()
            yield tr("Wrote {file_name}", file_name=path.name)

        self._state.jobs.submit_write(path.resolve(), run_write, self._state.persistence.saved.emit)

    def _confirm_export(
        self, title: str, export: Callable[[], None], is_advice: bool = False
    ) -> None:
        """Call `export`, first asking for confirmation if it would omit provisional stocks."""
        commit_pending_edit(self._window)
        if not self._check_readiness(is_advice):
            return
        if warning := self._describe_partial_export():
            FormDialog(
                self._window,
                title,
                warning,
                {},
                export,
                tr("Export These…"),
                default_to_cancel=True,
            )
        else:
            export()

    def _describe_partial_export(self) -> str:
        """Return a warning that provisional stocks will be omitted, or "" if there are none."""
        dataset = self._workspace.dataset
        notice = format_provisional_notice(dataset) if dataset else ""
        if not notice:
            return ""
        remedy = (
            tr("For the whole list, wait for the download to end.")
            if self._workspace.is_downloading
            else tr("For the whole list, fetch the rest.")
        )
        return join_sentences([notice, tr("The file will cover only those."), remedy])

    def _check_readiness(self, is_advice: bool) -> bool:
        """Return whether the window has the result to export, and otherwise report an error."""
        if not (is_advice and self._workspace.dataset):
            return self._get_exportable_embedding() is not None
        if self._workspace.fetcher.is_awaiting_rates and self._workspace.valuation.valued_positions:
            error = InputError(tr("The exchange rates have not arrived yet. Try again shortly."))
            self._workspace.error_occurred.emit(error)
            return False
        return True

    def _get_exportable_embedding(self) -> StockEmbedding | None:
        """Return the embedding to export, or report an error and return None if there is none.

        It omits the stocks whose prices are provisional.
        """
        if self._workspace.exportable_embedding is None:
            error = InputError(tr("There is no finished map to export yet."))
            self._workspace.error_occurred.emit(error)
        return self._workspace.exportable_embedding

    def _get_list_title(self) -> str:
        dataset = self._workspace.dataset
        return translate_list_title(dataset.universe.title) if dataset else tr("Stock map")


def _create_size_spin_box(value_px: int) -> QSpinBox:
    return with_properties(
        QSpinBox(),
        minimum=SIDE_RANGE_PX[0],
        maximum=SIDE_RANGE_PX[-1],
        value=value_px,
        suffix=" px",
    )
