"""Discovery of input files, and format detection by content rather than by extension."""

import io
import os
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import IO
from xml.etree.ElementTree import Element

import pandas as pd
import pyarrow as pa

from stockmap.tabular import size_limits
from stockmap.tabular.delimited import read_delimited_text
from stockmap.tabular.encodings import detect_encoding, iter_text_chunks
from stockmap.tabular.grid import Grid
from stockmap.tabular.markup import parse_ofx, parse_xml
from stockmap.tabular.parse_options import ParseOptions
from stockmap.tabular.workbooks import read_workbook
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr

Paths = str | Path | Sequence[str | Path]

SUPPORTED_EXTENSIONS = {
    *(".csv", ".tsv", ".txt", ".ofx", ".qfx", ".xml"),
    *(".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet", ".pq"),
}
_HIDDEN_PREFIXES = (".", "~$", "__MACOSX")
_NON_DATA_FILE_PATTERN = re.compile(
    r"(read[ _-]?me|licen[cs]e|changelog|listing|notes)(\b|_)", re.IGNORECASE
)
_ZIP_ENCRYPTED_FLAG = 1
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_FLEX_ROOT_TAG = b"<FlexQueryResponse"
_MARKUP_PATTERN = re.compile(
    rb".{0,200}OFXHEADER|\W*(<[?!].*)?<(OFX>|FlexQueryResponse)", re.DOTALL
)
_CHUNK_BYTES = 1_000_000


@dataclass(frozen=True)
class InputFile:
    """A file whose content is read lazily and cached.

    Attributes:
        path: File path. An archive member has a path as if the archive were a directory.
        name: Name in messages and in the keys of `ParseOptions.tickers`.
        in_directory: Whether the file was found in a directory or an archive.
        open_stream: Opens content that is not a file on disk, such as an archive member.
        encoding: Encoding specified by the user, or None to detect it.
        decimal: Decimal mark specified by the user, or None to infer it.
        size: Uncompressed size in bytes, or 0 if it is unknown.
    """

    path: Path
    name: str
    in_directory: bool = False
    open_stream: Callable[[], IO[bytes]] | None = None
    encoding: str | None = None
    decimal: str | None = None
    size: int = 0

    @classmethod
    def from_text(cls, name: str, text: str) -> InputFile:
        """Create an in-memory file that contains `text`."""
        data = text.encode(errors="replace")
        return cls(Path(), name, False, partial(io.BytesIO, data), "utf_8", size=len(data))

    def with_parse_options(self, parse_options: ParseOptions) -> InputFile:
        """Return a copy with the options' encoding and decimal mark.

        If neither changes, return `self`, so that the file is not read again.
        """
        encoding = parse_options.encoding or self.encoding
        decimal = parse_options.decimal or self.decimal
        file = replace(self, encoding=encoding, decimal=decimal)
        return self if file == self else file

    @property
    def is_volume_table(self) -> bool:
        """Whether the file name marks it as the volume table that accompanies a price file."""
        return self.path.stem.lower() in ("volume", "volumes")

    @property
    def is_markup(self) -> bool:
        """Whether the file is OFX or Interactive Brokers' Flex XML. Neither has any grids."""
        return bool(_MARKUP_PATTERN.match(self.leading_bytes.replace(b"\0", b"")))

    def parse_markup(self) -> Element:
        """Return the root element of a file for which `is_markup` is true."""
        size_limits.MARKUP_BYTE_LIMIT.check(self.size, self.name)
        with self._open_binary() as file:
            data = file.read()
        # OFX headers often declare the wrong encoding.
        chunks = iter_text_chunks(
            self.name, data, self.encoding or detect_encoding(self.name, data)
        )
        is_flex = _FLEX_ROOT_TAG in self.leading_bytes.replace(b"\0", b"")
        return (parse_xml if is_flex else parse_ofx)(self.name, chunks)

    def count_lines(self, max_count: int) -> int:
        """Count a text file's lines in constant memory, stopping once `max_count` is exceeded."""
        if self.leading_bytes.startswith((b"PAR1", *_WORKBOOK_SIGNATURES)) or self.is_markup:
            return 0
        line_count = 0
        with self._open_binary() as file:
            while line_count <= max_count and (chunk := file.read(_CHUNK_BYTES)):
                line_count += chunk.count(b"\n") or chunk.count(b"\r")
        return line_count

    def read_head(self, byte_count: int) -> InputFile:
        """Return an in-memory copy of the whole lines in the first `byte_count` bytes."""
        with self._open_binary() as file:
            data = file.read(byte_count)
        encoding = self.encoding or detect_encoding(self.name, data)
        text = "".join(iter_text_chunks(self.name, data, encoding))
        head = InputFile.from_text(self.name, text[: max(text.rfind("\n"), text.rfind("\r"))])
        return replace(head, decimal=self.decimal)

    @cached_property
    def parquet_frame(self) -> pd.DataFrame | None:
        """The content of a Parquet file, or None for any other format."""
        if not self.leading_bytes.startswith(b"PAR1"):
            return None
        import pyarrow.parquet as pq

        with self._open_binary() as stream:
            try:
                file = pq.ParquetFile(stream)
                size_limits.CELL_LIMIT.check(
                    file.metadata.num_rows * file.metadata.num_columns, self.name
                )
                frame: pd.DataFrame = file.read().to_pandas()
            except InputError:
                raise
            except (pa.ArrowException, ValueError, KeyError, TypeError) as error:
                raise InputError(
                    tr(
                        "{file_name} is a damaged Parquet file ({cause}).",
                        file_name=self.name,
                        cause=error,
                    )
                ) from error
        return frame

    @cached_property
    def grids(self) -> list[Grid]:
        """The non-empty grids: one per worksheet for a workbook, otherwise at most one."""
        with self._open_binary() as file:
            if self.parquet_frame is not None:
                grids = [Grid.from_frame(self.name, self.parquet_frame)]
            elif self.leading_bytes.startswith(_WORKBOOK_SIGNATURES):
                grids = read_workbook(self.name, file)
            elif self.is_markup:
                grids = []
            else:
                grids = [read_delimited_text(self.name, file.read(), self.encoding)]
        return [
            replace(grid, decimal_mark=self.decimal or grid.decimal_mark)
            for grid in grids
            if len(grid)
        ]

    @cached_property
    def leading_bytes(self) -> bytes:
        with self._open_binary() as file:
            return file.read(8192)

    @contextmanager
    def _open_binary(self) -> Iterator[IO[bytes]]:
        with (
            _translate_read_errors(self.name),
            self.open_stream() if self.open_stream else self.path.open("rb") as file,
        ):
            yield file


def find_input_files(paths: Paths) -> list[InputFile]:
    """Return the files at `paths`, expanding zip archives and, recursively, directories.

    Raises:
        InputError: A path is unreadable, there is no file to read, or a size limit is exceeded.
    """
    requested_paths = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    files_by_path: dict[Path, InputFile] = {}
    total_bytes = 0
    for path in dict.fromkeys(Path(path) for path in requested_paths if path):
        if len(requested_paths) > 1 and _NON_DATA_FILE_PATTERN.match(path.name):
            continue
        with _translate_read_errors(str(path)):
            for input_file in _iter_files(path.expanduser() if path.parts[:1] == ("~",) else path):
                is_found_xml = input_file.in_directory and input_file.path.suffix.lower() == ".xml"
                if is_found_xml and not input_file.is_markup:
                    continue
                files_by_path[input_file.path] = input_file
                total_bytes += input_file.size
                size_limits.BYTE_LIMIT.check(total_bytes, _get_display_name(path))
                size_limits.FILE_LIMIT.check(len(files_by_path), _get_display_name(path))
    if not files_by_path:
        if len(requested_paths) == 1 and (path_text := str(requested_paths[0] or "")):
            raise InputError(
                tr(
                    "There is no CSV, text, Excel or Parquet file to read in {path_text}.",
                    path_text=path_text,
                )
            )
        raise InputError(tr("There is no CSV, text, Excel or Parquet file to read."))
    return list(files_by_path.values())


def check_row_limit(files: Sequence[InputFile]) -> None:
    """Raise InputError, before `files` are parsed, if they have far too many rows for a list.

    A line may be blank or continue a cell, so the exact limit is checked after parsing.
    """
    max_line_count = 2 * size_limits.LIST_ROW_LIMIT.maximum
    if sum(file.size for file in files) > max_line_count:
        line_count = 0
        for file in files:
            line_count += file.count_lines(max_line_count - line_count)
            size_limits.LIST_ROW_LIMIT.check(line_count / 2, file.name)


def find_sibling_volume_file(path: Path) -> Path | None:
    """Return the volume table in the same directory as the price file `path`, or None."""
    names = (
        f"{stem}.{extension}"
        for stem in ("volume", "Volume")
        for extension in ("parquet", "csv", "xlsx")
    )
    with suppress(OSError):  # The path may exceed the file system's length limit.
        if path.is_file():
            return next(filter(Path.is_file, map(path.with_name, names)), None)
    return None


def find_single_file(paths: Paths) -> InputFile:
    """Return the only file at `paths`, or raise InputError if there is not exactly one."""
    first_file, *other_files = find_input_files(paths)
    if other_files:
        raise InputError(
            tr(
                "Choose one file: {file_name} is one of {file_count}.",
                file_name=first_file.name,
                file_count=len(other_files) + 1,
            )
        )
    return first_file


def _iter_files(path: Path) -> Iterator[InputFile]:
    """Yield each file at `path`."""
    if path.is_file():
        yield from _list_archive_files(path) or [
            InputFile(path, _get_display_name(path), size=path.stat().st_size)
        ]
        return
    if not path.exists():
        raise InputError(tr("{path} does not exist.", path=path))
    if not path.is_dir():
        raise InputError(tr("{path} is not a file.", path=path))
    for directory, subdirectories, names in os.walk(path, onerror=_raise_error):
        subdirectories[:] = sorted(
            name for name in subdirectories if not name.startswith(_HIDDEN_PREFIXES)
        )
        for file in (Path(directory, name) for name in sorted(filter(_is_table_file, names))):
            if not file.is_file():
                raise InputError(tr("{path} is a broken link, or not a file.", path=file))
            name = _normalize_nfc(file.relative_to(path).as_posix())
            yield InputFile(file, name, in_directory=True, size=file.stat().st_size)


def _list_archive_files(path: Path) -> list[InputFile] | None:
    """Return the tables in a zip archive; None for other files, including zipped workbooks."""
    if path.suffix.lower() != ".zip" and not zipfile.is_zipfile(path):
        return None
    # The archive stays open because its index is slow to read. zipfile never extracts more than
    # a member's declared size.
    archive = zipfile.ZipFile(path)
    if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
        archive.close()
        return None
    tables = []
    for member in sorted(archive.infolist(), key=lambda member: member.filename):
        member_path = PurePosixPath(member.filename.replace("\\", "/").lstrip("/"))
        is_hidden = any(part.startswith(_HIDDEN_PREFIXES) for part in member_path.parts)
        if _is_table_file(member_path.name) and not (is_hidden or member.is_dir()):
            if member.flag_bits & _ZIP_ENCRYPTED_FLAG:
                raise InputError(
                    tr("{file_name} has a password. Unpack it first.", file_name=path.name)
                )
            file = InputFile(
                path / member_path,
                _normalize_nfc(str(member_path)),
                True,
                partial(archive.open, member),
                size=member.file_size,
            )
            tables.append(file)
    if not tables:
        raise InputError(
            tr("There is no CSV, text, Excel or Parquet file in {file_name}.", file_name=path.name)
        )
    return tables


def _is_table_file(name: str) -> bool:
    is_ignored = name.startswith(_HIDDEN_PREFIXES) or _NON_DATA_FILE_PATTERN.match(name)
    return not is_ignored and PurePosixPath(name).suffix.lower() in SUPPORTED_EXTENSIONS


def _get_display_name(path: Path) -> str:
    return _normalize_nfc(path.name or str(path))


def _normalize_nfc(name: str) -> str:
    """Compose accents and Korean syllables, which macOS stores in decomposed form."""
    return unicodedata.normalize("NFC", name)


def _raise_error(error: OSError) -> None:
    raise error


@contextmanager
def _translate_read_errors(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            tr(
                "Could not read {file_name}: {cause}.",
                file_name=name,
                cause=error.strerror or error,
            )
        ) from error
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise InputError(
            tr("{file_name} does not unpack: {cause}.", file_name=name, cause=error)
        ) from error
    except MemoryError as error:
        raise InputError(
            tr("There is not enough memory to read {file_name}.", file_name=name)
        ) from error
