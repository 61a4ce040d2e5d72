"""The immutable state machine for the displayed document and a pending load.

The GUI's jobs drive the transitions:

    idle    --request_*--------------> pending
    pending --commit_load------------> idle, displaying the new document
    pending --cancel_load, fail_load-> idle, displaying the previous document

User data (portfolios, edits and options) is stored outside the pending load, so a failure or a
cancellation cannot discard it.
"""

from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path
from typing import Any

from stockmap.model.settings import Settings
from stockmap.model.universe import Universe
from stockmap.storage.document import (
    Document,
    PortfolioCollection,
    PriceSource,
    add_example_if_empty,
)
from stockmap.storage.file_format import MapFile
from stockmap.utils.errors import InputError


class LoadKind(Enum):
    """How much of the current document a load replaces."""

    UPDATE = auto()  # the same list, with different settings, edits or prices
    NEW_LIST = auto()  # a different list; user data is retained
    NEW_DOCUMENT = auto()  # a saved map or an autosave, which replaces everything


@dataclass(frozen=True)
class DocumentOrigin:
    """The saved map or autosave from which a document was opened."""

    map_file: MapFile | None = None
    autosave_path: Path | None = None
    has_unsaved_changes: bool = False


@dataclass(frozen=True, eq=False)
class PendingLoad:
    """A requested document whose dataset has not been built yet.

    Attributes:
        kind: How much of the current document it replaces.
        document: The requested document.
        origin: The file that it came from, for `LoadKind.NEW_DOCUMENT`.
        error: The error from the prices downloaded so far, which further prices may resolve.
        is_user_requested: False for an intermediate result of a download, and for edits that
            remain to be applied after a failure or a cancellation.
    """

    kind: LoadKind
    document: Document
    origin: DocumentOrigin = field(default_factory=DocumentOrigin)
    error: InputError | None = None
    is_user_requested: bool = True


@dataclass(frozen=True, eq=False)
class LoadState:
    """The current, displayed and pending documents. Each transition returns a new state.

    Attributes:
        document: The displayed prices with the latest user data.
        displayed_document: The document from which the displayed dataset was built, if any.
        pending_load: The load in progress, if any.
    """

    document: Document = field(default_factory=Document)
    displayed_document: Document | None = None
    pending_load: PendingLoad | None = None

    @property
    def latest_document(self) -> Document:
        """The pending document if there is one, otherwise the current one."""
        return self.pending_load.document if self.pending_load else self.document

    @property
    def load_kind(self) -> LoadKind:
        """The kind of the pending load, or `LoadKind.UPDATE` if there is none."""
        return self.pending_load.kind if self.pending_load else LoadKind.UPDATE

    @property
    def has_unapplied_edits(self) -> bool:
        """Whether listing edits or removed tickers differ from those of the displayed dataset."""
        displayed = self.displayed_document
        return displayed is not None and (
            self.document.listing_edits != displayed.listing_edits
            or self.document.removed_tickers != displayed.removed_tickers
        )

    def request_document(self, document: Document, origin: DocumentOrigin) -> LoadState:
        """Request that `document` replace the current one."""
        return replace(self, pending_load=PendingLoad(LoadKind.NEW_DOCUMENT, document, origin))

    def request_list(self, source: PriceSource, universe: Universe | None) -> LoadState:
        """Request a different list, keeping the settings that are not specific to one list."""
        previous = self.latest_document.settings
        years = Settings.years if previous.end else previous.years
        settings = replace(
            previous, start=None, end=None, years=years, currency=None, layout="tsne", denoise=True
        )
        document = Document(source, universe, settings)
        return replace(self, pending_load=PendingLoad(LoadKind.NEW_LIST, document))

    def request_update(self, **changes: Any) -> LoadState:
        """Request `changes` to the document's source, universe, settings or coordinates."""
        pending_load = self.pending_load or PendingLoad(LoadKind.UPDATE, self.document)
        document = replace(pending_load.document, **changes)
        pending_load = replace(pending_load, document=document, error=None, is_user_requested=True)
        return replace(self, pending_load=pending_load)

    def request_price_update(self, universe: Universe, is_final: bool) -> LoadState:
        """Request a download's latest prices. The coordinates are kept until `is_final`."""
        coordinates = None if is_final else self.latest_document.coordinates
        state = self.request_update(universe=universe, coordinates=coordinates)
        is_user_requested = (
            is_final
            or not self.displayed_document
            or bool(self.pending_load and self.pending_load.is_user_requested)
        )
        return state._update_pending_load(is_user_requested=is_user_requested)

    def apply_edits(self, **changes: Any) -> LoadState:
        """Apply `changes` to the user data of the current document."""
        if "portfolios" in changes:  # Undo may restore the example portfolio of an earlier list.
            changes["portfolios"] = self.document.filter_example_portfolio(changes["portfolios"])
        return replace(self, document=replace(self.document, **changes))

    def build_target_document(self) -> Document:
        """Return the input for the load jobs: the latest document with the current user data."""
        return self._merge_user_data(self.latest_document)

    def commit_load(self, document: Document) -> LoadState:
        """Display `document`, whose dataset is ready, with any user data changed meanwhile."""
        document = self._merge_user_data(document)
        # Tickers may have been added to the source while the dataset was being built.
        return LoadState(replace(document, source=self.latest_document.source), document)

    def with_pending_error(self, error: InputError) -> LoadState:
        """Record `error` on the pending load, if there is one."""
        return self._update_pending_load(error=error)

    def cancel_load(self) -> LoadState:
        """Revert to the displayed document. Unapplied edits remain as a pending update."""
        if self.pending_load and not self.displayed_document:
            # There is nothing to revert to, so keep what a retry needs.
            target = self.build_target_document()
            settings = self.document.settings if target.universe else target.settings
            return LoadState(replace(target, universe=None, coordinates=None, settings=settings))
        if not self.has_unapplied_edits:
            return replace(self, pending_load=None)
        document = replace(self.document, coordinates=None)
        pending_load = PendingLoad(LoadKind.UPDATE, document, is_user_requested=False)
        return replace(self, pending_load=pending_load)

    def fail_load(self) -> LoadState:
        """Cancel a load whose dataset could not be built.

        Edits are reverted only if the universe and the settings are unchanged, which leaves the
        edits as the only possible cause.
        """
        requested = self.latest_document
        displayed = self.displayed_document
        if (
            displayed
            and requested.universe is displayed.universe
            and requested.settings == displayed.settings
        ):
            reverted = self.apply_edits(
                listing_edits=displayed.listing_edits, removed_tickers=displayed.removed_tickers
            )
            return reverted.cancel_load()
        return self.cancel_load()

    def _update_pending_load(self, **changes: Any) -> LoadState:
        pending_load = replace(self.pending_load, **changes) if self.pending_load else None
        return replace(self, pending_load=pending_load)

    def _merge_user_data(self, document: Document) -> Document:
        """Return `document` with the user data that this kind of load retains."""
        if self.load_kind is LoadKind.NEW_DOCUMENT:
            # Nothing is autosaved until a map is displayed, so earlier holdings would be lost.
            unsaved_portfolios = (
                PortfolioCollection()
                if self.displayed_document
                else self.document.portfolios.without_example()
            )
            return replace(document, portfolios=document.portfolios.merge_with(unsaved_portfolios))
        document = document.with_user_data_from(self.document)
        if self.load_kind is LoadKind.UPDATE:
            return document
        if document.source.is_sample:
            document = replace(document, portfolios=add_example_if_empty(document.portfolios))
        return replace(
            document,
            removed_tickers=(),
            suggestion_options=replace(document.suggestion_options, sectors=()),
        )
