"""Click's classes, with help and usage errors in the active language.

Click translates its own text through gettext's process-wide domain, which would ignore the active
locale and affect a host program. These classes override click's public hooks instead, and state
each text that the commands can produce. A `help` argument is marked with `tr_noop`.
"""

from functools import partial
from typing import Any

import click

from stockmap.cli.wrapping import wrap_text
from stockmap.utils.formatting import join_sentences, localize_number
from stockmap.utils.translation import tr, tr_noop, tr_plural

_INDENT = "  "
_MAX_TERM_WIDTH = 30  # a longer option's description starts on the next line


class Option(click.Option):
    """An option that accepts the locale's decimal mark, and translates its conversion errors."""

    def type_cast_value(self, ctx: click.Context, value: Any) -> Any:
        """Convert `value` to the option's type."""
        if self.type is click.FLOAT and isinstance(value, str):
            value = normalize_decimal_mark(value)
        for text in value if isinstance(value, list) else [value]:
            try:
                if isinstance(text, str):
                    self.type.convert(text, self, ctx)
            except click.BadParameter as error:
                raise click.UsageError(self._describe_invalid_value(text)) from error
        return super().type_cast_value(ctx, value)

    def _describe_invalid_value(self, text: str) -> str:
        arguments: dict[str, object] = {"option": self.opts[0], "text": text}
        match self.type:
            case click.Choice(choices=choices):
                template = tr_noop("{option} takes one of {choices:commas}, not {text!r}.")
                arguments["choices"] = choices
            case click.IntRange(min=minimum):
                template = tr_noop("{option} takes a whole number from {minimum}, not {text!r}.")
                arguments["minimum"] = minimum
            case click.INT:
                template = tr_noop("{option} takes a whole number, not {text!r}.")
            case click.FLOAT:
                template = tr_noop("{option} takes a number, not {text!r}.")
            case _:
                template = tr_noop("{option} does not accept {text!r}.")
        return tr(template, **arguments)


class Command(click.Command):
    """A command whose help and parsing errors are translated."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Parse `args` into `ctx`, or raise `click.UsageError` with a translated message."""
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            raise click.UsageError(_describe_unknown_option(error)) from error
        except click.MissingParameter as error:
            name = error.param.make_metavar(ctx) if error.param else ""
            raise click.UsageError(tr("Missing argument {name!r}.", name=name)) from error
        except click.BadOptionUsage as error:
            is_flag = any(
                parameter.is_flag
                and error.option_name in (*parameter.opts, *parameter.secondary_opts)
                for parameter in self.get_params(ctx)
                if isinstance(parameter, click.Option)
            )
            template = (
                tr_noop("Option {option!r} does not take a value.")
                if is_flag
                else tr_noop("Option {option!r} requires an argument.")
            )
            raise click.UsageError(tr(template, option=error.option_name)) from error

    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write the usage line, the description, and a table for each kind of parameter."""
        usage = " ".join([ctx.command_path, *self.collect_usage_pieces(ctx)])
        lines = [tr("Usage: {usage}", usage=usage), ""]
        description_lines = wrap_text(tr(self.help or ""), formatter.width - len(_INDENT))
        lines += [_INDENT + line for line in description_lines]
        parameters = self.get_params(ctx)
        commands = self.commands if isinstance(self, click.Group) else {}
        rows_by_heading = {
            tr("Positional arguments:"): [
                (parameter.make_metavar(ctx), tr(parameter.help or ""))
                for parameter in parameters
                if isinstance(parameter, click.Argument)
            ],
            tr("Options:"): [
                (parameter.get_help_spec(ctx), self._describe_option(parameter, ctx))
                for parameter in parameters
                if isinstance(parameter, click.Option)
            ],
            tr("Commands:"): [(name, tr(commands[name].help or "")) for name in sorted(commands)],
        }
        for heading, rows in rows_by_heading.items():
            if rows:
                lines += ["", heading, *_format_rows(rows, formatter.width)]
        formatter.write("\n".join(lines))

    def _describe_option(self, option: click.Option, context: click.Context) -> str:
        if option is self.get_help_option(context):
            return tr("Show this message and exit.")
        extra = option.get_help_extra(context)
        default = tr("default: {value}", value=extra["default"]) if "default" in extra else ""
        details = "; ".join(filter(None, [default, extra.get("range")]))
        return "  ".join(filter(None, [tr(option.help or ""), details and f"[{details}]"]))


class Group(Command, click.Group):
    """A group of commands whose help is translated."""


command = partial(click.command, cls=Command)
option = partial(click.option, cls=Option)


def normalize_decimal_mark(text: str) -> str:
    """Return `text` with a point for the locale's decimal mark, for a number that has no groups."""
    return text.replace(localize_number("."), ".")


def _describe_unknown_option(error: click.NoSuchOption) -> str:
    names = [repr(name) for name in sorted(error.possibilities or ())]
    question = tr_plural(
        "Did you mean {names:commas}?",
        "(Did you mean one of: {names:commas}?)",
        len(names),
        names=names,
    )
    statement = tr("No such option {option!r}.", option=error.option_name)
    return join_sentences([statement, question if names else ""])


def _format_rows(rows: list[tuple[str, str]], width: int) -> list[str]:
    """Return the lines of a table of ASCII terms and their wrapped descriptions."""
    term_width = min(max(len(term) for term, _ in rows), _MAX_TERM_WIDTH)
    lines = []
    for term, description in rows:
        texts = wrap_text(description, width - term_width - 2 * len(_INDENT))
        if len(term) > term_width or not texts:
            texts.insert(0, "")
        for index, text in enumerate(texts):
            lines.append(f"{_INDENT}{'' if index else term:{term_width}}{_INDENT}{text}".rstrip())
    return lines
