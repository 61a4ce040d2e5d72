"""Overrides the default hook, which also collects Arrow's RPC, cloud clients and C++ headers."""

from PyInstaller.utils.hooks import collect_delvewheel_libs_directory, collect_submodules

# Imported by extension modules, which PyInstaller's analysis cannot detect.
hiddenimports = [
    *("pyarrow.acero", "pyarrow.pandas_compat", "pyarrow.substrait", "pyarrow._json"),
    *collect_submodules("pyarrow.vendored"),
]
datas, binaries = collect_delvewheel_libs_directory("pyarrow")
