"""Variants of a labelled file in which one heading or one transaction type is an unknown word.

Another broker's file often differs from a known one in just that way, and has the same label.
"""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from stockmap.broker_import.histories.keywords import SEPARATOR
from stockmap.broker_import.pipeline import start_import
from stockmap.broker_import.reader import parse_api_arguments
from stockmap.tabular.headers import HOLDING_HEADINGS

_CELL_START_REGEX = r'(?m)(^|[,;\t"|\ufeff] *)'


def iter_variants(path: Path) -> Iterator[tuple[str, str]]:
    """Yield each heading with a role and each keyword of `path`, with the text that lacks it."""
    pending_import = start_import(*parse_api_arguments(path, None, None, None, {}))
    if not (schema := pending_import.parsed_files.readings[0].schema):
        return
    text, table = path.read_text("utf-8", "surrogateescape", newline=""), schema.primary_table
    replacements = {}
    for heading in filter(None, map(table.get_heading, table.columns)):
        currency = HOLDING_HEADINGS.match_heading(heading).currency
        replacements[heading] = r' *([,;\t"|\r]|$)', f"Zorvat ({currency})".removesuffix(" ()")
    for label in schema.transaction_types:
        replacements[label.partition(SEPARATOR)[0]] = r'[ ,;\t"|\r\d]|$', "Blenk"
    for word, (end_regex, replacement) in replacements.items():
        regex = rf"{_CELL_START_REGEX}{re.escape(word)}(?={end_regex})"
        if (variant := re.sub(regex, rf"\g<1>{replacement}", text)) != text:
            yield word, variant


def write_variant(path: Path, text: str, output_directory: Path) -> Path:
    """Write `text` under the name of `path`, beside a copy of its label, and return its path."""
    shutil.copy(path.with_suffix(".json"), output_directory)
    variant_path = output_directory / path.name
    variant_path.write_text(text, "utf-8", "surrogateescape", newline="")
    return variant_path
