"""The macOS bundle's Info.plist and disk image. Untested: this has never run on macOS."""

import shutil
import subprocess
from pathlib import Path

from bundle import VERSION

BUNDLE_IDENTIFIER = "app.stockmap"
_DOCUMENT_TYPE_IDENTIFIER = f"{BUNDLE_IDENTIFIER}.map"
INFO_PLIST = {
    "CFBundleShortVersionString": VERSION,
    "CFBundleVersion": VERSION,
    "CFBundleDocumentTypes": [
        {
            "CFBundleTypeName": "stockmap map",
            "CFBundleTypeRole": "Editor",
            "LSHandlerRank": "Owner",
            "LSItemContentTypes": [_DOCUMENT_TYPE_IDENTIFIER],
        }
    ],
    "UTExportedTypeDeclarations": [
        {
            "UTTypeIdentifier": _DOCUMENT_TYPE_IDENTIFIER,
            "UTTypeDescription": "stockmap map",
            "UTTypeConformsTo": ["public.data"],
            "UTTypeTagSpecification": {"public.filename-extension": ["stockmap"]},
        }
    ],
}
PACKAGE_SUFFIX = ".dmg"


def create_package(build_directory: Path, output_path: Path) -> None:
    """Write a disk image that contains the app bundle and a link to /Applications."""
    volume_directory = build_directory / "volume"
    shutil.rmtree(volume_directory, ignore_errors=True)
    shutil.copytree(
        build_directory / "stockmap.app", volume_directory / "stockmap.app", symlinks=True
    )
    (volume_directory / "Applications").symlink_to("/Applications")
    options = ["-ov", "-format", "ULMO", "-volname", "stockmap", "-srcfolder", volume_directory]
    subprocess.run(["hdiutil", "create", *options, output_path], check=True)
