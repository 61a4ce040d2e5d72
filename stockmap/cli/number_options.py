"""Callbacks for the options whose amounts and quantities are read by the locale."""

import re
import sys

import click

from stockmap.model.money import FxRate
from stockmap.utils.errors import InputError
from stockmap.utils.locales import SOURCE_LANGUAGE, get_language
from stockmap.utils.translation import tr

_RATE_PATTERN = re.compile(r"([A-Za-z]{3})/?([A-Za-z]{3})=([\d.,].*)")


def print_readings[T: (str, tuple[str, ...], None)](
    _context: click.Context, parameter: click.Parameter, value: T
) -> T:
    """Print how each ambiguous NUMBER or KEY=NUMBER in `value` is read, and return `value`."""
    texts: tuple[str, ...] = (value,) if isinstance(value, str) else value or ()
    for text in texts:
        from stockmap.services.typed_numbers import describe_reading

        # A percentage in a tax rule has no group separators, so it is never ambiguous.
        if not (parameter.name == "tax_rule" and text.endswith("%")):
            _print_reading(parameter, text, describe_reading(text.rpartition("=")[2]))
    return value


def parse_rates(
    _context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]
) -> tuple[FxRate, ...]:
    """Parse exchange rates such as "EURUSD=1.08", and print how each ambiguous one is read."""
    rates = []
    for text in texts:
        from stockmap.services.typed_input import describe_rate_reading, parse_rate

        if not (match := _RATE_PATTERN.fullmatch(text)):
            raise InputError(
                tr("Write a rate as EURUSD=1.08, for one EUR in USD, not {text!r}.", text=text)
            )
        pair = match[1].upper(), match[2].upper()
        rates.append(parse_rate(match[3], *pair))
        _print_reading(parameter, text, describe_rate_reading(match[3], pair))
    return tuple(rates)


def _print_reading(parameter: click.Parameter, text: str, reading: str) -> None:
    # In English a successful command leaves stderr empty, which existing scripts may rely on.
    if reading and get_language() != SOURCE_LANGUAGE:
        print(f"{parameter.opts[0]} {text}: {reading}", file=sys.stderr)
