"""Two labelled bars that compare the picks' mean similarity with that of random stocks."""

import math

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QGridLayout, QProgressBar

from stockmap.gui.widgets.factories import create_label, format_tooltip, with_properties
from stockmap.suggestions.picks import Picks
from stockmap.utils.formatting import format_number
from stockmap.utils.translation import tr

_BAR_STEP_COUNT = 1_000
_BASELINE_STYLE = "QProgressBar::chunk { background: palette(link-visited); }"


class SimilarityBars(QFrame):
    """A card with a name, a bar and a value for the picks, and the same for the baseline.

    Attributes:
        value_labels: The picks' mean similarity and the baseline's.
    """

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("card")
        self.setToolTip(
            format_tooltip(
                tr(
                    "Similarity is 1 for stocks that move identically, and 0 for unrelated ones. "
                    "The random figure is the average over stocks drawn from this list."
                )
            )
        )
        self._title_label = create_label(role="muted")
        self._name_labels = [create_label(role=role, wrap=False) for role in ("name", "muted")]
        self.value_labels = [create_label(role=role, wrap=False) for role in ("name", "muted")]
        self._bars = [
            with_properties(
                QProgressBar(), maximum=_BAR_STEP_COUNT, textVisible=False, styleSheet=style
            )
            for style in ("", _BASELINE_STYLE)
        ]
        grid = QGridLayout(self)
        grid.setContentsMargins(12, 9, 12, 10)
        grid.setHorizontalSpacing(12)
        grid.setVerticalSpacing(5)
        grid.setColumnStretch(1, 1)
        grid.addWidget(self._title_label, 0, 0, 1, 3)
        for index, bar in enumerate(self._bars):
            grid.addWidget(self._name_labels[index], index + 1, 0)
            grid.addWidget(bar, index + 1, 1)
            grid.addWidget(self.value_labels[index], index + 1, 2, Qt.AlignmentFlag.AlignRight)

    def show_picks(self, picks: Picks) -> None:
        """Display the comparison, or hide the card if `picks` has no mean similarity."""
        values = (picks.mean_similarity, picks.random_similarity)
        is_known = not any(map(math.isnan, values))
        self.setVisible(is_known)
        if not is_known:
            return
        if picks.is_basket:
            self._title_label.setText(tr("Mean similarity (lower is more diversified)"))
            names = (tr("This basket"), tr("Random basket"))
        else:
            self._title_label.setText(tr("Mean similarity to your portfolio"))
            names = (tr("These picks"), tr("Random stocks"))
        for index, value in enumerate(values):
            self._name_labels[index].setText(names[index])
            self.value_labels[index].setText(format_number(value))
            bar_fraction = max(value, 0) / max(*values, 1 / _BAR_STEP_COUNT)
            self._bars[index].setValue(round(_BAR_STEP_COUNT * bar_fraction))
