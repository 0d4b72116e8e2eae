"""Walks an XML file of any size, one record at a time. Nothing outside the file is ever read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from html import escape
from typing import NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from spatial_health.model.errors import ConfigError
from spatial_health.sources import reading as limits
from spatial_health.sources.reading import Reading
from spatial_health.sources.vector.records import BrokenText, Trimmed

MAX_DEPTH = 200
_BLOCK = 1 << 20
_GML = "http://www.opengis.net/gml"
_PREFIXES = {_GML: "gml:", "http://www.google.com/kml/ext": "gx:"}

Wanted = Callable[[Sequence[Element], str], bool]
"""Decides from its ancestors and its tag whether to build an element's whole subtree."""
Found = tuple[Sequence[Element], Element]


def elements(
    reading: Reading, wanted: Wanted, *, with_text: bool = True, with_links: bool = False
) -> Iterator[Found]:
    """Yield the root, without content, and then each wanted element with its ancestors.

    Names lose their namespace, except that GML's start with `gml:` and Google's with `gx:`.
    `with_links` also yields each element that has an `href` in place of children.
    """
    # Expat calls the tree builder directly, so no Python runs for each tag. The tree stays small,
    # because the walker removes what it has seen after each block.
    builder = TreeBuilder()
    parser = safe_parser(reading.name)
    walker = _Walker(reading.name, wanted, with_links)
    document = builder.start("", {})
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.data if with_text else None
    pending = pending_tags = 0
    with reading.path.open("rb") as file:
        while True:
            # Expat scans an unfinished tag again with each block, so blocks grow with it.
            block = file.read(max(_BLOCK, pending // 4))
            steps = walker.steps
            broken = None
            try:
                parser.Parse(block, not block)
            except expat.ExpatError as error:
                where = f"line {error.lineno:,}: {expat.ErrorString(error.code)}"
                broken = BrokenText(where, cut_short=not block)
                builder.start("", {})  # a sentinel, so that finished children are yielded
            except (ValueError, LookupError) as error:  # an encoding that expat does not have
                raise ConfigError(f"{reading.name}: {error}; save it as UTF-8") from None
            yield from walker.walk(document, 0, is_open=bool(block or broken))
            if broken:
                raise broken
            if not block:
                return
            is_stuck = steps == walker.steps
            pending = (pending + len(block)) * is_stuck
            pending_tags = pending_tags + _start_tags(block) if is_stuck else 0
            if pending > limits.MAX_GEOMETRY_BYTES or pending_tags > limits.MAX_TEXT_VERTICES:
                raise limits.too_large(reading.name)


def _start_tags(block: bytes) -> int:
    return block.count(b"<") - block.count(b"</")


def safe_parser(name: str) -> expat.XMLParserType:
    def refuse(*_: object) -> NoReturn:
        raise ConfigError(f"{name} has XML entities of its own, which are never expanded")

    parser = expat.ParserCreate()
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse
    return parser


def is_gml_namespace(name: str) -> bool:
    return name.startswith(_GML)


class _Names(dict[str, str]):
    """Maps names to their short forms, under the namespace declarations that are in force.

    Expat's own handling refuses a prefix that is not declared, as `xsi:` often is.
    """

    def __init__(self, prefixes: dict[str, str]) -> None:
        self._prefixes = prefixes

    def __missing__(self, name: str) -> str:
        prefix, _, local = name.rpartition(":")
        self[name] = self._prefixes.get(prefix, "") + local
        return self[name]

    def within(self, attributes: dict[str, str]) -> "_Names":
        declared = {
            key.partition(":")[2]: next(
                (s for n, s in _PREFIXES.items() if value.startswith(n)), ""
            )
            for key, value in attributes.items()
            if key.partition(":")[0] == "xmlns"
        }
        return _Names(self._prefixes | declared) if declared else self

    def of_attributes(self, attributes: dict[str, str]) -> dict[str, str]:
        """Shorten prefixed attribute names, keeping the namespace declarations."""
        return {
            self[key] if ":" in key and not key.startswith("xmlns:") else key: value
            for key, value in attributes.items()
        }


class _Walker:
    def __init__(self, name: str, wanted: Wanted, with_links: bool) -> None:
        self.steps = 0
        """The number of elements closed so far, not counting those inside a wanted one."""
        self._name, self._wanted, self._with_links = name, wanted, with_links
        self._ancestors: list[Element] = []
        self._scopes = [_Names({prefix.rstrip(":"): prefix for prefix in _PREFIXES.values()})]

    def walk(self, parent: Element, depth: int, *, is_open: bool) -> Iterator[Found]:
        """Yield the complete wanted elements. An open parent's last child may be incomplete."""
        ancestors = self._ancestors
        count = len(parent)
        for number, child in enumerate(parent, 1):
            child_is_open = is_open and number == count
            if not child.tag:
                continue
            if depth == len(ancestors):  # else it was entered during an earlier block
                self._require_shallow(depth)
                names = self._scopes[-1].within(child.attrib) if child.keys() else self._scopes[-1]
                if ancestors and self._wanted(ancestors, names[child.tag]):
                    if child_is_open:
                        self._require_shallow(depth + _open_depth(child))
                    else:
                        self._shorten([child], self._scopes[-1], depth)
                        self.steps += 1
                        yield tuple(ancestors), child
                    continue
                ancestors.append(Element(names[child.tag], names.of_attributes(child.attrib)))
                self._scopes.append(names)
                if not depth:
                    yield (), ancestors[0]
            if self._with_links and not (child_is_open or len(child)) and ancestors[-1].get("href"):
                yield tuple(ancestors[:-1]), ancestors[-1]
            yield from self.walk(child, depth + 1, is_open=child_is_open)
            if not child_is_open:
                del ancestors[-1], self._scopes[-1]
                self.steps += 1
        del parent[: max(count - is_open, 0)]

    def _shorten(self, siblings: Iterable[Element], around: _Names, depth: int) -> None:
        self._require_shallow(depth)
        for element in siblings:
            names = around
            if keys := element.keys():
                if "xmlns" in "".join(keys):
                    names = around.within(element.attrib)
                element.attrib = names.of_attributes(element.attrib)
            element.tag = names[element.tag]
            if len(element):
                self._shorten(element, names, depth + 1)

    def _require_shallow(self, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise ConfigError(f"{self._name} nests over {MAX_DEPTH} elements, past the limit")


def _open_depth(element: Element) -> int:
    depth = 0
    while len(element):
        element = element[-1]
        depth = depth + 1
    return depth


def as_text(element: Element) -> str:
    """Serialize an element, much faster than `tostring`. Text beside children is dropped."""
    attributes = "".join([f' {key}="{escape(value)}"' for key, value in element.items()])
    content = "".join(map(as_text, element)) if len(element) else escape(element.text or "")
    return f"<{element.tag}{attributes}>{content}</{element.tag}>"


def content(element: Element) -> str | None:
    """All the text in an element, as an attribute's value."""
    text = " ".join(filter(None, map(str.strip, element.itertext())))
    stored = "" if len(element) else element.text or ""
    # Keep padding spaces as stored. Whitespace with a line break is only indentation.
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
