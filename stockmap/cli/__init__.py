"""The command-line entry point. Each command has its own module.

The commands import slow modules inside their functions, so that `--help` responds immediately.
"""

import atexit
import gc
import io
import os
import sys

import click

from stockmap.cli.commands import Group
from stockmap.cli.fetch import fetch_command
from stockmap.cli.map import map_command
from stockmap.cli.options import get_error_hint, repeat_holdings_option
from stockmap.cli.plan import plan_command
from stockmap.cli.suggest import suggest_command
from stockmap.cli.window import window_command
from stockmap.utils import error_log
from stockmap.utils.errors import InputError
from stockmap.utils.formatting import join_sentences
from stockmap.utils.locale_choice import choose_locale
from stockmap.utils.locales import get_locale, set_locale
from stockmap.utils.translation import tr, tr_noop

COMMAND_GROUP = Group(
    commands=[window_command, map_command, suggest_command, plan_command, fetch_command],
    help=tr_noop(
        "See which stocks move together. With no command, `stockmap INPUT...` opens the window."
    ),
)

_EXIT_INPUT_ERROR = 1
_EXIT_USAGE_ERROR = 2
_EXIT_INTERRUPTED = 130  # 128 + SIGINT


def main(arguments: list[str] | None = None) -> None:
    """Run a command and exit with its status. The default command is `window`.

    Args:
        arguments: The command line, without the program name. None means `sys.argv[1:]`, and also
            tunes the garbage collector for a process that ends with the command.
    """
    if arguments is None:
        arguments = sys.argv[1:]
        # Garbage collection passes over imported modules would take a quarter of a short run.
        gc.set_threshold(500_000)
        atexit.register(gc.freeze)  # exempts the same objects from the collections at shutdown
    # If INPUT were an argument of the group, click would parse a command's name as a ticker.
    if not arguments or arguments[0] not in (*COMMAND_GROUP.commands, "--help"):
        arguments = ["window", *arguments]
    previous_locale = get_locale()
    set_locale(choose_locale())
    try:
        sys.exit(_run_command(repeat_holdings_option(arguments)))
    finally:
        set_locale(previous_locale)  # the API's text stays English in a program that calls `main`


@error_log.log_uncaught_errors()
def _run_command(arguments: list[str]) -> int:
    _configure_output_encoding()
    try:
        return int(COMMAND_GROUP(arguments, prog_name="stockmap", standalone_mode=False) or 0)
    except click.ClickException as error:
        _print_error(error.format_message(), tr("See --help."))
        return _EXIT_USAGE_ERROR
    except click.Abort as abort:
        # Click converts EOFError to Abort. No command prompts, so it is an unexpected error.
        if isinstance(abort.__cause__, EOFError):
            raise abort.__cause__ from None
        return _EXIT_INTERRUPTED
    except InputError as error:
        _print_error(str(error), get_error_hint(error))
        return _EXIT_INPUT_ERROR


def _print_error(message: str, hint: str) -> None:
    print(f"stockmap: {join_sentences([message, hint])}", file=sys.stderr)


def _configure_output_encoding() -> None:
    """Use UTF-8 for redirected output, unless PYTHONIOENCODING is set.

    Windows defaults to the local code page, which cannot encode most scripts.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            keeps_encoding = stream.isatty() or os.environ.get("PYTHONIOENCODING")
            encoding = stream.encoding if keeps_encoding else "utf-8"
            stream.reconfigure(encoding=encoding, errors="replace")
