"""Splitting of text whose columns are aligned with spaces."""

import re
from collections import Counter

_CELL_PATTERN = re.compile(r"\S+(?: \S+)*")
_SEPARATOR_PATTERN = re.compile(r"[\t;|]|,\D|\D,")
_MIN_COLUMN_COUNT = 4
_MAX_LINE_LENGTH = 2_000

Span = tuple[int, int]


def find_aligned_columns(lines: list[str]) -> list[Span]:
    """Return the span of each column if most `lines` have equally many cells, and otherwise []."""
    lines = [line[:_MAX_LINE_LENGTH] for line in lines if line.strip()]
    rows = [
        [match.span() for match in _CELL_PATTERN.finditer(line)]
        for line in lines
        if not _SEPARATOR_PATTERN.search(line)
    ]
    for width, count in Counter(map(len, rows)).most_common(1):
        if width >= _MIN_COLUMN_COUNT and 2 * count > len(lines) > 1:
            return next(row for row in rows if len(row) == width)
    return []


def split_aligned_line(line: str, spans: list[Span]) -> list[str]:
    """Return the cells of `line`. If some are blank, the others go to the nearest columns."""
    matches = list(_CELL_PATTERN.finditer(line))
    cells = [""] * max(len(spans), len(matches))
    column = -1
    for index, match in enumerate(matches):
        # A column is aligned on its left or on its right edge.
        distances = [
            min(abs(match.start() - start), abs(match.end() - end)) for start, end in spans
        ]
        free_columns = range(column + 1, len(spans) - len(matches) + index + 1)
        column = min(free_columns, key=distances.__getitem__, default=column + 1)
        cells[column] = match[0]
    return cells
