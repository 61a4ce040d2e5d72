"""Incremental computation of a dataset's 2-D embedding, and queries on the result."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from threading import Event

import numpy as np
import pandas as pd

from stockmap import tsne
from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.mapping.clusters import ClusteringResult, find_clusters
from stockmap.mapping.neighbour_search import build_neighbour_graph, find_true_neighbours
from stockmap.mapping.regions import Region, build_region_table, find_regions
from stockmap.model.progress import Progress, run_to_completion
from stockmap.model.settings import LayoutMethod, Settings
from stockmap.stats.arrays import FloatArray, IndexArray
from stockmap.stats.clustering import ClusteringMethod
from stockmap.stats.denoising import denoise_returns
from stockmap.stats.embeddings import (
    LAYOUT_LABELS,
    compute_alternative_embedding,
    compute_procrustes_rotation,
)
from stockmap.stats.neighbours import (
    count_preserved_neighbours,
    find_group_outliers,
)
from stockmap.stats.similarity import ALL_ROWS
from stockmap.utils.errors import InputError
from stockmap.utils.formatting import format_number
from stockmap.utils.translation import tr, tr_plural

# With fewer stocks or days, the factors are too uncertain to improve every kind of list.
MIN_DENOISED_STOCKS = 400
MIN_DENOISED_DAYS = 100

_ROTATION_RATE = 0.1  # Fraction of the remaining angle applied per frame.


@dataclass(frozen=True, eq=False, repr=False)
class StockEmbedding:
    """A two-dimensional embedding in which stocks with similar returns are close together.

    Attributes:
        dataset: The returns and similarities that were embedded.
        coordinates: Shape (n_stocks, 2), in the order of `dataset.tickers`.
    """

    dataset: ReturnsDataset
    coordinates: FloatArray

    @property
    def neighbour_indices(self) -> IndexArray:
        """The result of `find_true_neighbours`, which is computed on first access."""
        neighbour_indices = find_true_neighbours(self.dataset)
        assert neighbour_indices is not None
        return neighbour_indices

    @property
    def settings(self) -> Settings:
        """The settings with which the dataset and the embedding were computed."""
        return self.dataset.settings

    @property
    def positions(self) -> pd.DataFrame:
        """The coordinates, as columns `x` and `y` indexed by ticker.

        The axes have no unit or meaning; only proximity is informative.
        """
        return pd.DataFrame(self.coordinates, self.dataset.tickers.rename("ticker"), ["x", "y"])

    @cached_property
    def neighbours_kept(self) -> pd.Series:
        """The number of preserved nearest neighbours of each stock, indexed by ticker.

        A neighbour is preserved if it is among the ten nearest both by returns and on the map.
        """
        return pd.Series(
            count_preserved_neighbours(self.coordinates, self.neighbour_indices),
            self.dataset.tickers,
        )

    @property
    def fidelity(self) -> float:
        """The fraction of all nearest neighbours that the map preserves (k-NN recall), 0 to 1."""
        return float(self.neighbours_kept.sum() / max((self.neighbour_indices >= 0).sum(), 1))

    def clusters(
        self, count: int | None = None, method: ClusteringMethod = "kmeans"
    ) -> ClusteringResult:
        """Cluster the stocks by their returns, independently of the coordinates.

        Args:
            count: The number of clusters, or None to choose it from the data.
            method: The clustering algorithm.

        Returns:
            The clustering. Its `members` gives the cluster name of each ticker.

        Raises:
            InputError: If `method` is unknown or `count` is out of range.
        """
        return run_to_completion(find_clusters(self.dataset, method, count), ClusteringResult)

    def regions(self) -> pd.DataFrame:
        """Return the labelled regions of the map.

        Returns:
            One row per region, with the columns `name`, `level` (0 is the broadest) and
                `members` (a list of tickers).
        """
        return build_region_table(self.dataset, self.labelled_regions)

    @cached_property
    def labelled_regions(self) -> list[Region]:
        """The regions as `Region` objects, broadest level first. Computed on first access."""
        return find_regions(self.dataset, self.coordinates)

    def strays(self) -> pd.DataFrame:
        """Return the stocks whose nearest neighbours are mostly in another sector.

        Returns:
            A frame indexed by ticker, with the columns `name`, `sector` and `trades_with` (the
                neighbours' sector).
        """
        codes = self.dataset.sector_codes
        listing = self.dataset.listing
        rows, neighbour_sector_codes = find_group_outliers(codes, self.neighbour_indices)
        sectors = listing["sector"].groupby(codes).first()
        return listing.iloc[rows][["name", "sector"]].assign(
            trades_with=sectors[neighbour_sector_codes].to_numpy()
        )

    def table(self, clusters: ClusteringResult | None = None) -> pd.DataFrame:
        """Return the per-stock table that is exported as the map's CSV.

        Args:
            clusters: The clustering to report. Defaults to `self.clusters()`.

        Returns:
            A frame indexed by ticker, with the columns `name`, `sector`, `x`, `y`, `industry`,
                `cluster`, `volatility` and `neighbours_kept`.
        """
        listing = self.dataset.listing
        return (
            listing[["name", "sector"]]
            .join(self.positions)
            .assign(
                industry=listing["industry"],
                cluster=(clusters or self.clusters()).members,
                volatility=self.dataset.returns.volatility.round(4),
                neighbours_kept=self.neighbours_kept,
            )
            .rename_axis("ticker")
        )


def compute_embedding(
    dataset: ReturnsDataset,
    previous_coordinates: pd.DataFrame | None = None,
    cancel_event: Event | None = None,
) -> Iterator[Progress | tsne.Frame | StockEmbedding]:
    """Embed `dataset`, yielding progress, intermediate frames and finally the embedding.

    Args:
        dataset: The stocks to embed. Its settings select the layout method.
        previous_coordinates: Earlier coordinates by ticker. t-SNE warm-starts from them if they
            cover at least half of the stocks; other layouts are rotated to match them.
        cancel_event: If set, distances are skipped and the result must be discarded.
    """
    settings = dataset.settings
    aligned_previous = _align_coordinates(dataset, previous_coordinates)
    is_warm_start = 2 * np.isfinite(aligned_previous[:, 0]).sum() >= max(len(aligned_previous), 4)
    if settings.layout != "tsne":
        yield Progress(tr("Laying out with {method:term}", method=LAYOUT_LABELS[settings.layout]))
        positions = _compute_alternative_coordinates(dataset)
        positions = positions @ compute_procrustes_rotation(positions, aligned_previous)
        yield tsne.Frame(1, 1, positions)
        yield StockEmbedding(dataset, positions.astype(float))
        return

    denoised = None
    if is_denoised(dataset):
        denoised = denoise_returns(dataset.view_similarity, dataset.tickers.tolist())
    initial_coordinates = aligned_previous
    if not is_warm_start:
        is_random_init = settings.init == "random"
        initial_coordinates = (
            tsne.random_start(len(aligned_previous), settings.seed)
            if is_random_init
            else tsne.pca_start((denoised or dataset).vectors)
        )
        yield tsne.Frame(0, 0, initial_coordinates)  # Displayed during the neighbour search.
    if len(aligned_previous) >= tsne.BARNES_HUT_MIN_POINTS:
        yield Progress(tr("Preparing the layout engine (slow only the first time)"))
        tsne.warm_up()
    yield Progress(
        tr_plural("Comparing {count:,} stock", "Comparing {count:,} stocks", len(aligned_previous))
    )
    neighbour_count = tsne.neighbour_count(len(aligned_previous), settings.perplexity)
    compute_distances = denoised.compute_distances if denoised else None
    graph = build_neighbour_graph(
        dataset, initial_coordinates, neighbour_count, cancel_event, compute_distances
    )
    yield Progress(tr("Laying out the map"))
    frames = tsne.unfold(
        graph, initial_coordinates, settings.perplexity, settings.seed, bool(is_warm_start)
    )
    oriented_frames = frames if is_warm_start else _rotate_to_landscape(frames)
    for frame in oriented_frames:
        yield frame
    yield StockEmbedding(dataset, frame.positions.astype(float))


def is_denoised(dataset: ReturnsDataset) -> bool:
    """Return whether the layout of `dataset` uses denoised returns instead of plain distances."""
    settings = dataset.settings
    return (
        settings.denoise
        and (settings.layout, settings.metric) == ("tsne", "cosine")
        and len(dataset.tickers) >= MIN_DENOISED_STOCKS
        and dataset.view_similarity.day_count >= MIN_DENOISED_DAYS
    )


def _rotate_to_landscape(frames: Iterable[tsne.Frame]) -> Iterator[tsne.Frame]:
    """Rotate the frames gradually until the principal axis is horizontal."""
    angle = 0.0
    for frame in frames:
        points = frame.positions[:, 0] + 1j * frame.positions[:, 1].astype(float)
        remaining_angle = np.angle(np.sum((points - points.mean()) ** 2) * np.exp(-2j * angle)) / 2
        angle += _ROTATION_RATE * float(remaining_angle)
        points *= np.exp(-1j * angle)
        yield replace(frame, positions=np.column_stack([points.real, points.imag]))


def compare_layouts(stock_map: StockEmbedding) -> Iterator[tuple[LayoutMethod, float | str]]:
    """Yield each layout method with its k-NN recall, or with the error message if it fails."""
    dataset = stock_map.dataset
    for layout in LAYOUT_LABELS:
        layout_dataset = replace(dataset, settings=replace(dataset.settings, layout=layout))
        try:
            if layout == dataset.settings.layout:
                coordinates = stock_map.coordinates
            elif layout == "tsne":
                steps = compute_embedding(layout_dataset)
                coordinates = run_to_completion(steps, StockEmbedding).coordinates
            else:
                coordinates = _compute_alternative_coordinates(layout_dataset)
            yield layout, StockEmbedding(dataset, coordinates).fidelity
        except InputError as error:
            yield layout, str(error)


def format_layout_comparison(results: dict[LayoutMethod, float | str]) -> pd.DataFrame:
    """Format the results of `compare_layouts` as a display table."""
    recall_texts = [
        result if isinstance(result, str) else format_number(result, ".0%")
        for result in results.values()
    ]
    names = [tr(LAYOUT_LABELS[layout]) for layout in results]
    return pd.DataFrame(
        {tr("Layout"): names, tr("True neighbours kept"): recall_texts}, list(results)
    )


def get_warm_start_coordinates(
    positions: pd.DataFrame | None, previous_settings: Settings, settings: Settings
) -> pd.DataFrame | None:
    """Return `positions`, or None if t-SNE would start from another method's coordinates.

    The other methods use `positions` only for orientation, so they accept any.
    """
    if settings.layout == "tsne" and previous_settings.layout != "tsne":
        return None
    return positions


def _align_coordinates(dataset: ReturnsDataset, positions: pd.DataFrame | None) -> FloatArray:
    if positions is None:
        return np.full((len(dataset.tickers), 2), np.nan)
    return positions.reindex(dataset.tickers).to_numpy(dtype=float)


def _compute_alternative_coordinates(dataset: ReturnsDataset) -> FloatArray:
    settings = dataset.settings
    return compute_alternative_embedding(
        settings.layout,
        dataset.vectors,
        lambda: dataset.compute_distances(ALL_ROWS, ALL_ROWS),
        dataset.sector_codes,
        settings.seed,
    )
