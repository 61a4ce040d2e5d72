"""Map text, anchored to markers so that it follows them between label layouts."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QLineF
from PySide6.QtGui import QColor, QPainter, QPen

from stockmap.rendering.badges import MAX_COORDINATE_PX
from stockmap.rendering.label_placement import LabelBox
from stockmap.rendering.palette import Theme
from stockmap.rendering.projection import Projection
from stockmap.rendering.text import TextRenderer, with_alpha


class Caption(NamedTuple):
    """One line of text with its box and style."""

    box: LabelBox  # The text is centred in it.
    text: str
    text_renderer: TextRenderer
    colour: str
    has_halo: bool  # For legibility over markers.


class CaptionLayer:
    """Placed captions, stored as offsets from their markers and grouped by style."""

    def __init__(self, captions: Sequence[Caption], projection: Projection) -> None:
        self.label_boxes = [caption.box for caption in captions]
        self._captions = captions = sorted(captions, key=_get_style_key)
        # The columns are the fields of LabelBox: row, x, y, width, height and has_leader_line.
        boxes = np.array([caption.box for caption in captions], int).reshape(-1, 6)
        self._rows = boxes[:, 0]
        self._sizes = boxes[:, 3:5]
        self._has_leader_line = boxes[:, 5] > 0
        self._offsets = boxes[:, 1:3] - projection.pixels[self._rows]
        text_sizes = [
            (caption.text_renderer.measure_width(caption.text), caption.text_renderer.height)
            for caption in captions
        ]
        self._insets = (self._sizes - np.reshape(text_sizes, (-1, 2))) // 2
        self._style_groups = [list(group) for _, group in groupby(captions, _get_style_key)]

    def draw(self, painter: QPainter, projection: Projection, theme: Theme, opacity: float) -> None:
        """Draw the captions at the markers' current positions."""
        painter.setOpacity(opacity)
        anchors = projection.pixels[self._rows]
        has_leader = self._has_leader_line
        corners = np.rint(np.clip(anchors + self._offsets, -MAX_COORDINATE_PX, MAX_COORDINATE_PX))
        if has_leader.any():
            ends = np.clip(
                anchors[has_leader],
                corners[has_leader] + 1,
                corners[has_leader] + self._sizes[has_leader] - 1,
            )
            lengths = np.maximum(np.hypot(*(ends - anchors[has_leader]).T), 1)
            # Each leader line starts at the edge of its marker.
            hidden_fractions = np.minimum(projection.radii[self._rows[has_leader]] / lengths, 1)[
                :, None
            ]
            lines = np.hstack(
                [anchors[has_leader] + (ends - anchors[has_leader]) * hidden_fractions, ends]
            )
            painter.setPen(QPen(with_alpha(theme.text, 0.7), 0.8))
            painter.drawLines([QLineF(*line) for line in lines.tolist()])
        positions = iter((corners + self._insets).astype(int).tolist())
        pixel_ratio = painter.device().devicePixelRatioF()
        halo_colour = theme.canvas
        for group in self._style_groups:
            _, _, renderer, colour, has_halo = group[0]
            if has_halo:
                for (_, text, renderer, colour, _), (x, y) in zip(group, positions, strict=False):
                    renderer.draw_with_halo(painter, x, y, text, colour, halo_colour, pixel_ratio)
            else:
                painter.setFont(renderer.font)
                painter.setPen(QColor(colour))
                for caption, (x, y) in zip(group, positions, strict=False):
                    renderer.draw(painter, x, y, caption.text)
        painter.setOpacity(1)


def _get_style_key(caption: Caption) -> tuple[bool, str, int]:
    return caption.has_halo, caption.colour, caption.text_renderer.height
