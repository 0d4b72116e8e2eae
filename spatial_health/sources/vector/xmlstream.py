"""Walks an XML file of any size, one record at a time. Nothing outside the file is ever read."""

import re
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from typing import NoReturn
from xml.etree.ElementTree import Element, TreeBuilder, tostring
from xml.parsers import expat

from spatial_health.geo.wkt import DECIMAL
from spatial_health.model.errors import ConfigError
from spatial_health.sources import reading as limits
from spatial_health.sources.reading import Reading
from spatial_health.sources.vector.records import BrokenText, Trimmed

MAX_DEPTH = 200
NUMBER = re.compile(DECIMAL)
_BLOCK = 1 << 20
_GML = "http://www.opengis.net/gml"
_PREFIXES = {_GML: "gml:", "http://www.google.com/kml/ext": "gx:"}

Wanted = Callable[[Sequence[Element], str], bool]
"""Whether an element, given its ancestors and its tag, is to be built with all that is in it."""
Found = tuple[Sequence[Element], Element]


def elements(reading: Reading, wanted: Wanted) -> Iterator[Found]:
    """The root, and then each wanted element, with their ancestors. Only the wanted have content.

    Names lose their namespace, except that GML's start with `gml:` and Google's with `gx:`.
    """
    walker, parser = _Walker(reading, wanted), safe_parser(reading.name)
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = walker.start, walker.end
    parser.CharacterDataHandler = walker.text
    pending = 0
    with reading.path.open("rb") as file:
        while True:
            # Expat scans an unfinished tag again with each block, so blocks grow with it.
            block, steps, broken = file.read(max(_BLOCK, pending // 4)), walker.steps, None
            try:
                parser.Parse(block, not block)
            except expat.ExpatError as error:
                where = f"line {error.lineno:,}: {expat.ErrorString(error.code)}"
                broken = BrokenText(where, cut_short=not block)
            except (ValueError, LookupError) as error:  # an encoding that expat does not have
                raise ConfigError(f"{reading.name}: {error}; save it as UTF-8") from None
            yield from walker.found
            walker.found.clear()
            if broken:
                raise broken
            if not block:
                return
            pending = pending + len(block) if steps == walker.steps else 0
            if pending > limits.MAX_GEOMETRY_BYTES:
                raise limits.too_large(reading.name)


def safe_parser(name: str) -> expat.XMLParserType:
    def refuse(*_: object) -> NoReturn:
        raise ConfigError(f"{name} has XML entities of its own, which are never expanded")

    parser = expat.ParserCreate()
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse
    return parser


def is_gml_namespace(name: str) -> bool:
    return name.startswith(_GML)


class _Namespaces:
    """Shortens names. Expat's own handling refuses a prefix that is not declared, as `xsi:` often is."""

    def __init__(self) -> None:
        self._short = {prefix.rstrip(":"): prefix for prefix in _PREFIXES.values()}
        self._hidden: list[tuple[int, str, str]] = []
        """For each declaration in force: its depth, its prefix, and what that stood for before."""
        self._depth = 0

    def enter(self, name: str, attributes: dict[str, str]) -> tuple[str, dict[str, str]]:
        """The tag and the attributes of an element that starts. Its declarations stay among them."""
        self._depth += 1
        if not attributes:
            return self.short(name), attributes
        for key, value in attributes.items():
            if key.partition(":")[0] == "xmlns":
                prefix = key.partition(":")[2]
                self._hidden.append((self._depth, prefix, self._short.get(prefix, "")))
                known = (short for start, short in _PREFIXES.items() if value.startswith(start))
                self._short[prefix] = next(known, "")
        return self.short(name), {
            self.short(key) if ":" in key and not key.startswith("xmlns:") else key: value
            for key, value in attributes.items()
        }

    def leave(self) -> None:
        while self._hidden and self._hidden[-1][0] == self._depth:
            _, prefix, before = self._hidden.pop()
            self._short[prefix] = before
        self._depth -= 1

    def short(self, name: str) -> str:
        prefix, _, local = name.rpartition(":")
        return self._short.get(prefix, "") + local


class _Walker:
    def __init__(self, reading: Reading, wanted: Wanted) -> None:
        self.found: list[Found] = []
        self.steps = 0
        """How many elements have ended, not counting those within a wanted one."""
        self._name, self._wanted = reading.name, wanted
        self._ancestors: list[Element] = []
        self._namespaces, self._builder = _Namespaces(), TreeBuilder()
        self._depth = self._size = 0  # within a wanted element

    def start(self, name: str, attributes: dict[str, str]) -> None:
        (tag, attributes), ancestors = self._namespaces.enter(name, attributes), self._ancestors
        if self._depth + len(ancestors) > MAX_DEPTH:
            raise ConfigError(f"{self._name} nests over {MAX_DEPTH} elements, past the limit")
        if self._depth or (ancestors and self._wanted(ancestors, tag)):
            self._depth, self._size = self._depth + 1, self._size + 1
            if self._size > limits.MAX_TEXT_VERTICES:
                raise limits.too_large(self._name)
            self._builder.start(tag, attributes)
        else:
            ancestors.append(Element(tag, attributes))
            if len(ancestors) == 1:
                self.found.append(((), ancestors[0]))

    def text(self, text: str) -> None:
        if self._depth:
            self._builder.data(text)

    def end(self, name: str) -> None:
        tag = self._namespaces.short(name)
        self._namespaces.leave()
        if not self._depth:
            self._ancestors.pop()
            self.steps += 1
            return
        self._depth -= 1
        element = self._builder.end(tag)
        if not self._depth:
            self.found.append((tuple(self._ancestors), element))
            self._builder, self._size, self.steps = TreeBuilder(), 0, self.steps + 1


def as_text(element: Element) -> str:
    alone = copy(element)
    alone.tail = None
    return tostring(alone, encoding="unicode")


def content(element: Element) -> str | None:
    """All the text in an element, as an attribute's value."""
    text = " ".join(filter(None, map(str.strip, element.itertext())))
    stored = "" if len(element) else element.text or ""
    # Around a value, a line break and the spaces after it only lay out the file.
    if text and stored and stored != text and stored.strip(" \t\xa0") == text:
        text = Trimmed(text)
        text.stored = stored
    return text or None


def words(reading: Reading, text: str | None, most_per_vertex: int) -> list[str]:
    """Coordinate text, split at its white space."""
    most = most_per_vertex * limits.MAX_TEXT_VERTICES
    if len(found := (text or "").split(maxsplit=most)) > most:
        raise limits.too_large(reading.name)
    return found
