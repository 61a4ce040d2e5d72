"""Creates the Linux package, an xz-compressed tar archive."""

import lzma
import shutil
import subprocess
import tarfile
from pathlib import Path

from bundle import BUNDLE_DIRECTORY, PROJECT_ROOT

PACKAGE_SUFFIX = ".tar.xz"
# The x86 filter improves the compression of machine code. The 96 MiB dictionary is large enough to
# match content that two libraries have in common.
_XZ_FILTERS = [{"id": lzma.FILTER_X86}, {"id": lzma.FILTER_LZMA2, "dict_size": 96 << 20}]


def create_package(build_directory: Path, output_path: Path) -> None:
    """Strip the frozen application, add its desktop integration files, and archive it."""
    app_directory = build_directory / "stockmap"
    desktop_directory = app_directory / "desktop"
    _strip_libraries(app_directory)
    shutil.copytree(BUNDLE_DIRECTORY / "desktop", desktop_directory, dirs_exist_ok=True)
    shutil.copy(PROJECT_ROOT / "resources" / "icon.svg", desktop_directory / "stockmap.svg")
    with (
        lzma.open(output_path, "wb", filters=_XZ_FILTERS) as stream,
        tarfile.open(fileobj=stream, mode="w") as archive,
    ):
        for path in (app_directory, *sorted(app_directory.rglob("*"), key=_get_sort_key)):
            archive_name = path.relative_to(build_directory)
            archive.add(path, archive_name, recursive=False, filter=_clear_ownership)


def _strip_libraries(app_directory: Path) -> None:
    """Remove debug symbols, except in *.libs: strip can corrupt files that auditwheel patched."""
    library_paths = [
        path
        for path in app_directory.rglob("*.so*")
        if ".so" in path.suffixes and not path.is_symlink() and path.parent.suffix != ".libs"
    ]
    subprocess.run(["strip", "--strip-unneeded", *library_paths], check=True)


def _get_sort_key(path: Path) -> tuple[tuple[str, ...], Path]:
    """Sort directories first, then group similar files, such as the two copies of OpenBLAS."""
    group = () if path.is_dir() else (path.suffix, path.parent.suffix)
    return group, path


def _clear_ownership(member: tarfile.TarInfo) -> tarfile.TarInfo:
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)
