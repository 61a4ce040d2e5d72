"""Tests of colour distinguishability, including under colour blindness."""

from itertools import combinations

import numpy as np
import pytest

from stockmap.model.sectors import FUNDS_SECTOR, GICS_SECTORS
from stockmap.rendering import palette
from stockmap.rendering.palette import (
    COLOUR_VISION_MATRICES,
    DARK_THEME,
    LIGHT_THEME,
    compute_colour_distances,
    simulate_colour_vision,
)
from stockmap.utils.locales import use_locale

parametrize_themes = pytest.mark.parametrize(
    "theme", [LIGHT_THEME, DARK_THEME], ids=["light", "dark"]
)
JUST_NOTICEABLE_DIFFERENCE = 0.02  # in Oklab


def parse_colours(*colours):
    return np.array([list(bytes.fromhex(colour[1:])) for colour in colours])


@pytest.mark.parametrize(
    ("vision", "pair"),
    [
        ("protanopia", ("#e00000", "#5c5c00")),
        ("deuteranopia", ("#d62728", "#3f9a2c")),
        ("tritanopia", ("#2f8fe4", "#1ba08c")),
    ],
)
def test_colour_vision_simulation_merges_confusable_pairs(vision, pair):
    first, second = simulate_colour_vision(parse_colours(*pair)).transpose(1, 0, 2)
    distances = dict(
        zip(COLOUR_VISION_MATRICES, np.linalg.norm(first - second, axis=1), strict=True)
    )
    assert distances[vision] < distances["normal"] / 4
    assert compute_colour_distances(parse_colours("#000000", "#ffffff"))[0, 1] == pytest.approx(
        1, abs=0.001
    )


@parametrize_themes
def test_sector_colours_are_distinct_for_all_vision_types(theme):
    colours = [palette.get_sector_colour(name, theme) for name in (*GICS_SECTORS, FUNDS_SECTOR)]
    distances = compute_colour_distances(parse_colours(*colours, theme.canvas))
    assert distances[np.triu_indices(len(distances), 1)].min() > 4 * JUST_NOTICEABLE_DIFFERENCE
    assert not any(palette.assign_marker_shapes(colours, 5))


@parametrize_themes
def test_confusable_colours_get_different_shapes(theme):
    colours = [palette.get_indexed_colour(number, theme) for number in range(20)]
    distances = compute_colour_distances(parse_colours(*colours))
    shapes = palette.assign_marker_shapes(colours, 5)
    similar_pairs = [
        (a, b)
        for a, b in combinations(range(20), 2)
        if distances[a, b] < 4 * JUST_NOTICEABLE_DIFFERENCE
    ]
    assert similar_pairs
    assert all(shapes[a] != shapes[b] for a, b in similar_pairs)


@parametrize_themes
def test_sequential_colours_have_monotonic_distinct_steps(theme):
    colours = parse_colours(theme.canvas, *palette.build_sequential_colours(11, theme))
    lightness = simulate_colour_vision(colours)[:, :, 0]
    assert (np.diff(lightness if theme.dark else -lightness) > 0).all()
    assert np.diag(compute_colour_distances(colours), 1).min() > 2 * JUST_NOTICEABLE_DIFFERENCE


@parametrize_themes
def test_diverging_colours_are_distinct_for_all_vision_types(theme):
    distances = compute_colour_distances(palette.to_diverging_rgb(np.linspace(-1, 1, 5), theme))
    assert distances[np.triu_indices(5, 1)].min() > 5 * JUST_NOTICEABLE_DIFFERENCE


@pytest.mark.parametrize("theme", [palette.LIGHT_THEME, palette.DARK_THEME])
@pytest.mark.parametrize(
    ("language", "is_rise_red"), [("en", False), ("de", False), ("ko", True), ("ja_JP", True)]
)
def test_direction_colours_follow_market_convention(theme, language, is_rise_red):
    with use_locale(language):
        colours = [
            palette.get_direction_colour(is_positive, theme) for is_positive in (True, False)
        ]
    rgb = np.array([list(bytes.fromhex(colour[1:])) for colour in colours])
    assert rgb.argmax(axis=1).tolist() == ([0, 2] if is_rise_red else [2, 0])
    assert palette.compute_colour_distances(rgb)[0, 1] > palette.MIN_DISTINCT_DISTANCE
