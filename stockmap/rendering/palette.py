"""Theme and sector colours, and perceptual colour distances under colour blindness."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from stockmap.model.sectors import FUNDS_SECTOR
from stockmap.utils.locales import get_language

# On linear RGB, at full severity: Machado, Oliveira and Fernandes (2009).
COLOUR_VISION_MATRICES = {
    "normal": np.eye(3),
    "protanopia": np.array(
        [[0.1523, 1.0526, -0.2049], [0.1145, 0.7863, 0.0992], [-0.0039, -0.0481, 1.0520]]
    ),
    "deuteranopia": np.array(
        [[0.3673, 0.8606, -0.2280], [0.2801, 0.6725, 0.0474], [-0.0118, 0.0429, 0.9689]]
    ),
    "tritanopia": np.array(
        [[1.2555, -0.0767, -0.1788], [-0.0784, 0.9308, 0.1476], [0.0047, 0.6914, 0.3039]]
    ),
}
_RGB_TO_LMS = np.array(
    [[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.6300]]
)
_LMS_TO_OKLAB = np.array(
    [[0.2105, 0.7936, -0.0041], [1.9780, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]]
)

# Oklab distance at which two markers are distinguishable by colour alone.
MIN_DISTINCT_DISTANCE = 0.085

# Each sector's light colour, dark colour and Korean (WICS) name. Hues that colour blindness
# merges differ in lightness, so that every pair is `MIN_DISTINCT_DISTANCE` apart.
_SECTOR_COLOURS = {
    "Information Technology": ("#5571f6", "#6b8afd", "IT"),
    "Financials": ("#2e7638", "#4bc686", "금융"),
    "Health Care": ("#f25b82", "#e64266", "건강관리"),
    "Consumer Discretionary": ("#fd9c52", "#fa8b00", "경기관련소비재"),
    "Industrials": ("#5825b0", "#7c52d3", "산업재"),
    "Consumer Staples": ("#889100", "#a7ff90", "필수소비재"),
    "Communication Services": ("#af52b0", "#b86cb5", "커뮤니케이션서비스"),
    "Utilities": ("#ecd21c", "#fbc910", "유틸리티"),
    "Materials": ("#643e01", "#8b6013", "소재"),
    "Real Estate": ("#4ad5e8", "#6edafe", "부동산"),
    "Energy": ("#1a2f47", "#edeef6", "에너지"),
    FUNDS_SECTOR: ("#89a2cd", "#a3a7cf", "펀드"),
}
_COLOURS_BY_NAME = {
    name: row for sector, row in _SECTOR_COLOURS.items() for name in (sector, row[2])
}
# The colour stops are keyed by `Theme.dark`.
_SEQUENTIAL_STOPS = {
    False: ("#dfe5ee", "#93c6da", "#4b9fcb", "#3a6cc2", "#52339c", "#4a0b40"),
    True: ("#343c4d", "#34588c", "#2b84a3", "#3fae8a", "#a3cd4c", "#fff2a8"),
}
# Korean and Japanese brokers show a rise or a purchase in red, and a fall or a sale in blue.
_RED_RISE_LANGUAGES = ("ko", "ja")
_RISE_REDS = {False: "#d61f2c", True: "#ff6b72"}
_FALL_ORANGES = {False: "#c2410c", True: "#ff9a62"}
_DIVERGING_STOPS = {
    False: ("#c93a12", "#f7f8fa", "#2560c9"),
    True: ("#ff7a4d", "#20252f", "#62a0ff"),
}


def simulate_colour_vision(rgb: np.ndarray) -> np.ndarray:
    """Convert sRGB bytes (n, 3) to Oklab (n_visions, n, 3), per `COLOUR_VISION_MATRICES`."""
    linear = np.where(rgb > 10, ((rgb / 255 + 0.055) / 1.055) ** 2.4, rgb / 255 / 12.92)
    simulated = np.clip([linear @ matrix.T for matrix in COLOUR_VISION_MATRICES.values()], 0, 1)
    oklab: np.ndarray = np.cbrt(simulated @ _RGB_TO_LMS.T) @ _LMS_TO_OKLAB.T
    return oklab


def compute_colour_distances(rgb: np.ndarray) -> np.ndarray:
    """Return pairwise Oklab distances, minimised over vision types. Black to white is 1."""
    oklab = simulate_colour_vision(rgb)
    squares = sum(
        np.square(channel[:, :, None] - channel[:, None]) for channel in np.moveaxis(oklab, 2, 0)
    )
    min_distances: np.ndarray = np.sqrt(np.min(squares, axis=0))
    return min_distances


@dataclass(frozen=True)
class Theme:
    """The hexadecimal colours of the light or dark theme."""

    dark: bool
    canvas: str
    panel: str
    raised: str
    line: str
    text: str
    muted: str
    accent: str
    notice: str
    unknown: str


LIGHT_THEME = Theme(
    dark=False,
    canvas="#ffffff",
    panel="#f5f6f8",
    raised="#ffffff",
    line="#dde0e6",
    text="#1b2230",
    muted="#626c7d",
    accent="#2563d9",
    notice="#fff5db",
    unknown="#aab1bd",
)
DARK_THEME = Theme(
    dark=True,
    canvas="#12151c",
    panel="#1a1e27",
    raised="#262c38",
    line="#313847",
    text="#e6e9ef",
    muted="#98a2b3",
    accent="#6ea3ff",
    notice="#38301a",
    unknown="#687183",
)


@lru_cache(5_000)
def get_sector_colour(name: str, theme: Theme) -> str:
    """Return a colour that depends only on `name` and `theme`, so it is stable across maps."""
    if not name:
        return theme.unknown
    if name in _COLOURS_BY_NAME:
        light_colour, dark_colour, _ = _COLOURS_BY_NAME[name]
        return dark_colour if theme.dark else light_colour
    hue, shade = hashlib.sha256(name.encode(errors="replace")).digest()[:2]
    lightness = (0.62 if theme.dark else 0.5) + 0.12 * (shade % 3)
    return _convert_oklch_to_hex(lightness, 0.15, 2 * np.pi * hue / 256)


def get_indexed_colour(number: int, theme: Theme) -> str:
    """Return the colour of a numbered group, such as a cluster."""
    names = list(_SECTOR_COLOURS)
    return get_sector_colour(names[number] if number < len(names) else str(number), theme)


def uses_red_for_gains() -> bool:
    """Return whether the active language's market shows gains in red and losses in blue."""
    return get_language() in _RED_RISE_LANGUAGES


def get_direction_colour(is_positive: bool, theme: Theme) -> str:
    """Return the colour of a gain or purchase if `is_positive`, else of a loss or sale.

    It follows the convention of the active language's market.
    """
    if uses_red_for_gains():
        return _RISE_REDS[theme.dark] if is_positive else theme.accent
    return theme.accent if is_positive else _FALL_ORANGES[theme.dark]


def build_sequential_colours(steps: int, theme: Theme) -> list[str]:
    """Return `steps` colours from faint to strong."""
    return [
        _format_hex_colour(rgb)
        for rgb in _interpolate_colours(_SEQUENTIAL_STOPS[theme.dark], np.linspace(0, 1, steps))
    ]


def to_diverging_rgb(values: np.ndarray, theme: Theme) -> np.ndarray:
    """Map -1 to red, 0 to neutral, 1 to blue and NaN to grey, as RGB bytes on a new axis."""
    lookup_table = np.vstack(
        [
            _interpolate_colours(_DIVERGING_STOPS[theme.dark], np.linspace(0, 1, 255)),
            _parse_hex_colour(theme.unknown),
        ]
    )
    # Indices 0 to 254 are the gradient, and 255 is the colour for NaN.
    colour_indices = np.nan_to_num(np.clip(values, -1, 1) * 127 + 127.5, nan=255).astype(np.uint8)
    rgb: np.ndarray = lookup_table.astype(np.uint8)[colour_indices]
    return rgb


def assign_marker_shapes(colours: list[str], shape_count: int) -> list[int]:
    """Return a shape index per colour: 0 (circle) unless it resembles an earlier colour."""
    distances = compute_colour_distances(
        np.array([_parse_hex_colour(colour) for colour in colours]).reshape(-1, 3)
    )
    shape_indices = np.zeros(len(colours), int)
    for index in range(len(colours)):
        min_distance_by_shape = np.full(shape_count, MIN_DISTINCT_DISTANCE)
        np.minimum.at(min_distance_by_shape, shape_indices[:index], distances[index, :index])
        shape_indices[index] = min_distance_by_shape.argmax()
    return list(shape_indices.tolist())


def _interpolate_colours(stops: tuple[str, ...], positions: np.ndarray) -> np.ndarray:
    channels = np.array([_parse_hex_colour(stop) for stop in stops]).T
    return np.column_stack(
        [np.interp(positions, np.linspace(0, 1, len(stops)), channel) for channel in channels]
    )


def _parse_hex_colour(colour: str) -> list[int]:
    return list(bytes.fromhex(colour[1:]))


def _format_hex_colour(rgb: np.ndarray) -> str:
    return "#" + bytes(np.rint(rgb).astype(np.uint8)).hex()


def _convert_oklch_to_hex(lightness: float, chroma: float, hue: float) -> str:
    """Convert from Oklch, whose hue steps are perceptually uniform, unlike those of HSV."""
    oklab_to_lms = np.array([[1, 0.3963, 0.2158], [1, -0.1056, -0.0639], [1, -0.0895, -1.2915]])
    lms_to_rgb = np.array(
        [[4.0767, -3.3077, 0.2310], [-1.2684, 2.6098, -0.3413], [-0.0042, -0.7034, 1.7076]]
    )
    lms = (oklab_to_lms @ [lightness, chroma * np.cos(hue), chroma * np.sin(hue)]) ** 3
    return _format_hex_colour(255 * np.clip(lms_to_rgb @ lms, 0, 1) ** (1 / 2.2))
