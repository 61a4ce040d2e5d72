"""The `stockmap fetch` command, which downloads prices and optionally exports them."""

from pathlib import Path

import click

from stockmap.cli import options
from stockmap.cli.commands import command, option
from stockmap.cli.context import load_document
from stockmap.cli.options import file_parsing_options
from stockmap.utils.errors import InputError, require_file_extension
from stockmap.utils.translation import tr, tr_noop


@command("fetch", help=tr_noop("Download prices into the cache."))
@options.create_input_options(required=True)
@option("--out", type=options.FILE_PATH_TYPE, help=tr_noop("Write a wide table: .csv or .parquet."))
@option("--start", metavar="YYYY-MM-DD")
@option("--end", metavar="YYYY-MM-DD")
@options.offline_option
@option(
    "--refresh",
    is_flag=True,
    help=tr_noop("Ask again for what was fetched today, or was not known."),
)
@file_parsing_options
@click.pass_context
def fetch_command(context: click.Context, /, out: Path | None, **_: object) -> None:
    """Run `stockmap fetch`."""
    from stockmap.cli import output
    from stockmap.services.csv_export import write_prices

    if out:
        require_file_extension(out, ".csv", ".parquet")
    document = load_document(context, out)
    assert document.universe is not None
    output.print_price_summary(document.universe)
    if out:
        settings = document.settings
        start = str(settings.start) if settings.start else None
        end = str(settings.end) if settings.end else None
        prices = document.universe.prices.loc[start:end]
        if prices.empty:
            raise InputError(tr("There are no prices between --start and --end to write."))
        write_prices(prices, out)
