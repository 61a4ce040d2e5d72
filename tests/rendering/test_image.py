"""Tests of map painting, label placement, image export and Qt start-up."""

from dataclasses import replace
from itertools import combinations
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QFontMetricsF, QImage, QPainter

from stockmap import InputError, build_map
from stockmap.mapping.size_rank import SizeRanking
from stockmap.model.sectors import GICS_SECTORS
from stockmap.rendering import fonts, qt_startup
from stockmap.rendering.colour_mapping import ColourMapping, LegendEntry, build_colour_mapping
from stockmap.rendering.export import save_image
from stockmap.rendering.image import build_map_image, render_svg, write_image
from stockmap.rendering.map_painter import MapPainter
from stockmap.rendering.palette import DARK_THEME, LIGHT_THEME, get_sector_colour
from stockmap.rendering.projection import Projection
from stockmap.rendering.scene import (
    Camera,
    Scene,
    build_labels,
    build_static_scene,
    is_inside_polygon,
    normalize_coordinates,
)
from stockmap.rendering.text import TextRenderer, create_font
from stockmap.utils.formatting import strip_name_suffix, strip_name_suffixes
from tests.factories.markets import build_test_dataset, make_market

pytestmark = pytest.mark.usefixtures("qapp")


def make_random_scene(count, seed=0):
    rng = np.random.default_rng(seed)
    points = normalize_coordinates(rng.normal(size=(count, 2)).round(1))  # many share a spot
    labels = ["W" * length for length in rng.integers(1, 9, count)]
    colours = ColourMapping("", [LegendEntry("", "#ff0000", count)], np.zeros(count, int))
    return Scene(points, labels, np.arange(count), colours, np.ones(count, bool))


def paint_scene(scene, camera=None, on_screen=True):
    image = QImage(800, 600, QImage.Format.Format_RGB32)
    map_painter = MapPainter(on_screen)
    image.fill(QColor("white"))
    with QPainter(image) as painter:
        map_painter.paint(painter, scene, camera or Camera(), (800, 600), LIGHT_THEME)
    return image, {label.row: QRectF(*label[1:5]) for label in map_painter.label_boxes}


@given(st.sampled_from([2, 30, 400, 3000]), st.integers(0, 99), st.floats(1, 8))
def test_labels_are_disjoint_and_inside_view(count, seed, zoom):
    scene = replace(
        make_random_scene(count, seed), held_rows=list(range(min(count, 12))), selected_row=1
    )
    boxes = [box.adjusted(0.01, 0.01, 0, 0) for box in paint_scene(scene, Camera(zoom))[1].values()]
    assert all(QRectF(0, 0, 800, 600).contains(box) for box in boxes)
    assert not any(a.intersects(b) for a, b in combinations(boxes, 2))


@pytest.mark.parametrize(("pick_rows", "expected"), [([], True), ([0], False), ([0, 1], True)])
def test_selected_stock_is_not_ringed_like_a_pick_unless_it_is_one(pick_rows, expected):
    scene = make_random_scene(2)
    scene = replace(
        scene,
        points=np.array([[-0.5, 0.0], [0.5, 0.0]]),
        selected_row=1,
        overlay=replace(scene.overlay, suggested_rows=pick_rows),
    )
    image, _ = paint_scene(scene)
    right_half_colours = {image.pixel(x, y) for x in range(400, 800) for y in range(270, 330)}
    assert (QColor(LIGHT_THEME.accent).rgb() in right_half_colours) == expected


def test_coincident_highlighted_stocks_are_labelled():
    scene = make_random_scene(3000)
    scene.points[:25] = 0
    scene = replace(
        scene,
        held_rows=list(range(20)),
        search_match_rows=[21, 22],
        hovered_row=23,
        selected_row=24,
    )
    assert set(range(25)) - {20} <= set(paint_scene(scene)[1])


def test_zooming_in_increases_label_count():
    scene = replace(
        make_random_scene(1500), points=np.random.default_rng(0).uniform(-1, 1, (1500, 2))
    )
    middle = set(np.flatnonzero(np.abs(scene.points).max(axis=1) < 0.2))
    zoomed_out_count, zoomed_in_count = (
        len(middle & set(paint_scene(scene, Camera(zoom))[1])) for zoom in (1, 4)
    )
    assert zoomed_in_count > max(2 * zoomed_out_count, 0.8 * len(middle))


@pytest.mark.parametrize("text", ["AVAVA", "BRK-B", "Wolfgang ffi", "삼성전자", "1111"])
def test_measured_width_covers_text(text):
    font = create_font(11)
    assert TextRenderer(font, True).measure_width(text) >= QFontMetricsF(font).horizontalAdvance(
        text
    )


def test_screen_and_export_marker_positions_match():
    scene = replace(make_random_scene(200), label_all=False)
    images = [paint_scene(scene, on_screen=on_screen)[0] for on_screen in (True, False)]
    screen, export = (np.frombuffer(image.bits(), np.uint8)[::4] < 128 for image in images)
    assert (screen & export).sum() > 0.75 * export.sum() > 0


@pytest.mark.parametrize("theme", [LIGHT_THEME, DARK_THEME])
def test_gics_sector_colours_are_distinct(theme):
    colours = [theme.canvas, *(get_sector_colour(sector, theme) for sector in GICS_SECTORS)]
    rgb = [np.array(QColor(colour).getRgb()) for colour in colours]
    assert min(np.linalg.norm(a - b) for a, b in combinations(rgb, 2)) > 55


def test_custom_sector_colours_are_stable_across_maps():
    prices, listing = make_market(66, 80, sectors=[f"업종 {n}" for n in range(33)])
    all_entries, subset_entries = (
        build_colour_mapping("sector", build_test_dataset(p, listing), LIGHT_THEME).entries
        for p in (prices, prices.iloc[:, 7:19])
    )
    assert {(k.name, k.colour) for k in subset_entries} <= {(k.name, k.colour) for k in all_entries}
    assert len({(entry.colour, entry.shape) for entry in all_entries}) == 33
    assert [
        entry.count
        for entry in build_colour_mapping("sector", build_test_dataset(prices), LIGHT_THEME).entries
    ] == [66]


def test_numeric_tickers_are_labelled_by_name():
    prices = make_market(3, 80)[0].set_axis(["005930", "AAPL", "000660"], axis=1)
    dataset = build_test_dataset(
        prices, pd.DataFrame({"name": ["삼성전자", "Apple Inc. Common Stock", ""]}, prices.columns)
    )
    assert build_labels(dataset, "auto") == ["삼성전자", "AAPL", "000660"]
    assert build_labels(dataset, "names") == ["삼성전자", "Apple", "000660"]


@pytest.mark.parametrize("width", [400, 401, 403])
def test_png_encoding_is_lossless(tmp_path, monkeypatch, width):
    pixels = np.random.default_rng(0).integers(2**24, size=(300, width), dtype="u4") | 0xFF000000
    expected_image = QImage(pixels.data, width, 300, QImage.Format.Format_RGB32)
    monkeypatch.setattr("stockmap.rendering.image.render_image", lambda *_: expected_image.copy())
    write_image(None, (width, 300), tmp_path / "map.png")
    assert QImage(str(tmp_path / "map.png")) == expected_image
    assert b"pHYs" not in (tmp_path / "map.png").read_bytes().partition(b"IDAT")[0]


def test_png_encoding_failure_preserves_existing_file(tmp_path, monkeypatch):
    monkeypatch.setattr("stockmap.rendering.image.render_image", lambda *_: QImage())
    path = tmp_path / "map.png"
    path.write_bytes(b"existing")
    with pytest.raises(InputError, match="Could not encode"):
        write_image(None, (400, 300), path)
    assert path.read_bytes() == b"existing"


def test_strip_name_suffix_removes_legal_form():
    names = ["Tiffany & Co.", "Tesla, Inc.", "Costco", "AT&T Inc"]
    assert list(map(strip_name_suffix, names)) == ["Tiffany", "Tesla", "Costco", "AT&T"]
    names += ["X Corp. Common Stock (DE)", "Inc", "삼성 Co., Ltd.", ""]
    assert strip_name_suffixes(pd.Series(names)).tolist() == list(map(strip_name_suffix, names))


def test_svg_contains_title_period_and_legend_with_escaped_markup(tmp_path):
    prices, listing = make_market(8, sectors=["<b>R&D</b>", "Energy"])
    listing.iloc[0, 0] = "<script>\x01</script>"
    stock_map = build_map(prices, listing)
    path = tmp_path / "a.svg"
    save_image(stock_map, path, (1200, 800), label_mode="names", title="</title><i>")
    root = ElementTree.parse(path).getroot()
    texts = [(text.text or "").strip() for text in root.iter("{http://www.w3.org/2000/svg}text")]
    assert {"</title><i>", "<b>R&D</b>", "Energy", "<script> </script>"} <= set(texts)
    assert any("Sep 2022 to Dec 2024" in text for text in texts)
    assert not {"script", "b", "i"} & {element.tag.split("}")[1] for element in root.iter()}


def test_png_has_requested_size_and_sector_colours(tmp_path):
    stock_map = build_map(*make_market())
    path = tmp_path / "a.png"
    save_image(stock_map, path, (1500, 1000), dark=True)
    image = QImage(str(path))
    assert image.size().toTuple() == (1500, 1000)
    colours = set(np.frombuffer(image.bits(), np.uint32).tolist())
    assert {
        QColor(c).rgb() for c in (DARK_THEME.canvas, get_sector_colour("Energy", DARK_THEME))
    } <= colours
    with pytest.raises(InputError, match="12,000"):
        save_image(stock_map, path, (90_000, 90_000))


def test_is_inside_polygon_supports_concave_outline():
    outline = np.array([(0, 0), (4, 0), (4, 4), (2, 1), (0, 4)])
    assert is_inside_polygon(np.array([(2, 0.5), (2, 3), (0.3, 3), (5, 1)]), outline).tolist() == [
        True,
        False,
        True,
        False,
    ]


def test_missing_libraries_error_includes_install_command(monkeypatch):
    monkeypatch.setattr(
        qt_startup, "_can_load_library", lambda name: "cursor" not in name and "icccm" not in name
    )
    with pytest.raises(InputError, match=r"sudo apt install libxcb-cursor0 libxcb-icccm4$"):
        qt_startup.check_linux_requirements("xcb")
    qt_startup.check_linux_requirements("offscreen")
    monkeypatch.setattr(qt_startup, "_can_load_library", lambda name: "EGL" not in name)
    with pytest.raises(InputError, match=r"sudo apt install libegl1$"):
        qt_startup.check_linux_requirements("offscreen")


@pytest.mark.parametrize(
    ("platform", "expected_hint"),
    [("linux", "sudo apt install fonts-nanum"), ("win32", "Settings"), ("darwin", "Font Book")],
)
def test_font_warning_has_platform_specific_hint(monkeypatch, platform, expected_hint):
    assert fonts.find_font_warning("Apple") is None
    monkeypatch.setattr("PySide6.QtGui.QFontMetrics.inFontUcs4", lambda _, code: code < 256)
    monkeypatch.setattr(fonts, "sys", SimpleNamespace(platform=platform))
    assert expected_hint in fonts.find_font_warning("Apple 삼성")
    assert ("apt" in fonts.find_font_warning("トヨタ")) == (platform == "linux")


def test_zoomed_svg_clips_map_area():
    stock_map = build_map(*make_market(), layout="pca")
    scene = build_static_scene(
        stock_map, build_colour_mapping("sector", stock_map.dataset, LIGHT_THEME), "auto"
    )
    map_image = build_map_image(
        stock_map.dataset,
        replace(scene, selected_row=0, neighbour_rows=[1, 2]),
        LIGHT_THEME,
        None,
        Camera(8),
    )
    root = ElementTree.fromstring(render_svg(map_image, (900, 600)))
    clipped = [group for group in root.iter() if group.get("clip-path")]
    lines = root.findall(".//{*}polyline")
    assert lines
    assert set(lines) <= {inner for group in clipped for inner in group.iter()}


@given(st.sampled_from([30, 400, 3000]), st.integers(0, 99), st.floats(1, 8))
def test_label_without_leader_line_is_nearest_to_its_marker(count, seed, zoom):
    points = normalize_coordinates(np.random.default_rng(seed).normal(size=(count, 2)))
    scene = replace(make_random_scene(count, seed), points=points, held_rows=list(range(12)))
    image = QImage(800, 600, QImage.Format.Format_RGB32)
    map_painter = MapPainter(True)
    with QPainter(image) as painter:
        map_painter.paint(painter, scene, Camera(zoom), (800, 600), LIGHT_THEME)
    pixels = Projection(scene, Camera(zoom), (800, 600)).pixels
    is_visible = ((pixels >= 0) & (pixels <= (800, 600))).all(axis=1)
    for row, x, y, width, height, has_leader in map_painter.label_boxes:
        gaps = np.hypot(*(pixels - np.clip(pixels, (x, y), (x + width, y + height))).T)
        assert has_leader or gaps[row] <= gaps[is_visible].min(initial=np.inf)


def test_largest_stocks_are_labelled_in_dense_area():
    points = normalize_coordinates(np.random.default_rng(0).normal(size=(5000, 2)))
    order = np.argsort(np.abs(np.hypot(*points.T) - 0.25))
    size_ranking = SizeRanking(order, 15, "market value", np.ones(5000))
    scene = replace(
        make_random_scene(5000),
        points=points,
        priority_order=order,
        size_ranking=size_ranking,
        labels=["AB"] * 5000,
    )
    assert set(order[:15]) <= set(paint_scene(scene)[1])


def test_projection_stretches_circular_map_in_wide_view():
    angles = np.linspace(0, 7, 200)
    scene = replace(
        make_random_scene(200), points=np.column_stack([np.cos(angles), np.sin(angles)])
    )
    assert (np.ptp(Projection(scene, Camera(), (1200, 800)).pixels, axis=0) > (1000, 660)).all()


def test_export_includes_regions_plan_and_comparison_portfolio(tmp_path):
    stock_map = build_map(*make_market(day_count=900))
    holdings = {"AAX": 0.7, "AEX": 0.3}
    plan = stock_map.plan(holdings, sell=0.3)
    path = tmp_path / "a.svg"
    stock_map.picture(path, plan, other=["ABX"], suggested=pd.DataFrame(index=["ACX"]))
    texts = [(text.text or "").strip() for text in ElementTree.parse(path).iter() if text.text]
    assert {"To buy", "To sell", "Picks", "My holdings, by weight"} <= set(texts)
    assert {*plan.trades.index, "ABX", "ACX"} <= set(texts)
    assert texts.count("Energy") == 2  # in the legend and on the map
    with pytest.raises(InputError, match="takes holdings"):
        stock_map.picture(path, colour="portfolio")
    with pytest.raises(InputError, match="second portfolio"):
        stock_map.picture(path, holdings, other=["ZZZ"])
    with pytest.raises(InputError, match="ZZZ"):
        stock_map.picture(path, holdings, suggested=["ZZZ"])
