"""The map painter shared by the screen, PNG, SVG and PDF."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QFont, QPainter

from stockmap.rendering.badges import (
    BADGE_RADIUS_PX,
    compute_badge_offset,
    compute_highlight_circles,
    draw_highlights,
    draw_neighbour_links,
    draw_trail,
)
from stockmap.rendering.captions import Caption, CaptionLayer
from stockmap.rendering.label_placement import LabelBox, LabelPlacer
from stockmap.rendering.markers import SHAPE_SCALES, MarkerAtlas, draw_markers
from stockmap.rendering.name_placement import Obstacles, is_covered
from stockmap.rendering.palette import Theme
from stockmap.rendering.projection import Projection
from stockmap.rendering.region_labels import (
    NameSpec,
    RegionLabeller,
    list_cluster_names,
    list_region_names,
)
from stockmap.rendering.region_shading import RegionShading
from stockmap.rendering.scene import Camera, Scene
from stockmap.rendering.text import SpriteCache, TextRenderer, create_font
from stockmap.stats.arrays import FloatArray, IndexArray

# View area per label at zoom 1: for landmarks (the largest stocks), and for any stock.
_AREA_PER_LANDMARK_PX2 = 19_000
_AREA_PER_LABEL_PX2 = 4_000
_MAX_LABEL_ZOOM = 4  # The number of labels grows up to this zoom.
_LABEL_ALL_MAX_COUNT = 120  # Up to this many stocks, every one is a landmark.
_LABEL_COLOURS = {False: "#3d4554", True: "#c9ced8"}  # Keyed by `Theme.dark`.
_MAX_RESERVED_MARKER_COUNT = 200  # Highlighted markers that labels must not cover.
_COMPACT_FONT_MIN_COUNT = 40  # Number of highlighted stocks from which their font is smaller.
_PROVISIONAL_OPACITY = 0.5
_MAX_LAYOUT_REUSE_FRAMES = 9  # With more consecutive frames, labels visibly overlap.


class MapPainter:
    """Paints scenes and caches work between frames. GUI thread only if `on_screen`."""

    def __init__(self, on_screen: bool) -> None:
        self._draw_markers = MarkerAtlas() if on_screen else draw_markers
        self._sprite_cache = SpriteCache() if on_screen else None
        self._region_shading = RegionShading(on_screen)
        self.region_labeller = RegionLabeller(on_screen)
        self._small_text = TextRenderer(create_font(11), on_screen)
        self._large_text = TextRenderer(create_font(13), on_screen)
        self._bold_text = TextRenderer(create_font(12, QFont.Weight.Bold), on_screen)
        self._compact_bold_text = TextRenderer(create_font(11, QFont.Weight.DemiBold), on_screen)
        self._name_layer: CaptionLayer | None = None
        self._caption_layer: CaptionLayer | None = None
        self._layout_cache_key: object = None
        self.layout_reuse_count = 0  # Frames since the last label layout.
        self.is_layout_final = True  # False if the last frame was painted in motion.

    @property
    def label_boxes(self) -> list[LabelBox]:
        return self._caption_layer.label_boxes if self._caption_layer else []

    def paint(
        self,
        painter: QPainter,
        scene: Scene,
        camera: Camera,
        size: tuple[float, float],
        theme: Theme,
        reserved_rects: Sequence[QRectF] = (),
        is_moving: bool = False,
    ) -> None:
        """Paint the whole view, keeping labels out of `reserved_rects`.

        While `is_moving`, the label layout is reused for a few frames and follows the markers.
        """
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        projection = Projection(scene, camera, size)
        colour_mapping = scene.colour_mapping
        pixels = projection.pixels
        x, y = pixels.T
        in_view = (x > -2) & (x < size[0] + 2) & (y > -2) & (y < size[1] + 2)
        visible_rows = scene.priority_order[(in_view & scene.visible_mask)[scene.priority_order]]
        focused_rows = [row for row in (scene.hovered_row, scene.selected_row) if row is not None]
        emphasized_rows = list(
            dict.fromkeys(focused_rows + scene.highlighted_rows + scene.neighbour_rows)
        )
        marked_rows = [row for row in emphasized_rows if in_view[row]]
        regions = scene.regions if scene.region_opacity else []
        cache_key = (
            scene.labels,
            scene.label_all,
            colour_mapping,
            regions,
            emphasized_rows,
            size,
            theme,
        )
        is_reused = (
            is_moving
            and self.layout_reuse_count < _MAX_LAYOUT_REUSE_FRAMES
            and cache_key == self._layout_cache_key
        )
        self.is_layout_final = not is_moving
        self.layout_reuse_count = self.layout_reuse_count + 1 if is_reused else 0

        self._region_shading.paint(painter, scene, projection, theme, self.layout_reuse_count)
        for layer, opacity in _split_opacity_layers(scene, visible_rows):
            painter.setOpacity(opacity)
            for size_class, radius in enumerate(projection.class_radii):
                rows = layer[projection.size_classes[layer] == size_class][::-1]
                centres = pixels.take(rows, axis=0)
                self._draw_markers(
                    painter,
                    centres,
                    colour_mapping.entry_indices[rows],
                    colour_mapping.entries,
                    radius,
                    theme,
                )
        if scene.trail is not None and scene.selected_row is not None:
            draw_trail(
                painter,
                np.vstack([projection.to_pixels(scene.trail), pixels[scene.selected_row]]),
                theme,
            )
        if not (is_reused and self._caption_layer):
            placer = _create_placer(projection, visible_rows, marked_rows, reserved_rects)
            self._lay_out_names(
                scene, projection, placer, visible_rows, theme, reserved_rects, is_moving
            )
            captions = self._lay_out_captions(
                scene, projection, placer, visible_rows, marked_rows, theme
            )
            self._caption_layer = CaptionLayer(captions, projection)
            self._layout_cache_key = cache_key
        draw_neighbour_links(painter, scene, projection, theme)
        assert self._name_layer
        # Names go under the rings, because they do not move aside for the hovered stock.
        self._name_layer.draw(painter, projection, theme, scene.region_opacity)
        draw_highlights(painter, scene, projection, marked_rows, theme, self._sprite_cache)
        self._caption_layer.draw(painter, projection, theme, opacity=1)

    def _lay_out_names(
        self,
        scene: Scene,
        projection: Projection,
        placer: LabelPlacer,
        visible_rows: IndexArray,
        theme: Theme,
        reserved_rects: Sequence[QRectF],
        is_moving: bool,
    ) -> None:
        """Place the names of the regions or clusters. The hovered stock has no effect on them."""
        specs: list[NameSpec] = []
        if scene.colour_mapping.has_map_labels:
            specs = list_cluster_names(scene.colour_mapping)
        elif scene.region_opacity:
            colours = [
                self._region_shading.get_region_colour(region, scene, theme)
                for region in scene.regions
            ]
            specs = list_region_names(scene, projection, colours)
        ringed_rows = scene.highlighted_rows + scene.neighbour_rows
        if scene.selected_row is not None:
            ringed_rows.append(scene.selected_row)
        landmark_rows = visible_rows[: _count_landmarks(scene, projection)]
        obstacles = Obstacles(
            compute_highlight_circles(scene, projection, ringed_rows),
            # Assume the largest shape, so that a change of colour mapping moves no name.
            _get_marker_circles(projection, landmark_rows, SHAPE_SCALES.max()),
            projection.base_radius,
        )
        names = self.region_labeller.place_names(
            specs, scene, projection, placer, obstacles, theme, reserved_rects, is_moving
        )
        self._name_layer = CaptionLayer(names, projection)

    def _lay_out_captions(
        self,
        scene: Scene,
        projection: Projection,
        placer: LabelPlacer,
        visible_rows: IndexArray,
        marked_rows: list[int],
        theme: Theme,
    ) -> list[Caption]:
        """Place the stocks' labels. A marker that lies under a region's name gets none."""
        for row in marked_rows[:_MAX_RESERVED_MARKER_COUNT]:
            placer.reserve_circle(projection.pixels[row], 0.85 * projection.outer_radii[row])
        for row in (*scene.overlay.buy_rows, *scene.overlay.sell_rows):
            placer.reserve_circle(
                projection.pixels[row] + compute_badge_offset(projection.outer_radii[row]),
                BADGE_RADIUS_PX - 1,
            )
        captions: list[Caption] = []

        def place_labels(
            rows: IndexArray, renderer: TextRenderer, colour: str, leader_count: int | None
        ) -> None:
            """Append captions for `rows`; a `leader_count` of None makes the labels required."""
            widths = np.array([renderer.measure_width(scene.labels[row]) for row in rows.tolist()])
            arguments = (
                rows,
                projection.pixels[rows],
                projection.outer_radii[rows],
                widths,
                renderer.height,
            )
            boxes = (
                placer.place_required_labels(*arguments)
                if leader_count is None
                else placer.place_optional_labels(*arguments, leader_count)
            )
            captions.extend(
                Caption(box, scene.labels[box.row], renderer, colour, box.has_leader_line)
                for box in boxes
            )

        if marked_rows:
            is_crowded = len(marked_rows) >= _COMPACT_FONT_MIN_COUNT
            bold_renderer = self._compact_bold_text if is_crowded else self._bold_text
            place_labels(np.array(marked_rows), bold_renderer, theme.text, leader_count=None)
        if not scene.label_all:
            return captions
        # Landmarks may use leader lines; smaller stocks are labelled where they fit.
        landmark_count = _count_landmarks(scene, projection)
        area = projection.size[0] * projection.size[1]
        label_count = int(area / _AREA_PER_LABEL_PX2 * min(projection.zoom, _MAX_LABEL_ZOOM)) + 1
        rows = _exclude_rows(visible_rows, marked_rows)[: max(label_count, landmark_count)]
        entry_scales = SHAPE_SCALES[[entry.shape for entry in scene.colour_mapping.entries]]
        shape_scales = entry_scales[scene.colour_mapping.entry_indices[rows]]
        circles = _get_marker_circles(projection, rows, shape_scales)
        is_clear = ~is_covered(circles, placer.name_boxes)
        if is_clear.any():
            is_short_list = len(scene.points) <= _LABEL_ALL_MAX_COUNT
            place_labels(
                rows[is_clear],
                self._large_text if is_short_list else self._small_text,
                _LABEL_COLOURS[theme.dark],
                int(is_clear[:landmark_count].sum()),
            )
        return captions


def _create_placer(
    projection: Projection,
    visible_rows: IndexArray,
    marked_rows: list[int],
    reserved_rects: Sequence[QRectF],
) -> LabelPlacer:
    rows = np.append(_exclude_rows(visible_rows, marked_rows), marked_rows).astype(int)
    placer = LabelPlacer(projection.pixels.take(rows, axis=0), *projection.size, projection.origin)
    for rect in reserved_rects:
        placer.reserve_rect(rect.x(), rect.y(), rect.width(), rect.height())
    return placer


def _count_landmarks(scene: Scene, projection: Projection) -> int:
    """Return how many of the visible stocks, from the largest down, are landmarks."""
    if not scene.label_all:
        return 0
    if len(scene.points) <= _LABEL_ALL_MAX_COUNT:
        return len(scene.points)
    area = projection.size[0] * projection.size[1]
    max_count = int(area / _AREA_PER_LANDMARK_PX2 * min(projection.zoom, _MAX_LABEL_ZOOM) ** 0.5)
    return min(max_count, scene.size_ranking.ranked_count if scene.size_ranking else 0)


def _get_marker_circles(
    projection: Projection, rows: IndexArray, shape_scales: FloatArray | float
) -> FloatArray:
    """Return the circles (x, y, radius) that enclose the markers of `rows`."""
    return np.column_stack([projection.pixels[rows], projection.radii[rows] * shape_scales + 1])


def _exclude_rows(rows: IndexArray, excluded_rows: list[int]) -> IndexArray:
    return rows[~np.isin(rows, excluded_rows, kind="table")] if excluded_rows else rows


def _split_opacity_layers(scene: Scene, rows: IndexArray) -> list[tuple[IndexArray, float]]:
    """Return (rows, opacity) layers in painting order."""
    if scene.provisional_mask is None:
        return [(rows, 1)]
    return [
        (rows[scene.provisional_mask[rows]], _PROVISIONAL_OPACITY),
        (rows[~scene.provisional_mask[rows]], 1),
    ]
