"""Labels for groups of stocks, shared by regions and clusters."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.mapping.industry_labels import (
    GICS_LABELS,
    INDUSTRY_LABELS,
    find_labels_by_industry,
    find_labels_by_name,
)
from stockmap.mapping.label_regions import MAJORITY_FRACTION
from stockmap.mapping.size_rank import get_size_ranking
from stockmap.model.industries import format_industry
from stockmap.model.sectors import FUNDS_SECTOR, format_sector
from stockmap.model.universe import get_ticker_label
from stockmap.stats.arrays import FloatArray, IndexArray
from stockmap.utils.formatting import join_with_and
from stockmap.utils.locales import SOURCE_LANGUAGE, use_locale
from stockmap.utils.memo import memoize
from stockmap.utils.translation import tr, tr_noop

MIN_LABEL_MEMBERS = 3  # Minimum number of stocks that share a label.
# Weight by label source. Specific labels ("Banks") outrank broad ones ("Financials").
_CURATED_LABEL_WEIGHT = 1
_INDUSTRY_WEIGHT = 0.7
_NAME_SUFFIX_WEIGHT = 0.5
_SECTOR_WEIGHT = 0.3
_SHORT_SECTOR_NAMES = {
    "Information Technology": tr_noop("Technology"),
    "Communication Services": tr_noop("Communications"),
    "Consumer Discretionary": tr_noop("Consumer goods"),
    "Consumer Staples": tr_noop("Staples"),
}
_IGNORED_SECTORS = ("", FUNDS_SECTOR, "Miscellaneous", "Index")
_CJK_SUFFIX_PATTERN = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff가-힣]{2,}$")
_CJK_LEGAL_FORM_PATTERN = re.compile(r"(股份)?有限公司|株式会社|控股|홀딩스|\d?우[A-C]?$")


def format_label(name: str) -> str:
    """Return a region's name for display. Words that came from the user's listing are kept."""
    if name in INDUSTRY_LABELS or name in GICS_LABELS or name in _SHORT_SECTOR_NAMES.values():
        return tr(name)
    translation = format_sector(name)
    return translation if translation != name else format_industry(name)


@dataclass(frozen=True)
class GroupLabel:
    """The name of a group of stocks. `str` formats it in the active language."""

    labels: tuple[str, ...] = ()  # One label, two sectors, or none.
    examples: tuple[str, ...] = ()  # The largest members, if `labels` do not identify the group.

    @property
    def source_text(self) -> str:
        """The English name, which identifies the group in the API, CSV files and saved maps."""
        with use_locale(SOURCE_LANGUAGE):
            return str(self)

    def __str__(self) -> str:
        label = " + ".join(map(format_label, self.labels))
        if not self.examples:
            return label
        stocks = join_with_and(list(self.examples))
        if not label:
            # Translators: The name of a cluster, after its largest stocks.
            return tr("Like {stocks}", stocks=stocks)
        # Translators: The name of a cluster, such as "Banks, like JPM".
        return tr("{industry}, like {stock}", industry=label, stock=stocks)


@dataclass(frozen=True, eq=False)
class LabelIndex:
    """An inverted index from candidate labels to dataset rows, with a weight per label."""

    names: list[str]
    weights: FloatArray
    member_rows: list[IndexArray]  # The rows to which each of `names` applies.

    def is_majority_label(self, label: int, rows: IndexArray) -> bool:
        """Return whether the label at index `label` applies to a majority of `rows`."""
        return bool(
            np.isin(rows, self.member_rows[label], kind="table").sum()
            > MAJORITY_FRACTION * len(rows)
        )

    def find_best_label(self, rows: IndexArray) -> GroupLabel:
        """Return the majority label of `rows` with the highest weighted coverage.

        Falls back to two sectors that together form a majority, and then to an empty label.
        """
        labels = np.repeat(np.arange(len(self.names)), list(map(len, self.member_rows)))
        is_member = np.isin(np.concatenate([rows[:0], *self.member_rows]), rows, kind="table")
        fractions = np.bincount(labels[is_member], minlength=len(self.names)) / len(rows)
        is_majority = fractions > MAJORITY_FRACTION
        if is_majority.any():
            return GroupLabel((self.names[int((fractions * self.weights * is_majority).argmax())],))
        top_sector_labels = np.argsort(
            -fractions * (self.weights == _SECTOR_WEIGHT), kind="stable"
        )[:2]
        has_two_sectors = (
            len(top_sector_labels) == 2
            and (self.weights[top_sector_labels] == _SECTOR_WEIGHT).all()
        )
        if has_two_sectors and fractions[top_sector_labels].sum() > MAJORITY_FRACTION:
            return GroupLabel(tuple(self.names[index] for index in top_sector_labels))
        return GroupLabel()


@memoize
def get_label_index(dataset: ReturnsDataset) -> LabelIndex:
    """Return the memoized index of the labels that enough stocks in `dataset` share."""
    rows_by_label = defaultdict[str, list[int]](list)
    weights: dict[str, float] = {}
    for row, ticker in enumerate(dataset.tickers.tolist()):
        for name, weight in _list_weighted_labels(*dataset.universe.get_description(ticker)):
            rows_by_label[name].append(row)
            weights[name] = max(weight, weights.get(name, 0))
    min_member_count = min(MIN_LABEL_MEMBERS, len(dataset.tickers) // 4)
    names = sorted(name for name in rows_by_label if len(rows_by_label[name]) >= min_member_count)
    member_rows = [np.array(rows_by_label[name]) for name in names]
    return LabelIndex(names, np.array([weights[name] for name in names]), member_rows)


def label_groups(dataset: ReturnsDataset, groups: Iterable[IndexArray]) -> list[GroupLabel]:
    """Return a distinct label per group, using its largest members if none is unique."""
    groups = list(groups)
    label_index = get_label_index(dataset)
    labels = list(map(label_index.find_best_label, groups))
    label_counts = Counter(labels)
    for index, (label, rows) in enumerate(zip(labels, groups, strict=True)):
        if not label.labels or label_counts[label] > 1:
            examples = _get_largest_members(dataset, rows, 1 if label.labels else 2)
            labels[index] = GroupLabel(label.labels, examples)
    return labels


def _get_largest_members(dataset: ReturnsDataset, rows: IndexArray, count: int) -> tuple[str, ...]:
    """Return the display labels of the `count` largest stocks among `rows`."""
    order = get_size_ranking(dataset).order
    tickers = dataset.tickers[order[np.isin(order, rows)][:count]].tolist()
    return tuple(get_ticker_label(dataset.universe, ticker) for ticker in tickers)


@lru_cache(50_000)  # Each timeline window labels the same stocks.
def _list_weighted_labels(
    name: str, sector: str, industry: str, security_type: str
) -> tuple[tuple[str, float], ...]:
    weights: dict[str, float] = {}
    # A fund's listed sector rarely describes its holdings.
    if sector not in _IGNORED_SECTORS and security_type != "fund":
        weights[_SHORT_SECTOR_NAMES.get(sector, sector)] = _SECTOR_WEIGHT
    # Korean, Chinese and Japanese names end with the industry, without a separating space.
    if not name.isascii() and (
        suffix_match := _CJK_SUFFIX_PATTERN.search(_CJK_LEGAL_FORM_PATTERN.sub("", name))
    ):
        weights |= {
            suffix_match[0][-length:]: _NAME_SUFFIX_WEIGHT + length / 100
            for length in (2, 3)
            if len(suffix_match[0]) > length
        }
    for label in (*find_labels_by_industry(industry), *find_labels_by_name(name)):
        weights[label] = _CURATED_LABEL_WEIGHT if label in INDUSTRY_LABELS else _INDUSTRY_WEIGHT
    return tuple(weights.items())
