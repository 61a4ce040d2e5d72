"""Support modules and shared constants for build_package.py. See docs/packages.md."""

import tomllib
from pathlib import Path

BUNDLE_DIRECTORY = Path(__file__).resolve().parent
PROJECT_ROOT = BUNDLE_DIRECTORY.parents[2]
VERSION = tomllib.loads((PROJECT_ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
