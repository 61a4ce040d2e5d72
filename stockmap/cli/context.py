"""Loading steps shared by the commands, driven by the parameters of the click context."""

from collections.abc import Sequence
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stockmap.cli.options import build_parse_options, parse_split_answers
from stockmap.cli.plan_options import parse_key_value_pairs
from stockmap.model.progress import run_to_completion
from stockmap.model.settings import Settings
from stockmap.utils.errors import require_file_extension

if TYPE_CHECKING:
    from stockmap.dataset.returns_dataset import ReturnsDataset
    from stockmap.services.open_request import OpenRequest
    from stockmap.storage.document import Document


def build_request(context: click.Context) -> OpenRequest:
    """Build the `OpenRequest` for the current command's parameters."""
    from stockmap.services.open_request import OpenRequest

    parameters: dict[str, Any] = context.params
    settings = {
        field.name: parameters[field.name]
        for field in fields(Settings)
        if parameters.get(field.name) is not None
    }
    return OpenRequest(
        inputs=parameters["inputs"],
        listing_path=parameters.get("listing"),
        volume_path=parameters.get("volume"),
        holdings=parameters["holdings"],
        settings=settings,
        offline=parameters["offline"],
        parse_options=build_parse_options(parameters),
        rates=parameters.get("rate", ()),
        split_answers=parse_split_answers(parameters.get("split", ())),
        board_lots=_parse_board_lots(parameters.get("board_lot", ())),
    )


def _parse_board_lots(texts: tuple[str, ...]) -> dict[str, float]:
    if not texts:
        return {}  # The parser's module is slow to import.
    from stockmap.services.typed_input import parse_board_lot

    pairs = parse_key_value_pairs(texts, "--board-lot 0700.HK=100")
    return {ticker: parse_board_lot(text) for ticker, text in pairs.items()}


def load_document(context: click.Context, *outputs: Path | None) -> Document:
    """Validate the `outputs` paths, then load the command's document with a progress bar."""
    from stockmap.cli import output
    from stockmap.storage.document import Document

    start_job = partial(
        build_request(context).load_document,
        outputs=[path for path in outputs if path],
        update=context.info_name == "fetch",
        refresh=context.params.get("refresh", False),
        update_if_stale=context.info_name == "plan" and not context.params["allow_stale_prices"],
    )
    return run_to_completion(output.with_progress_bar(start_job), Document)


def load_dataset(
    context: click.Context,
    *outputs: Path,
    needs_fx_rates: bool,
    previous_document: Document | None = None,
    extra_inputs: Sequence[str | None] = (),
) -> tuple[Document, ReturnsDataset]:
    """Load the command's document and dataset, print a summary, and write any --report.

    Args:
        context: The click context of the command.
        *outputs: The paths that the command will write, which are validated first.
        needs_fx_rates: Whether to fetch the exchange rates that the portfolios need.
        previous_document: A saved map whose user data is carried over, unless the input is itself
            a saved map.
        extra_inputs: Further files that the command reads, which no output may overwrite.
    """
    from stockmap.cli import output
    from stockmap.mapping.data_report import build_data_report
    from stockmap.services.csv_export import write_csv
    from stockmap.services.open_request import validate_output_paths

    validate_output_paths(outputs, extra_inputs)
    request = build_request(context)
    document = load_document(context, *outputs)
    if previous_document and not request.is_saved_map:
        document = document.merge_previous_document(previous_document)
        # A change of method would rearrange the map that is to be continued.
        denoise = request.settings.get("denoise", previous_document.settings.denoise)
        document = replace(document, settings=replace(document.settings, denoise=denoise))
    with output.show_progress_bar() as job_context:
        document, dataset = request.build_dataset(document, job_context, needs_fx_rates)
    output.print_dataset_summary(dataset)
    if report_path := context.params["report"]:
        write_csv(build_data_report(dataset), report_path, context.params["excel_codes"])
    return document, dataset


def select_account(context: click.Context, document: Document) -> Document:
    """Return `document` with the --only-account selected, if that is given. "" selects them all."""
    if (name := context.params["only_account"]) is None:
        return document
    portfolio = document.portfolio
    portfolio = replace(portfolio, selected_account=name and portfolio.get_account(name).name)
    return replace(document, portfolios=document.portfolios.with_current(portfolio))


def validate_csv_paths(*paths: Path | None) -> list[Path]:
    """Return the `paths` that are not None. Raise `InputError` unless they all end in .csv."""
    csv_paths = [path for path in paths if path]
    for path in csv_paths:
        require_file_extension(path, ".csv")
    return csv_paths
