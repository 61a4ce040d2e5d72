"""Export a map or a plan to a file. Qt is imported only when something is painted."""

import operator
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from stockmap.mapping.clusters import ClusteringResult
from stockmap.mapping.embedding import StockEmbedding
from stockmap.mapping.regions import Region
from stockmap.model.constraints import PaperSize
from stockmap.model.messages.general_codes import GeneralCode
from stockmap.model.progress import Progress
from stockmap.model.report_details import ReportDetails
from stockmap.portfolio.map_weights import SizeBy, compute_similarity_to_holdings
from stockmap.portfolio.valuation import Valuation
from stockmap.rendering.chart_loading import GuiThreadCaller
from stockmap.rendering.colour_mapping import ColourBy, build_colour_mapping
from stockmap.rendering.image_size import DEFAULT_IMAGE_SIZE
from stockmap.rendering.palette import DARK_THEME, LIGHT_THEME
from stockmap.rendering.qt_startup import start_qt
from stockmap.rendering.scene import LabelMode, build_overlay, build_static_scene
from stockmap.services.csv_export import write_orders
from stockmap.services.loading import embed_document
from stockmap.utils.errors import InputError, require_file_extension
from stockmap.utils.filesystem import write_bytes_atomically

if TYPE_CHECKING:
    from stockmap.rebalancing.orders import Order
    from stockmap.rebalancing.plan import Plan
    from stockmap.services.portfolio_service import PortfolioService


@dataclass(frozen=True)
class ExportResult:
    """The last item of an export job, yielded once the file is written."""

    warning: str | None = None  # Set if no installed font can show some of the text.


def save_image(
    stock_map: StockEmbedding,
    path: Path,
    size: tuple[int, int] = DEFAULT_IMAGE_SIZE,
    *,
    dark: bool = False,
    colour_by: ColourBy = "sector",
    label_mode: LabelMode = "auto",
    valuation: Valuation | None = None,
    other: Valuation | None = None,
    size_by: SizeBy = "weight",
    suggested: Iterable[str] = (),
    orders: Sequence[Order] = (),
    show_regions: bool = True,
    scale_markers: bool = True,
    clusters: ClusteringResult | None = None,
    title: str | None = None,
) -> str | None:
    """Write the map as PNG or SVG, according to the extension of `path`.

    The holdings in `valuation` are drawn over the map and sized by `size_by`, together with a
    second portfolio `other`, the `suggested` tickers and a plan's `orders`.

    Returns:
        A warning if some text has no font, otherwise None.
    """
    theme = DARK_THEME if dark else LIGHT_THEME
    dataset = stock_map.dataset
    similarity = (
        compute_similarity_to_holdings(dataset, valuation)
        if valuation and colour_by == "portfolio"
        else None
    )
    if colour_by == "portfolio" and similarity is None:
        raise InputError(GeneralCode.NO_HOLDINGS_TO_SHADE_BY())
    colour_mapping = build_colour_mapping(
        colour_by, dataset, theme, stock_map, clusters, portfolio_similarity=similarity
    )
    overlay = None
    if valuation:
        overlay = build_overlay(dataset, valuation, size_by, other).with_recommendations(
            dataset, suggested, orders
        )
    if overlay and overlay.comparison_name and not overlay.comparison_weights:
        raise InputError(GeneralCode.COMPARISON_NOT_ON_MAP())
    scene = build_static_scene(
        stock_map,
        colour_mapping,
        label_mode,
        overlay,
        None if show_regions else (),
        scale_markers,
        valuation.get_holding_names(dataset.universe) if valuation else None,
    )
    start_qt(needs_display=False)
    from stockmap.rendering.fonts import find_font_warning
    from stockmap.rendering.image import build_map_image, write_image

    map_image = build_map_image(dataset, scene, theme, title)
    write_image(map_image, size, path)
    return find_font_warning(
        "".join(
            [*map_image.scene.labels, *(entry.display_name for entry in colour_mapping.entries)]
        )
    )


def export_plan(
    service: PortfolioService,
    plan: Plan,
    path: Path,
    embedding: StockEmbedding | None = None,
    *,
    paper: PaperSize | None = None,
    excel_codes: bool = False,
    regions: Sequence[Region] | None = None,
    details: ReportDetails | None = None,
    call_on_gui_thread: GuiThreadCaller = operator.call,
) -> Iterator[Progress | ExportResult]:
    """Write a plan's orders (.csv), its map (.png, .svg) or its report (.pdf).

    Args:
        service: Supplies the report's reference data.
        plan: The plan to export.
        path: The output file, whose extension selects the format.
        embedding: The map to draw. Default: lay out the service's dataset, if the format needs it.
        paper: The report's paper size. Default: the usual size in the user's country.
        excel_codes: Whether the CSV protects leading zeros of tickers from Excel.
        regions: The regions on the report's map. Default: those of `embedding`.
        details: The report's title, names and notes. Default: those of the plan's portfolio.
        call_on_gui_thread: Runs the recording of each chart. Default: the calling thread does.
    """
    extension = require_file_extension(path, ".csv", ".pdf", ".png", ".svg")
    if extension == ".csv":
        write_orders(plan, path, excel_codes)
        yield ExportResult()
        return
    if embedding is None:
        embedding = yield from _forward_progress(
            embed_document(service.document, service.dataset), StockEmbedding
        )
    if extension != ".pdf":
        yield ExportResult(
            save_image(embedding, path, valuation=plan.valuation, orders=plan.ticker_orders)
        )
        return

    # Imported here, so that `stockmap map` does not load the planner.
    from stockmap.services.report_data import PlanReport, prepare_report

    details = details or plan.valuation.portfolio.report_details
    steps = prepare_report(plan, service.document.reference_data, details)
    report = yield from _forward_progress(steps, PlanReport)
    start_qt(needs_display=False)
    from stockmap.rendering.fonts import find_font_warning
    from stockmap.rendering.pdf_report import render_report  # requires Qt's libraries

    pdf, text = render_report(report, embedding, paper, regions, call_on_gui_thread)
    write_bytes_atomically(pdf, path)
    yield ExportResult(find_font_warning(text))


def _forward_progress[T](
    steps: Iterable[object], result_type: type[T]
) -> Generator[Progress, None, T]:
    """Yield the `Progress` items of a job, and return its final item of `result_type`."""
    for step in steps:
        if isinstance(step, Progress):
            yield step
        elif isinstance(step, result_type):
            result = step
    return result
