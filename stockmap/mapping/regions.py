"""Labelled map regions. They derive from the coordinates, unlike clusters, which use returns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.mapping.group_labels import MIN_LABEL_MEMBERS, format_label, get_label_index
from stockmap.mapping.label_regions import find_label_regions
from stockmap.stats.arrays import FloatArray, IndexArray

REGION_LEVEL_COUNT = 3
_MAX_REGIONS_PER_LEVEL = 32  # More cannot be read at a glance.
# Fraction of a region that may overlap earlier regions of its level, which keep those rows.
_MAX_SIBLING_OVERLAP = 0.3
_MAX_PARENT_COVERAGE = 0.75  # Fraction of a broader region that a finer one may cover.
# Score multiplier that keeps labels stable across warm-started embeddings.
_PREVIOUS_LABEL_BOOST = 2
_SIMILARITY_SAMPLE_SIZE = 300  # Enough stocks for a stable pairwise mean.


@dataclass(frozen=True, eq=False)
class Region:
    """A labelled area of the map and the dataset rows in it."""

    name: str  # In English, or in the words of the user's listing.
    level: int  # 0 is the broadest
    rows: IndexArray

    @property
    def display_name(self) -> str:
        """The name in the active language."""
        return format_label(self.name)


def find_regions(
    dataset: ReturnsDataset, points: FloatArray, previous_regions: Sequence[Region] = ()
) -> list[Region]:
    """Select regions greedily, ordered by level and then by descending score.

    Regions of one level are disjoint. Labels in `previous_regions` are favoured at their level.
    """
    label_index = get_label_index(dataset)
    point_count = len(points)
    if not label_index.names:
        return []
    candidates = dict(find_label_regions(points, label_index.member_rows, MIN_LABEL_MEMBERS))
    previous_levels = {region.name: region.level for region in previous_regions}
    regions: list[Region] = []
    for level in range(REGION_LEVEL_COUNT):

        def score_label(label: int, level: int = level) -> float:
            boost = (
                _PREVIOUS_LABEL_BOOST
                if previous_levels.get(label_index.names[label]) == level
                else 1
            )
            return float(len(candidates[label]) ** 0.5 * label_index.weights[label] * boost)

        broader_regions = list(regions)
        is_assigned = np.zeros(point_count, bool)
        region_count = 0
        max_count = _MAX_REGIONS_PER_LEVEL if level < REGION_LEVEL_COUNT - 1 else point_count
        for label in sorted(candidates, key=score_label, reverse=True):
            rows = candidates[label]
            if (
                region_count == max_count
                or is_assigned[rows].mean() > _MAX_SIBLING_OVERLAP
                or _is_redundant_region(rows, broader_regions, point_count)
            ):
                continue
            unassigned_rows = rows[~is_assigned[rows]]
            if len(unassigned_rows) >= MIN_LABEL_MEMBERS and label_index.is_majority_label(
                label, unassigned_rows
            ):
                regions.append(Region(label_index.names[label], level, unassigned_rows))
                is_assigned[unassigned_rows] = True
                region_count += 1
                del candidates[label]
    return regions


def _is_redundant_region(rows: IndexArray, broader_regions: list[Region], point_count: int) -> bool:
    """Return whether `rows` cover so much of a broader region that they duplicate it."""
    is_member = np.zeros(point_count, bool)
    is_member[rows] = True
    return any(
        np.count_nonzero(is_member[region.rows]) > _MAX_PARENT_COVERAGE * len(region.rows)
        for region in broader_regions
    )


def map_regions_to_tickers(
    regions: Sequence[Region], before: pd.Index, after: pd.Index
) -> list[Region]:
    """Reindex `regions` from the tickers `before` to `after`, dropping those left too small."""
    new_rows = after.get_indexer(before)
    reindexed = (
        Region(region.name, region.level, new_rows[region.rows][new_rows[region.rows] >= 0])
        for region in regions
    )
    return [region for region in reindexed if len(region.rows) >= MIN_LABEL_MEMBERS]


def estimate_region_similarity(dataset: ReturnsDataset, rows: IndexArray) -> float:
    """Estimate the mean pairwise return similarity of `rows` from a fixed-seed sample."""
    rows = np.random.default_rng(0).permutation(rows)[:_SIMILARITY_SAMPLE_SIZE]
    pair_similarities = dataset.view_similarity.compute_block(rows, rows)[
        np.triu_indices(len(rows), 1)
    ]
    return float(pd.Series(pair_similarities).mean())


def build_region_table(dataset: ReturnsDataset, regions: Sequence[Region]) -> pd.DataFrame:
    """Return one row per region, with the columns name, level and members."""
    return pd.DataFrame(
        [(region.name, region.level, dataset.tickers[region.rows].tolist()) for region in regions],
        columns=["name", "level", "members"],
    )
