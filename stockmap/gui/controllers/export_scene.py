"""The scene of an exported picture, which reproduces that of the window."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.gui.state.app_state import AppState
from stockmap.mapping.embedding import StockEmbedding
from stockmap.rendering.colour_mapping import build_colour_mapping
from stockmap.rendering.scene import (
    Camera,
    Scene,
    build_overlay,
    build_static_scene,
    normalize_coordinates,
)
from stockmap.stats.arrays import BoolArray


def prepare_export_scene(
    state: AppState, embedding: StockEmbedding
) -> tuple[Callable[[], Scene], Camera]:
    """Return a function that builds the export's scene on a worker thread, and its camera.

    These are the window's scene and camera, unless the window shows provisional stocks. In that
    case the scene is built from `embedding` alone, and the camera fits the whole map.
    """
    view_state = state.view_state
    options = view_state.options
    points = normalize_coordinates(embedding.coordinates)
    get_region_result = view_state.region_model.create_result_getter()
    scene = view_state.build_scene(points) if embedding is state.workspace.embedding else None
    if scene is None:
        return _prepare_partial_scene(state, embedding), Camera()

    def build_window_scene() -> Scene:
        region_result = get_region_result()
        has_regions = options.regions and not scene.colour_mapping.has_map_labels
        return replace(
            scene,
            points=points + region_result.overlap_offsets,
            regions=region_result.regions if has_regions else (),
            hovered_row=None,
        )

    return build_window_scene, options.camera


def compute_visible_mask(state: AppState, dataset: ReturnsDataset) -> BoolArray:
    """Return the mask of the rows of `dataset` that the window's legend does not hide."""
    colour_mapping = state.view_state.colour_mapping
    displayed_dataset = state.workspace.dataset
    assert colour_mapping
    assert displayed_dataset
    hidden_names = state.view_state.options.hidden
    is_entry_visible = np.array(
        [entry.name not in hidden_names for entry in colour_mapping.entries]
    )
    displayed_rows = displayed_dataset.tickers.get_indexer(dataset.tickers)
    return is_entry_visible[colour_mapping.entry_indices[displayed_rows]]


def _prepare_partial_scene(state: AppState, embedding: StockEmbedding) -> Callable[[], Scene]:
    view_state = state.view_state
    options = view_state.options
    dataset = embedding.dataset
    selected_row = next(iter(dataset.get_present_rows([options.selected or ""])), None)
    theme = view_state.theme
    valuation = state.workspace.valuation
    recommendations = view_state.overlay_model.get_recommendations()
    visible_mask = compute_visible_mask(state, dataset)
    holding_names = valuation.get_holding_names(dataset.universe)

    def build_scene() -> Scene:
        # Colouring by fidelity searches for the true neighbours, which can take seconds.
        colour_mapping = build_colour_mapping(
            options.colour_by, dataset, theme, embedding, selected_row=selected_row
        )
        overlay = build_overlay(dataset, valuation, options.size_by)
        scene = build_static_scene(
            embedding,
            colour_mapping,
            options.labels,
            overlay.with_recommendations(dataset, *recommendations),
            None if options.regions else (),  # None selects the embedding's own regions.
            options.scale_markers,
            holding_names,
        )
        return replace(scene, visible_mask=visible_mask, selected_row=selected_row)

    return build_scene
