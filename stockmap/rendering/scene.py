"""The drawable state of a map: scene, portfolio overlay and camera."""

import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.mapping.embedding import StockEmbedding
from stockmap.mapping.label_regions import compute_separation_offsets
from stockmap.mapping.regions import Region
from stockmap.mapping.size_rank import SizeRanking, get_size_ranking
from stockmap.model.default_names import format_stored_name
from stockmap.portfolio.map_weights import SizeBy, get_holding_weights_by_row
from stockmap.portfolio.valuation import Valuation
from stockmap.rendering.colour_mapping import ColourMapping
from stockmap.stats.arrays import BoolArray, FloatArray, IndexArray
from stockmap.utils.formatting import strip_name_suffixes
from stockmap.utils.serialization import Stored
from stockmap.utils.translation import tr

if TYPE_CHECKING:
    from stockmap.rebalancing.orders import Order

LabelMode = Literal["auto", "tickers", "names", "none"]
MAX_LABEL_LENGTH = 24
_NO_BREAK_SPACES = "\u00a0\u202f"  # German numbers have one before their unit.


@dataclass(frozen=True)
class PortfolioOverlay:
    """Holdings, suggestions and orders to mark on the map, identified by dataset row."""

    weights: dict[int, float] = field(default_factory=dict)  # The portfolio's holdings.
    size_by: SizeBy = "weight"
    comparison_weights: dict[int, float] = field(default_factory=dict)  # A second portfolio's.
    comparison_name: str = ""
    suggested_rows: Sequence[int] = ()
    buy_rows: Sequence[int] = ()
    sell_rows: Sequence[int] = ()

    def with_recommendations(
        self, dataset: ReturnsDataset, suggested: Iterable[str] = (), orders: Sequence[Order] = ()
    ) -> PortfolioOverlay:
        """Return a copy that marks the `suggested` tickers and the `orders` that are on the map."""
        return replace(
            self,
            suggested_rows=dataset.get_present_rows(list(suggested)),
            buy_rows=dataset.get_present_rows(
                [order.ticker for order in orders if order.amount > 0]
            ),
            sell_rows=dataset.get_present_rows(
                [order.ticker for order in orders if order.amount < 0]
            ),
        )


def build_overlay(
    dataset: ReturnsDataset,
    valuation: Valuation,
    size_by: SizeBy = "weight",
    comparison: Valuation | None = None,
) -> PortfolioOverlay:
    """Build the overlay of a portfolio and, optionally, of a `comparison` portfolio."""
    comparison_weights: dict[int, float] = {}
    comparison_name = ""
    if comparison:
        comparison_weights = get_holding_weights_by_row(dataset, comparison, size_by)
        comparison_name = tr("Other: {name}", name=format_stored_name(comparison.portfolio.name))
    return PortfolioOverlay(
        get_holding_weights_by_row(dataset, valuation, size_by),
        size_by,
        comparison_weights,
        comparison_name,
    )


@dataclass(frozen=True)
class Camera:
    """Zoom and pan. The default fits the whole map into a view of any size."""

    zoom: Annotated[float, Stored("zoom")] = 1
    # The centre of the view in scene coordinates, in which the map spans -1 to 1.
    x: Annotated[float, Stored("x")] = 0
    y: Annotated[float, Stored("y")] = 0


@dataclass(frozen=True, eq=False)
class Scene:
    """Everything that determines one frame of the map, apart from the camera and theme."""

    points: FloatArray  # Shape (n_stocks, 2), from `normalize_coordinates`.
    labels: list[str]
    priority_order: IndexArray  # Largest stocks first.
    colour_mapping: ColourMapping
    visible_mask: BoolArray
    label_all: bool = True  # If False, only emphasized stocks, such as holdings, are labelled.
    selected_row: int | None = None
    hovered_row: int | None = None
    search_match_rows: list[int] = field(default_factory=list)
    held_rows: list[int] = field(default_factory=list)
    # The nearest neighbours of the selected stock.
    neighbour_rows: list[int] = field(default_factory=list)
    trail: FloatArray | None = None  # Earlier positions of the selected stock.
    overlay: PortfolioOverlay = field(default_factory=PortfolioOverlay)
    size_ranking: SizeRanking | None = None
    marker_size_basis: str = ""  # `size_ranking.basis` if marker sizes show it, else "".
    regions: Sequence[Region] = ()
    selected_region: Region | None = None
    region_opacity: float = 1  # 0 while the embedding is changing and regions are invalid.
    provisional_mask: BoolArray | None = None  # Stocks whose prices are provisional.

    @property
    def highlighted_rows(self) -> list[int]:
        """The rows that are highlighted regardless of hover and selection."""
        overlay = self.overlay
        recommended_rows = *overlay.buy_rows, *overlay.sell_rows, *overlay.suggested_rows
        return list(
            dict.fromkeys(
                [
                    *self.search_match_rows,
                    *recommended_rows,
                    *self.held_rows,
                    *overlay.comparison_weights,
                ]
            )
        )


def build_static_scene(
    stock_map: StockEmbedding,
    colour_mapping: ColourMapping,
    labels: LabelMode,
    overlay: PortfolioOverlay | None = None,
    regions: Sequence[Region] | None = None,
    scale_markers: bool = True,
    holding_names: Mapping[str, str] | None = None,
) -> Scene:
    """Build a scene with nothing selected or hidden. `regions` default to the embedding's."""
    dataset = stock_map.dataset
    points = normalize_coordinates(stock_map.coordinates)
    return Scene(
        points + compute_overlap_offsets(points),
        build_labels(dataset, labels, holding_names),
        get_size_ranking(dataset).order,
        colour_mapping,
        np.ones(len(dataset.tickers), bool),
        label_all=labels != "none",
        held_rows=list(overlay.weights) if overlay else [],
        overlay=overlay or PortfolioOverlay(),
        size_ranking=get_size_ranking(dataset),
        marker_size_basis=get_size_ranking(dataset).basis if scale_markers else "",
        regions=stock_map.labelled_regions if regions is None else regions,
    )


def compute_overlap_offsets(points: FloatArray) -> FloatArray:
    """Return small display-only offsets that separate coincident markers."""
    return compute_separation_offsets(points, min(0.42 / len(points) ** 0.5, 0.04))


def normalize_coordinates(positions: FloatArray) -> FloatArray:
    """Centre `positions` and scale them so that the longer side spans -1 to 1."""
    axes = np.ascontiguousarray(positions.T)  # NumPy is slow along an axis of length 2.
    low, high = axes.min(axis=1, keepdims=True), axes.max(axis=1, keepdims=True)
    points: FloatArray = ((axes - (low + high) / 2) / max((high - low).max() / 2, 1e-30)).T
    return points


def is_inside_polygon(points: FloatArray, outline: FloatArray) -> BoolArray:
    """Return a mask of the `points` inside the polygon `outline`, by the even-odd rule."""
    x, y = points.T
    is_inside = np.zeros(len(points), bool)
    for (x0, y0), (x1, y1) in zip(outline, np.roll(outline, 1, axis=0), strict=True):
        if y0 != y1:
            is_inside ^= ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * (x1 - x0) / (y1 - y0))
    return is_inside


def build_labels(
    dataset: ReturnsDataset, labels: LabelMode, holding_names: Mapping[str, str] | None = None
) -> list[str]:
    """Return tickers or short names. "auto" uses the name if the ticker is a numeric code.

    `holding_names` take precedence over the listing's names.
    """
    texts = dataset.tickers.tolist()
    names = dataset.listing["name"]
    if holding_names:
        names = names.mask(names.index.isin(holding_names), names.index.map(holding_names.get))
    uses_name = np.full(len(texts), labels == "names")
    if labels != "tickers":
        uses_name |= np.asarray(dataset.tickers.str.match(r"\d{3}"), bool)
    short_names = strip_name_suffixes(names[uses_name]).tolist()
    for row, name in zip(np.flatnonzero(uses_name).tolist(), short_names, strict=True):
        texts[row] = name or texts[row]
    joined_text = "".join(texts)
    is_plain = joined_text.isascii() and joined_text.isprintable()
    if is_plain and max(map(len, texts)) <= MAX_LABEL_LENGTH:
        return texts
    return [to_single_line(text, MAX_LABEL_LENGTH) for text in texts]


def to_single_line(text: str, max_length: int = 200) -> str:
    """Truncate `text` to `max_length` columns, as `count_columns` counts them, and clean it."""
    text = replace_control_codes(text)
    if text.isascii():  # Each character is one column.
        return text if len(text) <= max_length else text[: max_length - 1].rstrip() + "…"
    if 2 * len(text) <= max_length or count_columns(text) <= max_length:
        return text
    end_columns = list(accumulate(map(_count_character_columns, text)))
    return text[: bisect_right(end_columns, max_length - 1)].rstrip() + "…"


def replace_control_codes(text: str) -> str:
    """Replace line breaks and control codes, which are invalid in SVG, by spaces."""
    if text.isprintable():
        return text
    return "".join(
        character if character.isprintable() or character in _NO_BREAK_SPACES else " "
        for character in text
    )


def count_columns(text: str) -> int:
    """Return the width of `text` in Latin letters. A Korean or Japanese character counts as 2."""
    return sum(map(_count_character_columns, text))


def _count_character_columns(character: str) -> int:
    if unicodedata.combining(character):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1
