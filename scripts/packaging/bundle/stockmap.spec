# The PyInstaller specification, run by scripts/packaging/build_package.py.
import sys
from pathlib import Path

from PIL import Image
from PyInstaller.utils.hooks import copy_metadata

sys.path.insert(0, str(Path(SPECPATH).parent))
from bundle import BUNDLE_DIRECTORY, PROJECT_ROOT, contents, icons, licences

work_directory = Path(workpath)
icon_path = work_directory / "stockmap.png"
icons.render_icon(icon_path)
modules = contents.find_project_modules()

analysis = Analysis(
    [str(BUNDLE_DIRECTORY / "app" / "launch.py")],
    pathex=[str(PROJECT_ROOT), str(BUNDLE_DIRECTORY / "app")],
    hiddenimports=[*modules, *contents.HIDDEN_IMPORTS],
    datas=contents.find_resource_files() + copy_metadata("stockmap"),
    hookspath=[str(BUNDLE_DIRECTORY / "hooks")],
    excludes=contents.EXCLUDED_MODULES,
    # Kernel modules are shipped as source, because the kernel cache is stamped with its hash.
    module_collection_mode=dict.fromkeys(contents.find_kernel_modules(modules), "py"),
    # Separate files compress better than the PYZ archive, which every executable would embed.
    noarchive=True,
)
entries = contents.filter_entries(analysis.binaries + analysis.datas)
entries += licences.collect_licences(entries, work_directory / "licences")

if sys.platform == "win32":
    from bundle.windows import build_version_resource

    # The names must differ by more than case, since the file system is case-insensitive.
    has_console_by_name = {"stockmap": True, "stockmap-window": False}
    executable_options = {"icon": str(icon_path), "version": build_version_resource()}
    Image.open(icon_path).save(Path(DISTPATH, "stockmap.ico"))  # used by the installer
else:
    has_console_by_name = {"stockmap": sys.platform != "darwin"}
    executable_options = {}

archive = PYZ(analysis.pure)
executables = [
    EXE(
        archive,
        analysis.scripts,
        name=name,
        console=has_console,
        exclude_binaries=True,
        **executable_options,
    )
    for name, has_console in has_console_by_name.items()
]
collection = COLLECT(*executables, entries, name="stockmap")

if sys.platform == "darwin":
    from bundle.macos import BUNDLE_IDENTIFIER, INFO_PLIST

    BUNDLE(
        collection,
        name="stockmap.app",
        icon=str(icon_path),
        bundle_identifier=BUNDLE_IDENTIFIER,
        info_plist=INFO_PLIST,
    )
else:
    app_directory = Path(collection.name)
    (app_directory / "_internal" / "licences").rename(app_directory / "licences")
