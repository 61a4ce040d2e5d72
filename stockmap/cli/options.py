"""Click options shared by the commands, their parsers, and hints that name them after an error."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click
from click import IntRange

from stockmap.cli.commands import option
from stockmap.cli.number_options import parse_rates
from stockmap.model.settings import Frequency, LayoutMethod
from stockmap.utils import errors
from stockmap.utils.translation import tr, tr_noop

if TYPE_CHECKING:
    from stockmap.tabular.parse_options import ParseOptions

type Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

# Click does not check access, because the file's reader or writer reports a more specific error.
FILE_PATH_TYPE = click.Path(readable=False, path_type=Path)
# The value may be a ticker that ends in "=X" or "=F". The key may contain any character.
_KEY_VALUE_PATTERN = re.compile(r"(.*?)=([^=]*(?:=[XF])?)", re.DOTALL)

_MAX_HINTED_LINES = 10

seed_option = option("--seed", type=int)

offline_option = option("--offline", is_flag=True, help=tr_noop("Use cached prices only."))

# The first match applies, so a subclass must precede its base class.
_HINT_BY_ERROR_TYPE = {
    errors.EditConflictError: tr_noop("Use --edits keep or --edits replace."),
    errors.SimilarTradesError: tr_noop("Use --similar-trades both or --similar-trades one."),
    errors.CashCurrencyError: tr_noop("Use --cash-in with a currency."),
    errors.ValueCurrencyError: tr_noop(
        "Use --values-in with a currency, or local for each stock's own."
    ),
    errors.ColumnDetectionError: tr_noop('Use --column "HEADING=ROLE", --header-line or --kind.'),
    errors.DateOrderError: tr_noop("Use --day-first or --month-first."),
    errors.DecimalMarkError: tr_noop("Use --decimal . or --decimal ,"),
    errors.EncodingError: tr_noop("Name its encoding as in --encoding cp1250."),
    errors.IncompleteHistoryError: tr_noop(
        "Add files to --holdings, or use --partial or --short-sales."
    ),
    errors.MissingTickerError: (
        tr_noop(
            'Use --ticker "NAME=TICKER" for each, --exchange, '
            'or --proxy "NAME=" for an unlisted fund.'
        )
    ),
    errors.StalePricesError: tr_noop("Use --allow-stale-prices for that."),
    errors.TaxProfileError: tr_noop(
        "Use --tax with a preset, --tax custom with --tax-rule, or --tax none."
    ),
    errors.UnknownActionError: tr_noop('Use --action "WORD=buy", or sell, in, out or ignore.'),
}


def expand_wildcards(arguments: Iterable[str]) -> tuple[str, ...]:
    """Expand `*`, `?` and `~` in `arguments`. An argument that matches no path is unchanged.

    Windows shells leave this expansion to the program. Click can do it, but only for all
    arguments, in which case `--out *.csv` would overwrite an existing file.
    """
    return tuple(
        path for argument in arguments for path in _find_matching_paths(argument) or [argument]
    )


def _find_matching_paths(argument: str) -> list[str]:
    if os.path.lexists(argument):
        return []
    # Brackets are literal characters, as in "prices[1].csv".
    pattern = os.path.expanduser(argument).replace("[", "[[]")  # noqa: PTH111
    paths = glob.glob(pattern)  # noqa: PTH207
    # Excel creates a "~$" lock file beside each open workbook.
    return sorted(path for path in paths if not os.path.basename(path).startswith("~$"))  # noqa: PTH119


def _expand_path_arguments(
    _context: click.Context, _parameter: click.Parameter, arguments: tuple[str, ...]
) -> tuple[str, ...]:
    return expand_wildcards(arguments)


def repeat_holdings_option(arguments: list[str]) -> list[str]:
    """Return a command line in which each path that follows `--holdings FILE` has that option too.

    A shell expands `--holdings *.csv` to such a list. The line is unchanged unless INPUT directly
    follows the command, because one of those paths may otherwise be INPUT.
    """
    if len(arguments) < 2 or arguments[1].startswith("-"):
        return arguments
    result: list[str] = []
    for argument in arguments:
        if result[-2:-1] == ["--holdings"] and os.path.lexists(argument):
            result.append("--holdings")
        result.append(argument)
    return result


def create_choice_type(literal: Any) -> click.Choice[str]:
    """Create a parameter type that accepts the members of the `Literal` type `literal`."""
    return click.Choice(get_args(literal))


def create_flag_option(name: str, help_text: str) -> Decorator:
    """Create a flag that is None if omitted, so that it does not override a saved map's value."""
    return option(name, is_flag=True, default=None, help=help_text)


def create_repeatable_option(name: str, metavar: str, help_text: str, **kwargs: Any) -> Decorator:
    """Create an option whose values are collected in a tuple. `kwargs` go to `click.option`."""
    return option(name, multiple=True, metavar=metavar, help=help_text, **kwargs)


def combine_decorators(*decorators: Decorator) -> Decorator:
    """Return one decorator that is equivalent to stacking `decorators` from top to bottom."""

    def apply_decorators(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply_decorators


def create_input_options(required: bool = False) -> Decorator:
    """Create the INPUT argument and the --holdings option, both with wildcard expansion."""
    return combine_decorators(
        click.argument(
            "inputs",
            nargs=-1,
            required=required,
            metavar="INPUT..." if required else "[INPUT]...",
            callback=_expand_path_arguments,
            help=tr_noop(
                "A price file or folder, ticker list, portfolio, saved map, built-in list "
                "(sp500), or tickers."
            ),
        ),
        create_repeatable_option(
            "--holdings",
            "FILE",
            tr_noop("Your positions and trades, as files or a folder, or AAPL,MSFT; repeatable."),
            callback=_expand_path_arguments,
        ),
    )


extra_file_options = combine_decorators(
    option("--listing", metavar="FILE", help=tr_noop("Names and sectors.")),
    option("--volume", metavar="FILE", help=tr_noop("Shares traded, shaped like prices.")),
)
date_options = combine_decorators(
    option("--start", metavar="YYYY-MM-DD", help=tr_noop("Default: five years before the end.")),
    option("--end", metavar="YYYY-MM-DD", help=tr_noop("Default: the last day with prices.")),
)
dataset_options = combine_decorators(
    extra_file_options,
    date_options,
    option("--years", type=float, help=tr_noop("The period's length, if there is no --start.")),
    option(
        "--frequency",
        type=create_choice_type(Frequency),
        help=tr_noop("auto: weekly if exchanges close hours apart."),
    ),
    option("--currency", help=tr_noop("Count in this currency, such as EUR.")),
    option(
        "--report",
        type=FILE_PATH_TYPE,
        help=tr_noop("Write what was left out or set aside, as CSV."),
    ),
    option("--excel-codes", is_flag=True, help=tr_noop('Write 005930 as ="005930" for Excel.')),
)
layout_options = combine_decorators(
    option("--layout", type=create_choice_type(LayoutMethod)),
    option(
        "--denoise/--no-denoise",
        default=None,
        help=tr_noop("Lay out denoised returns (the default) or the plain cosines."),
    ),
    option(
        "--perplexity", type=float, help=tr_noop("About how many neighbours count. Default 30.")
    ),
    seed_option,
)
rate_option = create_repeatable_option(
    "--rate",
    "EURUSD=1.08",
    tr_noop("One EUR in USD, for when Yahoo's rate cannot be had."),
    callback=parse_rates,
)
portfolio_options = combine_decorators(
    option("--only-account", metavar="NAME", help=tr_noop("Count only this account's holdings.")),
    create_repeatable_option(
        "--split",
        "TICKER=yes|no",
        tr_noop("Whether its unclear split added shares, or was a spin-off."),
    ),
)
screens_option = create_flag_option(
    "--screens/--no-screens", tr_noop("Pass over stale, young or wild stocks.")
)

# These set the fields of `ParseOptions`.
file_parsing_options = combine_decorators(
    create_repeatable_option(
        "--ticker", "NAME=TICKER", tr_noop("For a name, ISIN or symbol; blank leaves it out.")
    ),
    option("--exchange", help=tr_noop("Of symbols that name none, such as US or LSE.")),
    create_repeatable_option(
        "--confirm", "TICKER", tr_noop("Right, though your file's price is far from its own.")
    ),
    create_repeatable_option(
        "--action", "WORD=buy|sell|in|out|ignore", tr_noop("What a history's word means.")
    ),
    option("--partial", is_flag=True, help=tr_noop("Go on with an incomplete history.")),
    option(
        "--short-sales", is_flag=True, help=tr_noop("Read sales of shares not held as short sales.")
    ),
    create_repeatable_option(
        "--skip-line", "N", tr_noop("Ignore this unresolved row."), type=IntRange(1)
    ),
    create_repeatable_option(
        "--proxy", "NAME=TICKER", tr_noop("Keep a fund's stated value; the ticker may be blank.")
    ),
    create_repeatable_option(
        "--account", "FILE=NAME", tr_noop("The account that a file belongs to.")
    ),
    create_repeatable_option(
        "--account-type", "NAME=taxable|sheltered", tr_noop("An account's tax status.")
    ),
    option(
        "--edits",
        type=click.Choice(["keep", "replace"]),
        help=tr_noop("For typed shares that new trades may include."),
    ),
    option(
        "--similar-trades",
        type=click.Choice(["both", "one"]),
        help=tr_noop("For two trades that may be one with a corrected price."),
    ),
    option("--as-new", is_flag=True, help=tr_noop("Do not update the same account's portfolio.")),
    option("--forget", is_flag=True, help=tr_noop("Drop earlier answers about this file.")),
    create_repeatable_option(
        "--column", "HEADING=ROLE", tr_noop("Such as Stk=quantity, or 'column 2=ticker'.")
    ),
    option("--kind", metavar="positions|trades", help=tr_noop("What the file lists.")),
    option(
        "--header-line",
        type=IntRange(0),
        metavar="N",
        help=tr_noop("The header's line; 0 for none."),
    ),
    create_flag_option("--day-first/--month-first", tr_noop("How 01/02/2024 reads.")),
    option("--decimal", metavar=".|,", help=tr_noop("The decimal mark.")),
    option("--encoding", help=tr_noop("Of a text file, such as cp1250.")),
    option(
        "--values-in", metavar="CURRENCY|local", help=tr_noop("What a portfolio's values are in.")
    ),
    option("--cash-in", metavar="CURRENCY", help=tr_noop("What its cash is in.")),
)


def split_tickers(values: tuple[str, ...]) -> list[str]:
    """Split the values of a repeatable option at commas and whitespace."""
    return " ".join(values).replace(",", " ").split()


def get_filter_keywords(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Return the suggestion keywords for the filter options among a command's `parameters`."""
    return {
        "sectors": parameters["sector"] or None,
        "funds": parameters["funds"],
        "niche": parameters["niche"],
        "never": split_tickers(parameters["never"]),
        "screens": parameters["screens"],
    }


def build_parse_options(parameters: dict[str, Any]) -> ParseOptions:
    """Build `ParseOptions` from the `file_parsing_options` among a command's `parameters`."""
    from stockmap.tabular.parse_options import ParseOptions

    same_name_values = {
        field.name: parameters[field.name]
        for field in fields(ParseOptions)
        if field.name in parameters
    }
    return ParseOptions(
        tickers=_parse_key_value_pairs(parameters["ticker"], "--ticker"),
        columns=_parse_key_value_pairs(parameters["column"], "--column"),
        actions=_parse_key_value_pairs(parameters["action"], "--action"),
        proxies=_parse_key_value_pairs(parameters["proxy"], "--proxy"),
        accounts=_parse_key_value_pairs(parameters["account"], "--account"),
        account_types=_parse_key_value_pairs(parameters["account_type"], "--account-type"),
        skip_lines=parameters["skip_line"],
        **same_name_values,
    )


def parse_split_answers(texts: Iterable[str]) -> dict[str, bool]:
    """Parse the values of --split into whether each ticker's split added shares."""
    answers = _parse_key_value_pairs(texts, "--split")
    for answer in answers.values():
        if answer.lower() not in ("yes", "no"):
            raise errors.InputError(
                tr("--split takes TICKER=yes or TICKER=no, not {text!r}.", text=answer)
            )
    return {ticker.upper(): answer.lower() == "yes" for ticker, answer in answers.items()}


def _parse_key_value_pairs(texts: Iterable[str], option_name: str) -> dict[str, str]:
    pairs = {}
    for text in texts:
        match = _KEY_VALUE_PATTERN.fullmatch(text)
        if not match:
            raise errors.InputError(
                tr(
                    "{option} takes two parts joined by =, not {text!r}.",
                    option=option_name,
                    text=text,
                )
            )
        pairs[match[1].strip()] = match[2].strip()
    return pairs


def get_error_hint(error: errors.InputError) -> str:
    """Return a sentence that names the options that resolve `error`, or "" if there are none."""
    if isinstance(error, errors.MissingRateError):
        rate_options = " ".join(f"--rate {source}{target}=RATE" for source, target in error.pairs)
        return tr("Use {options}.", options=rate_options)
    if isinstance(error, errors.UnresolvedRowError):
        skip_options = " ".join(f"--skip-line {line}" for line in error.lines[:_MAX_HINTED_LINES])
        return tr("Correct the reading with --column, or use {options}.", options=skip_options)
    if isinstance(error, errors.AmbiguousAccountError):
        return tr(
            'Use --account "{file}=NAME", with such a name or a new one.', file=error.file_name
        )
    if isinstance(error, errors.BoardLotError):
        lot_options = " ".join(f"--board-lot {ticker}=SHARES" for ticker in error.tickers)
        return tr("Use {options}.", options=lot_options)
    if isinstance(error, errors.AmbiguousSplitError):
        return tr(
            "Use --split {ticker}=yes if it added shares, or --split {ticker}=no.",
            ticker=error.ticker,
        )
    for error_type, hint in _HINT_BY_ERROR_TYPE.items():
        if isinstance(error, error_type):
            return tr(hint)
    return ""
