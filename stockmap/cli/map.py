"""The `stockmap map` command, which computes a map and exports it without a display."""

import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click import Choice

from stockmap.cli import options
from stockmap.cli.commands import command, option
from stockmap.cli.context import build_request, load_dataset, select_account, validate_csv_paths
from stockmap.cli.options import (
    FILE_PATH_TYPE,
    create_choice_type,
    create_flag_option,
    create_repeatable_option,
    file_parsing_options,
)
from stockmap.model.settings import DistanceMetric, InitMethod
from stockmap.rendering.image_size import DEFAULT_IMAGE_SIZE, validate_image_size
from stockmap.utils.errors import InputError, require_file_extension
from stockmap.utils.translation import tr, tr_noop

if TYPE_CHECKING:
    from stockmap.portfolio.map_weights import SizeBy
    from stockmap.rendering.colour_mapping import ColourBy
    from stockmap.rendering.scene import LabelMode
    from stockmap.stats.clustering import ClusteringMethod

_COLOUR_BY_CHOICES = ["sector", "industry", "cluster", "volatility", "fidelity", "portfolio"]
_DEFAULT_SIZE_TEXT = "x".join(map(str, DEFAULT_IMAGE_SIZE))


@command(
    "map",
    help=tr_noop("Make a map and write it to files. Needs no display."),
    context_settings={"show_default": True},
)
@options.create_input_options()
@create_repeatable_option(
    "--out", "PATH", tr_noop(".png, .svg, .csv or .stockmap; repeatable."), type=FILE_PATH_TYPE
)
@option("--similarities", type=FILE_PATH_TYPE, help=tr_noop("Write the similarity matrix as CSV."))
@options.dataset_options
@create_flag_option("--remove-market", tr_noop("Take out the market's moves."))
@create_flag_option("--falling-days", tr_noop("Only days when the market fell."))
@option("--metric", type=create_choice_type(DistanceMetric))
@options.layout_options
@option("--init", type=create_choice_type(InitMethod))
@option("--previous", type=FILE_PATH_TYPE, help=tr_noop("A saved map to continue from."))
@option("--clusters", type=int, help=tr_noop("How many. Default: as the data suggests."))
@option("--clustering", type=Choice(["kmeans", "hierarchical"]), default="kmeans")
@option("--compare-layouts", is_flag=True, help=tr_noop("Print how well each keeps neighbours."))
@option(
    "--size", metavar="WxH", default=_DEFAULT_SIZE_TEXT, help=tr_noop("Of pictures, in pixels.")
)
@option("--title")
@option("--theme", type=Choice(["light", "dark"]), default="light")
@option("--colour", type=Choice(_COLOUR_BY_CHOICES), default="sector")
@option("--labels", type=Choice(["auto", "tickers", "names", "none"]), default="auto")
@option("--regions/--no-regions", default=True, help=tr_noop("Tint and name them."))
@option(
    "--dot-sizes/--no-dot-sizes", default=True, help=tr_noop("Larger dots for better-known stocks.")
)
@option(
    "--size-by", type=Choice(["weight", "risk"]), default="weight", help=tr_noop("Of the holdings.")
)
@option("--against", metavar="FILE|NAME", help=tr_noop("Lay this portfolio over the holdings."))
@option(
    "--suggest",
    type=click.IntRange(0),
    default=0,
    metavar="N",
    help=tr_noop("Suggestions to mark."),
)
@options.portfolio_options
@options.offline_option
@file_parsing_options
@click.pass_context
def map_command(
    context: click.Context,
    /,
    out: tuple[Path, ...],
    similarities: Path | None,
    report: Path | None,
    previous: Path | None,
    clusters: int | None,
    clustering: ClusteringMethod,
    compare_layouts: bool,
    size: str,
    title: str | None,
    theme: str,
    colour: ColourBy,
    labels: LabelMode,
    regions: bool,
    dot_sizes: bool,
    size_by: SizeBy,
    against: str | None,
    suggest: int,
    excel_codes: bool,
    offline: bool,
    **_: object,
) -> None:
    """Run `stockmap map`."""
    from stockmap.cli import output
    from stockmap.mapping import embedding, neighbour_search
    from stockmap.rendering.export import save_image
    from stockmap.rendering.qt_startup import check_qt_platform
    from stockmap.services import csv_export
    from stockmap.services.loading import embed_document, value_current_portfolio

    if not (out or similarities or report or compare_layouts):
        raise InputError(tr("Say where to write the map, such as --out map.png --out map.csv."))
    extension_by_path = {
        path: require_file_extension(path, ".png", ".svg", ".csv", ".stockmap") for path in out
    }
    extensions = set(extension_by_path.values())
    image_size = _parse_image_size(size)
    if extensions & {".png", ".svg"}:
        # Fail before a long download. Qt itself is loaded last, as it slows every later import.
        check_qt_platform(needs_display=False)
        validate_image_size(image_size)
    previous_document = build_request(context).open_previous_document(previous)
    needs_fx_rates = (
        ".stockmap" in extensions or size_by == "risk" or colour == "portfolio" or suggest > 0
    )
    document, dataset = load_dataset(
        context,
        *out,
        *validate_csv_paths(similarities, report),
        needs_fx_rates=needs_fx_rates,
        extra_inputs=[against],
        previous_document=previous_document,
    )

    shown_document = select_account(context, document)

    initial_coordinates = None
    if previous_document:
        initial_coordinates = embedding.get_warm_start_coordinates(
            previous_document.coordinates, previous_document.settings, dataset.settings
        )
    embedding_job = embed_document(document, dataset, initial_coordinates)
    stock_map = output.run_job(embedding_job, embedding.StockEmbedding)
    # The CSV needs every stock's neighbours. Otherwise a sample saves seconds on a long list.
    if ".csv" in extensions or len(dataset.tickers) < 3 * neighbour_search.RECALL_SAMPLE_SIZE:
        template = tr_noop("The map keeps {fraction:.0%} of each stock's nearest neighbours.")
        recall = stock_map.fidelity
    else:
        template = tr_noop("The map keeps about {fraction:.0%} of each stock's nearest neighbours.")
        recall = neighbour_search.estimate_recall(dataset, stock_map.coordinates)
    output.print_line(tr(template, fraction=recall))
    needs_clusters = colour == "cluster" or ".csv" in extensions
    clustering_result = stock_map.clusters(clusters, clustering) if needs_clusters else None

    valuation = value_current_portfolio(shown_document)
    comparison_valuation = None
    suggested_tickers: list[str] = []
    if against or suggest:
        from stockmap.cli.plan_output import load_comparison_portfolio
        from stockmap.services.portfolio_service import PortfolioService

        service = PortfolioService(shown_document, dataset, valuation)
        comparison_valuation = load_comparison_portfolio(against, service, offline)
        if suggest:
            suggested_tickers = service.suggest_securities(suggest).index.tolist()

    for path, extension in extension_by_path.items():
        if extension == ".csv":
            csv_export.write_csv(stock_map.table(clustering_result), path, excel_codes)
        elif extension == ".stockmap":
            from stockmap.storage.file_format import save_document

            save_document(replace(document, coordinates=stock_map.positions), path)
        else:
            warning = save_image(
                stock_map,
                path,
                image_size,
                dark=theme == "dark",
                colour_by=colour,
                label_mode=labels,
                valuation=valuation,
                other=comparison_valuation,
                size_by=size_by,
                suggested=suggested_tickers,
                show_regions=regions,
                scale_markers=dot_sizes,
                clusters=clustering_result,
                title=title,
            )
            if warning:
                print(warning, file=sys.stderr)
    if similarities:
        with output.show_progress_bar() as job_context:
            for progress in csv_export.write_similarities(dataset, similarities, excel_codes):
                job_context.on_progress(progress)
    if compare_layouts:
        recall_by_layout = dict(embedding.compare_layouts(stock_map))
        output.print_table(embedding.format_layout_comparison(recall_by_layout))


def _parse_image_size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)[xX](\d+)", text)
    if not match:
        raise InputError(
            tr("Write the size as WIDTHxHEIGHT, such as 2400x1600, not {text!r}.", text=text)
        )
    return int(match[1]), int(match[2])
