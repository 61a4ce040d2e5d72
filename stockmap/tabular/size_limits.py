"""Input size limits. Each is checked before the operation that it guards."""

from typing import NamedTuple

from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr, tr_noop


class SizeLimit(NamedTuple):
    """An inclusive upper bound, and the template that states it with its unit."""

    maximum: int
    template: str

    def check(self, count: float, name: str) -> None:
        """Raise InputError for the input `name` if `count` exceeds the limit."""
        if count > self.maximum:
            limit = tr(self.template, count=self.maximum)
            raise InputError(
                tr("{file_name} is too large: the limit is {limit}.", file_name=name, limit=limit)
            )


BYTE_LIMIT = SizeLimit(2_000_000_000, tr_noop("{count:,} bytes"))
MARKUP_BYTE_LIMIT = SizeLimit(200_000_000, tr_noop("{count:,} bytes in an OFX or XML file"))
FILE_LIMIT = SizeLimit(50_000, tr_noop("{count:,} files"))
TICKER_LIMIT = SizeLimit(50_000, tr_noop("{count:,} tickers"))
CELL_LIMIT = SizeLimit(250_000_000, tr_noop("{count:,} cells (rows times columns)"))
COLUMN_LIMIT = SizeLimit(500_000, tr_noop("{count:,} columns"))
SHEET_CELL_LIMIT = SizeLimit(30_000_000, tr_noop("{count:,} cells in a sheet"))
LIST_ROW_LIMIT = SizeLimit(
    1_000_000, tr_noop("{count:,} rows in a portfolio, history, list or listing")
)
LIST_CELL_LIMIT = SizeLimit(
    30_000_000, tr_noop("{count:,} cells in a portfolio, history, list or listing")
)
