"""Build a self-contained stockmap package for the current platform, into dist/.

    uv run --no-dev --group package scripts/packaging/build_package.py

The application is frozen into build/ with PyInstaller, and then packed into an installer or an
archive. See docs/packages.md.
"""

import argparse
import platform
import subprocess
import sys
import sysconfig
from importlib import metadata
from pathlib import Path

from bundle import BUNDLE_DIRECTORY, PROJECT_ROOT, VERSION, linux, macos, windows

MAX_PACKAGE_BYTES = 130_000_000
PLATFORM_MODULES = {"linux": linux, "macos": macos, "windows": windows}


def get_host_target() -> str:
    """Return this machine's target name, such as "windows-x64" or "linux-x86_64"."""
    if sys.platform == "win32":
        architecture = sysconfig.get_platform().removeprefix("win-").replace("amd64", "x64")
        return f"windows-{architecture}"
    system = "macos" if sys.platform == "darwin" else "linux"
    return f"{system}-{platform.machine()}"


def freeze_app(build_directory: Path) -> None:
    """Run PyInstaller, which writes the application to `build_directory`/stockmap."""
    # The frozen application reads its version from the installed package's metadata.
    installed_version = metadata.version("stockmap")
    if installed_version != VERSION:
        raise SystemExit(f"stockmap {installed_version} is installed. Install {VERSION} first.")
    command = [
        *(sys.executable, "-m", "PyInstaller", "--noconfirm", "--clean", "--log-level=WARN"),
        *("--distpath", build_directory, "--workpath", build_directory / "work"),
        BUNDLE_DIRECTORY / "stockmap.spec",
    ]
    subprocess.run(command, check=True)


def pack_app(build_directory: Path, dist_directory: Path) -> None:
    """Pack the frozen application, and move the package to `dist_directory`.

    The name of `build_directory` is the target, which selects the package format.

    Raises:
        SystemExit: If nothing is frozen, or the package exceeds `MAX_PACKAGE_BYTES`.
    """
    if not (build_directory / "stockmap").is_dir():
        raise SystemExit(f"There is no frozen app in {build_directory}. Run with --freeze first.")
    target = build_directory.name
    platform_module = PLATFORM_MODULES[target.partition("-")[0]]
    package_path = build_directory / f"stockmap-{VERSION}-{target}{platform_module.PACKAGE_SUFFIX}"
    platform_module.create_package(build_directory, package_path)
    size = package_path.stat().st_size
    if size > MAX_PACKAGE_BYTES:
        raise SystemExit(
            f"{package_path} is {size / 1e6:.1f} MB, above the limit of "
            f"{MAX_PACKAGE_BYTES / 1e6:g} MB."
        )
    dist_directory.mkdir(exist_ok=True)
    output_path = package_path.replace(dist_directory / package_path.name)
    print(f"{output_path}: {size / 1e6:.1f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    steps = parser.add_mutually_exclusive_group()
    steps.add_argument("--freeze", action="store_true", help="only freeze the application")
    steps.add_argument(
        "--pack", metavar="TARGET", help="only pack the frozen application in build/TARGET"
    )
    arguments = parser.parse_args()
    build_directory = PROJECT_ROOT / "build" / (arguments.pack or get_host_target())
    if not arguments.pack:
        freeze_app(build_directory)
    if not arguments.freeze:
        pack_app(build_directory, PROJECT_ROOT / "dist")


if __name__ == "__main__":
    main()
