"""The dendrogram window for hierarchical clustering."""

from functools import partial

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen, QPolygonF
from PySide6.QtWidgets import QScrollArea, QWidget

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.gui.state.app_state import AppState
from stockmap.gui.state.view_state import ViewState
from stockmap.gui.views.base import ToolWindow
from stockmap.gui.widgets.factories import with_properties
from stockmap.mapping.clusters import DendrogramBranch, build_dendrogram
from stockmap.rendering.palette import get_indexed_colour
from stockmap.rendering.scene import to_single_line
from stockmap.utils.translation import tr

LINE_HEIGHT_PX = 20
_ROOT_X_PX = 4
_TREE_WIDTH_FRACTION = 0.4  # The leaf labels take the rest of the width.


class DendrogramView(ToolWindow):
    """The top levels of the cluster hierarchy, coloured by cluster."""

    def __init__(self, parent: QWidget, state: AppState) -> None:
        super().__init__(parent, state, tr("Dendrogram"), (900, 700))
        self.dendrogram = _DendrogramWidget(state.view_state)
        scroll_area = QScrollArea(widgetResizable=True)
        scroll_area.setWidget(self.dendrogram)
        self.set_content(scroll_area)
        self.invalidate_on(state.workspace.dataset_changed, state.view_state.clusters_changed)

    def show_and_raise(self) -> None:
        """Switch to hierarchical clustering, and show the window."""
        self.state.view_state.set_options(clustering="hierarchical")
        super().show_and_raise()

    def refresh(self, dataset: ReturnsDataset) -> None:
        view_state = self.state.view_state
        view_state.ensure_clusters()
        clusters = view_state.clusters
        self.dendrogram.set_branches([])
        if clusters is None:
            self.message_label.setText(view_state.cluster_error or tr("Finding clusters…"))
        elif clusters.linkage is None:
            self.message_label.setText(tr("Only hierarchical clusters have a dendrogram."))
        else:
            self.message_label.setText(
                tr(
                    "The further right two branches meet, the more alike they move. "
                    "Colours are the clusters."
                )
            )
            build_branches = partial(build_dendrogram, dataset, clusters)
            self.state.jobs.submit_call(self.job_key, build_branches, self.dendrogram.set_branches)


class _DendrogramWidget(QWidget):
    """A horizontal dendrogram with the root on the left and one line of text for each leaf."""

    def __init__(self, view_state: ViewState) -> None:
        super().__init__()
        with_properties(self, objectName="page")
        self._view_state = view_state
        self.branches: list[DendrogramBranch] = []

    def set_branches(self, branches: list[DendrogramBranch]) -> None:
        """Show `branches`, and set the minimum height to fit their leaves."""
        self.branches = branches
        leaf_count = len(branches) // 2 + 1
        self.setMinimumHeight(LINE_HEIGHT_PX * (leaf_count + 1))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        theme = self._view_state.theme
        leaf_x = self.width() * _TREE_WIDTH_FRACTION
        label_width = int(self.width() - leaf_x - 12)

        def to_pixels(height: float, leaf_position: float) -> QPointF:
            """Convert a node's height (0 at the leaves, 1 at the root) and position to pixels."""
            x = _ROOT_X_PX + (leaf_x - _ROOT_X_PX) * (1 - height)
            y = (leaf_position + 0.7) * LINE_HEIGHT_PX
            return QPointF(x, y)

        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.panel))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for branch in self.branches:
                if branch.cluster is None:
                    colour = theme.muted
                else:
                    colour = get_indexed_colour(branch.cluster, theme)
                painter.setPen(QPen(QColor(colour), 1.6))
                # A labelled leaf may be a collapsed subtree, but it is always drawn at height 0.
                node = to_pixels(0 if branch.label else branch.height, branch.leaf_position)
                corner = to_pixels(branch.parent_height, branch.leaf_position)
                parent_node = to_pixels(branch.parent_height, branch.parent_leaf_position)
                painter.drawPolyline(QPolygonF([node, corner, parent_node]))

                label = self.fontMetrics().elidedText(
                    to_single_line(branch.label), Qt.TextElideMode.ElideRight, label_width
                )
                painter.setPen(QColor(theme.text))
                painter.drawText(node + QPointF(8, 4), label)
