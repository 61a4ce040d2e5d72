"""Creates the Windows package, an NSIS installer."""

import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from bundle import BUNDLE_DIRECTORY, VERSION

PACKAGE_SUFFIX = "-setup.exe"
_US_ENGLISH_LANGUAGE_ID = 0x0409
_UNICODE_CODE_PAGE = 0x04B0


def create_package(build_directory: Path, output_path: Path) -> None:
    """Compile installer.nsi for the frozen application in `build_directory`."""
    makensis_path = shutil.which("makensis")
    if not makensis_path:
        raise SystemExit(
            "The app is frozen, but makensis is not on the PATH. On a machine with NSIS, run: "
            f"python scripts/packaging/build_package.py --pack {build_directory.name}"
        )
    app_directory = build_directory / "stockmap"
    uninstall_script = build_directory / "uninstall_files.nsh"
    uninstall_script.write_text("\n".join(iter_uninstall_commands(app_directory)), "utf-8-sig")
    defines = {
        "VERSION": VERSION,
        "APP_DIRECTORY": app_directory,
        "ICON": build_directory / "stockmap.ico",
        "UNINSTALL_SCRIPT": uninstall_script,
        "INSTALLED_SIZE_KB": sum(path.stat().st_size for path in app_directory.rglob("*")) // 1024,
        "OUTPUT_PATH": output_path,
    }
    options = ["-V2", "-WX", *(f"-D{name}={value}" for name, value in defines.items())]
    subprocess.run([makensis_path, *options, BUNDLE_DIRECTORY / "installer.nsi"], check=True)


def iter_uninstall_commands(app_directory: Path) -> Iterator[str]:
    """Yield NSIS commands that delete each installed file, and each directory once it is empty.

    Nothing is deleted recursively, so files that the user added are preserved.
    """
    for path in sorted(app_directory.rglob("*"), reverse=True):
        command = "RMDir" if path.is_dir() else "Delete"
        escaped_path = str(PureWindowsPath(path.relative_to(app_directory))).replace("$", "$$")
        yield f'{command} "$INSTDIR\\{escaped_path}"'


def build_version_resource() -> object:
    """Build the executables' VERSIONINFO resource, which Explorer and Task Manager display."""
    from PyInstaller.utils.win32 import versioninfo

    version_numbers = (*map(int, VERSION.split(".")[:3]), 0)
    fields = {
        "FileDescription": "stockmap",
        "ProductName": "stockmap",
        "FileVersion": VERSION,
        "ProductVersion": VERSION,
    }
    string_table = versioninfo.StringTable(
        f"{_US_ENGLISH_LANGUAGE_ID:04X}{_UNICODE_CODE_PAGE:04X}",
        [versioninfo.StringStruct(name, value) for name, value in fields.items()],
    )
    translation = versioninfo.VarStruct(
        "Translation", [_US_ENGLISH_LANGUAGE_ID, _UNICODE_CODE_PAGE]
    )
    return versioninfo.VSVersionInfo(
        versioninfo.FixedFileInfo(filevers=version_numbers, prodvers=version_numbers),
        [versioninfo.StringFileInfo([string_table]), versioninfo.VarFileInfo([translation])],
    )
