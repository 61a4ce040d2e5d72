"""Collects the licence texts of every bundled component. A missing licence fails the build."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
from importlib import metadata
from pathlib import Path, PurePath

from bundle import BUNDLE_DIRECTORY, VERSION
from bundle.contents import TocEntry, is_from_wheel

NOTICES_DIRECTORY = BUNDLE_DIRECTORY / "notices"
_LICENCE_NAME_PATTERN = re.compile(r"licen[cs]e|copying|notice|copyright", re.IGNORECASE)
# Qt's wheels do not contain its open-source licences, so notices/Qt provides them.
_SKIPPED_DISTRIBUTIONS = ("stockmap", "pyside6_essentials", "shiboken6")
# Python's licence is collected separately, and SQLite is in the public domain.
_SKIPPED_CONDA_PACKAGES = ("python", "libpython", "libsqlite")

type LicencePaths = dict[str, list[Path]]  # by component name


def collect_licences(entries: list[TocEntry], output_directory: Path) -> list[TocEntry]:
    """Replace `output_directory` with the licences of the components in `entries`.

    Returns:
        Entries that add the written files to the package's `licences` directory.

    Raises:
        SystemExit: If no licence is found for a component.
    """
    shutil.rmtree(output_directory, ignore_errors=True)
    shutil.copytree(NOTICES_DIRECTORY / "Qt", output_directory / "Qt")
    licence_paths = {f"Python {sys.version.split()[0]}": _find_python_licences()}
    licence_paths |= _find_distribution_licences(entries)
    for _, source, type_code in entries:
        if type_code == "BINARY" and not is_from_wheel(Path(source)):
            licence_paths |= _find_library_licences(Path(source))

    for component, paths in licence_paths.items():
        if not paths:
            raise SystemExit(f"Found no licence for {component}.")
        (output_directory / component).mkdir()
        # Concatenated, because some of the original paths would exceed Windows' length limit.
        texts = (f"==== {path.name} ====\n\n".encode() + path.read_bytes() for path in paths)
        (output_directory / component / "LICENCE.txt").write_bytes(b"\n\n".join(texts))

    readme_template = (NOTICES_DIRECTORY / "README.txt").read_text("utf-8")
    readme = readme_template.format(version=VERSION, qt=metadata.version("PySide6-Essentials"))
    (output_directory / "README.txt").write_text(readme, "utf-8")
    return [
        (str("licences" / path.relative_to(output_directory)), str(path), "DATA")
        for path in sorted(output_directory.rglob("*"))
        if path.is_file()
    ]


def _find_python_licences() -> list[Path]:
    directories = Path(sys.base_prefix), Path(sysconfig.get_path("stdlib"))
    return [path for directory in directories for path in directory.glob("LICENSE*.txt")]


def _get_top_level_name(path: str | PurePath) -> str:
    return Path(path).parts[0].partition(".")[0]


def _find_distribution_licences(entries: list[TocEntry]) -> LicencePaths:
    """Find the licences of the installed distributions that have a module in `entries`."""
    bundled_names = {_get_top_level_name(destination) for destination, _, _ in entries}
    bundled_names.add("PyInstaller")  # its bootloader is part of every executable
    licence_paths = {}
    for distribution in metadata.distributions(path=[sysconfig.get_path("platlib")]):
        if distribution.name.lower().replace("-", "_") in _SKIPPED_DISTRIBUTIONS:
            continue
        files = distribution.files or []
        if bundled_names & {_get_top_level_name(file) for file in files if file.suffix == ".py"}:
            licence_paths[f"{distribution.name} {distribution.version}"] = [
                Path(file.locate())
                for file in files
                if (_LICENCE_NAME_PATTERN.match(file.name) or "licenses" in file.parts)
                and file.suffix not in (".py", ".pyc")
            ]
    return licence_paths


def _find_library_licences(library_path: Path) -> LicencePaths:
    """Find the licences of a shared library that is from conda, Debian or the Python installation.

    The result is empty if no separate licence is needed. A library of unknown origin is returned
    with an empty list.
    """
    python_prefix = Path(sys.base_prefix).resolve()
    library_path = library_path.parent.resolve() / library_path.name
    for record_path in python_prefix.glob("conda-meta/*.json"):
        package = json.loads(record_path.read_text("utf-8"))
        if library_path in (python_prefix / name for name in package["files"]):
            if package["name"] in _SKIPPED_CONDA_PACKAGES:
                return {}
            licence_directory = Path(package["extracted_package_dir"], "info", "licenses")
            text_paths = [
                path
                for path in licence_directory.rglob("*")
                if path.is_file() and path.suffix.lower() not in (".docx", ".rtf")
            ]
            return {f"{package['name']} {package['version']}": text_paths}
    if debian_licences := _find_debian_licences(library_path):
        return debian_licences
    # Python's licence covers the libraries that its installer includes.
    return {} if library_path.is_relative_to(python_prefix) else {library_path.name: []}


def _find_debian_licences(library_path: Path) -> LicencePaths:
    """Find the owning Debian package's copyright file, and the common licences that it cites."""
    if not shutil.which("dpkg"):
        return {}
    # A wildcard, because dpkg may record the file under /lib or /usr/lib, which are one directory.
    pattern = f"*/{library_path.parent.name}/{library_path.name}"
    result = subprocess.run(["dpkg", "-S", pattern], capture_output=True, text=True)
    package_name = result.stdout.partition(":")[0]
    if not package_name:
        return {}
    copyright_path = Path("/usr/share/doc", package_name, "copyright")
    copyright_text = copyright_path.read_text("utf-8")
    cited_paths = set(re.findall(r"/usr/share/common-licenses/[\w.-]*\w", copyright_text))
    return {package_name: [copyright_path, *map(Path, sorted(cited_paths))]}
