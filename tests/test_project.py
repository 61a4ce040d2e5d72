"""Tests of the wheel's contents and of the import-linter contracts."""

import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

PROJECT_ROOT = Path(__file__).parents[1]


def test_wheel_contains_every_module_and_resource(tmp_path):
    expected = set()
    for source, destination in {"stockmap": "stockmap", "resources": "stockmap/resources"}.items():
        copy_directory = tmp_path / source
        shutil.copytree(
            PROJECT_ROOT / source, copy_directory, ignore=shutil.ignore_patterns("__pycache__")
        )
        files = [
            path.relative_to(copy_directory) for path in copy_directory.rglob("*") if path.is_file()
        ]
        expected |= {f"{destination}/{path.as_posix()}" for path in files}
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(PROJECT_ROOT / name, tmp_path)
    script = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    (wheel_path,) = tmp_path.glob("dist/*.whl")
    with ZipFile(wheel_path) as wheel:
        assert {name for name in wheel.namelist() if name.startswith("stockmap/")} == expected


def run_import_linter(tmp_path, module_path, statement):
    """Run import-linter on a copy of the package with an extra module that holds `statement`."""
    shutil.copytree(
        PROJECT_ROOT / "stockmap",
        tmp_path / "stockmap",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    shutil.copy(PROJECT_ROOT / "pyproject.toml", tmp_path)
    (tmp_path / module_path).write_text(statement)
    script = "from importlinter.cli import lint_imports; raise SystemExit(lint_imports())"
    return subprocess.run(
        [sys.executable, "-X", "utf8", "-c", script], cwd=tmp_path, capture_output=True
    )


@pytest.mark.parametrize("statement", ["import PySide6", "import stockmap.storage.document"])
def test_import_contracts_detect_forbidden_import(statement, tmp_path):
    process = run_import_linter(tmp_path, "stockmap/stats/intruder.py", statement)
    assert process.returncode == 1
    assert b"stockmap.stats.intruder" in process.stdout


def test_import_contracts_detect_import_cycle(tmp_path):
    process = run_import_linter(
        tmp_path, "stockmap/gui/widgets/intruder.py", "import stockmap.gui.main_window"
    )
    assert b"No cycles are allowed in stockmap.gui" in process.stdout
