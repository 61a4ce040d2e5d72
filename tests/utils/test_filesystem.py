"""Tests for atomic writes and file names. Mocked Windows errors have native counterparts."""

import os
import sys
import threading
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stockmap.utils import filesystem
from stockmap.utils.errors import InputError
from stockmap.utils.filesystem import make_safe_file_name, write_bytes_atomically

windows_only = pytest.mark.skipif(sys.platform != "win32", reason="requires Windows file semantics")


@pytest.fixture
def existing_file(tmp_path):
    path = tmp_path / "orders.csv"
    path.write_bytes(b"old")
    return path


@pytest.fixture
def no_retry_delays(monkeypatch):
    monkeypatch.setattr(filesystem, "_RETRY_DELAYS_S", (0, 0, 0))


def read_all_files(directory):
    return [file.read_bytes() for file in directory.iterdir()]


def mock_replace_failures(monkeypatch, failure_count):
    failures = iter(range(failure_count))
    original_replace = Path.replace

    def replace_or_fail(temp_path, target):
        if next(failures, None) is None:
            return original_replace(temp_path, target)
        error = PermissionError(13, "Access is denied", str(temp_path), 5, str(target))
        error.winerror = 5
        raise error

    monkeypatch.setattr(Path, "replace", replace_or_fail)


def test_transient_permission_error_is_retried(existing_file, monkeypatch, no_retry_delays):
    mock_replace_failures(monkeypatch, 3)
    write_bytes_atomically(b"new", existing_file)
    assert read_all_files(existing_file.parent) == [b"new"]


def test_persistent_permission_error_reports_file_in_use(
    existing_file, monkeypatch, no_retry_delays
):
    mock_replace_failures(monkeypatch, 4)
    with pytest.raises(InputError, match=r"orders\.csv: another program .* Close it in Excel"):
        write_bytes_atomically(b"new", existing_file)
    assert read_all_files(existing_file.parent) == [b"old"]


@windows_only
def test_briefly_locked_file_is_replaced(existing_file, monkeypatch):
    monkeypatch.setattr(filesystem, "_RETRY_DELAYS_S", (0.05,) * 1000)
    threading.Timer(0.2, existing_file.open("rb").close).start()
    write_bytes_atomically(b"new", existing_file)
    assert read_all_files(existing_file.parent) == [b"new"]


@windows_only
def test_locked_file_is_unchanged(existing_file, no_retry_delays):
    with existing_file.open("rb"), pytest.raises(InputError, match="Close it in Excel"):
        write_bytes_atomically(b"new", existing_file)
    assert read_all_files(existing_file.parent) == [b"old"]


def test_read_only_file_is_unchanged_and_leaves_no_temp_file(existing_file):
    existing_file.chmod(0o444)
    with pytest.raises(InputError, match="it is read-only"):
        write_bytes_atomically(b"new", existing_file)
    assert read_all_files(existing_file.parent) == [b"old"]


def test_device_path_is_rejected():
    with pytest.raises(InputError, match="names a device"):
        filesystem.require_replaceable(Path(os.devnull))


@windows_only
@pytest.mark.parametrize("name", ["NUL", "aux", "COM7"])
def test_device_name_is_rejected_even_if_device_is_absent(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="names a device"):
        write_bytes_atomically(b"new", Path(name))
    assert read_all_files(tmp_path) == []


@pytest.mark.parametrize(
    ("title", "name"),
    [
        ("S&P 500", "S&P 500.csv"),
        ("60/40: mine?", "60_40_ mine_.csv"),
        ("AUX", "_AUX.csv"),
        ("con.de, SAP.DE", "_con.de, SAP.DE.csv"),
        ("COM1 ", "_COM1 .csv"),
        ("Consumer", "Consumer.csv"),
    ],
)
def test_safe_file_name_is_valid_on_windows(title, name):
    assert make_safe_file_name(title, "csv") == name


@given(st.text(st.sampled_from('aux NUL.com1<>:"/\\|?*\n삼'), max_size=300))
def test_safe_file_name_is_writable_for_any_title(tmp_path_factory, title):
    directory = tmp_path_factory.mktemp("titles")
    name = make_safe_file_name(title, "csv")
    write_bytes_atomically(b"new", directory / name)
    assert read_all_files(directory) == [b"new"]
