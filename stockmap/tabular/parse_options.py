"""User overrides for properties of a file that cannot be inferred."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

from stockmap.utils.errors import InputError
from stockmap.utils.serialization import Stored
from stockmap.utils.translation import tr


@dataclass(frozen=True)
class ParseOptions:
    """Overrides for parsing a file, all unset by default; the keywords of `read_holdings`."""

    # Ticker overrides, keyed by file name, security name, ISIN or symbol.
    tickers: Annotated[dict[str, str], Stored("tickers")] = field(default_factory=dict)
    day_first: Annotated[bool | None, Stored("day_first")] = None
    # Currency of the values, or "local" for each security's trading currency.
    values_in: Annotated[str | None, Stored("values_in")] = None
    cash_in: Annotated[str | None, Stored("cash_in")] = None
    encoding: Annotated[str | None, Stored("encoding")] = None
    decimal: Annotated[str | None, Stored("decimal")] = None
    kind: Annotated[str | None, Stored("kind")] = None  # "positions" or "trades"
    # One-based line number of the header; 0 if the file has no header.
    header_line: Annotated[int | None, Stored("header_line")] = None
    # Column roles, keyed by heading or by position, as in "column 3".
    columns: Annotated[dict[str, str], Stored("columns")] = field(default_factory=dict)
    # Transaction types, keyed by the action text in a transaction history.
    actions: Annotated[dict[str, str], Stored("actions")] = field(default_factory=dict)
    # Default exchange for symbols that do not specify one.
    exchange: Annotated[str | None, Stored("exchange")] = None
    # Accept a transaction history whose earliest transactions are missing.
    partial: Annotated[bool, Stored("partial")] = False
    # Discard the saved options for this file.
    forget: Annotated[bool, Stored("forget")] = False
    # Add a portfolio instead of replacing the one for the same account.
    as_new: Annotated[bool, Stored("as_new")] = False
    # Tickers to accept even if the file's prices do not match market prices.
    confirm: Annotated[tuple[str, ...], Stored("confirm")] = ()
    # Lines of unresolved rows to ignore.
    skip_lines: Annotated[tuple[int, ...], Stored("skip_lines")] = ()
    # Read sales that exceed the shares held as short sales.
    short_sales: Annotated[bool, Stored("short_sales")] = False
    # Account names, keyed by file name, for files that do not identify their account.
    accounts: Annotated[dict[str, str], Stored("accounts")] = field(default_factory=dict)
    # Tax statuses, keyed by account name.
    account_types: Annotated[dict[str, str], Stored("account_types")] = field(default_factory=dict)
    # Proxy tickers of unlisted funds, keyed as `tickers` is. "" means a fund without a proxy.
    proxies: Annotated[dict[str, str], Stored("proxies")] = field(default_factory=dict)
    # "keep" or "replace": the fate of typed shares that a history's new trades may include.
    edits: Annotated[Literal["keep", "replace"] | None, Stored("edits")] = None
    # "one" or "both": the count of two same-size trades on the day on which two histories meet.
    similar_trades: Annotated[Literal["one", "both"] | None, Stored("similar_trades")] = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(
                tr("The decimal mark is a point or a comma, not {text}.", text=repr(self.decimal))
            )
        if self.edits not in (None, "keep", "replace"):
            raise InputError(f"edits must be 'keep' or 'replace', not {self.edits!r}.")
        if self.similar_trades not in (None, "one", "both"):
            raise InputError(
                f"similar_trades must be 'one' or 'both', not {self.similar_trades!r}."
            )
        if self.kind not in (None, "positions", "trades"):
            raise InputError(f"A portfolio's kind is positions or trades, not {self.kind!r}.")

    def with_layout_of(self, other: ParseOptions) -> ParseOptions:
        """Return a copy that has the options of `other` that describe one file's layout."""
        return replace(
            self,
            day_first=other.day_first,
            encoding=other.encoding,
            decimal=other.decimal,
            kind=other.kind,
            header_line=other.header_line,
            columns=other.columns,
            actions=other.actions,
            exchange=other.exchange,
        )
