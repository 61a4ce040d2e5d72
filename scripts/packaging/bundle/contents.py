"""The modules and files that a package includes and excludes."""

import os
import sys
import sysconfig
from collections.abc import Iterable
from fnmatch import fnmatch
from pathlib import Path

from bundle import PROJECT_ROOT
from stockmap.utils.locales import LANGUAGE_NAMES, SOURCE_LANGUAGE

# An entry in PyInstaller's table of contents: destination, source and type code, such as "BINARY".
# The source of a "SYMLINK" is its relative target.
type TocEntry = tuple[str, str, str]

# Imported dynamically or by extension modules, which PyInstaller's analysis cannot detect.
HIDDEN_IMPORTS = [
    *("kernel_cache", "numba._devicearray", "numba.mviewbuf"),
    *("PySide6.support.deprecated", "tzdata"),
]

# These are imported only by code that stockmap never runs, or as optional dependencies.
EXCLUDED_MODULES = [
    # Development tools, which some libraries import if they are installed
    *("_pytest", "hypothesis", "mypy", "pytest", "setuptools", "pkg_resources", "_distutils_hack"),
    "pydoc_data",
    # Terminal libraries and other GUI toolkits. readline is also licensed under the GPL.
    *("curses", "readline", "tkinter", "matplotlib", "IPython"),
    # pandas' optional I/O dependencies. calamine reads workbooks, and Qt writes images.
    *("lxml", "PIL", "jinja2", "psutil", "yaml", "cryptography"),
    # Arrow's RPC, cloud file systems and other formats
    *(f"pyarrow.{name}" for name in ("_azurefs", "_gcsfs", "_hdfs", "_s3fs", "_orc", "orc")),
    *(f"pyarrow.{name}" for name in ("cuda", "flight", "tests")),
    *("PySide6.QtNetwork", "PySide6.QtTest", "PySide6.QtUiTools"),
    # numba's threading layers and other compilation targets. The kernels run on Python threads.
    *(f"numba.np.ufunc.{name}" for name in ("omppool", "tbbpool")),
    *("numba.cuda", "numba.pycc", "numba.testing", "numba.tests"),
]

# Matched against the lower-case destination path in the package.
EXCLUDED_FILE_PATTERNS = [
    # Qt: the GUI paints without OpenGL, and reads only PNG and SVG images.
    "*opengl32sw.dll",
    *(f"*/imageformats/*q{name}.*" for name in ("gif", "icns", "ico", "jpeg", "pdf", "tga")),
    *(f"*/imageformats/*q{name}.*" for name in ("tiff", "wbmp", "webp", "macheif", "macjp2")),
    # Qt: plugins for embedded devices, and the libraries that only those plugins link
    *(f"*/plugins/{name}/*" for name in ("egldeviceintegrations", "generic")),
    *(f"*/platforms/*q{name}*" for name in ("direct2d", "eglfs", "linuxfb", "minimal", "v")),
    "*virtualkeyboard*",
    *(f"*qt*{name}*" for name in ("eglfs", "6network", "6qml", "6quick")),
    # Windows 10 includes the C runtime, and loads its copy in preference to a bundled one.
    *("ucrtbase.dll", "api-ms-win-*"),
    # Type stubs, sources, headers, static libraries and tests
    *("*.pyi", "*.pxd", "*.pyx", "*.tp", "*.h", "*.c", "*.cpp", "*.build", "*.lib", "*.a"),
    "*/tests/*",
    # Example datasets, and stdnum's tables for identifiers other than those of securities
    *("sklearn/datasets/*", "stdnum/*.dat"),
    "*info/direct_url.json",  # contains a path on the build machine
]

# Qt's translations and Babel's CLDR data have files for every language.
LOCALE_FILE_PATTERNS = ["pyside6/*translations/*", "babel/locale-data/*"]
# The names of those that stockmap loads. A CLDR locale such as de_CH inherits from de and root.
INCLUDED_LOCALE_FILE_PATTERNS = [
    "*/root.dat",
    *(f"*/{language}{territory}.dat" for language in LANGUAGE_NAMES for territory in ("", "_*")),
    *(f"*/qtbase_{language}.qm" for language in LANGUAGE_NAMES if language != SOURCE_LANGUAGE),
]

# System libraries whose version varies between distributions, or that a desktop may not have. The
# others, such as the C++ runtime and X11, are excluded because they must match the user's drivers.
BUNDLED_LINUX_LIBRARIES = [
    *("libpython*", "libbz2*", "libcrypto*", "libffi*", "liblzma*", "libmpdec*", "libsqlite3*"),
    "libssl*",
    *(
        f"libxcb-{name}.*"
        for name in ("cursor", "icccm", "image", "keysyms", "render-util", "util")
    ),
]
# If Python's installation has its own copy of one of these, as conda's does, that copy is bundled.
# Its extension modules use symbols that the system's older version may lack.
PYTHON_LIBRARIES = [*BUNDLED_LINUX_LIBRARIES, "libexpat*", "libzstd*"]


def filter_entries(entries: Iterable[TocEntry]) -> list[TocEntry]:
    """Remove excluded files, system libraries, and symlinks whose target was removed."""
    # PyInstaller keeps whichever copy of a library it finds first, which may be the system's.
    entries = [
        (destination, str(_find_python_library(destination) or source), type_code)
        for destination, source, type_code in entries
    ]
    included_entries = [
        (destination, source, type_code)
        for destination, source, type_code in entries
        if not _is_excluded_file(destination)
        and not (type_code == "BINARY" and _is_provided_by_system(Path(source)))
    ]
    destinations = {Path(destination) for destination, _, _ in included_entries}
    return [
        (destination, source, type_code)
        for destination, source, type_code in included_entries
        if type_code != "SYMLINK"
        or Path(os.path.normpath(Path(destination).parent / source)) in destinations
    ]


def is_from_wheel(path: Path) -> bool:
    """Return whether `path` is in this environment's site-packages directory."""
    return path.resolve().is_relative_to(Path(sysconfig.get_path("platlib")).resolve())


def find_project_modules() -> dict[str, Path]:
    """Return the source path of every stockmap module by name, as some are imported dynamically."""
    modules = {}
    for path in sorted((PROJECT_ROOT / "stockmap").rglob("*.py")):
        if path.stem != "__main__":
            name_parts = path.relative_to(PROJECT_ROOT).with_suffix("").parts
            modules[".".join(name_parts).removesuffix(".__init__")] = path
    return modules


def find_kernel_modules(modules: dict[str, Path]) -> list[str]:
    """Return the names of the `modules` that define numba kernels."""
    return [name for name, path in modules.items() if "@compile_kernel" in path.read_text("utf-8")]


def find_resource_files() -> list[tuple[str, str]]:
    """Return the source path and destination directory of each resource and compiled catalogue."""
    directory = PROJECT_ROOT / "resources"
    return [
        (str(path), str("stockmap" / path.parent.relative_to(PROJECT_ROOT)))
        for path in sorted([*directory.glob("*.*"), *directory.glob("locale/*/LC_MESSAGES/*.mo")])
    ]


def _is_excluded_file(destination: str) -> bool:
    if _matches_any_pattern(destination, LOCALE_FILE_PATTERNS):
        return not _matches_any_pattern(destination, INCLUDED_LOCALE_FILE_PATTERNS)
    return _matches_any_pattern(destination, EXCLUDED_FILE_PATTERNS)


def _find_python_library(name: str) -> Path | None:
    """Return the Python installation's own copy of one of `PYTHON_LIBRARIES`, if it has one."""
    path = Path(sys.base_prefix, "lib", name)
    return path if _matches_any_pattern(name, PYTHON_LIBRARIES) and path.is_file() else None


def _is_provided_by_system(library_path: Path) -> bool:
    if sys.platform == "win32":  # under Wine, this directory holds substitutes for Windows' DLLs
        return library_path.is_relative_to(os.environ["SYSTEMROOT"])
    if sys.platform == "linux":
        return not (
            is_from_wheel(library_path)
            or library_path == _find_python_library(library_path.name)
            or _matches_any_pattern(library_path.name, BUNDLED_LINUX_LIBRARIES)
        )
    return False  # PyInstaller collects no macOS system libraries


def _matches_any_pattern(path: str, patterns: Iterable[str]) -> bool:
    return any(fnmatch(Path(path).as_posix().lower(), pattern) for pattern in patterns)
