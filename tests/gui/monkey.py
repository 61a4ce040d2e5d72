"""Seeded monkey testing of the main window, for the stress test and the soak test script."""

import random

import numpy as np
from PySide6.QtCore import QPointF

from stockmap.gui.dialogs.import_review import ImportReviewDialog
from stockmap.gui.views.backtest import BacktestView
from stockmap.gui.views.dendrogram import DendrogramView
from stockmap.gui.views.journal import JournalView
from stockmap.gui.views.pair import PairView
from stockmap.gui.views.tables import (
    DataReportView,
    ExclusionsView,
    LayoutComparisonView,
    SectorOutliersView,
)
from stockmap.gui.views.tsne_tutorial import TsneTutorialView
from stockmap.gui.views.walk_forward import WalkForwardView
from stockmap.rendering.scene import normalize_coordinates

VIEW_CLASSES = [
    WalkForwardView,
    TsneTutorialView,
    PairView,
    LayoutComparisonView,
    ExclusionsView,
    BacktestView,
    JournalView,
    DataReportView,
    SectorOutliersView,
    DendrogramView,
]
# Actions that need neither user input nor Yahoo. An ID that is listed twice is twice as likely.
NON_BLOCKING_ACTION_IDS = [
    "map.period.years.0.25",
    "map.period.years.1",
    "map.period.years.5",
    "map.period.years.200",
    "map.frequency.weekly",
    "map.frequency.daily",
    "map.remove_market",
    "map.falling_days",
    "map.denoise",
    "map.euclidean",
    "map.layout.tsne",
    "map.layout.tsne",
    "map.layout.pca",
    "map.layout.mds",
    "map.layout.lle",
    "map.layout.isomap",
    "map.layout.lda",
    "map.cancel",
    "map.cancel",
    "map.toggle_playback",
    "map.restart_layout",
    "edit.undo",
    "edit.undo",
    "edit.redo",
    "stock.toggle_holding",
    "stock.toggle_excluded",
    "stock.remove",
    "view.colour.sector",
    "view.colour.cluster",
    "view.colour.volatility",
    "view.colour.fidelity",
    "view.colour.similarity",
    "view.labels.names",
    "view.labels.tickers",
    "view.panel.stock",
    "view.panel.portfolio",
    "view.panel.suggestions",
    "view.panel.plan",
    "view.panel.plan",
    "view.panel.clusters",
    "view.timeline",
    "view.zoom_in",
    "view.fit",
    "view.theme.dark",
    "view.theme.light",
    "file.open_sample",
    "portfolio.delete",
    "file.refresh",
]
# How many times more likely a menu action is than each of the other operations.
MENU_ACTION_WEIGHT = 12


class Monkey:
    """Performs random operations on a main window and checks that its state stays consistent.

    Args:
        window: The `MainWindow` to operate.
        input_paths: Files that may be opened.
        output_directory: The directory for saved maps and exports.
        seed: The seed of the random number generator.
    """

    def __init__(self, window, input_paths, output_directory, seed):
        self.window = window
        self.state = window.state
        self.input_paths = list(input_paths)
        self.output_directory = output_directory
        self.random = random.Random(seed)

    def perform_random_action(self):
        """Start one random operation, then press a random button in each open import review."""
        choose = self.random.choice
        state = self.state
        window = self.window
        save_controller = window.save_controller
        dataset = state.workspace.dataset
        tickers = dataset.tickers.tolist() if dataset else ["NONE"]
        map_path = self.output_directory / "monkey.stockmap"
        operations = [self._trigger_menu_action] * MENU_ACTION_WEIGHT + [
            lambda: window.open_controller.open_inputs(
                [str(choose([*self.input_paths, map_path]))]
            ),
            lambda: state.workspace.update_settings(perplexity=choose([2, 10, 50])),
            lambda: state.view_state.select_ticker(choose(tickers)),
            lambda: state.editor.add_holdings(self.random.choices(tickers, k=3)),
            self._seek_timeline,
            state.timeline.play,
            lambda: window.status_bar.step_slider.setValue(self.random.randrange(300)),
            lambda: window.canvas.zoom_by(self.random.uniform(0.3, 3), QPointF(100, 100)),
            lambda: window.show_view(choose(VIEW_CLASSES)),
            self._close_views,
            self._export_image,
            self._export_table,
            lambda: state.persistence.save_map(map_path),
            self._move_plan_slider,
            self._exclude_first_order,
            window.plan_panel.apply_orders_button.click,
            lambda: save_controller.export_report(self.output_directory / "m.pdf", "a4"),
        ]
        operation = choose(operations)
        operation()
        for review in window.findChildren(ImportReviewDialog):
            press_button = choose([review.accept, review.reject, review.columns_button.click])
            press_button()

    def check_invariants(self):
        """Assert that no internal error is shown and that the views match the current dataset."""
        workspace = self.state.workspace
        view_state = self.state.view_state
        player = self.state.player
        messages = self.window.messages_panel.texts_by_topic.values()
        assert not any("went wrong" in message for message in messages)
        dataset = workspace.dataset
        if not dataset:
            return
        portfolio = workspace.document.portfolio
        assert player.tickers is dataset.tickers
        assert len(view_state.colour_mapping.entry_indices) == len(dataset.tickers)
        assert workspace.document.settings == dataset.settings
        assert view_state.clusters is None or view_state.clusters.tickers is dataset.tickers
        if embedding := workspace.embedding:
            assert embedding.dataset is dataset
            if player.is_finished:
                expected_points = normalize_coordinates(embedding.coordinates)
                np.testing.assert_allclose(player.points, expected_points)
        suggestions = self.window.suggestions_panel.suggestions
        if suggestions is not None:
            assert not suggestions.index.isin(portfolio.tickers).any()
            rows = dataset.get_rows(list(suggestions.index))
            np.testing.assert_allclose(suggestions["volatility"], dataset.returns.volatility[rows])
        if risk_analysis := self.window.portfolio_panel.risk_analysis:
            position_keys = {position.key for position in portfolio.positions}
            assert {*risk_analysis.weights.index, *risk_analysis.missing} <= position_keys
        if plan := self.window.plan_panel.plan:
            assert plan.dataset is dataset.unfiltered
            assert plan.valuation.portfolio == portfolio

    def _trigger_menu_action(self):
        self.window.action_registry[self.random.choice(NON_BLOCKING_ACTION_IDS)].trigger()

    def _seek_timeline(self):
        timeline = self.state.timeline
        timeline.seek(self.random.randrange(len(timeline.mean_similarities) or 1))

    def _close_views(self):
        for view in self.window.findChildren(self.random.choice(VIEW_CLASSES)):
            view.close()

    def _export_image(self):
        path = self.output_directory / self.random.choice(["m.png", "m.svg"])
        self.window.save_controller.export_image(path, (600, 400))

    def _export_table(self):
        table_name = self.random.choice(["positions", "similarities"])
        self.window.save_controller.export_table(table_name, self.output_directory / "m.csv")

    def _move_plan_slider(self):
        slider = self.window.plan_panel.sliders.sliders[self.random.choice(["invest", "sell"])]
        slider.setValue(self.random.choice(range(50)))

    def _exclude_first_order(self):
        if order_rows := list(self.window.plan_panel.order_list.rows_by_ticker.values()):
            order_rows[0].exclude_button.click()
