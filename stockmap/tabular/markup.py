"""Parsing of XML, and of the SGML that OFX uses, into elements that have line numbers."""

from collections import defaultdict
from collections.abc import Iterable
from html.parser import HTMLParser
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from stockmap.utils.errors import InputError
from stockmap.utils.threads import yield_to_gui
from stockmap.utils.translation import tr

_TRUNCATION_ERRORS = (expat.errors.XML_ERROR_NO_ELEMENTS, expat.errors.XML_ERROR_UNCLOSED_TOKEN)


class SourceElement(Element):
    """An element with the one-based line number of its start tag."""

    line = 0


def parse_xml(name: str, chunks: Iterable[str]) -> Element:
    """Return the root of an XML document's tags and attributes. Character data is not kept.

    Expat limits entity expansion, and loads no external entity.

    Raises:
        InputError: The document is truncated or not well-formed.
    """
    parser = expat.ParserCreate()
    builder = TreeBuilder(element_factory=SourceElement)

    def start_element(tag: str, attributes: dict[str, str]) -> None:
        element = builder.start(tag, attributes)
        assert isinstance(element, SourceElement)
        element.line = parser.CurrentLineNumber

    parser.StartElementHandler = start_element
    parser.EndElementHandler = builder.end
    try:
        for chunk in yield_to_gui(chunks):
            parser.Parse(chunk)
        parser.Parse("", True)
    except expat.ExpatError as error:
        if expat.ErrorString(error.code) in _TRUNCATION_ERRORS:
            raise _make_truncation_error(name) from error
        raise InputError(
            tr("{file_name} is a damaged XML file ({cause}).", file_name=name, cause=error)
        ) from error
    return builder.close()


def parse_ofx(name: str, chunks: Iterable[str]) -> Element:
    """Return a parent of the OFX elements in a file of any OFX version. Tags are upper case.

    Raises:
        InputError: The file is truncated.
    """
    parser = _OfxParser()
    for chunk in yield_to_gui(chunks):
        parser.feed(chunk)
    parser.close()
    if parser.open_indices["ofx"] or not any(element.tag == "OFX" for element in parser.elements):
        raise _make_truncation_error(name)
    root = Element("")
    root.extend(parser.elements)
    return root


def _make_truncation_error(name: str) -> InputError:
    return InputError(
        tr(
            "{file_name} is truncated: its closing tag is missing. Download it again.",
            file_name=name,
        )
    )


class _OfxParser(HTMLParser):
    """A tree builder for OFX, in which only an aggregate requires an end tag.

    An element gets its children at its end tag, so an unclosed one is a leaf even if it is empty.
    Version 2 is nominally XML, but brokers omit end tags and leave "&" unescaped in it too.
    """

    def __init__(self) -> None:
        super().__init__()
        self.elements: list[Element] = []  # those that have no parent yet
        self.open_indices: defaultdict[str, list[int]] = defaultdict(list)  # by lower-case tag
        self._leaf: Element | None = None  # receives character data

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._leaf = element = SourceElement(tag.upper())
        element.line = self.getpos()[0]
        self.open_indices[tag].append(len(self.elements))
        self.elements.append(element)

    def handle_endtag(self, tag: str) -> None:
        self._leaf = None
        if self.open_indices[tag]:
            index = self.open_indices[tag].pop()
            children = self.elements[index + 1 :]
            del self.elements[index + 1 :]
            self.elements[index].extend(children)
            for child in children:
                indices = self.open_indices[child.tag.lower()]
                if indices and indices[-1] > index:
                    indices.pop()

    def handle_data(self, data: str) -> None:
        if self._leaf is not None:
            self._leaf.text = (self._leaf.text or "") + data

    def unknown_decl(self, data: str) -> None:
        self.handle_data(data.removeprefix("CDATA["))
