"""The Advanced menu: clusters, diagnostics, the layout's settings and its playback."""

from functools import partial

from PySide6.QtWidgets import QMenu

from stockmap.gui.actions.dependencies import MenuDependencies, PanelIndex
from stockmap.gui.actions.field_actions import FieldActionBuilder
from stockmap.gui.actions.registry import ActionRegistry
from stockmap.gui.dialogs.settings import prompt_for_tsne_settings
from stockmap.gui.views.tables import DataReportView, LayoutComparisonView
from stockmap.stats.embeddings import LAYOUT_LABELS
from stockmap.utils.translation import tr


def populate_advanced_menu(
    menu: QMenu, registry: ActionRegistry, dependencies: MenuDependencies
) -> None:
    """Fill the Advanced menu."""
    state = dependencies.state
    preferences = state.persistence.preferences
    add_action = partial(registry.add_action, menu)

    def add_preference_action(action_id: str, text: str, key: str) -> None:
        def is_checked() -> bool:
            return bool(preferences.value(key, False, bool))

        add_action(
            action_id,
            text,
            lambda: preferences.setValue(key, not is_checked()),
            is_checked=is_checked,
        )

    show_clusters = partial(dependencies.show_panel, PanelIndex.CLUSTERS)
    add_action("view.panel.clusters", tr("Clusters"), show_clusters, "Ctrl+5")
    add_action(
        "view.data_report", tr("Data Report"), partial(dependencies.show_view, DataReportView)
    )
    add_preference_action("view.diagnostics", tr("Show Diagnostics"), "show_diagnostics")
    _populate_export_menu(menu.addMenu(tr("Export Data")), registry, dependencies)
    menu.addSeparator()

    _add_layout_actions(menu, registry, dependencies)
    menu.addSeparator()

    add_action(
        "map.toggle_playback", tr("Play or Pause Animation"), state.toggle_playback, "Ctrl+P"
    )
    add_preference_action("view.playback_controls", tr("Show Playback Controls"), "show_playback")


def _populate_export_menu(
    menu: QMenu, registry: ActionRegistry, dependencies: MenuDependencies
) -> None:
    export_table = dependencies.save_controller.prompt_table_export
    add_action = partial(registry.add_action, menu)
    add_action(
        "export.positions", tr("Map Coordinates as CSV…"), partial(export_table, "positions")
    )
    add_action(
        "export.similarities",
        tr("Similarity Matrix as CSV…"),
        partial(export_table, "similarities"),
    )
    add_action(
        "export.suggestion_metrics",
        tr("Picks with All Metrics as CSV…"),
        partial(export_table, "suggestions"),
    )
    add_action(
        "export.data_report", tr("Data Report as CSV…"), partial(export_table, "data report")
    )


def _add_layout_actions(
    menu: QMenu, registry: ActionRegistry, dependencies: MenuDependencies
) -> None:
    workspace = dependencies.state.workspace
    add_action = partial(registry.add_action, menu)

    def is_euclidean() -> bool:
        return workspace.settings.metric == "euclidean"

    builder = FieldActionBuilder(
        menu, registry, lambda: workspace.settings, workspace.update_settings
    )
    layout_menu = builder.add_choice_menu(
        "map.layout", tr("Layout Method"), "layout", LAYOUT_LABELS
    )
    layout_menu.addSeparator()
    registry.add_action(
        layout_menu,
        "map.compare_layouts",
        tr("Compare Layouts…"),
        partial(dependencies.show_view, LayoutComparisonView),
    )
    builder.add_toggle("map.denoise", tr("Denoise Returns"), "denoise")
    add_action(
        "map.euclidean",
        tr("Euclidean Distance"),
        lambda: workspace.update_settings(metric="cosine" if is_euclidean() else "euclidean"),
        is_checked=is_euclidean,
    )
    add_action(
        "map.tsne_settings",
        tr("t-SNE Settings…"),
        partial(prompt_for_tsne_settings, dependencies.window, dependencies.state),
    )
    add_action(
        "map.restart_layout", tr("Recompute Layout"), workspace.restart_layout, "Ctrl+Shift+L"
    )
