"""The tooltip that the map canvas draws beside the hovered security."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter

from stockmap.gui.state.view_state import ViewState
from stockmap.gui.state.workspace import Workspace
from stockmap.mapping.data_report import format_overlap_note
from stockmap.model.default_names import format_stored_name
from stockmap.model.industries import format_industry
from stockmap.model.sectors import format_sector
from stockmap.rendering.scene import to_single_line
from stockmap.rendering.text import create_font, with_alpha
from stockmap.utils.formatting import format_number
from stockmap.utils.translation import tr

LINE_HEIGHT_PX = 18
PADDING_PX = 10
OFFSET_PX = 18  # Horizontal and vertical distance from the hovered marker.
_MAX_LINE_LENGTH = 64


def build_tooltip_lines(workspace: Workspace, view_state: ViewState) -> list[str]:
    """Return the tooltip text for the hovered security, or an empty list if there is none."""
    dataset = workspace.dataset
    row = view_state.hovered_row
    selected_row = view_state.selected_row
    if dataset is None or row is None:
        return []
    ticker = dataset.tickers[row]
    metadata = dataset.listing.iloc[row]
    lines = [
        f"{ticker}  {view_state.get_name(ticker)}",
        " · ".join(
            filter(None, [format_sector(metadata["sector"]), format_industry(metadata["industry"])])
        ),
        tr("Volatility {volatility:number:.0%} a year", volatility=dataset.returns.volatility[row]),
        tr("Provisional prices") if dataset.is_provisional[row] else "",
    ]
    if selected_row is not None and selected_row != row:
        pair = np.array([row]), np.array([selected_row])
        similarity = dataset.view_similarity.compute_block(*pair)[0, 0]
        shared_day_count = dataset.view_similarity.count_shared_days(*pair)[0, 0]
        selected_label = view_state.get_label(dataset.tickers[selected_row])
        overlap_note = format_overlap_note(dataset, shared_day_count)
        value = format_number(similarity) + overlap_note
        lines.append(tr("Similarity to {ticker}: {value}", ticker=selected_label, value=value))
    valuation = workspace.valuation
    is_whole = valuation.scope is valuation.portfolio
    for valued in valuation.valued_positions:
        if valued.ticker == ticker and valued.weight > 0:
            if valued.is_proxy:
                lines.append(tr("Proxy for {name}", name=valued.parts[0].key))
            lines.append(
                tr("{weight:.1%} of my portfolio", weight=valued.weight)
                if is_whole
                else tr(
                    "{weight:.1%} of {account}",
                    weight=valued.weight,
                    account=format_stored_name(valuation.scope.default_account),
                )
            )
    return [to_single_line(line.strip(), _MAX_LINE_LENGTH) for line in lines if line]


def draw_tooltip(
    painter: QPainter,
    anchor: QPointF,
    viewport: QRectF,
    workspace: Workspace,
    view_state: ViewState,
) -> None:
    """Draw the tooltip below and right of `anchor`, flipping it where it would leave `viewport`."""
    lines = build_tooltip_lines(workspace, view_state)
    theme = view_state.theme
    fonts = [create_font(13, QFont.Weight.DemiBold)] + [create_font(12)] * (len(lines) - 1)
    text_width = max(
        QFontMetricsF(font).horizontalAdvance(line) for font, line in zip(fonts, lines, strict=True)
    )
    rect = QRectF(
        anchor.x() + OFFSET_PX,
        anchor.y() + OFFSET_PX,
        text_width + 2 * PADDING_PX,
        LINE_HEIGHT_PX * len(lines) + 2 * PADDING_PX - 4,
    )
    if rect.right() > viewport.right():
        rect.moveLeft(max(anchor.x() - OFFSET_PX - rect.width(), 2))
    if rect.bottom() > viewport.bottom():
        rect.moveBottom(anchor.y() - OFFSET_PX)
    painter.setPen(with_alpha(theme.muted, 0.5))
    painter.setBrush(QColor(theme.raised))
    painter.drawRoundedRect(rect, 8, 8)
    for index, (font, line) in enumerate(zip(fonts, lines, strict=True)):
        painter.setFont(font)
        painter.setPen(QColor(theme.text if index == 0 else theme.muted))
        baseline_offset = QPointF(PADDING_PX, PADDING_PX + 12 + index * LINE_HEIGHT_PX)
        painter.drawText(rect.topLeft() + baseline_offset, line)
