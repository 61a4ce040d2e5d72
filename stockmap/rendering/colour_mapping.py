"""Colour mappings that assign each stock to a legend entry."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Literal

import numpy as np
import pandas as pd

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.mapping.clusters import ClusteringResult
from stockmap.mapping.embedding import StockEmbedding
from stockmap.model.industries import format_industry
from stockmap.model.sectors import format_sector
from stockmap.rendering import palette
from stockmap.rendering.palette import Theme
from stockmap.stats.arrays import FloatArray, IndexArray
from stockmap.utils.formatting import localize_number
from stockmap.utils.locales import SOURCE_LANGUAGE, get_locale, use_locale
from stockmap.utils.translation import tr, tr_noop

ColourBy = Literal[
    "sector", "industry", "cluster", "volatility", "fidelity", "similarity", "portfolio"
]
COLOUR_BY_TITLES: dict[ColourBy, str] = {
    "sector": tr_noop("Sector"),
    "industry": tr_noop("Industry"),
    "cluster": tr_noop("Cluster"),
    "volatility": tr_noop("Volatility"),
    "fidelity": tr_noop("Neighbours kept"),
    "similarity": tr_noop("Similarity"),
    "portfolio": tr_noop("My portfolio"),
}
MARKER_SHAPE_COUNT = 5
DIAMOND_SHAPE = 2


@dataclass(frozen=True)
class LegendEntry:
    """A legend entry: its name, colour, stock count and marker shape (0 is a circle)."""

    name: str  # In English, because saved maps identify hidden entries by it.
    colour: str
    count: int
    shape: int = 0
    translation: str = ""

    @property
    def display_name(self) -> str:
        """The name in the language that was active when the entry was built."""
        return self.translation or self.name


@dataclass(frozen=True, eq=False)
class ColourMapping:
    """The legend entries of a map and the entry of each stock."""

    title: str  # For display.
    entries: list[LegendEntry]
    entry_indices: IndexArray  # Each stock's index into `entries`.
    has_map_labels: bool = False  # Entry names are also drawn on the map.
    is_sequential: bool = False  # The entries are steps of one scale.
    colour_by: ColourBy = "sector"  # Differs from the requested one after a fallback.


def build_colour_mapping(
    by: ColourBy,
    dataset: ReturnsDataset,
    theme: Theme,
    embedding: StockEmbedding | None = None,
    clusters: ClusteringResult | None = None,
    selected_row: int | None = None,
    portfolio_similarity: FloatArray | None = None,
) -> ColourMapping:
    """Build the mapping selected by `by`, falling back to sector if its input is missing."""
    if by == "cluster" and clusters:
        build = partial(_build_cluster_mapping, clusters)
    elif by == "volatility":
        build = partial(_build_volatility_mapping, dataset)
    elif by == "fidelity" and embedding:
        build = partial(_build_fidelity_mapping, embedding)
    elif by == "similarity" and selected_row is not None:
        similarity = dataset.view_similarity.compute_block(np.array([selected_row]))[0]
        build = partial(_build_similarity_mapping, dataset.tickers[selected_row], similarity)
    elif by == "portfolio" and portfolio_similarity is not None:
        build = partial(_build_portfolio_mapping, portfolio_similarity)
    else:
        by = "industry" if by == "industry" else "sector"
        build = partial(_build_categorical_mapping, by, dataset.listing[by])
    mapping = replace(build(theme), colour_by=by)
    if get_locale() == SOURCE_LANGUAGE:
        return mapping
    with use_locale(SOURCE_LANGUAGE):
        source_entries = build(theme).entries
    entries = [
        replace(source, translation=translated.name)
        for source, translated in zip(source_entries, mapping.entries, strict=True)
    ]
    return replace(mapping, entries=entries)


def _build_cluster_mapping(clusters: ClusteringResult, theme: Theme) -> ColourMapping:
    names = list(map(str, clusters.group_labels))
    colours = [palette.get_indexed_colour(index, theme) for index in range(len(names))]
    entries = _build_legend_entries(names, colours, clusters.labels)
    title = tr(COLOUR_BY_TITLES["cluster"])
    return ColourMapping(title, entries, clusters.labels, has_map_labels=True)


def _build_volatility_mapping(dataset: ReturnsDataset, theme: Theme) -> ColourMapping:
    edges = [0.15, 0.2, 0.25, 0.3, 0.4, 0.6]
    title = tr("Volatility a year")
    return _build_binned_mapping(title, dataset.returns.volatility, edges, ".0%", theme)


def _build_fidelity_mapping(embedding: StockEmbedding, theme: Theme) -> ColourMapping:
    neighbour_count = embedding.neighbour_indices.shape[1]
    # Poorly embedded stocks matter most, so they get the strongest colours.
    lost_counts = neighbour_count - embedding.neighbours_kept.to_numpy()
    names = [
        tr("{count} of {total}", count=neighbour_count - lost_count, total=neighbour_count)
        for lost_count in range(neighbour_count + 1)
    ]
    return _build_sequential_mapping(tr("True neighbours kept"), lost_counts, names, theme)


def _build_similarity_mapping(ticker: str, similarity: FloatArray, theme: Theme) -> ColourMapping:
    edges = [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7]
    title = tr("Similarity to {ticker}", ticker=ticker)
    return _build_binned_mapping(title, similarity, edges, ".1f", theme)


def _build_categorical_mapping(by: ColourBy, names: pd.Series, theme: Theme) -> ColourMapping:
    title = tr(COLOUR_BY_TITLES[by])
    codes, categories = pd.factorize(names)
    counts = dict(zip(categories.tolist(), np.bincount(codes).tolist(), strict=True))
    sorted_names = sorted(counts, key=lambda name: (name == "", -counts[name], name))
    entry_indices = pd.Index(sorted_names).get_indexer(categories)[codes]
    if sorted_names == [""]:
        name = tr("No sector known") if by == "sector" else tr("No industry known")
        return ColourMapping(title, [LegendEntry(name, theme.accent, len(names))], entry_indices)
    colours = [palette.get_sector_colour(name, theme) for name in sorted_names]
    format_name = format_sector if by == "sector" else format_industry
    legend_entries = [
        entry if entry.name else replace(entry, name=tr("Unknown"), shape=DIAMOND_SHAPE)
        for entry in _build_legend_entries(
            list(map(format_name, sorted_names)), colours, entry_indices
        )
    ]
    return ColourMapping(title, legend_entries, entry_indices)


def _build_legend_entries(
    names: list[str], colours: list[str], entry_indices: IndexArray
) -> list[LegendEntry]:
    shapes = palette.assign_marker_shapes(colours, MARKER_SHAPE_COUNT)
    return list(
        map(LegendEntry, names, colours, np.bincount(entry_indices).tolist(), shapes, strict=False)
    )


def _build_binned_mapping(
    title: str,
    values: FloatArray,
    edges: list[float],
    format_spec: str,
    theme: Theme,
    descending: bool = False,
) -> ColourMapping:
    edge_labels = [localize_number(format(edge, format_spec)) for edge in edges]
    names = [
        tr("under {upper}", upper=edge_labels[0]),
        *(
            tr("{lower} to {upper}", lower=lower, upper=upper)
            for lower, upper in pairwise(edge_labels)
        ),
        tr("over {lower}", lower=edge_labels[-1]),
    ]
    bins = np.digitize(values, edges)
    if descending:
        names = names[::-1]
        bins = len(edges) - bins
    return _build_sequential_mapping(title, np.where(np.isnan(values), -1, bins), names, theme)


def _build_portfolio_mapping(similarity: FloatArray, theme: Theme) -> ColourMapping:
    """Bin by quantile, with the strongest colour for the lowest similarity."""
    quantiles = np.nanquantile(similarity, [0.05, 0.2, 0.4, 0.6, 0.8])
    # Adding 0.0 turns -0.0 into 0.0, which is formatted without a sign.
    edges = np.unique(quantiles.round(2) + 0.0).tolist()
    return _build_binned_mapping(
        tr("Similarity to my portfolio"), similarity, edges, ".2f", theme, descending=True
    )


def _build_sequential_mapping(
    title: str, bins: IndexArray, names: list[str], theme: Theme
) -> ColourMapping:
    """Order the entries by descending bin index; -1 means unknown."""
    styles = [
        *zip(names, palette.build_sequential_colours(len(names), theme), strict=True),
        (tr("Unknown"), theme.unknown),
    ]
    negated_bins, entry_indices, counts = np.unique(-bins, return_inverse=True, return_counts=True)
    legend_entries = [
        LegendEntry(
            styles[bin_index][0],
            styles[bin_index][1],
            count,
            shape=DIAMOND_SHAPE if bin_index < 0 else 0,
        )
        for bin_index, count in zip((-negated_bins).tolist(), counts.tolist(), strict=True)
    ]
    return ColourMapping(title, legend_entries, entry_indices, is_sequential=True)
