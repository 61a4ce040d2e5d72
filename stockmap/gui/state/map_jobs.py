"""The jobs that compute a document's map. They run on worker threads."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import pandas as pd

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.gui.state.job_runner import GuiIdleEvent
from stockmap.mapping.embedding import StockEmbedding
from stockmap.mapping.neighbour_search import find_true_neighbours, get_true_neighbours
from stockmap.mapping.size_rank import get_size_ranking
from stockmap.model.progress import JobContext, Progress, run_to_completion
from stockmap.model.security_type import get_security_types
from stockmap.services.loading import build_document_dataset, embed_document, warm_valuation_caches
from stockmap.storage.document import Document
from stockmap.tsne import Frame
from stockmap.utils.translation import tr


@dataclass(frozen=True, eq=False)
class DatasetResult:
    """The map job's first result, which is delivered once there is also a frame to draw."""

    document: Document
    dataset: ReturnsDataset


@dataclass(frozen=True, eq=False)
class EmbeddingResult:
    """The map job's last result: the embedding with and without provisional stocks."""

    displayed: StockEmbedding
    without_provisional: StockEmbedding


def iter_embedding_results(
    document: Document, previous_coordinates: pd.DataFrame | None, job_context: JobContext
) -> Iterator[object]:
    """Compute the dataset and the embedding of `document`.

    Yields:
        One `DatasetResult`, the layout's frames and one `EmbeddingResult`, in that order and
        interleaved with `Progress` reports.
    """
    yield Progress(tr("Calculating returns"))
    document, dataset = build_document_dataset(document, job_context)
    _warm_dataset_caches(dataset)
    for portfolio in document.portfolios.items:
        warm_valuation_caches(document, portfolio)
    is_first_frame = True
    for item in embed_document(document, dataset, previous_coordinates, job_context.cancel_event):
        if is_first_frame and isinstance(item, Frame):
            # The old map and its panels stay until there is a frame to draw in their place.
            is_first_frame = False
            yield DatasetResult(document, dataset)
            yield item
            yield GuiIdleEvent()
        elif isinstance(item, StockEmbedding):
            yield _build_embedding_result(document, item, job_context)
        else:
            yield item


def iter_neighbour_counts(
    embedding: StockEmbedding, job_context: JobContext
) -> Iterator[pd.Series]:
    """Yield `embedding.neighbours_kept`, unless the job is cancelled."""
    if find_true_neighbours(embedding.dataset, job_context.cancel_event) is not None:
        yield embedding.neighbours_kept


def _warm_dataset_caches(dataset: ReturnsDataset) -> None:
    """Evaluate the lazily computed values that would otherwise stall the GUI thread on use."""
    _ = (
        dataset.returns.volatility,
        dataset.rank_by_similarity(0),
        dataset.get_present_rows([dataset.tickers[0]]),
        dataset.is_provisional,
        dataset.tickers.get_loc(dataset.tickers[0]),
        dataset.universe.currencies,
        get_security_types(dataset.unfiltered.universe),
        get_size_ranking(dataset),
    )


def _build_embedding_result(
    document: Document, embedding: StockEmbedding, job_context: JobContext
) -> EmbeddingResult:
    """Pair `embedding` with one that omits the provisional stocks and keeps the coordinates."""
    if get_true_neighbours(embedding.dataset) is not None:
        _ = embedding.neighbours_kept  # Fill the cached property on this worker thread.
    confirmed_dataset = embedding.dataset.before_provisional_merge
    if not confirmed_dataset:
        return EmbeddingResult(embedding, embedding)
    document = replace(document, coordinates=embedding.positions)
    items = embed_document(document, confirmed_dataset, cancel_event=job_context.cancel_event)
    return EmbeddingResult(embedding, run_to_completion(items, StockEmbedding))
