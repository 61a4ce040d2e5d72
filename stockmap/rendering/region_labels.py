"""Placement of region and cluster labels on the map."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QFont

from stockmap.rendering.captions import Caption
from stockmap.rendering.colour_mapping import ColourMapping
from stockmap.rendering.label_placement import LabelBox, LabelPlacer
from stockmap.rendering.name_placement import GridIndex, Obstacles, is_covered, place_name
from stockmap.rendering.palette import Theme
from stockmap.rendering.projection import Projection
from stockmap.rendering.region_shading import select_shaded_regions
from stockmap.rendering.scene import Scene, count_columns, to_single_line
from stockmap.rendering.text import TextRenderer, create_font
from stockmap.stats.arrays import IndexArray
from stockmap.utils.threads import limit_blas_threads

_MIN_ZOOM_BY_LEVEL = (1, 1.6, 3)  # Zoom at which each level's labels appear.
_MAX_INITIAL_LABEL_COUNT = 28  # Levels that fit within this total are labelled at any zoom.
_MAX_LINE_LENGTH = 14  # In columns; a longer name is split.
_MAX_NAME_LENGTH = 56
# A space, or the position after a Korean or Japanese separator or a hyphen between long words.
_NAME_BREAK_PATTERN = re.compile(r" |(?<=[・·、])(?=\w)|(?<=\w{5}-)(?=\w{5})")
_CLUSTER_FONT_SIZE_PX = 14
# A search takes 0.5 ms, and up to four times as long while workers compete for the GIL.
_MAX_SEARCHES_PER_FRAME = 4


class NameSpec(NamedTuple):
    """A name to draw on the map, with the dataset rows that it describes and its style."""

    name: str
    text: str  # `name` in the active language.
    rows: IndexArray
    colour: str
    font_size: int


def list_region_names(scene: Scene, projection: Projection, colours: list[str]) -> list[NameSpec]:
    """Return the regions whose level is visible at the current zoom. `colours` has one each."""
    view_scale = min(projection.view_scale, 1)
    levels = [region.level for region in scene.regions]
    shaded_regions = select_shaded_regions(scene, projection)
    specs = []
    for region, colour in zip(scene.regions, colours, strict=True):
        if region in shaded_regions:
            fraction = len(region.rows) / len(scene.points)
            font_size = max(round(min(11 + 28 * fraction**0.5, 20) * view_scale**0.5), 12)
            if projection.zoom >= _MIN_ZOOM_BY_LEVEL[1]:
                font_size += 2
        elif region.level and (
            bisect_right(levels, region.level) <= _MAX_INITIAL_LABEL_COUNT * view_scale**2
            or projection.zoom * projection.view_scale >= _MIN_ZOOM_BY_LEVEL[region.level]
        ):
            font_size = 13
        else:
            continue
        specs.append(NameSpec(region.name, region.display_name, region.rows, colour, font_size))
    return specs


def list_cluster_names(colour_mapping: ColourMapping) -> list[NameSpec]:
    """Return a name for each entry of `colour_mapping`."""
    return [
        NameSpec(
            entry.name,
            entry.display_name,
            np.flatnonzero(colour_mapping.entry_indices == entry_index),
            entry.colour,
            _CLUSTER_FONT_SIZE_PX,
        )
        for entry_index, entry in enumerate(colour_mapping.entries)
    ]


class _Placement(NamedTuple):
    """The position of a name, which is independent of its colour."""

    name: str
    box: LabelBox  # Its `row` is the marker that the name follows between layouts.
    grid_index: GridIndex
    has_halo: bool


class RegionLabeller:
    """Places region and cluster names, keeping their positions stable between frames.

    On screen, the search is spread over several frames: paint again until `is_complete`.
    """

    def __init__(self, on_screen: bool) -> None:
        self._on_screen = on_screen
        self._get_text_renderer = cache(
            lambda size: TextRenderer(create_font(size, QFont.Weight.Bold), on_screen)
        )
        self._placements: dict[int, _Placement] = {}  # Keyed by the index of the name's spec.
        self._cache_key: object = None
        self._avoided_rings: set[bytes] = set()  # The rings of the last search.
        self._resume_index: int | None = None  # Of the first spec whose search was deferred.

    @property
    def is_complete(self) -> bool:
        """Whether the last layout deferred no search."""
        return self._resume_index is None

    @property
    def rects_by_name(self) -> dict[str, QRectF]:
        """The name rectangles of the last layout."""
        return {
            name: QRectF(box.x, box.y, box.width, box.height)
            for name, box, *_ in self._placements.values()
        }

    def place_names(
        self,
        specs: Sequence[NameSpec],
        scene: Scene,
        projection: Projection,
        placer: LabelPlacer,
        obstacles: Obstacles,
        theme: Theme,
        reserved_rects: Sequence[QRectF],
        keeps_positions: bool,
    ) -> list[Caption]:
        """Return the lines of the names that fit, placed in the order of `specs`.

        With `keeps_positions`, a name moves relative to its region only if its box is not free.
        `reserved_rects` are those that `placer` has reserved.
        """
        # The search is slow, and hovering or a change of colours must not repeat it.
        arrays = projection.pixels, scene.visible_mask, obstacles.landmarks
        cache_key = (
            [array.tobytes() for array in arrays],
            [(spec.name, spec.text, spec.rows.tobytes(), spec.font_size) for spec in specs],
            (projection.size, reserved_rects, keeps_positions),
        )
        ring_keys = [ring.tobytes() for ring in obstacles.rings]
        new_rings = obstacles.rings[[key not in self._avoided_rings for key in ring_keys]]
        boxes = [placement.box for placement in self._placements.values()]
        # An additional ring, such as the selection's, changes the result only if it covers a name.
        is_cache_valid = (
            cache_key == self._cache_key
            and self._avoided_rings.issubset(ring_keys)
            and not is_covered(new_rings, boxes).any()
        )
        if is_cache_valid and self.is_complete:
            for box in boxes:
                placer.try_occupy_name(box)
        else:
            start_index = (self._resume_index or 0) if is_cache_valid else 0
            with limit_blas_threads():  # BLAS would wait for cores that the workers are using.
                self._placements, self._resume_index = self._find_placements(
                    specs, scene, projection, placer, obstacles, keeps_positions, start_index
                )
            self._cache_key = cache_key
            self._avoided_rings = set(ring_keys)
        return [
            caption
            for spec_index, placement in self._placements.items()
            for caption in self._build_captions(specs[spec_index], placement, theme)
        ]

    def _find_placements(
        self,
        specs: Sequence[NameSpec],
        scene: Scene,
        projection: Projection,
        placer: LabelPlacer,
        obstacles: Obstacles,
        keeps_positions: bool,
        start_index: int,
    ) -> tuple[dict[int, _Placement], int | None]:
        """Search from `specs[start_index]` on, and return the placements and the resume index.

        A name that is not searched for keeps its previous position, or is omitted if it has none.
        """
        x, y = projection.pixels.T
        view_width, view_height = projection.size
        is_visible = scene.visible_mask & (x > 0) & (x < view_width) & (y > 0) & (y < view_height)
        previous_index_by_name = {name: index for name, _, index, _ in self._placements.values()}
        placements = {}
        remaining_search_count = _MAX_SEARCHES_PER_FRAME if self._on_screen else len(specs)
        resume_index = None
        for spec_index, (name, text, member_rows, _, font_size) in enumerate(specs):
            visible_rows = member_rows[is_visible[member_rows]]
            if len(visible_rows) < max(len(member_rows) / 5, 1):
                continue
            previous_index = previous_index_by_name.get(name)
            needs_search = spec_index >= start_index and not (keeps_positions and previous_index)
            is_searched = needs_search and remaining_search_count > 0
            remaining_search_count -= is_searched
            if needs_search and not is_searched and resume_index is None:
                resume_index = spec_index
            if not (is_searched or previous_index):
                continue
            renderer = self._get_text_renderer(font_size)
            lines = split_name(text)
            size = int(max(map(renderer.measure_width, lines))), len(lines) * (renderer.height + 1)
            members = projection.pixels.take(visible_rows, axis=0)
            kept_index = None if is_searched else previous_index
            result = place_name(placer, obstacles, members, size, kept_index)
            if not result:
                continue
            box, grid_index = result
            # Between layouts, the name follows the nearest marker of its region.
            box_centre = box.x + box.width / 2, box.y + box.height / 2
            anchor_row = int(visible_rows[np.square(members - box_centre).sum(axis=1).argmin()])
            # A vector halo is a rectangle, which would cut into the shading for no benefit.
            has_halo = self._on_screen or bool(
                is_covered(np.column_stack([x, y, projection.radii])[is_visible], [box]).any()
            )
            box = box._replace(row=anchor_row)
            placements[spec_index] = _Placement(name, box, grid_index, has_halo)
        return placements, resume_index

    def _build_captions(self, spec: NameSpec, placement: _Placement, theme: Theme) -> list[Caption]:
        """Return a caption for each line of the name."""
        _, box, _, has_halo = placement
        renderer = self._get_text_renderer(spec.font_size)
        lines = split_name(spec.text)
        line_height = renderer.height + 1
        top = box.y + (box.height - len(lines) * line_height) // 2
        return [
            Caption(
                box._replace(y=top + index * line_height, height=line_height),
                line,
                renderer,
                _blend_with_text_colour(spec.colour, theme),
                has_halo,
            )
            for index, line in enumerate(lines)
        ]


@lru_cache(1_000)
def split_name(name: str) -> tuple[str, ...]:
    """Split a long `name` between words into two lines of similar width."""
    name = to_single_line(name, _MAX_NAME_LENGTH)
    splits = [
        (name[: match.start()], name[match.end() :]) for match in _NAME_BREAK_PATTERN.finditer(name)
    ]
    if count_columns(name) <= _MAX_LINE_LENGTH or not splits:
        return (name,)
    return min(splits, key=lambda lines: max(map(count_columns, lines)))


@lru_cache(500)
def _blend_with_text_colour(colour: str, theme: Theme) -> str:
    """Average `colour` with the text colour, so that light colours are legible."""
    # The shift and mask halve all three 8-bit channels at once.
    halves = (QColor(component).rgb() >> 1 & 0x7F7F7F for component in (colour, theme.text))
    return f"#{sum(halves):06x}"
