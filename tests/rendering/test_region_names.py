"""Tests of the placement of region names, and of the framing of region shading."""

from dataclasses import replace
from itertools import combinations
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QImage, QPainter

from stockmap.mapping.regions import Region
from stockmap.mapping.size_rank import SizeRanking
from stockmap.rendering import region_labels
from stockmap.rendering.badges import draw_highlights
from stockmap.rendering.colour_mapping import ColourMapping, LegendEntry
from stockmap.rendering.image import MapImage, render_svg
from stockmap.rendering.map_painter import MapPainter
from stockmap.rendering.palette import LIGHT_THEME
from stockmap.rendering.projection import Projection
from stockmap.rendering.region_labels import split_name
from stockmap.rendering.region_shading import RegionShading
from stockmap.rendering.scene import Camera, PortfolioOverlay, Scene, normalize_coordinates

pytestmark = pytest.mark.usefixtures("qapp")

VIEW_SIZE = 800, 600
REGION_NAMES = ["Banks", "Aerospace and defence", "REITs", "반도체", "Oil and gas", "Chip makers"]


def make_island_scene(count, seed=0, spread=0.08):
    """Return a scene with one normally distributed island, and one region, per name."""
    rng = np.random.default_rng(seed)
    angles = np.linspace(0, 2 * np.pi, len(REGION_NAMES), endpoint=False) + rng.uniform(0, 1)
    islands = np.arange(count) % len(REGION_NAMES)
    centres = np.column_stack([np.cos(angles), np.sin(angles)])
    points = normalize_coordinates(centres[islands] + rng.normal(0, spread, (count, 2)))
    order = np.arange(count)
    return Scene(
        points,
        [f"T{row}" for row in order],
        order,
        ColourMapping("", [LegendEntry("", "#ff0000", count)], np.zeros(count, int)),
        np.ones(count, bool),
        size_ranking=SizeRanking(order, count, "market value", (order + 1) / count),
        marker_size_basis="market value",
        regions=[
            Region(name, 0, np.flatnonzero(islands == index))
            for index, name in enumerate(REGION_NAMES)
        ],
    )


def add_portfolio(scene, seed, holding_count):
    rng = np.random.default_rng(seed)
    rows = rng.permutation(len(scene.points))[: holding_count + 12].tolist()
    held_rows = rows[12:]
    weights = dict(zip(held_rows, rng.dirichlet([0.5] * len(held_rows)).tolist(), strict=True))
    overlay = PortfolioOverlay(
        weights,
        comparison_weights=dict(list(weights.items())[:2]),
        suggested_rows=rows[:5],
        buy_rows=rows[5:8],
        sell_rows=held_rows[:3],
    )
    return replace(
        scene, overlay=overlay, held_rows=held_rows, selected_row=rows[8], neighbour_rows=rows[9:12]
    )


def paint_to_array(paint, size=VIEW_SIZE):
    """Return a mask, of shape (height, width), of the pixels that `paint(painter)` changes."""
    image = QImage(*size, QImage.Format.Format_RGB32)
    image.fill(QColor("white"))
    with QPainter(image) as painter:
        paint(painter)
    return np.frombuffer(image.bits(), np.uint32).reshape(size[::-1]) != 0xFFFFFFFF


def paint_frame(map_painter, scene, camera=None, is_moving=False):
    """Paint `scene` once, and return the rectangle of each region's name."""
    paint_to_array(
        lambda painter: map_painter.paint(
            painter, scene, camera or Camera(), VIEW_SIZE, LIGHT_THEME, is_moving=is_moving
        )
    )
    return map_painter.region_labeller.rects_by_name


def paint_names(map_painter, scene, camera=None):
    """Like `paint_frame`, but repaint until every name is placed, as the canvas does at rest."""
    rects = paint_frame(map_painter, scene, camera)
    while not map_painter.region_labeller.is_complete:
        rects = paint_frame(map_painter, scene, camera)
    return rects


def compute_gaps(rect, pixels):
    corners = (rect.left(), rect.top()), (rect.right(), rect.bottom())
    return np.hypot(*(pixels - np.clip(pixels, *corners)).T)


@given(
    count=st.sampled_from([30, 110, 500, 3000]),
    seed=st.integers(0, 999),
    zoom=st.floats(1, 6),
    spread=st.sampled_from([0.03, 0.15, 0.6]),
    holding_count=st.sampled_from([3, 15, 250]),
    on_screen=st.booleans(),
)
def test_names_cover_no_ring_label_or_labelled_marker(
    count, seed, zoom, spread, holding_count, on_screen
):
    plain_scene = make_island_scene(count, seed, spread)
    scene = add_portfolio(plain_scene, seed, holding_count)
    camera = Camera(zoom, *(scene.points[0] * (1 - 1 / zoom)))
    map_painter = MapPainter(on_screen)
    paint_names(map_painter, plain_scene)  # The names' previous positions must not take priority.
    rects = list(paint_frame(map_painter, scene, camera, is_moving=on_screen).values())

    projection = Projection(scene, camera, VIEW_SIZE)
    ringed_rows = [*scene.highlighted_rows, scene.selected_row]
    ring_mask = paint_to_array(
        lambda painter: draw_highlights(painter, scene, projection, ringed_rows, LIGHT_THEME, None)
    )
    labelled_rows = [box.row for box in map_painter.label_boxes]
    for rect in rects:
        left, top, right, bottom = map(int, rect.getCoords())
        assert 0 <= left < right <= VIEW_SIZE[0]
        assert 0 <= top < bottom <= VIEW_SIZE[1]
        assert not ring_mask[top:bottom, left:right].any()
        gaps = compute_gaps(rect, projection.pixels[labelled_rows])
        assert (gaps >= projection.radii[labelled_rows]).all()
        assert not any(rect.intersects(QRectF(*box[1:5])) for box in map_painter.label_boxes)
    assert not any(first.intersects(second) for first, second in combinations(rects, 2))


@pytest.mark.parametrize("count", [30, 500, 3000])
def test_every_island_is_named_beside_its_markers(count):
    scene = add_portfolio(make_island_scene(count), seed=0, holding_count=10)
    projection = Projection(scene, Camera(), VIEW_SIZE)
    rects_by_name = paint_names(MapPainter(on_screen=False), scene)
    for region in scene.regions:
        gaps = compute_gaps(rects_by_name[region.name], projection.pixels)
        assert gaps.argmin() in region.rows
        assert gaps.min() < 25
        assert np.count_nonzero(gaps == 0) <= 0.01 * len(region.rows)


def test_hovering_moves_no_name():
    scene = make_island_scene(3000, spread=0.6)
    map_painter = MapPainter(on_screen=True)
    expected_rects = paint_names(map_painter, scene)
    pixels = Projection(scene, Camera(), VIEW_SIZE).pixels
    for rect in expected_rects.values():
        hovered_scene = replace(scene, hovered_row=int(compute_gaps(rect, pixels).argmin()))
        assert paint_names(map_painter, hovered_scene) == expected_rects


def test_change_of_colours_and_shapes_does_not_repeat_the_search():
    scene = make_island_scene(500)
    map_painter = MapPainter(on_screen=True)
    expected_rects = paint_names(map_painter, scene)
    entry = LegendEntry("", "#0000ff", 500, shape=3)
    recoloured_scene = replace(scene, colour_mapping=ColourMapping("", [entry], np.zeros(500, int)))
    with patch.object(region_labels, "place_name") as place_name:
        assert paint_names(map_painter, recoloured_scene) == expected_rects
    place_name.assert_not_called()


def test_selection_repeats_the_search_only_if_its_ring_covers_a_name():
    scene = make_island_scene(3000, spread=0.6)
    map_painter = MapPainter(on_screen=True)
    initial_rects = paint_names(map_painter, scene)
    pixels = Projection(scene, Camera(), VIEW_SIZE).pixels
    gaps = np.min([compute_gaps(rect, pixels) for rect in initial_rects.values()], axis=0)
    with patch.object(region_labels, "place_name") as place_name:
        paint_names(map_painter, replace(scene, selected_row=int(gaps.argmax())))
    place_name.assert_not_called()

    covered_row = int(gaps.argmin())
    rects = paint_names(map_painter, replace(scene, selected_row=covered_row))
    assert rects != initial_rects
    assert all(compute_gaps(rect, pixels)[covered_row] > 0 for rect in rects.values())


def test_search_over_several_frames_equals_the_export(monkeypatch):
    monkeypatch.setattr(region_labels, "_MAX_SEARCHES_PER_FRAME", 2)
    scene = add_portfolio(make_island_scene(3000, spread=0.6), seed=0, holding_count=10)
    map_painter = MapPainter(on_screen=True)
    for expected_count in (2, 4, 6):
        rects = paint_frame(map_painter, scene)
        assert len(rects) == expected_count
        assert map_painter.region_labeller.is_complete == (expected_count == len(REGION_NAMES))
    assert rects == paint_names(MapPainter(on_screen=False), scene)


def test_names_follow_their_regions_smoothly_while_markers_move():
    scene = make_island_scene(1500, spread=0.2)
    velocities = np.random.default_rng(0).normal(0, 0.001, scene.points.shape)
    map_painter = MapPainter(on_screen=True)
    previous_rects = paint_names(map_painter, scene, Camera(0.8))
    for frame in range(1, 60):
        moved_scene = replace(scene, points=scene.points + frame * velocities)
        rects = paint_frame(map_painter, moved_scene, Camera(0.8), is_moving=True)
        for name in REGION_NAMES:
            assert (rects[name].center() - previous_rects[name].center()).manhattanLength() <= 8
        previous_rects = rects


@given(
    count=st.sampled_from([18, 60, 500, 3000]),
    seed=st.integers(0, 999),
    spread=st.sampled_from([0.001, 0.03, 0.15]),
    size=st.sampled_from([(800, 600), (1200, 400), (400, 900)]),
    on_screen=st.booleans(),
)
def test_shading_stays_inside_view(count, seed, spread, size, on_screen):
    scene = make_island_scene(count, seed, spread)
    projection = Projection(scene, Camera(), size)
    is_shaded = paint_to_array(
        lambda painter: RegionShading(on_screen).paint(painter, scene, projection, LIGHT_THEME, 0),
        size,
    )
    assert is_shaded.any()
    assert not is_shaded[[0, -1]].any()
    assert not is_shaded[:, [0, -1]].any()


@pytest.mark.parametrize(
    ("name", "expected_lines"),
    [
        ("Oil and gas", ("Oil and gas",)),
        ("Aerospace and defence", ("Aerospace", "and defence")),
        ("Kommunikationsdienste", ("Kommunikationsdienste",)),
        ("Nicht-Basiskonsumgüter", ("Nicht-", "Basiskonsumgüter")),
        ("항공우주 및 방위산업", ("항공우주", "및 방위산업")),
        ("コミュニケーション・サービス", ("コミュニケーション・", "サービス")),
    ],
)
def test_long_name_is_split_between_words(name, expected_lines):
    assert split_name(name) == expected_lines


def test_vector_name_over_no_marker_has_no_background():
    def count_svg_paths(scene):
        map_image = MapImage(replace(scene, label_all=False), "", "", LIGHT_THEME, Camera())
        return render_svg(map_image, (1200, 800)).count(b"<path")

    scene = replace(make_island_scene(60), marker_size_basis="")
    assert count_svg_paths(scene) == count_svg_paths(replace(scene, regions=()))
