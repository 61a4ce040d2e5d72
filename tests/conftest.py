"""Test configuration: network isolation, Hypothesis settings, parallelism and shared fixtures."""

import os
import socket
import string
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from stockmap.catalog import well_known_symbols
from stockmap.utils.locales import SOURCE_LANGUAGE, set_locale
from tests import mock_yahoo

# Installed at import time rather than in a fixture, so that it also covers test collection.
mock_yahoo.guard_network()

# The tickers of the synthetic market (AAX, ABX and so on) stand for widely held US stocks.
well_known_symbols._SYMBOLS_BY_SUFFIX[""].update(f"A{letter}X" for letter in string.ascii_uppercase)

pytest_plugins = ["tests.file_fixtures", "tests.pseudo_locale"]

os.environ["QT_QPA_PLATFORM"] = "offscreen"
os.environ["LANGUAGE"] = "en"  # the system language of the window and the commands
os.environ.pop("STOCKMAP_LANGUAGE", None)

# The developer's environment may point these variables at a file that does not exist.
for variable_name in ("CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"):
    os.environ.pop(variable_name, None)

# Without cached bytecode, every worker and subprocess would compile pandas from source.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config):
    """Run directories with pytest-xdist by default, and files or `-k` selections in-process."""
    is_broad_run = not config.option.keyword and all(Path(arg).is_dir() for arg in config.args)
    is_worker = hasattr(config, "workerinput")
    if is_broad_run and not is_worker and config.getoption("numprocesses", default=0) is None:
        config.option.numprocesses = "auto"
        config.option.dist = "worksteal"
    return (yield)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes():
    """Disable the workers' native thread pools, which busy-wait when every core is occupied."""
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture(autouse=True)
def home_directory(tmp_path, monkeypatch):
    """Return a temporary `STOCKMAP_HOME`, which isolates the user's cache and settings."""
    home_path = tmp_path / "home"
    monkeypatch.setenv("STOCKMAP_HOME", str(home_path))
    return home_path


@pytest.fixture(autouse=True)
def restore_locale():
    """Undo the `set_locale` call of a window or a command."""
    yield
    set_locale(SOURCE_LANGUAGE)


@pytest.fixture(autouse=True, scope="session")
def offline_subprocesses():
    """Keep subprocesses offline, since they do not inherit the network guard.

    The proxy variables point at a loopback port that is bound but not listening, so every
    connection is refused.
    """
    with socket.socket() as reserved_socket, pytest.MonkeyPatch.context() as patch:
        reserved_socket.bind((mock_yahoo.LOOPBACK, 0))
        proxy_url = f"http://{mock_yahoo.LOOPBACK}:{reserved_socket.getsockname()[1]}"
        value_by_prefix = {"http": proxy_url, "https": proxy_url, "all": proxy_url, "no": ""}
        for prefix, value in value_by_prefix.items():
            patch.setenv(f"{prefix}_proxy", value)
            patch.setenv(f"{prefix}_proxy".upper(), value)
        yield


@pytest.fixture
def yahoo(monkeypatch):
    """Yield a running `MockYahoo`, which has no symbols until `add_stock` is called."""
    server = mock_yahoo.MockYahoo(monkeypatch)
    yield server
    server.close()
