"""The walk through an XML file does not depend on where its blocks end."""

from pathlib import Path

import pytest

from spatial_health.sources.reading import Reading, ReadOptions
from spatial_health.sources.vector import xmlstream
from spatial_health.sources.vector.records import BrokenText

TEXT = """<a:all xmlns:g="http://www.opengis.net/gml/3.2">
  <a:member n="1"><a:row g:id="x"><g:pos>1 2</g:pos><a:name>R &amp; D</a:name></a:row></a:member>
  <a:note>not wanted</a:note>
  <a:member n="2"><a:row><g:pos xmlns:g="urn:other">3 4</g:pos></a:row></a:member>
</a:all>"""
ROWS = [
    (["all", "member"], '<row gml:id="x"><gml:pos>1 2</gml:pos><name>R &amp; D</name></row>'),
    (["all", "member"], '<row><pos xmlns:g="urn:other">3 4</pos></row>'),
]


def rows_of(text):
    (path := Path("rows.xml")).write_text(text)
    found = xmlstream.elements(Reading(path, "rows", ReadOptions()), lambda _, tag: tag == "row")
    for ancestors, element in found:
        if ancestors:
            yield [own.tag for own in ancestors], xmlstream.as_text(element)


@pytest.mark.parametrize("block", [1, 7, 64, 1 << 20])
def test_every_complete_row_is_found_once(monkeypatch, block):
    monkeypatch.setattr(xmlstream, "_BLOCK", block)
    assert [*rows_of(TEXT)] == ROWS
    for end in range(1, len(TEXT)):
        found = []
        with pytest.raises(BrokenText):
            found.extend(rows_of(TEXT[:end]))
        assert found == ROWS[: TEXT[:end].count("</a:row>")]
