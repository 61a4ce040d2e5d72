"""Labelled clusters of a returns dataset, and the dendrogram of a hierarchical clustering."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.mapping.group_labels import GroupLabel, get_label_index, label_groups
from stockmap.model.progress import Progress
from stockmap.model.symbols import TickerResolver
from stockmap.stats.arrays import FloatArray, IndexArray
from stockmap.stats.clustering import (
    MAX_CLUSTER_COUNT,
    Clusterer,
    ClusteringMethod,
    ClusteringTrial,
    choose_cluster_count,
)
from stockmap.utils.errors import InputError, require_choice
from stockmap.utils.formatting import join_truncated
from stockmap.utils.translation import tr

MAX_DENDROGRAM_LEAVES = 60


@dataclass(frozen=True, eq=False)
class ClusteringResult:
    """A partition of stocks into labelled clusters.

    Attributes:
        tickers: The clustered stocks.
        labels: The cluster index of each stock; cluster 0 is the largest.
        group_labels: The name of each cluster, which `str` translates.
        trials: The score of each cluster count that was evaluated.
        proposed: The cluster count that `trials` favours.
        linkage: SciPy's linkage matrix, or None unless the method is hierarchical.
    """

    tickers: pd.Index
    labels: IndexArray
    group_labels: list[GroupLabel]
    trials: list[ClusteringTrial]
    proposed: int
    linkage: FloatArray | None

    @property
    def names(self) -> list[str]:
        """The English name of each cluster."""
        return [label.source_text for label in self.group_labels]

    @property
    def members(self) -> pd.Series:
        """The cluster name of each stock, indexed by ticker."""
        return pd.Series(np.array(self.names)[self.labels], self.tickers, name="cluster")

    def without(self, tickers: list[str]) -> list[str]:
        """Return the names of the clusters that contain none of `tickers`."""
        resolver = TickerResolver(self.tickers.tolist(), accepts_bare_codes=True)
        matched_tickers = resolver.resolve(tickers).values()
        matched_labels = set(self.labels[self.tickers.isin(matched_tickers)])
        return [name for label, name in enumerate(self.names) if label not in matched_labels]


def find_clusters(
    dataset: ReturnsDataset,
    method: ClusteringMethod = "kmeans",
    count: int | None = None,
    trials: list[ClusteringTrial] | None = None,
) -> Iterator[Progress | ClusteringResult]:
    """Cluster the stocks by their returns, yielding progress and then the result.

    If `count` is None, it is chosen from `trials`, which are computed if not passed.

    Raises:
        InputError: If `method` is unknown or `count` is out of range.
    """
    require_choice("clustering method", method, ClusteringMethod)
    yield Progress(tr("Finding clusters"))
    clusterer = Clusterer(dataset.vectors, method, dataset.settings.seed)
    max_count = min(MAX_CLUSTER_COUNT, clusterer.distinct_point_count)
    if count is not None and count not in range(1, max_count + 1):
        raise InputError(
            tr(
                "This list can be split into 1 to {max_count} clusters, not {count}.",
                max_count=max_count,
                count=count,
            )
        )
    if trials is None:
        trials = []
        for trial in clusterer.iter_trials():
            trials.append(trial)
            yield Progress(tr("Finding clusters"))
    proposed = choose_cluster_count(trials)
    labels = clusterer.compute_labels(count or proposed)
    groups = (np.flatnonzero(labels == label) for label in range(labels.max() + 1))
    yield ClusteringResult(
        dataset.tickers, labels, label_groups(dataset, groups), trials, proposed, clusterer.linkage
    )


@dataclass(frozen=True)
class DendrogramBranch:
    """An edge from a node to its parent. Heights are in [0, 1]; leaves are one unit apart."""

    height: float
    leaf_position: float
    parent_height: float
    parent_leaf_position: float
    cluster: int | None  # None if the node spans several clusters.
    label: str  # The members of a leaf; empty for an internal node.


def build_dendrogram(dataset: ReturnsDataset, clusters: ClusteringResult) -> list[DendrogramBranch]:
    """Lay out the top of the linkage tree, with at most `MAX_DENDROGRAM_LEAVES` leaves."""
    from scipy.cluster.hierarchy import to_tree

    root = to_tree(clusters.linkage)
    stock_count = len(dataset.tickers)
    # Node IDs follow the merge order, so the highest IDs form the top of the tree.
    first_internal_id = max(2 * stock_count - MAX_DENDROGRAM_LEAVES, stock_count)
    branches: list[DendrogramBranch] = []
    leaf_positions = count()
    root_height = root.dist or 1

    def lay_out_subtree(node: Any) -> tuple[float, int | None, str]:
        """Append the branches below `node`, and return its position, cluster and label."""
        if node.id < first_internal_id:
            rows = node.pre_order()
            return (
                next(leaf_positions),
                int(clusters.labels[rows[0]]),
                _format_leaf_label(dataset, rows),
            )
        children = [(child, *lay_out_subtree(child)) for child in (node.left, node.right)]
        _, upper_position, upper_cluster, _ = children[0]
        _, lower_position, lower_cluster, _ = children[1]
        node_position = (upper_position + lower_position) / 2
        for child, position, cluster, label in children:
            branches.append(
                DendrogramBranch(
                    child.dist / root_height,
                    position,
                    node.dist / root_height,
                    node_position,
                    cluster,
                    label,
                )
            )
        return node_position, upper_cluster if upper_cluster == lower_cluster else None, ""

    lay_out_subtree(root)
    return branches


def _format_leaf_label(dataset: ReturnsDataset, rows: list[int]) -> str:
    members = dataset.listing.iloc[rows]
    member_labels = [
        (name or ticker) if ticker[:1].isdigit() else ticker
        for ticker, name in zip(members.index, members["name"], strict=True)
    ]
    description = (
        members["name"].iloc[0]
        if len(rows) == 1
        else str(get_label_index(dataset).find_best_label(np.array(rows)))
    )
    if description and description not in member_labels:
        return f"{join_truncated(member_labels)}  ·  {description}"
    return join_truncated(member_labels)
