"""Tests that each export has what the window displays, under a name that describes it."""

from dataclasses import replace

import pandas as pd
import pytest

from stockmap.gui.controllers import save_export
from stockmap.gui.controllers.export_scene import prepare_export_scene
from stockmap.mapping.embedding import StockEmbedding
from stockmap.mapping.neighbour_search import get_true_neighbours


@pytest.fixture
def export_file(driver, monkeypatch, tmp_path):
    """Return a function that triggers an export action, and returns the path that it wrote."""
    paths = []

    def accept_default_name(_parent, _title, name, extension, file_types):
        paths.append(tmp_path / f"{name}.{extension}")
        return paths[-1], next(iter(file_types))

    def trigger_export(action_id):
        driver.wait_until_idle().trigger_action(action_id).wait_until_idle()
        return paths.pop()

    monkeypatch.setattr(save_export, "choose_output_file", accept_default_name)
    return trigger_export


@pytest.fixture
def export_image(driver, monkeypatch, tmp_path):
    """Return a function that exports a picture, and returns the `MapImage` that was painted."""
    images = []
    monkeypatch.setattr(save_export, "write_image", lambda image, *_: images.append(image))

    def capture_image():
        driver.wait_until_idle().window.save_controller.export_image(tmp_path / "a.png", (900, 600))
        driver.wait_until_idle()
        return images.pop()

    return capture_image


def test_default_file_names_describe_the_contents(driver, export_file):
    driver.import_pasted("AAX 900 shares, AEX 300 shares")
    title, portfolio_name = driver.workspace.dataset.universe.title, driver.portfolio.name
    expected_names = {
        "export.suggestions": f"{title} - picks.csv",
        "export.basket_tickers": f"{title} - picks.txt",
        "export.suggestion_metrics": f"{title} - pick metrics.csv",
        "export.positions": f"{title} - map coordinates.csv",
        "export.similarities": f"{title} - similarity matrix.csv",
        "export.data_report": f"{title} - data report.csv",
        "export.orders": f"{portfolio_name} - orders.csv",
        "file.save_tickers": f"{title} - tickers.txt",
    }
    paths = {action_id: export_file(action_id) for action_id in expected_names}
    assert {key: path.name for key, path in paths.items() if path.exists()} == expected_names


@pytest.mark.parametrize("holdings", [[], ["AAX", "AEX"]])
def test_picks_csv_has_the_displayed_rows_and_figures(driver, export_file, holdings):
    driver.editor.add_holdings(holdings)
    driver.editor.lock_ticker("AIX")
    rows = driver.open_panel("suggestions").suggestion_list.rows
    table = pd.read_csv(export_file("export.suggestions"))
    assert " ".join(table) == "ticker name sector similarity volatility yearly_return"
    assert table["ticker"].tolist() == [row.key for row in rows]
    assert table["similarity"].tolist() == pytest.approx([float(r.value) for r in rows], abs=0.0051)


def test_held_basket_stays_displayed_and_is_exported(driver, export_file):
    panel = driver.open_panel("suggestions")
    basket = panel.picks.tickers
    panel.hold_button.click()
    for action_id in ("export.suggestions", "export.suggestion_metrics"):
        assert pd.read_csv(export_file(action_id))["ticker"].tolist() == basket
    assert export_file("export.basket_tickers").read_text().split() == basket
    assert panel.picks.tickers == driver.portfolio.tickers == basket

    driver.trigger_action("edit.undo")
    assert driver.portfolio.is_empty
    assert not panel.suggestion_options.ignores_holdings


def test_map_tables_omit_the_stocks_that_the_legend_hides(driver, export_file):
    driver.view_state.set_options(hidden=("Energy",))
    dataset = driver.workspace.dataset
    visible_tickers = dataset.tickers[driver.view_state.build_scene().visible_mask].tolist()
    assert len(visible_tickers) == 30

    coordinates = pd.read_csv(export_file("export.positions"), index_col="ticker")
    assert coordinates.index.tolist() == visible_tickers
    expected_coordinates = driver.workspace.embedding.positions.loc[visible_tickers].to_numpy()
    assert coordinates[["x", "y"]].to_numpy() == pytest.approx(expected_coordinates)
    matrix = pd.read_csv(export_file("export.similarities"), index_col="ticker")
    assert matrix.index.tolist() == matrix.columns.tolist() == visible_tickers
    rows = dataset.get_rows(visible_tickers)
    expected_matrix = dataset.view_similarity.compute_block()[rows][:, rows]
    assert matrix.to_numpy() == pytest.approx(expected_matrix, abs=1e-4)


def test_ticker_list_omits_removed_stocks(driver, export_file):
    driver.editor.remove_from_universe("AAX")
    tickers = export_file("file.save_tickers").read_text().split()
    assert tickers == driver.workspace.dataset.tickers.tolist()
    assert "AAX" not in tickers


def test_orders_csv_has_the_displayed_orders(driver, export_file):
    panel = driver.import_pasted("AAX 900 shares, AEX 300 shares").open_panel("plan")
    panel.allow_sales()
    table = pd.read_csv(export_file("export.orders"))
    assert panel.plan.ticker_orders
    assert sorted(table["ticker"]) == sorted(order.ticker for order in panel.plan.ticker_orders)


@pytest.mark.parametrize("colour_by", ["sector", "cluster"])
def test_picture_has_the_displayed_scene(driver, export_image, colour_by):
    driver.trigger_action(f"view.colour.{colour_by}").open_panel("suggestions")
    driver.view_state.set_options(hidden=("Energy",), selected="AAX")
    driver.trigger_action("view.zoom_in")
    image = export_image()
    displayed = driver.view_state.build_scene()
    assert len(image.scene.overlay.suggested_rows) == 8
    assert image.camera == driver.view_state.options.camera
    assert image.scene.points == pytest.approx(displayed.points, abs=1e-5)
    assert image.scene.visible_mask.tolist() == displayed.visible_mask.tolist()
    assert [region.name for region in image.scene.regions] == [r.name for r in displayed.regions]
    for field_name in ("overlay", "labels", "colour_mapping", "selected_row"):
        assert getattr(image.scene, field_name) == getattr(displayed, field_name)


def test_advice_is_not_exported_while_exchange_rates_are_pending(driver, tmp_path):
    driver.editor.add_holdings(["AAX"])
    driver.wait_until_idle().workspace.fetcher.is_awaiting_rates = True
    driver.window.save_controller.export_table("picks", tmp_path / "picks.csv")
    assert "exchange rates" in driver.wait_until_idle().error_message
    assert not (tmp_path / "picks.csv").exists()


def test_partial_scene_does_not_search_for_neighbours_on_the_gui_thread(driver):
    driver.view_state.set_options(colour_by="fidelity")
    displayed = driver.wait_until_idle().workspace.embedding
    embedding = StockEmbedding(replace(displayed.dataset), displayed.coordinates)
    build_scene, _ = prepare_export_scene(driver.state, embedding)
    assert get_true_neighbours(embedding.dataset) is None
    assert build_scene().colour_mapping.colour_by == "fidelity"
