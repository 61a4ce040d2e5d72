"""The inputs of a command line, and the steps that turn them into a document and a dataset.

Modules that only holdings, saved maps or downloads need are imported inside functions, so that
mapping a price file starts sooner.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.model.messages.price_codes import PriceCode
from stockmap.model.money import FxRate
from stockmap.model.portfolio import Portfolio
from stockmap.model.progress import JobContext, Progress
from stockmap.model.settings import COLD_START_SETTINGS, parse_date
from stockmap.model.universe import ListingEdits, Universe, merge_listing_edits
from stockmap.services.inputs import (
    LISTING_FILE_NAME,
    PortfolioFiles,
    apply_listing_and_volume,
    is_file_or_directory,
    is_path_like,
    resolve_inputs,
)
from stockmap.services.loading import (
    build_document_dataset,
    ensure_fx_rates,
    load_universe,
    value_current_portfolio,
)
from stockmap.storage.document import Document, PriceSource
from stockmap.storage.file_format import MAP_FILE_EXTENSION
from stockmap.tabular.input_files import (
    SUPPORTED_EXTENSIONS,
    InputFile,
    find_input_files,
    find_sibling_volume_file,
)
from stockmap.tabular.parse_options import ParseOptions
from stockmap.utils.errors import InputError
from stockmap.utils.filesystem import require_replaceable
from stockmap.utils.translation import tr


@dataclass(frozen=True)
class OpenRequest:
    """The inputs and options that specify what to open.

    Attributes:
        inputs: Paths, names of built-in lists, or tickers. Empty means the sample.
        listing_path: The path of a security metadata file.
        volume_path: The path of a volume table.
        holdings: The paths of a broker's files, or tickers.
        settings: The fields of `Settings` that were explicitly given.
        offline: Whether to use only cached data.
        parse_options: Overrides for parsing the files.
        rates: The portfolio's fallback exchange rates, used if market rates are unavailable.
        split_answers: Whether the ambiguous splits of each ticker added shares.
        board_lots: The number of shares in a board lot, by ticker.
    """

    inputs: tuple[str, ...] = ()
    listing_path: str | None = None
    volume_path: str | None = None
    holdings: tuple[str, ...] = ()
    settings: dict[str, Any] = field(default_factory=dict)
    offline: bool = False
    parse_options: ParseOptions = field(default_factory=ParseOptions)
    rates: tuple[FxRate, ...] = ()
    split_answers: dict[str, bool] = field(default_factory=dict)
    board_lots: dict[str, float] = field(default_factory=dict)

    @property
    def is_saved_map(self) -> bool:
        """Whether any input has the extension of a saved map."""
        return any(name.lower().endswith(MAP_FILE_EXTENSION) for name in self.inputs)

    def identify_inputs(self) -> Document | PortfolioFiles:
        """Resolve `inputs` with `resolve_inputs`.

        If `holdings` is given, the options that describe a file's layout apply only to that file.
        """
        parse_options = self.parse_options
        if self.holdings:
            parse_options = ParseOptions(
                tickers=parse_options.tickers, day_first=parse_options.day_first
            )
        return resolve_inputs(self.inputs, self.listing_path, self.volume_path, parse_options)

    def build_document(self, job_context: JobContext) -> Document:
        """Read the input and holdings files, and look up unresolved holdings on Yahoo."""
        resolved = self.identify_inputs()
        if isinstance(resolved, PortfolioFiles):
            resolved = _build_portfolio_document(resolved, job_context)
        document = self.apply_overrides(resolved)
        if not self.holdings:
            return document
        portfolio = self.import_holdings(document, job_context)
        return document.with_portfolio(portfolio, portfolio.import_report.is_update)

    def import_holdings(self, document: Document, job_context: JobContext) -> Portfolio:
        """Import `holdings`, matching them against the universe and portfolios of `document`."""
        return _import_files(
            self.find_holdings_files(),
            self.parse_options,
            document,
            job_context,
            validate_all=document.source.is_downloaded,
        )

    def apply_overrides(self, document: Document) -> Document:
        """Return `document` with the requested settings, listing and volume table applied."""
        overrides = dict(self.settings)
        for name in overrides.keys() & {"start", "end"}:
            overrides[name] = parse_date(overrides[name], end_of_period=name == "end")
        if "years" in overrides:
            overrides.setdefault("start", None)
        settings = replace(document.settings, **overrides)
        if settings != document.settings:
            document = replace(document, settings=settings, coordinates=None)
        if document.universe and (self.is_saved_map or not self.inputs):
            source = PriceSource(
                listing_path=self.listing_path,
                volume_path=self.volume_path,
                parse_options=self.parse_options,
            )
            universe = apply_listing_and_volume(document.universe, source)
            document = replace(document, universe=universe)
        return document

    def find_holdings_files(self) -> list[InputFile]:
        """Return the files that `holdings` names, or an in-memory file if it lists tickers."""
        from stockmap.broker_import.reader import make_text_input

        if any(map(is_path_like, self.holdings)):
            return find_input_files(self.holdings)
        return [make_text_input("\n".join(self.holdings))]

    def load_document(
        self,
        job_context: JobContext,
        outputs: Sequence[Path] = (),
        update: bool = False,
        refresh: bool = False,
        update_if_stale: bool = False,
    ) -> Iterator[Progress | Document]:
        """Build the document and load its prices.

        Args:
            job_context: Supplies the callbacks. Its `offline` is replaced by the request's.
            outputs: The paths that the caller will write, which are validated first.
            update: Whether to download current prices for a saved map of a downloaded list. That
                is also done if the map lacks one of `holdings`.
            refresh: Whether to download even the prices that were already fetched today.
            update_if_stale: Whether a statement that is newer than the prices implies `update`.

        Yields:
            Progress, then the document with its universe.

        Raises:
            InputError: If an input or an output path is invalid.
        """
        job_context = replace(job_context, offline=self.offline)
        input_names = [*self.inputs, self.listing_path, self.volume_path, *self.holdings]
        validate_output_paths(outputs, input_names)
        document = self.build_document(job_context)
        validate_output_paths(outputs, document.source.paths)
        if universe := document.universe:
            held_tickers = document.portfolio.priced_tickers if self.holdings else []
            has_missing_tickers = len(universe.resolve_tickers(held_tickers)) < len(held_tickers)
            if update_if_stale and document.source.is_downloaded and not self.offline:
                from stockmap.portfolio.stale_prices import find_newer_statement_date

                update |= bool(find_newer_statement_date(value_current_portfolio(document)))
            if not (document.source.is_downloaded and (update or has_missing_tickers)):
                yield document
                return
        for step in load_universe(document, job_context, refresh):
            if isinstance(step, Progress):
                yield step
            elif isinstance(step, Universe):
                loaded_document = replace(document, universe=step, coordinates=None)
                yield loaded_document.with_user_data_from(document)

    def open_previous_document(self, path: Path | None) -> Document | None:
        """Open the saved map to warm-start from, or return None if there is none.

        It is the map at `path`. If `path` is None, it is the input, provided that the input is a
        saved map and the request changes only settings that allow a warm start.
        """
        if (
            path is None
            and self.is_saved_map
            and self.settings
            and COLD_START_SETTINGS.isdisjoint(self.settings)
        ):
            path = Path(self.inputs[0])
        if not path:
            return None
        from stockmap.storage.file_format import open_document

        return open_document(path)

    def build_dataset(
        self, document: Document, job_context: JobContext, include_portfolio_rates: bool
    ) -> tuple[Document, ReturnsDataset]:
        """Build the dataset, and apply the rates, split answers and currency to the portfolio.

        If `include_portfolio_rates` is true, the exchange rates that the portfolios need are
        fetched too. Return the updated document and the dataset.
        """
        job_context = replace(job_context, offline=self.offline)
        document, dataset = build_document_dataset(self._apply_board_lots(document), job_context)
        portfolio = document.portfolio
        for rate in self.rates:
            portfolio = portfolio.with_rate(rate.source, rate.target, rate.factor)
        for ticker, adds_shares in self.split_answers.items():
            portfolio = portfolio.with_split_answer(ticker, adds_shares)
        currency = self.settings.get("currency")
        if portfolio.currency and currency:
            portfolio = portfolio.in_currency(currency)
        document = replace(document, portfolios=document.portfolios.with_current(portfolio))
        if include_portfolio_rates:
            document = ensure_fx_rates(document, dataset, job_context)
        return document, dataset

    def _apply_board_lots(self, document: Document) -> Document:
        if not (self.board_lots and document.universe):
            return document
        tickers = document.universe.resolve_tickers([*self.board_lots])
        if unknown_tickers := [ticker for ticker in self.board_lots if ticker not in tickers]:
            raise InputError(
                tr(
                    "Cannot set the board lot of {ticker}: it has no prices.",
                    ticker=unknown_tickers[0],
                )
            )
        changes: ListingEdits = {tickers[t]: {"lot": lot} for t, lot in self.board_lots.items()}
        return replace(document, listing_edits=merge_listing_edits(document.listing_edits, changes))


def _import_files(
    files: list[InputFile],
    parse_options: ParseOptions,
    document: Document,
    job_context: JobContext,
    validate_all: bool,
) -> Portfolio:
    from stockmap.broker_import.online_lookup import import_portfolio
    from stockmap.broker_import.pipeline import build_import_context
    from stockmap.services.row_outcomes import iter_report_messages

    import_context = build_import_context(document)
    portfolio = import_portfolio(files, parse_options, import_context, job_context, validate_all)
    for message in iter_report_messages(portfolio):
        job_context.on_message(message)
    return portfolio


def _build_portfolio_document(portfolio_files: PortfolioFiles, job_context: JobContext) -> Document:
    from stockmap.broker_import.schema import NoHoldingsError

    price_document = portfolio_files.price_document
    try:
        portfolio = _import_files(
            portfolio_files.files,
            portfolio_files.parse_options,
            price_document or Document(portfolio_files.source),
            job_context,
            validate_all=price_document is None,
        )
    except NoHoldingsError:
        raise portfolio_files.unrecognized_file_error from None
    if not portfolio.has_sizes:  # The document omits a ticker list, and with it its warnings.
        for warning in portfolio.import_warnings:
            job_context.on_message(warning)
    if price_document is None:
        return portfolio_files.build_document(portfolio)
    if portfolio.has_sizes:
        return price_document.with_portfolio(portfolio)
    return _restrict_document(price_document, portfolio.tickers, job_context)


def _restrict_document(document: Document, tickers: list[str], job_context: JobContext) -> Document:
    """Return `document` with only `tickers` on the map, and report those that have no prices."""
    universe = document.universe
    assert universe is not None
    resolved_tickers = universe.resolve_tickers(tickers)
    if missing_tickers := [ticker for ticker in tickers if ticker not in resolved_tickers]:
        job_context.on_message(PriceCode.NOT_IN_PRICE_FILES(tickers=missing_tickers))
    removed_tickers = universe.listing.index.difference([*resolved_tickers.values()], sort=False)
    return replace(document, removed_tickers=tuple(removed_tickers))


def validate_output_paths(outputs: Sequence[Path], inputs: Iterable[str | None]) -> None:
    """Check the output paths, so that a command can fail before it starts any long work.

    Args:
        outputs: The paths to be written.
        inputs: The names that are read. Those that are not existing paths are ignored.

    Raises:
        InputError: If an output is repeated, cannot be written, or would overwrite an input.
            Inputs include the listing and volume files beside an input file, and the data files
            in an input directory.
    """
    input_paths = {
        Path(os.path.realpath(name)) for name in inputs if name and is_file_or_directory(name)
    }
    volume_paths = {find_sibling_volume_file(path) for path in input_paths}
    listing_paths = {path.parent / LISTING_FILE_NAME for path in input_paths}
    protected_paths = [path for path in input_paths | volume_paths | listing_paths if path]
    real_paths = [Path(os.path.realpath(path)) for path in outputs]
    for path, real_path in zip(outputs, real_paths, strict=True):
        if real_paths.count(real_path) > 1:
            raise InputError(tr("{path} is named twice. Give each output its own file.", path=path))
        require_replaceable(path)
        if not os.access(real_path.parent, os.F_OK):
            raise InputError(
                tr(
                    "Could not write {path}: there is no folder {directory}.",
                    path=path,
                    directory=path.parent,
                )
            )
        extension = real_path.suffix.lower()
        # A saved map is the only input that can be overwritten without losing data.
        if not os.access(real_path, os.F_OK) or extension == MAP_FILE_EXTENSION:
            continue
        is_in_input_directory = not input_paths.isdisjoint(real_path.parents)
        # `samefile` also detects links, and names that differ only in case.
        if (extension in SUPPORTED_EXTENSIONS and is_in_input_directory) or any(
            os.access(protected_path, os.F_OK) and real_path.samefile(protected_path)
            for protected_path in protected_paths
        ):
            raise InputError(
                tr("{path} is also an input. Choose another name to write to.", path=path)
            )
