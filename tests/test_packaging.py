"""Tests for the package build in scripts/packaging."""

import ast
import os
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from stockmap.utils.locales import LANGUAGE_NAMES, SOURCE_LANGUAGE

PACKAGING_DIRECTORY = Path(__file__).parents[1] / "scripts" / "packaging"


@pytest.fixture
def import_script(monkeypatch):
    """Return `import_module`, with the packaging scripts on `sys.path`."""
    monkeypatch.syspath_prepend(PACKAGING_DIRECTORY)
    return import_module


def create_files(directory, *names):
    """Create each file with its name as its contents, and return `directory`."""
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(name)
    return directory


def test_stockmap_imports_no_excluded_module(import_script):
    contents = import_script("bundle.contents")
    imported_names = set()
    for path in contents.find_project_modules().values():
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                parent = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                imported_names |= {f"{parent}{alias.name}." for alias in node.names}
    assert "pyarrow.parquet." in imported_names
    excluded_prefixes = tuple(f"{name}." for name in contents.EXCLUDED_MODULES)
    assert not [name for name in imported_names if name.startswith(excluded_prefixes)]


def test_every_kernel_module_is_bundled_as_source(import_script):
    from numba.core.dispatcher import Dispatcher

    contents = import_script("bundle.contents")
    modules = contents.find_project_modules()
    values = [value for name in modules for value in vars(import_module(name)).values()]
    kernel_modules = {value.__module__ for value in values if isinstance(value, Dispatcher)}
    assert kernel_modules
    assert kernel_modules <= set(contents.find_kernel_modules(modules))


def test_kernel_cache_stamp_depends_on_source_not_executable(import_script, tmp_path, monkeypatch):
    source_path = create_files(tmp_path, "kernel.py") / "kernel.py"
    kernel_cache = import_script("bundle.app.kernel_cache")
    locator = kernel_cache.KernelCacheLocator(create_files, str(source_path))  # any function works
    stamp = locator.get_source_stamp()
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    assert locator.get_source_stamp() == stamp
    source_path.write_text("upgraded")
    assert locator.get_source_stamp() != stamp


def test_filter_entries_removes_excluded_files_and_their_symlinks(import_script):
    included = [
        "PySide6/plugins/platforms/qwindows.dll",
        "PySide6/Qt/plugins/platforms/libqxcb.so",
        "PySide6/Qt/lib/libQt6Svg.so.6",
        "PySide6/plugins/imageformats/qsvg.dll",
    ]
    excluded = ["PySide6/opengl32sw.dll", "PySide6/Qt/lib/libQt6Quick.so.6", "ucrtbase.dll"]
    entries = [(path, path, "DATA") for path in included + excluded]
    entries += [(name, f"PySide6/Qt/lib/libQt6{name}.so.6", "SYMLINK") for name in ("Svg", "Quick")]
    filtered_entries = import_script("bundle.contents").filter_entries(entries)
    assert [destination for destination, _, _ in filtered_entries] == [*included, "Svg"]


def test_filter_entries_keeps_locale_files_of_supported_languages_only(import_script):
    included = [
        *(f"babel/locale-data/{name}.dat" for name in ("root", "en", "en_001", "de_CH", "ko")),
        "babel/global.dat",
        "PySide6/Qt/translations/qtbase_ko.qm",
        "PySide6/translations/qtbase_de.qm",
    ]
    excluded = [
        *(f"babel/locale-data/{name}.dat" for name in ("kok", "kok_Deva_IN", "hsb_DE")),
        *(f"PySide6/Qt/translations/{name}.qm" for name in ("qtbase_lv", "qt_help_ko", "qt_ko")),
    ]
    entries = [(path, path, "DATA") for path in included + excluded]
    filtered_entries = import_script("bundle.contents").filter_entries(entries)
    assert [destination for destination, _, _ in filtered_entries] == included


def test_resource_files_include_every_compiled_catalogue(import_script):
    destinations = {
        Path(directory, Path(source).name).as_posix()
        for source, directory in import_script("bundle.contents").find_resource_files()
    }
    assert "stockmap/resources/sample.parquet" in destinations
    assert {path for path in destinations if "/locale/" in path} == {
        f"stockmap/resources/locale/{language}/LC_MESSAGES/stockmap.mo"
        for language in LANGUAGE_NAMES.keys() - {SOURCE_LANGUAGE}
    }


def test_filter_entries_removes_windows_system_libraries(import_script, tmp_path, monkeypatch):
    contents = import_script("bundle.contents")
    monkeypatch.setenv("SYSTEMROOT", str(tmp_path / "windows"))
    monkeypatch.setattr(sys, "platform", "win32")
    system_entry = ("icuuc.dll", str(tmp_path / "windows/system32/icuuc.dll"), "BINARY")
    python_entry = ("python312.dll", str(tmp_path / "python/python312.dll"), "BINARY")
    assert contents.filter_entries([system_entry, python_entry]) == [python_entry]


def test_filter_entries_prefers_pythons_own_libraries(import_script, tmp_path, monkeypatch):
    contents = import_script("bundle.contents")
    create_files(tmp_path / "lib", "libexpat.so.1", "libstdc++.so.6")
    monkeypatch.setattr(sys, "base_prefix", str(tmp_path))
    monkeypatch.setattr(sys, "platform", "linux")
    names = "libexpat.so.1", "libstdc++.so.6", "libzstd.so.1"
    entries = [(name, f"/usr/lib/{name}", "BINARY") for name in names]
    assert contents.filter_entries(entries) == [
        ("libexpat.so.1", str(tmp_path / "lib/libexpat.so.1"), "BINARY")
    ]


def test_licences_are_collected_for_bundled_components_only(import_script, tmp_path):
    import_script("bundle.licences").collect_licences([("pandas/io/api.pyc", "", "DATA")], tmp_path)
    (licence_path,) = tmp_path.glob("pandas */LICENCE.txt")
    assert b"Redistribution and use" in licence_path.read_bytes()
    assert list(tmp_path.glob("Python 3*/LICENCE.txt"))
    assert not list(tmp_path.glob("pytest*"))
    assert "LESSER GENERAL PUBLIC" in (tmp_path / "Qt/LGPL-3.0.txt").read_text()


def test_library_without_licence_fails_the_build(import_script, tmp_path):
    library_path = create_files(tmp_path, "libstray.so") / "libstray.so"
    entries = [(library_path.name, str(library_path), "BINARY")]
    with pytest.raises(SystemExit, match=r"no licence for libstray\.so"):
        import_script("bundle.licences").collect_licences(entries, tmp_path / "out")


def test_uninstall_commands_delete_files_before_their_directory(import_script, tmp_path):
    app_directory = create_files(tmp_path, "a.exe", "b c/$d.pyc")
    assert list(import_script("bundle.windows").iter_uninstall_commands(app_directory)) == [
        r'Delete "$INSTDIR\b c\$$d.pyc"',
        r'RMDir "$INSTDIR\b c"',
        r'Delete "$INSTDIR\a.exe"',
    ]


def test_package_above_size_limit_is_rejected(import_script, tmp_path, monkeypatch):
    build_package = import_script("build_package")
    build_directory = create_files(tmp_path / "windows-x64", "stockmap/stockmap.exe")
    dist_directory = tmp_path / "dist"
    monkeypatch.setattr(
        build_package.windows, "create_package", lambda _, path: path.write_bytes(bytes(100))
    )
    monkeypatch.setattr(build_package, "MAX_PACKAGE_BYTES", 99)
    with pytest.raises(SystemExit, match="above"):
        build_package.pack_app(build_directory, dist_directory)
    assert not dist_directory.exists()

    monkeypatch.setattr(build_package, "MAX_PACKAGE_BYTES", 100)
    build_package.pack_app(build_directory, dist_directory)
    assert [path.name for path in dist_directory.iterdir()] == [
        f"stockmap-{build_package.VERSION}-windows-x64-setup.exe"
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="the install script is Linux-only")
def test_desktop_install_escapes_path_and_preserves_other_executable(tmp_path):
    app_directory = create_files(
        tmp_path / "100% $mine", "stockmap", "_internal/x", "desktop/stockmap.svg"
    )
    shutil.copytree(
        PACKAGING_DIRECTORY / "bundle/desktop", app_directory / "desktop", dirs_exist_ok=True
    )
    install_script = app_directory / "desktop/install"
    local_directory = create_files(tmp_path / ".local", "bin/stockmap")
    desktop_entry = local_directory / "share/applications/stockmap.desktop"
    environment = {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}

    subprocess.run([install_script], env=environment, check=True)
    expected_line = rf'Exec="{tmp_path}/100%% \\$mine/stockmap" %f'
    assert expected_line in desktop_entry.read_text().splitlines()
    subprocess.run([install_script, "--remove"], env=environment, check=True)
    assert not desktop_entry.exists()
    assert (local_directory / "bin/stockmap").read_text() == "bin/stockmap"
