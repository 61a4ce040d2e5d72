"""The `stockmap window` command, which starts the GUI and is the default command."""

import click

from stockmap.cli import options
from stockmap.cli.commands import command
from stockmap.cli.context import build_request
from stockmap.cli.options import file_parsing_options
from stockmap.utils.translation import tr_noop


@command("window", help=tr_noop("Open the window on INPUT, or else on the last map or the sample."))
@options.create_input_options()
@options.extra_file_options
@options.date_options
@options.layout_options
@options.offline_option
@file_parsing_options
@click.pass_context
def window_command(context: click.Context, /, **_: object) -> None:
    """Run `stockmap window`."""
    from stockmap.rendering.qt_startup import start_qt

    application = start_qt(needs_display=True)
    from stockmap.gui.app import run_application  # only once Qt is known to load

    context.exit(run_application(application, build_request(context)))
