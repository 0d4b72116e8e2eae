"""A table's polygons or lines, for topology. Only suspect rows and neighbours are fetched."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from spatial_health.common.statements import Template
from spatial_health.measures.values import text_sql
from spatial_health.topology.layer import LayerSpec

if TYPE_CHECKING:
    from spatial_health.geo.chunk import Chunk
    from spatial_health.geo.zone import Zone
    from spatial_health.sources.postgis.source import TableSource


@dataclass
class TableLayer:
    source: "TableSource"
    spec: LayerSpec

    def suspects(self) -> "Iterator[Chunk]":
        statement = "topology/open_edges" if self.spec.dimension == 2 else "topology/open_ends"
        self.source.progress(f"the edges of {self.source.label}", 0, None)
        with self.source.session.planning(enable_sort="on"):
            (found,) = self.source.session.fetch(
                statement, **self.source.selection.variables, **self._variables()
            )
        picked = "geometry_hash(:geometry) IN (SELECT unnest(:'hashes'::int[]))"
        return self._rows(picked, hashes=found.hashes or [])

    def near(self, zone: "Zone") -> "Iterator[Chunk]":
        return self._rows(zone.touches_sql("Box3D(:geometry)"))

    def _rows(self, picked: str, **values: object) -> "Iterator[Chunk]":
        # The validity test is the most expensive, so it comes last.
        only = f":wanted AND (({picked}) OR NOT :regular)"
        return self.source.narrowed(only, **self._variables(), **values).chunks()

    def _variables(self) -> dict[str, object]:
        spec, source = self.spec, self.source
        wanted = "ST_Dimension(:geometry) >= :'dimension'::int"
        if spec.left_out:
            row_id = text_sql(
                source.table(), source.selection.relation.column(spec.id_column or "")
            )
            wanted += f" AND ({row_id} IN (SELECT unnest(:'left_out'::text[]))) IS NOT TRUE"
        return {
            "wanted": Template(f"({wanted})"),
            "regular": Template.of_file("topology/regular"),
            "dimension": spec.dimension,
            "left_out": list(spec.left_out),
            "frame_srids": source.srids_of(spec.frame),
        }
