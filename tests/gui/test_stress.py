"""A monkey test of the main window."""

import pytest

from tests.factories.markets import write_market_files
from tests.gui.monkey import Monkey


@pytest.mark.parametrize("seed", [0, 1])
def test_random_actions_cause_no_error_or_stale_state(driver, prices_path, tmp_path, seed):
    invalid_path = tmp_path / "junk.csv"
    invalid_path.write_bytes(b"\x00\x01\x02")
    small_prices_path = write_market_files(tmp_path / "tiny", stock_count=3, day_count=80)
    monkey = Monkey(driver.window, [prices_path, small_prices_path, invalid_path], tmp_path, seed)
    for _ in range(60):
        monkey.perform_random_action()
        # Random delays, rather than waiting until idle, let actions interrupt running jobs.
        driver.qtbot.wait(monkey.random.choice([1, 10, 80]))
        monkey.check_invariants()
    assert driver.workspace.dataset
