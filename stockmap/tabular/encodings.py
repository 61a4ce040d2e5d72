"""Detection of a file's text encoding, and decoding in chunks."""

import codecs
import io
import locale
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice, pairwise

import numpy as np

from stockmap.tabular.headers import HOLDING_HEADINGS, PRICE_HEADINGS
from stockmap.tabular.numbers import parse_number
from stockmap.utils.errors import EncodingError
from stockmap.utils.translation import tr, tr_noop

ENCODINGS = {
    "utf_8": tr_noop("Unicode (UTF-8)"),
    "utf_16": tr_noop("Unicode (UTF-16)"),
    "cp1252": tr_noop("Western European"),
    "cp1250": tr_noop("Central European"),
    "cp1251": tr_noop("Cyrillic"),
    "cp1253": tr_noop("Greek"),
    "cp1254": tr_noop("Turkish"),
    "cp932": tr_noop("Japanese"),
    "cp949": tr_noop("Korean"),
    "gb18030": tr_noop("Chinese, simplified"),
    "cp950": tr_noop("Chinese, traditional"),
}
_UNAMBIGUOUS_ENCODINGS = ["utf_8", "utf_16", "ascii", "utf_8_sig", "utf_16_le", "utf_16_be"]
_CHUNK_BYTES = 1_000_000  # Decoding a large file in one call would block the GUI.
# Matches byte pairs (for UTF-16) up to punctuation or a line break, which no encoding uses
# inside a multibyte character.
_CHARACTER_BOUNDARY_PATTERN = re.compile(rb"(?:..)*?.[\0-/]", re.DOTALL)
_HEAD_BYTES = 8_000  # searched for headings
_WESTERN_PRIOR = 2  # cp1252 is far more common than the Latin encodings that resemble it.


def detect_encoding(name: str, data: bytes) -> str:
    """Return the encoding of `data`, or raise EncodingError if it is not text.

    A table has too little prose for statistics alone, so the legacy encoding that yields the most
    known headings and amounts takes precedence.
    """
    import chardet

    sample = _sample_for_encoding_detection(data)
    candidates = [*ENCODINGS, locale.getencoding()]
    detect_all = partial(
        chardet.detect_all,
        ignore_threshold=True,
        max_bytes=len(sample) + 1,
        include_encodings=[*candidates, *_UNAMBIGUOUS_ENCODINGS],
        no_match_encoding=None,
        compat_names=False,
    )
    matches = detect_all(sample)
    if matches[0]["encoding"] is None:  # Some exports are padded with NUL, which parsing removes.
        matches = detect_all(sample.replace(b"\0", b""))
    if (best_encoding := matches[0]["encoding"]) is None:
        raise EncodingError(
            tr(
                "{file_name} is not readable text. Save it as CSV (UTF-8) or as xlsx.",
                file_name=name,
            )
        )
    if best_encoding.replace("-", "_") in _UNAMBIGUOUS_ENCODINGS:
        return best_encoding.removesuffix("-sig")  # The parsers remove a byte order mark.
    confidences = dict.fromkeys((codecs.lookup(candidate).name for candidate in candidates), 0.0)
    for match in matches:
        # chardet reports every variant of Big5 as Hong Kong's, but Windows writes cp950.
        encoding = codecs.lookup(str(match["encoding"]).replace("big5hkscs", "cp950")).name
        confidences[encoding] = match["confidence"]
    confidences["cp1252"] *= _WESTERN_PRIOR
    return max(
        confidences,
        key=lambda encoding: (_count_known_cells(data, encoding), confidences[encoding]),
    )


def _count_known_cells(data: bytes, encoding: str) -> int:
    """Count the distinct leading non-ASCII cells that decode to a heading or to a number."""
    cells = set(re.split(r'[\r\n\t,;|"]+', data[:_HEAD_BYTES].decode(encoding, "replace")))
    return sum(
        bool(parse_number(cell) or PRICE_HEADINGS.get_role(cell) or HOLDING_HEADINGS.get_role(cell))
        for cell in cells
        if not (cell.isascii() or "\ufffd" in cell)
    )


def iter_text_chunks(name: str, data: bytes, encoding: str) -> Iterator[str]:
    """Decode `data` in chunks, or raise EncodingError if `encoding` is unknown or unsuitable."""
    try:
        yield from iter(partial(open_text_stream(data, encoding).read, _CHUNK_BYTES), "")
    except (LookupError, UnicodeError) as error:
        raise make_encoding_error(name, encoding, error) from error


def make_encoding_error(name: str, encoding: str, cause: Exception) -> EncodingError:
    """Return the error for the file `name`, which `cause` prevents from decoding as `encoding`."""
    return EncodingError(
        tr(
            "{file_name} cannot be read as {encoding}: {cause}.",
            file_name=name,
            encoding=encoding,
            cause=cause,
        )
    )


def open_text_stream(data: bytes, encoding: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(data), encoding, "replace")


def _sample_for_encoding_detection(data: bytes) -> bytes:
    """Return the first chunk of `data` and the two chunks with the most non-ASCII bytes."""
    boundary_matches = (
        _CHARACTER_BOUNDARY_PATTERN.match(data, offset, offset + _CHUNK_BYTES)
        for offset in range(0, len(data), _CHUNK_BYTES)
    )
    boundaries = [
        0,
        *(match.end() for match in islice(boundary_matches, 1, None) if match),
        len(data),
    ]
    chunks = [np.frombuffer(data, np.uint8)[start:stop] for start, stop in pairwise(boundaries)]
    selected_indices = np.argsort(
        [np.count_nonzero(chunk > 127) for chunk in chunks], kind="stable"
    )[-2:]
    return b"".join(chunks[index].data for index in sorted({0, *selected_indices}))
