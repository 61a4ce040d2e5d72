"""Resolution of user inputs to price files, a saved map, built-in lists or tickers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from stockmap.market_data.ticker_lists import get_list_title
from stockmap.model.portfolio import Portfolio
from stockmap.model.symbols import is_ticker_like
from stockmap.model.universe import Universe, build_universe
from stockmap.price_import.layout_detection import NoPricesError, detect_price_layout, is_snapshot
from stockmap.price_import.merging import PriceReadResult
from stockmap.price_import.reader import parse_price_files, read_volume, with_volume_table
from stockmap.price_import.security_metadata import read_listing
from stockmap.storage.document import Document, PriceSource
from stockmap.storage.file_format import MAP_FILE_EXTENSION
from stockmap.tabular.headers import HOLDING_HEADINGS
from stockmap.tabular.input_files import (
    InputFile,
    check_row_limit,
    find_input_files,
    find_sibling_volume_file,
)
from stockmap.tabular.parse_options import ParseOptions
from stockmap.utils.errors import ColumnDetectionError, InputError
from stockmap.utils.translation import tr

LISTING_FILE_NAME = "listing.csv"
_FILE_EXTENSION_PATTERN = re.compile(
    r"\.(csv|tsv|txt|xls[xmb]?|ods|parquet|pq|[oq]fx|xml|stockmap|json|zip|gz)$", re.IGNORECASE
)
_SHARE_CLASS_PATTERN = re.compile(r"[A-Za-z]{1,5}/[A-Za-z]")  # such as BRK/B
# Enough for a second date in a long price table that has the maximum number of tickers.
_HEAD_BYTES = 8_000_000
_MAX_INSPECTED_FILES = 12  # A directory of prices may have thousands.
_MAX_HEADER_ROW = 10


@dataclass(frozen=True)
class PortfolioFiles:
    """Input files that contain no price history, and so may be a portfolio or a ticker list.

    Attributes:
        files: The files to import.
        source: The lists and tickers that were given with them.
        parse_options: The user's answers about them, which are never stored in a map.
        no_prices_error: The error from parsing the files as prices.
        price_document: The document of the price files that were opened with them, if any.
    """

    files: list[InputFile]
    source: PriceSource
    parse_options: ParseOptions
    no_prices_error: InputError
    price_document: Document | None = None

    @property
    def unrecognized_file_error(self) -> ColumnDetectionError:
        """The error to raise if the files contain no holdings either."""
        return ColumnDetectionError(
            tr(
                "{cause} If it is a portfolio, say what its columns are.",
                cause=self.no_prices_error,
            )
        )

    def build_document(self, portfolio: Portfolio) -> Document:
        """Build a document that downloads the tickers of the imported `portfolio`.

        A portfolio without position sizes is only a ticker list, and is not added to the document.
        """
        source = replace(self.source, tickers=(*self.source.tickers, *portfolio.priced_tickers))
        document = Document(source)
        return document.with_portfolio(portfolio) if portfolio.has_sizes else document


def resolve_inputs(
    inputs: Sequence[str], listing: str | None, volume: str | None, parse_options: ParseOptions
) -> Document | PortfolioFiles:
    """Classify `inputs` and read any price files or saved map. Nothing is downloaded.

    Args:
        inputs: Paths, names of built-in lists, or tickers. Empty means the sample.
        listing: The path of a security metadata file.
        volume: The path of a volume table.
        parse_options: Overrides for parsing the files.

    Returns:
        A document, whose `universe` is None if its prices are yet to be loaded, or
            `PortfolioFiles` if some of the files contain no prices.

    Raises:
        InputError: If an input is unrecognized or invalid, or the inputs cannot be combined.
    """
    paths = [Path(name).resolve() for name in inputs if is_file_or_directory(name)]
    other_inputs = [name for name in inputs if not is_file_or_directory(name)]
    lists, tickers = _split_lists_and_tickers(other_inputs, len(inputs))
    if any(path.suffix.lower() == MAP_FILE_EXTENSION for path in paths):
        if len(inputs) > 1:
            raise InputError(tr("Open a saved map by itself, with no other input."))
        from stockmap.storage.file_format import open_document

        return open_document(paths[0])

    # A listing file that is opened together with price files is their metadata.
    listing_input = next((path for path in paths if path.name.lower() == LISTING_FILE_NAME), None)
    if listing_input and len(paths) > 1:
        paths.remove(listing_input)
        listing = listing or str(listing_input)
    if listing:
        listing = str(Path(listing).resolve())
    volume_files = []
    if volume:
        volume = str(Path(volume).resolve())
        volume_files = find_input_files(volume)
    source = PriceSource(
        lists=lists,
        tickers=tickers,
        listing_path=listing,
        volume_path=volume,
        parse_options=_select_price_options(parse_options, volume_files),
    )
    if not paths:
        return Document(source)

    files = [file.with_parse_options(parse_options) for file in find_input_files(paths)]
    try:
        read_result = read_prices_from_any_files(files, parse_options)
    except NoPricesError as error:
        from stockmap.broker_import.account_identity import mask_long_numbers

        price_document = None
        price_paths = _select_price_paths(paths, parse_options)
        if 0 < len(price_paths) < len(paths):
            price_inputs = [*map(str, price_paths), *other_inputs]
            resolved = resolve_inputs(price_inputs, listing, volume, parse_options)
            if isinstance(resolved, Document):
                price_document = resolved
                paths = [path for path in paths if path not in price_paths]
                files = [file.with_parse_options(parse_options) for file in find_input_files(paths)]
        source = replace(source, title="" if lists else mask_long_numbers(_derive_title(paths)))
        return PortfolioFiles(files, source, parse_options, error, price_document)
    if lists or tickers:
        raise InputError(
            tr(
                "{name} is not a file. Give price files or tickers to download, not both.",
                name=(lists + tickers)[0],
            )
        )
    source = replace(
        source,
        files=tuple(map(str, paths)),
        title=_derive_title(paths),
        parse_options=_select_price_options(parse_options, files + volume_files),
    )
    return Document(source, build_file_universe(source, read_result))


def _select_price_paths(paths: list[Path], parse_options: ParseOptions) -> list[Path]:
    """Return those of several `paths` that contain a price history when each is read alone."""

    def has_prices(path: Path) -> bool:
        files = [file.with_parse_options(parse_options) for file in find_input_files([path])]
        try:
            if len(files) == 1 and _is_statement(files[0]):
                return False
            read_prices_from_any_files(files, parse_options)
        except InputError as error:  # Other errors recur when the price files are read together.
            return not isinstance(error, NoPricesError)
        return True

    return list(filter(has_prices, paths)) if len(paths) > 1 else []


def _select_price_options(parse_options: ParseOptions, files: list[InputFile]) -> ParseOptions:
    """Return the options that reloading the price `files` needs.

    They are stored in the map, so answers about holdings, which may quote an account, are dropped.
    """
    names = tuple(file.name for file in files)  # The key of a sheet starts with its file's name.
    return ParseOptions(
        {key: ticker for key, ticker in parse_options.tickers.items() if key.startswith(names)},
        parse_options.day_first,
        encoding=parse_options.encoding,
        decimal=parse_options.decimal,
    )


def read_prices_from_any_files(
    files: list[InputFile], parse_options: ParseOptions
) -> PriceReadResult:
    """Parse prices from files whose type of content is not yet known.

    Raises:
        NoPricesError: If the files contain something else, such as a broker's transactions.
    """
    for file in files:
        try:
            check_row_limit([file])
        except InputError:
            # Only a price table may have more rows than a list.
            if not _is_price_history(file.read_head(_HEAD_BYTES)):
                raise
    if files[0].parquet_frame is None and _is_transactions_file(files[0]):
        raise NoPricesError(tr("{file} lists trades, not a history of prices.", file=files[0].name))
    if len(files) > 1 and (statements := [*filter(_is_statement, files[:_MAX_INSPECTED_FILES])]):
        # Brokers' files can resemble prices, so another file must hold a price history.
        if not (other_files := [file for file in files if file not in statements]):
            raise NoPricesError(
                tr("{file} lists holdings, not a history of prices.", file=files[0].name)
            )
        parse_price_files(other_files, parse_options, allow_snapshots=False)
    return parse_price_files(files, parse_options, allow_snapshots=len(files) > 1)


def _is_statement(file: InputFile) -> bool:
    """Return whether a small file lists trades, or has the headings of a statement of positions."""
    if file.size > _HEAD_BYTES or file.parquet_frame is not None:
        return False
    for grid in file.grids:
        for row in range(min(len(grid), _MAX_HEADER_ROW) if grid.width < 100 else 0):
            roles = HOLDING_HEADINGS.find_role_columns(grid.get_row(row)).keys()
            if "quantity" in roles and not roles.isdisjoint({"current value", "cost", "account"}):
                return True
    return _is_transactions_file(file)


def _is_transactions_file(file: InputFile) -> bool:
    from stockmap.broker_import.table_detection import is_transactions_file

    return not file.is_markup and is_transactions_file(file)


def _is_price_history(file: InputFile) -> bool:
    try:
        layouts = list(map(detect_price_layout, file.grids))
    except NoPricesError:
        return False
    return not (all(map(is_snapshot, layouts)) or _is_transactions_file(file))


def build_file_universe(source: PriceSource, read_result: PriceReadResult) -> Universe:
    """Build the universe for the prices that were read from `source.files`.

    The listing and the volume table are those that `source` names, or else those in the directory
    of its first file.
    """
    first_path = Path(source.files[0])
    directory = first_path if first_path.is_dir() else first_path.parent
    sibling_listing = directory / LISTING_FILE_NAME
    listing_path = source.listing_path or (sibling_listing if sibling_listing.is_file() else None)
    needs_volume = read_result.history.volume is None and not source.volume_path
    volume_path = find_sibling_volume_file(first_path) if needs_volume else None
    if volume_path:
        volume_files = find_input_files(volume_path)
        read_result = with_volume_table(read_result, volume_files, source.parse_options)
    listing = read_listing(listing_path) if listing_path else None
    universe = build_universe(
        read_result.history, listing, title=source.title, notes=read_result.notes
    )
    return apply_listing_and_volume(universe, replace(source, listing_path=None))


def apply_listing_and_volume(universe: Universe, source: PriceSource) -> Universe:
    """Return `universe` with the files at `source.listing_path` and `source.volume_path` applied.

    Raises:
        InputError: If a file is invalid, or the volume table does not overlap the prices.
    """
    if source.listing_path:
        universe = universe.with_listing(read_listing(source.listing_path))
    if source.volume_path:
        parse_options = source.parse_options
        volume = read_volume(
            source.volume_path, tickers=parse_options.tickers, day_first=parse_options.day_first
        )
        history = universe.history.with_volume(volume)
        if history is universe.history:
            raise InputError(
                tr(
                    "{file} shares no stock and date with the prices.",
                    file=Path(source.volume_path).name,
                )
            )
        universe = replace(universe, history=history)
    return universe


def is_path_like(text: str) -> bool:
    """Return whether `text` looks like a path, existing or not. It is then never sent to Yahoo."""
    has_directory = bool(re.search(r"[/\\]", text)) and not _SHARE_CLASS_PATTERN.fullmatch(text)
    return has_directory or bool(_FILE_EXTENSION_PATTERN.search(text)) or is_file_or_directory(text)


def is_file_or_directory(name: str | Path) -> bool:
    """Return whether `name` is an existing regular file or directory.

    `Path.exists` is unsuitable: on Windows it is true for devices, and therefore for tickers such
    as AUX and CON.DE.
    """
    try:
        return bool(name) and (Path(name).is_file() or Path(name).is_dir())
    except OSError:  # The name exceeds the file system's length limit.
        return False


def _split_lists_and_tickers(
    names: list[str], input_count: int
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Split `names` into built-in lists and distinct tickers. `input_count` includes the paths."""
    lists = []
    tickers = []
    for name in names:
        if is_path_like(name):
            raise InputError(tr("There is no file or folder {name}.", name=name))
        # DOW means the index if it is the only input, and the chemicals company otherwise.
        prefers_ticker = input_count > 1 and name.isalpha() and name.isupper() and len(name) < 4
        if get_list_title(name) and not prefers_ticker:
            lists.append(name)
        elif all(map(is_ticker_like, name.replace(",", " ").split() or [""])):
            from stockmap.broker_import.reader import parse_tickers

            tickers += parse_tickers(name).tickers
        else:
            raise InputError(tr("{name!r} is not a file, a built-in list or a ticker.", name=name))
    return tuple(lists), tuple(dict.fromkeys(tickers))


def _derive_title(paths: list[Path]) -> str:
    """Return the file's stem, or its directory's name for several files or a generic stem."""
    uses_directory_name = len(paths) > 1 or paths[0].stem.lower() == "prices"
    title = paths[0].parent.name if uses_directory_name else paths[0].stem
    return title or "Stock map"
